"""`failFast: false`, and `join: always`."""

import pytest

from perdure.engine.errors import ConflictError
from tests.support.builders import call, fail, finally_, flow, job, loop, undo, uses, value, wait, when


def then(name, *needs, **fields):
    return job(name, needs=list(needs), **fields)


def patient(*steps, **fields):
    return flow(*steps, failFast=False, **fields)


BRANCHES = job("a"), then("after-a", "a"), job("b"), then("after-b", "b")
REPORT = job("report", join="always", needs=["b"], input="${{ steps.a.status }}")


async def test_independent_branches_finish_and_then_the_run_fails_naming_each_failure(rig):
    run = await rig.begin(patient(*BRANCHES, **finally_(job("tidy"))))
    assert await run.work_off("a", "after-b") == ["a", "b", "after-b", "tidy"]
    assert (await run.detail()).error == 'task "a" failed: it broke; task "after-b" failed: it broke'
    assert list(await run.letters()) == ["after-b", "a"]
    assert await (await run.resume()).work_off() == ["a", "after-a", "after-b", "tidy"]


async def test_the_undos_wait_for_the_other_branches_and_take_those_back_too(rig):
    run = await rig.begin(patient(job("a"), job("b"), then("c", "b", **undo())))
    assert await run.work_off("a") == ["a", "b", "c", "c/undo"]


async def test_the_undos_wait_while_the_run_is_paused(rig):
    run = await rig.begin(patient(job("pay", **undo()), then("ship", "pay")))
    await run.succeed("pay")
    worker = await run.start("ship")
    await run.pause()
    await worker.fail("NonRetryable")
    assert run.ready() == []
    await run.pause(False)
    assert (await run.work_off(), await run.phase()) == (["pay/undo"], "FAILED")


async def test_a_fail_step_still_stops_everything(rig):
    run = await rig.begin(patient(wait("hold", "1d"), fail("no", "refused")))
    assert ((await run.detail()).error, await run.phase()) == ("refused", "FAILED")


async def test_the_branches_of_an_iteration_finish_and_max_failures_still_ends_the_loop(rig):
    run = await rig.begin(patient(loop("each", *BRANCHES, count=3), job("apart"), then("later", "apart")))
    played = await run.work_off("each[0].a")
    assert sorted(played) == ["apart", "each[0].a", "each[0].after-b", "each[0].b", "later"]
    assert (await run.detail()).error == 'task "each[0].a" failed: it broke'


async def test_an_inlined_workflow_has_its_own_setting(rig):
    await rig.define("patient", patient(*BRANCHES))
    await rig.define("hasty", flow(*BRANCHES))
    assert await (await rig.begin(flow(uses("g", "patient")))).work_off("g.a") == ["g.a", "g.b", "g.after-b"]
    run = await rig.begin(patient(uses("g", "hasty"), wait("hold", 5), then("later", "hold")))
    await run.fail("g.a", reason="NonRetryable")
    await rig.let_pass(5)
    assert await run.work_off() == ["later"]


async def test_a_kept_task_does_not_let_work_past_a_failure_ahead_of_it(rig):
    run = await rig.begin(patient(job("charge"), then("mail", "charge"), then("ship", "mail")))
    await run.work_off("ship")
    again = await run.resume(rerun=["charge"], keep=["mail"])
    assert await again.work_off("charge") == ["charge"]


async def test_always_runs_after_needs_that_were_skipped_or_tolerated(rig):
    steps = (
        value("no", 1, **when("false")),
        job("bad", continueOnFailure=True),
        then("last", "no", "bad", join="always"),
    )
    assert await (await rig.begin(flow(*steps))).work_off("bad") == ["bad", "last"]


async def test_always_runs_after_a_failure_only_where_that_does_not_stop_the_run(rig):
    assert await (await rig.begin(flow(*BRANCHES, REPORT))).work_off("a") == ["a"]
    run = await rig.begin(patient(*BRANCHES, REPORT, then("last", "after-a", join="always")))
    await run.fail("a", reason="NonRetryable")
    await run.succeed("b")
    assert (await run.start("report")).lease.input == "DEAD"
    assert "last" in run.ready()


async def test_always_runs_in_finally_after_a_need_has_failed(rig):
    run = await rig.begin(flow(value("v", 1), **finally_(job("a"), then("b", "a"), then("c", "b", join="always"))))
    assert await run.work_off("a") == ["a", "c"]


async def test_what_went_on_without_a_failed_task_is_stale_when_that_is_retried(rig):
    run = await rig.begin(patient(*BRANCHES, REPORT))
    await run.work_off("a")
    assert await run.undecided() == {"report": "stale"}
    again = await run.resume(rerun=["report"])
    await again.succeed("a")
    assert (await again.start("report")).lease.input == "SUCCEEDED"


async def test_it_is_not_stale_for_the_failure_of_another(rig):
    run = await rig.begin(patient(*BRANCHES, REPORT))
    await run.work_off("after-b")
    assert await run.undecided() == {}


async def test_it_is_stale_too_when_the_child_that_had_failed_was_retried_by_itself(rig):
    await rig.define("child", flow(job("inner")))
    run = await rig.begin(patient(call("a", "child"), job("b"), REPORT))
    await run.child("a").work_off("inner")
    await run.work_off()
    await (await run.child("a").resume()).work_off()
    assert await run.undecided() == {"report": "stale"}


async def test_a_child_cannot_go_on_by_itself_while_its_parent_has_yet_to_undo_its_work(rig):
    await rig.define("child", flow(job("inner")))
    run = await rig.begin(patient(job("pay", **undo()), call("ship", "child", needs=["pay"]), wait("hold", "1d")))
    await run.work_off()
    await run.child("ship").work_off("inner")
    with pytest.raises(ConflictError, match="is ending"):
        await run.child("ship").resume()


async def test_a_failed_group_is_undone_at_once_and_only_once(rig):
    await rig.define("used", flow(job("pay", **undo()), then("ship", "pay")))
    run = await rig.begin(patient(uses("g", "used"), wait("hold", 5), then("later", "hold", **undo())))
    assert await run.work_off("g.ship") == ["g.pay", "g.ship", "g.pay/undo"]
    await rig.let_pass(5)
    assert (await run.work_off(), await run.phase()) == (["later", "later/undo"], "FAILED")

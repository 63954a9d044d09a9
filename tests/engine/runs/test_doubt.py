"""Each way in which a task ends with nobody knowing whether its side effect happened."""

import pytest

from perdure.engine import protocol
from perdure.engine.errors import LeaseGoneError
from perdure.engine.workers.tools import Tools
from perdure.primitives.values import BadValueError
from tests.support.builders import call, finally_, flow, job, loop
from tests.support.rig import LEASE


async def by_a_cancel(rig, run, worker):
    await run.cancel()
    await worker.stop()


async def by_the_timeout(rig, run, worker):
    await rig.let_pass(101, beating=[worker])
    await worker.stop()


async def by_deletion(rig, run, worker):
    await rig.engine.runs.abandon(run.uid)


async def by_a_lost_worker(rig, run, worker):
    await rig.let_pass(LEASE)


async def by_a_sibling_during_its_backoff(rig, run, worker):
    await worker.fail("Timeout")
    await run.fail("other", reason="NonRetryable")


async def by_a_sibling_before_its_next_start(rig, run, worker):
    await worker.fail("Timeout")
    await rig.let_pass(1)
    await run.claim(worker.lease.task)
    await run.fail("other", reason="NonRetryable")
    await rig.let_pass(LEASE)


async def by_a_plain_failure_after_an_unanswered_one(rig, run, worker):
    await worker.fail("Timeout")
    await rig.let_pass(1)
    await run.fail(worker.lease.task)


@pytest.mark.parametrize("is_parked", [False, True], ids=["sideEffects", "park"])
@pytest.mark.parametrize(
    "ending",
    [
        by_a_cancel,
        by_the_timeout,
        by_deletion,
        by_a_lost_worker,
        by_a_sibling_during_its_backoff,
        by_a_sibling_before_its_next_start,
        by_a_plain_failure_after_an_unanswered_one,
    ],
)
async def test_a_task_that_is_cut_short_gets_a_dead_letter_and_its_run_says_so(rig, ending, is_parked):
    pay = job("pay", sideEffects=not is_parked, retry={"maxAttempts": 2})
    run = await rig.begin(flow(loop("each", pay, count=1), job("other"), timeout=100))
    worker = await run.start("each[0].pay")
    if is_parked:
        await worker.begin_effect("charge", on_doubt="park")
    await ending(rig, run, worker)
    letter, detail = (await run.letters())["each[0].pay"], await run.detail()
    assert (letter.outcome_unknown, letter.error.startswith("outcome unknown"), bool(detail.finished_at)) == (True,) * 3
    assert "outcome unknown" in detail.message
    assert '"each[0].pay"' in detail.message


@pytest.mark.parametrize("ending", [by_a_cancel, by_the_timeout, by_a_sibling_during_its_backoff])
async def test_a_recorded_effect_and_one_that_may_repeat_leave_no_doubt(rig, ending):
    run = await rig.begin(flow(job("pay"), job("other"), timeout=100))
    worker = await run.start("pay")
    await worker.begin_effect("charge", on_doubt="park")
    await worker.record_effect("charge", 1)
    await worker.begin_effect("mail")
    await ending(rig, run, worker)
    assert ((await run.statuses())["pay"], "unknown" in (await run.detail()).message) == ("CANCELLED", False)


@pytest.mark.parametrize("failure", [{"reason": "BadOutput"}, {"reason": "NoAnswer"}, {"exit_code": 137}])
async def test_a_side_effecting_step_that_gives_no_verdict_on_itself_is_in_doubt(rig, failure):
    run = await rig.begin(flow(job("pay", sideEffects=True, continueOnFailure=True)))
    await run.fail("pay", **failure)
    assert (await run.phase(), (await run.detail()).message) == ("SUCCEEDED", 'outcome unknown for task "pay"')


@pytest.mark.parametrize("retry", [{"maxLosses": 0}, {"delay": "1s"}, {}])
async def test_a_side_effecting_step_is_tried_once_unless_it_sets_max_attempts_itself(rig, retry):
    run = await rig.begin(flow(job("pay", sideEffects=True, retry=retry), defaults={"retry": {"maxAttempts": 3}}))
    await run.fail("pay")
    assert await run.statuses() == {"pay": "DEAD"}


async def test_an_effect_whose_result_cannot_be_stored_is_neither_repeated_nor_replayed(rig):
    run = await rig.begin(flow(job("export")))
    worker = await run.start("export")
    await worker.begin_effect("drain")
    with pytest.raises(BadValueError, match="larger than the limit"):
        await worker.record_effect("drain", "x" * 5_000_000)
    await worker.fail()
    await rig.let_pass(1)
    assert (await (await run.start("export")).begin_effect("drain")).verdict == "park"
    await rig.let_pass(LEASE)
    assert (await run.letters())["export"].outcome_unknown


async def test_a_cancelled_child_in_doubt_leaves_its_parent_a_dead_letter(rig):
    await rig.define("child", flow(job("pay", sideEffects=True)))
    parent = await rig.begin(flow(call("c", "child")))
    await by_a_cancel(rig, parent, await parent.child("c").start("pay"))
    assert ((await parent.letters())["c"].outcome_unknown, await parent.phase()) == (True, "CANCELLED")


async def test_an_agent_is_not_left_to_call_a_tool_again_whose_outcome_is_unknown(rig):
    await rig.define("child", flow(job("pay", sideEffects=True)))
    ai = {"endpoint": "https://models.example", "model": "m", "prompt": "p", "tools": ["child"]}
    agent = await (run := await rig.begin(flow({"name": "a", "ai": ai}))).start("a")
    tools, request = Tools(rig.engine.db, rig.engine.attempts, None), {"key": "k", "workflow": "child", "params": {}}
    await tools.call(agent.lease.token, protocol.ToolCall(**request))
    await rig.settle()
    await run.child("a").fail("pay", reason="Timeout")
    with pytest.raises(LeaseGoneError):
        await tools.call(agent.lease.token, protocol.ToolCall(**request))
    assert ((await run.letters())["a"].outcome_unknown, await run.phase()) == (True, "FAILED")


async def test_finally_runs_when_the_concurrency_key_cannot_be_evaluated(rig):
    run = await rig.begin(flow(job("a"), concurrency={"key": "${{ 1 / 0 }}"}, **finally_(job("tidy"))))
    assert (await run.work_off(), await run.phase()) == (["tidy"], "FAILED")


async def test_each_failure_in_finally_is_named_after_what_failed_the_run(rig):
    run = await rig.begin(flow(job("a"), finallyTimeout=10, **finally_(job("refund"), job("tell"))))
    await run.fail("a", reason="NonRetryable", message="first")
    await run.fail("refund", reason="NonRetryable", message="second")
    await rig.let_pass(10)
    assert (await run.detail()).message == (
        'task "a" failed: first; in finally, task "refund" failed: second; finally timed out after 10s'
    )

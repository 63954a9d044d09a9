"""What a `uses` step does, by itself and with each other feature."""

import pytest

from perdure.core.model.records import Caller
from perdure.engine.errors import ForbiddenError
from perdure.primitives.problems import InvalidError
from tests.support.builders import approval, call, fail, finally_, flow, job, loop, undo, uses, value, wait, when
from tests.support.rig import LEASE, open_rig

ENV = {"env": {"default": "test"}}
RELEASE = flow(
    job("build", input="built"),
    job("push", input="${{ steps.build.output }} for ${{ params.env }}", sideEffects=True),
    params=ENV,
    output="${{ steps.push.output }}",
)
RESULT = {"output": "${{ steps.deploy.output }}"}


def then(name, *needs, **fields):
    return job(name, needs=list(needs), **fields)


def pay(name, *needs, reverse=None, **fields):
    return then(name, *needs, sideEffects=True, **undo(**reverse or {}), **fields)


async def begin(rig, used, *steps, params=None, given=None, **fields):
    """A run of the steps, or else of just the group `deploy`, which has these fields."""
    await rig.define("used", used)
    if steps:
        return await rig.begin(flow(*steps, params=params, **fields))
    return await rig.begin(flow(uses("deploy", "used", given, **fields), params=params, **RESULT))


async def ending(run):
    detail = await run.detail()
    return detail.phase, detail.error or detail.output


class TestInlining:
    async def test_its_tasks_are_the_runs_own_and_its_output_is_the_workflows(self, rig):
        run = await begin(rig, RELEASE, given={"env": "prod"})
        assert await run.work_off() == ["deploy.build", "deploy.push"]
        assert await ending(run) == ("SUCCEEDED", "built for prod")

    async def test_it_sees_its_own_parameters_steps_and_defaults_and_not_the_callers(self, rig):
        steps = value("build", "other"), uses("deploy", "used", needs=["build"])
        own = {"params": {"env": {"default": "callers"}}, "defaults": {"env": {"WHOSE": "callers", "ALSO": "1"}}}
        run = await begin(rig, RELEASE | {"defaults": {"env": {"WHOSE": "own"}}}, *steps, **own, **RESULT)
        worker = await run.start("deploy.build")
        assert worker.lease.env == {"WHOSE": "own"}
        await worker.succeed("inner")
        await run.work_off()
        assert await ending(run) == ("SUCCEEDED", "inner for test")

    async def test_a_parameter_of_the_wrong_type_fails_the_group_before_any_of_it_runs(self, rig):
        run = await begin(rig, RELEASE, given={"env": "${{ 1 + 1 }}"})
        assert 'uses.params: parameter "env" must be of type string' in (await run.detail()).error
        assert list(await run.letters()) == list(await run.statuses()) == ["deploy"]

    async def test_an_output_that_cannot_be_evaluated_fails_the_group(self, rig):
        run = await begin(rig, flow(value("a", 0), output="${{ 1 / steps.a.output }}"))
        assert (await run.detail()).error.startswith('task "deploy" failed: output')

    async def test_a_loop_has_the_outputs_of_its_groups_and_a_group_may_hold_a_loop(self, rig):
        inner = loop("each", job("a", input="${{ params.env }}${{ item }}"), over=[1, 2])
        used = flow(inner, params=ENV, output={"all": "${{ steps.each.output }}"})
        outer = loop("each", uses("deploy", "used", {"env": "${{ item }}"}), over=["x", "y"])
        run = await begin(rig, used, outer, output="${{ steps.each.output }}")
        assert (await run.work_off())[1] == "each[0].deploy.each[1].a"
        assert await ending(run) == ("SUCCEEDED", [{"all": ["x1", "x2"]}, {"all": ["y1", "y2"]}])

    async def test_a_group_in_finally_is_told_how_the_run_went(self, rig):
        last = uses("report", "used", {"env": "${{ run.status }}"})
        run = await begin(rig, RELEASE, job("bad"), **finally_(last))
        await run.fail("bad", reason="NonRetryable")
        await run.succeed("report.build", "it")
        assert (await run.start("report.push")).lease.input == "it for FAILED"

    async def test_a_step_is_cached_for_whoever_uses_it_with_the_same_parameters(self, rig):
        used = flow(job("a", input="${{ params.env }}", cache={}), params=ENV)
        played = [await (await begin(rig, used, given={"env": env})).work_off() for env in ("x", "x", "y")]
        assert played == [["deploy.a"], [], ["deploy.a"]]

    async def test_a_step_is_not_cached_in_a_callers_workspace(self, rig):
        for _ in range(2):
            run = await begin(rig, flow(job("a", cache={})), uses("deploy", "used"), workspace={})
            assert await run.work_off() == ["deploy.a"]

    async def test_a_step_of_a_pool_waits_for_that_pool(self, rig):
        await begin(rig, flow(job("a"), defaults={"pool": "warm"}))
        assert [lease.task for lease in await (await rig.pool_worker()).claim()] == ["deploy.a"]


class TestParallelism:
    @pytest.mark.parametrize(("own", "inlined"), [(2, None), (None, 2), (2, 3), (3, 2)])
    async def test_the_lower_of_the_two_holds_for_the_group_alone(self, rig, own, inlined):
        used = flow(job("a"), loop("each", job("b"), count=3, parallelism=3), parallelism=inlined)
        run = await begin(rig, used, uses("deploy", "used", parallelism=own), job("beside"))
        assert sorted(run.ready()) == ["beside", "deploy.a", "deploy.each[0].b"]
        async with open_rig(rig.url) as restarted:
            await run.through(restarted).succeed("deploy.a")
        assert sorted(run.ready()) == ["beside", "deploy.each[0].b", "deploy.each[1].b"]
        await run.work_off()
        assert await run.phase() == "SUCCEEDED"


class TestTimeout:
    @pytest.mark.parametrize(("own", "inlined"), [(10, None), (None, 10), (99, 10)])
    async def test_it_stops_the_workers_of_the_group_and_no_other(self, rig, own, inlined):
        used = flow(job("pay", sideEffects=True), wait("hold", "1d"), timeout=inlined)
        run = await begin(rig, used, uses("deploy", "used", timeout=own, continueOnFailure=True), job("beside"))
        inside, beside = await run.start("deploy.pay"), await run.start("beside")
        await rig.let_pass(9, beating=[inside, beside])
        assert not (await inside.beat()).cancel
        await rig.let_pass(2, beating=[inside, beside])
        assert ((await inside.beat()).cancel, (await beside.beat()).cancel) == ([inside.lease.token], [])
        await inside.stop()
        await beside.succeed()
        assert (await run.letters())["deploy.pay"].outcome_unknown
        assert (await run.statuses())["deploy"] == "DEAD"
        assert await run.phase() == "SUCCEEDED"

    async def test_it_fails_the_run_and_a_resume_has_all_the_time_again(self, rig):
        run = await begin(rig, RELEASE, timeout=10)
        await run.succeed("deploy.build", "built")
        await rig.let_pass(11)
        assert await ending(run) == ("FAILED", 'task "deploy" timed out after 10s')
        assert await (await run.resume()).work_off() == ["deploy.push"]

    async def test_it_stops_the_workers_of_a_child(self, rig):
        await rig.define("child", flow(job("a")))
        run = await begin(rig, flow(call("sub", "child")), timeout=10)
        worker = await run.child("deploy.sub").start("a")
        await rig.let_pass(11, beating=[worker])
        assert (await worker.beat()).cancel

    async def test_it_does_not_stop_the_undos(self, rig):
        run = await begin(rig, flow(pay("a"), wait("hold", "1d"), timeout=10), continueOnFailure=True)
        await run.work_off()
        await rig.let_pass(11)
        worker = await run.start("deploy.a/undo")
        await rig.let_pass(11, beating=[worker])
        assert not (await worker.beat()).cancel


class TestConcurrency:
    async def test_a_group_keeps_its_slot_from_its_first_task_to_its_last(self, rig):
        first, second = [await begin(rig, RELEASE, concurrency={"key": "prod"}) for _ in range(2)]
        await first.succeed("deploy.build")
        assert second.ready() == []
        assert (await second.detail()).message.startswith('task "deploy" cannot start yet: waits for a slot of "prod"')
        await first.fail("deploy.push", reason="NonRetryable")
        assert second.ready() == ["deploy.build"]

    async def test_one_that_is_cancelled_while_it_waits_has_nothing_to_undo(self, rig):
        fields = {"concurrency": {}, **undo(evenIfFailed=True)}
        _, second = [await begin(rig, RELEASE, **fields) for _ in range(2)]
        await second.cancel()
        assert await second.phase() == "CANCELLED"

    async def test_the_workflows_own_limit_is_shared_with_its_own_runs(self, rig):
        used = RELEASE | {"concurrency": {"key": "to-${{ params.env }}"}}
        alone = await rig.begin(used, env="prod")
        same, other = [await begin(rig, used, given={"env": env}) for env in ("prod", "test")]
        assert (same.ready(), other.ready()) == ([], ["deploy.build"])
        await alone.work_off()
        assert same.ready() == ["deploy.build"]

    async def test_the_limit_of_a_step_holds_across_all_who_use_it(self, rig):
        run = await begin(rig, flow(job("a", concurrency={})), uses("one", "used"), uses("two", "used"))
        assert run.ready() == ["one.a"]

    async def test_steps_and_children_with_the_groups_key_take_turns_within_its_slot(self, rig):
        key = {"concurrency": {"key": "prod"}}
        await rig.define("child", flow(job("c", **key)))
        run = await begin(rig, flow(job("a", **key), job("b", **key), call("sub", "child")), **key)
        assert len(run.ready()) == 1
        await run.work_off()
        await run.child("deploy.sub").work_off()
        assert await run.phase() == "SUCCEEDED"

    @pytest.mark.parametrize("is_nested", [False, True])
    async def test_a_step_that_waits_for_the_groups_slot_leaves_it_room_to_finish(self, rig, is_nested):
        key = {"concurrency": {"key": "prod"}}
        await rig.define("release", RELEASE)
        both = flow(uses("g", "release", **key), job("migrate", **key), parallelism=1)
        run = await (begin(rig, both) if is_nested else rig.begin(both))
        assert [task.removeprefix("deploy.") for task in await run.work_off()] == ["g.build", "g.push", "migrate"]
        assert await run.phase() == "SUCCEEDED"

    async def test_a_step_takes_another_slot_of_the_groups_key_while_there_is_room(self, rig):
        key = {"concurrency": {"key": "prod", "limit": 3}}
        steps = uses("g", "used", **key), job("a", **key), job("b", **key)
        run = await begin(rig, flow(wait("hold", "1d")), *steps, parallelism=2)
        assert await run.work_off() == ["a", "b"]

    async def test_a_group_does_not_wait_for_the_slot_of_its_own_run(self, rig):
        key = {"concurrency": {"key": "prod"}}
        assert (await begin(rig, RELEASE | key, uses("deploy", "used"), **key)).ready() == ["deploy.build"]


CHECKED = flow(job("token", input="t"), job("use", input="${{ steps.token.output }}"), output="${{ steps.use.output }}")
TWICE = {"retry": {"maxAttempts": 2, "delay": 5}}


class TestRetry:
    async def test_the_whole_group_is_tried_again_after_the_delay_and_leaves_no_dead_letter(self, rig):
        run = await begin(rig, CHECKED, **TWICE)
        assert await run.work_off("deploy.use") == ["deploy.token", "deploy.use"]
        await rig.let_pass(5)
        assert await run.work_off() == ["deploy[2].token", "deploy[2].use"]
        assert await ending(run) == ("SUCCEEDED", "t")
        assert [letter.status for letter in (await run.letters()).values()] == ["DISCARDED"]

    async def test_a_resume_goes_on_in_the_last_try_with_all_its_tries(self, rig):
        run = await begin(rig, CHECKED, retry={"maxAttempts": 2, "delay": 0})
        await run.work_off("deploy.use", "deploy[2].use")
        assert await ending(run) == ("FAILED", 'task "deploy[2].use" failed: it broke')
        again = await run.retry("deploy[2].use")
        assert await again.work_off("deploy[2].use") == ["deploy[2].use", "deploy[3].token", "deploy[3].use"]
        assert await (await again.resume(rerun=["deploy.use"])).work_off() == ["deploy[3].use"]

    async def test_each_try_has_the_timeout_and_a_fail_step_is_a_failure_like_any(self, rig):
        used = flow(job("a"), fail("no", "not yet", needs=["a"]))
        run = await begin(rig, used, timeout=10, retry={"maxAttempts": 3, "delay": 0})
        await rig.let_pass(11)
        assert await run.work_off() == ["deploy[2].a", "deploy[3].a"]
        assert await ending(run) == ("FAILED", "not yet")

    async def test_a_group_in_which_code_has_performed_an_effect_is_not_tried_again(self, rig):
        run = await begin(rig, CHECKED, **TWICE)
        worker = await run.start("deploy.token")
        await worker.begin_effect("charge")
        await worker.record_effect("charge", 1)
        await worker.succeed()
        await run.work_off("deploy.use")
        assert (await ending(run))[1].endswith('is not tried again, since "deploy.token" has performed an effect')
        assert await (await run.resume()).work_off() == ["deploy.use"]

    async def test_an_undo_that_a_repair_brings_is_for_the_last_try(self, rig):
        run = await begin(rig, CHECKED, retry={"maxAttempts": 2, "delay": 0})
        await run.work_off("deploy.token", "deploy[2].token")
        await rig.define("used", flow(pay("token"), then("use", "token")))
        again = await run.resume(repaired=flow(uses("deploy", "used")))
        assert (await again.work_off("deploy[2].use"))[-1] == "deploy[2].token/undo"

    async def test_a_cancel_between_tries_keeps_the_dead_letter(self, rig):
        run = await begin(rig, CHECKED, **TWICE)
        await run.work_off("deploy.use")
        await run.cancel()
        assert await (await run.retry("deploy.use")).work_off() == ["deploy.use"]


SAGA = flow(
    pay("reserve"), pay("charge", "reserve", reverse={"input": ["${{ params.env }}", "${{ run.status }}"]}), params=ENV
)
AROUND = pay("first"), uses("deploy", "used", {"env": "prod"}, needs=["first"]), then("last", "deploy")


class TestUndo:
    async def test_its_steps_are_undone_in_their_place_among_the_callers(self, rig):
        run = await begin(rig, SAGA, *AROUND)
        for task in ("first", "deploy.reserve", "deploy.charge"):
            await run.succeed(task)
        await run.fail("last", reason="NonRetryable")
        refund = await run.start("deploy.charge/undo")
        assert refund.lease.input == ["prod", "FAILED"]
        await refund.succeed()
        assert await run.work_off() == ["deploy.reserve/undo", "first/undo"]
        assert await (await run.resume()).work_off() == ["first", "deploy.reserve", "deploy.charge", "last"]

    async def test_a_group_whose_failure_is_tolerated_is_undone_by_itself(self, rig):
        used = flow(*SAGA["steps"], then("ship", "charge"), params=ENV)
        run = await begin(rig, used, continueOnFailure=True)
        played = await run.work_off("deploy.ship")
        assert (played[3:], await run.phase()) == (["deploy.charge/undo", "deploy.reserve/undo"], "SUCCEEDED")
        assert (await run.journal()).all("TASK_SCHEDULED", "deploy.charge/undo")[0]["data"]["payload"]["input"][
            1
        ] == "FAILED"
        assert await (await run.retry("deploy.ship")).work_off() == played[:3]

    async def test_a_failed_undo_is_retried_by_itself(self, rig):
        run = await begin(rig, SAGA, *AROUND)
        await run.work_off("last", "deploy.charge/undo")
        again = await run.retry("deploy.charge/undo")
        assert await again.work_off() == ["deploy.charge/undo", "deploy.reserve/undo", "first/undo"]

    async def test_the_retry_of_an_undo_takes_a_new_parameter_and_keeps_what_came_from_the_earlier_run(self, rig):
        declared = {"url": {}, "id": {}}
        await rig.define("inner", flow(pay("charge", reverse={"input": "${{ params }}"}), params=declared))
        inner = uses("g", "inner", {"url": "${{ params.env }}", "id": "${{ run.name }}"})
        steps = uses("deploy", "used", {"env": "${{ params.to }}"}), then("last", "deploy")
        run = await begin(rig, flow(inner, params=ENV), *steps, **PASSED_ON)
        await run.work_off("last", "deploy.g.charge/undo")
        again = await run.retry("deploy.g.charge/undo", params={"to": "b"})
        assert (await again.start("deploy.g.charge/undo")).lease.input == {"url": "b", "id": "run"}

    async def test_the_undo_of_a_whole_group_reads_its_output_and_the_callers_parameters(self, rig):
        await rig.define("inner", RELEASE)
        whole = uses("deploy", "inner", **undo(input="${{ steps.deploy.output }} by ${{ params.env }}"))
        run = await begin(rig, flow(whole, then("last", "deploy"), params=ENV), uses("outer", "used", {"env": "ada"}))
        for task in ("outer.deploy.build", "outer.deploy.push"):
            await run.succeed(task, "pushed")
        await run.fail("outer.last", reason="NonRetryable")
        assert (await run.start("outer.deploy/undo")).lease.input == "pushed by ada"

    async def test_groups_in_a_loop_are_undone_from_the_last(self, rig):
        run = await begin(rig, flow(pay("a")), loop("each", uses("g", "used"), count=2), then("last", "each"))
        assert (await run.work_off("last"))[3:] == ["each[1].g.a/undo", "each[0].g.a/undo"]

    async def test_a_group_that_follows_undone_work_gets_its_new_result(self, rig):
        used = flow(job("mail", sideEffects=True), then("ship", "mail", input="${{ params.env }}"), params=ENV)
        run = await begin(rig, used, pay("charge"), uses("deploy", "used", {"env": "${{ steps.charge.output }}"}))
        await run.succeed("charge", "first")
        await run.work_off("deploy.ship")
        assert await run.undecided() == {"deploy.mail": "stale"}
        again = await run.resume(keep=["deploy.mail"])
        await again.succeed("charge", "second")
        assert (await again.start("deploy.ship")).lease.input == "second"

    async def test_a_loop_whose_items_came_into_its_group_from_undone_work_is_stale(self, rig):
        mails = loop("each", job("mail", sideEffects=True), over="${{ params.to }}")
        used = flow(mails, pay("ship", "each"), params={"to": {"type": "array"}})
        steps = pay("book"), uses("deploy", "used", {"to": "${{ steps.book.output }}"}), then("last", "deploy")
        run = await begin(rig, used, *steps)
        await run.succeed("book", ["ada"])
        assert (await run.work_off("last"))[-2:] == ["deploy.ship/undo", "book/undo"]
        assert (await run.undecided())["deploy.each"] == "stale"


PASSED_ON = {"params": {"to": {"default": "a"}, "other": {"default": 1}}}
CALLER = (
    uses("deploy", "used", {"env": "${{ params.to }}"}),
    job("tell", input="${{ steps.deploy.output }}"),
    then("last", "tell"),
)


class TestResume:
    async def test_only_what_has_failed_runs_again(self, rig):
        run = await begin(rig, RELEASE)
        await run.work_off("deploy.push")
        again = await run.resume()
        assert await again.work_off() == ["deploy.push"]
        assert await ending(again) == ("SUCCEEDED", "built for test")

    async def test_a_tolerated_task_is_retried_without_those_of_a_step_with_a_like_name(self, rig):
        await rig.define("used", flow(job("a", continueOnFailure=True)))
        run = await rig.begin(flow(uses("g", "used"), uses("g-2", "used"), uses("g2", "used")))
        await run.work_off("g.a", "g-2.a", "g2.a")
        assert await (await run.retry("g2.a")).work_off() == ["g2.a"]

    async def test_a_task_in_doubt_must_be_decided(self, rig):
        run = await begin(rig, RELEASE)
        await run.succeed("deploy.build")
        await run.start("deploy.push")
        await rig.let_pass(LEASE + 1)
        assert await run.undecided() == {"deploy.push": "doubt"}
        assert await ending(await run.resume(skip=[{"task": "deploy.push", "output": "done"}])) == ("SUCCEEDED", "done")

    async def test_a_changed_parameter_makes_stale_the_tasks_that_it_reaches(self, rig):
        run = await begin(rig, RELEASE, *CALLER, **PASSED_ON, **RESULT)
        await run.work_off("last")
        assert await run.undecided(params={"other": 2}) == {}
        assert await run.undecided(params={"to": "b"}) == {"deploy.push": "stale", "tell": "stale"}
        again = await run.resume(params={"to": "b"}, rerun=["deploy.push"])
        assert await again.work_off() == ["deploy.push", "tell", "last"]
        assert await ending(again) == ("SUCCEEDED", "built for b")

    async def test_an_output_that_reads_a_changed_parameter_is_evaluated_anew(self, rig):
        used = flow(job("a", sideEffects=True), params=ENV, output="${{ params.env }}")
        run = await begin(rig, used, *CALLER, **PASSED_ON, **RESULT)
        await run.work_off("last")
        again = await run.resume(params={"to": "b"}, rerun=["tell"])
        assert (await again.start("tell")).lease.input == "b"

    async def test_such_an_output_is_stale_and_stays_as_it_was_when_only_the_undos_are_finished(self, rig):
        used = flow(job("a", sideEffects=True), params=ENV, output="${{ params.env }}")
        whole = CALLER[0] | undo(input="${{ steps.deploy.output }}")
        run = await begin(rig, used, whole, then("last", "deploy"), **PASSED_ON)
        await run.work_off("last", "deploy/undo")
        assert await run.undecided(rerun=["deploy/undo"], params={"to": "b"}) == {"deploy": "stale"}
        again = await run.retry("deploy/undo", params={"to": "b"}, keep=["deploy"])
        assert (await again.start("deploy/undo")).lease.input == "a"

    async def test_a_rerun_of_the_group_does_all_of_it_again(self, rig):
        run = await begin(rig, RELEASE, *CALLER, **PASSED_ON)
        played = await run.work_off()
        assert await (await run.resume(rerun=["deploy"])).work_off() == played

    async def test_only_latest_takes_an_edit_of_the_used_workflow(self, rig):
        spec = flow(*CALLER, **PASSED_ON, **RESULT)
        await rig.define("used", RELEASE)
        run = await rig.begin(spec)
        await rig.define("used", RELEASE | {"steps": [*RELEASE["steps"], job("verify")], "output": "new"})
        assert await run.work_off("last") == ["deploy.build", "deploy.push", "tell", "last"]
        assert await run.undecided(repaired=spec) == {"tell": "stale"}
        again = await run.resume(repaired=spec, keep=["tell"])
        assert sorted(await again.work_off()) == ["deploy.verify", "last"]
        assert await ending(again) == ("SUCCEEDED", "new")

    async def test_a_rerun_after_a_success_reads_an_edited_output(self, rig):
        run = await begin(rig, RELEASE, *CALLER, **PASSED_ON)
        await run.work_off()
        await rig.define("used", RELEASE | {"output": "new"})
        again = await run.resume(repaired=flow(*CALLER, **PASSED_ON), rerun=["tell"])
        assert (await again.start("tell")).lease.input == "new"

    async def test_an_edit_makes_a_task_of_a_later_try_stale(self, rig):
        run = await begin(rig, CHECKED, retry={"maxAttempts": 2, "delay": 0})
        await run.work_off("deploy.use", "deploy[2].use")
        await rig.define("used", CHECKED | {"steps": [job("token", input="other"), CHECKED["steps"][1]]})
        assert await run.undecided(repaired=flow(uses("deploy", "used"))) == {"deploy[2].token": "stale"}

    async def test_an_edit_of_the_parameters_that_it_is_given_makes_their_readers_stale(self, rig):
        run = await begin(rig, RELEASE, uses("deploy", "used"), then("last", "deploy"))
        await run.work_off("last")
        repaired = flow(uses("deploy", "used", {"env": "prod"}), then("last", "deploy"))
        assert await run.undecided(repaired=repaired) == {"deploy.push": "stale"}

    async def test_a_group_whose_new_parameters_fail_keeps_its_work_and_its_undos(self, rig):
        used = flow(
            pay("charge", reverse={"input": "${{ params.n }}"}), wait("hold", "1d"), params={"n": {"default": 1}}
        )
        steps = uses("deploy", "used", {"n": "${{ 6 / params.other }}"}), job("bad")
        run = await begin(rig, used, *steps, **PASSED_ON)
        await run.succeed("deploy.charge")
        await run.cancel()
        await run.fail("deploy.charge/undo", reason="NonRetryable")
        await run.discard("deploy.charge/undo")
        again = await run.resume(params={"other": 0}, keep=["deploy.charge"])
        assert (await again.start("deploy.charge/undo")).lease.input == 6

    async def test_a_group_that_could_not_begin_again_still_has_its_tasks_reviewed(self, rig):
        used = flow(job("a", input="${{ params.n }}"), then("b", "a"), params={"n": {"default": 1}})
        run = await begin(rig, used, given={"n": "${{ 6 / params.other }}"}, **PASSED_ON)
        await run.work_off("deploy.b")
        again = await run.resume(params={"other": 0}, keep=["deploy.a"])
        assert await again.undecided(params={"other": 2}) == {"deploy.a": "stale"}
        last = await again.resume(params={"other": 2}, rerun=["deploy.a"])
        assert (await last.work_off(), await last.phase()) == (["deploy.a", "deploy.b"], "SUCCEEDED")

    async def test_a_group_may_not_come_back_as_a_loop(self, rig):
        run = await begin(rig, RELEASE)
        await run.work_off("deploy.push")
        with pytest.raises(InvalidError, match='has begun as a "uses" step'):
            await run.resume(repaired=flow(loop("deploy", job("build"), job("push"), count=1)))

    async def test_a_child_in_a_group_goes_on(self, rig):
        await rig.define("child", flow(job("a"), then("b", "a")))
        run = await begin(rig, flow(call("sub", "child")))
        await run.child("deploy.sub").work_off("b")
        assert await (await run.resume()).child("deploy.sub").work_off() == ["b"]


class TestApprovals:
    GATED = flow(approval("review"), then("ship", "review", **when("steps.review.output != null")))

    async def test_an_inlined_approval_is_for_its_approvers(self, rig):
        run = await begin(rig, self.GATED)
        with pytest.raises(ForbiddenError):
            await run.signal("approve", {})
        await run.signal("approve", {}, by=Caller(name="fay", groups=["finance"]))
        assert run.ready() == ["deploy.ship"]

    @pytest.mark.parametrize("task", ["deploy", "deploy.review", "deploy.ship"])
    async def test_no_skip_gets_round_it(self, rig, task):
        run = await begin(rig, self.GATED)
        await run.cancel()
        with pytest.raises(ForbiddenError):
            await run.resume(skip=[{"task": task, "output": {}}], by=Caller(name="eve"))

    @pytest.mark.parametrize(("items", "phase"), [(["a", "b"], "RUNNING"), (["a", "a"], "FAILED")])
    async def test_one_signal_never_approves_two_uses(self, rig, items, phase):
        used = flow(approval("review", signal="approve-${{ params.env }}"), params=ENV)
        run = await begin(rig, used, loop("each", uses("g", "used", {"env": "${{ item }}"}), over=items, parallelism=2))
        assert await run.phase() == phase


async def test_the_pod_beside_uses_reaches_every_step_within_above_their_defaults_and_below_their_own(rig):
    await rig.define(
        "inner",
        flow(
            job("plain"),
            job("own", pod={"serviceAccountName": "own"}),
            defaults={"pod": {"serviceAccountName": "default"}},
        ),
    )
    await rig.define("outer", flow(uses("b", "inner", pod={"labels": {"near": "1"}})))
    await rig.begin(
        flow(uses("a", "outer", pod={"serviceAccountName": "caller", "labels": {"far": "1"}}), uses("c", "inner"))
    )
    pods = {
        each.task.name: (each.worker.pod["serviceAccountName"], set(each.worker.pod.get("labels", ())))
        for each in rig.launched
    }
    both = {"far", "near"}
    assert pods == {
        "a.b.plain": ("caller", both),
        "a.b.own": ("own", both),
        "c.plain": ("default", set()),
        "c.own": ("own", set()),
    }

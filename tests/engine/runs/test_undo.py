"""Which undos run, in what order, and what a resume makes of them."""

import re

import pytest

from perdure.engine import protocol
from perdure.engine.errors import ConflictError
from perdure.primitives.problems import InvalidError
from tests.support.builders import call, fail, finally_, flow, job, loop, undo, value, wait, when
from tests.support.rig import LEASE, SHOP, PlayedRun, open_rig

SUCCESS = protocol.Succeeded(outcome="succeeded", output=None)


def pay(name, *needs, reverse=None, **fields):
    return job(name, sideEffects=True, needs=list(needs), **undo(**{"sideEffects": True} | (reverse or {})), **fields)


def then(name, *needs, **fields):
    return job(name, needs=list(needs), **fields)


ORDER = flow(pay("reserve"), pay("charge", "reserve"), then("ship", "charge"), **finally_(job("tidy")))
BATCH = loop("each", pay("charge"), then("ship", "charge"), count=3)
TOLERANT = loop("each", pay("reserve"), pay("charge", "reserve"), then("ship", "charge"), count=3, maxFailures=3)


async def error_of(run):
    return (await run.detail()).error


class TestWhatRuns:
    async def test_a_failure_undoes_what_succeeded_in_reverse_and_before_finally(self, rig):
        run = await rig.begin(ORDER)
        assert await run.work_off("ship") == ["reserve", "charge", "ship", "charge/undo", "reserve/undo", "tidy"]
        assert (await run.phase(), await error_of(run)) == ("FAILED", 'task "ship" failed: it broke')

    async def test_a_success_undoes_nothing_even_if_finally_fails(self, rig):
        assert await (await rig.begin(ORDER)).work_off("tidy") == ["reserve", "charge", "ship", "tidy"]

    @pytest.mark.parametrize(("how", "phase"), [("cancel", "CANCELLED"), ("timeout", "FAILED")])
    async def test_a_cancel_or_a_timeout_undoes_too(self, rig, how, phase):
        run = await rig.begin(flow(pay("charge"), wait("hold", "1d", needs=["charge"]), timeout="1m"))
        await run.work_off()
        await (run.cancel() if how == "cancel" else rig.let_pass(61))
        await run.cancel()
        assert (await run.work_off(), await run.phase()) == (["charge/undo"], phase)

    async def test_undos_wait_only_for_those_of_steps_that_followed_theirs(self, rig):
        steps = pay("a"), then("between", "a"), pay("b", "between"), pay("c", "between"), pay("apart")
        run = await rig.begin(flow(*steps, then("last", "b", "c", "apart")))
        for task in ("a", "between", "b", "c", "apart"):
            await run.succeed(task)
        await run.fail("last", reason="NonRetryable")
        assert sorted(run.ready()) == ["apart/undo", "b/undo", "c/undo"]
        await run.succeed("b/undo")
        assert "a/undo" not in run.ready()
        await run.succeed("c/undo")
        assert "a/undo" in run.ready()

    async def test_a_task_that_finishes_while_the_run_fails_is_undone(self, rig):
        run = await rig.begin(flow(pay("slow"), job("bad")))
        slow = await run.start("slow")
        await run.fail("bad", reason="NonRetryable")
        assert run.ready() == []
        await slow.succeed()
        assert await run.work_off() == ["slow/undo"]

    async def test_an_undo_reads_its_step_those_around_it_and_its_item(self, rig):
        reads = ["${{ steps.charge.output }}", "${{ steps.rate.output }}", "${{ item }}", "${{ loops.outer.item }}"]
        inner = loop("inner", pay("charge", input="${{ item }}!", reverse={"input": reads}), over=["x", "y"])
        told = pay("first", reverse={"input": ["${{ run.status }}", "${{ steps.bad.status }}"]})
        run = await rig.begin(flow(told, value("rate", 7), loop("outer", inner, over=["A"]), then("bad", "outer")))
        for task in ("first", "outer[0].inner[0].charge", "outer[0].inner[1].charge"):
            await (worker := await run.start(task)).succeed(worker.lease.input)
        await run.fail("bad", reason="NonRetryable")
        assert (await run.start("outer[0].inner[1].charge/undo")).lease.input == ["y!", 7, "y", "A"]
        assert (await run.start("first/undo")).lease.input == ["FAILED", "DEAD"]

    @pytest.mark.parametrize("even_if_failed", [False, True])
    async def test_a_task_that_started_and_failed_is_undone_only_on_request(self, rig, even_if_failed):
        reverse = {"evenIfFailed": even_if_failed, "input": ["${{ steps.roll.output }}"]}
        run = await rig.begin(flow(pay("roll", reverse=reverse), pay("never", "roll", reverse=reverse)))
        await run.fail("roll")
        assert run.ready() == ["roll/undo"] * even_if_failed
        if even_if_failed:
            assert (await run.start("roll/undo")).lease.input == [None]

    async def test_an_undo_may_be_skipped_by_its_own_if(self, rig):
        run = await rig.begin(flow(pay("a"), pay("b", "a", reverse=when("false")), then("bad", "b")))
        assert await run.work_off("bad") == ["a", "b", "bad", "a/undo"]

    async def test_an_undo_may_be_a_child_and_so_may_its_step(self, rig):
        await rig.define("forth", flow(job("go")))
        await rig.define("back", flow(job("return")))
        run = await rig.begin(flow(call("trip", "forth", undo={"workflow": {"name": "back"}}), then("bad", "trip")))
        await run.child("trip").work_off()
        await run.work_off("bad")
        assert await run.child("trip/undo").work_off() == ["return"]
        assert (await run.statuses())["trip/undo"] == "SUCCEEDED"

    async def test_a_child_that_fails_undoes_itself_before_its_parent_does(self, rig):
        await rig.define("order", ORDER)
        run = await rig.begin(flow(pay("open"), call("order", "order", needs=["open"])))
        await run.work_off()
        child = run.child("order")
        await child.succeed("reserve")
        await run.cancel()
        assert (run.ready(), await child.work_off()) == ([], ["reserve/undo", "tidy"])
        assert await run.work_off() == ["open/undo"]

    async def test_work_that_is_another_runs_is_never_undone(self, rig):
        spec = flow(pay("a", cache={"key": "k"}), then("b", "a"))
        first = await rig.begin(spec)
        await first.work_off()
        assert await (await rig.begin(spec)).work_off("b") == ["b"]
        assert await (await first.resume(rerun=["b"])).work_off("b") == ["b"]

    @pytest.mark.parametrize("scope", ["", "each[0]."])
    async def test_nor_is_work_that_a_failed_run_did_and_a_later_success_took_over(self, rig, scope):
        steps = pay("charge"), then("ship", "charge")
        run = await rig.begin(flow(*[loop("each", *steps, count=1)] if scope else steps, **finally_(job("tidy"))))
        await run.work_off("tidy")
        await (success := await run.retry("tidy")).work_off()
        again = await success.resume(rerun=[ship := f"{scope}ship"])
        assert await again.work_off(ship) == [ship, "tidy"]

    async def test_the_cache_offers_no_output_whose_work_may_yet_be_undone(self, rig):
        spec = flow(pay("a", cache={"key": "k"}), then("b", "a"))
        first = await rig.begin(spec)
        await first.succeed("a")
        assert (await rig.begin(spec)).ready() == ["a"]
        await first.work_off("b")
        assert (await rig.begin(spec)).ready() == ["a"]


class TestLoops:
    async def test_later_iterations_go_first(self, rig):
        run = await rig.begin(flow(pay("open"), BATCH | {"needs": ["open"]}))
        played = await run.work_off("each[2].ship")
        assert played[7:] == ["each[2].charge/undo", "each[1].charge/undo", "each[0].charge/undo", "open/undo"]

    async def test_a_parallel_loop_is_undone_as_widely(self, rig):
        run = await rig.begin(flow(loop("each", pay("charge"), count=5, parallelism=2), then("bad", "each")))
        while (task := run.ready()[0]) != "bad":
            await run.succeed(task)
        await run.fail("bad", reason="NonRetryable")
        assert run.ready() == ["each[4].charge/undo", "each[3].charge/undo"]

    async def test_a_loop_may_have_one_undo_for_the_whole(self, rig):
        whole = loop("each", job("x", input="${{ item }}"), count=2, **undo(input="${{ steps.each.output }}"))
        run = await rig.begin(flow(whole, fail("stop", "no", needs=["each"])))
        for task in ("each[0].x", "each[1].x"):
            await run.succeed(task, task)
        assert (await run.start("each/undo")).lease.input == ["each[0].x", "each[1].x"]

    async def test_a_tolerated_iteration_is_undone_by_itself_and_only_once(self, rig):
        run = await rig.begin(flow(TOLERANT, then("bad", "each")))
        played = await run.work_off("each[1].ship", "bad")
        assert played[5:9] == ["each[1].ship", "each[1].charge/undo", "each[1].reserve/undo", "each[2].reserve"]
        assert [task[:7] for task in played[played.index("bad") + 1 :]] == ["each[2]"] * 2 + ["each[0]"] * 2

    async def test_a_cancel_does_not_stop_the_undo_of_an_iteration(self, rig):
        run = await rig.begin(flow(TOLERANT))
        await run.succeed("each[0].reserve")
        await run.fail("each[0].charge")
        worker = await run.start("each[0].reserve/undo")
        await run.cancel()
        assert (await worker.beat()).cancel == []
        await worker.succeed()
        assert (await run.phase(), run.ready()) == ("CANCELLED", [])

    async def test_the_undo_of_an_iteration_that_gets_no_worker_does_not_keep_a_cancelled_run_for_ever(self, rig):
        each = loop("each", pay("charge", reverse={"pool": "empty"}), then("ship", "charge"), count=2, maxFailures=2)
        run = await rig.begin(flow(each, undoTimeout="5s"))
        await run.succeed("each[0].charge")
        await run.fail("each[0].ship")
        await run.cancel()
        await rig.let_pass(5)
        assert await run.phase() == "FAILED"
        assert "undoTimeout ran out" in (await run.letters())["each[0].charge/undo"].error

    async def test_899_iterations_are_undone_once_each_across_a_restart(self, rig):
        each = loop("each", value("x", 1, **undo(pool="warm")), fail("stop", "no", **when("index == 899")), count=1000)
        run = await rig.begin(flow(each))
        undone = []
        async with open_rig(rig.url) as restarted:
            for replica, count in ((rig, 400), (restarted, 500)):
                worker = await replica.pool_worker()
                for number in range(count):
                    assert await worker.claim(f"the-request-number-{number}")
                    undone.append(worker.lease.task)
                    await replica.engine.attempts.report(worker.lease.token, SUCCESS)
        await rig.settle()
        assert undone == [f"each[{index}].x/undo" for index in reversed(range(900))]
        assert (await run.phase(), await error_of(run)) == ("FAILED", "no")


class TestAnUndoThatFails:
    async def test_it_is_a_dead_letter_holds_back_the_rest_and_is_named(self, rig):
        run = await rig.begin(ORDER)
        assert (await run.work_off("ship", "charge/undo"))[3:] == ["charge/undo", "tidy"]
        assert set(await run.letters()) == {"ship", "charge/undo"}
        assert await error_of(run) == 'task "ship" failed: it broke; task "charge/undo" failed: it broke'

    async def test_its_retry_only_finishes_the_undos_with_the_same_keys(self, rig):
        run = await rig.begin(ORDER)
        await run.succeed("reserve")
        await run.succeed("charge")
        await run.cancel()
        await (first := await run.start("charge/undo")).fail()
        await run.work_off()
        assert re.fullmatch(r'cancelled [^;]+; task "charge/undo" failed: [^;]+', await error_of(run))
        again = await run.retry("charge/undo")
        await (second := await again.start("charge/undo")).succeed()
        assert second.lease.idempotency_seed == first.lease.idempotency_seed
        assert (await again.work_off(), await again.phase()) == (["reserve/undo"], "CANCELLED")

    async def test_the_preview_of_its_retry_has_those_that_it_held_back(self, rig):
        run = await rig.begin(ORDER)
        await run.work_off("ship", "charge/undo")
        told = {each.task: each.action for each in (await run.preview(rerun=["charge/undo"])).consequences}
        assert told == {"reserve/undo": "new", "charge/undo": "retry"}

    async def test_a_doubtful_charge_is_offered_its_refund_and_the_preview_has_that(self, rig):
        run = await rig.begin(flow(pay("charge")))
        await run.start("charge")
        await run.cancel()
        await rig.let_pass(LEASE + 3)
        assert 'skip it and rerun "charge/undo"' in (await run.preview()).undecided[0].why
        preview = await run.preview(skip=[{"task": "charge"}], rerun=["charge/undo"])
        assert {each.task: each.action for each in preview.consequences} == {"charge": "skip", "charge/undo": "new"}

    async def test_in_a_loop_its_retry_goes_on_with_the_earlier_iterations(self, rig):
        run = await rig.begin(flow(BATCH))
        await run.work_off("each[2].ship", "each[1].charge/undo")
        assert '"each[1].charge/undo" failed' in await error_of(run)
        again = await run.retry("each[1].charge/undo")
        assert await again.work_off() == ["each[1].charge/undo", "each[0].charge/undo"]

    @pytest.mark.parametrize("way", ["resume", "letter"])
    async def test_nothing_goes_forward_until_it_has_finished(self, rig, way):
        run = await rig.begin(ORDER)
        await run.work_off("ship", "charge/undo")
        with pytest.raises(InvalidError, match=r"charge/undo.* has not finished. Retry dead letter"):
            await (run.resume() if way == "resume" else run.retry("ship"))
        await (finished := await run.retry("charge/undo")).work_off()
        forward = await (finished.resume() if way == "resume" else run.retry("ship"))
        assert await forward.work_off() == ["reserve", "charge", "ship", "tidy"]

    async def test_one_in_doubt_may_be_skipped(self, rig):
        run = await rig.begin(ORDER)
        for task in ("reserve", "charge"):
            await run.succeed(task)
        await run.cancel()
        await run.start("charge/undo")
        await rig.let_pass(LEASE + 3)
        await run.work_off()
        assert (await run.letters())["charge/undo"].outcome_unknown
        assert await (await run.resume(skip=[{"task": "charge/undo"}])).work_off() == ["reserve/undo"]

    async def test_after_a_discard_the_task_is_a_question_and_those_before_it_stand(self, rig):
        run = await rig.begin(ORDER)
        await run.work_off("ship", "charge/undo")
        await run.discard("charge/undo")
        assert await run.undecided() == {"charge": "stale"}
        again = await run.resume(keep=["charge"])
        assert await again.work_off("ship") == ["ship", "charge/undo", "reserve/undo", "tidy"]

    async def test_the_deadline_leaves_a_dead_letter_that_finishes_the_rest(self, rig):
        run = await rig.begin(flow(pay("open"), BATCH | {"needs": ["open"]}, undoTimeout="1m"))
        for task in ("open", "each[0].charge", "each[0].ship", "each[1].charge"):
            await run.succeed(task)
        await run.cancel()
        await rig.let_pass(61)
        assert (await run.phase(), [*await run.letters()]) == ("FAILED", ["each[1].charge/undo"])
        again = await run.retry("each[1].charge/undo")
        assert await again.work_off() == ["each[1].charge/undo", "each[0].charge/undo", "open/undo"]

    async def test_deleting_the_run_leaves_a_dead_letter_too(self, rig):
        run = await rig.begin(ORDER)
        await run.succeed("reserve")
        await rig.engine.runs.abandon(run.uid)
        assert (await run.letters())["reserve/undo"].error == "the Run was deleted before it was done"
        assert await (await run.retry("reserve/undo")).work_off() == ["reserve/undo", "tidy"]

    async def test_in_a_tolerated_iteration_the_run_goes_on_and_says_so(self, rig):
        run = await rig.begin(flow(TOLERANT, output="done", **finally_(job("tidy"))))
        await run.work_off("each[1].ship", "each[1].charge/undo", "each[2].ship")
        assert (await run.phase(), (await run.detail()).message) == ("SUCCEEDED", 'task "each[1].charge/undo" failed')
        with pytest.raises(InvalidError, match="has not finished"):
            await run.retry("each[1].ship")
        finished = await run.retry("each[1].charge/undo")
        assert await finished.work_off() == ["each[1].charge/undo", "each[1].reserve/undo"]
        assert (await finished.phase(), (await finished.detail()).output) == ("SUCCEEDED", "done")
        for index in (1, 2):
            again = await run.retry(f"each[{index}].ship")
            assert await again.work_off() == [f"each[{index}].{step}" for step in ("reserve", "charge", "ship")]

    async def test_what_it_left_standing_in_a_tolerated_iteration_is_undone_if_that_fails_again(self, rig):
        run = await rig.begin(flow(TOLERANT))
        await run.work_off("each[1].ship", "each[1].charge/undo")
        await run.discard("each[1].charge/undo")
        again = await run.retry("each[1].ship", keep=["each[1].charge"])
        assert await again.work_off("each[1].ship") == ["each[1].ship", "each[1].charge/undo", "each[1].reserve/undo"]

    async def test_its_retry_in_a_tolerated_iteration_leaves_alone_the_work_of_an_earlier_success(self, rig):
        await (first := await rig.begin(flow(TOLERANT))).work_off()
        run = await first.resume(rerun=["each[1].charge"])
        assert (await run.work_off("each[1].ship", "each[1].charge/undo"))[2:] == ["each[1].charge/undo"]
        assert await (await run.retry("each[1].charge/undo")).work_off() == ["each[1].charge/undo"]

    async def test_its_retry_reads_the_output_that_a_skip_gives_its_task(self, rig):
        reverse = {"evenIfFailed": True, "input": ["${{ steps.charge.output }}"]}
        run = await rig.begin(flow(pay("charge", reverse=reverse)))
        await (await run.start("charge")).fail("NoAnswer")
        await run.work_off("charge/undo")
        again = await run.resume(skip=[{"task": "charge", "output": "ch_1"}], rerun=["charge/undo"])
        assert (await again.start("charge/undo")).lease.input == ["ch_1"]

    async def test_a_parent_does_not_go_forward_over_the_unfinished_undos_of_its_child(self, rig):
        await rig.define("order", ORDER)
        run = await rig.begin(flow(call("order", "order")))
        await run.child("order").work_off("ship", "charge/undo")
        for decisions in ({}, {"skip": [{"task": "order"}]}):
            with pytest.raises(InvalidError, match=r"charge/undo.* has not finished"):
                await run.resume(**decisions)
        await (await run.child("order").retry("charge/undo")).work_off()
        assert await (await run.resume()).child("order").work_off() == ["reserve", "charge", "ship", "tidy"]


class TestGoingForward:
    async def test_undone_tasks_and_their_pure_dependants_run_again_with_fresh_keys(self, rig):
        steps = (
            job("quote"),
            pay("charge", "quote"),
            wait("paid", signal="paid", needs=["charge"]),
            then("ship", "paid"),
        )
        run = await rig.begin(flow(*steps))
        await run.succeed("quote")
        await (first := await run.start("charge")).succeed()
        await run.signal("paid")
        await run.work_off("ship")
        listed = {each.task: each.why for each in (await run.preview()).consequences}
        assert listed == {"charge": "it was undone"} | dict.fromkeys(
            ("paid", "ship"), "it depends on a task that was undone"
        )
        again = await run.retry("ship")
        await (second := await again.start("charge")).succeed()
        assert second.lease.idempotency_seed != first.lease.idempotency_seed
        assert (await again.statuses())["paid"] == "WAITING"
        await again.cancel()
        assert await again.work_off() == ["charge/undo"]

    @pytest.mark.parametrize(("verb", "played"), [("keep", ["charge", "ship"]), ("rerun", ["charge", "mail", "ship"])])
    async def test_a_side_effect_that_stands_behind_an_undone_task_is_a_question(self, rig, verb, played):
        run = await rig.begin(
            flow(pay("charge"), then("mail", "charge", sideEffects=True), then("ship", "charge", "mail"))
        )
        await run.work_off("ship")
        assert await run.undecided() == {"mail": "stale"}
        assert await (await run.resume(**{verb: ["mail"]})).work_off() == played

    async def test_it_is_a_question_in_a_loop_and_in_a_child_too(self, rig):
        body = job("pure"), job("mail", sideEffects=True)
        await rig.define("child", flow(*body))
        after = {"needs": ["charge"]}
        run = await rig.begin(
            flow(
                pay("charge"),
                loop("each", *body, count=1, **after),
                call("child", "child", **after),
                then("bad", "each", "child"),
            )
        )
        await run.work_off()
        await run.child("child").work_off()
        await run.work_off("bad")
        assert await run.undecided() == {"each[0].mail": "stale", "child.mail": "stale"}
        again = await run.resume(keep=["each.mail", "child.mail"])
        assert await again.work_off() == ["charge", "each[0].pure"]
        assert await again.child("child").work_off() == ["pure"]

    async def test_a_keep_of_a_whole_loop_does_not_spare_the_waits_behind_what_was_undone(self, rig):
        body = pay("charge"), then("mail", "charge", sideEffects=True), then("check", "charge")
        run = await rig.begin(flow(loop("each", *body, count=1), then("bad", "each")))
        await run.work_off("bad")
        assert await (await run.resume(keep=["each"])).work_off() == ["each[0].charge", "each[0].check", "bad"]

    @pytest.mark.parametrize("decision", [{"keep": ["charge"]}, {"skip": [{"task": "charge"}]}])
    async def test_an_undone_task_cannot_be_said_to_stand(self, rig, decision):
        run = await rig.begin(ORDER)
        await run.work_off("ship")
        with pytest.raises(InvalidError, match="it was undone, so it has to be done again"):
            await run.resume(**decision)

    async def test_nor_can_a_loop_in_which_work_was_undone(self, rig):
        run = await rig.begin(flow(BATCH))
        await run.work_off("each[2].ship")
        with pytest.raises(InvalidError, match="work in it was undone"):
            await run.resume(skip=[{"task": "each", "output": []}])

    @pytest.mark.parametrize("callee", ["order", "middle"])
    async def test_nor_can_a_child_in_or_below_which_work_was_undone(self, rig, callee):
        await rig.define("order", ORDER)
        await rig.define("middle", flow(call("order", "order")))
        run = await rig.begin(flow(call("order", callee)))
        await (run if callee == "order" else run.child("order")).child("order").work_off("ship")
        with pytest.raises(InvalidError, match="work in it was undone"):
            await run.retry("order", skip=[{"task": "order"}])

    @pytest.mark.parametrize("how", ["keep", "skip", "discard"])
    async def test_a_task_that_stays_as_it_is_does_not_spare_the_wait_behind_it(self, rig, how):
        mail = then("mail", "charge", sideEffects=True, continueOnFailure=True)
        run = await rig.begin(
            flow(pay("charge"), mail, wait("paid", signal="paid", needs=["mail"]), then("ship", "paid"))
        )
        await run.signal("paid")
        await run.work_off("ship", *["mail"] * (how != "keep"))
        if how == "discard":
            await run.discard("mail")
        again = await run.resume(**{"keep": {"keep": ["mail"]}, "skip": {"skip": [{"task": "mail"}]}}.get(how, {}))
        assert (await again.work_off(), (await again.statuses())["paid"]) == (["charge"], "WAITING")

    @pytest.mark.parametrize("verb", ["keep", "skip"])
    @pytest.mark.parametrize("scope", ["", "each[0]."])
    async def test_nor_does_it_let_those_behind_it_start_ahead_of_the_undone_task(self, rig, verb, scope):
        steps = pay("charge"), then("mail", "charge", sideEffects=True), then("ship", "mail")
        run = await rig.begin(flow(loop("each", *steps, count=1)) if scope else flow(*steps))
        charge, mail, ship = (scope + step["name"] for step in steps)
        await run.work_off(ship if verb == "keep" else mail)
        again = await run.resume(**{verb: [mail if verb == "keep" else {"task": mail}]})
        assert again.ready() == [charge]
        assert (await again.work_off(), await again.phase()) == ([charge, ship], "SUCCEEDED")

    async def test_an_undo_that_has_succeeded_cannot_be_rerun(self, rig):
        run = await rig.begin(ORDER)
        await run.work_off("ship")
        with pytest.raises(InvalidError, match="it is SUCCEEDED already"):
            await run.resume(rerun=["charge/undo"])

    async def test_a_task_in_doubt_that_was_undone_must_be_named_and_gets_fresh_keys(self, rig):
        run = await rig.begin(flow(pay("charge", reverse={"evenIfFailed": True})))
        await (first := await run.start("charge")).fail("NoAnswer")
        await run.work_off()
        assert await run.undecided() == {"charge": "doubt"}
        assert (
            await (await run.retry("charge")).start("charge")
        ).lease.idempotency_seed != first.lease.idempotency_seed

    @pytest.mark.parametrize("task", ["charge", "each[0].charge"])
    async def test_a_charge_in_doubt_that_did_happen_can_be_refunded_without_going_forward(self, rig, task):
        steps = pay("charge", reverse={"input": "${{ steps.charge.output }}"}), then("ship", "charge")
        run = await rig.begin(flow(*steps) if task == "charge" else flow(loop("each", *steps, count=2)))
        await (await run.start(task)).fail("NoAnswer")
        again = await run.resume(skip=[{"task": task, "output": "ch_1"}], rerun=[f"{task}/undo"])
        await (worker := await again.start(f"{task}/undo")).succeed()
        assert (worker.lease.input, await again.phase()) == ("ch_1", "FAILED")
        assert (await again.resume()).ready() == [task]

    async def test_a_child_cannot_go_on_by_itself_once_its_parent_has_undone_its_own_work(self, rig):
        await rig.define("child", flow(job("ship")))
        run = await rig.begin(flow(pay("charge"), call("child", "child", needs=["charge"])))
        await run.work_off()
        await run.child("child").work_off("ship")
        await run.work_off()
        with pytest.raises(ConflictError, match='"charge" was to be undone'):
            await run.child("child").retry("ship")


class TestFail:
    REFUSAL = flow(pay("charge"), fail("refuse", "no ${{ steps.charge.output }}", **when("steps.charge.output != 1")))

    async def test_it_ends_the_run_with_its_reason_undoes_it_and_leaves_no_dead_letter(self, rig):
        run = await rig.begin(self.REFUSAL)
        await run.succeed("charge", "stock")
        assert await run.work_off() == ["charge/undo"]
        assert (await run.phase(), await error_of(run), await run.letters()) == ("FAILED", "no stock", {})

    async def test_a_resume_asks_it_again_and_cannot_skip_it(self, rig):
        run = await rig.begin(self.REFUSAL)
        await run.work_off()
        with pytest.raises(InvalidError, match="it is an outcome"):
            await run.resume(skip=[{"task": "refuse"}])
        await (again := await run.resume()).succeed("charge", 1)
        assert await again.phase() == "SUCCEEDED"

    async def test_with_nothing_changed_it_fails_again_for_the_same_reason(self, rig):
        assert await error_of(await (await rig.begin(flow(fail("refuse", "no")))).resume()) == "no"

    async def test_a_loop_may_tolerate_it_and_a_retry_beside_it_leaves_it_alone(self, rig):
        body = pay("charge"), fail("refuse", "no", needs=["charge"], **when("index == 0")), then("ship", "charge")
        run = await rig.begin(flow(loop("each", *body, count=2, maxFailures=2)))
        assert (await run.work_off("each[1].ship"))[:2] == ["each[0].charge", "each[0].charge/undo"]
        assert await (await run.resume()).work_off() == ["each[1].charge", "each[1].ship"]


async def test_the_retry_of_an_undo_that_was_stopped_before_it_began_does_not_go_forward(rig):
    run = await rig.begin(flow(job("charge", **undo()), job("ship", needs=["charge"])))
    await run.work_off("ship", "charge/undo")
    await rig.engine.runs.accept(uid := "stopped", SHOP, uid, await run.new_resumed_run(rerun=["charge/undo"]))
    await rig.engine.runs.abandon(uid)
    stopped = PlayedRun(rig, uid, SHOP)
    assert 'task "charge/undo" failed: the Run was deleted before it was done' in (await stopped.detail()).error
    assert await (await stopped.retry("charge/undo")).work_off() == ["charge/undo"]

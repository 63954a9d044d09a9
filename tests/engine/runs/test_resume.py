import asyncio
import json

import pytest

from perdure.engine.errors import ConflictError, LeaseGoneError, NotFoundError
from perdure.engine.ports import Tenant
from perdure.engine.runs import dead_letters
from perdure.primitives.problems import InvalidError
from tests.support.builders import finally_, flow, from_secret, job, loop, value, wait, when
from tests.support.postgres import sql
from tests.support.rig import SHOP, PlayedRun

ECHO = job("x", input="${{ item }}")
THEN = job("y", input="${{ steps.x.output }}")
CHAIN = flow(job("a", input=1), job("b", input="${{ run.name }}", needs=["a"]), job("c", input="${{ steps.b.output }}"))


def looping(*steps, **fields):
    after = job("after", needs=["each"])
    return flow(loop("each", *steps, **fields), after, output="${{ steps.each.output }}", **finally_(job("tidy")))


async def played(rig, spec, *failing):
    run = await rig.begin(spec)
    await run.work_off(*failing)
    return run


async def test_a_resumed_run_goes_on_from_the_dead_task_with_its_stored_payload(rig):
    failed = await played(rig, CHAIN, "b")
    journal = await failed.journal()
    resumed = await failed.resume()
    assert await resumed.work_off() == ["b", "c"]
    assert (await resumed.journal()).output_of("c") == "run"
    assert await failed.journal() == journal
    letter = (await failed.letters())["b"]
    assert (letter.status, letter.requeued_as, (await resumed.detail()).resumes) == ("REQUEUED", "again", failed.uid)


async def test_a_loop_that_died_at_item_900_goes_on_from_there(rig):
    body = (value("v", "${{ item }}"), job("x", sideEffects=True, input="${{ item }}", **when("item >= 898")))
    failed = await played(rig, looping(*body, count=1000), "each[900].x")
    assert list(await failed.letters()) == ["each[900].x"]
    resumed = await failed.resume()
    assert await resumed.work_off() == [*(f"each[{index}].x" for index in range(900, 1000)), "after", "tidy"]
    assert (await resumed.detail()).output == [None] * 898 + list(range(898, 1000))


async def test_a_finished_loop_is_taken_over_in_one_event(rig):
    resumed = await (await played(rig, looping(loop("in", ECHO, count=2), count=2), "after")).resume()
    assert await resumed.work_off() == ["after", "tidy"]
    assert ((await resumed.journal()).types("each"), (await resumed.detail()).output) == (
        ["TASK_INHERITED"],
        [[0, 1]] * 2,
    )


async def test_effects_and_keys_hold_down_the_chain_and_doubt_does_not(rig):
    run, seeds = await rig.begin(flow(job("a"))), set()
    for verdict in ("perform", "skip", "skip"):
        worker = await run.start("a")
        seeds.add(worker.lease.idempotency_seed)
        begun = await worker.begin_effect("charge")
        assert (begun.verdict, begun.result) == (verdict, 7 if verdict == "skip" else None)
        await worker.record_effect("charge", 7)
        assert (await worker.begin_effect("unrecorded", on_doubt="park")).verdict == "perform"
        await worker.fail("NonRetryable")
        run = await run.resume(rerun=["a"])
    assert len(seeds) == 1


async def test_finally_runs_afresh_with_effects_and_keys_of_its_own(rig):
    run, seeds = await rig.begin(flow(job("a"), **finally_(job("tell")))), set()
    for _ in range(2):
        await run.fail("a", reason="NonRetryable")
        worker = await run.start("tell")
        seeds.add(worker.lease.idempotency_seed)
        assert (await worker.begin_effect("mail")).verdict == "perform"
        await worker.record_effect("mail", None)
        await worker.succeed()
        run = await run.resume()
    assert len(seeds) == 2


async def test_skip_says_that_the_work_did_happen(rig):
    resumed = await (await played(rig, CHAIN, "b")).resume(skip=[{"task": "b", "output": "by hand"}])
    assert (await resumed.work_off(), (await resumed.journal()).output_of("c")) == (["c"], "by hand")


@pytest.mark.parametrize(("task", "said"), [("a", "it is SUCCEEDED already"), ("z\0", "has no such task")])
async def test_only_an_unfinished_task_can_be_skipped(rig, task, said):
    with pytest.raises(InvalidError, match=said):
        await (await played(rig, CHAIN, "b")).resume(skip=[{"task": task}])


async def test_latest_takes_the_repaired_steps_and_a_started_loop_keeps_its_items(rig):
    failed = await played(rig, looping(ECHO, over=[1, 2, 3]), "each[1].x")
    repaired = looping(job("x", input="${{ item * params.by }}"), over=[7]) | {"params": {"by": {"type": "integer"}}}
    resumed = await failed.resume(repaired=repaired, params={"by": 10})
    await resumed.work_off()
    assert (await resumed.detail()).output == [1, 20, 30]


async def test_a_failure_that_left_no_dead_letter_can_be_resumed_too(rig):
    failed = await played(rig, looping(ECHO, count=3, until="${{ 1 / item == 9 }}"))
    resumed = await failed.resume(repaired=looping(ECHO, count=3, until="${{ item == 1 }}"))
    assert await resumed.work_off() == ["each[1].x", "after", "tidy"]


async def test_what_a_resumed_run_never_reached_is_still_known_to_the_next(rig):
    first = await rig.begin(looping(ECHO, count=3, parallelism=3))
    await first.succeed("each[2].x", 2)
    await first.work_off("each[0].x")
    second = await first.resume(repaired=looping(ECHO, count=3))
    assert await second.work_off("each[0].x") == ["each[0].x", "tidy"]
    assert await (await second.resume()).work_off() == ["each[0].x", "each[1].x", "after", "tidy"]


async def test_an_early_signal_is_kept_for_the_resumed_run(rig):
    run = await rig.begin(flow(job("a"), wait("w", signal="go", needs=["a"]), output="${{ steps.w.output }}"))
    await run.signal("go", "yes")
    await run.work_off("a")
    resumed = await run.resume()
    await resumed.work_off()
    assert (await resumed.detail()).output == "yes"


async def test_retrying_a_tolerated_task_runs_only_that_task(rig):
    spec = flow(job("a", continueOnFailure=True), job("b", continueOnFailure=True), job("c", needs=["a"]))
    run = await played(rig, spec | finally_(job("tidy")), "a", "b")
    resumed = await run.resume(deadLetter=(await run.letters())["a"].id)
    assert (await resumed.work_off(), await resumed.phase(), await resumed.letters()) == (["a"], "SUCCEEDED", {})
    assert await (await run.resume()).work_off() == ["b"]
    with pytest.raises(ConflictError, match="no pending dead letter"):
        await run.resume()


async def test_retrying_a_tolerated_iteration_runs_only_the_rest_of_it(rig):
    spec = looping(ECHO, THEN, count=99, maxFailures=2, until="${{ item == 11 }}")
    run = await played(rig, spec, "each[1].x", "each[10].y")
    resumed = await run.resume(deadLetter=(await run.letters())["each[1].x"].id)
    assert await resumed.work_off() == ["each[1].x", "each[1].y"]
    assert (await resumed.detail()).output == [*range(10), None, 11]
    assert (await run.letters())["each[10].y"].status == "PENDING"


async def test_dead_letters_that_brought_down_one_thing_are_retried_together(rig):
    run = await rig.begin(looping(ECHO, count=3, parallelism=2, continueOnFailure=True))
    for worker in [await run.start("each[0].x"), await run.start("each[1].x")]:
        await worker.fail("NonRetryable")
    await run.work_off()
    resumed = await run.resume(deadLetter=(await run.letters())["each[0].x"].id)
    assert await resumed.work_off() == ["each[0].x", "each[1].x", "each[2].x"]
    assert {letter.status for letter in (await run.letters()).values()} == {"REQUEUED"}


async def test_a_discarded_task_stays_dead(rig):
    run = await played(rig, looping(ECHO, count=3, maxFailures=1), "each[0].x", "each[1].x")
    await dead_letters.discard_letter(rig.engine.db, run.tenant, (await run.letters())["each[0].x"].id, "ann")
    resumed = await run.resume()
    await resumed.work_off()
    assert (await resumed.detail()).output == [None, 1, 2]
    with pytest.raises(ConflictError, match='already retried, as run "again"'):
        await dead_letters.discard_letter(rig.engine.db, run.tenant, (await run.letters())["each[1].x"].id, "ann")


@pytest.mark.parametrize("is_tolerated", [True, False])
async def test_twenty_retries_at_once_make_one_run(rig, replica, is_tolerated):
    run = await played(rig, flow(job("a", continueOnFailure=is_tolerated)), "a")
    new_run = await run.new_resumed_run()
    accepts = (
        (replica if n % 2 else rig).engine.runs.accept(f"uid-{n}", run.tenant, "again", new_run) for n in range(20)
    )
    outcomes = await asyncio.gather(*accepts, return_exceptions=True)
    assert sorted(type(outcome).__name__ for outcome in outcomes) == ["ConflictError"] * 19 + ["NoneType"]
    assert sql(rig.url, "SELECT count(*) FROM perdure.runs") == [(2,)]


async def test_a_run_is_resumed_only_after_its_end_once_and_by_its_own_tenant(rig):
    run = await rig.begin(CHAIN)
    with pytest.raises(ConflictError, match="is still QUEUED"):
        await run.resume()
    await run.cancel()
    await run.resume()
    with pytest.raises(ConflictError, match='already resumed, as run "again"'):
        await run.resume()
    run.tenant = Tenant("shop", "a-newer-namespace-of-that-name")
    with pytest.raises(NotFoundError):
        await run.resume()


async def test_a_dead_letter_tells_all_that_is_known(rig):
    env = {"PLAIN": "${{ 1 + 1 }}", "KEY": from_secret("s", "k")}
    run = await rig.begin(
        flow(job("a", sideEffects=True, retry={"maxAttempts": 2, "delay": 0}, env=env, input=["${{ run.name }}"]))
    )
    await run.fail("a", message="first", stack="line 1")
    zombie = await run.start("a")
    await rig.let_pass(15)
    with pytest.raises(LeaseGoneError):
        await zombie.succeed("late")
    told = await dead_letters.describe_letter(rig.engine.db, (await run.letters())["a"])
    assert told.payload == {"run": {"script": "true"}, "input": ["run"], "env": env | {"PLAIN": "2"}}
    assert [each.error for each in told.history] == ["first", "lost its worker: it missed 5 heartbeats"]
    assert (told.attempts, told.outcome_unknown, told.late_report.report["output"]) == (2, True, "late")


async def test_an_iteration_that_is_done_gains_no_step_from_a_repair(rig):
    failed = await played(rig, looping(ECHO, THEN, count=3), "each[1].y")
    resumed = await failed.resume(repaired=looping(job("renamed", input="${{ item + 10 }}"), count=3))
    assert await resumed.work_off("each[2].renamed") == ["each[1].renamed", "each[2].renamed", "tidy"]
    last = await resumed.resume()
    assert (await last.work_off(), (await last.detail()).output) == (["each[2].renamed", "after", "tidy"], [0, 11, 12])
    assert (await last.journal()).types("each").count("ITERATION_INHERITED") == 2


async def test_a_repaired_retry_of_a_tolerated_iteration_touches_no_other(rig):
    run = await played(rig, looping(ECHO, count=3, maxFailures=2), "each[0].x", "each[1].x")
    repaired = looping(job("renamed"), count=3, maxFailures=2)
    repaired["steps"].append(job("new"))
    resumed = await run.resume(deadLetter=(await run.letters())["each[1].x"].id, repaired=repaired)
    assert (await resumed.work_off(), await resumed.phase()) == (["each[1].renamed"], "SUCCEEDED")


async def test_a_repaired_retry_of_a_tolerated_task_runs_only_the_new_steps_that_it_needs(rig):
    def spec(*new, **fields):
        return looping(job("x", continueOnFailure=True, **fields), job("y", input="${{ item }}"), *new, count=2)

    second = await (await played(rig, spec(), "each[1].x")).resume(repaired=spec(job("login")))
    assert (await second.work_off("each[1].x"), (await second.detail()).output) == (["each[1].x"], [0, 1])
    third = await second.resume(repaired=spec(job("login"), needs=["login"]))
    assert await third.work_off() == ["each[1].login", "each[1].x"]


@pytest.mark.parametrize(
    ("lost", "also_failing"), [("each", ""), ("x", ""), ("x", "after"), ("y", "after"), ("after", "")]
)
async def test_a_repair_cannot_rename_a_step_in_what_had_succeeded(rig, lost, also_failing):
    spec = flow(loop("each", job("x", continueOnFailure=True), job("y"), count=2), job("after"))
    run = await played(rig, spec | {"parallelism": 1}, "each[1].x", also_failing)
    with pytest.raises(InvalidError, match=f'no longer has the step "(each.)?{lost}"'):
        await run.resume(repaired=json.loads(json.dumps(spec).replace(f'"{lost}"', '"renamed"')))


async def test_a_chain_that_once_succeeded_gains_no_step_after_a_cancelled_retry(rig):
    retry = await (await played(rig, flow(job("x", continueOnFailure=True)), "x")).resume()
    await retry.cancel()
    assert await (await retry.resume(repaired=flow(job("x"), job("new")))).work_off() == ["x"]


async def test_a_task_whose_dead_letter_is_another_runs_cannot_be_skipped(rig):
    run = await played(rig, flow(*(job(name, continueOnFailure=True) for name in "ab")), "a", "b")
    resumed = await run.resume(deadLetter=(await run.letters())["a"].id)
    with pytest.raises(InvalidError, match='already retried, as run "again"'):
        await run.resume(skip=[{"task": "a"}])
    await resumed.cancel()
    with pytest.raises(InvalidError, match='is that of run "run"'):
        await resumed.resume(skip=[{"task": "b"}])


async def test_a_skip_in_finally_holds_for_one_run_only(rig):
    failed = await played(rig, flow(job("a"), **finally_(job("tidy"))), "a", "tidy")
    second = await failed.resume(skip=[{"task": "tidy"}])
    assert await second.work_off("a") == ["a"]
    assert await (await second.resume()).work_off() == ["a", "tidy"]


async def test_a_run_that_meets_a_discarded_task_says_how_to_get_past_it(rig):
    failed = await played(rig, CHAIN, "b")
    await dead_letters.discard_letter(rig.engine.db, failed.tenant, (await failed.letters())["b"].id, "ann")
    resumed = await failed.resume()
    assert 'Resume with "skip"' in (await resumed.detail()).error
    assert await (await resumed.resume(skip=[{"task": "b"}])).work_off() == ["c"]


async def test_a_side_effect_that_is_cancelled_midway_has_an_unknown_outcome(rig):
    run = await rig.begin(flow(job("pay", sideEffects=True), job("read")))
    workers = [await run.start("pay"), await run.start("read")]
    await run.cancel()
    for worker in workers:
        await worker.stop()
    assert [each["data"]["outcomeUnknown"] for each in (await run.journal()).all("TASK_CANCELLED")] == [True, False]


async def test_a_retried_task_that_fails_before_it_is_scheduled_has_died_in_the_new_run(rig):
    timeout = "${{ run.name == 'again' ? 'never' : '1m' }}"
    told = value("told", "${{ [steps.a.error, steps.a.exitCode] }}")
    run = await rig.begin(flow(job("a", timeout=timeout, input=7), **finally_(told)))
    await run.work_off("a")
    again = await run.resume()
    [error, exit_code] = (await again.journal()).output_of("told")
    assert ("never" in error, exit_code, (await again.detail()).error) == (True, None, f'task "a" failed: {error}')
    await rig.engine.runs.accept("third", SHOP, "third", await again.new_resumed_run())
    await rig.engine.runs.advance("third")
    await rig.settle()
    assert (await PlayedRun(rig, "third", SHOP).start("a")).lease.input == 7

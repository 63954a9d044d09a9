import pytest

from perdure.compiler import compile_harness
from perdure.core.model.harness import NOT_MOCKED
from perdure.engine.errors import ConflictError, LeaseGoneError
from perdure.engine.ports import NewRun
from perdure.engine.protocol import EffectRecord
from perdure.spec.resources.test import TestSpec
from perdure.store import projections
from tests.support.builders import flow, job
from tests.support.decisions import START, compiled
from tests.support.rig import LEASE, SHOP, PlayedRun


async def lost_after(rig, *, recording):
    run = await rig.begin(flow(job("a"), job("b")))
    first = await run.start("a")
    assert (await first.begin_effect("charge")).verdict == "perform"
    if recording:
        await first.record_effect("charge", {"id": 7})
    await rig.let_pass(LEASE)
    return run, first, await run.start("a")


async def test_a_recorded_effect_is_skipped_and_its_result_returned(rig):
    run, first, second = await lost_after(rig, recording=True)
    answer = await second.begin_effect("charge", on_doubt="park")
    assert (answer.verdict, answer.result) == ("skip", {"id": 7})
    assert (await run.journal()).one("SIDE_EFFECT_SKIPPED")["attempt"] == 2
    assert second.lease.idempotency_seed == first.lease.idempotency_seed


async def test_a_key_belongs_to_one_task(rig):
    run, first, _ = await lost_after(rig, recording=True)
    other = await run.start("b")
    assert (await other.begin_effect("charge")).verdict == "perform"
    assert other.lease.idempotency_seed != first.lease.idempotency_seed


async def test_an_effect_that_was_begun_and_not_recorded_is_repeated_and_the_journal_says_so(rig):
    run, _, second = await lost_after(rig, recording=False)
    assert (await second.begin_effect("charge")).verdict == "perform"
    assert [event["data"]["inDoubt"] for event in (await run.journal()).all("SIDE_EFFECT_STARTED")] == [False, True]


async def test_or_it_is_parked_when_the_step_asks_for_that(rig):
    _, _, second = await lost_after(rig, recording=False)
    assert (await second.begin_effect("charge", on_doubt="park")).verdict == "park"


async def test_the_next_worker_is_told_of_an_effect_that_was_begun_even_if_it_has_to_ask_twice(rig):
    _, _, second = await lost_after(rig, recording=False)
    answers = [await second.begin_effect(key, call=key * 16) for key in ("charge", "charge", "mail")]
    assert [answer.was_begun for answer in answers] == [True, True, False]


async def test_a_loss_keeps_the_retry_key_and_a_failure_changes_it(rig):
    run, first, second = await lost_after(rig, recording=False)
    await second.fail()
    await rig.let_pass(1)
    assert first.lease.retry_key == second.lease.retry_key != (await run.start("a")).lease.retry_key


async def test_an_effect_cannot_be_recorded_without_having_begun(rig):
    worker = await (await rig.begin(flow(job("a")))).start("a")
    with pytest.raises(ConflictError):
        await worker.record_effect("charge", 1)


async def test_a_late_request_for_an_effect_may_meet_its_record_halfway(rig, replica, monkeypatch):
    run = await rig.begin(flow(job("a")))
    worker, look_up = await run.start("a"), projections.effect
    await worker.begin_effect("charge")

    async def overtaken(*arguments):
        monkeypatch.undo()
        worker.rig = replica
        await worker.record_effect("charge", 7)
        return await look_up(*arguments)

    monkeypatch.setattr(projections, "effect", overtaken)
    answer = await worker.begin_effect("charge")
    assert (answer.verdict, answer.result) == ("skip", 7)


async def test_an_effect_that_is_on_record_under_its_alias_stays_one_effect(rig):
    run = await rig.begin(flow(job("a")))
    worker = await run.start("a")
    await worker.begin_effect("load-***#1")
    assert (await worker.begin_effect("load-orders", alias="load-***#1", on_doubt="park")).verdict == "park"
    assert (await worker.begin_effect("load-orders", alias="load-***#1")).verdict == "perform"
    await worker.record_effect("load-orders", 7, alias="load-***#1")
    await worker.fail("NonRetryable")
    worker = await (await run.resume()).start("a")
    begun = await worker.begin_effect("load-orders", alias="load-***#1")
    assert (begun.verdict, begun.result) == ("skip", 7)


@pytest.mark.parametrize(
    ("is_lost", "calls", "told"), [(False, "aab", [False, False, True]), (True, "aa", [True, True])]
)
async def test_a_worker_is_told_if_the_effect_may_have_been_performed_already(rig, is_lost, calls, told):
    worker = (
        (await lost_after(rig, recording=False))[2] if is_lost else await (await rig.begin(flow(job("a")))).start("a")
    )
    assert [(await worker.begin_effect("charge", call=call * 16)).was_begun for call in calls] == told


async def test_what_an_earlier_run_had_begun_must_be_begun_again(rig):
    run = await rig.begin(flow(job("a")))
    await (first := await run.start("a")).begin_effect("charge")
    await first.fail("NonRetryable")
    second = await (await run.resume()).start("a")
    with pytest.raises(ConflictError, match="never begun"):
        await second.record_effect("charge", 1)
    assert not (await second.begin_effect("charge")).was_begun


@pytest.mark.parametrize(
    ("step", "tokens"),
    [(job("a"), None), ({"name": "a", "ai": {"prompt": "Hi", "model": "m", "endpoint": "https://ai.example"}}, 2)],
)
async def test_tokens_are_counted_only_from_the_answer_of_a_model(rig, step, tokens):
    worker = await (run := await rig.begin(flow(step))).start("a")
    await worker.begin_effect("ask")
    await worker.record_effect("ask", {"usage": {"model": "m", "inputTokens": 2, "outputTokens": 3}})
    assert ((await run.journal()).one("SIDE_EFFECT_RECORDED")["data"]["usage"] or {}).get("inputTokens") == tokens


async def test_a_result_that_the_worker_could_not_send_is_not_recorded_as_null(rig):
    worker = await (run := await rig.begin(flow(job("a")))).start("a")
    await worker.begin_effect("charge")
    await rig.engine.attempts.record_effect(
        worker.lease.token, EffectRecord(key="charge", call="c" * 16, problem="is too large")
    )
    assert (await run.journal()).types()[-1] == "SIDE_EFFECT_UNSTORABLE"


async def test_in_a_test_an_effect_that_is_not_mocked_ends_its_task_before_it_is_performed(rig):
    harness = compile_harness(TestSpec(workflow="flow"), START, is_local=True)
    await rig.engine.runs.accept("u", SHOP, "run", NewRun("flow", compiled(flow(job("a"))), {}, harness=harness))
    await rig.engine.runs.advance("u")
    worker = await (run := PlayedRun(rig, "u", SHOP)).start("a")
    with pytest.raises(LeaseGoneError):
        await worker.begin_effect("charge")
    assert NOT_MOCKED in (await run.detail()).error

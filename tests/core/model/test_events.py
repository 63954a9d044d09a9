import pytest

from perdure.core.model import events as e
from perdure.core.model.entries import Entry, JournalError
from perdure.core.model.names import FIRST_TRY
from tests.support.builders import flow, job
from tests.support.decisions import START, run_created

OF_A = {"task": "a", "attempt": 1}
EFFECT = OF_A | {"key": "k", "call": "c"}
FAULT = OF_A | {"fault": 0, "type": "latency", "at": "after-start", "worker": "w"}


def created(**fields):
    return run_created(flow(job("a")), **fields)


def letter(message, **fields):
    return e.TaskDeadLettered(task="a", id="x", error={"reason": "Lost", "message": message}, **fields)


@pytest.mark.parametrize(
    ("event", "sentence"),
    [
        (created(), "accepted"),
        (created(actor="ann", cause={"webhook": "paid"}), 'accepted, for webhook "paid", by ann'),
        (created(cause={"scheduledAt": START}), "accepted, for the tick at 2030-01-01T00:00:00Z"),
        (
            created(cause={"scheduledAt": START, "isBackfill": True}),
            "accepted, to backfill the tick at 2030-01-01T00:00:00Z",
        ),
        (e.TaskWaiting(task="a", child="c"), 'waiting for run "c"'),
        (e.TaskWaiting(task="a", signal="go"), 'waiting for signal "go"'),
        (e.TaskWaiting(task="a", until=START), "waiting until 2030-01-01T00:00:00Z"),
        (e.TaskRequeued(task="a"), "ready for another worker"),
        (e.TaskRequeued(task="a", delay=6), "ready for another worker in 6s"),
        (letter("gone"), "dead letter x: gone"),
        (letter("gone", outcome_unknown=True), f"dead letter x: gone ({e.OUTCOME_UNKNOWN})"),
        (letter("outcome unknown: gone", outcome_unknown=True), "dead letter x: outcome unknown: gone"),
        (e.TaskCancelled(task="a"), "cancelled"),
        (e.TaskCancelled(task="a", outcome_unknown=True), f"cancelled midway, {e.OUTCOME_UNKNOWN}"),
        (e.IterationStarted(task="g", index=FIRST_TRY, steps=[]), "its first try begins"),
        (e.IterationFailing(task="l", index=3, error="no", cause="l[3].a"), 'iteration 3 fails, because of "l[3].a"'),
        (e.IterationFailing(task="l", index=3, error="its output failed"), "its output failed"),
        (e.SideEffectStarted(**EFFECT), 'performing effect "k"'),
        (e.SideEffectStarted(**EFFECT, in_doubt=True), 'performing effect "k" again: the last try was never recorded'),
        (e.SideEffectRecorded(**EFFECT), 'recorded effect "k"'),
        (
            e.SideEffectRecorded(**EFFECT, usage={"model": "m", "inputTokens": 1200, "outputTokens": 3}),
            'recorded effect "k": 1,200 tokens in, 3 out',
        ),
        (e.FaultInjected(**FAULT), "breaking it on purpose: latency at after-start"),
        (e.FaultInjected(**FAULT, duration=9), "breaking it on purpose: latency at after-start, for 9s"),
    ],
)
def test_an_event_is_told_in_a_sentence(event, sentence):
    assert event.describe() == sentence


@pytest.mark.parametrize("exported", [{}, [], {"seq": "x"}])
def test_what_is_no_exported_event_is_refused(exported):
    with pytest.raises(JournalError, match="not an exported event"):
        Entry.parse(exported)

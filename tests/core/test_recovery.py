from datetime import UTC, datetime, timedelta

import pytest

from perdure.core.model import events as e
from perdure.core.model.entries import Entry
from perdure.core.recovery import account

START = datetime(2030, 1, 1, tzinfo=UTC)
FIRST, SECOND = ({"task": "a", "attempt": n} for n in (1, 2))
DONE, DEAD = e.TaskSucceeded(**SECOND), e.TaskDeadLettered(task="a", id="x", error={"reason": "Lost", "message": "no"})
BROKE = {"reason": "Error", "message": "it broke"}


def told(*events):
    """Event number N comes at second N."""
    return account("a", [Entry(n, START + timedelta(seconds=n), event) for n, event in enumerate(events, start=1)])


def fault(kind, duration=None):
    return e.FaultInjected(**FIRST, fault=0, type=kind, at="after-start", worker="w", duration=duration)


def loss(reason="its Pod was deleted", heard=1):
    expiry = e.TaskLeaseExpired(**FIRST, last_heartbeat=START + timedelta(seconds=heard))
    return e.WorkerLost(**FIRST, worker="w", reason=reason), expiry


def begun(attempt, **fields):
    return e.SideEffectStarted(**attempt, key="charge", call="c", **fields)


@pytest.mark.parametrize(
    ("rest", "outcome", "headline"),
    [
        ((e.TaskStarted(**SECOND), DONE), "recovered", "a recovered in 3s."),
        ((e.TaskStarted(**SECOND),), "unfinished", "a was broken, and has not finished yet."),
        ((e.TaskStarted(**SECOND), DEAD), "failed", "a did not recover, and is dead."),
        ((e.TaskCancelled(task="a"),), "failed", "a did not recover, and is cancelled."),
        (
            (e.TaskStarted(**SECOND), begun(SECOND, in_doubt=True), DONE),
            "repeated",
            'a may have performed effect "charge" more than once, and has succeeded.',
        ),
    ],
)
def test_only_a_task_that_succeeded_and_repeated_nothing_has_recovered(rest, outcome, headline):
    found = told(e.TaskStarted(**FIRST), *loss(), *rest)
    assert (found.outcome, found.headline) == (outcome, headline)


@pytest.mark.parametrize(
    ("events", "blamed"),
    [
        ((fault("latency", 9), fault("pod-delete"), *loss()), "pod-delete"),
        ((fault("pod-delete"), fault("latency", 9), *loss()), "pod-delete"),
        ((fault("latency", 9), *loss()), None),
        ((fault("latency", 9), *loss("it missed 5 heartbeats")), "latency"),
        ((fault("worker-freeze", 1), *loss("it missed 5 heartbeats", heard=60)), None),
        ((fault("http-error"), e.TaskFailed(**FIRST, error=BROKE)), "http-error"),
    ],
)
def test_a_fault_is_blamed_only_for_what_it_can_have_caused(events, blamed):
    assert [each.fault for each in told(*events, e.TaskStarted(**SECOND), DONE).disruptions] == [blamed]


def test_a_task_that_only_failed_by_itself_or_was_only_slowed_has_nothing_to_tell():
    assert told(fault("latency", 9), e.TaskFailed(**FIRST, error=BROKE), e.TaskStarted(**SECOND), DONE) is None


def test_a_side_effect_that_is_retried_in_doubt_is_a_repeat_with_no_loss():
    found = told(e.TaskFailed(**FIRST, error=BROKE, outcome_unknown=True), e.TaskStarted(**SECOND), DONE)
    assert found.headline == "a may have performed its side effect more than once, and has succeeded."

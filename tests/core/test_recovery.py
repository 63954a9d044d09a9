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


def test_the_details_say_what_hit_which_attempt_and_who_took_over():
    skipped = e.SideEffectSkipped(**SECOND, key="k", call="c", result_seq=1)
    found = told(e.TaskStarted(**FIRST), fault("pod-delete"), *loss(), e.TaskStarted(**SECOND), skipped, DONE)
    assert found.details == (
        "A pod-delete fault hit attempt 1 (its Pod was deleted), and attempt 2 took over after 3s. "
        "It skipped 1 recorded effect."
    )


@pytest.mark.parametrize(("losses", "rest"), [(3, ""), (4, " It was broken 1 more time.")])
def test_only_the_first_few_losses_are_told_one_by_one(losses, rest):
    found = told(*[e.WorkerLost(task="a", worker="w", reason="evicted")] * losses, e.TaskCancelled(task="a", attempt=1))
    assert found.details == " ".join(["It lost a worker before its claim (evicted)."] * 3) + rest


def test_a_stall_counts_from_the_last_sign_of_life_or_from_the_fault_behind_it():
    _, expiry = loss(heard=0)
    silent = told(e.TaskStarted(**FIRST), expiry, e.TaskStarted(**SECOND), DONE)
    faulted = told(fault("worker-kill", 1), *loss(heard=60), DONE)
    assert [each.disruptions[0].since.second for each in (silent, faulted)] == [1, 1]


@pytest.mark.parametrize(("reason", "blamed"), [("Timeout", ["latency"]), ("Error", [])])
def test_a_slowing_fault_explains_a_timeout_and_no_other_failure(reason, blamed):
    found = told(fault("latency", 9), e.TaskFailed(**FIRST, error=BROKE | {"reason": reason}), DONE)
    assert [each.fault for each in (found.disruptions if found else ())] == blamed


def test_a_fault_after_the_report_breaks_no_later_attempt():
    late = fault("worker-kill").model_copy(update={"at": "after-report"})
    assert told(late, *loss(), DONE).disruptions[0].fault is None


@pytest.mark.parametrize(("count", "rest"), [(3, ""), (4, ", 1 other")])
def test_effects_that_began_twice_are_repeats_of_which_the_first_few_are_named(count, rest):
    once = [e.SideEffectStarted(**FIRST, key=key, call="c") for key in "abcd"[:count]]
    assert told(*once) is None
    assert told(*once, *once, DEAD).headline == (
        f'a may have performed effect "a", effect "b", effect "c"{rest} more than once, and is dead.'
    )

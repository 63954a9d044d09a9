import pytest

from perdure.core.decisions import attempts
from perdure.core.decisions.attempts import backoff
from perdure.core.model import events as e
from perdure.core.model.records import Failure
from tests.support.builders import flow, job, kubernetes
from tests.support.decisions import PureRun, compiled


def retry_of(**fields):
    return compiled(flow(job("a", retry=fields))).plan.steps["a"].worker.retry


def test_pauses_grow_up_to_the_longest():
    retry = retry_of(delay="10s", factor=3, maxDelay="2m")
    assert [backoff(retry, failures, "seed") for failures in (0, 1, 2, 3, 100_000)] == [10, 30, 90, 120, 120]


def test_jitter_shortens_a_pause_by_a_share_that_its_seed_decides():
    retry = retry_of(delay=10, jitter=0.5)
    pauses = [backoff(retry, 0, str(seed)) for seed in range(50)]
    assert 5 <= min(pauses) < 6 < 9 < max(pauses) <= 10
    assert pauses[0] == backoff(retry, 0, "0")


def started(**fields):
    run = PureRun(flow(job("a", **fields)))
    run.start("a")
    return run


def doubts(run):
    """For each dead letter, whether it says that the outcome is unknown."""
    letters = run.all(e.TaskDeadLettered)
    assert all(each.outcome_unknown == ("outcome unknown" in each.error.message) for each in letters)
    return [each.outcome_unknown for each in letters]


@pytest.mark.parametrize(
    ("failure", "status"),
    [
        *(({"reason": reason}, "RETRYING") for reason in ("Error", "Timeout", "NoAnswer", "OutOfMemory")),
        *(({"reason": reason}, "DEAD") for reason in ("NonRetryable", "BadOutput", "CannotStart", "InDoubt")),
        ({"reason": "Error", "exit_code": 3}, "DEAD"),
    ],
)
def test_only_a_failure_that_may_pass_is_retried(failure, status):
    run = started(retry={"failOn": [3]})
    run.fail("a", **failure)
    assert run["a"].status == status


def test_a_task_is_ready_again_after_its_pause_and_dead_after_its_last_attempt():
    run = started(retry={"maxAttempts": 2, "delay": 10})
    run.fail("a", "Error")
    run.let_pass(9)
    assert run.ready() == []
    run.let_pass(1)
    run.fail("a", "Error")
    assert (run["a"].status, run["a"].attempt) == ("DEAD", 2)


@pytest.mark.parametrize(("asked", "delay"), [(60, 60), (2, 10)])
def test_a_pause_is_at_least_what_the_other_system_asked_for(asked, delay):
    run = started(retry={"delay": 10})
    run.fail("a", "Error", retry_after=asked)
    assert run.last(e.TaskRetryScheduled).delay == delay


def test_lost_workers_count_against_max_losses_and_not_against_attempts():
    run = started(retry={"maxAttempts": 1, "maxLosses": 1})
    run.lose("a")
    run.start("a")
    run.lose("a")
    assert (run["a"].attempt, doubts(run), "retry.maxLosses, 1" in run.error) == (2, [False], True)


def test_only_the_latest_attempt_may_speak_for_a_task():
    run = started()
    run.lose("a")
    assert not attempts.holds(run["a"], 1)
    run.claim("a")
    assert (attempts.holds(run["a"], 1), attempts.holds(run["a"], 2)) == (False, True)


def test_a_task_that_was_claimed_before_a_cancel_does_not_start_after_it():
    run = PureRun(flow(job("a", sideEffects=True)))
    run.claim("a")
    run.cancel()
    run.start("a")
    assert (run["a"].status, run.all(e.TaskStarted), doubts(run)) == ("CANCELLED", [], [])


@pytest.mark.parametrize(
    ("failure", "is_in_doubt"),
    [
        ({"reason": "Error", "exit_code": 1}, False),
        ({"reason": "Error", "exit_code": 137}, True),
        *(({"reason": reason}, True) for reason in ("Timeout", "NoAnswer", "OutOfMemory", "BadOutput")),
    ],
)
def test_a_side_effect_is_in_doubt_when_its_failure_does_not_say_how_it_went(failure, is_in_doubt):
    run = started(sideEffects=True)
    run.fail("a", **failure)
    assert doubts(run) == [is_in_doubt]


@pytest.mark.parametrize(("reach", "status", "letters"), [("claim", "READY", []), ("start", "DEAD", [True])])
def test_a_side_effecting_step_survives_a_lost_worker_only_before_it_has_started(reach, status, letters):
    run = PureRun(flow(job("a", sideEffects=True, retry={"maxAttempts": 9})))
    getattr(run, reach)("a")
    run.lose("a")
    assert (run["a"].status, doubts(run)) == (status, letters)


def test_a_side_effecting_step_is_not_retried_after_a_failure_that_killed_its_worker():
    run = started(sideEffects=True, retry={"maxAttempts": 9})
    run.decide(attempts.on_death(run.state, run["a"], Failure(reason="OutOfMemory", message="killed"), run.now))
    assert doubts(run) == [True]


@pytest.mark.parametrize(("side_effects", "status", "letters"), [(False, "CANCELLED", []), (True, "DEAD", [True])])
def test_a_cancel_leaves_a_dead_letter_only_for_a_side_effect_under_way(side_effects, status, letters):
    run = started(sideEffects=side_effects)
    run.cancel()
    run.stop("a")
    assert (run["a"].status, doubts(run)) == (status, letters)


@pytest.mark.parametrize("end", [lambda run: run.fail("a"), PureRun.cancel], ids=["a clear failure", "a cancel"])
def test_the_doubt_of_an_earlier_attempt_outlasts_what_follows(end):
    run = started(sideEffects=True, retry={"maxAttempts": 2, "delay": 0})
    run.fail("a", "Timeout")
    end(run)
    assert doubts(run) == [True]


@pytest.mark.parametrize(
    ("on_doubt", "is_recorded", "letters"), [("park", False, [True]), ("park", True, []), ("repeat", False, [])]
)
def test_a_loss_parks_a_task_only_in_the_middle_of_an_effect_that_asks_for_that(on_doubt, is_recorded, letters):
    run, effect = started(), {"task": "a", "attempt": 1, "key": "charge", "call": "c"}
    run.add(e.SideEffectStarted(**effect, on_doubt=on_doubt), *[e.SideEffectRecorded(**effect)] * is_recorded)
    run.lose("a")
    assert doubts(run) == letters


def reattaching(**fields):
    run = PureRun(flow(kubernetes("a", "create", {"kind": "Job"}, step=fields)))
    run.start("a")
    run.lose("a")
    return run


def test_a_side_effect_that_the_next_worker_takes_over_survives_a_loss_and_is_then_in_no_doubt():
    run = reattaching()
    assert run.ready() == ["a"]
    run.fail("a", "Error")
    assert doubts(run) == [False]


def test_such_a_side_effect_is_in_doubt_if_no_worker_takes_it_over():
    cancelled, abandoned = reattaching(), reattaching(retry={"maxLosses": 1})
    cancelled.cancel()
    abandoned.claim("a")
    abandoned.lose("a")
    assert (doubts(cancelled), doubts(abandoned)) == ([True], [True])

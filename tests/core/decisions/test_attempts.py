import pytest

from perdure.core.decisions import attempts
from perdure.core.decisions.attempts import backoff
from perdure.core.model import events as e
from perdure.core.model.records import Failure
from tests.support.builders import flow, http, job, kubernetes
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


MANIFEST = {"apiVersion": "batch/v1", "kind": "Job", "metadata": {"generateName": "j-"}}


def park_an_effect(run):
    run.add(e.SideEffectStarted(task="a", attempt=run["a"].attempt, key="k", call="c", on_doubt="park"))


@pytest.mark.parametrize(
    ("fields", "reason", "is_unknown"),
    [({}, "InDoubt", True), ({}, "Timeout", False), ({"sideEffects": True}, "Timeout", True)],
)
def test_a_failure_leaves_the_outcome_unknown_if_it_says_so_or_cuts_a_side_effect_short(fields, reason, is_unknown):
    run = started(retry={"maxAttempts": 1}, **fields)
    run.fail("a", reason)
    assert run.last(e.TaskFailed).outcome_unknown == run.last(e.TaskDeadLettered).outcome_unknown == is_unknown


def test_the_doubt_of_one_attempt_outlasts_a_plain_failure_of_the_next():
    run = started(sideEffects=True, retry={"maxAttempts": 2, "delay": 1})
    run.fail("a", "Timeout")
    run.let_pass(1)
    run.fail("a", "Error")
    assert run.last(e.TaskDeadLettered).error.message == "outcome unknown: it broke"


def test_a_parked_effect_is_in_doubt_while_its_task_waits_for_a_retry():
    park_an_effect(run := started(retry={"delay": 60}))
    run.fail("a", "Error")
    run.cancel()
    letter = run.last(e.TaskDeadLettered)
    assert (letter.error.message, letter.attempt) == (
        "outcome unknown: it was cancelled, and its side effect had begun",
        None,
    )


def test_a_parked_effect_that_is_recorded_leaves_no_doubt():
    park_an_effect(run := started())
    assert run["a"].parked_effects == 1
    run.add(e.SideEffectRecorded(task="a", attempt=1, key="k", call="c"))
    run.lose("a")
    assert run.ready() == ["a"]


def test_an_error_says_only_once_that_the_outcome_is_unknown():
    run = started()
    run.decide(attempts.on_failure(run.state, run["a"], Failure(reason="InDoubt", message="outcome unknown!"), run.now))
    assert run["a"].error == "outcome unknown!"


@pytest.mark.parametrize(
    ("step", "has_started", "status"),
    [
        (job("a", sideEffects=True), True, "DEAD"),
        (job("a", sideEffects=True), False, "RETRYING"),
        (job("a"), True, "RETRYING"),
        (http("a", "https://shop.example", method="POST"), True, "RETRYING"),
    ],
)
def test_a_side_effect_that_has_succeeded_is_not_repeated_for_want_of_saving_its_files(step, has_started, status):
    run = PureRun(flow(step | {"retry": {"maxAttempts": 2}}))
    (run.start if has_started else run.claim)("a")
    run.decide(attempts.on_failure(run.state, run["a"], Failure(reason="NoAnswer", message="no store"), run.now))
    assert run["a"].status == status


def test_each_loss_that_calls_for_a_pause_gets_a_longer_one_up_to_five_minutes():
    run = PureRun(flow(job("a", retry={"maxLosses": 9})))
    for backs_off in (*[True] * 7, False):
        run.add(*attempts.on_loss(run.state, run["a"], attempts.Loss("OutOfcpu", "w", backs_off=backs_off)))
    assert [each.delay for each in run.all(e.TaskRequeued)] == [2, 6, 18, 54, 160, 300, 300, 0]
    assert (run["a"].launch, run["a"].error) == (9, "lost its worker: OutOfcpu")


def test_retry_within_leaves_no_room_for_an_attempt_that_would_begin_as_it_runs_out():
    run = started(retry={"within": 10, "delay": 10})
    run.fail("a", "Error")
    assert run["a"].error == "it broke; retry.within, 10s, leaves no time for another attempt"


def test_an_object_that_was_created_is_picked_up_again_although_retry_within_has_run_out():
    run = PureRun(flow(kubernetes("a", "create", MANIFEST, step={"retry": {"within": 10}})))
    run.start("a")
    run.lose("a")
    run.let_pass(11)
    run.start("a")
    assert run["a"].status == "RUNNING"


@pytest.mark.parametrize("fate", ["lost before its start", "failed"])
def test_a_step_that_reattaches_is_in_doubt_between_workers_only_if_one_was_lost_midway(fate):
    run = PureRun(flow(kubernetes("a", "create", MANIFEST, step={"retry": {"maxAttempts": 2}})))
    if fate == "failed":
        run.fail("a", "Error")
    else:
        run.claim("a")
        run.lose("a")
    run.cancel()
    assert run["a"].status == "CANCELLED"

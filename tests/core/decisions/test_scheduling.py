from datetime import timedelta

import pytest

from perdure.core.decisions import scheduling
from perdure.core.model import events as e
from tests.support.builders import fail, finally_, flow, job, loop, value, wait
from tests.support.decisions import PureRun

TIDY = finally_(job("tidy"))


def test_a_step_is_ready_once_all_that_it_needs_has_finished():
    run = PureRun(flow(job("a"), job("b"), job("c", needs=["a", "b"])))
    assert run.ready() == ["a", "b"]
    run.succeed("a")
    assert run.ready() == ["b"]
    run.succeed("b")
    assert run.ready() == ["c"]


def test_with_a_parallelism_of_one_steps_run_depth_first():
    run = PureRun(flow(job("a"), job("b"), job("a2", needs=["a"]), job("b2", needs=["b"]), parallelism=1))
    assert run.work_off() == ["a", "a2", "b", "b2"]


def test_parallelism_counts_a_task_that_awaits_its_retry_and_not_a_wait():
    run = PureRun(flow(wait("pause", "1h"), job("a"), job("b"), job("c"), parallelism=2))
    run.fail("a", "Error")
    assert run.statuses() == {"pause": "WAITING", "a": "RETRYING", "b": "READY", "c": "PENDING"}


def test_a_failure_lets_leased_tasks_finish_and_cancels_the_rest():
    run = PureRun(flow(job("bad"), job("busy"), job("unclaimed"), job("next", needs=["busy"])))
    run.start("busy")
    run.fail("bad")
    assert run.statuses() == {"bad": "DEAD", "busy": "RUNNING", "unclaimed": "CANCELLED", "next": "CANCELLED"}
    run.succeed("busy")
    assert (run.phase, run.error) == ("FAILED", 'task "bad" failed: it broke')


def test_a_tolerated_failure_stops_nothing():
    run = PureRun(flow(job("a", continueOnFailure=True), job("b", needs=["a"])))
    run.fail("a")
    assert (run.work_off(), run.phase) == (["b"], "SUCCEEDED")


def test_finally_follows_the_steps_and_the_run_ends_with_its_output():
    run = PureRun(flow(job("a"), output="${{ steps.a.output + 1 }}", **TIDY))
    assert run.ready() == ["a"]
    run.succeed("a", 41)
    assert (run.work_off(), run.last(e.RunSucceeded).output) == (["tidy"], 42)


def test_a_bad_output_fails_the_run_before_finally_begins():
    run = PureRun(flow(job("a"), output="${{ steps.a.output.missing }}", **TIDY))
    run.succeed("a", {})
    assert (run.state.run.ending, run.ready()) == ("FAILED", ["tidy"])


def test_a_failure_in_finally_stops_only_what_needs_it_and_is_named_beside_the_first():
    run = PureRun(flow(job("a"), **finally_(job("x"), job("after", needs=["x"]), job("beside"))))
    run.fail("a")
    run.fail("x")
    assert (run.work_off(), run["after"].status) == (["beside"], "CANCELLED")
    assert run.error == 'task "a" failed: it broke; in finally, task "x" failed: it broke'


def test_each_stage_has_a_deadline_of_its_own():
    run = PureRun(flow(job("a"), timeout="1m", finallyTimeout="10s", **TIDY))
    run.let_pass(59)
    assert run.ready() == ["a"]
    run.let_pass(1)
    run.let_pass(9)
    assert run.ready() == ["tidy"]
    run.let_pass(1)
    assert (run.phase, run.error) == ("FAILED", "the run timed out after 1m; finally timed out after 10s")


def test_a_cancelled_run_waits_for_its_workers_and_then_runs_finally():
    run = PureRun(flow(job("a"), job("b"), **TIDY))
    run.start("a")
    run.cancel()
    assert run.statuses() == {"a": "RUNNING", "b": "CANCELLED"}
    run.stop("a")
    assert (run.work_off(), run.phase) == (["tidy"], "CANCELLED")


def test_finally_is_never_cancelled():
    run = PureRun(flow(job("a"), **TIDY))
    run.succeed("a")
    run.cancel()
    assert (run.work_off(), run.phase) == (["tidy"], "SUCCEEDED")


def test_a_deleted_run_ends_at_once_and_without_finally():
    run = PureRun(flow(job("a"), **TIDY))
    run.start("a")
    run.add(*scheduling.on_delete(run.state))
    assert (run.phase, run.statuses()) == ("CANCELLED", {"a": "CANCELLED"})


def test_a_deadline_that_passes_as_the_last_task_ends_fails_nothing():
    run = PureRun(flow(job("a"), timeout=5))
    run.start("a")
    run.now += timedelta(seconds=6)
    run.add(e.TaskSucceeded(task="a", attempt=1))
    assert run.phase == "SUCCEEDED"


@pytest.mark.parametrize(("fields", "phase"), [({}, "SUCCEEDED"), (TIDY, "RUNNING")])
def test_a_paused_run_ends_with_its_last_task_unless_a_stage_would_follow(fields, phase):
    run = PureRun(flow(job("a"), **fields))
    run.start("a")
    run.pause()
    run.succeed("a")
    assert (run.phase, run.ready(), run.state.run.is_paused) == (phase, [], phase == "RUNNING")


GENTLY = e.RunCancelRequested(reason="with its parent", lets_workers_finish=True)


def under_way(*events, **fields):
    run = PureRun(flow(job("a"), **fields))
    run.start("a")
    run.add(*events)
    return run


@pytest.mark.parametrize(
    ("events", "may_pause"),
    [
        ((), True),
        ((e.RunFailing(error="no"),), True),
        ((GENTLY,), False),
        ((e.RunTimedOut(error="late"),), False),
        ((e.TaskSucceeded(task="a", attempt=1),), False),
    ],
)
def test_a_run_can_be_paused_until_it_is_stopped_or_over(events, may_pause):
    assert scheduling.may_pause(under_way(*events).state.run) == may_pause


def test_a_pause_or_a_deletion_that_is_no_news_is_not_recorded():
    paused, ended = under_way(e.RunPaused()), under_way(e.TaskSucceeded(task="a", attempt=1))
    assert (scheduling.on_pause(paused.state, "ann", is_paused=True), scheduling.on_delete(ended.state)) == ([], [])


@pytest.mark.parametrize(
    ("events", "request_", "is_news"),
    [
        ((e.RunFailing(error="no"),), GENTLY, False),
        ((e.RunFailing(error="no"), e.RunPaused()), GENTLY, True),
        ((GENTLY,), e.RunCancelRequested(), True),
        ((e.RunCancelRequested(),), e.RunCancelRequested(), False),
    ],
)
def test_a_cancel_counts_if_it_stops_more_than_is_stopped_already(events, request_, is_news):
    assert bool(scheduling.on_cancel(under_way(*events).state, request_)) == is_news


@pytest.mark.parametrize("cancel", [GENTLY, e.RunCancelRequested()])
def test_a_cancel_does_not_hide_the_failure_before_it(cancel):
    run, plain = under_way(e.RunFailing(error="no"), cancel).state.run, under_way(cancel).state.run
    assert ((run.ending, run.error), plain.error) == (("FAILED", "no"), f"cancelled {cancel.reason}")


def test_a_run_names_the_later_failures_only_of_work_that_went_on():
    def error(**fields):
        run = PureRun(flow(job("a"), job("b"), **fields))
        run.start("b")
        run.fail("a")
        run.fail("b")
        return run.error

    assert [error(), error(failFast=False)] == [
        'task "a" failed: it broke',
        'task "a" failed: it broke; task "b" failed: it broke',
    ]


def test_a_timeout_of_the_steps_is_told_once_and_a_deletion_in_finally_is_no_timeout():
    late, deleted = PureRun(flow(job("a"), timeout=5)), PureRun(flow(job("a"), **TIDY))
    late.let_pass(5)
    deleted.fail("a")
    deleted.delete()
    assert (late.error, deleted.error) == ("the run timed out after 5s", 'task "a" failed: it broke')


def test_in_finally_a_failure_stops_only_what_needs_it_but_within_a_loop_it_stops_the_iteration():
    run = PureRun(
        flow(value("v", 1), **finally_(job("bad"), job("beside"), loop("each", job("x"), job("y"), count=1)))
        | {"failFast": False}
    )
    assert [step.fails_fast for path, step in run.state.plan.steps.items() if path in ("v", "bad", "each.x")] == [
        False,
        True,
        False,
    ]


@pytest.mark.parametrize(("reason", "error"), [("no stock", "no stock"), ("${{ '' }}", 'task "f" failed')])
def test_a_fail_step_gives_the_run_its_reason(reason, error):
    assert PureRun(flow(fail("f", reason))).error == error

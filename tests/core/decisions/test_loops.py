import pytest

from perdure.core.model import events as e
from tests.support.builders import flow, job, loop, value, when
from tests.support.decisions import PureRun


def test_a_loop_keeps_as_many_iterations_under_way_as_its_parallelism():
    run = PureRun(flow(loop("each", job("x"), over=["a", "b", "c"], parallelism=2)))
    assert run.ready() == ["each[0].x", "each[1].x"]
    run.succeed("each[1].x")
    assert run.ready() == ["each[0].x", "each[2].x"]


def test_an_empty_loop_succeeds():
    assert PureRun(flow(loop("each", job("x"), over=[]))).phase == "SUCCEEDED"


def test_a_long_loop_opens_no_iteration_for_which_the_run_has_no_room():
    run = PureRun(flow(loop("each", job("x"), count=1000, parallelism=1000), parallelism=2))
    assert list(run.state.iterations) == ["each[0]", "each[1]"]


def test_no_iteration_begins_once_until_is_true():
    run = PureRun(flow(loop("each", job("x"), count=9, until="${{ index == 1 }}")))
    assert (run.work_off(), run.phase) == (["each[0].x", "each[1].x"], "SUCCEEDED")


def test_an_iteration_yields_its_output_or_else_that_of_its_last_step():
    body = value("x", 1), value("y", 2, **when("false"))
    assert PureRun(flow(loop("each", *body, count=1))).last(e.IterationFinished).output_of == "each[0].y"
    own = PureRun(flow(loop("each", *body, count=1, output="${{ steps.x.output }}"))).last(e.IterationFinished)
    assert (own.output, own.output_of) == (1, None)


@pytest.mark.parametrize(("tolerated", "left", "phase"), [(2, ["each[2].x"], "SUCCEEDED"), (1, [], "FAILED")])
def test_a_loop_fails_with_one_failure_more_than_it_tolerates(tolerated, left, phase):
    run = PureRun(flow(loop("each", job("x"), count=3, maxFailures=tolerated)))
    run.fail("each[0].x")
    run.fail("each[1].x")
    assert (run.work_off(), run.phase) == (left, phase)


def test_a_tolerated_failure_cancels_the_rest_of_its_own_iteration_only():
    run = PureRun(flow(loop("each", job("x"), job("y"), count=2, parallelism=2, maxFailures=1)))
    run.fail("each[0].x")
    assert run.ready() == ["each[1].x", "each[1].y"]


def test_a_cancelled_loop_does_not_claim_to_have_succeeded():
    run = PureRun(flow(loop("each", job("x"), count=3)))
    run.cancel()
    assert (run["each"].status, [each.status for each in run.all(e.IterationFinished)]) == ("CANCELLED", ["CANCELLED"])


@pytest.mark.parametrize(
    ("fields", "said"),
    [
        ({"over": "${{ 3 }}"}, "loop.over must"),
        ({"count": 1, "until": "${{ 3 }}"}, 'iteration "each[0]" failed: until'),
    ],
)
def test_a_bad_field_fails_the_loop(fields, said):
    run = PureRun(flow(loop("each", value("x", 1), **fields)))
    assert (run["each"].status, said in run.error) == ("DEAD", True)


def test_one_failure_too_many_stops_the_other_iterations_and_says_how_many_there_were():
    run = PureRun(
        flow(loop("each", job("x"), count=9, parallelism=3, maxFailures=1, continueOnFailure=True), job("beside"))
    )
    run.fail("each[0].x")
    assert run.ready() == ["beside", "each[1].x", "each[2].x", "each[3].x"]
    run.start("each[3].x")
    run.fail("each[1].x")
    assert run.ready() == ["beside"]
    run.fail("each[3].x")
    assert run["each"].error == 'task "each[1].x" failed: it broke (that is more failures than maxFailures, 1)'
    assert [each.status for each in run.all(e.IterationFinished)] == ["FAILED", "FAILED", "CANCELLED", "FAILED"]


def test_a_loop_that_does_not_fail_fast_fails_when_its_last_iteration_has_ended():
    run = PureRun(flow(loop("each", job("x"), count=2, failFast=False)))
    run.fail("each[0].x")
    assert (run.work_off(), run.error) == (["each[1].x"], 'task "each[0].x" failed: it broke')


def test_a_tolerated_failure_stops_the_loops_within_its_iteration():
    run = PureRun(flow(loop("each", job("x"), loop("inner", job("y"), count=1), count=1, maxFailures=1)))
    run.fail("each[0].x")
    assert (run.ready(), run.phase) == ([], "SUCCEEDED")


def test_a_failure_of_an_outer_loop_reaches_the_tasks_of_an_inner_one():
    inner = loop("inner", job("y"), count=1)
    run = PureRun(flow(loop("each", job("x"), inner, count=2, parallelism=2, continueOnFailure=True)))
    run.fail("each[0].x")
    assert (run.ready(), run.phase) == ([], "SUCCEEDED")


def test_an_until_that_was_true_holds_although_a_later_iteration_says_otherwise():
    run = PureRun(flow(loop("each", job("x"), count=9, parallelism=2, until="${{ index == 0 }}")))
    assert run.work_off() == ["each[0].x", "each[1].x"]


def test_under_a_parallelism_the_iterations_of_a_loop_come_before_the_step_after_it():
    run = PureRun(flow(loop("each", job("x"), count=2), job("later"), parallelism=1))
    assert run.work_off() == ["each[0].x", "each[1].x", "later"]


def test_without_one_a_long_loop_keeps_no_other_step_waiting():
    run = PureRun(flow(loop("each", value("x", 1), count=50), job("beside")))
    assert [each.task for each in run.all(e.TaskScheduled)].index("beside") < 3


def test_a_loops_parallelism_counts_iterations_and_not_their_tasks():
    assert len(PureRun(flow(loop("each", job("x"), job("y"), count=2, parallelism=1))).ready()) == 2


def test_a_step_in_nested_loops_reads_a_step_of_the_outer_one():
    inner = loop("inner", value("y", "${{ steps.x.output }}"), count=1)
    run = PureRun(flow(loop("each", value("x", 7), inner, count=1), parallelism=9))
    assert [each.output for each in run.all(e.TaskSucceeded) if each.task == "each[0].inner[0].y"] == [7]

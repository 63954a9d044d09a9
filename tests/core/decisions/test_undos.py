import pytest

from perdure.core.decisions import scheduling
from perdure.core.decisions.queries import Cached
from perdure.core.model import events as e
from tests.support.builders import flow, job, loop, undo, uses, wait
from tests.support.decisions import PureRun

CHARGE, SHIP = job("charge", **undo()), job("ship", needs=["charge"])


def tolerating(*body, **fields):
    run = PureRun(flow(loop("each", *body or (CHARGE, SHIP), count=1, maxFailures=1), job("beside"), **fields))
    run.succeed("each[0].charge")
    run.fail("each[0].ship")
    return run


def test_the_undo_of_an_iteration_outlasts_a_cancel_but_not_a_deletion():
    run = tolerating()
    run.start("each[0].charge/undo")
    run.cancel()
    assert not run.state.must_stop(run["each[0].charge/undo"])
    run.delete()
    assert run.last(e.TaskDeadLettered).error.message == "the Run was deleted before it was done"


@pytest.mark.parametrize(("has_started", "letters"), [(False, ["each[0].charge/undo"]), (True, [])])
def test_the_undo_of_an_iteration_must_get_a_worker_within_the_undo_timeout(has_started, letters):
    run = tolerating(undoTimeout=60)
    if has_started:
        run.start("each[0].charge/undo")
    run.let_pass(59)
    assert len(run.all(e.TaskDeadLettered)) == 1
    run.let_pass(1)
    late = run.all(e.TaskDeadLettered)[1:]
    assert [(each.task, each.outcome_unknown) for each in late] == [(task, False) for task in letters]


def test_an_undo_has_the_undo_timeout_unless_it_has_one_of_its_own():
    plan = PureRun(flow(CHARGE, job("other", **undo(timeout=5)), undoTimeout=60)).state.plan
    assert [plan.undo_of(task).worker.timeout for task in ("charge", "other")] == [60, 5]


def test_undos_that_run_out_of_time_are_stopped_and_say_so():
    run = PureRun(flow(CHARGE, SHIP, undoTimeout=60))
    run.succeed("charge")
    run.fail("ship")
    run.let_pass(60)
    assert run["charge/undo"].error == "undoTimeout ran out"
    assert run.error == 'task "ship" failed: it broke; task "charge/undo" failed: undoTimeout ran out'


def test_a_failed_undo_is_named_with_what_had_called_for_it():
    run = PureRun(flow(CHARGE, SHIP))
    run.succeed("charge")
    run.cancel()
    run.fail("charge/undo")
    assert (run.phase, run.error) == ("FAILED", 'cancelled on request; task "charge/undo" failed: it broke')


def test_a_failed_undo_holds_back_those_that_wait_for_it_however_far_back():
    run = PureRun(
        flow(
            job("a", **undo()), job("b", needs=["a"], **undo()), job("c", needs=["b"], **undo()), job("d", needs=["c"])
        )
    )
    for task in "abc":
        run.succeed(task)
    run.fail("d")
    run.fail("c/undo")
    assert (run["b/undo"].status, run["a/undo"].status) == ("CANCELLED", "CANCELLED")


def test_a_loop_is_undone_from_its_last_iteration_to_its_first():
    run = PureRun(flow(loop("each", CHARGE, count=3, parallelism=3), job("ship", needs=["each"]), parallelism=1))
    for index in range(3):
        run.succeed(f"each[{index}].charge")
    run.fail("ship")
    assert run.work_off() == [f"each[{index}].charge/undo" for index in (2, 1, 0)]


def test_a_loop_of_undos_stops_at_one_that_had_failed_by_itself_and_names_it():
    run = tolerating()
    run.fail("each[0].charge/undo")
    run.fail("beside")
    assert run.last(e.IterationPassed).error == 'task "each[0].charge/undo" failed: it broke'
    assert run["each/undo"].status == "DEAD"


def test_an_iteration_leaves_its_undos_to_a_run_that_is_failing_anyway():
    run = PureRun(flow(loop("each", CHARGE, SHIP, count=1)))
    run.succeed("each[0].charge")
    run.fail("each[0].ship")
    assert (run.all(e.IterationUndoing), run.last(e.UndoStarted).tasks) == ([], ["each/undo"])


def test_nothing_is_undone_of_a_loop_without_iterations_or_a_task_that_never_started():
    careful = job("never", needs=["bad"], **undo(evenIfFailed=True))
    run = PureRun(
        flow(loop("each", CHARGE, count=0), loop("later", CHARGE, count=1, needs=["bad"]), job("bad"), careful)
    )
    run.fail("bad")
    assert (run.phase, run.all(e.UndoStarted)) == ("FAILED", [])


@pytest.mark.parametrize(("is_admitted", "undos"), [(False, []), (True, ["g/undo"])])
def test_a_group_has_started_only_once_it_has_its_slot(is_admitted, undos):
    group = uses("g", "part", concurrency={"key": "k"}, **undo(evenIfFailed=True))
    run = PureRun(flow(group, library={"part": flow(wait("w", "1h"))}))
    run.add(*[e.TaskAdmitted(task="g")] * is_admitted)
    run.cancel()
    assert run.ready() == undos


def test_an_output_from_the_cache_is_not_undone():
    workflow = flow(job("charge", cache={}, **undo()), SHIP)
    run = PureRun(workflow, cache={PureRun(workflow)["charge"].cache_key: Cached("other", 1)})
    run.fail("ship")
    assert (run.all(e.TaskCached) != [], run.all(e.UndoStarted)) == (True, [])


def test_the_undos_of_a_group_go_one_at_a_time_where_an_expression_bounded_its_steps():
    def undos_at_once(**fields):
        part = flow(job("x", **undo()), job("y", **undo()))
        run = PureRun(flow(uses("g", "part", **fields), job("ship", needs=["g"]), library={"part": part}))
        run.succeed("g.x")
        run.succeed("g.y")
        run.fail("ship")
        return len(run.ready())

    assert [undos_at_once(), undos_at_once(timeout=5, parallelism="${{ 2 }}"), undos_at_once(parallelism=2)] == [
        2,
        1,
        2,
    ]


def test_a_pause_holds_a_failed_run_before_its_undos_and_none_can_begin_in_them():
    run = PureRun(flow(CHARGE, SHIP))
    run.succeed("charge")
    run.start("ship")
    run.pause()
    run.fail("ship")
    assert run.all(e.UndoStarted) == []
    run.pause(False)
    assert (run.ready(), scheduling.may_pause(run.state.run)) == (["charge/undo"], False)

import pytest

from perdure.core.model import events as e
from tests.support.builders import flow, http, job, loop, uses
from tests.support.decisions import PureRun

ONCE = {"maxAttempts": 1}
PART = flow(job("x", retry=ONCE))


def using(part=PART, *others, fields=None, effects=(), **step):
    workflow = flow(uses("g", "part", **step), *others, library={"part": part}, **fields or {})
    return PureRun(workflow, params={"n": 5}, effects=effects)


def test_a_group_has_one_try_and_it_is_closed_when_it_succeeds():
    run = using()
    run.work_off()
    started, closed = run.last(e.GroupStarted), run.last(e.IterationFinished)
    assert (started.tries, closed.status, run.state.iterations, run.phase) == (1, "SUCCEEDED", {}, "SUCCEEDED")


def test_each_try_comes_after_a_longer_pause_until_there_is_none_left():
    run = using(retry={"maxAttempts": 3, "delay": 2, "factor": 3})
    for task, pause in (("g.x", 2), ("g[2].x", 6)):
        run.fail(task)
        run.let_pass(pause - 1)
        assert (run.ready(), run.last(e.GroupRetryScheduled).delay) == ([], pause)
        run.let_pass(1)
    run.fail("g[3].x")
    assert (run.error, run.last(e.IterationFinished).status) == ('task "g[3].x" failed: it broke', "FAILED")


@pytest.mark.parametrize(
    ("fields", "seconds"),
    [
        ({"timeout": 7}, 7),
        ({"timeout": "${{ params.n }}"}, 5),
        ({"timeout": 7, "retry": {"within": 6}}, 6),
        ({"timeout": 4, "retry": {"within": 6, "maxAttempts": 1}}, 4),
    ],
)
def test_a_try_that_times_out_names_the_bound_that_it_has_met(fields, seconds):
    run = using(**fields)
    run.let_pass(seconds)
    assert run.last(e.IterationTimedOut).error == f'task "g" timed out after {seconds}s'


def test_a_timeout_interrupts_only_the_tasks_that_are_still_at_work():
    run = using(flow(job("x"), job("y")), timeout=5)
    run.succeed("g.x")
    run.start("g.y")
    run.let_pass(5)
    assert (run["g.x"].is_interrupted, run["g.y"].is_interrupted) == (False, True)


def test_the_first_error_of_a_try_stays_when_it_times_out_too():
    run = using(flow(job("x", retry=ONCE), job("y")), timeout=5)
    run.start("g.y")
    run.fail("g.x")
    run.let_pass(5)
    run.stop("g.y")
    assert run.error == 'task "g.x" failed: it broke'


@pytest.mark.parametrize(("effects", "is_retried"), [(["g.x"], False), (["g.ask"], True), (["other"], True)])
def test_a_group_is_not_tried_again_once_the_users_code_in_it_has_performed_an_effect(effects, is_retried):
    part = flow(job("x", retry=ONCE), http("ask", "https://shop.example"))
    run = using(part, job("other"), retry={"maxAttempts": 2}, effects=effects)
    run.fail("g.x")
    why = 'task "g.x" failed: it broke; "g" is not tried again, since "g.x" has performed an effect'
    assert (bool(run.all(e.GroupRetryScheduled)), run.error) == (is_retried, None if is_retried else why)


def test_a_try_does_not_begin_while_the_run_is_paused():
    run = using(retry={"maxAttempts": 2, "delay": 1})
    run.fail("g.x")
    run.pause()
    run.let_pass(1)
    assert len(run.all(e.IterationStarted)) == 1
    run.pause(False)
    assert run.ready() == ["g[2].x"]


@pytest.mark.parametrize("parallelism", [2, "${{ params.n - 3 }}"])
def test_a_groups_parallelism_bounds_its_tasks_and_the_iterations_that_are_opened_in_it(parallelism):
    run = using(flow(loop("each", job("x"), count=50, parallelism=50)), job("outside"), parallelism=parallelism)
    assert (run.ready(), len(run.state.iterations)) == (["outside", "g.each[0].x", "g.each[1].x"], 3)
    run.succeed("g.each[0].x")
    assert run.ready() == ["outside", "g.each[1].x", "g.each[2].x"]


@pytest.mark.parametrize(
    ("part", "step", "limit"),
    [
        (PART | {"concurrency": {"limit": 2}}, {}, ("part", 2, True)),
        (PART | {"concurrency": {"key": "own"}}, {}, ("own", 1, True)),
        (PART, {"concurrency": {"key": "k", "limit": 3}}, ("k", 3, False)),
    ],
)
def test_a_group_waits_for_its_slot_under_its_own_key_or_that_of_its_workflow(part, step, limit):
    run = using(part, **step)
    held = run["g"].concurrency
    assert ((held.key, held.limit, held.is_of_runs), run.ready()) == (limit, [])
    run.add(e.TaskAdmitted(task="g"))
    assert run.ready() == ["g.x"]


@pytest.mark.parametrize(("key", "status"), [("k", "PENDING"), ("other", "READY")])
def test_a_task_that_waits_for_a_groups_slot_does_not_take_the_last_place_from_that_group(key, status):
    outside = job("outside", concurrency={"key": key})
    run = using(PART, outside, concurrency={"key": "k"}, fields={"parallelism": 1})
    assert run["outside"].status == status


def test_a_step_in_a_group_takes_turns_within_the_groups_slot_only_under_a_key_of_its_own_kind():
    def key_within(part, **step):
        run = using(flow(job("x", concurrency={"key": "k"})) | part, **step)
        run.add(e.TaskAdmitted(task="g"))
        return run["g.x"].concurrency.key

    assert (key_within({}, concurrency={"key": "k"})[:2], key_within({"concurrency": {"key": "k"}})) == ("k/", "k")

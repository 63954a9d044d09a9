import pytest

from perdure.compiler import compile_harness
from perdure.core.model import events as e
from perdure.core.model.harness import NOT_MOCKED
from perdure.spec.resources.scenario import ScenarioSpec
from perdure.spec.resources.test import TestSpec
from tests.support.builders import approval, finally_, flow, job, loop, uses, value, wait
from tests.support.decisions import START, PureRun

MOMENT = 0.001
PAY = job("pay", sideEffects=True)


def harness(*mocks, kind=TestSpec, is_local=True, **fields):
    return compile_harness(kind.model_validate({"workflow": "w", "mocks": [*mocks]} | fields), START, is_local=is_local)


def mocked(workflow, *mocks, params=None, **fields):
    run = PureRun(workflow, harness=harness(*mocks, **fields), params=params or {})
    run.let_pass(MOMENT)
    return run


def test_a_mock_starts_takes_its_time_and_succeeds_with_no_worker():
    run = mocked(flow(PAY, job("real", needs=["pay"])), {"step": "pay", "output": 7, "takes": 10})
    run.let_pass(10 - 2 * MOMENT)
    assert run.statuses() == {"pay": "RUNNING", "real": "PENDING"}
    run.let_pass(MOMENT)
    assert (run.output("pay"), run["pay"].attempt, run.ready()) == (7, 1, ["real"])


def test_all_that_can_start_have_started_before_a_mock_that_takes_no_time_ends():
    run = PureRun(flow(PAY, job("b")), harness=harness({"step": "pay", "error": "declined"}, {"step": "b"}))
    assert run.statuses() == {"pay": "RUNNING", "b": "RUNNING"}


def test_a_mock_fails_and_is_retried_attempt_by_attempt():
    step = job("a", retry={"maxAttempts": 3, "delay": 1, "factor": 1})
    run = mocked(flow(step), {"step": "a", "error": "busy"}, {"step": "a", "attempt": 3, "output": "at last"})
    for _ in range(4):
        run.let_pass(1)
    assert ([(each.attempt, each.error.message) for each in run.all(e.TaskFailed)], run.output("a")) == (
        [(1, "busy"), (2, "busy")],
        "at last",
    )


def test_an_attempt_that_no_mock_names_gets_a_worker():
    run = mocked(flow(job("a", retry={"delay": 1})), {"step": "a", "attempt": 1, "error": "busy"})
    run.let_pass(1)
    assert run.ready() == ["a"]


@pytest.mark.parametrize(
    "step",
    [
        job("a", timeout=5, retry={"maxAttempts": 1}),
        job("a", timeout="${{ params.n }}", retry={"maxAttempts": 1}),
        job("a", retry={"maxAttempts": 1, "within": 5}),
        uses("a", "part", timeout=5),
    ],
)
@pytest.mark.parametrize(("takes", "phase"), [(4, "SUCCEEDED"), (3600, "FAILED")])
def test_a_mock_that_takes_longer_than_its_step_may_times_out_then(step, takes, phase):
    run = mocked(flow(step, library={"part": flow(job("x"))}), {"step": "a", "takes": takes}, params={"n": 5})
    run.let_pass(3)
    assert run.phase == "RUNNING"
    run.let_pass(2)
    assert (run.phase, [each.error.reason for each in run.all(e.TaskFailed)]) == (phase, ["Timeout"] * (takes > 5))


def test_a_mock_may_take_just_as_long_as_the_timeout():
    run = mocked(flow(job("a", timeout=5)), {"step": "a", "takes": 5})
    run.let_pass(5)
    assert run.phase == "SUCCEEDED"


@pytest.mark.parametrize(
    "step", [wait("a", "3d"), loop("a", PAY, count=3), uses("a", "part", concurrency={"key": "k"})]
)
def test_a_mock_takes_the_place_of_the_engines_own_work(step):
    run = mocked(flow(step, library={"part": flow(PAY)}), {"step": "a", "output": "mocked", "takes": 2})
    assert (run.statuses(), run["a"].concurrency) == ({"a": "RUNNING"}, None)
    run.let_pass(2)
    assert run.output("a") == "mocked"


@pytest.mark.parametrize(("is_local", "status"), [(True, "SUCCEEDED"), (False, "DEAD")])
def test_only_on_a_laptop_may_a_mock_approve(is_local, status):
    run = mocked(flow(approval("a"), wait("b", "1h")), {"step": "a"}, {"step": "b"}, is_local=is_local)
    assert (run["a"].status, run["b"].status != "DEAD") == (status, True)


@pytest.mark.parametrize("step", [PAY, {"name": "pay", "copy": {"from": "${{ [] }}", "to": "s3://shop/"}}])
@pytest.mark.parametrize(
    ("real", "status"), [([], "DEAD"), (["other"], "DEAD"), (["each"], "READY"), (["each.pay"], "READY")]
)
def test_a_test_refuses_a_side_effect_that_is_neither_mocked_nor_real(step, real, status):
    run = mocked(flow(loop("each", step, count=1), job("other")), real=real)
    letters = [(each.task, each.error.message, each.outcome_unknown) for each in run.all(e.TaskDeadLettered)]
    assert letters == [("each[0].pay", NOT_MOCKED, False)] * (status == "DEAD")


def test_a_scenario_refuses_none_and_a_step_without_a_side_effect_needs_no_mock():
    assert (mocked(flow(PAY), kind=ScenarioSpec, faults=[]).ready(), mocked(flow(job("a"))).ready()) == (["pay"], ["a"])


def test_a_mock_waits_for_its_slot_and_needs_no_turn():
    step = job("a", concurrency={"key": "k"}, rateLimit={"limit": 1, "per": "1h"})
    run = mocked(flow(step), {"step": "a"}, kind=ScenarioSpec, faults=[])
    assert (run["a"].status, run["a"].rate.limit) == ("READY", 1)
    run.add(e.TaskAdmitted(task="a"))
    assert (run["a"].is_held, run["a"].wants_its_slot) == (False, True)
    run.let_pass(MOMENT)
    assert run.phase == "SUCCEEDED"


def test_a_test_has_no_cache_and_no_rate_limit():
    task = mocked(flow(job("a", cache={}, rateLimit={"limit": 1, "per": "1h"})))["a"]
    assert (task.cache_key, task.rate) == (None, None)


def test_a_cancel_comes_on_time_stops_a_mock_in_doubt_and_spares_finally():
    mocks = {"step": "pay", "takes": "1h"}, {"step": "tidy", "takes": 5}
    run = PureRun(flow(PAY, **finally_(job("tidy"))), harness=harness(*mocks, cancelAfter=10))
    run.add(e.TimeSkipped(seconds=4))
    run.let_pass(5)
    assert (run["pay"].status, (run.state.next_timer - run.now).total_seconds()) == ("RUNNING", 1)
    run.let_pass(1)
    assert (run.last(e.TaskDeadLettered).outcome_unknown, run.last(e.TaskCancelled).attempt) == (True, 1)
    run.let_pass(5)
    assert (run["tidy"].status, run.phase) == ("SUCCEEDED", "CANCELLED")


def test_skipped_time_brings_every_timer_nearer_and_moves_the_runs_own_clock():
    steps = job("a", retry={"delay": 100, "within": 500}), wait("w", until="2031-01-01T00:05:00Z", needs=["a"])
    run = mocked(flow(*steps, job("b"), timeout=1000), scheduledAt="2031-01-01T00:00:00Z")
    assert run.state.context.started_at(run.state.run).year == 2031
    run.succeed("b")
    run.fail("a", "Error")
    before = run["a"], run["b"], run.state.run
    run.add(e.TimeSkipped(seconds=60))
    sooner = (
        before[0].due_at - run["a"].due_at,
        before[0].give_up_at - run["a"].give_up_at,
        before[2].deadline - run.state.run.deadline,
    )
    assert ([each.total_seconds() for each in sooner], run["b"]) == ([60, 60, 60], before[1])
    run.let_pass(40)
    run.succeed("a")
    assert (run["w"].due_at - run.now).total_seconds() == pytest.approx(200, abs=0.01)


def test_a_clock_is_set_only_where_time_is_skipped():
    later = {"scheduledAt": "2030-01-01T01:00:00Z"}
    scenarios = [harness(kind=ScenarioSpec, faults=[], skipTime=is_so, **later) for is_so in (False, True)]
    assert [(each.skips_time, each.clock_offset) for each in (harness(), harness(**later), *scenarios)] == [
        *((True, 0), (True, 3600), (False, 0), (True, 3600))
    ]


@pytest.mark.parametrize(("is_local", "output"), [(True, "yes"), (False, None)])
def test_on_a_laptop_a_signal_is_sent_once_when_a_wait_for_it_opens(is_local, output):
    waits = wait("a", signal="go"), wait("b", signal="go", needs=["a"]), wait("c", signal="other"), wait("d", "1h")
    run = mocked(flow(*waits, value("v", 1)), signals={"go": "yes"}, is_local=is_local)
    assert (run.output("a"), run.output("b"), run["c"].status) == (output, output, "WAITING")


MOCKS = [
    {"step": "charge", "output": "any charge"},
    {"step": "each.charge", "output": "in the loop"},
    {"step": "each.charge", "output": "the second of two alike"},
    {"step": "charge", "attempt": 2, "output": "a second attempt"},
    {"task": "each[1].charge", "output": "that task"},
]


@pytest.mark.parametrize(
    ("task", "attempt", "output"),
    [
        ("charge", 1, "any charge"),
        ("each[0].charge", 1, "in the loop"),
        ("each[0].charge", 2, "a second attempt"),
        ("each[1].charge", 2, "that task"),
        ("recharge", 1, None),
    ],
)
def test_the_mock_that_names_an_attempt_most_closely_answers_it(task, attempt, output):
    mock = harness(*MOCKS).mock_for(task, attempt)
    assert (mock and mock.output) == output


def test_a_step_never_runs_if_it_or_one_around_it_is_mocked_in_every_attempt():
    mocks = harness({"step": "each"}, {"step": "once", "attempt": 1}, {"task": "other[0].x"})
    assert [path for path in ("each", "each.x", "once", "other.x", "reach") if mocks.replaces(path)] == [
        "each",
        "each.x",
    ]


def test_a_child_has_the_mocks_below_its_task_and_its_parents_clock():
    own = harness({"step": "ship.label"}, cancelAfter=5, scheduledAt="2030-01-01T00:01:00Z").for_a_child("ship", 7)
    assert (bool(own.mock_for("label", 1)), own.clock_offset, own.cancel_after) == (True, 67, None)

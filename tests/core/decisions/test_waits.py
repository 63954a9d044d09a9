from datetime import timedelta

import pytest

from perdure.core.decisions import waits
from perdure.primitives.problems import InvalidError
from tests.support.builders import approval, finally_, flow, job, loop, value, wait
from tests.support.decisions import PureRun, compiled


@pytest.mark.parametrize(("duration", "until"), [("1m", "2030-01-01T09:00:00Z"), ("9h", "2030-01-01T00:01:00Z")])
def test_a_wait_ends_at_the_earlier_of_its_times(duration, until):
    run = PureRun(flow(wait("w", duration, until=until)))
    run.let_pass(59)
    assert run["w"].status == "WAITING"
    run.let_pass(1)
    assert run.phase == "SUCCEEDED"


def test_a_signal_ends_every_wait_for_its_name_even_one_that_begins_later():
    run = PureRun(flow(wait("now", signal="go"), wait("later", signal="go", needs=["now"]), wait("w", signal="other")))
    run.signal("go", "yes")
    assert (run.output("now"), run.output("later"), run["w"].status) == ("yes", "yes", "WAITING")


@pytest.mark.parametrize(("seconds", "output"), [(60, "yes"), (61, None)])
def test_a_signal_after_the_deadline_does_not_win_although_the_timer_has_yet_to_fire(seconds, output):
    run = PureRun(flow(wait("w", "1m", signal="go")))
    run.now += timedelta(seconds=seconds)
    run.signal("go", "yes")
    assert (run["w"].status, run.output("w")) == ("SUCCEEDED", output)


@pytest.mark.parametrize(
    ("workflow", "signal", "is_too_late"),
    [
        (flow(wait("w", "1h", signal="go")), "go", False),
        (flow(wait("w", "1m", signal="go")), "go", True),
        (flow(wait("w", "1m", signal="go"), job("a"), wait("again", signal="go", needs=["a"])), "go", False),
        (flow(wait("w", "1m", signal="go"), **finally_(wait("again", signal="go"))), "go", False),
        (flow(loop("each", wait("w", "1m", signal="go"), count=2)), "go", False),
        (flow(loop("each", wait("w", "1m", signal="go-${{ index }}"), count=2)), "go-0", True),
    ],
)
def test_a_signal_is_too_late_when_its_wait_is_over_and_no_other_can_follow(workflow, signal, is_too_late):
    run = PureRun(workflow)
    assert waits.is_too_late(run.state, signal, None, run.now + timedelta(minutes=2)) == is_too_late


def test_a_signal_that_no_step_can_wait_for_is_refused():
    plan = compiled(flow(wait("a", signal="approve"), wait("b", signal="paid-${{ params.order }}"))).plan
    waits.check_signal(plan, "paid-17")
    with pytest.raises(InvalidError, match='Did you mean "approve"'):
        waits.check_signal(plan, "aprove")


@pytest.mark.parametrize(
    ("steps", "is_one"),
    [
        ([approval("a", signal="go"), wait("b", signal="other")], True),
        ([approval("a", signal="${{ 'go' }}")], True),
        ([approval("a", signal="${{ 'go' }}"), wait("b", signal="${{ 'go' }}")], False),
        ([approval("a", signal="go"), wait("b", signal="${{ 'go' }}")], True),
        ([wait("b", signal="other")], False),
    ],
)
def test_before_its_wait_a_signal_is_an_approval_if_it_is_spelt_out_as_one_or_can_be_nothing_else(steps, is_one):
    run = PureRun(flow(job("first"), *(step | {"needs": ["first"]} for step in steps)))
    assert waits.is_an_approval(run.state, "go") == is_one


@pytest.mark.parametrize(("is_open", "is_one"), [("a", True), ("b", False)])
def test_once_a_wait_for_it_is_open_that_wait_decides(is_open, is_one):
    steps = approval("a", signal="go"), wait("b", signal="go")
    run = PureRun(flow(job("first"), *(step | {"needs": ["first"] * (step["name"] != is_open)} for step in steps)))
    assert waits.is_an_approval(run.state, "go") == is_one


def test_two_plain_waits_may_share_a_signal_and_an_approval_may_join_none():
    run = PureRun(
        flow(wait("a", signal="go"), wait("b", signal="go"), approval("c", signal="go", continueOnFailure=True))
    )
    assert list(run.statuses().values()) == ["WAITING", "WAITING", "DEAD"]


def test_a_wait_that_has_ended_no_longer_listens():
    run = PureRun(flow(wait("w", "1s", signal="go"), job("other")))
    run.let_pass(1)
    assert list(run.state.waiting_for("go")) == []


@pytest.mark.parametrize(
    "workflow",
    [
        flow(wait("w", "1s", signal="go"), job("other"), job("pending", needs=["other"])),
        flow(loop("each", wait("w", "1s", signal="go"), job("other"), count=1)),
        flow(value("v", 1), **finally_(wait("w", "1s", signal="go"), job("other"))),
    ],
)
def test_a_signal_is_too_late_once_no_task_of_its_own_step_can_follow(workflow):
    run = PureRun(workflow)
    [task] = (each.name for each in run.state.waiting_for("go"))
    run.let_pass(1)
    assert waits.is_too_late(run.state, "go", task, run.now)

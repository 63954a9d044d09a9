import pytest

from perdure.core.model.records import Approvers, Reset
from perdure.core.resume.approvals import bypasses
from perdure.core.resume.requests import Review
from tests.support.builders import approval, call, flow, job, loop, switch, value, when
from tests.support.decisions import history, past

GATE = approval("gate", needs=["before"])
AROUND = flow(job("before"), GATE, job("after", needs=["gate"]), job("beside"))
GIVEN = past("gate", signal="approve")


def is_got_round(workflow, task, *tasks, signals=("approve",), **reset):
    past_runs, review = (
        history(workflow, *tasks, signals=set(signals)),
        Review(vouched_for={task: "keep"}, reset=Reset(**reset)),
    )
    return bool(list(bypasses(past_runs, past_runs.plan, review, {"w": [Approvers(users=["ann"], groups=[])]})))


@pytest.mark.parametrize(
    ("task", "gate", "fields", "expected"),
    [
        ("after", GIVEN, {}, False),
        ("after", past("gate", "SKIPPED"), {}, False),
        ("after", past("gate"), {"signals": ()}, False),
        ("after", past("gate", "CANCELLED"), {}, True),
        ("after", GIVEN, {"signals": ()}, True),
        ("after", GIVEN, {"restarts": ["gate"]}, True),
        ("after", GIVEN, {"reopens": ["gate"]}, True),
        ("before", GIVEN, {}, True),
        ("before", past("gate", "CANCELLED"), {}, False),
        ("beside", GIVEN, {}, False),
        ("gone", GIVEN, {}, False),
    ],
)
def test_a_decision_gets_round_an_approval_that_it_would_spare(task, gate, fields, expected):
    assert is_got_round(AROUND, task, gate, **fields) == expected


@pytest.mark.parametrize(
    ("task", "expected"), [("each[0].after", False), ("each[1].after", True), ("last", True), ("other[0].x", True)]
)
def test_in_a_loop_its_own_iteration_counts_and_after_the_loop_all_do(task, expected):
    each = loop("each", approval("gate", signal="ok-${{ index }}"), job("after", needs=["gate"]), count=2)
    workflow = flow(each, job("last", needs=["each"]), loop("other", job("x"), count=1, needs=["each"]))
    tasks = (
        past("each"),
        past("each[0].gate", signal="ok-0"),
        past("each[0].after", "DEAD"),
        past("each[1].gate", signal="ok-1"),
    )
    assert is_got_round(workflow, task, *tasks, signals=["ok-0"]) == expected
    assert not is_got_round(workflow, task, *tasks, signals=["ok-0", "ok-1"])


def test_a_loop_that_has_not_ended_has_approvals_yet_to_come():
    workflow = flow(loop("each", approval("gate"), count=2), job("last", needs=["each"]))
    assert is_got_round(workflow, "last", past("each", "CANCELLED"), past("each[0].gate", signal="approve"))


AMOUNT = "${{ steps.amount.output }}"


@pytest.mark.parametrize(
    ("steps", "decides"),
    [
        ([approval("gate", **when("steps.amount.output > 9"))], True),
        ([job("between", **when("steps.amount.output > 9")), approval("gate", needs=["between"])], True),
        (
            [
                value("twice", AMOUNT),
                value("again", "${{ steps.twice.output }}"),
                approval("gate", **when("steps.again.output")),
            ],
            True,
        ),
        ([switch("size", large=AMOUNT), approval("gate", needs=["size.large"])], True),
        ([loop("each", approval("gate"), over=AMOUNT)], True),
        ([loop("sums", value("v", AMOUNT), count=1), approval("gate", **when("steps.sums.output"))], True),
        ([call("gate", "w", {"n": AMOUNT})], True),
        ([loop("ahead", job("x"), over=AMOUNT), approval("gate", needs=["ahead"])], False),
        ([job("check", needs=["amount"]), approval("gate", **when("steps.check.output"))], False),
        ([approval("gate", needs=["amount"])], False),
    ],
)
def test_so_does_one_for_a_task_whose_output_decides_whether_the_approval_is_called_for(steps, decides):
    assert is_got_round(flow(job("amount"), *steps), "amount") == decides

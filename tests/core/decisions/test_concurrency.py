import pytest

from perdure.core.decisions.concurrency import Admit, Ticket, admit
from perdure.core.model import events as e
from perdure.core.model.records import Cause, Limit, Parent
from tests.support.builders import flow, job, loop
from tests.support.decisions import PureRun


def ticket(name, limit=1, policy="Queue", slot=None, **flags):
    flags = {"is_admitted": slot is not None, "is_ours": True, "is_leaving": False} | flags
    return Ticket(0, name, name, "", 0, Limit(key="k", limit=limit, policy=policy), slot, **flags)


CASES = {
    "the oldest go first": ([ticket(name, 2) for name in "abc"], {"a": 0, "b": 1}),
    "the lowest free slot is taken": ([ticket("a", 3, slot=1), ticket("b", 3), ticket("c", 3)], {"b": 0, "c": 2}),
    "the lowest limit of the holders counts": ([ticket("a", 1, slot=0), ticket("b", 5)], {}),
    "so does that of one just let in": ([ticket("a", 1), ticket("b", 5)], {"a": 0}),
    "nobody overtakes": ([ticket("a", 5, slot=0), ticket("b", 1), ticket("c", 5)], {}),
    "half an admission is finished": ([ticket("a", slot=0, is_admitted=False)], {"a": 0}),
    "another driver's ticket is left to it": ([ticket("a", is_ours=False), ticket("b")], {"b": 0}),
    "the lowest of several holders' limits counts": (
        [ticket("a", 2, slot=0), ticket("b", 5, slot=1), ticket("c", 5)],
        {},
    ),
    "another driver's half admission is left to it": ([ticket("a", slot=0, is_admitted=False, is_ours=False)], {}),
    "one that is skipped holds up no other": (
        [ticket("a", 2, slot=0), ticket("b", 1, "Skip"), ticket("c", 2)],
        {"b": "cancelled", "c": 1},
    ),
    "Skip cancels the newcomer": ([ticket("a", slot=0), ticket("b", 1, "Skip")], {"b": "cancelled"}),
    "Replace cancels the oldest": (
        [ticket("a", 2, "Replace", 0), ticket("b", 2, "Replace", 1), ticket("c", 2, "Replace")],
        {"a": "cancelled"},
    ),
    "Replace spares one that queued": ([ticket("a", slot=0), ticket("b", 1, "Replace")], {}),
    "Replace waits for one that leaves": (
        [ticket("a", 1, "Replace", 0, is_leaving=True), ticket("b", 1, "Replace")],
        {},
    ),
}


@pytest.mark.parametrize(("tickets", "expected"), CASES.values(), ids=CASES)
def test_slots_are_given_in_turn_and_within_the_limit(tickets, expected):
    assert {
        each.ticket.run: each.slot if isinstance(each, Admit) else "cancelled" for each in admit(tickets)
    } == expected


def test_nothing_of_a_run_begins_until_it_has_its_slot():
    run = PureRun(flow(job("a"), concurrency={"key": "deploy-${{ params.to }}"}), params={"to": "eu"})
    assert (run.last(e.RunHeld).concurrency.key, run.ready()) == ("deploy-eu", [])
    run.add(e.RunAdmitted())
    assert run.ready() == ["a"]


def test_children_take_turns_within_the_slot_that_their_parent_holds():
    parent = Parent(uid="p", name="p", task="c", depth=1, holders={"deploy": "p"})
    run = PureRun(flow(job("a"), concurrency={"key": "deploy", "limit": 3, "policy": "Skip"}), parent=parent)
    assert run.last(e.RunHeld).concurrency == Limit(key="deploy/p", limit=1, policy="Queue")


def test_a_step_with_no_key_shares_its_limit_with_all_its_iterations_and_runs():
    run = PureRun(flow(loop("each", job("x", concurrency={"limit": 2}), count=1)), workflow="billing")
    assert run["each[0].x"].concurrency == Limit(key="billing/each.x", limit=2)


@pytest.mark.parametrize(
    ("cause", "policy"), [(None, "Skip"), (Cause(webhook="w"), "Skip"), (Cause(is_backfill=True), "Queue")]
)
def test_a_backfill_queues_whatever_the_policy(cause, policy):
    assert PureRun(flow(job("a"), concurrency={"policy": "Skip"}), cause=cause).state.run.concurrency.policy == policy


def test_a_run_of_no_workflow_has_keys_of_its_own_name():
    run = PureRun(flow(job("a", concurrency={}), concurrency={}), name="alone")
    run.add(e.RunAdmitted())
    assert (run.state.run.concurrency.key, run["a"].concurrency.key) == ("alone", "alone/a")


def test_the_key_of_a_step_is_not_that_of_its_run():
    run = PureRun(flow(job("a", concurrency={"key": "k"}), concurrency={"key": "k"}))
    run.add(e.RunAdmitted())
    assert run["a"].concurrency.key == "k"

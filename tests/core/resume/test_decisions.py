import pytest

from perdure.core.model.records import ChildResume, ResumeDecision
from perdure.core.resume.decisions import Decisions, merged, resolve
from tests.support.builders import call, flow, job, loop, undo
from tests.support.decisions import compiled

LOOPS = loop("each", job("charge"), job("log"), count=9), loop("other", job("log"), count=9)
PLAN = compiled(flow(*LOOPS, call("ship", "shipping"))).plan


def entries(**tasks):
    return [ResumeDecision(verb=verb, task=task) for verb, task in tasks.items()]


@pytest.mark.parametrize(
    ("given", "whole"), [("charge", "each.charge"), ("each[3].log", "each[3].log"), ("ship.label", "ship.label")]
)
def test_a_name_may_leave_out_its_loop_and_may_go_on_into_a_child(given, whole):
    assert resolve(entries(rerun=given), PLAN) == (entries(rerun=whole), [])


@pytest.mark.parametrize(
    ("given", "said"),
    [
        ({"rerun": "each.chrage"}, 'Did you mean "charge"'),
        ({"rerun": "log"}, "Choose from: each.log, other.log"),
        ({"rerun": "ship[0]"}, '"ship" is not a loop'),
        ({"rerun": "each[01].charge"}, "A task is named like"),
        ({"keep": "charge", "rerun": "each.charge"}, 'it is already in "keep"'),
    ],
)
def test_an_unknown_ambiguous_or_contradictory_entry_is_refused(given, said):
    _, [(entry, why)] = resolve(entries(**given), PLAN)
    assert (entry.verb, said in why) == ("rerun", True)


@pytest.mark.parametrize(
    ("index", "step", "verb", "is_exact"),
    [(3, "charge", "skip", True), (4, "charge", "keep", False), (3, "log", "rerun", False)],
)
def test_the_entry_that_names_a_task_most_closely_wins(index, step, verb, is_exact):
    decisions = Decisions.of(entries(rerun="each", keep="each.charge", skip="each[3].charge"))
    found = decisions.at("each").at_iteration(index).at(step)
    assert (found.verb, found.is_exact) == (verb, is_exact)


def test_a_skip_does_not_reach_the_tasks_within_the_one_that_it_names():
    each = Decisions.of(entries(skip="each")).at("each")
    assert (each.verb, each.at_iteration(0).at("charge").verb) == ("skip", None)


def test_an_entry_is_for_one_task_only_if_it_gives_every_index_and_a_group_needs_none():
    def is_exact(name, **inner):
        return (
            Decisions.of(entries(skip=name)).at("a").at_iteration(0).at("g").at_iteration(-1, **inner).at("x").is_exact
        )

    assert [is_exact("a[0].g.x", is_a_try=True), is_exact("a.g.x", is_a_try=True), is_exact("a[0].g.x")] == [
        True,
        False,
        False,
    ]


def test_an_entry_is_found_by_the_whole_name_of_its_task_and_keeps_its_name_below():
    decisions = Decisions.of(entries(rerun="ship.each[3].x"))
    assert (decisions.at_task("ship.each[3].x").verb, decisions.at("ship").below[0][1]) == ("rerun", "each[3].x")


def test_the_undo_of_a_loop_cannot_be_named():
    plan = compiled(flow(loop("each", job("charge", **undo()), count=1))).plan
    assert "Name that of a step in it" in resolve(entries(rerun="each/undo"), plan)[1][0][1]


@pytest.mark.parametrize("flag", ["follows_a_rerun", "follows_an_undo", "outdates_signals"])
def test_what_either_of_two_resumes_has_decided_about_a_child_holds(flag):
    one, other = ChildResume(**{flag: True}, actor="ann"), ChildResume()
    assert merged(one, other) == merged(other, one) == one

import pytest

from perdure.core.model.names import Span
from perdure.core.model.statuses import RunPhase
from perdure.core.resume import undos
from tests.support.builders import call, flow, from_secret, job, loop, undo, uses, value
from tests.support.decisions import (
    child,
    consequences,
    dead,
    history,
    looped,
    past,
    questions,
    refusals,
    reviewed,
    unreached,
)

CHARGE = job("charge", **undo())
ORDER = flow(
    CHARGE, job("plain", needs=["charge"]), job("mail", needs=["plain"], sideEffects=True), job("ship", needs=["mail"])
)
UNDONE = past("charge"), past("charge/undo")
AFTER_AN_UNDO = ("rerun", "it depends on a task that was undone")
STANDS = "its side effect stands, and it follows a task that was undone"


class TestGoingForward:
    def test_undone_work_is_done_again_and_a_side_effect_behind_it_is_a_question(self):
        result = reviewed(ORDER, *UNDONE, past("plain"), past("mail"), dead("ship"))
        assert consequences(result) == {
            "charge": ("rerun", "it was undone"),
            "plain": AFTER_AN_UNDO,
            "ship": AFTER_AN_UNDO,
        }
        assert (questions(result), result.reset.restarts) == ({"mail": STANDS}, ["charge", "plain", "ship"])

    def test_a_keep_spares_that_side_effect_and_not_what_follows_it(self):
        result = reviewed(ORDER, *UNDONE, past("plain"), past("mail"), past("ship"), keep=["mail", "plain"])
        assert (questions(result), result.reset.restarts) == ({}, ["charge", "ship"])

    @pytest.mark.parametrize("named", ["charge", "plain"])
    def test_naming_a_task_repeats_the_side_effects_behind_it_too(self, named):
        result = reviewed(ORDER, *UNDONE, past("plain"), past("mail"), rerun=[named])
        assert (questions(result), result.reset.restarts) == ({}, ["charge", "plain", "mail"])

    def test_a_parents_rerun_names_only_the_question(self):
        workflow = flow(
            CHARGE, job("mail", needs=["charge"], sideEffects=True), job("ship", needs=["mail"], sideEffects=True)
        )
        assert reviewed(
            workflow, *UNDONE, past("mail"), past("ship"), rerun=[""], keep=["mail"], parent={}
        ).reset.restarts == ["charge", "ship"]

    @pytest.mark.parametrize("verb", ["keep", "skip"])
    def test_undone_work_can_be_neither_kept_nor_skipped(self, verb):
        assert refusals(reviewed(ORDER, *UNDONE, **{verb: ["charge"]})) == {
            "charge": "it was undone, so it has to be done again"
        }

    @pytest.mark.parametrize(("rerun", "restarts"), [([], []), (["charge"], ["charge"])])
    def test_a_failed_task_that_was_undone_and_given_up_is_redone_only_if_it_is_named(self, rerun, restarts):
        assert reviewed(ORDER, dead("charge", "DISCARDED"), past("charge/undo"), rerun=rerun).reset.restarts == restarts

    @pytest.mark.parametrize(
        ("letter", "said"),
        [("PENDING", "Retry dead letter of-charge/undo first"), ("REQUEUED", 'was retried as run "later"')],
    )
    def test_it_is_refused_while_an_undo_is_unfinished(self, letter, said):
        [problem] = reviewed(ORDER, past("charge"), dead("charge/undo", letter)).problems
        assert said in problem

    def test_an_undo_that_was_given_up_leaves_a_question_and_is_due_again(self):
        result = reviewed(ORDER, past("charge"), dead("charge/undo", "DISCARDED"))
        assert (questions(result), result.reset.restarts) == (
            {"charge": "its undo began and did not finish"},
            ["charge/undo"],
        )

    def test_a_child_that_follows_undone_work_is_reviewed_by_itself(self):
        given = {"id": "${{ steps.charge.output }}", "other": "${{ steps.other.output }}"}
        workflow = flow(CHARGE, job("other"), call("sub", "w", given))
        result = reviewed(workflow, *UNDONE, past("other"), past("sub", child=child("SUCCEEDED")))
        [choices] = (each.choices for each in result.children)
        assert (choices.follows_an_undo, choices.changed, questions(result), result.reset.reopens) == (
            True,
            ["id"],
            {},
            ["sub"],
        )

    @pytest.mark.parametrize(("over", "is_asked"), [("${{ steps.charge.output }}", True), ([1], False)])
    def test_a_loop_whose_side_effects_stand_is_a_question_only_if_its_items_came_from_undone_work(
        self, over, is_asked
    ):
        workflow = flow(CHARGE, loop("each", job("mail", sideEffects=True), job("plain"), over=over, needs=["charge"]))
        result = reviewed(workflow, *UNDONE, looped("each"), past("each[0].mail"), past("each[0].plain"))
        assert ([*questions(result)], result.reset.restarts) == (
            ["each"] * is_asked + ["each[0].mail"],
            ["charge", "each[0].plain"],
        )

    def test_a_keep_for_a_loop_keeps_only_the_side_effects_in_it(self):
        inner = loop("inner", job("mail", sideEffects=True), job("plain"), count=1)
        workflow = flow(CHARGE, loop("each", inner, count=1, needs=["charge"]))
        tasks = looped("each"), looped("each[0].inner"), past("each[0].inner[0].mail"), past("each[0].inner[0].plain")
        result = reviewed(workflow, *UNDONE, *tasks, keep=[""], parent={})
        assert (questions(result), result.reset.restarts) == ({}, ["charge", "each[0].inner[0].plain"])

    def test_a_group_whose_side_effects_stand_has_its_parameters_evaluated_anew(self):
        group = uses("g", "part", {"id": "${{ steps.charge.output }}"})
        result = reviewed(
            flow(CHARGE, group, library={"part": flow(job("mail", sideEffects=True))}),
            *UNDONE,
            looped("g"),
            past("g.mail"),
        )
        assert (result.reset.reopens[0], questions(result)) == ("g", {"g.mail": STANDS})

    def test_a_doubt_says_how_to_have_it_taken_back(self):
        why = questions(reviewed(ORDER, dead("charge", is_in_doubt=True, error="no answer")))["charge"]
        assert why == 'no answer. If it did happen, and you want it taken back, skip it and rerun "charge/undo"'

    @pytest.mark.parametrize(
        ("task", "is_refused"),
        [(dead("sub", child=child(has_undone_work=True)), True), (dead("sub", child=child()), False)],
    )
    def test_a_child_in_which_work_was_undone_cannot_be_skipped(self, task, is_refused):
        assert bool(reviewed(flow(call("sub", "w")), task, skip=["sub"]).refused) == is_refused


NOTIFY = {"name": "a", "notify": {"urlFrom": from_secret("s", "k"), "body": "hello"}}


@pytest.mark.parametrize(
    ("step", "tasks", "does_it"),
    [
        (job("a"), [past("a")], False),
        (value("a", 1), [past("a")], False),
        (job("a"), [past("a", "DEAD", has_effects=True)], True),
        (
            {"name": "a", "ai": {"prompt": "Hello?", "model": "m", "endpoint": "https://ai.example"}},
            [past("a", has_effects=True)],
            False,
        ),
        (NOTIFY, [past("a", "DEAD", has_effects=True)], True),
        (job("a", sideEffects=True), [past("a")], True),
        (job("a", sideEffects=True), [past("a", "DEAD")], False),
        (job("a", **undo()), [past("a")], True),
        (job("a", **undo()), [past("a", "DEAD")], False),
        (job("a", sideEffects=True, **undo()), [past("a"), past("a/undo")], False),
        (loop("a", job("x"), count=1), [looped("a"), past("a[0].x")], False),
        (loop("a", job("x"), count=1, **undo()), [looped("a"), past("a[0].x")], True),
        (loop("a", job("x"), count=1), [looped("a", "DEAD"), dead("a[0].x", is_in_doubt=True)], True),
        (loop("a", job("x", **undo()), count=1), [looped("a"), past("a[0].x")], True),
        (loop("a", job("x", **undo()), count=1), [looped("a"), past("a[0].x"), past("a[0].x/undo")], False),
    ],
)
def test_work_stands_if_doing_it_again_could_repeat_something(step, tasks, does_it):
    assert undos.stands(history(flow(step), *tasks), tasks[0]) == does_it


class TestFinishingTheUndos:
    TWO = flow(CHARGE, job("reserve", needs=["charge"], **undo()), job("ship", needs=["reserve"]))

    def review(self, *its_undos, **asked):
        return reviewed(self.TWO, past("charge"), past("reserve"), dead("ship"), *its_undos, **asked)

    def test_a_failed_undo_is_retried_with_those_that_it_held_back_and_no_step_goes_on(self):
        result = self.review(dead("reserve/undo", error="no"), unreached("charge/undo"), letter="of-reserve/undo")
        assert consequences(result) == {"reserve/undo": ("retry", "no"), "charge/undo": ("new", "it was held back")}
        assert (result.finishes, result.letters, result.reset.reopens, result.problems) == (
            "undo",
            {"of-reserve/undo"},
            [],
            [],
        )

    def test_one_that_has_succeeded_never_runs_again_and_its_task_is_not_redone(self):
        result = self.review(past("reserve/undo"), rerun=["reserve/undo"])
        assert (refusals(result), result.reset.restarts) == ({"reserve/undo": "it is SUCCEEDED already"}, [])

    def test_no_step_can_be_rerun_beside_them(self):
        assert (
            "only finishes the undos"
            in refusals(self.review(dead("reserve/undo"), rerun=["reserve/undo", "ship"]))["ship"]
        )

    @pytest.mark.parametrize(("rerun", "reopens"), [("reserve/undo", ["reserve/undo"]), ("charge/undo", [])])
    def test_one_that_was_given_up_goes_on_only_if_it_is_named(self, rerun, reopens):
        result = self.review(dead("reserve/undo", "DISCARDED"), dead("charge/undo"), rerun=[rerun])
        assert (result.reset.reopens, "reserve/undo" in consequences(result)) == (reopens, bool(reopens))

    def test_one_that_is_in_doubt_is_a_question_unless_it_is_decided(self):
        tasks = dead("reserve/undo", is_in_doubt=True), dead("charge/undo")
        results = [self.review(*tasks, letter="of-charge/undo", skip=names) for names in ([], ["reserve/undo"])]
        assert [([*questions(each)], [*each.skip], each.refused) for each in results] == [
            (["reserve/undo"], [], []),
            ([], ["reserve/undo"], []),
        ]

    def test_a_skip_makes_the_undo_of_its_task_due(self):
        result = reviewed(self.TWO, dead("charge", is_in_doubt=True), skip=["charge"], rerun=["charge/undo"])
        assert (consequences(result)["charge/undo"], result.refused) == (("new", "its task did happen"), [])

    def test_an_undo_that_had_begun_is_given_the_output_of_that_skip(self):
        result = reviewed(self.TWO, dead("charge"), dead("charge/undo"), skip=["charge"], letter="of-charge/undo")
        assert (result.reset.reopens, consequences(result)["charge/undo"][0]) == (["charge/undo"], "retry")

    def test_one_that_is_a_child_has_that_resumed(self):
        workflow = flow(job("charge", undo={"workflow": {"name": "refund"}}))
        result = reviewed(workflow, past("charge"), dead("charge/undo", child=child()), letter="of-charge/undo")
        assert [(each.task, each.choices.follows_a_rerun) for each in result.children] == [("charge/undo", False)]

    @pytest.mark.parametrize(("step", "problems"), [(CHARGE, 0), (job("charge"), 1)])
    def test_a_repair_may_not_take_an_undo_away(self, step, problems):
        assert (
            len(
                reviewed(
                    flow(CHARGE), past("charge"), dead("charge/undo"), letter="of-charge/undo", repaired=flow(step)
                ).problems
            )
            == problems
        )


class TestToleratedIterations:
    EACH = loop(
        "each", CHARGE, job("ship", needs=["charge"], input="${{ steps.first.output }}"), count=2, maxFailures=2
    )
    WORKFLOW = flow(job("first"), EACH, job("last", needs=["each"]))

    def review(self, second=RunPhase.FAILED, its_undo=None, **asked):
        tasks = [
            past("first"),
            looped("each"),
            past("last"),
            past("each[0].charge"),
            past("each[0].charge/undo"),
            dead("each[0].ship"),
        ]
        tasks += [past("each[1].charge"), its_undo or past("each[1].charge/undo")]
        tasks += [dead("each[1].ship") if second is RunPhase.FAILED else unreached("each[1].ship")]
        facts = {"tolerated": {"each[0]": RunPhase.FAILED, "each[1]": second}}
        return reviewed(
            self.WORKFLOW, *tasks, has_succeeded=True, facts=facts, **{"covered": Span("each[0]", "each[0]~")} | asked
        )

    def redone(self, **asked):
        return [task for task in self.review(**asked).reset.restarts if task.endswith("charge")]

    def test_only_the_one_that_is_retried_is_done_again_and_what_follows_the_loop_stands(self):
        result = self.review()
        assert (result.reset.restarts, result.sets_aside, result.undecided) == (
            ["each[0].charge", "each[0].ship"],
            False,
            [],
        )

    @pytest.mark.parametrize(
        ("asked", "is_redone"),
        [
            ({"rerun": ["each[1]"]}, True),
            ({"rerun": ["each[1].ship"]}, True),
            ({"keep": ["each[1].ship"]}, False),
            ({"second": RunPhase.CANCELLED}, True),
        ],
    )
    def test_another_is_done_again_if_it_is_named_or_was_only_stopped(self, asked, is_redone):
        assert self.redone(**asked) == ["each[0].charge", "each[1].charge"][: 1 + is_redone]

    @pytest.mark.parametrize(("asked", "problems"), [({}, 0), ({"rerun": ["last"]}, 1)])
    def test_an_unfinished_undo_of_another_is_in_the_way_only_if_more_is_set_aside(self, asked, problems):
        assert len(self.review(its_undo=dead("each[1].charge/undo"), **asked).problems) == problems

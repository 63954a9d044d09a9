import pytest

from perdure.core.model.names import Span
from perdure.core.model.records import ResumeDecision
from perdure.core.resume.staleness import Staleness
from tests.support.builders import call, fail, finally_, flow, http, job, loop, uses, value, wait, when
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

N = "${{ params.n }}"
CHAIN = flow(job("a"), job("b", needs=["a"]), job("c", needs=["b"]), job("beside"))
FAILED_AT_C = past("a"), past("b"), dead("c", error="it broke"), past("beside")
READS_N = flow(job("a", input=N), job("b", needs=["a"]))
STALE = 'it read the parameter "n", which changes'


def in_doubt(name, **facts):
    return dead(name, is_in_doubt=True, **facts)


class TestTasks:
    def test_a_dead_task_is_retried_with_its_keys_and_nothing_else_changes(self):
        result = reviewed(CHAIN, *FAILED_AT_C)
        assert (consequences(result), result.letters) == ({"c": ("retry", "it broke")}, {"of-c"})
        assert (result.reset.restarts, result.reset.reopens, result.redoes_steps, result.sets_aside) == (
            [],
            [],
            False,
            False,
        )

    def test_a_rerun_restarts_what_depends_on_it_and_takes_its_letters(self):
        result = reviewed(CHAIN, *FAILED_AT_C, rerun=["b"])
        assert consequences(result) == {
            "b": ("rerun", "it is named"),
            "c": ("rerun", "it depends on a task that is rerun"),
        }
        assert (result.reset.restarts, result.letters, result.redoes_steps, result.sets_aside) == (
            ["b", "c"],
            {"of-c"},
            True,
            True,
        )

    def test_a_keep_ends_the_spread_of_a_rerun_and_is_vouched_for_only_where_it_matters(self):
        result = reviewed(CHAIN, *FAILED_AT_C, rerun=["a"], keep=["b", "beside"])
        assert (result.reset.restarts, result.vouched_for) == (["a"], {"b": "keep"})

    @pytest.mark.parametrize(("letter", "restarts"), [(None, ["b"]), ("of-a", [])])
    def test_naming_a_dead_task_redoes_what_went_on_without_it_unless_only_its_letter_is_retried(
        self, letter, restarts
    ):
        workflow = flow(job("a", continueOnFailure=True), job("b", needs=["a"]))
        assert reviewed(workflow, dead("a"), past("b"), rerun=["a"], letter=letter).reset.restarts == restarts

    @pytest.mark.parametrize(("decision", "restarts"), [({}, ["a", "c"]), ({"keep": ["b"]}, ["a"])])
    def test_a_rerun_passes_through_a_task_that_was_given_up(self, decision, restarts):
        assert (
            reviewed(CHAIN, past("a"), dead("b", "DISCARDED"), past("c"), rerun=["a"], **decision).reset.restarts
            == restarts
        )

    def test_a_task_that_was_given_up_goes_on_only_if_it_is_named(self):
        results = [reviewed(CHAIN, dead("a", "DISCARDED"), rerun=names) for names in ([], ["a"])]
        assert [(each.reset.reopens, each.letters, [*consequences(each)]) for each in results] == [
            ([], set(), []),
            (["a"], set(), ["a"]),
        ]

    def test_one_whose_letter_another_run_has_retried_cannot_be_named(self):
        for verb in ("rerun", "skip"):
            result = reviewed(CHAIN, dead("a", "REQUEUED"), **{verb: ["a"]})
            assert refusals(result) == {"a": 'dead letter of-a was already retried, as run "later"'}

    def test_a_pending_letter_of_a_run_beside_these_is_not_taken(self):
        assert reviewed(CHAIN, dead("a", run="other")).letters == set()

    def test_a_task_that_was_only_cancelled_goes_on_with_nothing_to_tell(self):
        result = reviewed(CHAIN, past("a", "CANCELLED"), unreached("b"), rerun=["b"])
        assert (consequences(result), result.reset.reopens, result.redoes_steps) == ({}, [], False)

    @pytest.mark.parametrize(
        ("decision", "asked", "restarts", "vouched_for"),
        [({}, {"a": STALE}, [], {}), ({"keep": ["a"]}, {}, [], {"a": "keep"}), ({"rerun": ["a"]}, {}, ["a"], {})],
    )
    def test_a_stale_task_is_a_question_until_it_is_decided(self, decision, asked, restarts, vouched_for):
        result = reviewed(READS_N, past("a"), unreached("b"), changed=["n"], **decision)
        assert (questions(result), result.reset.restarts, result.vouched_for) == (asked, restarts, vouched_for)

    def test_a_task_that_follows_a_rerun_is_no_question_although_it_is_stale(self):
        workflow = flow(job("a"), job("b", needs=["a"], input=N))
        assert questions(reviewed(workflow, past("a"), past("b"), changed=["n"], rerun=["a"])) == {}

    def test_a_parents_rerun_is_for_the_tasks_that_need_a_decision(self):
        workflow = flow(job("stale", input=N), job("sound"), job("doubt"), job("dead"), call("sub", "w"))
        tasks = past("stale"), past("sound"), in_doubt("doubt"), dead("dead"), dead("sub", child=child())
        result = reviewed(workflow, *tasks, changed=["n"], rerun=[""], parent={})
        assert (questions(result), result.reset.restarts) == ({}, ["stale"])
        assert result.children[0].choices.decisions == [ResumeDecision(verb="rerun", task="")]

    @pytest.mark.parametrize(("flag", "why"), [("follows_a_rerun", "is rerun"), ("follows_an_undo", "was undone")])
    def test_all_of_a_child_follows_what_its_parent_does_anew(self, flag, why):
        result = reviewed(flow(job("a")), past("a"), has_succeeded=True, parent={flag: True})
        assert consequences(result) == {"a": ("rerun", f"it depends on a task that {why}")}

    @pytest.mark.parametrize(("decision", "is_told"), [({}, True), ({"rerun": ["a"]}, False)])
    def test_a_fail_step_is_said_to_be_reached_again_unless_something_is_done_anew(self, decision, is_told):
        workflow = flow(job("a"), fail("refuse", "no"), fail("passed", "no"), job("bad"))
        result = reviewed(
            workflow, past("a"), past("refuse", "DEAD"), past("passed", "SKIPPED"), dead("bad", "DISCARDED"), **decision
        )
        assert [task for task, (_, why) in consequences(result).items() if "another outcome" in why] == [
            "refuse"
        ] * is_told

    @pytest.mark.parametrize(("rerun", "is_fresh"), [([], False), (["b"], False), (["a"], True)])
    def test_a_workspace_begins_empty_once_all_that_may_have_left_files_is_restarted(self, rerun, is_fresh):
        workflow = flow(job("a"), job("b", needs=["a"]), job("never"), http("ours", "https://shop.example"))
        assert (
            reviewed(workflow, past("a"), past("b"), unreached("never"), past("ours"), rerun=rerun).reset.workspace
            == is_fresh
        )

    def test_a_workspace_stays_when_nothing_is_redone(self):
        assert not reviewed(CHAIN, unreached("a")).reset.workspace


class TestDoubt:
    def test_it_is_a_question_with_its_error_and_its_choices(self):
        [question] = reviewed(CHAIN, in_doubt("a", error="no answer")).undecided
        assert (question.kind, question.why, question.choices) == ("doubt", "no answer", ["skip", "rerun"])

    def test_it_is_asked_once_although_it_is_stale_too(self):
        result = reviewed(READS_N, in_doubt("a", has_effects=True), changed=["n"])
        assert [each.kind for each in result.undecided] == ["doubt"]

    def test_once_it_is_decided_it_may_still_be_stale(self):
        assert questions(reviewed(READS_N, in_doubt("a", has_effects=True), changed=["n"], letter="of-a")) == {
            "a": STALE
        }

    def test_it_keeps_its_keys_when_it_follows_a_rerun(self):
        result = reviewed(CHAIN, past("a"), in_doubt("b"), rerun=["a", "b"])
        assert (result.reset.restarts, result.reset.reopens, questions(result)) == (["a"], ["b"], {})

    def test_one_without_a_letter_is_told_as_a_retry(self):
        assert consequences(reviewed(CHAIN, past("a", "CANCELLED", is_in_doubt=True), rerun=["a"])) == {
            "a": ("retry", "")
        }

    @pytest.mark.parametrize(("name", "is_refused"), [("each[0].x", True), ("each.x", False)])
    def test_a_keep_for_that_very_task_is_refused(self, name, is_refused):
        result = reviewed(
            flow(loop("each", job("x"), count=1)), looped("each", "DEAD"), in_doubt("each[0].x"), keep=[name]
        )
        assert (bool(result.refused), [*questions(result)]) == (is_refused, ["each[0].x"])

    @pytest.mark.parametrize(("step", "is_asked"), [(call("a", "w"), False), (job("a", sideEffects=True), True)])
    def test_that_of_a_child_is_decided_there(self, step, is_asked):
        assert bool(reviewed(flow(step), in_doubt("a", child=child(has_a_doubt=True))).undecided) == is_asked


class TestSkip:
    def test_it_settles_the_task_and_takes_its_letter(self):
        result = reviewed(CHAIN, in_doubt("a"), past("b"), skip=["a"])
        assert (consequences(result), result.letters, result.skip) == (
            {"a": ("skip", "it did happen")},
            {"of-a"},
            {"a": None},
        )
        assert (result.undecided, result.refused, result.vouched_for) == ([], [], {"a": "skip"})

    @pytest.mark.parametrize(
        ("tasks", "name", "fields", "why"),
        [
            ([past("a")], "a", {}, "it is SUCCEEDED already"),
            ([], "a", {}, "the run has no such task"),
            ([dead("a")], "a", {"has_succeeded": True, "covered": Span("b", "c")}, "this retry does not cover it"),
            ([dead("a")], "a", {"has_succeeded": True}, None),
            ([dead("a")], "a", {"covered": Span("b", "c")}, None),
        ],
    )
    def test_it_is_refused_where_it_cannot_apply(self, tasks, name, fields, why):
        assert refusals(reviewed(CHAIN, *tasks, skip=[name], **fields)).get(name) == why

    def test_one_that_is_refused_leaves_the_task_to_the_other_rules(self):
        assert questions(reviewed(READS_N, past("a"), changed=["n"], skip=["a"])) == {"a": STALE}

    def test_a_steps_name_is_for_its_iterations_that_failed_or_are_in_doubt(self):
        tasks = (
            dead("each[0].x", "DISCARDED"),
            past("each[1].x", "CANCELLED", is_in_doubt=True),
            past("each[2].x", "CANCELLED"),
            dead("each[3].x"),
        )
        result = reviewed(flow(loop("each", job("x"), count=4)), looped("each", "DEAD"), *tasks, skip=["each.x"])
        assert ([*result.skip], result.reset.reopens) == (["each[0].x", "each[1].x", "each[3].x"], ["each", "each[0]"])

    @pytest.mark.parametrize(
        ("letter", "facts", "is_refused"),
        [
            ("of-a", {"has_a_doubt": True, "has_steps_left": True}, True),
            (None, {"has_a_doubt": True, "has_steps_left": True}, False),
            ("of-a", {"has_a_doubt": True}, False),
            ("of-a", {"has_steps_left": True}, False),
        ],
    )
    def test_a_doubt_in_a_child_is_no_reason_to_skip_the_steps_that_it_never_ran(self, letter, facts, is_refused):
        result = reviewed(flow(call("a", "w")), dead("a", child=child(**facts)), skip=["a"], letter=letter)
        assert (bool(result.refused), result.abandoned) == (is_refused, ["child"] * (not is_refused))

    def test_a_child_that_has_succeeded_meanwhile_is_not_abandoned(self):
        assert reviewed(flow(call("a", "w")), dead("a", child=child("SUCCEEDED")), skip=["a"]).abandoned == []


class TestChildren:
    PARENT = flow(job("first"), call("sub", "w", {"n": N, "m": 1}, needs=["first"]), job("last", needs=["sub"]))

    def done(self, **facts):
        return past("first"), past("sub", child=child("SUCCEEDED", **facts)), past("last")

    def test_a_failed_child_is_resumed_and_told_which_of_its_parameters_change(self):
        result = reviewed(self.PARENT, past("first"), dead("sub", child=child()), changed=["n"])
        [choices] = (each.choices for each in result.children)
        assert (choices.changed, choices.outdates_signals, choices.follows_a_rerun, choices.decisions) == (
            ["n"],
            True,
            False,
            [],
        )
        assert (consequences(result), result.letters, result.reset.reopens) == ({}, {"of-sub"}, [])

    def test_one_that_someone_has_resumed_by_itself_is_left_to_that(self):
        result = reviewed(self.PARENT, past("first"), dead("sub", child=child("RUNNING")))
        assert (result.children, result.letters, result.reset.reopens) == ([], {"of-sub"}, [])

    def test_a_rerun_within_a_child_that_succeeded_reopens_it_and_redoes_what_follows(self):
        result = reviewed(self.PARENT, *self.done(), has_succeeded=True, rerun=["sub.each[3].label"])
        assert result.children[0].choices.decisions == [ResumeDecision(verb="rerun", task="each[3].label")]
        assert (result.reset.reopens, result.reset.restarts, result.refused) == (["sub"], ["last"], [])

    def test_a_keep_within_it_changes_nothing(self):
        result = reviewed(self.PARENT, *self.done(), has_succeeded=True, keep=["sub.label"])
        assert (result.children, result.reset.reopens, result.reset.restarts) == ([], [], [])

    def test_a_rerun_within_a_failed_child_redoes_what_went_on_without_it(self):
        result = reviewed(self.PARENT, past("first"), dead("sub", child=child()), past("last"), rerun=["sub.label"])
        assert (result.reset.reopens, result.reset.restarts) == ([], ["last"])

    def test_a_child_that_follows_a_rerun_is_given_up_for_a_new_one(self):
        result = reviewed(self.PARENT, *self.done(), rerun=["first"])
        assert (result.abandoned, result.children, result.reset.restarts) == (["child"], [], ["first", "sub", "last"])

    @pytest.mark.parametrize("named", ["first", "sub"])
    def test_unless_it_has_a_doubt_and_so_must_keep_its_keys(self, named):
        result = reviewed(self.PARENT, *self.done(has_a_doubt=True), rerun=[named])
        assert (result.children[0].choices.follows_a_rerun, result.reset.reopens, result.reset.restarts[-1]) == (
            True,
            ["sub"],
            "last",
        )

    @pytest.mark.parametrize(
        ("had_a_signal", "changed", "is_stale"), [(True, ["other"], True), (True, [], False), (False, ["other"], False)]
    )
    def test_its_approval_does_not_outlast_a_change_of_any_parameter(self, had_a_signal, changed, is_stale):
        assert [*questions(reviewed(self.PARENT, *self.done(had_a_signal=had_a_signal), changed=changed))] == [
            "sub"
        ] * is_stale

    def test_a_parent_passes_that_on(self):
        result = reviewed(flow(wait("w", signal="go")), past("w"), parent={"outdates_signals": True})
        assert questions(result) == {"w": "it waited for a signal under other parameters"}


class TestLoops:
    def done(self, *steps, count=3):
        return looped("each"), *(past(f"each[{index}].{step}") for index in range(count) for step in steps)

    def test_a_rerun_of_one_iteration_reopens_only_that_and_redoes_what_follows_the_loop(self):
        workflow = flow(loop("each", job("x"), count=3), job("last", needs=["each"]))
        result = reviewed(workflow, *self.done("x"), past("last"), rerun=["each[1]"])
        assert (result.reset.restarts, result.reset.reopens, result.reset.rewinds) == (
            ["each[1].x", "last"],
            ["each", "each[1]"],
            [],
        )
        assert result.refused == []

    @pytest.mark.parametrize(
        ("verb", "name", "why"),
        [
            ("rerun", "each[7].x", "the run has no such task"),
            ("skip", "each[0]", "it is an iteration. Name a task in it"),
        ],
    )
    def test_a_decision_that_finds_no_task_is_refused(self, verb, name, why):
        assert refusals(reviewed(flow(loop("each", job("x"), count=3)), *self.done("x"), **{verb: [name]})) == {
            name: why
        }

    @pytest.mark.parametrize(
        ("parallelism", "index", "redone"), [(1, 1, [1, 2]), (2, 1, [1]), ("${{ 1 }}", 1, [1]), (2, 0, [0, 1, 2])]
    )
    def test_later_iterations_are_redone_if_they_began_only_because_until_was_false(self, parallelism, index, redone):
        each = loop("each", job("x"), count=3, parallelism=parallelism, until="${{ steps.x.output }}")
        result = reviewed(flow(each), *self.done("x"), rerun=[f"each[{index}].x"])
        assert (result.reset.restarts, result.reset.rewinds) == (
            [f"each[{n}].x" for n in redone],
            ["each"] * (len(redone) > 1),
        )

    @pytest.mark.parametrize(("decision", "reopens"), [({}, ["each", "each[0]"]), ({"keep": ["each[0]"]}, [])])
    def test_an_iteration_whose_output_reads_a_task_that_is_rerun_is_gone_through_again(self, decision, reopens):
        workflow = flow(job("a"), loop("each", job("x"), count=1, output="${{ steps.a.output }}"))
        assert reviewed(workflow, past("a"), *self.done("x", count=1), rerun=["a"], **decision).reset.reopens == reopens

    @pytest.mark.parametrize("fields", [{"over": "${{ params.n }}"}, {"count": 3, "until": "${{ params.n }}"}])
    def test_a_loop_that_read_a_changed_parameter_is_a_question_although_it_has_failed(self, fields):
        tasks = looped("each", "DEAD"), dead("each[0].x")
        results = [
            reviewed(flow(loop("each", job("x"), **fields)), *tasks, changed=["n"], keep=names)
            for names in ([], ["each"])
        ]
        assert list(map(questions, results)) == [{"each": STALE}, {}]

    @pytest.mark.parametrize(
        ("fields", "starts_over"),
        [
            ({"rerun": ["each"]}, False),
            ({"rerun": ["a"]}, True),
            ({"rerun": ["each"], "changed": ["n"]}, True),
            ({"rerun": ["each"], "repaired": None}, True),
        ],
    )
    def test_a_loop_keeps_the_keys_of_a_doubt_within_it_unless_its_items_may_change(self, fields, starts_over):
        workflow = flow(job("a"), loop("each", job("x"), over=N, needs=["a"]))
        fields |= {"repaired": workflow} if "repaired" in fields else {}
        result = reviewed(workflow, past("a"), looped("each", "DEAD"), in_doubt("each[0].x"), **fields)
        assert ("each" in result.reset.restarts, result.letters) == (starts_over, {"of-each[0].x"})
        assert [each.choices for each in result.undecided] == [["rerun"]] * (fields["rerun"] == ["a"])

    @pytest.mark.parametrize("verb", ["keep", "skip"])
    def test_nothing_can_be_kept_or_skipped_in_a_loop_that_starts_over(self, verb):
        workflow = flow(job("a"), loop("each", job("x"), count=3, needs=["a"]))
        result = reviewed(workflow, past("a"), *self.done("x"), rerun=["a"], **{verb: ["each[0].x"]})
        assert refusals(result) == {"each[0].x": '"each" starts over. To prevent that, keep "each"'}


class TestTasksThatWentOnWithoutAnother:
    @pytest.mark.parametrize(
        ("fields", "status", "asked", "is_stale"),
        [
            ({}, "DEAD", {}, True),
            ({"continueOnFailure": True}, "DEAD", {}, False),
            ({"continueOnFailure": True}, "CANCELLED", {}, True),
            ({}, "DEAD", {"covered": Span("x", "y")}, True),
            ({}, "DEAD", {"has_succeeded": True}, True),
            ({}, "DEAD", {"has_succeeded": True, "covered": Span("x", "y")}, False),
        ],
    )
    def test_one_that_always_joins_is_stale_if_what_had_failed_is_now_to_get_a_result(
        self, fields, status, asked, is_stale
    ):
        workflow = flow(
            job("a", **fields), job("never"), job("b", needs=["never", "a"], join="always"), job("c", needs=["a"])
        )
        result = reviewed(workflow, dead("a") if status == "DEAD" else past("a", status), past("b"), past("c"), **asked)
        assert questions(result) == ({"b": 'it went on without "a", which had not succeeded'} if is_stale else {})

    READER = flow(job("a", continueOnFailure=True), job("b", input="${{ steps.a.output }}"))

    @pytest.mark.parametrize(
        ("first", "reopens"),
        [(dead("a"), ["b"]), (dead("a", "DISCARDED"), []), (past("a", "CANCELLED"), []), (past("a"), [])],
    )
    def test_a_retried_task_is_evaluated_anew_if_it_read_one_that_is_retried_too(self, first, reopens):
        assert reviewed(self.READER, first, dead("b")).reset.reopens == reopens

    def test_its_effects_are_then_a_question(self):
        why = 'its effects were performed without the output of "a", which is retried'
        assert questions(reviewed(self.READER, dead("a"), dead("b", has_effects=True))) == {"b": why}
        assert questions(reviewed(self.READER, dead("a"), past("b", has_effects=True))) == {}

    @pytest.mark.parametrize(("given", "is_reopened"), [(N, True), ("${{ run.name }}", False)])
    def test_so_it_is_through_the_parameters_of_a_group(self, given, is_reopened):
        group = uses("g", "part", {"n": "${{ steps.a.output }}"})
        workflow = flow(job("a", continueOnFailure=True), group, library={"part": flow(job("x", input=given))})
        assert ("g.x" in reviewed(workflow, dead("a"), looped("g", "DEAD"), dead("g.x")).reset.reopens) == is_reopened

    def test_and_a_child_is_told_which_of_its_parameters_that_changes(self):
        given = {"n": "${{ [steps.a.output, steps.ok.output] }}", "m": "${{ steps.ok.output }}"}
        workflow = flow(job("a", continueOnFailure=True), job("ok"), call("sub", "w", given))
        assert reviewed(workflow, dead("a"), past("ok"), dead("sub", child=child())).children[0].choices.changed == [
            "n"
        ]


class TestGroups:
    PART = flow(job("x"), output=N)

    def review(self, given=N, part=PART, status="SUCCEEDED", **asked):
        workflow = flow(
            uses("g", "part", {"n": given}), job("after", input="${{ steps.g.output }}"), library={"part": self.PART}
        )
        asked |= {"repaired": workflow | {"library": {"part": part}}} if part is not self.PART else {}
        return reviewed(workflow, looped("g", status), past("g.x"), past("after"), **asked)

    @pytest.mark.parametrize(
        ("fields", "reopens", "stale"),
        [
            ({}, [], []),
            ({"changed": ["n"]}, ["g"], ["after"]),
            ({"changed": ["n"], "keep": ["g"]}, [], ["after"]),
            ({"changed": ["n"], "given": 1}, [], []),
            ({"part": PART | {"output": 1}}, ["g"], ["after"]),
            ({"part": flow(job("x"), job("new"), output=N)}, ["g"], []),
            ({"part": flow(job("x"), job("new"), output=N), "has_succeeded": True}, [], []),
            ({"changed": ["n"], "status": "DEAD"}, [], ["after"]),
        ],
    )
    def test_one_is_gone_through_again_when_its_output_or_its_steps_change(self, fields, reopens, stale):
        result = self.review(**fields)
        assert (result.reset.reopens, [*questions(result)]) == (reopens, stale)

    def test_one_whose_parameters_could_not_be_evaluated_still_has_its_tasks_and_its_letter(self):
        workflow = flow(uses("g", "part"), library={"part": self.PART})
        result = reviewed(workflow, dead("g"), in_doubt("g.x"))
        assert (result.letters, [*questions(result)]) == ({"of-g", "of-g.x"}, ["g.x"])


class TestFinally:
    TIDY = flow(job("a"), **finally_(job("tidy")))
    REFUND = job("refund", input="${{ steps.charge.output }}", sideEffects=True, **when("run.status == 'FAILED'"))
    ORDER = flow(job("charge", sideEffects=True), job("ship"), call("sub", "w"), **finally_(REFUND))

    def test_it_runs_anew_after_a_failure_unless_it_is_kept(self):
        results = [reviewed(self.TIDY, dead("a"), past("tidy"), keep=names) for names in ([], ["tidy"])]
        assert [(each.reset.restarts, each.redoes_steps) for each in results] == [(["tidy"], False), ([], False)]
        assert (consequences(results[0])["tidy"][0], results[0].sets_aside) == ("finally", True)

    def test_a_parents_keep_does_not_spare_it(self):
        assert reviewed(self.TIDY, dead("a"), past("tidy"), keep=[""], parent={}).reset.restarts == ["tidy"]

    @pytest.mark.parametrize(("rerun", "restarts"), [([], []), (["a"], ["a", "tidy"])])
    def test_after_a_success_it_runs_anew_only_if_a_step_does(self, rerun, restarts):
        assert reviewed(self.TIDY, past("a"), past("tidy"), has_succeeded=True, rerun=rerun).reset.restarts == restarts

    def test_a_doubt_in_it_keeps_its_keys_unless_what_it_read_is_redone(self):
        tasks = past("charge"), dead("ship"), in_doubt("refund")
        same, anew = (
            reviewed(self.ORDER, *tasks, rerun=[name], keep=["charge"] * (name == "ship"))
            for name in ("ship", "charge")
        )
        assert (same.reset.reopens, same.reset.restarts, anew.reset.restarts) == (["refund"], [], ["charge", "refund"])
        assert [each.choices for each in (*same.undecided, *anew.undecided)] == [["skip", "rerun"]] * 2

    def test_a_skip_in_it_does_not_spare_it_for_work_that_is_done_anew(self):
        result = reviewed(self.ORDER, past("charge"), in_doubt("refund"), rerun=["charge"], skip=["refund"])
        assert (result.skip, result.undecided, consequences(result)["refund"][0]) == ({}, [], "finally")

    def test_a_loop_in_it_starts_over_whatever_is_in_doubt_within(self):
        workflow = flow(job("a"), **finally_(loop("each", job("x"), count=1)))
        result = reviewed(workflow, dead("a"), looped("each", "DEAD"), in_doubt("each[0].x"), skip=["each[0].x"])
        assert (result.reset.restarts, result.refused, result.undecided) == (["each"], [], [])

    @pytest.mark.parametrize(
        ("asked", "is_stale"),
        [
            ({}, True),
            ({"covered": Span("x", "y")}, True),
            ({"has_succeeded": True}, True),
            ({"has_succeeded": True, "covered": Span("x", "y")}, False),
            ({"has_succeeded": True, "covered": Span("x", "y"), "keep": ["ship"]}, False),
            ({"has_succeeded": True, "covered": Span("x", "y"), "rerun": ["ship", "refund"]}, True),
        ],
    )
    def test_what_it_took_back_is_a_question_if_any_step_goes_on(self, asked, is_stale):
        result = reviewed(self.ORDER, past("charge"), dead("ship"), past("refund"), **asked)
        assert questions(result) == ({"charge": '"refund" in finally may have taken its work back'} if is_stale else {})

    def test_a_doubt_says_so_if_finally_may_have_taken_it_back(self):
        why = questions(reviewed(self.ORDER, in_doubt("charge", error="no answer."), past("refund")))["charge"]
        assert why == 'no answer. If it did happen, "refund" in finally may have taken its work back'

    def test_retrying_its_letter_finishes_only_finally_and_puts_the_children_off(self):
        tasks = past("charge"), dead("ship"), dead("sub", child=child()), dead("refund")
        result = reviewed(self.ORDER, *tasks, letter="of-refund")
        assert (result.finishes, result.letters, result.reset.restarts, result.problems) == (
            "finally",
            {"of-refund"},
            [],
            [],
        )
        assert [each.is_put_off for each in result.children] == [True]

    def test_a_parents_resume_always_goes_forward(self):
        assert reviewed(self.ORDER, dead("ship"), dead("refund"), rerun=["refund"], parent={}).finishes is None

    @pytest.mark.parametrize(("rerun", "is_refused"), [(["charge", "refund"], True), (["charge"], False)])
    def test_a_charge_is_not_redone_in_the_resume_that_names_its_failed_refund(self, rerun, is_refused):
        assert bool(reviewed(self.ORDER, past("charge"), dead("refund"), rerun=rerun).problems) == is_refused


class TestSignalsThatCameEarly:
    WORKFLOW = flow(
        job("a"),
        value("v", 1, needs=["a"]),
        wait("w", signal="go", needs=["v"]),
        job("other"),
        **finally_(wait("last", signal="go")),
    )

    @pytest.mark.parametrize(
        ("asked", "is_dropped", "is_asked"),
        [
            ({}, False, False),
            ({"rerun": ["other"]}, False, False),
            ({"rerun": ["a"]}, True, False),
            ({"rerun": ["a"], "keep": ["w"]}, False, False),
            ({"rerun": ["w"]}, True, False),
            ({"changed": ["n"]}, False, True),
            ({"changed": ["n"], "keep": ["w"]}, False, False),
            ({"rerun": [""], "parent": {}}, False, False),
            ({"rerun": [""], "parent": {"outdates_signals": True}}, True, False),
        ],
    )
    def test_one_was_sent_for_the_earlier_work(self, asked, is_dropped, is_asked):
        tasks = past("a"), unreached("v"), unreached("w"), past("other")
        result = reviewed(self.WORKFLOW, *tasks, facts={"signals": {"go"}}, **asked)
        assert (result.reset.signals, [*questions(result)]) == (["go"] * is_dropped, ["w"] * is_asked)
        assert consequences(result).get("w") == (("rerun", 'it needs the signal "go" anew') if is_dropped else None)

    def test_one_that_a_wait_has_taken_goes_with_that_wait(self):
        tasks = past("a"), past("v"), past("w", signal="go")
        stale, rerun = (
            reviewed(self.WORKFLOW, *tasks, facts={"signals": {"go"}}, **each)
            for each in ({"changed": ["n"]}, {"rerun": ["w"]})
        )
        assert (len(stale.undecided), rerun.reset.signals, len(rerun.consequences)) == (1, ["go"], 1)


class TestRepairs:
    PAY = job("pay", sideEffects=True)

    @pytest.mark.parametrize(
        ("steps", "asked", "is_refused"),
        [
            ([job("renamed")], {}, True),
            ([loop("renamed", value("v", 1), count=1)], {}, True),
            ([value("only-a-value", 1)], {}, False),
            ([job("renamed")], {"rerun": ["pay"]}, False),
            ([job("renamed")], {"rerun": ["first"]}, False),
            ([], {}, False),
            ([PAY, job("more")], {}, False),
        ],
    )
    def test_a_side_effect_may_not_come_back_under_another_name(self, steps, asked, is_refused):
        kept = job("first"), loop("each", job("x"), count=1)
        result = reviewed(
            flow(*kept, self.PAY | {"needs": ["first"]}),
            past("first"),
            past("pay"),
            repaired=flow(*kept, *steps),
            **asked,
        )
        assert ["If that is its new name" in each for each in result.problems] == [True] * is_refused

    @pytest.mark.parametrize(("callee", "problems"), [("w", 0), ("other", 1)])
    def test_a_failed_child_with_a_side_effect_may_not_be_left_for_another_workflow(self, callee, problems):
        task = dead("sub", child=child(had_a_side_effect=True))
        assert len(reviewed(flow(call("sub", "w")), task, repaired=flow(call("sub", callee))).problems) == problems

    @pytest.mark.parametrize(("task", "problems"), [(looped("g", "DEAD"), 1), (unreached("g"), 0)])
    def test_a_loop_that_has_begun_may_not_become_a_group(self, task, problems):
        repaired = flow(uses("g", "part"), library={"part": flow(job("x"))})
        assert len(reviewed(flow(loop("g", job("x"), count=1)), task, repaired=repaired).problems) == problems


@pytest.mark.parametrize("flag", ["follows_a_rerun", "follows_an_undo"])
def test_a_child_that_is_done_anew_drops_a_signal_that_came_early(flag):
    workflow = flow(job("a"), wait("w", signal="go", needs=["a"]))
    assert reviewed(workflow, unreached("a"), facts={"signals": {"go"}}, parent={flag: True}).reset.signals == ["go"]


@pytest.mark.parametrize(
    ("task", "step"),
    [
        (past("a", "DEAD", has_effects=True), job("a")),
        (past("a", "DEAD", child=child()), call("a", "w")),
        (past("a[0].x", child=child("SUCCEEDED")), loop("a", call("x", "w"), count=1)),
        (past("a"), value("a", 1)),
    ],
)
def test_finally_may_have_taken_back_the_work_of_any_task_that_did_some(task, step):
    assert Staleness(history(flow(step), task), (), {"a": "refund"}, None, outdates_signals=False).of(task)

import pytest

from perdure.core.decisions.queries import Earlier
from perdure.core.model import events as e
from perdure.core.model.projection import Iteration, Task
from perdure.core.model.records import Ending, Progress, Reset, Resumption
from perdure.core.model.statuses import RunPhase, TaskStatus
from tests.support.builders import fail, finally_, flow, job, loop, uses, when
from tests.support.decisions import PureRun

FAILED = Ending(phase=RunPhase.FAILED, reason="it had failed", runs=["old"])


def was(name, status="SUCCEEDED", *, is_retried=False, run_succeeded=False, **fields):
    own = {"payload_seq": 2, "output_seq": 3 if status == "SUCCEEDED" else None} | fields
    return Earlier(Task(name, 0, status=TaskStatus(status), **own), "old", run_succeeded, is_retried)


def iteration(name, loop_name, index, status, *, is_retried=False):
    return Earlier(Iteration(name, loop_name, index, RunPhase(status)), "old", True, is_retried)


def resumed(workflow, *earlier, reset=None, **fields):
    own = {"skip": {}, "reevaluates": False, "follows_a_success": False} | fields
    return PureRun(
        workflow, earlier=earlier, resumes=Resumption(run="old", lineage=["old"], resets=[Reset(**reset or {})], **own)
    )


def input_of(run, task):
    return next(each.payload.input for each in run.all(e.TaskScheduled) if each.task == task)


def test_a_finished_task_is_taken_over_whole():
    run = resumed(
        flow(job("a"), job("b", continueOnFailure=True)),
        was("a", actor="ann"),
        was("b", "DEAD", error="no", failure_seq=4),
    )
    assert (run["a"].actor, run["b"].error, run["b"].failure_seq, run.phase) == ("ann", "no", 4, "SUCCEEDED")


def test_a_dead_task_whose_letter_is_not_retried_fails_the_run_and_says_what_to_do():
    assert 'task "a" stays dead, as its dead letter was not retried' in resumed(flow(job("a")), was("a", "DEAD")).error


@pytest.mark.parametrize(
    ("fields", "given"), [({}, "as it was"), ({"reevaluates": True}, "anew"), ({"reset": {"reopens": ["a"]}}, "anew")]
)
def test_a_retried_task_keeps_its_payload_unless_something_has_changed(fields, given):
    run = resumed(flow(job("a", input="anew")), was("a", "DEAD", is_retried=True, error="no", failure_seq=4), **fields)
    assert (input_of(run, "a"), run["a"].error, run["a"].failure_seq) == (given, None, None)


def test_a_task_that_had_begun_is_not_skipped_after_all():
    assert resumed(flow(job("a", **when("false"))), was("a", "CANCELLED")).ready() == ["a"]


def test_a_task_that_died_before_it_had_a_payload_inherits_nothing():
    assert resumed(flow(job("a")), was("a", "DEAD", is_retried=True, payload_seq=None)).all(e.TaskInherited) == []


@pytest.mark.parametrize(("status", "is_assumed"), [("DEAD", True), ("SUCCEEDED", False)])
def test_a_skip_gives_its_output_only_to_a_task_that_has_none(status, is_assumed):
    assert bool(resumed(flow(job("a")), was("a", status), skip={"a": 1}).all(e.TaskAssumed)) == is_assumed


@pytest.mark.parametrize(
    ("status", "fields", "is_asked"), [("DEAD", {}, True), ("SKIPPED", {}, False), ("DEAD", {"ending": FAILED}, False)]
)
def test_a_fail_step_that_was_reached_is_asked_again_by_a_resume_that_goes_forward(status, fields, is_asked):
    run = resumed(flow(fail("refuse", "no")), was("refuse", status, payload_seq=None), **fields)
    assert bool(run.all(e.FailReached)) == is_asked


def test_a_task_waits_for_one_that_is_done_again_although_the_one_between_them_is_kept():
    workflow = flow(job("charge"), job("mail", needs=["charge"]), job("ship", needs=["mail"]))
    run = resumed(workflow, was("charge"), was("mail"), reset={"restarts": ["charge"]})
    assert run.work_off() == ["charge", "ship"]


def test_under_fail_fast_false_it_is_held_back_when_that_one_fails():
    workflow = flow(job("charge"), job("mail", needs=["charge"]), job("ship", needs=["mail"]), failFast=False)
    run = resumed(workflow, was("charge"), was("mail"), reset={"restarts": ["charge"]})
    run.fail("charge")
    assert run["ship"].status == "CANCELLED"


def test_after_a_success_a_new_step_runs_only_for_a_task_that_is_done_again():
    steps = job("first"), job("needed", needs=["first"]), job("retried", needs=["needed"]), job("rerun"), job("other")
    earlier = was("retried", "DEAD", is_retried=True), was("rerun")
    run = resumed(flow(*steps), *earlier, reset={"restarts": ["rerun"]}, follows_a_success=True)
    assert (sorted(run.work_off()), run["other"].is_passed_over) == (["first", "needed", "rerun", "retried"], True)


@pytest.mark.parametrize(
    ("status", "follows_a_success", "played"),
    [("SUCCEEDED", True, ["g.old"]), ("FAILED", True, ["g.old", "g.new"]), ("SUCCEEDED", False, ["g.old", "g.new"])],
)
def test_the_same_holds_in_a_group_that_had_succeeded(status, follows_a_success, played):
    workflow = flow(uses("g", "part"), library={"part": flow(job("old"), job("new"))})
    earlier = was("g", payload_seq=None), iteration("g[]", "g", -1, status), was("g.old", "DEAD", is_retried=True)
    assert (
        resumed(workflow, *earlier, reset={"reopens": ["g"]}, follows_a_success=follows_a_success).work_off() == played
    )


@pytest.mark.parametrize(
    ("status", "played"), [("SUCCEEDED", ["each[0].old"]), ("FAILED", ["each[0].old", "each[0].new"])]
)
def test_and_in_an_iteration_that_had(status, played):
    earlier = iteration("each[0]", "each", 0, status, is_retried=True), was("each[0].old", "DEAD", is_retried=True)
    assert resumed(flow(loop("each", job("old"), job("new"), count=1)), *earlier).work_off() == played


def test_a_resume_that_only_finishes_finally_runs_no_step_and_keeps_what_finally_had_done():
    workflow = flow(job("bad"), job("never"), **finally_(job("done"), job("left")))
    run = resumed(workflow, was("bad", "CANCELLED"), was("done"), was("left", "DEAD", is_retried=True), ending=FAILED)
    assert (run.work_off(), run["bad"].source, run.error) == (["left"], None, "it had failed")


def test_such_a_resume_of_a_cancelled_run_lets_its_workers_finish_and_ends_as_cancelled():
    ending = Ending(phase=RunPhase.CANCELLED, reason="on request", runs=["old"])
    run = resumed(flow(job("a")), ending=ending)
    assert (run.phase, run.error, run.last(e.RunCancelRequested).lets_workers_finish) == (
        "CANCELLED",
        "cancelled on request",
        True,
    )


STOPPED = Progress(size=2, max_failures=0, begun=1, is_stopped=True)


@pytest.mark.parametrize(("rewinds", "count"), [([], 1), (["each"], 2)])
def test_a_loop_that_its_until_had_stopped_goes_further_only_if_that_is_asked_again(rewinds, count):
    run = resumed(
        flow(loop("each", job("x"), count=9)),
        was("each", progress=STOPPED),
        reset={"reopens": ["each"], "rewinds": rewinds},
    )
    assert len(run.work_off()) == count


@pytest.mark.parametrize(("run_succeeded", "goes_on"), [(False, True), (True, False)])
def test_a_dead_loop_goes_on_without_a_letter_only_if_it_may_have_failed_its_run(run_succeeded, goes_on):
    each = was(
        "each", "DEAD", progress=Progress(size=2, max_failures=0, begun=1, failed=1), run_succeeded=run_succeeded
    )
    assert bool(resumed(flow(loop("each", job("x"), count=2, continueOnFailure=True)), each).ready()) == goes_on


@pytest.mark.parametrize("fields", [{"reevaluates": True}, {"reset": {"reopens": ["a"]}}])
def test_an_output_that_may_rest_on_effects_for_other_inputs_is_not_cached(fields):
    workflow = flow(job("a", cache={}))
    assert (bool(resumed(workflow)["a"].cache_key), resumed(workflow, **fields)["a"].cache_key) == (True, None)

"""What undos mean for a resume: when they are all that goes on, and what may be done again unasked after them."""

import functools
import itertools
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence

from perdure.core.model.names import UNDO, is_undo, iterations_around, step_path
from perdure.core.model.plan import Plan
from perdure.core.model.records import Ending, ResumeDecision
from perdure.core.model.statuses import LetterStatus, RunPhase, TaskStatus
from perdure.core.resume.changes import Change, Place
from perdure.core.resume.decisions import Decisions
from perdure.core.resume.history import History, PastTask
from perdure.core.resume.requests import Review


def are_named(history: History, decisions: Sequence[ResumeDecision], letter: str | None) -> bool:
    """Whoever retries a refund wants the order taken back, and must not get it shipped."""
    letters = {undo.letter.id for undo in history.undos.values() if undo.letter}
    return any(is_undo(each.task) for each in decisions) or letter in letters


def ending_of(history: History) -> Ending:
    """For a resume that only finishes the undos. In a run that has succeeded, they are of tolerated iterations."""
    return history.ending or Ending(phase=RunPhase.SUCCEEDED, runs=history.heads)


def due_by_a_skip(history: History, skipped: Iterable[str]) -> Iterator[str]:
    """The undos that become due because a person says that these tasks did happen."""
    return (task + UNDO for task in skipped if has_an_unbegun_undo(history, task))


def has_an_unbegun_undo(history: History, task: str) -> bool:
    return not is_undo(task) and history.plan.undo_of(task) is not None and task not in history.undos


def go_forward(history: History, review: Review, left_undone: Collection[str]) -> list[str]:
    """Refuses the resume if an undo on its way has not finished. `left_undone` are the iterations that it passes.

    Returns the undos that begin anew, since they are due again should the run fail again.
    """
    touched = [
        undo
        for undo in history.undos.values()
        if review.sets_aside or not any(name in left_undone for name in iterations_around(undo.name))
    ]
    review.problems += itertools.islice(_check_finished(touched), 1)
    return [undo.name for undo in touched if undo.status is not TaskStatus.SUCCEEDED]


def why_restarted(history: History, place: Place, task: PastTask) -> str:
    if history.is_undone(task):
        return "it was undone"
    if place.decisions.verb == "rerun":
        return "it is named"
    return f"it depends on a task that {'was undone' if place.upstream is Change.UNDONE else 'is rerun'}"


def calls_for_a_redo(history: History, place: Place, task: PastTask) -> bool:
    """Whether the task was undone, and a resume that goes forward does it again for that."""
    is_given_up = task.is_discarded and place.decisions.verb != "rerun"
    return history.is_undone(task) and not is_given_up


def why_not_skip(history: History, task: PastTask) -> str | None:
    if history.is_undone(task):
        return "it was undone, so it has to be done again"
    if task.status in (TaskStatus.DEAD, TaskStatus.CANCELLED) and _has_undone_work(history, task):
        return "work in it was undone, and has to be done again. Skip only the tasks in it that did happen"
    return None


def _check_finished(undos: Iterable[PastTask]) -> Iterator[str]:
    """Why a resume that goes forward is refused."""
    for undo in undos:
        if (letter := undo.letter) and letter.status is LetterStatus.PENDING:
            yield f'"{undo.name}" has not finished. Retry dead letter {letter.id} first, which only finishes the undos'
        elif letter and letter.status is LetterStatus.REQUEUED:
            yield f'"{undo.name}" was retried as run "{letter.requeued_as}". Resume that run instead'


def check_repair(history: History, new: Plan) -> Iterator[str]:
    """Why a resume that only finishes the undos is refused. Later ones would not know that the task was undone."""
    for undo in history.undos.values():
        if step_path(undo.name) not in new.steps:
            yield f'the Workflow no longer has "{step_path(undo.name)}". Put it back. To get past it, skip it'


def why_outdated(history: History, place: Place, task: PastTask) -> str | None:
    """Why the task is stale for following one that was undone. A loop or a child leaves that to its own tasks."""
    if place.upstream is not Change.UNDONE or not stands(history, task):
        return None
    if task.is_a_started_loop:
        return (
            "its items come from work that was undone, and side effects in it stand"
            if place.reads_what_is_redone and not place.step.group
            else None
        )
    return "its side effect stands, and it follows a task that was undone" if place.step.kind != "workflow" else None


def why_in_question(history: History, task: PastTask) -> str | None:
    """Why the task is stale, if its undo began and was given up."""
    undo = history.undos.get(task.name)
    is_given_up = undo and undo.has_begun and undo.status in (TaskStatus.DEAD, TaskStatus.CANCELLED)
    return "its undo began and did not finish" if is_given_up else None


def stands(history: History, task: PastTask) -> bool:
    """Whether doing the task again could repeat something. A message counts, since nobody wants it twice."""
    step = history.step_of(task)
    if history.is_undone(task):
        return False
    if step.loop:
        members = (each for each in history.within(task) if each is not task)
        return _has_an_undo(history, task) or any(
            each.is_in_doubt or (not each.is_a_started_loop and stands(history, each)) for each in members
        )
    if task.children or _has_an_undo(history, task):
        return True
    if step.worker is None:
        return False
    has_acted = step.worker.side_effects and task.status is TaskStatus.SUCCEEDED
    return has_acted or (task.has_effects and (step.worker.may_compensate or step.worker.side_effects))


def _has_undone_work(history: History, task: PastTask) -> bool:
    """Of a loop or a `workflow` step. An undo is left out, since a `skip` settles one that was done by hand."""
    return not is_undo(task.name) and any(
        history.is_undone(each) or (each.child and each.child.has_undone_work and not history.step_of(each).worker)
        for each in history.within(task)
    )


def _has_an_undo(history: History, task: PastTask) -> bool:
    """Its author says by this that its success changes something."""
    undo = history.plan.undo_of(task.name)
    return undo is not None and not undo.loop and task.status is TaskStatus.SUCCEEDED


class ToleratedIterations:
    """Of one loop. An iteration that a successful run has taken back is done again only for the sake of a retry."""

    def __init__(self, history: History, loop: PastTask, goes_on: Callable[[PastTask], bool]) -> None:
        self._history = history
        self._loop = loop
        self._goes_on = goes_on

    def stays_undone(self, iteration: str, decisions: Decisions) -> bool:
        status = self._history.tolerated.get(iteration)
        if status is None or self._history.is_in_a_tolerated_iteration(self._loop.name):
            return False
        if decisions.verb == "rerun" or any(each.verb != "keep" for each, _ in decisions.below):
            return False
        if status is RunPhase.CANCELLED:
            return not self._is_the_loop_retried
        return not self._has_a_retry(self._history.members(iteration))

    @functools.cached_property
    def _is_the_loop_retried(self) -> bool:
        return self._has_a_retry([self._loop])

    def _has_a_retry(self, tasks: Iterable[PastTask]) -> bool:
        return any(each.letter and self._goes_on(each) for task in tasks for each in self._history.within(task))

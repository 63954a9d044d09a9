"""Holds a person's decisions against the history of a run, and works out what a resume of it does.

`walk` chooses for each task, and `draft` records that. This module has what concerns the resume as a whole: whether it
goes forward at all, the undos, the signals that came early, and why it may be refused.
"""

import functools
import itertools
from collections.abc import Iterator, Mapping

from perdure.core.model.names import UNDO, forward, is_undo
from perdure.core.model.records import Reset
from perdure.core.model.statuses import Stage, TaskStatus
from perdure.core.resume import compensation, repairs, undos
from perdure.core.resume.changes import Change, Place
from perdure.core.resume.decisions import Decisions
from perdure.core.resume.draft import Draft, goes_on
from perdure.core.resume.history import History, PastTask
from perdure.core.resume.requests import Request, Review
from perdure.core.resume.staleness import Staleness
from perdure.core.resume.walk import Walk


def review(history: History, request: Request) -> Review:
    return _Reviewer(history, request).review()


def _blank_review(history: History, request: Request) -> Review:
    """It says only whether the resume goes forward, or finishes the undos or `finally`."""
    decisions = request.choices.decisions
    if request.is_for_a_parent:
        return Review()
    if undos.are_named(history, decisions, request.letter):
        return Review(ending=undos.ending_of(history), finishes=Stage.UNDO)
    if history.ending and compensation.is_only_about_finally(history, decisions, request.letter):
        return Review(ending=history.ending, finishes=Stage.FINALLY)
    return Review()


def _works_on_steps(history: History, request: Request, result: Review) -> bool:
    """If only `finally` is left to do, then what it has taken back is of no concern."""
    if result.finishes is Stage.UNDO:
        return False
    named = [each.task.partition(".")[0] for each in request.choices.decisions if each.verb == "rerun" and each.task]
    retried = (task.name for task in history.tasks.values() if task.letter and goes_on(history, request, result, task))
    is_in_steps = any(not history.plan.step_of(task).is_in_finally for task in (*named, *retried))
    has_failed = history.heads[0] in history.failed_runs and not result.ending
    return is_in_steps or has_failed or request.choices.follows_a_rerun


class _Reviewer:
    def __init__(self, history: History, request: Request) -> None:
        self._history = history
        self._request = request
        self._result = result = _blank_review(history, request)
        compensated = compensation.compensations(history) if _works_on_steps(history, request, result) else {}
        self._staleness = Staleness(
            history, request.changed, compensated, request.repaired, outdates_signals=request.choices.outdates_signals
        )
        self._draft = Draft(history, request, self._staleness, result)
        self._walk = Walk(history, request, self._staleness, self._draft)

    def review(self) -> Review:
        result, steps, choices = self._result, self._history.plan.steps, self._request.choices
        decisions, paths = Decisions.of(choices.decisions), self._history.plan.paths_in("")
        floor = Change.RERUN if choices.follows_a_rerun else Change.NONE
        floor |= Change.UNDONE if choices.follows_an_undo else Change.NONE
        changes = self._walk.scope("", [path for path in paths if not steps[path].is_in_finally], decisions, {}, floor)
        result.redoes_steps = any(changes.values())
        renewed = {step: Change.RERUN for step, change in changes.items() if change & Change.RENEWED}
        self._walk.scope("", [path for path in paths if steps[path].is_in_finally], decisions, renewed, Change.NONE)
        result.sets_aside = result.redoes_steps or not all(
            map(self._history.is_in_a_tolerated_iteration, self._draft.restarts)
        )
        self._review_undos(decisions)
        self._note_outcomes_that_recur()
        self._review_early_signals(decisions, renewed)
        result.problems += self._problems()
        self._refuse_decisions_without_effect()
        result.reset = Reset(
            restarts=[*self._draft.restarts],
            reopens=[*self._draft.reopens],
            rewinds=self._draft.rewinds,
            signals=sorted(self._draft.signals),
            workspace=result.redoes_steps and self._restarts_all_that_may_have_left_files(),
        )
        return result

    def _refuse_decisions_without_effect(self) -> None:
        for each in self._request.choices.decisions:
            is_exact = each.verb == "skip" or "[" in each.task or is_undo(each.task)
            if self._result.finishes is Stage.UNDO and each.verb == "rerun" and not is_undo(each.task):
                self._result.refused.append(
                    (each, "this resume only finishes the undos. Go forward once they are done")
                )
            elif is_exact and (each.verb, each.task) not in self._draft.applied:
                self._result.refused.append(
                    (each, self._draft.refusal_reasons.get(each.task, "the run has no such task"))
                )

    def _problems(self) -> Iterator[str]:
        history, request, restarted = self._history, self._request, self._draft.restarted()
        if request.repaired:
            standing = [
                task
                for task in history.tasks.values()
                if task.name not in self._walk.named_in_rerun and not restarted.is_restarted(task.name)
            ]
            yield from itertools.islice(repairs.check_repair(history, request.repaired, standing), 1)
        if request.repaired and self._result.ending:
            yield from itertools.islice(undos.check_repair(history, request.repaired), 1)
        if history.ending and not self._result.ending:
            yield from compensation.check_unfinished(history, request.choices.decisions, request.letter, restarted)

    def _note_outcomes_that_recur(self) -> None:
        history = self._history
        for task in () if self._result.ending or self._result.redoes_steps else history.members(""):
            if history.step_of(task).kind == "fail" and task.status is TaskStatus.DEAD:
                self._draft.note(task.name, "retry", "to get another outcome, rerun what has led to it")

    def _review_undos(self, decisions: Decisions) -> None:
        history, result = self._history, self._result
        if result.ending:
            for undo in history.undos.values():
                self._finish(
                    Place(undo.name, history.step_of(undo), decisions.at_task(undo.name), {}, Change.NONE), undo
                )
            for task in result.skip:
                self._draft.mark_applied(
                    each for each in decisions.at_task(task + UNDO).arrived if each.verb == "rerun"
                )
            for name in undos.due_by_a_skip(history, result.skip):
                self._draft.note(name, "new", "its task did happen")
            return
        self._draft.restarts |= dict.fromkeys(undos.go_forward(history, result, self._walk.left_undone))

    def _finish(self, place: Place, undo: PastTask) -> None:
        """An undo goes on as any dead task does. One that has succeeded never runs again."""
        decisions = place.decisions
        if decisions.verb == "skip" and self._draft.skip(place, undo):
            return
        if undo.has_a_result:
            self._draft.refusal_reasons |= {each.task: f"it is {undo.status} already" for each in decisions.arrived}
            return
        self._draft.mark_applied(each for each in decisions.arrived if each.verb != "skip")
        goes_on = self._draft.goes_on(undo)
        if undo.is_unreached and goes_on:
            self._draft.note(undo.name, "new", "it was held back")
        if undo.is_unreached or not (goes_on or decisions.verb == "rerun"):
            return
        if undo.child:
            self._draft.visit(place, undo, follows_a_rerun=False)
        if undo.is_in_doubt:
            self._draft.ask_about_doubt(place, undo)
        # Its stored payload has a null where the `skip` of its task now gives an output.
        self._draft.retry(place, undo, is_reopened=not goes_on or forward(undo.name) in self._result.skip)

    def _review_early_signals(self, decisions: Decisions, renewed: Mapping[str, Change]) -> None:
        """A signal that no wait has taken yet was sent for the earlier work, just as one that has been taken."""
        history = self._history
        taken = {task.signal for task in history.tasks.values() if task.status is TaskStatus.SUCCEEDED}
        for signal in sorted(history.signals - taken - self._draft.signals):
            for path, step in history.plan.steps.items():
                if step.stage is not Stage.STEPS or not step.may_await(signal):
                    continue
                own = functools.reduce(Decisions.at, path.split("."), decisions)
                is_named = own.verb == "rerun" and (self._staleness.outdates_signals or not own.is_a_fallback)
                follows = (
                    self._request.choices.follows_a_rerun
                    or self._request.choices.follows_an_undo
                    or renewed.keys() & history.plan.steps[path.partition(".")[0]].mentions
                    or any(f"{path}.".startswith(f"{other}.") for other in self._walk.unreached_after_a_rerun)
                )
                if is_named or (follows and own.verb != "keep"):
                    self._draft.signals.add(signal)
                    self._draft.note(path, "rerun", f'it needs the signal "{signal}" anew')
                else:
                    why = f'its signal "{signal}" came under other parameters'
                    self._draft.ask_if(self._staleness.outdates_signals and own.verb != "keep", path, why)

    def _restarts_all_that_may_have_left_files(self) -> bool:
        history, lineage = self._history, self._draft.restarted()
        return all(
            lineage.is_restarted(task.name)
            for task in history.tasks.values()
            if task.has_begun and (worker := history.step_of(task).worker) and worker.runs_user_code
        )

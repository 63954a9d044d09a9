"""Goes through a run's tasks in the order of their dependencies, and chooses what a resume does with each.

| The task | Without a decision | With `rerun`, or after a task that is rerun |
|---|---|---|
| Has a result | Is inherited, or is a question if stale | Restarts, with fresh effects and keys |
| Is in doubt | Is a question | Reopens, with its keys. It must be named itself |
| Is dead | Is retried with its keys, if the resume takes its letter | Restarts if it is stale or follows another |
| Was undone | Restarts, as do those after it. Each whose side effect stands is a question | Restarts |

`keep` and `skip` end the spread of a rerun, but not that of an undo. A child run is reviewed by itself, with the
decisions that reach into it.
"""

import functools
from collections.abc import Mapping, Sequence

from perdure.core.model.names import iteration_name, step_path, task_name
from perdure.core.model.statuses import TaskStatus
from perdure.core.resume import undos
from perdure.core.resume.changes import Change, Place, all_of
from perdure.core.resume.decisions import Decisions
from perdure.core.resume.draft import Draft
from perdure.core.resume.history import History, PastTask
from perdure.core.resume.requests import Request
from perdure.core.resume.staleness import Staleness, why_premature
from perdure.expressions.templates import steps_read


class Walk:
    def __init__(self, history: History, request: Request, staleness: Staleness, draft: Draft) -> None:
        self._history = history
        self._request = request
        self._staleness = staleness
        self._draft = draft
        self._result = draft.result
        self._steps_in = functools.cache(history.plan.paths_in)
        self.left_undone: set[str] = set()
        """The tolerated iterations that were undone, and are not done again."""
        self.named_in_rerun: set[str] = set()
        self.unreached_after_a_rerun: set[str] = set()
        """The paths of steps."""

    def scope(
        self, scope: str, paths: Sequence[str], decisions: Decisions, outer: Mapping[str, Change], floor: Change
    ) -> dict[str, Change]:
        """Returns `outer` with the changes of these steps."""
        changes = dict(outer)
        for step in map(self._history.plan.steps.__getitem__, paths):
            needed, name = step.mentions if step.is_in_finally else [need.step for need in step.needs], step.name
            upstream = floor | all_of(changes.get(other, Change.NONE) for other in needed)
            place = Place(task_name(scope, name), step, decisions.at(name), changes, upstream)
            changes[name] = self._task(place) | self._passing_through(place)
        return changes

    def _passing_through(self, place: Place) -> Change:
        """What reaches those behind the task though it stays as it is. A kept mail must not spare the wait after it."""
        task = self._history.tasks.get(place.name)
        is_given_up = task and task.is_discarded and place.decisions.verb not in ("keep", "skip")
        return place.upstream & (Change.RENEWED if is_given_up else Change.UNDONE)

    def _task(self, place: Place) -> Change:
        task, decisions, verb = self._history.tasks.get(place.name), place.decisions, place.decisions.verb
        if task:
            self._draft.mark_applied(each for each in decisions.arrived if each.verb != "skip")
        if task and verb == "skip" and self._draft.skip(place, task):
            return Change.NONE
        if task and not self._result.ending and undos.calls_for_a_redo(self._history, place, task):
            return self._redo(place, task)
        upstream = self._upstream(place, task)
        if task is None or task.is_unreached:
            if upstream & Change.RENEWED:
                self.unreached_after_a_rerun.add(step_path(place.name))
            return upstream
        goes_on, stale = self._draft.goes_on(task), self._why_stale(place, task)
        if verb == "keep" and (stale or place.upstream != upstream):
            self._result.vouched_for[task.name] = verb
        after_an_undo = place.upstream & Change.UNDONE if goes_on or upstream else Change.NONE
        if upstream is Change.UNDONE and undos.stands(self._history, task):
            upstream = Change.NONE
        is_named = verb == "rerun" and bool(not decisions.is_a_fallback or stale or task.is_in_doubt or task.child)
        if is_named and not decisions.is_a_fallback:
            self.named_in_rerun.add(task.name)
        is_whole = task.status in (TaskStatus.SUCCEEDED, TaskStatus.SKIPPED) or task.is_a_started_loop
        is_afresh = self._runs_afresh(place, task)
        is_asked_for = is_named and bool(stale or (is_whole and not decisions.is_a_fallback))
        is_redone = bool(upstream or is_asked_for)
        renewal = Change.UNDONE if upstream is Change.UNDONE and not is_asked_for else Change.RERUN
        if (is_redone or is_afresh) and self._starts_over(place, task, upstream):
            self._draft.restart(place, task, is_shown=is_redone)
            return renewal if is_redone else Change.NONE
        if task.is_a_started_loop:
            self._draft.ask_if(stale and verb != "keep", task.name, stale)
            self._renew_group(place, task, after_an_undo)
            return self._loop(place, task, after_an_undo)
        reaches_in = any(each.verb == "rerun" for each, _ in decisions.below)
        is_named = is_named and (not task.has_a_result or is_redone)
        is_wanted = is_named or is_redone or is_afresh or bool(task.child and (reaches_in or after_an_undo))
        if task.child and (is_wanted or (goes_on and not task.has_a_result)):
            self._draft.visit(place, task, follows_a_rerun=is_redone or is_afresh)
        elif task.child and self._result.ending and not task.has_a_result:
            self._draft.put_off_child(task)
        if is_named or is_redone or is_afresh:
            open_question = None
        elif is_wanted and not place.step.worker and place.step.callees:
            # The review of a child follows its parameters, but knows nothing of its parent's `finally` or undo.
            open_question = self._staleness.compensation_of(task) or undos.why_in_question(self._history, task)
        else:
            open_question = stale
        if not (task.is_in_doubt and (goes_on or is_wanted) and self._draft.ask_about_doubt(place, task)):
            self._draft.ask_if(verb != "keep", task.name, open_question)
        if not (goes_on or is_wanted):
            return Change.NONE
        self._draft.retry(place, task, is_reopened=bool(is_redone or is_afresh or after_an_undo or not goes_on))
        if (
            task.child
            and (is_named or is_redone or is_afresh or reaches_in)
            and (is_redone or stale or task.has_a_result)
        ):
            return Change.RERUN
        # The retry of a dead letter leaves alone what had gone on without its task.
        is_a_mere_retry = goes_on and self._request.letter is not None
        is_retried = (is_named or reaches_in) and not is_a_mere_retry
        return upstream | after_an_undo | (Change.RETRIED if is_retried else Change.NONE)

    def _upstream(self, place: Place, task: PastTask | None) -> Change:
        """What reaches the task. A `keep` that is meant for the side effects in a loop or a child keeps only those."""
        if task and task.is_discarded:
            return Change.NONE
        if place.decisions.verb != "keep":
            return place.upstream
        is_meant = place.decisions.arrived or (
            task and undos.stands(self._history, task) and not task.is_a_started_loop
        )
        return Change.NONE if is_meant else place.upstream & Change.UNDONE

    def _why_stale(self, place: Place, task: PastTask) -> str | None:
        if not (task.has_a_result or task.is_a_started_loop or self._draft.goes_on(task) or self._result.ending):
            return None
        why = self._staleness.of(task) or why_premature(self._history, task, self._is_retried)
        if not why and task.has_effects and (retried := [*self._draft.repairs_read_by(task).values()]):
            why = f'its effects were performed without the output of "{retried[0]}", which is retried'
        if why or self._result.ending:
            # Undos and `finally` answer to the output that a group has had, and no later resume would see the change.
            return why or self._why_renewed(task)
        return undos.why_outdated(self._history, place, task) or undos.why_in_question(self._history, task)

    def _why_renewed(self, task: PastTask) -> str | None:
        return self._staleness.of_group(task, takes_new_steps=not self._request.has_succeeded)

    def _is_retried(self, task: PastTask) -> bool:
        """Of a task that has no result. In a run that goes forward after a failure, each is retried or skipped."""
        is_going_forward = not (self._result.ending or self._request.has_succeeded)
        return is_going_forward or any(map(self._draft.goes_on, self._history.within(task)))

    def _redo(self, place: Place, task: PastTask) -> Change:
        decisions = place.decisions
        if decisions.chosen and decisions.verb == "keep" and decisions.arrived:
            self._result.refused.append((decisions.chosen, "it was undone, so it has to be done again"))
        self._draft.restart(place, task, is_shown=True)
        is_named = decisions.verb == "rerun" and not decisions.is_a_fallback and task.has_a_result
        return place.upstream | (Change.RERUN if is_named else Change.UNDONE)

    def _runs_afresh(self, place: Place, task: PastTask) -> bool:
        """`finally` answers to how `steps` has ended. So it begins anew, unless that was and remains a success."""
        is_kept = place.decisions.verb == "keep" and not place.decisions.is_a_fallback
        is_outdated = self._result.redoes_steps or (task.run in self._history.failed_runs and not self._result.ending)
        return place.step.is_in_finally and "." not in task.name and is_outdated and not is_kept

    def _starts_over(self, place: Place, task: PastTask, upstream: Change) -> bool:
        """Of a task that is done again. If not, it keeps the idempotency keys of what is in doubt within it."""
        if place.step.is_in_finally and (upstream or task.is_a_started_loop):
            return True
        if task.is_a_started_loop and (
            upstream or place.upstream or self._request.repaired or self._staleness.changes_the_fields_of(task)
        ):
            return True
        is_special = any(
            (each.is_in_doubt and not each.has_a_result) or (each.child and each.child.has_a_doubt)
            for each in self._history.within(task)
        )
        return not (is_special or (place.decisions.below and (task.child or task.is_a_started_loop)))

    def _loop(self, place: Place, task: PastTask, floor: Change) -> Change:
        loop, change, is_rewound = place.step.loop, Change.NONE, False
        assert loop
        paths = self._steps_in(step_path(task.name))
        read_by_until, read_at_the_end = set(steps_read(loop.until)), set(steps_read([loop.until, loop.output]))
        is_touched = bool(floor) or any(place.changes.get(step) for step in place.step.mentions)
        tolerated = undos.ToleratedIterations(self._history, task, self._draft.goes_on)
        for index in self._history.indices(task.name):
            name = iteration_name(task.name, index)
            decisions = place.decisions.at_iteration(index, is_a_try=bool(loop.group))
            self._draft.mark_applied(each for each in decisions.arrived if each.verb != "skip")
            self._draft.refusal_reasons |= {
                each.task: "it is an iteration. Name a task in it" for each in decisions.arrived
            }
            if not (is_touched or floor) and tolerated.stays_undone(name, decisions):
                self.left_undone.add(name)
                continue
            changes = self.scope(name, paths, decisions, place.seen_by_its_body, floor)
            outside = [] if decisions.verb == "keep" else read_at_the_end
            if own := all_of(changes.get(step, Change.NONE) for step in (*loop.steps, *outside)):
                # What follows the loop has had no part in the work that such an iteration took back.
                change |= own & ~Change.UNDONE if name in self._history.tolerated else own
                self._draft.reopen_around(task_name(name, ""))
            # Later iterations began only because `until` was false. Among parallel ones, any may have ended the loop.
            renewed = all_of(changes.get(step, Change.NONE) for step in read_by_until) & change & Change.RENEWED
            if own and renewed and not is_rewound and ((loop.parallelism == 1 and not place.step.bounds) or index == 0):
                self._draft.rewinds.append(task.name)
                floor, is_rewound = floor | renewed, True
        return change

    def _renew_group(self, place: Place, task: PastTask, upstream: Change) -> None:
        """Reopen a group whose parameters or output are to be evaluated anew. Its tasks are reviewed one by one."""
        if not place.step.group or self._result.ending:
            return
        if self._draft.goes_on(task):
            self._draft.take_letter(task)
        if upstream or (self._why_renewed(task) and place.decisions.verb != "keep"):
            self._draft.reopen(task.name)

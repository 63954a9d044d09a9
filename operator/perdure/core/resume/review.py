"""Holds a person's decisions against the history of a run, and works out what a resume of it does with each task.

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
import itertools
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence

from perdure.core.model.events import OUTCOME_UNKNOWN
from perdure.core.model.lineage import Lineage
from perdure.core.model.names import (
    UNDO,
    enclosing,
    forward,
    is_undo,
    iteration_name,
    step_path,
    task_name,
)
from perdure.core.model.records import ChildResume, Reset, ResumeDecision, Verb
from perdure.core.model.statuses import LetterStatus, Stage, TaskStatus
from perdure.core.resume import compensation, repairs, staleness, undos
from perdure.core.resume.changes import Change, Place, all_of
from perdure.core.resume.decisions import Decisions
from perdure.core.resume.history import History, PastTask
from perdure.core.resume.requests import ChildVisit, Request, Review
from perdure.core.views import Action, Consequence, OpenDecision
from perdure.expressions.templates import steps_read


def review(history: History, request: Request) -> Review:
    return _Reviewer(history, request).review()


class _Reviewer:
    def __init__(self, history: History, request: Request) -> None:
        self._history = history
        self._request = request
        self._steps_in = functools.cache(history.plan.paths_in)
        self._result = Review()
        if request.is_for_a_parent:
            pass
        elif undos.are_named(history, request.choices.decisions, request.letter):
            self._result.ending = undos.ending_of(history)
            self._result.finishes = Stage.UNDO
        elif history.ending and compensation.is_only_about_finally(history, request.choices.decisions, request.letter):
            self._result.ending, self._result.finishes = history.ending, Stage.FINALLY
        self._left_undone: set[str] = set()
        self._restarts: dict[str, None] = {}
        self._reopens: dict[str, None] = {}
        self._rewinds: list[str] = []
        self._named_in_rerun: set[str] = set()
        self._signals: set[str] = set()
        self._unreached_after_a_rerun: set[str] = set()
        self._applied: set[tuple[Verb, str]] = set()
        self._refusal_reasons: dict[str, str] = {}
        compensated = compensation.compensations(history) if self._works_on_steps() else {}
        outdates_signals = request.choices.outdates_signals
        self._staleness = staleness.Staleness(
            history, request.changed, compensated, request.repaired, outdates_signals=outdates_signals
        )

    def review(self) -> Review:
        result, steps, choices = self._result, self._history.plan.steps, self._request.choices
        decisions, paths = Decisions.of(choices.decisions), self._steps_in("")
        floor = Change.RERUN if choices.follows_a_rerun else Change.NONE
        floor |= Change.UNDONE if choices.follows_an_undo else Change.NONE
        changes = self._scope("", [path for path in paths if not steps[path].is_in_finally], decisions, {}, floor)
        result.redoes_steps = any(changes.values())
        renewed = {step: Change.RERUN for step, change in changes.items() if change & Change.RENEWED}
        self._scope("", [path for path in paths if steps[path].is_in_finally], decisions, renewed, Change.NONE)
        result.sets_aside = result.redoes_steps or not all(
            map(self._history.is_in_a_tolerated_iteration, self._restarts)
        )
        self._review_undos(decisions)
        self._note_outcomes_that_recur()
        self._review_early_signals(decisions, renewed)
        result.problems += self._problems()
        for each in choices.decisions:
            is_exact = each.verb == "skip" or "[" in each.task or is_undo(each.task)
            if result.finishes is Stage.UNDO and each.verb == "rerun" and not is_undo(each.task):
                result.refused.append((each, "this resume only finishes the undos. Go forward once they are done"))
            elif is_exact and (each.verb, each.task) not in self._applied:
                result.refused.append((each, self._refusal_reasons.get(each.task, "the run has no such task")))
        result.reset = Reset(
            restarts=[*self._restarts],
            reopens=[*self._reopens],
            rewinds=self._rewinds,
            signals=sorted(self._signals),
            workspace=result.redoes_steps and self._restarts_all_that_may_have_left_files(),
        )
        return result

    def _problems(self) -> Iterator[str]:
        history, request, restarted = self._history, self._request, self._restarted()
        if request.repaired:
            standing = [
                task
                for task in history.tasks.values()
                if task.name not in self._named_in_rerun and not restarted.is_restarted(task.name)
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
                self._note(task.name, "retry", "to get another outcome, rerun what has led to it")

    def _review_undos(self, decisions: Decisions) -> None:
        history, result = self._history, self._result
        if result.ending:
            for undo in history.undos.values():
                self._finish(
                    Place(undo.name, history.step_of(undo), decisions.at_task(undo.name), {}, Change.NONE), undo
                )
            for task in result.skip:
                self._mark_applied(each for each in decisions.at_task(task + UNDO).arrived if each.verb == "rerun")
            for name in undos.due_by_a_skip(history, result.skip):
                self._note(name, "new", "its task did happen")
            return
        self._restarts |= dict.fromkeys(undos.go_forward(history, result, self._left_undone))

    def _finish(self, place: Place, undo: PastTask) -> None:
        """An undo goes on as any dead task does. One that has succeeded never runs again."""
        decisions = place.decisions
        if decisions.verb == "skip" and self._skip(place, undo):
            return
        if undo.has_a_result:
            self._refusal_reasons |= {each.task: f"it is {undo.status} already" for each in decisions.arrived}
            return
        self._mark_applied(each for each in decisions.arrived if each.verb != "skip")
        goes_on = self._goes_on(undo)
        if undo.is_unreached and goes_on:
            self._note(undo.name, "new", "it was held back")
        if undo.is_unreached or not (goes_on or decisions.verb == "rerun"):
            return
        if undo.child:
            self._visit(place, undo, follows_a_rerun=False)
        if undo.is_in_doubt:
            self._ask_about_doubt(place, undo)
        # Its stored payload has a null where the `skip` of its task now gives an output.
        self._retry_task(place, undo, is_reopened=not goes_on or forward(undo.name) in self._result.skip)

    def _restarted(self) -> Lineage:
        return Lineage(self._history.heads[:1], [Reset(restarts=[*self._restarts])])

    def _works_on_steps(self) -> bool:
        """If only `finally` is left to do, then what it has taken back is of no concern."""
        history, request = self._history, self._request
        if self._result.finishes is Stage.UNDO:
            return False
        named = [
            each.task.partition(".")[0] for each in request.choices.decisions if each.verb == "rerun" and each.task
        ]
        tasks = [*named, *(task.name for task in history.tasks.values() if task.letter and self._goes_on(task))]
        is_in_steps = any(not history.plan.step_of(task).is_in_finally for task in tasks)
        has_failed = history.heads[0] in history.failed_runs and not self._result.ending
        return is_in_steps or has_failed or request.choices.follows_a_rerun

    def _scope(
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
            self._mark_applied(each for each in decisions.arrived if each.verb != "skip")
        if task and verb == "skip" and self._skip(place, task):
            return Change.NONE
        if task and not self._result.ending and undos.calls_for_a_redo(self._history, place, task):
            return self._redo(place, task)
        upstream = self._upstream(place, task)
        if task is None or task.is_unreached:
            if upstream & Change.RENEWED:
                self._unreached_after_a_rerun.add(step_path(place.name))
            return upstream
        goes_on, stale = self._goes_on(task), self._why_stale(place, task)
        if verb == "keep" and (stale or place.upstream != upstream):
            self._result.vouched_for[task.name] = verb
        after_an_undo = place.upstream & Change.UNDONE if goes_on or upstream else Change.NONE
        if upstream is Change.UNDONE and undos.stands(self._history, task):
            upstream = Change.NONE
        is_named = verb == "rerun" and bool(not decisions.is_a_fallback or stale or task.is_in_doubt or task.child)
        if is_named and not decisions.is_a_fallback:
            self._named_in_rerun.add(task.name)
        is_whole = task.status in (TaskStatus.SUCCEEDED, TaskStatus.SKIPPED) or task.is_a_started_loop
        is_afresh = self._runs_afresh(place, task)
        is_asked_for = is_named and bool(stale or (is_whole and not decisions.is_a_fallback))
        is_redone = bool(upstream or is_asked_for)
        renewal = Change.UNDONE if upstream is Change.UNDONE and not is_asked_for else Change.RERUN
        if (is_redone or is_afresh) and self._starts_over(place, task, upstream):
            self._restart(place, task, is_shown=is_redone)
            return renewal if is_redone else Change.NONE
        if task.is_a_started_loop:
            self._ask_if(stale and verb != "keep", task.name, stale)
            self._renew_group(place, task, after_an_undo)
            return self._loop(place, task, after_an_undo)
        reaches_in = any(each.verb == "rerun" for each, _ in decisions.below)
        is_named = is_named and (not task.has_a_result or is_redone)
        is_wanted = is_named or is_redone or is_afresh or bool(task.child and (reaches_in or after_an_undo))
        if task.child and (is_wanted or (goes_on and not task.has_a_result)):
            self._visit(place, task, follows_a_rerun=is_redone or is_afresh)
        elif task.child and self._result.ending and not task.has_a_result:
            self._result.children.append(
                ChildVisit(task.name, task.child.uid, self._changes_for(task), is_put_off=True)
            )
        if is_named or is_redone or is_afresh:
            open_question = None
        elif is_wanted and not place.step.worker and place.step.callees:
            # The review of a child follows its parameters, but knows nothing of its parent's `finally` or undo.
            open_question = self._staleness.compensation_of(task) or undos.why_in_question(self._history, task)
        else:
            open_question = stale
        if not (task.is_in_doubt and (goes_on or is_wanted) and self._ask_about_doubt(place, task)):
            self._ask_if(verb != "keep", task.name, open_question)
        if not (goes_on or is_wanted):
            return Change.NONE
        self._retry_task(place, task, is_reopened=bool(is_redone or is_afresh or after_an_undo or not goes_on))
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
        if not (task.has_a_result or task.is_a_started_loop or self._goes_on(task) or self._result.ending):
            return None
        why = self._staleness.of(task) or staleness.why_premature(self._history, task, self._is_retried)
        if why or self._result.ending:
            # Undos and `finally` answer to the output that a group has had, and no later resume would see the change.
            return why or self._why_renewed(task)
        return undos.why_outdated(self._history, place, task) or undos.why_in_question(self._history, task)

    def _why_renewed(self, task: PastTask) -> str | None:
        return self._staleness.of_group(task, takes_new_steps=not self._request.has_succeeded)

    def _is_retried(self, task: PastTask) -> bool:
        """Of a task that has no result. In a run that goes forward after a failure, each is retried or skipped."""
        is_going_forward = not (self._result.ending or self._request.has_succeeded)
        return is_going_forward or any(map(self._goes_on, self._history.within(task)))

    def _redo(self, place: Place, task: PastTask) -> Change:
        decisions = place.decisions
        if decisions.chosen and decisions.verb == "keep" and decisions.arrived:
            self._result.refused.append((decisions.chosen, "it was undone, so it has to be done again"))
        self._restart(place, task, is_shown=True)
        is_named = decisions.verb == "rerun" and not decisions.is_a_fallback and task.has_a_result
        return place.upstream | (Change.RERUN if is_named else Change.UNDONE)

    def _goes_on(self, task: PastTask) -> bool:
        """Whether the task runs again without any decision."""
        if self._result.ending and self._history.step_of(task).stage is Stage.STEPS:
            return False
        is_pending = task.has_a_pending_letter and task.run in self._history.heads
        return (is_pending or task.status is TaskStatus.CANCELLED) and task.name in self._request.covered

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

    def _restart(self, place: Place, task: PastTask, *, is_shown: bool) -> None:
        self._restarts[task.name] = None
        self._reopen_around(task.name)
        self._abandon(task, place.decisions, is_settled=False)
        for each, _ in place.decisions.below:
            self._mark_applied([each])
            if each.verb == "keep" or (each.verb == "skip" and not place.step.is_in_finally):
                self._result.refused.append((each, f'"{task.name}" starts over. To prevent that, keep "{task.name}"'))
        self._note(task.name, "rerun" if is_shown else "finally", undos.why_restarted(self._history, place, task))

    def _abandon(self, task: PastTask, decisions: Decisions, *, is_settled: bool) -> None:
        """Leave behind all that the task has done. `is_settled` means that no doubt within it is left to decide."""
        self._take_letter(task)
        self._signals.update(filter(None, [task.signal]))
        self._result.abandoned += (child.uid for child in task.children if child.is_resumable or not is_settled)
        # In `finally`, that it did happen is no reason not to do it for the new run.
        verbs: list[Verb] = ["skip", "rerun"] if self._history.step_of(task).is_in_finally else ["rerun"]
        # A name within a child does not count, as the child is not reviewed and the doubt may be another task's.
        is_decided = is_settled or self._has_the_requested_letter(task) or decisions.verb in verbs
        is_in_doubt = (task.is_in_doubt and not task.has_a_result) or any(each.has_a_doubt for each in task.children)
        if is_in_doubt and not is_decided:
            self._result.undecided.append(_doubt(task, verbs))
        for index in self._history.indices(task.name):
            within = decisions.at_iteration(index, is_a_try=bool(self._history.step_of(task).group))
            for member in self._history.members(iteration_name(task.name, index)):
                self._abandon(member, within.at(member.name.rpartition(".")[2]), is_settled=is_settled)

    def _loop(self, place: Place, task: PastTask, floor: Change) -> Change:
        loop, change, is_rewound = place.step.loop, Change.NONE, False
        assert loop
        paths = self._steps_in(step_path(task.name))
        read_by_until, read_at_the_end = set(steps_read(loop.until)), set(steps_read([loop.until, loop.output]))
        is_touched = bool(floor) or any(place.changes.get(step) for step in place.step.mentions)
        tolerated = undos.ToleratedIterations(self._history, task, self._goes_on)
        for index in self._history.indices(task.name):
            name = iteration_name(task.name, index)
            decisions = place.decisions.at_iteration(index, is_a_try=bool(loop.group))
            self._mark_applied(each for each in decisions.arrived if each.verb != "skip")
            self._refusal_reasons |= {each.task: "it is an iteration. Name a task in it" for each in decisions.arrived}
            if not (is_touched or floor) and tolerated.stays_undone(name, decisions):
                self._left_undone.add(name)
                continue
            changes = self._scope(name, paths, decisions, place.seen_by_its_body, floor)
            outside = [] if decisions.verb == "keep" else read_at_the_end
            if own := all_of(changes.get(step, Change.NONE) for step in (*loop.steps, *outside)):
                # What follows the loop has had no part in the work that such an iteration took back.
                change |= own & ~Change.UNDONE if name in self._history.tolerated else own
                self._reopen_around(task_name(name, ""))
            # Later iterations began only because `until` was false. Among parallel ones, any may have ended the loop.
            renewed = all_of(changes.get(step, Change.NONE) for step in read_by_until) & change & Change.RENEWED
            if own and renewed and not is_rewound and ((loop.parallelism == 1 and not place.step.bounds) or index == 0):
                self._rewinds.append(task.name)
                floor, is_rewound = floor | renewed, True
        return change

    def _renew_group(self, place: Place, task: PastTask, upstream: Change) -> None:
        """Reopen a group whose parameters or output are to be evaluated anew. Its tasks are reviewed one by one."""
        if not place.step.group or self._result.ending:
            return
        if self._goes_on(task):
            self._take_letter(task)
        if upstream or (self._why_renewed(task) and place.decisions.verb != "keep"):
            self._reopens[task.name] = None
            self._reopen_around(task.name)

    def _visit(self, place: Place, task: PastTask, *, follows_a_rerun: bool) -> None:
        assert task.child
        below, chosen = place.decisions.below, place.decisions.chosen
        self._mark_applied(each for each, _ in below)
        decisions = [each.model_copy(update={"task": rest}) for each, rest in below]
        decisions += [ResumeDecision(verb=chosen.verb, task="")] if chosen and chosen.verb != "skip" else []
        undone = [step for step, change in place.changes.items() if change & Change.UNDONE]
        follows = {"follows_a_rerun": follows_a_rerun, "follows_an_undo": bool(place.upstream & Change.UNDONE)}
        choices = self._changes_for(task, undone).model_copy(update={"decisions": decisions, **follows})
        self._result.children.append(ChildVisit(task.name, task.child.uid, choices))

    def _changes_for(self, task: PastTask, undone: Collection[str] = ()) -> ChildResume:
        changed = self._staleness.changed_for_the_child_of(task, undone)
        return ChildResume(outdates_signals=self._staleness.outdates_signals, changed=changed)

    def _retry_task(self, place: Place, task: PastTask, *, is_reopened: bool) -> None:
        """Run the task again with its effects, keys and child."""
        if task.letter and task.letter.status is LetterStatus.REQUEUED and place.decisions.chosen:
            self._result.refused.append((place.decisions.chosen, _was_retried(task)))
        if is_reopened or (task.child and task.has_a_result and place.decisions.below):
            self._reopens[task.name] = None
            self._reopen_around(task.name)
        self._take_letter(task)
        if (task.letter or task.is_in_doubt) and not task.child:
            self._note(task.name, "retry", task.error or "")

    def _skip(self, place: Place, task: PastTask) -> bool:
        """Whether the `skip` applies to this task. A step's name applies to those of its iterations that failed."""
        chosen = place.decisions.chosen
        assert chosen
        if complaint := self._why_not_skip(task, is_exact=place.decisions.is_exact):
            self._refusal_reasons[chosen.task] = complaint
            return False
        self._mark_applied([chosen])
        if place.step.is_in_finally and place.upstream:
            # What it did was for work that is now done anew, so it is due again.
            self._restart(place, task, is_shown=False)
            return True
        self._abandon(task, place.decisions, is_settled=True)
        self._result.skip[task.name] = chosen.output
        self._result.vouched_for[task.name] = "skip"
        if task.is_discarded:
            self._reopen_around(task.name)
        self._note(task.name, "skip", "it did happen")
        return True

    def _why_not_skip(self, task: PastTask, *, is_exact: bool) -> str | None:
        letter = task.letter
        if self._history.step_of(task).kind == "fail":
            return "it is an outcome, and no work that could have happened. Rerun what has led to it"
        if why := undos.why_not_skip(self._history, task):
            return why
        if task.status not in (TaskStatus.DEAD, TaskStatus.CANCELLED):
            return f"it is {task.status} already"
        if not (is_exact or task.status is TaskStatus.DEAD or task.is_in_doubt):
            return "it has failed in no iteration"
        if self._has_the_requested_letter(task) and task.child and task.child.has_a_doubt and task.child.has_steps_left:
            fix = f'Resume the run, and skip only what did happen, as "{task.name}.TASK"'
            return f"its child has steps that never ran. {fix}"
        if letter and letter.status is LetterStatus.REQUEUED:
            return _was_retried(task)
        if letter and letter.status is LetterStatus.PENDING and task.run not in self._history.heads:
            return f'its dead letter, {letter.id}, is that of run "{letter.run}"'
        is_covered = self._goes_on(task) or self._result.finishes is Stage.UNDO
        return "this retry does not cover it" if self._request.has_succeeded and not is_covered else None

    def _ask_about_doubt(self, place: Place, task: PastTask) -> bool:
        """Whether there was anything to ask. A doubt that comes from a child is decided there."""
        is_its_own = task.child is None or (place.step.worker and place.step.worker.side_effects)
        if not is_its_own or place.decisions.verb == "rerun" or self._has_the_requested_letter(task):
            return False
        if place.decisions.chosen and place.decisions.verb == "keep" and place.decisions.is_exact:
            why = 'its outcome is unknown, so there is no result. Use "skip" or "rerun"'
            self._result.refused.append((place.decisions.chosen, why))
        if_done = self._staleness.compensation_if_done(task)
        if undos.has_an_unbegun_undo(self._history, task.name):
            if_done = f'and you want it taken back, skip it and rerun "{task.name}{UNDO}"'
        self._result.undecided.append(_doubt(task, ["skip", "rerun"], if_done))
        return True

    def _ask_if(self, is_open: object, task: str, why_stale: str | None) -> None:
        if is_open and why_stale:
            self._result.undecided.append(
                OpenDecision(task=task, kind="stale", why=why_stale, choices=["rerun", "keep"])
            )

    def _review_early_signals(self, decisions: Decisions, renewed: Mapping[str, Change]) -> None:
        """A signal that no wait has taken yet was sent for the earlier work, just as one that has been taken."""
        history = self._history
        taken = {task.signal for task in history.tasks.values() if task.status is TaskStatus.SUCCEEDED}
        for signal in sorted(history.signals - taken - self._signals):
            for path, step in history.plan.steps.items():
                if step.stage is not Stage.STEPS or not step.may_await(signal):
                    continue
                own = functools.reduce(Decisions.at, path.split("."), decisions)
                is_named = own.verb == "rerun" and (self._staleness.outdates_signals or not own.is_a_fallback)
                follows = (
                    self._request.choices.follows_a_rerun
                    or self._request.choices.follows_an_undo
                    or renewed.keys() & history.plan.steps[path.partition(".")[0]].mentions
                    or any(f"{path}.".startswith(f"{other}.") for other in self._unreached_after_a_rerun)
                )
                if is_named or (follows and own.verb != "keep"):
                    self._signals.add(signal)
                    self._note(path, "rerun", f'it needs the signal "{signal}" anew')
                else:
                    why = f'its signal "{signal}" came under other parameters'
                    self._ask_if(self._staleness.outdates_signals and own.verb != "keep", path, why)

    def _restarts_all_that_may_have_left_files(self) -> bool:
        history, lineage = self._history, self._restarted()
        return all(
            lineage.is_restarted(task.name)
            for task in history.tasks.values()
            if task.has_begun and (worker := history.step_of(task).worker) and worker.runs_user_code
        )

    def _reopen_around(self, task: str) -> None:
        for loop, index in () if is_undo(task) else enclosing(task):
            self._reopens |= dict.fromkeys((loop, iteration_name(loop, index)))

    def _take_letter(self, task: PastTask) -> None:
        if task.letter and task.has_a_pending_letter:
            self._result.letters.add(task.letter.id)

    def _has_the_requested_letter(self, task: PastTask) -> bool:
        return task.letter is not None and task.letter.id == self._request.letter

    def _mark_applied(self, decisions: Iterable[ResumeDecision]) -> None:
        self._applied.update((each.verb, each.task) for each in decisions)

    def _note(self, task: str, action: Action, why: str) -> None:
        self._result.consequences.append(Consequence(task=task, action=action, why=why))


def _doubt(task: PastTask, choices: list[Verb], if_done: str | None = None) -> OpenDecision:
    why = task.error or OUTCOME_UNKNOWN
    why = f"{why.removesuffix('.')}. If it did happen, {if_done}" if if_done else why
    return OpenDecision(task=task.name, kind="doubt", why=why, choices=choices)


def _was_retried(task: PastTask) -> str:
    assert task.letter
    return f'dead letter {task.letter.id} was already retried, as run "{task.letter.requeued_as}"'

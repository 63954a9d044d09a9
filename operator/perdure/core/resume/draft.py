"""What a review can do with one task, such as restart, retry or skip it or ask about it, and the record of all that."""

import functools
from collections.abc import Collection, Iterable

from perdure.core.model.events import OUTCOME_UNKNOWN
from perdure.core.model.lineage import Lineage
from perdure.core.model.names import UNDO, enclosing, is_undo, iteration_name, scope_of
from perdure.core.model.records import ChildResume, Reset, ResumeDecision, Verb
from perdure.core.model.statuses import LetterStatus, Stage, TaskStatus
from perdure.core.resume import undos
from perdure.core.resume.changes import PARAMS, Change, Place, sources
from perdure.core.resume.decisions import Decisions
from perdure.core.resume.history import History, PastTask
from perdure.core.resume.requests import ChildVisit, Request, Review
from perdure.core.resume.staleness import Staleness
from perdure.core.views import Action, Consequence, OpenDecision


class Draft:
    """A `Review` in the making. It carries out what it is told to, and the choice is its caller's."""

    def __init__(self, history: History, request: Request, staleness: Staleness, result: Review) -> None:
        self._history = history
        self._request = request
        self._staleness = staleness
        self._retried_within = functools.cache(self._first_retried_within)
        self.result = result
        self.restarts: dict[str, None] = {}
        self.reopens: dict[str, None] = {}
        self.rewinds: list[str] = []
        self.signals: set[str] = set()
        self.applied: set[tuple[Verb, str]] = set()
        """The decisions that have found a task."""
        self.refusal_reasons: dict[str, str] = {}
        """For the names in decisions, should they end up applying to no task."""

    def goes_on(self, task: PastTask) -> bool:
        return goes_on(self._history, self._request, self.result, task)

    def repairs_read_by(self, task: PastTask) -> dict[str, str]:
        """Those of its `sources` that had failed and are to get another result, each with the task that is retried."""
        plan, found = self._history.plan, {}
        for source in sources(plan.step_of(task.name).templates) if task.has_begun and not task.has_a_result else ():
            if source != PARAMS:
                found[source] = self._retried_within(plan.find(scope_of(task.name), source))
            elif around := plan.group_around(task.name):
                found[source] = next(iter(self.repairs_read_by(self._history.tasks[around[0]]).values()), None)
        return {source: retried for source, retried in found.items() if retried}

    def _first_retried_within(self, name: str) -> str | None:
        tasks = self._history.within(self._history.tasks[name]) if name in self._history.tasks else ()
        return next((task.name for task in tasks if task.letter and self.goes_on(task)), None)

    def restarted(self) -> Lineage:
        return Lineage(self._history.heads[:1], [Reset(restarts=[*self.restarts])])

    def restart(self, place: Place, task: PastTask, *, is_shown: bool) -> None:
        self.restarts[task.name] = None
        self.reopen_around(task.name)
        self._abandon(task, place.decisions, is_settled=False)
        for each, _ in place.decisions.below:
            self.mark_applied([each])
            if each.verb == "keep" or (each.verb == "skip" and not place.step.is_in_finally):
                self.result.refused.append((each, f'"{task.name}" starts over. To prevent that, keep "{task.name}"'))
        self.note(task.name, "rerun" if is_shown else "finally", undos.why_restarted(self._history, place, task))

    def _abandon(self, task: PastTask, decisions: Decisions, *, is_settled: bool) -> None:
        """Leave behind all that the task has done. `is_settled` means that no doubt within it is left to decide."""
        self.take_letter(task)
        self.signals.update(filter(None, [task.signal]))
        self.result.abandoned += (child.uid for child in task.children if child.is_resumable or not is_settled)
        # In `finally`, that it did happen is no reason not to do it for the new run.
        verbs: list[Verb] = ["skip", "rerun"] if self._history.step_of(task).is_in_finally else ["rerun"]
        # A name within a child does not count, as the child is not reviewed and the doubt may be another task's.
        is_decided = is_settled or self._has_the_requested_letter(task) or decisions.verb in verbs
        is_in_doubt = (task.is_in_doubt and not task.has_a_result) or any(each.has_a_doubt for each in task.children)
        if is_in_doubt and not is_decided:
            self.result.undecided.append(_doubt(task, verbs))
        for index in self._history.indices(task.name):
            within = decisions.at_iteration(index, is_a_try=bool(self._history.step_of(task).group))
            for member in self._history.members(iteration_name(task.name, index)):
                self._abandon(member, within.at(member.name.rpartition(".")[2]), is_settled=is_settled)

    def retry(self, place: Place, task: PastTask, *, is_reopened: bool) -> None:
        """Run the task again with its effects, keys and child."""
        if task.letter and task.letter.status is LetterStatus.REQUEUED and place.decisions.chosen:
            self.result.refused.append((place.decisions.chosen, _was_retried(task)))
        if is_reopened or (task.child and task.has_a_result and place.decisions.below) or self.repairs_read_by(task):
            self.reopen(task.name)
        self.take_letter(task)
        if (task.letter or task.is_in_doubt) and not task.child:
            self.note(task.name, "retry", task.error or "")

    def skip(self, place: Place, task: PastTask) -> bool:
        """Whether the `skip` applies to this task. A step's name applies to those of its iterations that failed."""
        chosen = place.decisions.chosen
        assert chosen
        if complaint := self._why_not_skip(task, is_exact=place.decisions.is_exact):
            self.refusal_reasons[chosen.task] = complaint
            return False
        self.mark_applied([chosen])
        if place.step.is_in_finally and place.upstream:
            # What it did was for work that is now done anew, so it is due again.
            self.restart(place, task, is_shown=False)
            return True
        self._abandon(task, place.decisions, is_settled=True)
        self.result.skip[task.name] = chosen.output
        self.result.vouched_for[task.name] = "skip"
        if task.is_discarded:
            self.reopen_around(task.name)
        self.note(task.name, "skip", "it did happen")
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
        is_covered = self.goes_on(task) or self.result.finishes is Stage.UNDO
        return "this retry does not cover it" if self._request.has_succeeded and not is_covered else None

    def visit(self, place: Place, task: PastTask, *, follows_a_rerun: bool) -> None:
        assert task.child
        below, chosen = place.decisions.below, place.decisions.chosen
        self.mark_applied(each for each, _ in below)
        decisions = [each.model_copy(update={"task": rest}) for each, rest in below]
        decisions += [ResumeDecision(verb=chosen.verb, task="")] if chosen and chosen.verb != "skip" else []
        undone = [step for step, change in place.changes.items() if change & Change.UNDONE]
        follows = {"follows_a_rerun": follows_a_rerun, "follows_an_undo": bool(place.upstream & Change.UNDONE)}
        choices = self._changes_for(task, undone).model_copy(update={"decisions": decisions, **follows})
        self.result.children.append(ChildVisit(task.name, task.child.uid, choices))

    def put_off_child(self, task: PastTask) -> None:
        assert task.child
        self.result.children.append(ChildVisit(task.name, task.child.uid, self._changes_for(task), is_put_off=True))

    def _changes_for(self, task: PastTask, undone: Collection[str] = ()) -> ChildResume:
        changed = self._staleness.changed_for_the_child_of(task, {*undone, *self.repairs_read_by(task)})
        return ChildResume(outdates_signals=self._staleness.outdates_signals, changed=changed)

    def ask_about_doubt(self, place: Place, task: PastTask) -> bool:
        """Whether there was anything to ask. A doubt that comes from a child is decided there."""
        is_its_own = task.child is None or (place.step.worker and place.step.worker.side_effects)
        if not is_its_own or place.decisions.verb == "rerun" or self._has_the_requested_letter(task):
            return False
        if place.decisions.chosen and place.decisions.verb == "keep" and place.decisions.is_exact:
            why = 'its outcome is unknown, so there is no result. Use "skip" or "rerun"'
            self.result.refused.append((place.decisions.chosen, why))
        if_done = self._staleness.compensation_if_done(task)
        if undos.has_an_unbegun_undo(self._history, task.name):
            if_done = f'and you want it taken back, skip it and rerun "{task.name}{UNDO}"'
        self.result.undecided.append(_doubt(task, ["skip", "rerun"], if_done))
        return True

    def ask_if(self, is_open: object, task: str, why_stale: str | None) -> None:
        if is_open and why_stale:
            self.result.undecided.append(
                OpenDecision(task=task, kind="stale", why=why_stale, choices=["rerun", "keep"])
            )

    def reopen(self, task: str) -> None:
        self.reopens[task] = None
        self.reopen_around(task)

    def reopen_around(self, task: str) -> None:
        for loop, index in () if is_undo(task) else enclosing(task):
            self.reopens |= dict.fromkeys((loop, iteration_name(loop, index)))

    def take_letter(self, task: PastTask) -> None:
        if task.letter and task.has_a_pending_letter:
            self.result.letters.add(task.letter.id)

    def _has_the_requested_letter(self, task: PastTask) -> bool:
        return task.letter is not None and task.letter.id == self._request.letter

    def mark_applied(self, decisions: Iterable[ResumeDecision]) -> None:
        self.applied.update((each.verb, each.task) for each in decisions)

    def note(self, task: str, action: Action, why: str) -> None:
        self.result.consequences.append(Consequence(task=task, action=action, why=why))


def _doubt(task: PastTask, choices: list[Verb], if_done: str | None = None) -> OpenDecision:
    why = task.error or OUTCOME_UNKNOWN
    why = f"{why.removesuffix('.')}. If it did happen, {if_done}" if if_done else why
    return OpenDecision(task=task.name, kind="doubt", why=why, choices=choices)


def _was_retried(task: PastTask) -> str:
    assert task.letter
    return f'dead letter {task.letter.id} was already retried, as run "{task.letter.requeued_as}"'


def goes_on(history: History, request: Request, result: Review, task: PastTask) -> bool:
    """Whether the task runs again without any decision."""
    if result.ending and history.step_of(task).stage is Stage.STEPS:
        return False
    is_pending = task.has_a_pending_letter and task.run in history.heads
    return (is_pending or task.status is TaskStatus.CANCELLED) and task.name in request.covered

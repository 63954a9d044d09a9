"""What a journal shows about the guarantees. It is counted afresh, so that a bug in the reducer hides nothing."""

from collections import Counter
from dataclasses import dataclass, field
from typing import Final

from perdure.core.model import events as e
from perdure.core.model.entries import Entry
from perdure.core.model.names import iteration_name, task_name

_ENDS_A_RUN: Final = (e.RunSucceeded, e.RunFailed, e.RunCancelled)
_ENDS_A_TASK: Final = (e.TaskSucceeded, e.TaskSkipped, e.TaskCancelled, e.TaskDeadLettered, e.LoopFailed, e.FailReached)


@dataclass
class JournalAudit:
    events: int = 0
    gaps: list[int] = field(default_factory=list)
    """The numbers of events that do not follow the one before."""
    run_endings: list[Entry] = field(default_factory=list)
    task_endings: Counter[str] = field(default_factory=Counter)
    retries: int = 0
    recorded: set[tuple[str, str]] = field(default_factory=set)
    skipped: int = 0
    repeated: list[Entry] = field(default_factory=list)
    """Effects that were begun although they were recorded."""
    _cancelled: tuple[str, int] | None = None

    def add(self, entry: Entry) -> None:
        self.gaps += [entry.seq] * (entry.seq != self.events + 1)
        self.events = entry.seq
        match event := entry.event:
            case e.RunCreated() | e.StageStarted():
                self.task_endings.update(dict.fromkeys(event.tasks, 0))
            case e.IterationStarted() | e.IterationUndoing():
                scope = iteration_name(event.task, event.index)
                self.task_endings.update({task_name(scope, step): 0 for step in event.steps})
            case e.TaskRequeued() | e.TaskRetryDue():
                self.retries += 1
            case e.EffectEvent():
                self._add_effect(entry, event)
            case e.TaskEvent():
                self._add_to_task(entry, event)
            case _ if isinstance(event, _ENDS_A_RUN):
                self.run_endings.append(entry)

    def _add_effect(self, entry: Entry, event: e.EffectEvent) -> None:
        effect = event.task, event.key
        if isinstance(event, e.SideEffectStarted):
            self.repeated += [entry] * (effect in self.recorded)
        elif isinstance(event, e.SideEffectRecorded):
            self.recorded.add(effect)
        else:
            self.skipped += 1

    def _add_to_task(self, entry: Entry, event: e.TaskEvent) -> None:
        task = event.task
        # The dead letter of a task that was cancelled midway belongs to that one ending.
        is_the_same_ending = isinstance(event, e.TaskDeadLettered) and self._cancelled == (task, entry.seq - 1)
        if isinstance(event, _ENDS_A_TASK) and not is_the_same_ending:
            self.task_endings[task] += 1
        if isinstance(event, e.TaskCancelled):
            self._cancelled = task, entry.seq

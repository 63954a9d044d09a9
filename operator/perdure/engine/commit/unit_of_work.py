"""A change to a run that is not committed yet. Events that are added take effect in it at once, and elsewhere later."""

from collections.abc import Iterable
from datetime import datetime
from typing import TypeVar

from perdure.core.decisions import attempts
from perdure.core.decisions.run_state import RunState
from perdure.core.model.events import Event, HasOutput, TaskEvent, TaskScheduled
from perdure.core.model.names import launch_name
from perdure.core.model.projection import Projection, Run, Task
from perdure.core.model.records import Payload
from perdure.engine.commit.event_cache import EventCache
from perdure.expressions.templates import ExpressionError
from perdure.primitives import limits
from perdure.primitives.values import Json
from perdure.store.changes import Commit

_E = TypeVar("_E", bound=Event)


class OvertakenError(Exception):
    """Something that was read is newer than the unit of work, which must therefore be begun again."""


class UnitOfWork:
    def __init__(self, event_cache: EventCache, state: RunState, now: datetime) -> None:
        self._event_cache = event_cache
        self.state = state
        self.commit = Commit(after=self.run.seq, now=now, change=Projection(self.run))

    @property
    def run(self) -> Run:
        return self.state.run

    def leased(self, name: str, attempt: int) -> Task | None:
        """The task, if this attempt still holds it."""
        task = self.state.tasks.get(name)
        return task if task and attempts.holds(task, attempt) else None

    def launched(self, name: str, launch: str) -> Task | None:
        """The task, if this launch is still the one that it wants."""
        task = self.state.tasks.get(name)
        return task if task and task.is_launched and launch_name(self.run, task) == launch else None

    def add(self, events: Iterable[Event]) -> None:
        for event in events:
            if isinstance(event, TaskEvent) and event.attempt:
                self.commit.tasks_before[self.run.seq + 1] = self.state.tasks[event.task]
            entry, change = self.state.record(event, self.commit.now)
            self.commit.entries.append(entry)
            self.commit.change.merge(change)

    async def event_at(self, source: str | None, seq: int, expected: type[_E]) -> _E:
        if source or seq <= self.commit.after:
            event = await self._event_cache.event(source or self.run.uid, seq)
        else:
            event = self.commit.entries[seq - self.commit.after - 1].event
        assert isinstance(event, expected)
        return event

    async def payload(self, task: Task) -> Payload:
        assert task.payload_seq
        return (await self.event_at(task.source, task.payload_seq, TaskScheduled)).payload or Payload()

    async def output(self, task: Task) -> Json:
        if task.output_seq is None:
            return None
        if not task.is_a_started_loop:
            return (await self.event_at(task.source, task.output_seq, HasOutput)).output
        if (assembled := await self._event_cache.loop_output(task.source or self.run.uid, task.name)) is None:
            most = limits.LOOP_OUTPUT_BYTES // limits.MIB
            raise ExpressionError(
                f'the output of loop "{task.name}" is larger than the limit of {most} MiB for reading it whole. '
                'Keep less of each iteration, with "output" in the loop'
            )
        return assembled

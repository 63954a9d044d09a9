"""Sorts a run's events into attempts, and places those on an axis of time."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from typing import Final

from perdure.core.model import events as e
from perdure.core.model.records import Resources
from perdure.core.model.statuses import TaskStatus
from perdure.core.views import DescribedEvent
from perdure.primitives.times import format_duration

LOST: Final = "LOST"

_BEGINS: Final = {each.type for each in (e.TaskScheduled, e.TaskRequeued, e.TaskRetryDue)}
_ENDS: Final = {
    e.TaskSucceeded.type: TaskStatus.SUCCEEDED,
    e.TaskFailed.type: "FAILED",
    e.LoopFailed.type: "FAILED",
    e.TaskCancelled.type: TaskStatus.CANCELLED,
    e.WorkerLost.type: LOST,
    e.TaskLeaseExpired.type: LOST,
}
_MARKS: Final = {
    e.FaultInjected.type: "fault",
    e.TaskLeaseExpired.type: "expired",
    e.SideEffectRecorded.type: "effect",
    e.SideEffectSkipped.type: "skipped",
}
_STEPS: Final = (
    *(0.01, 0.02, 0.05, 0.1, 0.2, 0.5, 1, 2, 5, 10, 15, 30),
    *(60 * minutes for minutes in (1, 2, 5, 10, 30, 60, 120, 360, 720)),
)
_MAX_TICKS: Final = 6


@dataclass(slots=True)
class Attempt:
    """From when its task became ready. One whose worker never came has the number of the next."""

    task: str
    number: int
    events: list[DescribedEvent] = field(default_factory=list)

    def first(self, kind: str) -> DescribedEvent | None:
        return next((event for event in self.events if event.type == kind), None)

    def all(self, kind: str) -> list[DescribedEvent]:
        return [event for event in self.events if event.type == kind]

    @property
    def was_ready(self) -> bool:
        """A task that was skipped or inherited never was."""
        return bool(self.start) or self.events[0].type in _BEGINS

    @property
    def start(self) -> DescribedEvent | None:
        return self.first(e.TaskStarted.type)

    @property
    def end(self) -> DescribedEvent | None:
        return next((event for event in self.events if event.type in _ENDS), None)

    @property
    def status(self) -> str:
        if self.end:
            return _ENDS[self.end.type]
        if self.first(e.TaskWaiting.type):
            return TaskStatus.WAITING
        return TaskStatus.RUNNING if self.start else TaskStatus.READY

    @property
    def resources(self) -> Resources | None:
        used = self.end.data.get("resources") if self.end and self.end.data else None
        return Resources.model_validate(used) if used else None

    @property
    def silent_since(self) -> datetime | None:
        """Its last heartbeat, or any later call."""
        if not ((expiry := self.first(e.TaskLeaseExpired.type)) and expiry.data and self.end):
            return None
        calls = (event.time for event in self.events if event.seq < self.end.seq)
        return max([datetime.fromisoformat(expiry.data["lastHeartbeat"]), *calls])

    @property
    def marks(self) -> list[tuple[str, DescribedEvent]]:
        return [(_MARKS[event.type], event) for event in self.events if event.type in _MARKS]


def attempts_in(events: Iterable[DescribedEvent]) -> dict[str, list[Attempt]]:
    """For each task. The events come oldest first."""
    found: dict[str, list[Attempt]] = {}
    for event in events:
        own = found.setdefault(event.task or "", [])
        if not own or (event.type in _BEGINS and own[-1].end):
            before = (each.attempt for attempt in own[-1:] for each in attempt.events if each.attempt)
            own.append(Attempt(event.task or "", max(before, default=own[-1].number - 1 if own else 0) + 1))
        own[-1].events.append(event)
        # The event that makes a task ready again names the attempt before.
        own[-1].number = event.attempt + (event.type in _BEGINS) if event.attempt else own[-1].number
    return found


@dataclass(frozen=True, slots=True)
class Axis:
    start: datetime
    end: datetime

    @property
    def _seconds(self) -> float:
        return max((self.end - self.start).total_seconds(), 0.001)

    def at(self, time: datetime) -> str:
        return f"{100 * min(1, max(0, (time - self.start).total_seconds() / self._seconds)):.2f}%"

    def width(self, start: datetime, end: datetime | None) -> str:
        """Never so little that nothing is seen."""
        return f"{max(0.5, 100 * ((end or self.end) - start).total_seconds() / self._seconds):.2f}%"

    def ticks(self) -> Iterator[tuple[str, str]]:
        least = self._seconds / _MAX_TICKS
        step = next((each for each in _STEPS if each >= least), (least // 86400 + 1) * 86400)
        for seconds in (n * step for n in range(_MAX_TICKS + 1) if n * step < 0.95 * self._seconds):
            yield self.at(self.start + timedelta(seconds=seconds)), format_duration(seconds) if seconds else "0"

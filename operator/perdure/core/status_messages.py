"""The one line that says what a run or a task is waiting for, or why it has ended. The store supplies the facts."""

from collections.abc import Sequence
from datetime import UTC, datetime

from perdure.core.model.records import Progress, Rate, Record, StepProgress
from perdure.core.model.statuses import RunPhase, TaskStatus
from perdure.primitives.times import format_duration


class SlotWait(Record):
    key: str
    limit: int
    local_holder: str | None = None
    """A run that has a slot. Only on a laptop, where it may have been interrupted."""

    def message(self) -> str:
        waits = f'waits for a slot of "{self.key}", whose limit is {self.limit}'
        if self.local_holder:
            return f'{waits}. Run "{self.local_holder}" has one: if that was interrupted, continue or cancel it'
        return waits


class Holdup(Record):
    """What keeps a task from starting: its Pod, a concurrency or rate limit, or its pool."""

    launch: str | None = None
    slot: SlotWait | None = None
    rate: Rate | None = None
    pool: str | None = None
    pool_problem: str | None = None

    def message(self) -> str:
        if self.pool:
            return f'WorkerPool "{self.pool}" {self.pool_problem or "does not exist"}'
        if rate := self.rate:
            return (
                f'waits for its turn under the rate limit "{rate.key}", of {rate.limit} in {format_duration(rate.per)}'
            )
        return self.slot.message() if self.slot else self.launch or ""


class ChildFacts(Record):
    holdup: str | None = None
    is_lost: bool = False


class TaskFacts(Record):
    name: str
    status: TaskStatus
    error: str | None = None
    signal: str | None = None
    due_at: datetime | None = None
    child: str | None = None
    progress: Progress | None = None
    holdup: Holdup | None = None
    child_facts: ChildFacts | None = None
    is_cached: bool = False
    actor: str | None = None
    step_progress: StepProgress | None = None

    def message(self) -> str | None:
        if self.step_progress:
            return str(self.step_progress)
        if self.holdup:
            return self.holdup.message()
        if self.error is not None:
            return self.error
        if self.status is TaskStatus.WAITING:
            return self._waits_for_its_child() if self.child else self._waits()
        if self.actor:
            return f'signal "{self.signal}" came from {self.actor}' if self.signal else f"decided by {self.actor}"
        if self.is_cached:
            return "taken from the cache"
        if (progress := self.progress) and progress.is_group:
            return f"try {progress.begun} of {progress.size}" if progress.begun > 1 else None
        if progress:
            failed = f", {progress.failed} failed" if progress.failed else ""
            return f"{progress.begun - progress.open} of {progress.size} iterations{failed}"
        return None

    def _waits(self) -> str:
        until = f"until {self.due_at.astimezone(UTC):%Y-%m-%dT%H:%M:%SZ}" if self.due_at else None
        return "waits " + ", or ".join(filter(None, [self.signal and f'for signal "{self.signal}"', until]))

    def _waits_for_its_child(self) -> str:
        waits, facts = f'waits for run "{self.child}"', self.child_facts or ChildFacts()
        if facts.is_lost:
            return f"{waits}, whose journal has lost events. Restore a newer backup, or cancel this run"
        return f"{waits}, which cannot be created yet: {facts.holdup}" if facts.holdup else waits


class RunFacts(Record):
    name: str
    parent: str | None = None
    ending: RunPhase | None = None
    error: str | None = None
    is_paused: bool = False
    has_object: bool = True
    is_set_aside: bool = False
    is_undriven: bool = False
    """Whether it is a local run whose command has ended."""
    slot_wait: SlotWait | None = None
    waiting_task: TaskFacts | None = None
    """The first that waits, is held up or is being retried."""
    tasks_in_doubt: list[str] = []
    """The first few."""
    failed_undos: list[str] = []
    """The first few."""

    def message(self) -> str | None:
        return self._with_what_is_open(self._cause())

    def full_error(self) -> str | None:
        return self.error and self._with_what_is_open(self.error)

    def _with_what_is_open(self, message: str | None) -> str | None:
        if unnamed := [undo for undo in self.failed_undos if f'"{undo}"' not in (message or "")]:
            message = "; ".join(filter(None, [message, f"{_listed(unnamed)} failed"]))
        return _with_doubts(message, self.tasks_in_doubt) if self.tasks_in_doubt else message

    def _cause(self) -> str | None:
        if self.is_set_aside and not self.has_object:
            return (
                "set aside: the database was restored, and this run may have done more than its journal shows. "
                "It does not go on. Check what it has done, dismiss it, and start a new run"
            )
        if self.is_set_aside:
            return "set aside: this journal has lost events, so its phase is out of date. kubectl shows the Run's"
        if self.is_undriven:
            return self._interruption()
        if self.is_paused:
            return f"paused, and going to fail: {self.error}" if self.error else "paused"
        if self.slot_wait:
            return self.slot_wait.message()
        if self.error is not None or (task := self.waiting_task) is None:
            return self.error
        if task.status is TaskStatus.WAITING:
            return f'task "{task.name}" {task.message()}'
        is_held_up = task.status is not TaskStatus.RETRYING and task.holdup
        return f'task "{task.name}" {"cannot start yet" if is_held_up else "is being retried after"}: {task.message()}'

    def _interruption(self) -> str:
        if self.parent:
            return "interrupted: no command drives it. Continue its parent"
        if self.ending is RunPhase.CANCELLED:
            return f"interrupted, and {self.error}. To end it, use perdure cancel {self.name} --local"
        return f"interrupted: no command drives it. To continue, use perdure run with its files and --name {self.name}"


def _with_doubts(message: str | None, tasks: Sequence[str]) -> str:
    """A run's message, which must name its tasks in doubt although something else may have ended it."""
    if message and len(tasks) == 1 and f'"{tasks[0]}" failed: outcome unknown' in message:
        return message
    doubts = f"outcome unknown for {_listed(tasks)}"
    return f"{message.removesuffix('.')}; {doubts}" if message else doubts


def _listed(tasks: Sequence[str]) -> str:
    named = ", ".join(f'"{task}"' for task in tasks[:3]) + " and more" * (len(tasks) > 3)
    return f"{'task' if len(tasks) == 1 else 'tasks'} {named}"

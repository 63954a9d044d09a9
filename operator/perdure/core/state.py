"""What is known about a run. The rows in Postgres have these same fields.

Payloads, outputs and results stay in the journal, and the state only says where (`…_seq`). So the state is small
whatever the data's size, and each value is stored once.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import datetime

from perdure.core.statuses import FINISHED, RunPhase, TaskStatus


@dataclass(frozen=True, slots=True)
class Run:
    uid: str
    namespace: str
    name: str
    workflow: str | None
    format: int
    created_at: datetime
    seq: int = 0
    phase: RunPhase = RunPhase.CREATED
    counts: Mapping[TaskStatus, int] = field(default_factory=dict)
    ending: RunPhase | None = None
    """The phase that the run is winding down to."""
    interrupted: bool = False
    """Whether workers must stop rather than finish."""
    error: str | None = None
    started_at: datetime | None = None
    finished_at: datetime | None = None

    @property
    def has_unfinished_tasks(self) -> bool:
        return not self.counts.keys() <= FINISHED


@dataclass(frozen=True, slots=True)
class Task:
    name: str
    position: int
    status: TaskStatus = TaskStatus.PENDING
    attempt: int = 0
    failures: int = 0
    losses: int = 0
    launch: int = 0
    """How many times the task has become ready. Each time gets a worker with a name of its own."""
    worker: str | None = None
    error: str | None = None
    payload_seq: int | None = None
    output_seq: int | None = None
    ready_at: datetime | None = None
    started_at: datetime | None = None
    finished_at: datetime | None = None
    due_at: datetime | None = None
    silent_since: datetime | None = None
    """The last heartbeat of the lost attempt that this launch replaces."""


@dataclass(frozen=True, slots=True)
class Effect:
    task: str
    key: str
    call: str
    """The latest request about this effect, so that a repeat of it can be told from a new one."""
    result_seq: int | None = None


@dataclass(slots=True)
class State:
    """A run with some of its tasks and effects: all of them in a replay, and only those touched in a change."""

    run: Run
    tasks: dict[str, Task] = field(default_factory=dict)
    effects: dict[tuple[str, str], Effect] = field(default_factory=dict)

    def merge(self, change: "State") -> None:
        self.run = change.run
        self.tasks |= change.tasks
        self.effects |= change.effects

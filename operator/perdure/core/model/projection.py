"""The state that a run's events add up to. The rows in Postgres have these same fields.

Payloads, outputs and results stay in the journal, and the projection only says where (`…_seq`). So it is small whatever
the data's size, and each value is stored once.
"""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, fields
from datetime import datetime
from typing import TYPE_CHECKING, TypeVar

from perdure.core.model.records import Bounds, Limit, OnDoubt, Progress, Rate, Resources
from perdure.core.model.statuses import FINISHED, RunPhase, Stage, TaskStatus
from perdure.primitives.files import File

if TYPE_CHECKING:
    from dataclasses import replace as replace
else:

    def replace(part, /, **changes):
        """`dataclasses.replace` without the call of `__init__`, which would slow a pool by a tenth."""
        changed = object.__new__(type(part))
        changed.__dict__.update(part.__dict__, **changes)
        return changed


@dataclass(frozen=True)
class Run:
    uid: str
    namespace: str
    name: str
    workflow: str | None
    format: int
    created_at: datetime
    scenario: str | None = None
    parent: str | None = None
    has_object: bool = True
    """In a cluster: whether there is a Run object for it."""
    concurrency: Limit | None = None
    is_held: bool = False
    """Whether it has yet to get the slot that it asked for."""
    tool_runs: tuple[str, ...] = ()
    """The names of the children that its agents have asked for, and that are not over."""
    seq: int = 0
    phase: RunPhase = RunPhase.CREATED
    counts: Mapping[TaskStatus, int] = field(default_factory=dict)
    ending: RunPhase | None = None
    """The phase that the run is winding down to."""
    interrupted: bool = False
    """Whether workers must stop rather than finish."""
    is_paused: bool = False
    stage: Stage = Stage.STEPS
    is_deleted: bool = False
    error: str | None = None
    deadline: datetime | None = None
    skipped: float = 0
    """How many seconds its clock has skipped."""
    started_at: datetime | None = None
    finished_at: datetime | None = None

    @property
    def has_unfinished_tasks(self) -> bool:
        return not self.counts.keys() <= FINISHED

    @property
    def has_work_left(self) -> bool:
        """A deleted Run takes the Runs of its tools along, and does not wait for them."""
        return self.has_unfinished_tasks or bool(self.tool_runs and not self.is_deleted)


@dataclass(frozen=True)
class Task:
    name: str
    position: int
    scope: str = ""
    """The iteration that the task is in, such as `each[3]`."""
    status: TaskStatus = TaskStatus.PENDING
    attempt: int = 0
    failures: int = 0
    losses: int = 0
    launch: int = 0
    """How many times the task has become ready. Each time gets a worker with a name of its own."""
    pool: str | None = None
    concurrency: Limit | None = None
    rate: Rate | None = None
    is_held: bool = False
    """Whether this launch has yet to get its slot under `concurrency`, or after that its turn under `rate`."""
    is_throttled: bool = False
    """Whether it is the turn that it waits for."""
    cache_key: str | None = None
    bounds: Bounds | None = None
    give_up_at: datetime | None = None
    """When its `retry.within` runs out."""
    worker: str | None = None
    error: str | None = None
    source: str | None = None
    """The earlier run whose journal holds the payload and the output of an inherited task."""
    payload_seq: int | None = None
    output_seq: int | None = None
    failure_seq: int | None = None
    """The event of its latest failure, unless it has succeeded since."""
    files: Mapping[str, File] | None = None
    """What it has saved, by key."""
    resources: Resources | None = None
    """What its latest attempt used, once that has ended."""
    ready_at: datetime | None = None
    started_at: datetime | None = None
    finished_at: datetime | None = None
    due_at: datetime | None = None
    silent_since: datetime | None = None
    """The last heartbeat of the lost attempt that this launch replaces."""
    signal: str | None = None
    actor: str | None = None
    """Who has sent its signal, or has said that its work did happen."""
    child: str | None = None
    """The name of the run that it waits for."""
    has_dismissed_its_child: bool = False
    progress: Progress | None = None
    is_in_doubt: bool = False
    """Whether an attempt has failed without saying how its side effect went. A later failure does not clear that."""
    parked_effects: int = 0
    """How many of its effects have begun, have no record, and may not be repeated unasked."""
    is_interrupted: bool = False
    """Whether a group around it has timed out, so that its worker must stop rather than finish."""

    @property
    def step(self) -> str:
        return self.name.rpartition(".")[2]

    @property
    def holds_a_lease(self) -> bool:
        return self.worker is not None and self.status in (TaskStatus.LEASED, TaskStatus.RUNNING)

    @property
    def is_mocked(self) -> bool:
        """Whether a mock is in the middle of an attempt."""
        return self.status is TaskStatus.RUNNING and self.due_at is not None and self.progress is None

    @property
    def is_at_work(self) -> bool:
        """Whether it has a worker, or wants one."""
        return self.status is TaskStatus.READY or self.holds_a_lease

    @property
    def wants_its_slot(self) -> bool:
        """A group keeps one for as long as it lasts."""
        return self.is_at_work or self.is_looping or self.is_mocked

    @property
    def lacks_a_slot(self) -> bool:
        return self.is_held and not self.is_throttled

    @property
    def is_launched(self) -> bool:
        """Whether a worker of its own should exist. An engine step is never `READY` once its move is over."""
        return self.pool is None and self.is_at_work and not self.is_held

    @property
    def awaits_its_pool(self) -> bool:
        return self.pool is not None and self.status is TaskStatus.READY and not self.is_held

    @property
    def has_given_up_its_child(self) -> bool:
        return self.child is not None and (self.has_dismissed_its_child or self.status is TaskStatus.CANCELLED)

    @property
    def is_passed_over(self) -> bool:
        """Skipped only for being new, which decides nothing for later runs."""
        return self.status is TaskStatus.SKIPPED and self.error is not None

    @property
    def is_looping(self) -> bool:
        return self.progress is not None and self.status is TaskStatus.RUNNING

    @property
    def is_a_started_loop(self) -> bool:
        """One that has items, and their list for its output."""
        return self.progress is not None and not self.progress.is_group

    @property
    def is_a_started_group(self) -> bool:
        return self.progress is not None and self.progress.is_group

    @property
    def has_failed(self) -> bool:
        """True of a loop as soon as it is bound to fail."""
        return self.status is TaskStatus.DEAD or bool(self.is_looping and self.progress and self.progress.has_failed)


@dataclass(frozen=True)
class Iteration:
    name: str
    loop: str
    index: int
    status: RunPhase = RunPhase.RUNNING
    error: str | None = None
    output_seq: int | None = None
    output_of: str | None = None
    source: str | None = None
    """The earlier run that has the tasks and the output of an inherited iteration."""


@dataclass(frozen=True, slots=True)
class Effect:
    task: str
    key: str
    call: str
    """The latest request about this effect, so that a repeat of it can be told from a new one."""
    source: str | None = None
    result_seq: int | None = None
    on_doubt: OnDoubt | None = None
    """None once it is recorded, and in format 1."""


@dataclass(slots=True)
class Projection:
    """A run with some of its parts: all of them in a replay, and only those touched in a change."""

    run: Run
    tasks: dict[str, Task] = field(default_factory=dict)
    iterations: dict[str, Iteration] = field(default_factory=dict)
    effects: dict[tuple[str, str], Effect] = field(default_factory=dict)
    signals: dict[str, int] = field(default_factory=dict)
    """The number of the event that brought each."""

    def merge(self, change: "Projection") -> None:
        self.run = change.run
        self.tasks |= change.tasks
        self.iterations |= change.iterations
        self.effects |= change.effects
        self.signals |= change.signals


_Key = TypeVar("_Key")
_Part = Run | Task | Iteration | Effect


def differences(replayed: Projection, stored: Projection) -> Iterator[str]:
    yield from _compare("run", {stored.run.name: replayed.run}, {stored.run.name: stored.run})
    yield from _compare("task", replayed.tasks, stored.tasks)
    yield from _compare("iteration", replayed.iterations, stored.iterations)
    yield from _compare("effect", replayed.effects, stored.effects)
    for name in sorted({name for name, _ in replayed.signals.items() ^ stored.signals.items()}):
        yield f"signal {name} is not the same in the journal and in the database"


def _compare(noun: str, replayed: Mapping[_Key, _Part], stored: Mapping[_Key, _Part]) -> Iterator[str]:
    for key in {**replayed, **stored}:
        if key not in replayed or key not in stored:
            yield f"{noun} {key} is only in the {'journal' if key in replayed else 'database'}"
        elif replayed[key] != stored[key]:
            for each in fields(stored[key]):
                ours, theirs = getattr(replayed[key], each.name), getattr(stored[key], each.name)
                if ours != theirs:
                    yield f"{noun} {key}: {each.name} is {ours} in the journal and {theirs} in the database"

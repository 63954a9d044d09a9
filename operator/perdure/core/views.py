"""What the user API returns. The CLI and a Run's status are built from these alone."""

from typing import Generic, TypeVar

from perdure.core.records import Record, Time
from perdure.core.statuses import RunPhase, TaskStatus, WorkerStatus
from perdure.spec.params import Param
from perdure.spec.values import Json

_Item = TypeVar("_Item")


class Page(Record, Generic[_Item]):
    items: list[_Item]
    next: str | None = None


class RunView(Record):
    uid: str
    namespace: str
    name: str
    workflow: str | None
    phase: RunPhase
    message: str | None
    error: str | None
    seq: int
    counts: dict[TaskStatus, int]
    created_at: Time
    started_at: Time | None
    finished_at: Time | None


class RunDetail(RunView):
    params: dict[str, Json]
    output: Json


class TaskView(Record):
    name: str
    position: int
    status: TaskStatus
    attempts: int
    worker: str | None
    message: str | None
    error: str | None
    output: Json
    started_at: Time | None
    finished_at: Time | None


class EventView(Record):
    seq: int
    time: Time
    type: str
    task: str | None
    attempt: int | None
    data: dict[str, Json]


class LogChunk(Record):
    id: int
    task: str
    attempt: int
    dropped: int
    """How many bytes are missing before this chunk."""
    text: str


class LeaseView(Record):
    run: str
    task: str
    attempt: int


class WorkerView(Record):
    id: str
    name: str
    node: str | None
    status: WorkerStatus
    registered_at: Time
    last_heartbeat: Time
    leases: list[LeaseView]


class WorkflowView(Record):
    name: str
    params: dict[str, Param]


class ReplayReport(Record):
    run: str
    events: int
    phase: RunPhase | None
    agrees: bool
    differences: list[str]

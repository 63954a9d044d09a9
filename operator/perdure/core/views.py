"""What the user API returns. The CLI and a Run's status are built from these alone."""

from typing import Generic, Literal, TypeVar

from pydantic import Field

from perdure.core.model.chaos import FaultType, Point
from perdure.core.model.params import Parameter
from perdure.core.model.plan import Plan
from perdure.core.model.records import Cause, Reason, Record, Resources, Time, Verb
from perdure.core.model.statuses import FINISHED, LetterStatus, RunPhase, ScenarioPhase, Stage, TaskStatus, WorkerStatus
from perdure.primitives.files import File
from perdure.primitives.values import Json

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
    is_paused: bool
    resumes: str | None
    """The UID of the run that this one goes on from."""
    scenario: str | None
    parent: str | None
    """The UID of the run that has asked for this one."""
    created_at: Time
    started_at: Time | None
    finished_at: Time | None
    last_event_at: Time

    @property
    def finished_tasks(self) -> int:
        return sum(count for status, count in self.counts.items() if status in FINISHED)

    @property
    def all_tasks(self) -> int:
        return sum(self.counts.values())


class RunDetail(RunView):
    params: dict[str, Json]
    output: Json
    resumed_by: str | None
    """The UID of the latest run that goes on from this one."""
    cause: Cause | None
    actor: str | None
    """Who started it."""
    labels: dict[str, str]


class LoopState(Record):
    size: int
    begun: int
    done: int
    failed: int
    is_group: bool = False
    """Whether it is a `uses` step, whose iterations are its tries."""


class TaskSummary(Record):
    name: str
    position: int
    status: TaskStatus
    attempts: int
    inherited: bool
    worker: str | None
    message: str | None
    error: str | None
    started_at: Time | None
    finished_at: Time | None
    loop: LoopState | None = None
    resources: Resources | None = None
    """What its latest attempt used, once that has ended."""


class TaskView(TaskSummary):
    output: Json
    output_too_large: bool = Field(False, exclude_if=lambda is_so: not is_so)
    """True of a loop whose output is past the limit for reading it whole, and is therefore left out."""


class EventView(Record):
    seq: int
    time: Time
    type: str
    task: str | None
    attempt: int | None
    data: dict[str, Json]


class DescribedEvent(Record):
    seq: int
    time: Time
    type: str
    task: str | None
    attempt: int | None
    sentence: str
    data: dict[str, Json] | None
    """Null when it is large. The journal has it."""


class TaskState(Record):
    name: str
    status: TaskStatus
    attempts: int
    inherited: bool = False
    message: str | None = None
    signal: str | None = None
    loop: LoopState | None = None


class RunSnapshot(Record):
    seq: int
    phase: RunPhase
    tasks: list[TaskState]
    notable: list[TaskState]
    """The first dead and active tasks of any scope. Like `message` and `signal`, only for the latest event."""


class Holdup(Record):
    run: str
    run_uid: str
    task: str
    message: str
    since: Time


class Recovery(Record):
    run: str
    run_uid: str
    workflow: str | None
    task: str
    attempt: int
    reason: str | None
    last_heartbeat: Time
    restarted_at: Time | None
    status: TaskStatus


class LogChunk(Record):
    id: int
    task: str
    attempt: int
    dropped: int
    """How many bytes are missing before this chunk."""
    text: str

    @property
    def gap_notice(self) -> str:
        return f"perdure: {self.dropped:,} bytes were dropped here"

    @property
    def with_its_gap(self) -> str:
        return f"\n{self.gap_notice}\n{self.text}" if self.dropped else self.text


class FileView(Record):
    task: str | None
    """None for one in the run's parameters or its output."""
    key: str
    file: File
    is_stored: bool
    """False once `retention.files` or a person has deleted it."""


class DeadLetterView(Record):
    id: str
    namespace: str
    workflow: str | None
    run: str
    run_uid: str
    task: str
    status: LetterStatus
    attempts: int
    reason: Reason
    error: str
    outcome_unknown: bool
    """True when the task's side effect may have happened."""
    requeued_as: str | None
    """The name of the run that retries it."""
    actor: str | None
    """Who retried or discarded it."""
    created_at: Time


class Setback(Record):
    attempt: int | None
    time: Time
    error: str


class LateReport(Record):
    """What an attempt reported after its lease had expired. It is not in the journal."""

    attempt: int
    report: Json


class DeadLetterDetail(DeadLetterView):
    stack: str | None
    payload: dict[str, Json] | None
    """The step with its expressions filled in, or null if they failed. Secrets appear as references."""
    history: list[Setback]
    late_report: LateReport | None


Action = Literal["retry", "rerun", "skip", "finally", "new"]


class OpenDecision(Record):
    """A task that is in doubt or stale, and that a resume must decide."""

    task: str
    kind: Literal["doubt", "stale"]
    why: str
    choices: list[Verb]
    count: int = 1
    """For how many iterations `task` stands."""


class Consequence(Record):
    """What a resume does with a task, other than inherit it or run it for the first time."""

    task: str
    action: Action
    """`retry` goes on with the task's effects and keys, and `rerun` begins with fresh ones. `finally` is a step of
    that which runs once more, and `new` an undo that falls due or a step that the latest Workflow has gained."""
    why: str
    count: int = 1


class ResumePreview(Record):
    run: str
    phase: RunPhase
    undecided: list[OpenDecision]
    """The first of them. The resume is refused unless there is none."""
    undecided_count: int
    consequences: list[Consequence]
    finishes: Stage | None
    """Set when only the undos, or only `finally`, go on. The new run is then going to end as `steps` did."""


class Count(Record):
    count: int


class LeaseView(Record):
    run: str
    task: str
    attempt: int


class WorkerView(Record):
    id: str
    name: str
    pool: str | None
    node: str | None
    status: WorkerStatus
    registered_at: Time
    last_heartbeat: Time
    leases: list[LeaseView]


class WorkflowView(Record):
    name: str
    params: dict[str, Parameter]
    definition: dict[str, Json]
    plan: Plan
    """What a run would follow, with all that it uses inlined."""
    next_tick: Time | None


class WorkflowBrief(Record):
    name: str
    problem: str | None
    """Why it is invalid."""
    next_tick: Time | None = None


class Delivery(Record):
    """The run that a webhook's request has started or signalled, and why if this request has done neither."""

    name: str | None = None
    uid: str | None = None
    ignored: str | None = Field(None, exclude_if=lambda why: why is None)


class Namespaces(Record):
    user: str
    items: list[str]


class ReplayReport(Record):
    run: str
    events: int
    phase: RunPhase | None
    agrees: bool
    differences: list[str]


class Check(Record):
    name: str
    passed: bool
    evidence: str
    is_notable: bool = False
    """It passed, and whoever reads only the summary should still see it."""


class FaultView(Record):
    fault: int
    """Its place in the Scenario's list, from 0."""
    type: FaultType
    at: Point
    task: str
    attempt: int
    seq: int
    recovery: float
    """For how many seconds it held up its task."""


class ScenarioView(Record):
    """One run of a Scenario. It has checks once its phase is no longer RUNNING."""

    name: str
    seed: int
    phase: ScenarioPhase
    run: str
    run_uid: str
    workflow: str | None
    checks: list[Check]
    created_at: Time


class Verdict(ScenarioView):
    faults: list[FaultView]

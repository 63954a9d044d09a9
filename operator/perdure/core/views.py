"""What the user API returns. The CLI and a Run's status are built from these alone."""

from typing import Generic, Literal, TypeVar

from pydantic import Field

from perdure.core.model.chaos import FaultType, Point
from perdure.core.model.params import Parameter
from perdure.core.model.plan import Plan
from perdure.core.model.records import Cause, Reason, Record, Resources, StepProgress, Time, Verb
from perdure.core.model.statuses import FINISHED, LetterStatus, RunPhase, ScenarioPhase, Stage, TaskStatus, WorkerStatus
from perdure.primitives.files import File, as_file
from perdure.primitives.values import Json, as_text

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
    is_set_aside: bool = False
    """Whether it goes no further, because the database was restored. Its phase is then out of date."""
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
    def has_stopped(self) -> bool:
        return bool(self.finished_at) or self.is_set_aside

    @property
    def why_it_never_ends(self) -> str | None:
        """The message of such a run begins with "set aside"."""
        return f'run "{self.name}" is {self.message}' if self.is_set_aside and not self.finished_at else None

    @property
    def finished_tasks(self) -> int:
        return sum(count for status, count in self.counts.items() if status in FINISHED)

    @property
    def all_tasks(self) -> int:
        return sum(self.counts.values())


class ListedRun(RunView):
    params: dict[str, Json]
    large_params: list[str]
    """The names of those that are left out of `params`."""
    labels: dict[str, str]
    resumed_by: str | None
    needs_attention: bool
    """Whether it has failed in a way that no dead letter records, and nobody has dealt with that."""
    has_pending_letters: bool

    @property
    def assignments(self) -> list[str]:
        """Its parameters as `NAME=VALUE`."""
        shown = {name: file.name if (file := as_file(value)) else as_text(value) for name, value in self.params.items()}
        return [f"{name}={text}" for name, text in (shown | dict.fromkeys(self.large_params, "…")).items()]


class RunDetail(RunView):
    params: dict[str, Json]
    output: Json
    resumed_by: str | None
    """The UID of the latest run that goes on from this one."""
    cause: Cause | None
    actor: str | None
    """Who started it."""
    labels: dict[str, str]
    needs_attention: bool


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
    step_progress: StepProgress | None = None


class TaskView(TaskSummary):
    output: Json
    output_too_large: bool = Field(False, exclude_if=lambda is_so: not is_so)
    """True of a loop whose output is past the limit for reading it whole, and is therefore left out."""


class IterationView(Record):
    index: int
    status: RunPhase
    error: str | None
    item: str | None
    """The start of it, as JSON. None if the loop only counts."""
    output_of: str | None = None
    """The task whose output it has."""
    output_seq: int | None = None
    """Or else the event that holds its output."""
    source: str | None = None
    """The UID of an earlier run in which it ended, and which has those."""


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
    step_progress: StepProgress | None = None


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


class Disruption(Record):
    """A lost worker or lease, or an attempt that a fault made fail."""

    attempt: int | None
    reason: str
    is_a_loss: bool
    fault: FaultType | None
    fault_seq: int | None
    since: Time
    """The fault, or else the worker's last sign of life."""
    until: Time | None
    """When the task started again, or was given up."""
    next_attempt: int | None

    @property
    def seconds(self) -> float | None:
        return round((self.until - self.since).total_seconds(), 3) if self.until else None


class Repeat(Record):
    """Something that was begun again, although it may have happened already."""

    effect: str | None
    """None for a step that is a side effect as a whole."""
    attempt: int | None
    seq: int
    is_idempotent: bool = False
    """Whether the step has said that a repeat does no harm."""


Outcome = Literal["recovered", "repeated", "failed", "unfinished"]


class Recovery(Record):
    """Its outcome is `recovered` only if the task has succeeded, and has repeated nothing."""

    task: str
    outcome: Outcome
    headline: str
    details: str
    disruptions: list[Disruption]
    repeats: list[Repeat]


class LostAttempt(Record):
    run: str
    run_uid: str
    workflow: str | None
    task: str
    attempt: int
    reason: str | None
    last_heartbeat: Time
    restarted_at: Time | None
    status: TaskStatus
    recovery: Recovery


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
    run_phase: RunPhase
    stage: Stage
    cause: str
    """The same for letters whose errors differ only in numbers and IDs. A parent's has that of its child's."""
    above: str | None
    """The ID of the letter of the parent's task, if this is one of a child."""


class DeadLetterFamily(DeadLetterView):
    """A pending letter that has none above it, with those of its child and that one's children."""

    below: list[DeadLetterView]
    """The first of them."""
    below_count: int


class DiscardedLetter(DeadLetterView):
    along_with: list[str]
    """The IDs of the parents' and children's letters that were discarded with it."""


class CauseView(Record):
    """The pending dead letters that have one cause."""

    cause: str
    error: str
    """With # in place of numbers and IDs."""
    count: int
    in_doubt: int
    steps: list[str]
    first_at: Time
    last_at: Time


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


class Gap(Record):
    """A part of a skipped task's output that is read, and that the output given for it lacks."""

    task: str
    field: str
    reader: str

    def __str__(self) -> str:
        return f'{self.reader} reads "{self.field}" in the output of {self.task}, which the output that you gave lacks'


class ResumePreview(Record):
    run: str
    phase: RunPhase
    undecided: list[OpenDecision]
    """The first of them. The resume is refused unless there is none."""
    undecided_count: int
    consequences: list[Consequence]
    gaps: list[Gap]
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
    lost_leases: list[LeaseView]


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


class Tick(Record):
    """One time of a Workflow's schedule, with its run or the latest that goes on from that."""

    id: str
    time: Time
    timezone: str
    run: str | None = None
    run_uid: str | None = None
    phase: RunPhase | None = None
    is_set_aside: bool = False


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
    namespace: str
    is_local: bool

    @property
    def command(self) -> str:
        """The one that reproduces it."""
        return f"perdure chaos --again {self.run} -n {self.namespace}" + " --cluster" * (not self.is_local)


class Verdict(ScenarioView):
    faults: list[FaultView]

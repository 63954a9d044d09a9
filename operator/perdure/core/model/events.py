"""Everything that can happen to a run.

Each class with a `type` is one kind of event. That name and the fields, which are the event's `data`, are stored in
journals and must never change. The docstring is its entry in the manual, and `describe` its sentence for people.
"""

from typing import ClassVar, Final

from pydantic import Field

from perdure.core.model.chaos import Chaos, FaultType, Point
from perdure.core.model.harness import Harness
from perdure.core.model.names import FIRST_TRY
from perdure.core.model.plan import StoredPlan
from perdure.core.model.records import (
    Bounds,
    Cause,
    Failure,
    Limit,
    Message,
    OnDoubt,
    Parent,
    Payload,
    Progress,
    Rate,
    Record,
    Resources,
    Resumption,
    SavedFiles,
    Time,
    Usage,
)
from perdure.core.model.statuses import RunPhase, Stage, TaskStatus
from perdure.primitives.times import format_duration, format_time
from perdure.primitives.values import Json

FORMAT: Final = 2
"""Raised when a release writes something that the one before it could not carry on with."""

OUTCOME_UNKNOWN: Final = "outcome unknown: its side effect may have happened"

TYPES: Final[dict[str, type["Event"]]] = {}


class Event(Record):
    type: ClassVar[str]
    sentence: ClassVar[str]

    def __init_subclass__(cls) -> None:
        if "type" in vars(cls):
            TYPES[cls.type] = cls

    def describe(self) -> str:
        return self.sentence.format(self)


class TaskEvent(Event):
    task: str
    attempt: int | None = None


class HasOutput(Event):
    output: Json = None


class HasResources(TaskEvent):
    """An event that may end an attempt on its worker's word."""

    resources: Resources | None = Field(None, exclude_if=lambda resources: resources is None)


class HasActor(Event):
    """An event that a person may have caused."""

    actor: str | None = Field(None, exclude_if=lambda actor: actor is None)

    def describe(self) -> str:
        return self._what() + (f", by {self.actor}" if self.actor else "")

    def _what(self) -> str:
        return super().describe()


class RunCreated(HasActor):
    """The run was accepted. It follows `plan`, compiled from `definition`, whatever becomes of the Workflow. Its
    `submitters` may not approve it. `harness` has the mocks of a Test or a Scenario."""

    type = "RUN_CREATED"
    sentence = "accepted"
    format: int = FORMAT
    uid: str
    namespace: str
    name: str
    workflow: str | None
    params: dict[str, Json]
    definition: dict[str, Json]
    plan: StoredPlan
    tasks: list[str]
    resumes: Resumption | None = None
    chaos: Chaos | None = None
    harness: Harness | None = Field(None, exclude_if=lambda harness: harness is None)
    parent: Parent | None = None
    cause: Cause | None = None
    labels: dict[str, str] = {}
    submitters: list[str] = []
    has_object: bool = Field(True, exclude_if=bool)

    def _what(self) -> str:
        if self.parent:
            return f'{self.sentence}, for task "{self.parent.task}" of run "{self.parent.name}"'
        if self.resumes:
            return f'{self.sentence}, to resume run "{self.resumes.run}"'
        if self.chaos:
            return f'{self.sentence}, for scenario "{self.chaos.scenario}" with seed {self.chaos.seed}'
        cause = self.cause or Cause()
        if cause.repeats:
            return f'{self.sentence}, to run "{cause.repeats}" again'
        if cause.scheduled_at:
            why = "to backfill" if cause.is_backfill else "for"
            return f"{self.sentence}, {why} the tick at {format_time(cause.scheduled_at)[:19]}Z"
        return self.sentence + (f', for webhook "{cause.webhook}"' if cause.webhook else "")


class RunHeld(Event):
    """The run asks for a slot under its `concurrency`, and nothing begins until it has one."""

    type = "RUN_HELD"
    sentence = 'asking for a slot of "{0.concurrency.key}"'
    concurrency: Limit


class RunAdmitted(Event):
    """The run has its slot, and keeps it until it has ended."""

    type = "RUN_ADMITTED"
    sentence = "it has a slot"


class RunQueued(Event):
    """The run's first tasks are ready. It has `timeout` seconds from now."""

    type = "RUN_QUEUED"
    sentence = "its first tasks are ready"
    timeout: float | None = None


class RunStarted(Event):
    """The first task started."""

    type = "RUN_STARTED"
    sentence = "its first task is starting"


class RunFailing(Event):
    """The run is going to fail. Tasks that hold a lease may finish, and no other begins."""

    type = "RUN_FAILING"
    sentence = "winding down: {0.error}"
    error: Message


class RunCancelRequested(HasActor):
    """Someone cancelled the run. Workers are told to stop, and no task begins but undos and those of `finally`.
    With `letsWorkersFinish`, tasks that hold a lease go on, as they do after a failure."""

    type = "RUN_CANCEL_REQUESTED"
    sentence = "cancelling {0.reason}"
    reason: Message = "on request"
    lets_workers_finish: bool = False


class RunPaused(HasActor):
    """No further task starts, until the run is unpaused, is cancelled or times out. Those under way may finish."""

    type = "RUN_PAUSED"
    sentence = "paused"


class RunUnpaused(HasActor):
    """Tasks may start again."""

    type = "RUN_UNPAUSED"
    sentence = "unpaused"


class RunTimedOut(Event):
    """The run's steps, its undos or its `finally` took too long. Workers are told to stop, and the run is going to
    fail."""

    type = "RUN_TIMED_OUT"
    sentence = "{0.error}"
    error: Message


class TimeSkipped(Event):
    """A run that is being tested had nothing to do but wait. Each of its timers is due `seconds` sooner."""

    type = "TIME_SKIPPED"
    sentence = "skipping {}"
    seconds: float

    def describe(self) -> str:
        return self.sentence.format(format_duration(self.seconds))


class RunDeleted(HasActor):
    """The Run object is gone, and its Pods with it. The run ends at once, without `finally`. An undo that is due
    becomes a dead letter."""

    type = "RUN_DELETED"
    sentence = "the Run was deleted"


class StageStarted(Event):
    stage: ClassVar[Stage]
    tasks: list[str]
    timeout: float


class UndoStarted(StageStarted):
    """The steps have ended badly. These `tasks` undo their work, and have `timeout` seconds from now."""

    type = "UNDO_STARTED"
    sentence = "undoing its steps"
    stage = Stage.UNDO


class FinallyStarted(StageStarted):
    """Every step and undo has finished. These `tasks` of `finally` begin, and have `timeout` seconds from now."""

    type = "FINALLY_STARTED"
    sentence = "running its finally steps"
    stage = Stage.FINALLY


class SignalReceived(HasActor):
    """A signal arrived. It is kept, and ends every wait for its name, now or later, whose time had not run out by
    then. `at` is when it arrived, which may have been in a run that this one resumes."""

    type = "SIGNAL_RECEIVED"
    sentence = 'received signal "{0.name}"'
    name: str
    payload: Json = None
    at: Time | None = None


class LateSignalReceived(SignalReceived):
    """A signal in the Run's `spec` arrived after the time of its wait had run out, and has no effect."""

    type = "LATE_SIGNAL_RECEIVED"
    sentence = 'signal "{0.name}" came too late: its wait had already ended'


class ToolEnded(Event):
    """The run `name`, which an agent had asked for as a tool, is at rest. Until all are, this run does not end."""

    type = "TOOL_ENDED"
    sentence = 'the tool\'s run "{0.name}" is over'
    name: str


class RunSucceeded(HasOutput):
    """The run ended well. Nothing follows this event."""

    type = "RUN_SUCCEEDED"
    sentence = "succeeded"


class RunFailed(Event):
    """The run ended badly. Nothing follows this event."""

    type = "RUN_FAILED"
    sentence = "failed: {0.error}"
    error: Message


class RunCancelled(Event):
    """The run ended on request. Nothing follows this event."""

    type = "RUN_CANCELLED"
    sentence = "cancelled"


class TaskScheduled(TaskEvent):
    """All that the task needs has finished, and its expressions came to `payload`. With a `pool`, it waits for a
    worker of that WorkerPool. With a `concurrency`, each of its attempts first waits for a slot, and with a `rate`
    then for its turn."""

    type = "TASK_SCHEDULED"
    sentence = "ready"
    payload: Payload | None = None
    pool: str | None = None
    concurrency: Limit | None = None
    rate: Rate | None = None
    cache_key: str | None = None
    bounds: Bounds | None = Field(None, exclude_if=lambda bounds: bounds is None)


class TaskAdmitted(TaskEvent):
    """The task has a slot under its `concurrency`, for one attempt. A group has it until it ends."""

    type = "TASK_ADMITTED"
    sentence = "it has a slot"


class TaskUnthrottled(TaskEvent):
    """It is the task's turn under its `rateLimit`, for one attempt."""

    type = "TASK_UNTHROTTLED"
    sentence = "it is its turn"


class TaskPaused(TaskEvent):
    """The run is paused, so the task gives up the worker and the slot that it waited for. It keeps its payload."""

    type = "TASK_PAUSED"
    sentence = "put off until the run is unpaused"


class TaskLeased(TaskEvent):
    """A worker claimed the task, which begins a new attempt."""

    type = "TASK_LEASED"
    sentence = "claimed by {0.worker}"
    worker: str


class TaskStarted(TaskEvent):
    """The step's code is about to run. It never runs before this event is committed."""

    type = "TASK_STARTED"
    sentence = "started"


class TaskMocked(TaskEvent):
    """The step does not run. A mock says how this attempt ends, at the time `until`."""

    type = "TASK_MOCKED"
    sentence = "a mock stands in for it"
    until: Time


class TaskWaiting(TaskEvent):
    """A `wait` step waits `until` a time or for a `signal`, whichever comes first. A `workflow` step waits for
    the run `child`."""

    type = "TASK_WAITING"
    sentence = "waiting {}"
    child: str | None = None
    until: Time | None = None
    signal: str | None = None

    def describe(self) -> str:
        if self.child:
            return self.sentence.format(f'for run "{self.child}"')
        signal = [f'for signal "{self.signal}"'] if self.signal else []
        until = [f"until {format_time(self.until)[:19]}Z"] if self.until else []
        return self.sentence.format(", or ".join(signal + until))


class ChildRequested(TaskEvent):
    """The task wants a run with this `name`. For an agent's tool, `call` tells it from the task's others."""

    type = "CHILD_REQUESTED"
    sentence = 'asking for a run of Workflow "{0.workflow}"'
    name: str
    workflow: str
    params: dict[str, Json]
    call: str = ""


class ChildDismissed(TaskEvent):
    """Something around the task is ending badly. Its child is cancelled, and the task waits for that."""

    type = "CHILD_DISMISSED"
    sentence = "cancelling its child"


class TaskSucceeded(HasActor, HasOutput, HasResources):
    """The attempt ended well. A loop's `output` is null here, because its iterations hold it. The `actor` of a wait
    is the sender of its signal."""

    type = "TASK_SUCCEEDED"
    sentence = "succeeded"
    files: SavedFiles = None


class TaskFailed(HasResources):
    """The attempt failed, or the task could not be started. A retry or a dead letter follows. `outcomeUnknown`
    means that the attempt's side effect may have happened."""

    type = "TASK_FAILED"
    sentence = "failed: {0.error.message}"
    error: Failure
    outcome_unknown: bool = False


class FailReached(TaskEvent):
    """A `fail` step was reached. The task is dead, with no dead letter."""

    type = "FAIL_REACHED"
    sentence = "fails: {0.reason}"
    reason: Message


class TaskRetryScheduled(TaskEvent):
    """The task will be ready again after `delay` seconds."""

    type = "TASK_RETRY_SCHEDULED"
    sentence = "retrying in {}"
    delay: float

    def describe(self) -> str:
        return self.sentence.format(format_duration(self.delay))


class TaskRetryDue(TaskEvent):
    """The pause after a failure is over."""

    type = "TASK_RETRY_DUE"
    sentence = "ready for another attempt"


class WorkerLost(TaskEvent):
    """The worker that held the task, or was launched for it, is gone."""

    type = "WORKER_LOST"
    sentence = "lost {0.worker}: {0.reason}"
    worker: str
    reason: Message


class TaskLeaseExpired(TaskEvent):
    """The attempt is over. Whatever its worker sends from now on is refused."""

    type = "TASK_LEASE_EXPIRED"
    sentence = "its lease expired"
    last_heartbeat: Time


class TaskRequeued(TaskEvent):
    """The task is ready again after a loss, whose cause is `error`. Its next worker is launched after `delay`
    seconds."""

    type = "TASK_REQUEUED"
    sentence = "ready for another worker"
    error: Message | None = None
    delay: float = 0

    def describe(self) -> str:
        return self.sentence + (f" in {format_duration(self.delay)}" if self.delay else "")


class TaskDeadLettered(TaskEvent):
    """The task will not be tried again. `outcomeUnknown` warns that its side effect may have happened."""

    type = "TASK_DEAD_LETTERED"
    sentence = "dead letter {0.id}: {0.error.message}"
    id: str
    error: Failure
    outcome_unknown: bool = False

    def describe(self) -> str:
        is_untold = self.outcome_unknown and "outcome unknown" not in self.error.message
        return super().describe() + (f" ({OUTCOME_UNKNOWN})" if is_untold else "")


class TaskSkipped(TaskEvent):
    """The task's `if` was false, or something it needs was skipped. Its output is null. `isNew` means instead that a
    repair added the step, and a retry had no need of it."""

    type = "TASK_SKIPPED"
    sentence = "skipped: {0.reason}"
    reason: Message
    is_new: bool = False


class TaskCancelled(HasResources):
    """The task was stopped, or never begun, because its run, its iteration or something it needs is ending badly.
    An undo is held back in this way by one that has failed. `outcomeUnknown` means that its side effect may have
    happened, and then a dead letter follows."""

    type = "TASK_CANCELLED"
    sentence = "cancelled"
    outcome_unknown: bool = False

    def describe(self) -> str:
        return self.sentence + (f" midway, {OUTCOME_UNKNOWN}" if self.outcome_unknown else "")


class TaskInherited(TaskEvent):
    """A resumed run takes the task over from the run `source`, in whose journal `payloadSeq`, `outputSeq` and
    `failureSeq` are. With the status `PENDING` it is going to run again."""

    type = "TASK_INHERITED"
    sentence = "inherited as {0.status}"
    status: TaskStatus
    source: str
    payload_seq: int | None = None
    output_seq: int | None = None
    failure_seq: int | None = None
    error: Message | None = None
    progress: Progress | None = None
    actor: str | None = None
    files: SavedFiles = None


class TaskAssumed(HasActor, HasOutput, TaskEvent):
    """Whoever resumed the run said, with `skip`, that the task's work did happen. It counts as succeeded."""

    type = "TASK_ASSUMED"
    sentence = "taken as done, on request"


class TaskCached(HasOutput, TaskEvent):
    """The step had succeeded with the same `cache` key in the run `source`, so this task has that output and those
    `files`."""

    type = "TASK_CACHED"
    sentence = 'taken from the cache, as run "{0.source}" left it'
    source: str
    files: SavedFiles = None


class LoopStarted(TaskEvent):
    """A loop has `size` items, which are in its payload. The undo of a loop goes through that one's iterations, from
    the last to the first. With `isPatient`, no failure stops an iteration."""

    type = "LOOP_STARTED"
    sentence = "looping over {0.size:,} item(s)"
    size: int
    max_failures: int = 0
    is_patient: bool = Field(False, exclude_if=lambda is_so: not is_so)


class GroupStarted(TaskEvent):
    """A `uses` step has its parameters, which are in its payload. It has as many `tries`, from the number `first` on.
    Each is an iteration whose `index` is its number, but for the very first, whose `index` is -1."""

    type = "GROUP_STARTED"
    sentence = "its steps may begin"
    tries: int = 1
    first: int = 1


class GroupRetryScheduled(TaskEvent):
    """The group's next try begins after `delay` seconds. That discards the dead letters of the one that failed."""

    type = "GROUP_RETRY_SCHEDULED"
    sentence = "trying again in {}"
    delay: float

    def describe(self) -> str:
        return self.sentence.format(format_duration(self.delay))


class LoopFailed(TaskEvent):
    """More iterations failed than the loop tolerates, or a group has failed and is not tried again. It is dead, and the
    dead letters are those of its body. An `error` takes the place of the iteration's."""

    type = "LOOP_FAILED"
    sentence = "failed"
    error: Message | None = Field(None, exclude_if=lambda error: error is None)


class IterationEvent(TaskEvent):
    index: int

    @property
    def subject(self) -> str:
        return "its first try" if self.index == FIRST_TRY else f"iteration {self.index}"


class IterationStarted(IterationEvent):
    """The loop's cursor moves on, and there is a new task for each of these `steps`. The try of a group may have a
    `timeout`, in seconds from now."""

    type = "ITERATION_STARTED"
    sentence = "{0.subject} begins"
    steps: list[str]
    timeout: float | None = Field(None, exclude_if=lambda timeout: timeout is None)


class IterationFailing(IterationEvent):
    """The iteration is going to fail. Its tasks that hold a lease may finish, and no other begins. `cause` is the dead
    task, or null if the loop's own `until` or `output` failed."""

    type = "ITERATION_FAILING"
    sentence = '{0.subject} fails, because of "{0.cause}"'
    error: Message
    cause: str | None = None

    def describe(self) -> str:
        return super().describe() if self.cause else self.error


class IterationTimedOut(IterationFailing):
    """The try of a group took too long. The workers of its tasks are told to stop, and it is going to fail."""

    type = "ITERATION_TIMED_OUT"
    sentence = "{0.error}"


class IterationUndoing(IterationEvent):
    """The iteration has ended badly and the run goes on. So it is undone by itself, by a task for each of `steps`."""

    type = "ITERATION_UNDOING"
    sentence = "undoing {0.subject}"
    steps: list[str]


class IterationPassed(IterationEvent):
    """The undo of a loop passes an iteration that has nothing to undo, or was undone by itself. `error` means that this
    had failed."""

    type = "ITERATION_PASSED"
    sentence = "{0.subject} is passed over"
    error: Message | None = None


class IterationFinished(HasOutput, IterationEvent):
    """The iteration's result is `output`, or that of the task `outputOf`. `isLast` means that `until` was true."""

    type = "ITERATION_FINISHED"
    sentence = "{0.subject} ended as {0.status}"
    status: RunPhase
    output_of: str | None = None
    is_last: bool = False


class IterationInherited(IterationEvent):
    """The loop's cursor passes an iteration that ended in the earlier run `source`, which has its tasks and output."""

    type = "ITERATION_INHERITED"
    sentence = "iteration {0.index} is inherited as {0.status}"
    status: RunPhase
    source: str
    error: Message | None = None
    output_seq: int | None = None
    output_of: str | None = None


class EffectEvent(TaskEvent):
    key: str
    call: str


class SideEffectStarted(EffectEvent):
    """The step is about to perform an effect. `inDoubt` means that it had been started before and not recorded.
    `onDoubt` says whether it may be performed again should that happen now, and `isIdempotent` that a repeat does no
    harm."""

    type = "SIDE_EFFECT_STARTED"
    sentence = 'performing effect "{0.key}"'
    in_doubt: bool = False
    on_doubt: OnDoubt | None = None
    is_idempotent: bool = Field(False, exclude_if=lambda is_so: not is_so)

    def describe(self) -> str:
        return super().describe() + (" again: the last try was never recorded" if self.in_doubt else "")


class SideEffectRecorded(EffectEvent):
    """The effect was performed, and will not be performed again. A model's answer has its `usage` of tokens."""

    type = "SIDE_EFFECT_RECORDED"
    sentence = 'recorded effect "{0.key}"'
    result: Json = None
    usage: Usage | None = None

    def describe(self) -> str:
        usage = self.usage
        return super().describe() + (
            f": {usage.input_tokens:,} tokens in, {usage.output_tokens:,} out" if usage else ""
        )


class SideEffectUnstorable(EffectEvent):
    """The effect was performed, and its result cannot be stored. It is not performed again unasked."""

    type = "SIDE_EFFECT_UNSTORABLE"
    sentence = 'effect "{0.key}" was performed, but its result {0.problem}'
    problem: Message


class SideEffectSkipped(EffectEvent):
    """The step asked for an effect that is already recorded, and was given the record: event `resultSeq`, in this
    journal or in that of the run `source`."""

    type = "SIDE_EFFECT_SKIPPED"
    sentence = 'skipped effect "{0.key}": it is already recorded'
    source: str | None = None
    result_seq: int


class CheckpointSaved(TaskEvent):
    """The step has stored how far it has come. A later attempt is given the latest `value`, if the step's code and
    inputs still have this `fingerprint`."""

    type = "CHECKPOINT_SAVED"
    sentence = "saved a checkpoint"
    number: int
    fingerprint: str
    value: Json = None


class FaultInjected(TaskEvent):
    """A Scenario is about to break something: the fault at place `fault` of its list, counted from 0. `worker` holds
    `at` a point until it has landed. At `before-report`, `output` lists the one that it was about to report."""

    type = "FAULT_INJECTED"
    sentence = "breaking it on purpose: {0.kind} at {0.at}"
    fault: int
    kind: FaultType = Field(alias="type")
    at: Point
    worker: str
    duration: float | None = None
    output: list[Json] = Field([], exclude_if=lambda output: not output)

    def describe(self) -> str:
        return super().describe() + (f", for {format_duration(self.duration)}" if self.duration else "")

"""Everything that can happen to a run.

Each class is one event type: `TaskLeased` is `TASK_LEASED`. Its fields are the event's `data`, its docstring is its
entry in the manual, and `tell` is its sentence in the journal that people read.
"""

from dataclasses import dataclass
from datetime import datetime
from typing import ClassVar, Final

from pydantic.alias_generators import to_snake

from perdure.core.records import Failure, Message, Payload, Record, Time, spell_time
from perdure.spec.base import spell_duration
from perdure.spec.values import Json

FORMAT: Final = 1
"""Raised when a release writes something that the one before it could not carry on with."""

TYPES: Final[dict[str, type["Event"]]] = {}


class Event(Record):
    type: ClassVar[str]
    sentence: ClassVar[str]

    def __init_subclass__(cls) -> None:
        if "sentence" in vars(cls):
            cls.type = to_snake(cls.__name__).upper()
            TYPES[cls.type] = cls

    def tell(self) -> str:
        return self.sentence.format(self)


class TaskEvent(Event):
    task: str
    attempt: int | None = None


class RunCreated(Event):
    """The run was accepted. It keeps this copy of the definition, whatever becomes of the Workflow."""

    sentence = "accepted"
    format: int = FORMAT
    uid: str
    namespace: str
    name: str
    workflow: str | None
    params: dict[str, Json]
    definition: dict[str, Json]
    tasks: list[str]


class RunQueued(Event):
    """The run's first tasks are ready."""

    sentence = "its first tasks are ready"


class RunStarted(Event):
    """The first task started."""

    sentence = "its first task is starting"


class RunFailing(Event):
    """The run is going to fail. Tasks that hold a lease may finish, and no other begins."""

    sentence = "winding down: {0.error}"
    error: Message


class RunCancelRequested(Event):
    """Someone cancelled or deleted the run. Workers are told to stop, and no task begins."""

    sentence = "cancelling: {0.reason}"
    reason: Message


class RunSucceeded(Event):
    """The run ended well. Nothing follows this event."""

    sentence = "succeeded"
    output: Json = None


class RunFailed(Event):
    """The run ended badly. Nothing follows this event."""

    sentence = "failed: {0.error}"
    error: Message


class RunCancelled(Event):
    """The run ended on request. Nothing follows this event."""

    sentence = "cancelled"


class TaskScheduled(TaskEvent):
    """All that the task needs has finished, and its expressions came to `payload`."""

    sentence = "ready"
    payload: Payload | None = None


class TaskLeased(TaskEvent):
    """A worker claimed the task, which begins a new attempt."""

    sentence = "claimed by {0.worker}"
    worker: str


class TaskStarted(TaskEvent):
    """The step's code is about to run. It never runs before this event is committed."""

    sentence = "started"


class TaskSucceeded(TaskEvent):
    """The attempt ended well."""

    sentence = "succeeded"
    output: Json = None


class TaskFailed(TaskEvent):
    """The attempt failed, or the task could not be started. A retry or a dead letter follows."""

    sentence = "failed: {0.error.message}"
    error: Failure


class TaskRetryScheduled(TaskEvent):
    """The task will be ready again after `delay` seconds."""

    sentence = "retrying in {}"
    delay: float

    def tell(self) -> str:
        return self.sentence.format(spell_duration(self.delay))


class TaskRetryDue(TaskEvent):
    """The pause after a failure is over."""

    sentence = "ready for another attempt"


class WorkerLost(TaskEvent):
    """The worker that held the task, or was launched for it, is gone."""

    sentence = "lost {0.worker}: {0.reason}"
    worker: str
    reason: Message


class TaskLeaseExpired(TaskEvent):
    """The attempt is over. Whatever its worker sends from now on is refused."""

    sentence = "its lease expired"
    last_heartbeat: Time


class TaskRequeued(TaskEvent):
    """The task is ready again after a loss."""

    sentence = "ready for another worker"


class TaskDeadLettered(TaskEvent):
    """The task will not be tried again. `outcomeUnknown` warns that its side effect may have happened."""

    sentence = "dead letter {0.id}: {0.error.message}"
    id: str
    error: Failure
    outcome_unknown: bool = False


class TaskSkipped(TaskEvent):
    """The task's `if` was false, or something it needs was skipped. Its output is null."""

    sentence = "skipped: {0.reason}"
    reason: Message


class TaskCancelled(TaskEvent):
    """The task was stopped, or never begun, because its run is ending."""

    sentence = "cancelled"


class EffectEvent(TaskEvent):
    key: str
    call: str


class SideEffectStarted(EffectEvent):
    """The step is about to perform an effect. `inDoubt` means that it had been started before and not recorded."""

    sentence = 'performing effect "{0.key}"'
    in_doubt: bool = False

    def tell(self) -> str:
        return super().tell() + (" again: the last try was never recorded" if self.in_doubt else "")


class SideEffectRecorded(EffectEvent):
    """The effect was performed, and will not be performed again."""

    sentence = 'recorded effect "{0.key}"'
    result: Json = None


class SideEffectSkipped(EffectEvent):
    """The step asked for an effect that is already recorded, and was given the recorded result."""

    sentence = 'skipped effect "{0.key}": it is already recorded'


class JournalError(Exception):
    """Events that no run could have produced."""


@dataclass(frozen=True, slots=True)
class Entry:
    """An event at its place in a journal."""

    seq: int
    time: datetime
    event: Event

    def export(self) -> dict[str, Json]:
        data = self.event.model_dump(mode="json")
        return {
            "seq": self.seq,
            "time": spell_time(self.time),
            "type": self.event.type,
            "task": data.pop("task", None),
            "attempt": data.pop("attempt", None),
            "data": data,
        }

    @classmethod
    def parse(cls, exported: Json) -> "Entry":
        try:
            seq, kind, time = int(exported["seq"]), exported["type"], datetime.fromisoformat(exported["time"])
            if kind not in TYPES:
                raise JournalError(f'event {seq} has the unknown type "{kind}"')
            fields = exported["data"] | {"task": exported["task"], "attempt": exported["attempt"]}
            return cls(seq, time, TYPES[kind].model_validate(fields))
        except (LookupError, TypeError, ValueError) as error:
            raise JournalError(f"this is not an exported event: {str(exported)[:200]}") from error

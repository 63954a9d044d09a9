"""The base of the values that Perdure itself writes as JSON, and those that several parts share."""

import operator
from datetime import datetime
from typing import Annotated, Final, Literal

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, PlainSerializer
from pydantic.alias_generators import to_camel

from perdure.core.formatting import format_size
from perdure.core.model.statuses import RunPhase
from perdure.primitives.files import File, Load
from perdure.primitives.times import format_duration, format_time
from perdure.primitives.values import Json


def _storable(longest: int) -> BeforeValidator:
    """Postgres takes no NUL and no lone surrogate, and an error must get through whatever it quotes."""

    def clean(text: object) -> object:
        if not isinstance(text, str):
            return text
        text = text.encode(errors="replace").decode().replace("\0", "\ufffd")
        keep = longest // 2 - 32
        return text if len(text) <= longest else f"{text[:keep]} … {len(text) - 2 * keep} more … {text[-keep:]}"

    return BeforeValidator(clean)


Time = Annotated[datetime, PlainSerializer(format_time, when_used="json")]
Message = Annotated[str, _storable(2_000)]
Stack = Annotated[str, _storable(32_000)]


class Record(BaseModel):
    # Built on first use, since a command needs few of them.
    model_config = ConfigDict(
        alias_generator=to_camel, validate_by_name=True, serialize_by_alias=True, defer_build=True, frozen=True
    )


Reason = Literal[
    "Error",
    "NonRetryable",
    "Timeout",
    "NoAnswer",
    "OutOfMemory",
    "OutOfDisk",
    "BadOutput",
    "BadExpression",
    "CannotStart",
    "InDoubt",
    "Lost",
    "ChildFailed",
    "Stopped",
    "NotMocked",
]


OnDoubt = Literal["repeat", "park"]


SavedFiles = Annotated[dict[str, File] | None, Field(exclude_if=lambda files: files is None)]
"""What a task has saved, by key."""


class Response(Record):
    """What a server answered to an `http` step that failed."""

    status: int
    body: Json


class Failure(Record):
    reason: Reason
    message: Message
    stack: Stack | None = None
    exit_code: int | None = None
    retry_after: Annotated[float, Field(ge=0, le=86_400)] | None = None
    """The least pause that the other system asked for, in seconds."""
    response: Response | None = Field(None, exclude_if=lambda response: response is None)


class Payload(Record):
    """What a step's expressions came to. Secrets are not among them: the Plan only refers to those."""

    input: Json = None
    env: dict[str, str] = {}
    image: str | None = None
    action: dict[str, Json] = {}
    """The fields under the step's kind that may hold expressions, such as `args`, `url` or `over`."""
    keys: dict[str, str] = {}
    """Of its `concurrency`, its `rateLimit` and its `cache`."""
    load: dict[str, Load] = Field({}, exclude_if=lambda load: not load)
    """By path."""
    save: dict[str, str] = Field({}, exclude_if=lambda save: not save)
    pod: dict[str, Json] = Field({}, exclude_if=lambda pod: not pod)
    """Those of its fields that hold expressions."""

    def given(self, has_an_input: bool) -> Json:
        """What a Test calls the task's `input`."""
        return self.input if has_an_input else self.action.get("params", self.action) or None


class Bounds(Record):
    """What the expressions in a `timeout`, a `parallelism` and a `retry` came to. None leaves the Plan's value."""

    timeout: float | None = None
    parallelism: int | None = None
    max_attempts: int | None = None
    max_losses: int | None = None
    delay: float | None = None
    max_delay: float | None = None
    within: float | None = None


Policy = Literal["Queue", "Skip", "Replace"]


class Limit(Record):
    """A `concurrency`, with its key worked out."""

    key: str
    limit: int
    policy: Policy = "Queue"
    is_of_runs: bool = Field(False, exclude_if=operator.not_)
    """Of a group: whether it is the inlined Workflow's own, whose key is among those of runs and not of steps."""


class Rate(Record):
    """A `rateLimit`, with its key worked out."""

    key: str
    limit: int
    per: float
    is_request: bool
    """Whether the attempt is one request of ours, which may have been sent at any time until it ends."""


THROUGH_THE_OBJECT: Final = "(Kubernetes object)"
"""The actor of what was asked for by creating, changing or deleting a Run. Kubernetes does not tell us who did that."""


class Caller(Record):
    """Someone whom the API has authenticated."""

    name: str
    groups: list[str] = []
    is_local: bool = False
    """A laptop has one user, who owns its database and so needs no permission."""


def actor_of(caller: Caller | None) -> str:
    return caller.name if caller else THROUGH_THE_OBJECT


class Approvers(Record):
    users: list[str]
    groups: list[str]

    def __str__(self) -> str:
        return " or ".join([*self.users, *(f'the group "{group}"' for group in self.groups)])

    def why_not(self, caller: Caller | None, submitters: list[str]) -> str | None:
        """Why the caller may not approve, if that is so."""
        if caller is None:
            return f"only {self} may, through the API. Who changed a Kubernetes object is not known"
        if caller.is_local:
            return None
        if caller.name in submitters:
            return f"{caller.name} submitted the run, so someone else must approve it"
        is_listed = caller.name in self.users or not set(self.groups).isdisjoint(caller.groups)
        return None if is_listed else f"only {self} may, and not {caller.name}"


class Parent(Record):
    """The run that has asked for this one."""

    uid: str
    name: str
    task: str
    depth: int
    holders: dict[str, str]
    """The `concurrency` keys of which it and its own parents hold a slot, each with that run's UID."""
    step_holders: dict[str, str] = {}
    """The same for the keys of steps, which the groups around its task may hold."""


class Cause(Record):
    """Why a run was started."""

    webhook: str | None = None
    scheduled_at: Time | None = None
    """A schedule's tick, or else the `run.scheduledAt` of the run that this one repeats, resumes or is a child of."""
    repeats: str | None = None
    """The name of the run that this one runs again."""
    fingerprint: str | None = None
    """Of the request, when that had an `Idempotency-Key`."""
    is_backfill: bool = Field(False, exclude_if=operator.not_)


def scheduled_at(cause: Cause | None, created_at: datetime) -> datetime:
    """What a run's expressions see as `run.scheduledAt`."""
    return (cause and cause.scheduled_at) or created_at


class Usage(Record):
    model: Message
    input_tokens: int = Field(ge=0, lt=2**40)
    output_tokens: int = Field(ge=0, lt=2**40)


class Resources(Record):
    """What the processes of one attempt used, beside its requests. In a pool, those are one slot's share."""

    seconds: float = Field(ge=0, lt=2**40)
    """For how long the processes ran."""
    cpu_seconds: float = Field(ge=0, lt=2**40)
    peak_memory_bytes: int | None = Field(None, ge=0, lt=2**62)
    cpu_request: float | None = Field(None, gt=0, lt=2**40)
    """In cores."""
    memory_request_bytes: int | None = Field(None, gt=0, lt=2**62)

    def describe(self) -> str:
        words = f"{format_duration(self.cpu_seconds) if self.cpu_seconds >= 0.001 else 'under 1ms'} of CPU"
        if self.cpu_request and self.seconds:
            used, requested = _format_cores(self.cpu_seconds / self.seconds), f"{round(self.cpu_request, 4):g}"
            words += f", {used} of {requested} core{'s' * (requested != '1')} requested"
        if self.peak_memory_bytes is not None:
            words += f"; {format_size(self.peak_memory_bytes)} at peak"
            words += f", of {format_size(self.memory_request_bytes)} requested" if self.memory_request_bytes else ""
        return words


def _format_cores(cores: float) -> str:
    return f"{round(cores, 3 if cores < 0.1 else 2):g}"


class StepProgress(Record):
    """How far a running step says it has come."""

    done: float = Field(ge=0, lt=2**60)
    total: float = Field(gt=0, lt=2**60)

    def __str__(self) -> str:
        return f"{self.done:,.15g} of {self.total:,.15g} done ({min(self.done, self.total) * 100 // self.total:.0f}%)"


class Progress(Record):
    """A loop's cursor."""

    size: int
    max_failures: int
    begun: int = 0
    open: int = 0
    failed: int = 0
    is_stopped: bool = False
    """Whether `until` has been true."""
    reach: int = 0
    """How many iterations the runs before this one began. A stop does not keep those from being gone through."""
    is_reversed: bool = False
    """Whether it goes from the last iteration to the first, as the undo of a loop does."""
    is_group: bool = Field(False, exclude_if=operator.not_)
    """Whether its iterations are the tries of a group."""
    is_patient: bool = Field(False, exclude_if=operator.not_)
    """Whether it fails only once every iteration has ended."""

    @property
    def has_more(self) -> bool:
        return self.begun < (self.reach if self.is_stopped else self.size)

    @property
    def has_failed(self) -> bool:
        return self.failed > self.max_failures and not (self.is_patient and (self.has_more or self.open))


Verb = Literal["skip", "rerun", "keep"]


class ResumeDecision(Record):
    """One entry of a resume's `skip`, `rerun` or `keep`."""

    verb: Verb
    task: str
    output: Json = None


class ResumeRequest(Record):
    """What a person asks for in a Run's `resume`."""

    run: str
    decisions: list[ResumeDecision] = []
    latest: bool = False
    dead_letter: str | None = None
    caller: Caller | None = None
    """None when it has come through a Kubernetes object, or from a parent."""


class ChildResume(Record):
    """What a resume has decided about a child run, which is resumed when its parent gets there."""

    decisions: list[ResumeDecision] = []
    """Named from within the child. An empty name stands for whichever tasks need a decision."""
    follows_a_rerun: bool = False
    """Whether the child is to be done again, so that all its tasks are."""
    follows_an_undo: bool = False
    """Whether the child depends on a task that was undone, so that all its tasks do."""
    outdates_signals: bool = False
    """Whether a run above it changes a parameter."""
    changed: list[str] = []
    """Its own parameters that may get other values."""
    actor: str | None = None
    """Who has made the decisions."""


class Reset(Record):
    """What one resume sets aside of the runs before it."""

    restarts: list[str] = []
    """Tasks that begin anew, with fresh effects, idempotency keys and children. A loop takes its iterations along."""
    reopens: list[str] = []
    """Tasks and iterations that no longer count as finished. They keep their effects, keys and children."""
    rewinds: list[str] = []
    """Loops whose `until` is to be asked again."""
    signals: list[str] = []
    workspace: bool = False


class Ending(Record):
    """How `steps` had ended, for a resumed run that only finishes the undos and `finally`."""

    phase: RunPhase
    reason: str = ""
    """As in the event that ended them."""
    runs: list[str]
    """The runs before it, back to the one in which they ended. Their dead letters in `steps` stay pending."""


class Resumption(Record):
    """What a resumed run goes on from."""

    run: str
    lineage: list[str]
    """The UIDs of the runs before it, the latest first."""
    resets: list[Reset]
    """For each of those runs, what the resume of it set aside."""
    skip: dict[str, Json]
    skipped_by: dict[str, str] = {}
    """The actor of each `skip`."""
    children: dict[str, ChildResume] = {}
    """By the child's UID."""
    reevaluates: bool
    """Whether the definition or the parameters have changed, which outdates the stored payloads."""
    follows_a_success: bool
    """Whether one of the runs before it succeeded, so that only tolerated failures are left to retry."""
    ending: Ending | None = None

"""The messages between a worker and the engine. docs/internals.md describes the conversation."""

from typing import Annotated, Final, Literal

from pydantic import AfterValidator, Field

from perdure.core.decisions.effects import Verdict
from perdure.core.model.chaos import Fault, Point
from perdure.core.model.records import Failure, Message, OnDoubt, Record, Resources, StepProgress
from perdure.primitives import limits
from perdure.primitives.files import SHA256, File, Load
from perdure.primitives.identifiers import Name, PoolName
from perdure.primitives.values import Json


def _printable(text: str) -> str:
    if not text.isprintable():
        raise ValueError("must be printable text")
    return text


Token = Annotated[str, Field(min_length=16, max_length=128, pattern=r"^[\w-]+$")]
EffectKey = Annotated[str, Field(min_length=1, max_length=256), AfterValidator(_printable)]


class Registration(Record):
    key: Token
    pool: PoolName | None = None


class Registered(Record):
    heartbeat: float


class Claim(Record):
    request: Token


class Assignment(Record):
    """A lease, and all that its worker needs to know."""

    token: str
    run: str
    task: str
    attempt: int
    idempotency_seed: str
    is_resumed: bool
    """Whether a run that this one resumes may have used the task's idempotency keys."""
    retry_key: str
    """The same in attempts that only lost workers separate. A failure or a resume changes it."""
    kind: str
    action: dict[str, Json]
    side_effects: bool
    input: Json
    env: dict[str, str]
    load: dict[str, Load]
    save: dict[str, str]
    optional_saves: list[str]
    """The keys of `save` for which the step may leave nothing."""
    secret_env: list[str]
    """Which variables hold Secrets. Only 0.1.0's workers read it: later ones know from the start."""
    timeout: float | None
    grace_period: float
    is_started: bool
    """Whether the claim has journaled the start as well."""
    has_chaos: bool


class Assignments(Record):
    leases: list[Assignment]


class Waited(Record):
    is_wanted: bool
    """False for a worker that is never going to get a task."""


class Heartbeat(Record):
    leases: list[Token] = Field(max_length=1_000)
    progress: dict[Token, StepProgress] = Field({}, max_length=1_000)


class HeartbeatReply(Registered):
    gone: list[str]
    cancel: list[str]


SHUT_DOWN: Final = "it was told to shut down"


class Goodbye(Record):
    reason: Message = SHUT_DOWN
    """Why it gives up any lease that it still holds."""


class EffectCall(Record):
    key: EffectKey
    alias: EffectKey | None = None
    """The same key with more of it masked. If the effect is on record under that, it stays so."""
    call: Token


class EffectBegin(EffectCall):
    on_doubt: OnDoubt
    is_idempotent: bool = False


class EffectVerdict(Record):
    verdict: Verdict
    result: Json = None
    was_begun: bool = False
    """Whether the effect may have been performed in this run already, with no record."""


class EffectRecord(EffectCall):
    result: Json = None
    problem: Message | None = None
    """Why the result cannot be stored, as it continues the words "its result"."""


class Checkpoint(Record):
    value: Json = None


class NewCheckpoint(Checkpoint):
    number: int = Field(ge=1, lt=2**62)
    """It rises within an attempt, so that a message which was held up cannot take the step back."""


class Tool(Record):
    workflow: str
    description: str
    parameters: dict[str, Json]


class Tools(Record):
    tools: list[Tool]


class ToolCall(Record):
    key: EffectKey
    workflow: str
    params: dict[str, Json]


class ToolResult(Record):
    has_ended: bool
    output: Json = None
    error: str | None = None


class Observation(Record):
    object: dict[str, Json]


class Verdicts(Record):
    holds: str | None = None
    """The step's `failIf`, or else its `until`, if that is true."""
    missing: str | None = None
    """What each of them reads, and the object does not have yet."""


class Log(Record):
    position: int = Field(ge=0, lt=2**62)
    text: str = Field(max_length=65_536)


class UploadRequest(Record):
    call: Token
    size: int = Field(ge=0, lt=2**62)
    """As much as the file is known to have."""


class UploadRef(Record):
    upload: Token


class Location(UploadRef):
    part_size: int
    is_signed: bool
    """Whether its parts go by signed URLs, and not through the engine."""


class Wanted(Record):
    files: dict[Annotated[str, Field(pattern=SHA256)], int]
    """The size of each, by its SHA-256."""


class Locations(Record):
    files: dict[str, Location]
    """Of those that the namespace has."""


class Part(UploadRef):
    number: int = Field(ge=0, lt=2**31)


class SignRequest(Part):
    method: Literal["GET", "PUT"]


class SignedUrl(Record):
    url: str
    headers: dict[str, str]


class Authorities(Record):
    pem: str


class Saved(Record):
    upload: Token | None
    """None for content that was reused."""
    file: File


class ReuseRequest(Record):
    call: Token
    """That of the upload for which there was no room."""
    file: File


class Reuse(Record):
    is_stored: bool


class PointReached(Record):
    point: Point
    lease: Token | None
    nth: int | None = Field(None, ge=1, lt=2**31)
    """Which of the attempt's effects or checkpoints, from 1."""
    output: Json = None
    """At `before-report`, if the step has succeeded."""


class FaultRef(Record):
    run: Token
    seq: int = Field(ge=1, lt=2**62)


class FiredFault(FaultRef):
    fault: Fault
    duration: float | None


class FiredFaults(Record):
    strikes: list[FiredFault]


class Landing(Record):
    state: Literal["pending", "landed", "failed"]


class Silence(Record):
    is_given_up: bool


class _Report(Record):
    then_claim: Token | None = Field(None, exclude=True)
    """The request ID of a pool worker's next claim, which the answer may meet already."""
    keeps_its_turn: bool = Field(False, exclude=True)
    """Whether a task that this report makes ready goes ahead of those that have waited."""
    resources: Resources | None = Field(None, exclude=True)


class Succeeded(_Report):
    outcome: Literal["succeeded"]
    output: Json
    files: dict[Name, Saved] = Field({}, max_length=limits.FILES_OF_A_STEP, exclude=True)


class Failed(_Report):
    outcome: Literal["failed"]
    error: Failure


class Cancelled(_Report):
    outcome: Literal["cancelled"]


Report = Annotated[Succeeded | Failed | Cancelled, Field(discriminator="outcome")]

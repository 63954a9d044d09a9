"""What a Scenario does to its run and expects of it, as the journal stores that."""

from typing import Final, Literal

from perdure.core.model.harness import is_named_by
from perdure.core.model.names import step_path
from perdure.core.model.records import Record
from perdure.primitives.values import Json

FaultType = Literal[
    "pod-delete",
    "pod-evict",
    "worker-kill",
    "worker-freeze",
    "network-cut",
    "latency",
    "duplicate-delivery",
    "http-error",
    "db-disconnect",
    "operator-kill",
]
Point = Literal[
    "before-claim",
    "after-lease",
    "after-start",
    "before-effect-record",
    "after-effect",
    "after-checkpoint",
    "before-report",
    "after-report",
]

AT_AN_EFFECT: Final[tuple[Point, ...]] = ("before-effect-record", "after-effect")

ANY: Final = "<any>"
"""In an expected value, it matches whatever is at its place."""

FATAL: Final[frozenset[FaultType]] = frozenset({"pod-delete", "pod-evict", "worker-kill"})
SILENCING: Final[frozenset[FaultType]] = frozenset({"worker-freeze", "network-cut"})
LASTING: Final[frozenset[FaultType]] = SILENCING | {"latency"}
OF_THE_ENGINE: Final[frozenset[FaultType]] = frozenset({"db-disconnect", "operator-kill"})
FROM_OUTSIDE: Final[frozenset[FaultType]] = OF_THE_ENGINE | {"pod-delete", "pod-evict", "duplicate-delivery"}
"""The worker does the others to itself."""


class Fault(Record):
    type: FaultType
    step: str | None
    task: str | None
    at: Point
    probability: float
    attempt: list[int] | Literal["any"] | None
    limit: int | None
    duration: float | None
    delay: float
    status: int
    nth: int | None = None

    def names(self, path: str) -> bool:
        """Whether it is for the step at this path. Its `step` may leave out the loops and groups around that."""
        return step_path(self.task) == path if self.task else not self.step or is_named_by(self.step, path)

    def aims_at(self, path: str, kind: str) -> bool:
        """Whether it can fire for some task of a worker step."""
        return self.names(path) and (kind == "http" or self.type != "http-error")

    def covers(self, attempt: int) -> bool:
        attempts = self.attempt or ("any" if (self.limit or 1) > 1 else [1])
        return attempts == "any" or attempt in attempts


class StepExpectations(Record):
    status: str | None
    attempts: int | None
    input: Json
    env: dict[str, str]
    output: Json
    error: str | None


class RunExpectations(Record):
    phase: str
    error: str | None
    output: Json = ANY
    steps: dict[str, StepExpectations] = {}
    undone: bool = False


class Expectations(RunExpectations):
    duplicate_effects: int | None
    max_recovery: float | None
    faults: int | None
    min_retries: int | None
    max_retries: int | None
    stable_outputs: bool = False


class Chaos(Record):
    scenario: str
    seed: int
    faults: list[Fault]
    expect: Expectations
    signals: dict[str, Json] = {}
    """This and the rest are kept so that the Scenario can be run again."""
    library: list[Json] = []
    mocks: list[Json] = []
    scheduled_at: str | None = None
    cancel_after: float | None = None
    skip_time: bool = False

"""What a Scenario does to its run and expects of it, as the journal stores that."""

from typing import Final, Literal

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
    "before-report",
    "after-report",
]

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

    def names(self, path: str) -> bool:
        """Whether it is for the step at this path. Its `step` may leave out the loops and groups around that."""
        return step_path(self.task) == path if self.task else not self.step or f".{path}".endswith(f".{self.step}")

    def aims_at(self, path: str, kind: str) -> bool:
        """Whether it can fire for some task of a worker step."""
        return self.names(path) and (kind == "http" or self.type != "http-error")

    def covers(self, attempt: int) -> bool:
        attempts = self.attempt or ("any" if (self.limit or 1) > 1 else [1])
        return attempts == "any" or attempt in attempts


class Expectations(Record):
    phase: str
    error: str | None
    duplicate_effects: int | None
    max_recovery: float | None
    faults: int | None
    min_retries: int | None
    max_retries: int | None


class Chaos(Record):
    scenario: str
    seed: int
    faults: list[Fault]
    expect: Expectations
    signals: dict[str, Json] = {}
    library: list[Json] = []
    """Like `signals`, it is kept so that the Scenario can be run again."""

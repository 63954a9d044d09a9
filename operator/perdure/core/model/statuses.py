"""The statuses of runs, tasks, workers, dead letters and scenarios."""

from enum import StrEnum
from typing import Final


class RunPhase(StrEnum):
    CREATED = "CREATED"
    QUEUED = "QUEUED"
    RUNNING = "RUNNING"
    SUCCEEDED = "SUCCEEDED"
    FAILED = "FAILED"
    CANCELLED = "CANCELLED"


class Stage(StrEnum):
    """The parts of a run, in the order in which they come. Each has its own steps and its own deadline."""

    STEPS = "steps"
    UNDO = "undo"
    FINALLY = "finally"


class TaskStatus(StrEnum):
    PENDING = "PENDING"
    READY = "READY"
    LEASED = "LEASED"
    RUNNING = "RUNNING"
    WAITING = "WAITING"
    RETRYING = "RETRYING"
    SUCCEEDED = "SUCCEEDED"
    SKIPPED = "SKIPPED"
    CANCELLED = "CANCELLED"
    DEAD = "DEAD"


class WorkerStatus(StrEnum):
    HEALTHY = "HEALTHY"
    SUSPECT = "SUSPECT"
    LOST = "LOST"
    STOPPED = "STOPPED"


class LetterStatus(StrEnum):
    PENDING = "PENDING"
    REQUEUED = "REQUEUED"
    DISCARDED = "DISCARDED"


class ScenarioPhase(StrEnum):
    RUNNING = "RUNNING"
    PASSED = "PASSED"
    FAILED = "FAILED"


ENDED: Final = frozenset({RunPhase.SUCCEEDED, RunPhase.FAILED, RunPhase.CANCELLED})
UNDER_WAY: Final = tuple(phase for phase in RunPhase if phase not in ENDED)

FINISHED: Final = frozenset({TaskStatus.SUCCEEDED, TaskStatus.SKIPPED, TaskStatus.CANCELLED, TaskStatus.DEAD})

BEATS_TO_SUSPECT: Final = 3
BEATS_TO_LOST: Final = 5

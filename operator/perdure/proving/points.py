"""The points at which a run can be broken, as a run that was not broken shows them."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Final, Literal, TypeVar, get_args

from perdure.chaos.outcomes import Outcome, TaskOutcome
from perdure.core.model import chaos
from perdure.core.model.names import step_path
from perdure.core.model.statuses import Stage, TaskStatus

_T = TypeVar("_T")

_ALL_UP_TO: Final = 10


@dataclass(frozen=True, slots=True)
class Point:
    task: str
    at: chaos.Point | Literal["failure"]
    """Where its worker is killed. Or else the task fails for good."""
    nth: int | None = None
    """Which effect or checkpoint."""
    attempt: int = 1

    @property
    def when(self) -> str:
        """How a finding begins."""
        return f"when {self.task} fails" if self.at == "failure" else f"when its worker is killed at {self.at}"

    def __str__(self) -> str:
        return self.at + (f" number {self.nth}" if self.nth else "")


def failures_in(outcome: Outcome) -> Iterator[Point]:
    """A failure in `finally` or in an undo sets nothing off."""
    tasks = [each for each in outcome.own if each.step.stage is Stage.STEPS and (each.step.worker or each.step.callees)]
    return (Point(each.task.name, "failure") for each in _chosen(tasks))


def crashes_in(outcome: Outcome) -> Iterator[Point]:
    for found in _chosen([each for each in outcome.own if each.task.worker]):
        task, attempt = found.task, _first_real_attempt(found, outcome)
        counts = dict.fromkeys(chaos.AT_AN_EFFECT, found.effects) | {"after-checkpoint": found.checkpoints}
        for at in get_args(chaos.Point):
            if at in counts:
                numbers = range(1, counts[at] + 1)
                chosen = numbers if len(numbers) <= _ALL_UP_TO else _first_middle_last(numbers)
                yield from (Point(task.name, at, nth, attempt) for nth in chosen)
            elif at != "before-claim" or not (task.pool or attempt > 1):
                yield Point(task.name, at, attempt=attempt)


def _first_real_attempt(found: TaskOutcome, outcome: Outcome) -> int:
    harness, numbers = outcome.created.harness, range(1, found.task.attempt + 1)
    return next(number for number in numbers if not (harness and harness.mock_for(found.task.name, number)))


def _chosen(tasks: Sequence[TaskOutcome]) -> Iterator[TaskOutcome]:
    """Of a step in a loop, the first, a middle and the last task that has succeeded."""
    by_step = defaultdict(list)
    for each in (each for each in tasks if each.task.status is TaskStatus.SUCCEEDED):
        by_step[step_path(each.task.name)].append(each)
    return (each for its in by_step.values() for each in _first_middle_last(its))


def _first_middle_last(items: Sequence[_T]) -> list[_T]:
    return [items[index] for index in sorted({0, len(items) // 2, len(items) - 1})]

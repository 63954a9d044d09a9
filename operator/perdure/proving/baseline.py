"""A run that is not broken, and against which the broken ones are held."""

from dataclasses import dataclass
from typing import Self

from perdure.chaos.differences import common, differences
from perdure.chaos.outcomes import Outcome, TaskOutcome
from perdure.core.model.statuses import TaskStatus
from perdure.primitives.values import Json

OF_THE_RUN = ""


@dataclass
class Baseline:
    outcome: Outcome
    outputs: dict[str, Json]
    """Of each task that has succeeded, and of the run. What varies between unbroken runs is `<any>`."""

    @classmethod
    async def of(cls, outcome: Outcome) -> Self:
        succeeded = (each for each in outcome.own if each.task.status is TaskStatus.SUCCEEDED)
        # A loop's output is made of its tasks'.
        tasks = sorted(succeeded, key=lambda each: (each.task.finished_at, each.task.output_seq))
        outputs = {each.task.name: await outcome.output_of(each) for each in tasks if not each.task.is_a_started_loop}
        return cls(outcome, outputs | {OF_THE_RUN: await outcome.output()})

    def ignore_what_varies_in(self, other: Self) -> set[str]:
        """Returns the tasks in whose outputs there was something."""
        varying = {name for name in other.outputs if name in self.outputs and self._differences(other, name)}
        self.outputs |= {name: common(self.outputs[name], other.outputs[name]) for name in varying}
        return varying

    def first_change_in(self, other: Self) -> tuple[str, str] | None:
        """The task, and how its output differs."""
        shared = (name for name in other.outputs if name in self.outputs)
        return next(((name, found[0]) for name in shared if (found := self._differences(other, name))), None)

    def first_death_in(self, other: Self) -> TaskOutcome | None:
        dead = (each for each in other.outcome.own if each.task.status is TaskStatus.DEAD and not each.task.progress)
        return next((each for each in dead if each.task.name in self.outputs), None)

    def has_ended_like(self, other: Self) -> bool:
        return other.outcome.run.phase is self.outcome.run.phase and self.first_death_in(other) is None

    def _differences(self, other: Self, name: str) -> list[str]:
        return list(differences(self.outputs[name], other.outputs[name], ("output",)))

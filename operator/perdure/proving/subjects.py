"""A workflow that is explored, with what its runs are given. The Scenario for each point is made from that."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import Final, Self

from perdure.chaos.outcomes import Outcome, TaskOutcome
from perdure.core.model.harness import is_named_by, within
from perdure.core.model.names import step_path
from perdure.core.model.statuses import Stage
from perdure.primitives import identifiers
from perdure.primitives.values import Json
from perdure.proving.points import Point
from perdure.spec.fields.base import API_VERSION
from perdure.spec.resources.scenario import ScenarioSpec
from perdure.spec.resources.trial import Mock, Trial
from perdure.spec.resources.workflow import WorkflowSpec
from perdure.spec.validation.trials import is_replaced, steps_within

_WORTH_SKIPPING_SECONDS: Final = 10
_FAILURE: Final = {"error": "it was made to fail", "reason": "NonRetryable"}


@dataclass(frozen=True, slots=True)
class Subject:
    name: str
    trial: Trial
    as_typed: dict[str, Json] = field(default_factory=dict)
    """The `params` and the `mocks` with the paths that have since been uploaded."""
    scope: str = ""
    """The task whose child it is."""
    failing: str | None = None
    """The task that is made to fail."""
    real: list[str] | None = None
    """The steps whose side effects the user has agreed to. None for all."""
    is_in_a_saga: bool = False
    """Whether a run above it has undos, and none that makes up for this one when it fails."""

    def spec_for(self, point: Point | None) -> ScenarioSpec:
        return ScenarioSpec.model_validate(self._written(point, {}) | {"skipTime": True}).model_copy(
            update={"workflow_spec": self.trial.workflow_spec}
        )

    def scenario_for(self, point: Point | None, expect: dict[str, Json], outcome: Outcome) -> dict[str, Json]:
        """`outcome` is that of its run, which shows what the Scenario can do without."""
        spec = self._written(point, self.as_typed)
        if outcome.skipped > _WORTH_SKIPPING_SECONDS or "signals" in spec:
            spec["skipTime"] = True
        task = step_path(point.task if point else self.failing or "run").replace("/", "-").replace("_", "-").lower()
        name = identifiers.suffixed(f"{self.name}-{task}", point.at if point else "failure")
        return {
            "apiVersion": API_VERSION,
            "kind": "Scenario",
            "metadata": {"name": name},
            "spec": spec | {"expect": expect},
        }

    def _written(self, point: Point | None, overrides: Mapping[str, Json]) -> dict[str, Json]:
        spec = self.trial.model_dump(mode="json", exclude_unset=True, include=set(Trial.model_fields)) | {**overrides}
        if self.failing:
            others = (mock for mock in spec.get("mocks", ()) if mock.get("task") != self.failing)
            spec["mocks"] = [{"task": self.failing} | _FAILURE, *others]
        if point:
            fault = {"type": "worker-kill", "task": point.task, "at": point.at, "nth": point.nth}
            fault |= {"attempt": point.attempt} if point.attempt > 1 else {}
            spec["faults"] = [{key: value for key, value in fault.items() if value}]
        return {key: value for key, value in spec.items() if value not in ({}, [])}

    def with_a_failure_of(self, task: str) -> Self:
        return replace(self, failing=task)

    def child(self, outcome: Outcome, parent: TaskOutcome, workflows: Mapping[str, WorkflowSpec]) -> "Subject":
        """For the child that a task of this outcome has had, as a run of its own with the same parameters."""
        assert parent.child
        created, waits = parent.child.created, [each.task.signal for each in parent.child.every]
        own = {
            "workflow": created.workflow,
            "params": created.params,
            "signals": {name: payload for name, payload in self.trial.signals.items() if name in waits},
            "scheduledAt": self.trial.scheduled_at,
        }
        paths = {step_path(each.name.removeprefix(f"{parent.name}.")) for each in parent.child.every}
        paths.update(path for path, _ in steps_within(workflows[created.workflow or ""], workflows))
        mocks = {(mock.step, mock.task, str(mock.attempt)): mock for mock in self._mocks_within(parent.name, paths)}
        above, undo = f"{step_path(parent.name)}.", outcome.created.plan.undo_of(parent.name)
        return Subject(
            created.workflow or self.name,
            Trial.model_validate(own | {"mocks": [mock.written() for mock in mocks.values()]}),
            scope=within(self.scope, parent.name),
            real=self.real and [path.removeprefix(above) for path in self.real if path.startswith(above)],
            is_in_a_saga=self.must_undo(outcome) and not (undo and undo.even_if_failed),
        )

    def must_undo(self, outcome: Outcome) -> bool:
        """Whether its author means a failed run to leave nothing standing."""
        return self.is_in_a_saga or Stage.UNDO in outcome.created.plan.stages

    def _mocks_within(self, task: str, paths: set[str]) -> Iterator[Mock]:
        """Named from within its child. Of two that come to the same name, the closer one is the later."""
        for mock in sorted(self.trial.mocks, key=lambda mock: mock.compile().closeness):
            if mock.task and mock.task.startswith(f"{task}."):
                yield mock.model_copy(update={"task": mock.task.removeprefix(f"{task}.")})
            for path in sorted(paths) if mock.step else ():
                if is_named_by(mock.step or "", within(step_path(task), path)):
                    yield mock if is_named_by(mock.step or "", path) else mock.model_copy(update={"step": path})


def unmocked_side_effects(trial: Trial, definition: WorkflowSpec, workflows: Mapping[str, WorkflowSpec]) -> list[str]:
    """The steps that change or cost something outside, or whose code is elsewhere and so may."""
    return [
        path
        for path, step in steps_within(definition, workflows)
        if (action := step.worker_action) and not is_replaced(path, trial.mocks)
        if step.side_effects
        or action.overwrites
        or action.calls_an_effect
        or step.ai
        or (step.python and step.python.handler)
    ]

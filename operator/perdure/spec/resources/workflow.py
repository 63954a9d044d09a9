"""The `spec` of a Workflow."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any, Literal, Self

from pydantic import Field, PrivateAttr, model_validator

from perdure.core.model.names import UNDO, task_name
from perdure.core.model.params import Parameter
from perdure.primitives import limits, values
from perdure.primitives.files import as_file
from perdure.primitives.identifiers import Name
from perdure.primitives.values import Json
from perdure.spec.fields import pod_merging
from perdure.spec.fields.base import AnyJson, Count, Duration, Model, Number, Timeout
from perdure.spec.fields.pod import Pod
from perdure.spec.fields.policies import Retention, RunConcurrency, Workspace
from perdure.spec.fields.settings import WorkerSettings
from perdure.spec.kinds.step import Step
from perdure.spec.kinds.uses import Reference
from perdure.spec.resources.triggers import Trigger


class Param(Model):
    type: Literal["string", "integer", "number", "boolean", "array", "object", "file"] | None = Field(
        None, description="When absent, the type of `default` or of `enum`, or else string."
    )
    default: AnyJson = Field(None, description="Without a default, the parameter is required.")
    description: str | None = Field(None, description="What the parameter is for.")
    enum: list[AnyJson] | None = Field(None, min_length=1, description="The only values that it may have.")
    pattern: str | None = Field(None, description="A regular expression that the whole of a string must match.")
    minimum: Number | None = Field(None, description="The least that a number may be.")
    maximum: Number | None = Field(None, description="The most that a number may be.")

    def compile(self) -> Parameter:
        example = self.default if self.default is not None else (self.enum or [""])[0]
        implied = "file" if as_file(example) else values.type_name(example)
        if implied == "integer" and any(isinstance(choice, float) for choice in self.enum or ()):
            implied = "number"
        return Parameter(**dict(self) | {"type": self.type or implied})


class WorkflowSpec(Model):
    description: str | None = Field(None, description="What it does. A model that has it as a tool is told this.")
    params: dict[Name, Param] = Field({}, description="What a Run may, or must, provide.")
    defaults: WorkerSettings = Field(WorkerSettings(), description="Settings for every step that runs in a worker.")
    steps: list[Step] = Field(
        min_length=1, max_length=limits.STEPS, description="Each starts as soon as all it needs has finished."
    )
    finally_: list[Step] = Field(
        [], alias="finally", description="Steps that run after the others, also on failure, timeout or cancellation."
    )
    output: AnyJson = Field(None, description="The run's result: JSON with expressions in it.")
    parallelism: Count | None = Field(
        None, description="How many tasks may have or await a worker at once. With 1 they run depth first."
    )
    fail_fast: bool = Field(
        True, description="With false, a dead task stops only the steps that need it. The run fails after the others."
    )
    timeout: Timeout | None = Field(None, description="How long `steps` may take in all. None by default.")
    undo_timeout: Duration = Field(3600, gt=0, description="How long the undos may take in all.")
    finally_timeout: Duration = Field(3600, gt=0, description="How long `finally` may take in all.")
    triggers: list[Trigger] = Field(
        [], max_length=limits.TRIGGERS, description="Schedules and webhooks that start runs. Only a Workflow has them."
    )
    concurrency: RunConcurrency | None = Field(None, description="Limits how many runs are under way at once.")
    workspace: Workspace | None = Field(None, description="A volume for each run, at $PERDURE_WORKSPACE.")
    retention: Retention = Field(
        Retention(), description="How long a run is kept. Each run keeps its own copy of this."
    )
    run_objects: bool = Field(
        True,
        description="With false, the runs that the API, a trigger or a parent starts have no Run object. They are "
        "faster, and kubectl does not show them.",
    )

    _used: Mapping[Reference, "WorkflowSpec"] = PrivateAttr({})
    _pod_of_its_caller: Pod = PrivateAttr(Pod())

    @model_validator(mode="before")
    @classmethod
    def _refuse_quickly(cls, data: Any) -> Any:
        count = _count(data.get("steps")) + _count(data.get("finally")) if isinstance(data, dict) else 0
        if count > limits.STEPS:
            raise ValueError(f"has {count:,} steps, and the limit is {limits.STEPS:,}")
        return data

    @property
    def parameters(self) -> dict[str, Parameter]:
        return {name: param.compile() for name, param in self.params.items()}

    @property
    def used(self) -> Mapping[Reference, "WorkflowSpec"]:
        """What its own `uses` steps name. Empty until `spec.linking` has found those."""
        return self._used

    def linked_to(self, used: Mapping[Reference, "WorkflowSpec"]) -> Self:
        linked = self.model_copy()
        linked._used = used
        return linked

    def body_of(self, step: Step) -> tuple["WorkflowSpec", Sequence[Step]]:
        """The steps within one of its own, and the workflow in which those are written."""
        if used := step.uses and self.used.get(step.uses.reference):
            return used._with_pods_like(pod_merging.merged(self._pod_of_its_caller, step.pod)), [
                *used.steps,
                *used.finally_,
            ]
        return self, step.loop.steps if step.loop else ()

    def _with_pods_like(self, pod: Pod) -> Self:
        if not pod.model_fields_set:
            return self
        defaults = self.defaults.model_copy(update={"pod": pod_merging.merged(self.defaults.pod, pod)})
        changed = self.model_copy(update={"defaults": defaults})
        changed._pod_of_its_caller = pod
        return changed

    def has_undos_in(self, step: Step) -> bool:
        """The step's own, or in its body."""
        home, body = self.body_of(step)
        return step.undo is not None or any(map(home.has_undos_in, body))

    def steps_by_path(self) -> Iterator[tuple[str, Step]]:
        """With their defaults filled in. Undos too, and those in loops, in `finally` and in what it is linked to."""

        def within(scope: str, home: WorkflowSpec, steps: Sequence[Step]) -> Iterator[tuple[str, Step]]:
            for step in steps:
                yield (path := task_name(scope, step.name)), step.with_defaults(home.defaults)
                if undo := step.undo_step:
                    yield path + UNDO, undo.with_defaults(home.defaults)
                yield from within(path, *home.body_of(step))

        return within("", self, [*self.steps, *self.finally_])

    def bounds(self) -> dict[str, Json]:
        """Its `timeout` and its `parallelism`, where those are expressions."""
        both = {"timeout": self.timeout, "parallelism": self.parallelism}
        return {name: value for name, value in both.items() if isinstance(value, str)}

    def every_step(self) -> Iterator[Step]:
        return (step for _, step in self.steps_by_path())

    def pools(self) -> list[str]:
        return sorted({step.pool for step in self.every_step() if step.pool})


def _count(steps: Json) -> int:
    if not isinstance(steps, list):
        return 0
    loops = (step["loop"] for step in steps if isinstance(step, dict) and isinstance(step.get("loop"), dict))
    return len(steps) + sum(_count(loop.get("steps")) for loop in loops)

"""The `spec` of a Workflow and of a Run."""

from typing import Any

from pydantic import Field, field_validator

from perdure.spec import limits
from perdure.spec.base import AnyJson, JsonObject, Model, Name, ObjectName
from perdure.spec.params import Param
from perdure.spec.steps import Step, WorkerSettings


class WorkflowSpec(Model):
    params: dict[Name, Param] = Field({}, description="What a Run may, or must, provide.")
    defaults: WorkerSettings = Field(WorkerSettings(), description="Settings for every step that runs in a worker.")
    steps: list[Step] = Field(
        min_length=1, max_length=limits.STEPS, description="Each starts as soon as all it needs has finished."
    )
    output: AnyJson = Field(None, description="The run's result: JSON with expressions in it.")

    @field_validator("steps", mode="before")
    @classmethod
    def _refuse_quickly(cls, steps: Any) -> Any:
        if isinstance(steps, list) and len(steps) > limits.STEPS:
            raise ValueError(f"has {len(steps):,} steps, and the limit is {limits.STEPS:,}")
        return steps


class RunSpec(Model):
    workflow: ObjectName | None = Field(
        None, description="The Workflow to run, in this namespace. The Run waits for it, then keeps its own copy."
    )
    workflow_spec: WorkflowSpec | None = Field(None, description="A definition in place, instead of `workflow`.")
    params: JsonObject = Field({}, description="Values for the workflow's parameters.")
    cancel: bool = Field(False, description="Set to true to cancel the run. It cannot be taken back.")

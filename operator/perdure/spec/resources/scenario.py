"""The `spec` of a Scenario: a workflow, the faults to inject into one run of it, and what is expected to come of it."""

from typing import Annotated, Final

from pydantic import Field

from perdure.core.model import chaos
from perdure.core.model.chaos import FaultType, Point
from perdure.primitives import limits
from perdure.primitives.identifiers import ObjectName
from perdure.spec.fields.base import Duration, JsonObject, Model
from perdure.spec.resources.run import RunSpec
from perdure.spec.resources.trial import Attempts, RunExpectations, Trial

Seed = Annotated[int, Field(ge=0, le=limits.SEED)]


class Fault(Model):
    type: FaultType = Field(description="What is broken.")
    step: str | None = Field(
        None,
        max_length=128,
        description="Only the tasks of this step, such as `build`, `deploy.build` or `charge/undo`. "
        "By default all that have a worker.",
    )
    task: str | None = Field(None, max_length=512, description="Only this task, such as `each[3].charge`.")
    at: Point = Field("after-start", description="Where the worker is held while the fault lands.")
    nth: int | None = Field(
        None, ge=1, description="At an effect or a checkpoint: which of the attempt's, from 1. By default the first."
    )
    probability: float = Field(1, gt=0, le=1, description="The share of chances that it takes. The seed picks them.")
    attempt: Attempts | None = Field(
        None,
        description="An attempt's number, a list of them, or `any`. By default 1, or `any` with a `limit` above 1.",
    )
    limit: int | None = Field(None, ge=1, description="The most times that it fires for one task.")
    duration: Duration | None = Field(
        None,
        gt=0,
        le=3600,
        description="Of a freeze, a cut or latency. By default 7 heartbeats, which outlasts a lease.",
    )
    delay: Duration = Field(1, le=20, description="What `latency` adds to each connection.")
    status: int = Field(503, ge=400, le=599, description="What `http-error` answers.")

    def compile(self) -> chaos.Fault:
        return chaos.Fault.model_validate(self.model_dump())


class Expectations(RunExpectations):
    duplicate_effects: int | None = Field(None, ge=0, description="The most effects that may be performed again.")
    max_recovery: Duration | None = Field(None, description="The longest that any fault may hold up its task.")
    faults: int | None = Field(None, ge=1, description="Exactly how many faults must fire.")
    min_retries: int | None = Field(None, ge=0, description="The fewest retries, after failures and losses together.")
    max_retries: int | None = Field(None, ge=0, description="The most.")
    stable_outputs: bool = Field(
        False, description="Whether a task that is broken at `before-report` must give the same output again."
    )


class LibraryEntry(Model):
    name: ObjectName = Field(description="As in `uses.name`.")
    cluster: bool = Field(False, description="As in `uses.cluster`.")
    spec: JsonObject = Field(description="The `spec` of that Workflow or ClusterWorkflow.")


class ScenarioSpec(Trial):
    library: list[LibraryEntry] = Field(
        [], description="Definitions that the `uses` steps of `workflowSpec` take in place of the cluster's."
    )
    skip_time: bool = Field(False, description="Skips waits and pauses, as a Test does. Not in a cluster.")
    seed: Seed = Field(0, description="The same seed fires the same faults at the same attempts.")
    faults: list[Fault] = Field([], max_length=limits.FAULTS, description="What to break, and when.")
    expect: Expectations = Field(Expectations(), description="What is checked beside the guarantees.")

    def run(self) -> RunSpec:
        return RunSpec.model_validate({key: value for key, value in self.written().items() if key in _OF_ITS_RUN})


_OF_ITS_RUN: Final = ("workflow", "workflowSpec", "params", "signals")

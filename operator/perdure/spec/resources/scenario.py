"""The `spec` of a Scenario: a workflow, the faults to inject into one run of it, and what is expected to come of it."""

from typing import Annotated, Any, Final, Literal

from pydantic import Field, PlainValidator

from perdure.core.model import chaos
from perdure.core.model.chaos import FaultType, Point
from perdure.primitives import limits
from perdure.primitives.identifiers import Name, ObjectName
from perdure.spec.fields.base import ANY_JSON, AnyJson, Duration, JsonObject, Model
from perdure.spec.resources.run import RunSpec
from perdure.spec.resources.workflow import WorkflowSpec


def _parse_attempts(value: object) -> list[int] | Literal["any"]:
    if value == "any":
        return "any"
    numbers: list[Any] = value if isinstance(value, list) else [value]
    if numbers and all(type(number) is int and number >= 1 for number in numbers):
        return numbers
    raise ValueError('must be a number from 1, a list of them, or "any"')


Attempts = Annotated[list[int] | Literal["any"], PlainValidator(_parse_attempts), ANY_JSON]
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


class Expectations(Model):
    phase: Literal["SUCCEEDED", "FAILED", "CANCELLED"] = Field("SUCCEEDED", description="How the run must end.")
    error: str | None = Field(None, min_length=1, max_length=256, description="Text that the run's error must contain.")
    duplicate_effects: int | None = Field(None, ge=0, description="The most effects that may be performed again.")
    max_recovery: Duration | None = Field(None, description="The longest that any fault may hold up its task.")
    faults: int | None = Field(None, ge=1, description="Exactly how many faults must fire.")
    min_retries: int | None = Field(None, ge=0, description="The fewest retries, after failures and losses together.")
    max_retries: int | None = Field(None, ge=0, description="The most.")


class LibraryEntry(Model):
    name: ObjectName = Field(description="As in `uses.name`.")
    cluster: bool = Field(False, description="As in `uses.cluster`.")
    spec: JsonObject = Field(description="The `spec` of that Workflow or ClusterWorkflow.")


class ScenarioSpec(Model):
    workflow: ObjectName | None = Field(None, description="The Workflow to run, in this namespace.")
    workflow_spec: WorkflowSpec | None = Field(None, description="A definition in place, instead of `workflow`.")
    library: list[LibraryEntry] = Field(
        [], description="Definitions that the `uses` steps of `workflowSpec` take in place of the cluster's."
    )
    params: JsonObject = Field({}, description="Values for the workflow's parameters.")
    signals: dict[Name, AnyJson] = Field({}, description="Signals that the run has from its start.")
    seed: Seed = Field(0, description="The same seed fires the same faults at the same attempts.")
    faults: list[Fault] = Field(min_length=1, max_length=limits.FAULTS, description="What to break, and when.")
    expect: Expectations = Field(Expectations(), description="What is checked beside the guarantees.")

    def run(self) -> RunSpec:
        return RunSpec.model_validate({key: value for key, value in self.written().items() if key not in _OWN_FIELDS})


_OWN_FIELDS: Final = ("library", "seed", "faults", "expect")

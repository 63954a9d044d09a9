"""What a Test and a Scenario share: how their run is set up, and what is expected of it."""

from datetime import datetime
from http import HTTPStatus
from typing import Annotated, Any, Final, Literal

from pydantic import AfterValidator, Field, PlainValidator

from perdure.core.model import harness
from perdure.core.model.chaos import ANY
from perdure.core.model.records import Failure
from perdure.primitives.conversions import read_time
from perdure.primitives.files import as_file
from perdure.primitives.identifiers import Name, ObjectName
from perdure.spec.fields.base import ANY_JSON, AnyJson, Duration, JsonObject, Model
from perdure.spec.resources.run import TaskName
from perdure.spec.resources.workflow import WorkflowSpec

_TRANSIENT: Final = (HTTPStatus.REQUEST_TIMEOUT, HTTPStatus.TOO_EARLY, HTTPStatus.TOO_MANY_REQUESTS)


def _parse_attempts(value: object) -> list[int] | Literal["any"]:
    if value == "any":
        return "any"
    numbers: list[Any] = value if isinstance(value, list) else [value]
    if numbers and all(type(number) is int and number >= 1 for number in numbers):
        return numbers
    raise ValueError('must be a number from 1, a list of them, or "any"')


def _a_time(text: str) -> str:
    read_time(text)
    return text


Attempts = Annotated[list[int] | Literal["any"], PlainValidator(_parse_attempts), ANY_JSON]


class MockResponse(Model):
    status: int = Field(ge=100, le=599, description="The status of the answer.")
    body: AnyJson = Field(None, description="Its body.")

    @property
    def reason(self) -> str:
        """As an `http` step would give it."""
        if self.status >= HTTPStatus.INTERNAL_SERVER_ERROR:
            return "NoAnswer"
        return "NonRetryable" if self.status >= HTTPStatus.BAD_REQUEST and self.status not in _TRANSIENT else "Error"


class Mock(Model):
    step: TaskName | None = Field(
        None, description="The step that does not run, such as `charge`, `charge/undo`, or `ship.label` in a child."
    )
    task: TaskName | None = Field(None, description="Only this task, such as `each[3].charge`.")
    attempt: Attempts | None = Field(None, description="Only this attempt, or those in a list. By default all.")
    takes: Duration = Field(0, description="How long the attempt lasts.")
    output: AnyJson = Field(None, description="The attempt succeeds, with this output.")
    files: dict[Name, AnyJson] = Field({}, description="What it has saved, by key: a path to upload, or a reference.")
    error: str | None = Field(None, min_length=1, description="The attempt fails, with this message.")
    reason: Literal["Error", "NonRetryable", "Timeout", "NoAnswer", "OutOfMemory", "OutOfDisk", "InDoubt"] | None = (
        Field(
            None, description="The kind of the error. By default `Error`, or what the status of its `response` means."
        )
    )
    exit_code: int | None = Field(None, ge=1, le=255, description="That of the script that has failed.")
    response: MockResponse | None = Field(None, description="The answer to an `http` step that has failed.")

    def compile(self) -> harness.Mock:
        """A path that has not been uploaded is left out."""
        reason = self.reason or (self.response.reason if self.response else "Error")
        details = self.model_dump(include={"exit_code", "response"}) | {"reason": reason}
        return harness.Mock(
            **self.model_dump(include={"step", "task", "takes", "output"}),
            attempt=None if self.attempt == "any" else self.attempt,
            files={key: file for key, each in self.files.items() if (file := as_file(each))} or None,
            error=Failure(message=self.error, **details) if self.error else None,
        )


class StepExpectations(Model):
    nullable = frozenset({"input", "output"})

    status: Literal["SUCCEEDED", "SKIPPED", "CANCELLED", "DEAD"] | None = Field(None, description="How it must end.")
    attempts: int | None = Field(None, ge=0, description="How many it must have had. With 0, it need not even exist.")
    input: AnyJson = Field(
        ANY, description="Its `input`. For a step with none, the fields of its kind that may hold expressions."
    )
    env: dict[str, str] = Field({}, description="Variables that it must have been given.")
    output: AnyJson = Field(ANY, description="Its output.")
    error: str | None = Field(None, min_length=1, description="Text that its error must contain.")


class RunExpectations(Model):
    nullable = frozenset({"output"})

    phase: Literal["SUCCEEDED", "FAILED", "CANCELLED", "any"] = Field("SUCCEEDED", description="How the run must end.")
    error: str | None = Field(None, min_length=1, max_length=256, description="Text that the run's error must contain.")
    output: AnyJson = Field(ANY, description="The run's whole output. At any place in it, `<any>` matches every value.")
    steps: dict[TaskName, StepExpectations] = Field(
        {}, description="By the name of a task, or of a step for each of its tasks."
    )
    undone: bool = Field(False, description="Whether a run that ends badly must leave no side effect standing.")


class Trial(Model):
    workflow: ObjectName | None = Field(None, description="The Workflow to run, in this namespace.")
    workflow_spec: WorkflowSpec | None = Field(None, description="A definition in place, instead of `workflow`.")
    params: JsonObject = Field({}, description="Values for the workflow's parameters.")
    signals: dict[Name, AnyJson] = Field({}, description="The payload of each signal that the run is to get.")
    mocks: list[Mock] = Field([], description="What stands in for steps that are not to run.")
    scheduled_at: Annotated[str, AfterValidator(_a_time)] | None = Field(
        None, description="Its `run.scheduledAt`. A clock that skips time also starts there."
    )
    cancel_after: Duration | None = Field(None, description="Cancels the run once it has lasted this long.")

    @property
    def scheduled_time(self) -> datetime | None:
        return read_time(self.scheduled_at) if self.scheduled_at else None

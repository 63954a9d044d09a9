"""Steps, and the settings that they inherit from their workflow."""

from typing import Annotated, Final, Literal, TypeVar

from pydantic import Field, PlainValidator

from perdure.spec.base import ANY_JSON, AnyJson, Duration, Model, Name
from perdure.spec.env import Env
from perdure.spec.pod import Pod
from perdure.spec.values import Json

WORKER_KINDS: Final = ("run", "python")
ENGINE_KINDS: Final = ("value",)
KINDS: Final = (*WORKER_KINDS, *ENGINE_KINDS)


def _parse_condition(value: object) -> bool | str:
    if isinstance(value, bool):
        return value
    if isinstance(value, str) and value.strip():
        return value.strip()
    raise ValueError("must be true, false or an expression such as ${{ params.dryRun }}")


Condition = Annotated[bool | str, PlainValidator(_parse_condition), ANY_JSON]


class RunAction(Model):
    script: str | None = Field(
        None, description="A script for POSIX sh with -e, or for the interpreter in its shebang. Never interpolated."
    )
    command: list[str] | None = Field(
        None, min_length=1, description="A program and its fixed arguments, run with no shell. Never interpolated."
    )
    args: list[str] = Field([], description="Further arguments, which may hold expressions. A script sees them as $1…")
    output: Literal["stdout"] | None = Field(
        None, description="Takes the output from standard output rather than from the file $PERDURE_OUTPUT."
    )


class PythonAction(Model):
    source: str | None = Field(None, description="A module that defines `main`. Never interpolated.")
    handler: str | None = Field(None, description="A function that the image can import, as `pkg.module:function`.")


class Retry(Model):
    max_attempts: int = Field(4, ge=1, description="The task is dead after this many failures.")
    delay: Duration = Field(1, description="The pause after the first failure.")
    factor: float = Field(2, ge=1, le=1000, description="Multiplies the pause after each further failure.")
    max_delay: Duration = Field(300, description="The longest pause.")
    jitter: float = Field(0, ge=0, le=1, description="Shortens each pause by a random share of up to this much.")
    max_losses: int = Field(5, ge=0, description="How many lost workers the task survives. Losses are not failures.")
    fail_on: list[int] = Field([], description="Exit codes that are never retried.")


class WorkerSettings(Model):
    """What a step that runs in a worker may set, and what `defaults` sets for all such steps."""

    image: str | None = Field(
        None, min_length=1, description="Any image. By default Perdure's worker image, which has sh and Python."
    )
    env: Env = Field(
        {}, description="Variables: a value, `{secretKeyRef: {name, key}}` or `{configMapKeyRef: {name, key}}`."
    )
    timeout: Duration | None = Field(None, gt=0, description="How long one attempt may run, from its start.")
    retry: Retry = Field(Retry(), description="How failures and lost workers are retried.")
    pod: Pod = Field(Pod(), description="Settings of the attempt's Pod. Never interpolated.")


class Step(WorkerSettings):
    name: Name = Field(description="Unique within the workflow.")
    needs: list[str] = Field([], description="Steps that must finish first. Reading a step implies needing it.")
    if_: Condition = Field(True, alias="if", description="Skips the step, and all that need it, when false.")
    run: RunAction | None = Field(None, description="Runs a script or a command.")
    python: PythonAction | None = Field(None, description="Calls a Python function as `main(ctx, **input)`.")
    value: AnyJson = Field(None, description="Any JSON with expressions in it. The engine computes it, with no Pod.")
    input: AnyJson = Field(None, description="JSON with expressions in it, given in the file $PERDURE_INPUT.")
    side_effects: bool = Field(
        False,
        description="Marks a step that must not run twice unasked. It is retried only if it sets `retry` itself, "
        "and never after losing its worker.",
    )

    @property
    def kinds(self) -> list[str]:
        return [kind for kind in KINDS if kind in self.model_fields_set]

    @property
    def kind(self) -> str:
        return self.kinds[0]

    @property
    def needs_worker(self) -> bool:
        return any(kind in WORKER_KINDS for kind in self.kinds)

    def templates(self) -> dict[str, Json]:
        """The fields in which expressions are evaluated once `if` has passed, in the manifest's shape."""
        fields = {
            "value": self.value,
            "input": self.input,
            "env": {name: value for name, value in self.env.items() if isinstance(value, str)} or None,
            "image": self.image,
            "run": {"args": self.run.args} if self.run and self.run.args else None,
        }
        return {name: template for name, template in fields.items() if template is not None}

    def inheriting(self, defaults: WorkerSettings) -> "Step":
        """This step with the workflow's defaults filled in. `env`, `retry` and `pod` merge one level deep."""
        if not self.needs_worker:
            return self
        # A default must never make a payment repeat, so only the step's own `retry` can allow that.
        tried_once = self.side_effects and "retry" not in self.model_fields_set
        retry = _overlay(defaults.retry, self.retry)
        return self.model_copy(
            update={
                "image": self.image or defaults.image,
                "timeout": self.timeout or defaults.timeout,
                "env": defaults.env | self.env,
                "retry": retry.model_copy(update={"max_attempts": 1}) if tried_once else retry,
                "pod": _overlay(defaults.pod, self.pod),
            }
        )


WORKER_FIELDS: Final = frozenset({*WorkerSettings.model_fields, "input", "side_effects"})

_M = TypeVar("_M", bound=Model)


def _overlay(base: _M, top: _M) -> _M:
    return base.model_copy(update={name: getattr(top, name) for name in top.model_fields_set})

"""The settings that a worker step may have, and that `defaults` sets for all such steps."""

from typing import Final

from pydantic import Field

from perdure.core.model import plan
from perdure.primitives import limits
from perdure.primitives.bounds import READERS
from perdure.primitives.identifiers import PoolName
from perdure.primitives.values import Json
from perdure.spec.fields.base import Condition, Count, Delay, Duration, Losses, Model, Timeout
from perdure.spec.fields.env import Env
from perdure.spec.fields.pod import Pod

USUAL_GRACE_PERIOD: Final = 10


class Retry(Model):
    max_attempts: Count = Field(
        4, description="The task is dead after this many failures. With `within`, there is by default no such limit."
    )
    within: Timeout | None = Field(None, description="How long all attempts and pauses may take, from the first start.")
    if_: Condition = Field(
        True,
        alias="if",
        description="Retries only if this is true. It may read `error`, with `reason`, `message`, `exitCode` and "
        "`response`.",
    )
    delay: Delay = Field(1, description="The pause after the first failure.")
    factor: float = Field(2, ge=1, le=1000, description="Multiplies the pause after each further failure.")
    max_delay: Delay = Field(300, description="The longest pause.")
    jitter: float = Field(0, ge=0, le=1, description="Shortens each pause by a random share of up to this much.")
    max_losses: Losses = Field(5, description="How many lost workers the task survives. Losses are not failures.")
    fail_on: list[int] = Field([], description="Exit codes that are never retried.")

    def bounds(self) -> dict[str, Json]:
        """Those of its numbers that are expressions."""
        return {name: value for name, value in self.written().items() if name in READERS and isinstance(value, str)}

    def compile(self) -> plan.Retry:
        """An expression leaves its field at the default, until it is evaluated."""
        fields = self.model_dump() | {name: Retry().model_dump()[name] for name in self.bounds()}
        if self.within and "max_attempts" not in self.model_fields_set:
            fields["maxAttempts"] = limits.ATTEMPTS_WITHIN
        return plan.Retry.model_validate(fields | {"condition": self.if_})


class WorkerSettings(Model):
    """What a step that runs in a worker may set, and what `defaults` sets for all such steps."""

    image: str | None = Field(
        None, min_length=1, description="Any image. By default Perdure's worker image, which has sh and Python."
    )
    env: Env = Field(
        {},
        description="Variables: a value, `{secretKeyRef: {name, key}}`, `{configMapKeyRef: {name, key}}`, "
        "`{fieldRef: {fieldPath}}` or `{resourceFieldRef: {resource, divisor}}`. "
        "`mask: true` or `false` beside a `secretKeyRef` says whether its value is confidential.",
    )
    timeout: Timeout | None = Field(
        None, description="How long one attempt may run, from its start. 5m for `http` and `notify`, else none."
    )
    grace_period: Duration = Field(
        USUAL_GRACE_PERIOD,
        le=86_400,
        description="How long an attempt that is being stopped has between SIGTERM and SIGKILL.",
    )
    retry: Retry = Field(Retry(), description="How failures and lost workers are retried.")
    pod: Pod = Field(
        Pod(),
        description="Settings of the attempt's Pod. Resources, scheduling, labels and annotations may be expressions.",
    )
    pool: PoolName | None = Field(
        None,
        description="The WorkerPool to run in, with no Pod to wait for. As a default it applies only to steps that "
        "run your code, as `run` and `python` do, and that have no `image`, `pod`, Secret or ConfigMap of their own.",
    )

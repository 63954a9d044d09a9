"""Steps, and the registry of their kinds.

`loop`, `value` and `fail` are here too: a loop holds steps, and the others have no fields of their own.
"""

from collections.abc import Iterator
from typing import Final, Literal, TypeVar

from pydantic import Field

from perdure.core.model.names import UNDO
from perdure.primitives import conversions, limits
from perdure.primitives.identifiers import Name
from perdure.primitives.problems import Problem
from perdure.primitives.values import Json, Path
from perdure.spec.fields import pod_merging
from perdure.spec.fields.base import AnyJson, Condition, Count, JsonObject, Model
from perdure.spec.fields.env import EnvRef
from perdure.spec.fields.files import Saved
from perdure.spec.fields.policies import Cache, RateLimit, StepConcurrency
from perdure.spec.fields.settings import WorkerSettings
from perdure.spec.kinds.action import Action, WorkerAction, check_condition, check_literal
from perdure.spec.kinds.ai import AiAction
from perdure.spec.kinds.copy import CopyAction
from perdure.spec.kinds.http import HttpAction
from perdure.spec.kinds.kubernetes import KubernetesAction
from perdure.spec.kinds.notify import NotifyAction
from perdure.spec.kinds.python import PythonAction
from perdure.spec.kinds.run import RunAction
from perdure.spec.kinds.switch import SwitchAction
from perdure.spec.kinds.uses import UsesAction
from perdure.spec.kinds.wait import WaitAction
from perdure.spec.kinds.workflow import WorkflowAction


class ValueAction(Action):
    value: AnyJson

    def templates(self) -> Json:
        return self.value


class FailAction(Action):
    message: str

    def templates(self) -> Json:
        return self.message


class LoopAction(Action):
    advice = {"*": "Move it to the steps of its body."}

    over: AnyJson = Field(None, description="A list, or an expression that gives one. The body sees each as `item`.")
    count: AnyJson = Field(None, description="A number of iterations, or an expression that gives one.")
    steps: list["Step"] = Field(
        min_length=1, description="The body: steps with the same fields as the workflow's own. Loops nest four deep."
    )
    parallelism: Count = Field(1, description="How many iterations may be under way at once.")
    until: Condition | None = Field(None, description="Checked after each iteration. When true, no other begins.")
    max_failures: int = Field(
        0, ge=0, le=limits.LOOP_ITEMS, description="How many iterations may fail. The output of each is null."
    )
    fail_fast: bool = Field(True, description="With false, every iteration runs to its end before the loop fails.")
    output: AnyJson = Field(None, description="The output of one iteration. By default that of the body's last step.")

    def templates(self) -> Json:
        return {"count": self.count} if self.over is None else {"over": self.over}

    def closing_templates(self) -> dict[str, Json]:
        """What is evaluated inside each iteration, at its end."""
        return _present({"until": self.until, "output": self.output})

    def check(self) -> Iterator[Problem]:
        if (self.over is None) == (self.count is None):
            bound = ' Beside "until", "count" is the most iterations.' if self.until is not None else ""
            yield Problem((), f'a loop needs exactly one of "over" and "count".{bound}')
        yield from check_literal("over", self.over, conversions.read_items)
        yield from check_literal("count", self.count, conversions.read_count)
        yield from check_condition(("until",), self.until)


class Placement(Model):
    """Where a step stands among the others."""

    name: Name = Field(description="Unique among the steps that it can see.")
    needs: list[str] = Field(
        [], description="Steps that must finish first, or STEP.CASE of a switch. Reading a step implies needing it."
    )
    join: Literal["all", "any", "noneFailed", "always"] = Field(
        "all",
        description="`all` skips the step if anything it needs was skipped, and `any` only if nothing succeeded. "
        "`noneFailed` runs it in spite of skips, and `always` however those have ended.",
    )
    if_: Condition = Field(True, alias="if", description="Skips the step, and all that need it, when false.")
    continue_on_failure: bool = Field(
        False,
        description="Lets the run go on when this task is dead. Its output is null, and it keeps its dead letter.",
    )


class WorkKinds(Model):
    """The kinds that do work outside the engine, and so can be an undo."""

    run: RunAction | None = Field(None, description="Runs a script or a command.")
    python: PythonAction | None = Field(None, description="Calls a Python function as `main(ctx, **input)`.")
    http: HttpAction | None = Field(None, description="Makes a request. The output is `{status, headers, body}`.")
    notify: NotifyAction | None = Field(None, description="Posts to a chat or a social network. The output is null.")
    ai: AiAction | None = Field(None, description="Asks a language model. The output is text, a value or a label.")
    kubernetes: KubernetesAction | None = Field(
        None, description="Applies, creates, patches, deletes or gets an object, and waits for it."
    )
    copy_: CopyAction | None = Field(
        None, alias="copy", description="Fetches a file, which is its output, or puts one in a bucket of your own."
    )
    workflow: WorkflowAction | None = Field(
        None, description="Runs another Workflow as a child Run, and has its output."
    )


class Kinds(WorkKinds):
    """The registry of step kinds. A step has exactly one of these fields."""

    value: AnyJson = Field(None, description="Any JSON with expressions in it. The engine computes it, with no Pod.")
    switch: SwitchAction | None = Field(None, description="Takes one of several cases. The output is that case's name.")
    loop: LoopAction | None = Field(
        None, description="Repeats its steps. The output is a list, in the order of the items."
    )
    uses: UsesAction | None = Field(
        None, description="Inlines the steps of another Workflow in this run, as a group, and has its output."
    )
    wait: WaitAction | None = Field(
        None, description="Waits, with no Pod, for whichever comes first. The output is the signal's payload, or null."
    )
    fail: str | None = Field(
        None,
        min_length=1,
        description="Ends the run as FAILED with this reason, which may hold expressions. No dead letter.",
    )


# A model has a method `copy`, so that kind's field has another name.
_FIELD_OF: Final = {field.alias or name: name for name, field in Kinds.model_fields.items()}
KINDS: Final = tuple(_FIELD_OF)
UNDO_KINDS: Final = tuple(kind for kind, field in _FIELD_OF.items() if field in WorkKinds.model_fields)


class WorkerFields(WorkerSettings):
    concurrency: StepConcurrency | None = Field(None, description="Limits attempts across the runs of the namespace.")
    rate_limit: RateLimit | None = Field(None, description="Limits how often attempts start, across the namespace.")
    input: AnyJson = Field(None, description="JSON with expressions in it, given in the file $PERDURE_INPUT.")
    load: JsonObject = Field(
        {},
        description="Files to put in place before each attempt, by path: a file, a list or map of them, or `{text}`.",
    )
    save: dict[Name, Saved] = Field(
        {}, description="What to store on success as `steps.NAME.files.KEY`: a path, or `{path, optional}`."
    )
    side_effects: bool | None = Field(
        None,
        description="Marks a step that must not run twice unasked. It is retried only if it sets `retry.maxAttempts` "
        "itself, and never after losing its worker. By default true for `notify`, and for requests that change things.",
    )


class Undo(WorkKinds, WorkerFields):
    if_: Condition = Field(
        True, alias="if", description="Skips the undo when false. `{if: false}` alone says that none is needed."
    )
    even_if_failed: bool = Field(
        False, description="Also undoes a task that started and did not succeed. Its output is then null."
    )


class Step(Kinds, Placement, WorkerFields):
    cache: Cache | None = Field(None, description="Reuses the output of an earlier success of this same step.")
    parallelism: Count | None = Field(
        None, description="Beside `uses`: how many tasks of the group may have or await a worker at once."
    )
    undo: Undo | None = Field(None, description="Reverses this step if the run fails, times out or is cancelled.")

    @property
    def undo_step(self) -> "Step | None":
        """Its undo, as a step in its own right."""
        if self.undo is None:
            return None
        fields = {name: getattr(self.undo, name) for name in self.undo.model_fields_set - {"even_if_failed"}}
        nothing: dict[str, Json] = {"value": {}} if fields == {"if_": False} else {}
        return Step.model_construct(name=self.name + UNDO).model_copy(update=fields | nothing)

    @property
    def kinds(self) -> list[str]:
        return [kind for kind, field in _FIELD_OF.items() if field in self.model_fields_set]

    @property
    def kind(self) -> str:
        return self.kinds[0]

    @property
    def actions(self) -> dict[str, Action]:
        """By kind. Only a step that validation refuses has other than one."""
        return {kind: self._action_of(kind) for kind in self.kinds}

    def _action_of(self, kind: str) -> Action:
        written = getattr(self, _FIELD_OF[kind])
        if kind == "value":
            return ValueAction(value=written)
        return FailAction(message=written) if kind == "fail" else written

    @property
    def worker_action(self) -> WorkerAction | None:
        """None for a step that runs in the engine."""
        return next((action for action in self.actions.values() if isinstance(action, WorkerAction)), None)

    @property
    def runs_user_code(self) -> bool:
        return bool((action := self.worker_action) and action.runs_user_code)

    @property
    def reads_the_workspace(self) -> bool:
        """As far as its own text tells."""
        return self.runs_user_code and "PERDURE_WORKSPACE" in str(self.actions[self.kind].written())

    @property
    def callees(self) -> list[str]:
        return [name for action in self.actions.values() for name in action.callees]

    @property
    def references(self) -> dict[str, EnvRef]:
        """The worker's variables that come from Secrets, ConfigMaps and its Pod's own fields."""
        own = {name: value for name, value in self.env.items() if isinstance(value, EnvRef)}
        return own | (action.credentials() if (action := self.worker_action) else {})

    @property
    def pod_only_fields(self) -> list[Path]:
        """Those of its fields that a pool cannot give it."""
        own: list[Path] = [(field,) for field in ("image", "pod") if field in self.model_fields_set]
        own += (("env", name) for name, value in self.env.items() if isinstance(value, EnvRef))
        action = self.worker_action
        return [*own, (self.kind, action.credential_field)] if action and action.credentials() else own

    def templates(self) -> dict[str, Json]:
        """The fields in which expressions are evaluated once `if` has passed, in the manifest's shape."""
        env = {name: value for name, value in self.env.items() if isinstance(value, str)}
        actions = {kind: action.templates() for kind, action in self.actions.items()}
        keyed = {"concurrency": self.concurrency, "rateLimit": self.rate_limit, "cache": self.cache}
        keys = {name: {"key": each.key} for name, each in keyed.items() if each and each.key}
        files = {"load": self.load or None, "save": self.save or None}
        own = {"input": self.input, "env": env or None, "image": self.image, "pod": self.pod.templates() or None}
        return _present(own | files | actions | keys)

    def bounds(self) -> dict[str, Json]:
        """The expressions in its `timeout`, `retry` and `parallelism`, on which no result rests."""
        own = {"timeout": self.timeout, "parallelism": self.parallelism}
        found: dict[str, Json] = {name: value for name, value in own.items() if isinstance(value, str)}
        found |= (
            {"loop": {"parallelism": limit}} if self.loop and isinstance(limit := self.loop.parallelism, str) else {}
        )
        return found | _present({"retry": self.retry.bounds() or None})

    def conditions(self) -> dict[str, Json]:
        """The fields that are evaluated one by one, and must each come to true or false."""
        cases = {"switch": {"cases": [{"if": case.if_} for case in self.switch.cases]}} if self.switch else {}
        return {"if": self.if_, **cases}

    def with_defaults(self, defaults: WorkerSettings) -> "Step":
        """This step with every default filled in. `env`, `retry` and `pod` merge with the defaults."""
        if (action := self.worker_action) is None:
            return self
        side_effects = action.has_side_effects if self.side_effects is None else self.side_effects
        # A default must never make a payment repeat, so only the step's own `maxAttempts` can allow that.
        tried_once = side_effects and "max_attempts" not in self.retry.model_fields_set
        retry = _overlay(defaults.retry, self.retry)
        pool = self.pool or (defaults.pool if action.runs_user_code and not self.pod_only_fields else None)
        return self.model_copy(
            update={
                "side_effects": side_effects,
                "image": (self.image or defaults.image) if action.runs_user_code and not pool else None,
                "timeout": self.timeout or defaults.timeout or action.default_timeout,
                "grace_period": (self if "grace_period" in self.model_fields_set else defaults).grace_period,
                "env": defaults.env | self.env,
                "retry": retry.model_copy(update={"max_attempts": 1}) if tried_once else retry,
                "pod": self.pod if pool else pod_merging.merged(defaults.pod, self.pod),
                "pool": pool,
            }
        )


WORKER_FIELDS: Final = frozenset({*WorkerFields.model_fields, "cache"})

_M = TypeVar("_M", bound=Model)


def _overlay(base: _M, top: _M) -> _M:
    return base.model_copy(update={name: getattr(top, name) for name in top.model_fields_set})


def _present(fields: dict[str, Json]) -> dict[str, Json]:
    return {name: template for name, template in fields.items() if template is not None}

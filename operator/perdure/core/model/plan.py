"""The Plan: a workflow as the engine executes it.

The compiler makes it when a Run is accepted, and `RUN_CREATED` stores it. Every default is filled in and every
dependency is worked out, so no later release changes a run that is under way. That is why no field here has a default.
"""

import functools
import json
import re
from collections.abc import Iterator
from dataclasses import dataclass
from fnmatch import fnmatchcase
from typing import Annotated, Any, Final, Literal

from pydantic import BeforeValidator

from perdure.core.model.names import UNDO, enclosing, is_undo, step_path, task_name
from perdure.core.model.params import Parameter
from perdure.core.model.records import Approvers, Bounds, Policy, Record
from perdure.core.model.statuses import Stage
from perdure.expressions.templates import parse_template
from perdure.primitives import values
from perdure.primitives.values import Json

Condition = bool | str
"""A literal, or one whole expression."""

Conversion = Literal["url", "texts", "file", "source", "paths"]
"""What is done with a field once it is evaluated: its pieces are joined into a URL, each item becomes text, it is
checked to be a file, unless it is text it is read as in `load`, or the `path` of each entry is checked."""

CALLS_AN_EFFECT: Final = re.compile(r"\bperdure-effect\b|\.effect\(")


class Need(Record):
    step: str
    case: str | None
    """Of a switch."""


class Retry(Record):
    max_attempts: int
    within: float | None
    condition: Condition
    delay: float
    factor: float
    max_delay: float
    jitter: float
    max_losses: int
    fail_on: list[int]


class Cache(Record):
    ttl: float | None
    fingerprint: str
    """Of all that the step itself says and that bears on its output, apart from `Worker.action`."""


class RateLimit(Record):
    limit: int
    per: float


class Worker(Record):
    """How a step runs in a worker. The engine treats every such kind alike."""

    action: dict[str, Json]
    """The fields under the step's kind, for the worker's runner."""
    conversions: dict[str, Conversion]
    runs_user_code: bool
    """If not, it runs Perdure's own code, in the worker image and without the workspace."""
    side_effects: bool
    overwrites: bool
    """Whether it changes something outside, in a way that is safe to repeat."""
    reattaches: bool
    """Whether the next worker goes on with the side effect of a lost one, and does not repeat it."""
    may_compensate: bool
    """Whether its side effect, in `finally`, could take back the work of a step that it reads."""
    starts_with_claim: bool
    """Whether a pool worker's claim starts the attempt too, which saves a call."""
    timeout: float | None
    grace_period: float
    retry: Retry
    pool: str | None
    pod: dict[str, Json]
    starts_ahead: bool
    """Whether its Pod may start while the steps before it run."""
    waiting_timeout: float | None
    """How long its Pod may wait for what others are using: quota, a node or a volume."""
    references: dict[str, dict[str, Json]]
    """The variables that come from Secrets and ConfigMaps, as in a container's `valueFrom`."""
    concurrency_limit: int | None
    rate_limit: RateLimit | None
    cache: Cache | None

    @property
    def calls_an_effect(self) -> bool:
        """As far as its own text tells."""
        return self.runs_user_code and CALLS_AN_EFFECT.search(str(self.action)) is not None

    @property
    def asks_to_start_ahead(self) -> bool:
        return bool(self.pod.get("startAhead"))


class Switch(Record):
    cases: dict[str, Condition]
    default: str | None


class Concurrency(Record):
    key: str | None
    limit: int
    policy: Policy


class Group(Record):
    """What a `uses` step has beyond the loop over its tries."""

    workflow: str
    """The name of what is inlined, with which the default keys of its limits begin."""
    params: dict[str, Parameter]
    timeout: float | None
    """Of each try."""
    retry: Retry | None
    parallelism: int | None
    """How many of its tasks may have or await a worker at once."""
    concurrency_limit: int | None
    bounds: dict[str, Json]
    """The inlined Workflow's own, as in `Plan.bounds`."""
    run_concurrency: Concurrency | None
    """The inlined Workflow's own."""


class Loop(Record):
    steps: list[str]
    parallelism: int
    max_failures: int
    is_patient: bool = False
    """Whether it fails only once every iteration has ended."""
    until: Condition | None
    output: Json
    group: Group | None


class Step(Record):
    name: str
    kind: str
    stage: Stage
    rank: int
    """Its place among the steps beside it, depth first."""
    needs: list[Need]
    """What decides whether it is skipped. These may be outside its loop."""
    join: Literal["all", "any", "noneFailed", "always"]
    condition: Condition
    continue_on_failure: bool
    fails_fast: bool
    """Whether its failure stops the steps beside it, or only those that need it."""
    waits_for: list[str]
    """The steps beside it that must finish first."""
    dependants: list[str]
    mentions: list[str]
    """Every step that it reads or needs, and for a loop those outside it that its body does."""
    templates: dict[str, Json]
    """The fields whose expressions are evaluated once `condition` has passed, in the manifest's shape."""
    bounds: dict[str, Json]
    """Likewise the expressions in its `timeout`, `retry` and `parallelism`. The fields themselves have a default."""
    callees: list[str]
    """The Workflows that it may start."""
    worker: Worker | None
    switch: Switch | None
    loop: Loop | None
    approvers: Approvers | None
    even_if_failed: bool
    """Of an undo: whether it is also for a task that started and did not succeed."""

    @property
    def is_in_finally(self) -> bool:
        return self.stage is Stage.FINALLY

    @property
    def group(self) -> Group | None:
        return self.loop.group if self.loop else None

    @property
    def runs_user_code(self) -> bool:
        return bool(self.worker and self.worker.runs_user_code)

    @property
    def optional_saves(self) -> list[str]:
        saves = self.templates.get("save", {})
        return [key for key, place in saves.items() if isinstance(place, dict) and place.get("optional")]

    @property
    def runs_the_entrypoint(self) -> bool:
        return bool(self.kind == "run" and self.worker and not self.worker.action.keys() & {"script", "command"})

    @property
    def signal(self) -> str | None:
        """The name of the signal that it waits for, which may hold expressions."""
        signal: str | None = self.templates.get("wait", {}).get("signal")
        return signal

    def may_await(self, signal: str) -> bool:
        """Whether the name fits the text around the expressions in the step's own."""
        pieces = parse_template((self.signal or "").strip())
        return fnmatchcase(signal, "".join(piece if isinstance(piece, str) else "*" for piece in pieces))


class StagePlan(Record):
    steps: list[str]
    timeout: float | None


class Workspace(Record):
    size: str
    storage_class_name: str | None
    access_modes: list[str]


class Retention(Record):
    run: float | None
    journal: float | None
    files: float | None
    all_runs: bool


class Plan(Record):
    description: str | None
    params: dict[str, Parameter]
    stages: dict[Stage, StagePlan]
    """Those that have steps."""
    steps: dict[str, Step]
    """By path, such as `each.charge` for a step in the loop or group `each`, in the order written.

    Each undo follows its step. A loop whose body has undos has one too: a loop over those, in reverse. Undos have no
    links of their own, since they follow those of their steps backwards.
    """
    output: Json
    parallelism: int | None
    bounds: dict[str, Json]
    """Its `timeout` and `parallelism`, where those are expressions. A run's own Plan also has what they came to."""
    concurrency: Concurrency | None
    workspace: Workspace | None
    retention: Retention
    run_objects: bool

    def within(self, bounds: Bounds) -> "Plan":
        steps = self.stages[Stage.STEPS]
        stages = self.stages | {Stage.STEPS: steps.model_copy(update={"timeout": bounds.timeout or steps.timeout})}
        return self.model_copy(update={"stages": stages, "parallelism": bounds.parallelism or self.parallelism})

    def meanings_of(self, name: str) -> list[str]:
        """Of a name that a person has typed, in which a step may be without the loops and groups around it."""
        first = name.partition(".")[0].partition("[")[0]
        nested = [] if first in self.steps else [path for path in self.steps if path.endswith(f".{first}")]
        return [path.removesuffix(first) + name for path in nested] or [name]

    def step_of(self, task: str) -> Step:
        return self.steps[step_path(task)]

    def find(self, scope: str, step: str) -> str:
        """The task, or with a path for a scope the path, that a step's name means when it is read there."""
        while step_path(task_name(scope, step)) not in self.steps and scope:
            scope = scope.rpartition(".")[0]
        return task_name(scope, step)

    def group_around(self, name: str) -> tuple[str, Group] | None:
        """The innermost group that a task, an iteration or a path is in, by its own task or path."""
        around = reversed([loop for loop, _ in enclosing(name)])
        return next(((loop, group) for loop in around if (group := self.step_of(loop).group)), None)

    def undo_of(self, task: str) -> Step | None:
        return self.steps.get(step_path(task) + UNDO)

    def may_undo(self, task: str) -> bool:
        """Whether its step has an undo, or a loop around it has one of its own."""
        undos = map(self.undo_of, (task, *(loop for loop, _ in enclosing(task))))
        return any(undo and not undo.loop for undo in undos)

    def paths_in(self, loop: str) -> list[str]:
        """The steps of a loop's body, or with "" those of the workflow, each after all that it waits for. No undos."""
        paths = (path for path in self.steps if path.rpartition(".")[0] == loop and not is_undo(path))
        stages = list(Stage)
        return sorted(paths, key=lambda path: (stages.index(self.steps[path].stage), self.steps[path].rank))

    def workers(self) -> Iterator[Worker]:
        return (step.worker for step in self.steps.values() if step.worker)

    @functools.cached_property
    def has_workers_ahead(self) -> bool:
        return any(worker.starts_ahead for worker in self.workers())

    def has_several_images(self) -> bool:
        """Whether the user's own code may run in more than one."""
        images = {step.templates.get("image", "") for step in self.steps.values() if step.runs_user_code}
        return len(images) > 1 or any("${{" in image for image in images)

    def pools(self) -> list[str]:
        return sorted({worker.pool for worker in self.workers() if worker.pool})

    def callees(self) -> list[str]:
        return sorted({name for step in self.steps.values() for name in step.callees})


@dataclass(frozen=True, slots=True)
class CompiledWorkflow:
    plan: Plan
    definition: dict[str, Json]
    """The `spec` as it was written. The engine stores it for people to read, and never looks inside."""


@functools.lru_cache(maxsize=32)
def _parse(text: str) -> Plan:
    return Plan.model_validate(json.loads(text))


def _shared(stored: Any) -> Any:
    return _parse(values.dumps(stored)) if isinstance(stored, dict) else stored


StoredPlan = Annotated[Plan, BeforeValidator(_shared)]
"""The runs of one workflow share one copy in memory, although each journal has its own."""

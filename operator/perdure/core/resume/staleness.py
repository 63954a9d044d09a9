"""Which results of earlier runs may no longer hold in a resume, and why."""

from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from typing import Final

from perdure.core.model.names import enclosing, scope_of, step_path, task_name
from perdure.core.model.plan import Plan, Step
from perdure.core.model.statuses import TaskStatus
from perdure.core.resume.changes import sources
from perdure.core.resume.history import History, PastTask
from perdure.expressions.templates import paths_read
from perdure.primitives.values import Json, Path

_CALLS: Final = ("workflow", "uses")


class Staleness:
    def __init__(
        self,
        history: History,
        changed: Collection[str],
        compensated: Mapping[str, str],
        repaired: Plan | None,
        *,
        outdates_signals: bool,
    ) -> None:
        """`changed` are the parameters that the resume changes, and `repaired` is the Plan that it takes instead."""
        self.outdates_signals = outdates_signals or bool(changed)
        self._edited = set(_given_other_inputs(history.plan, repaired)) if repaired else set()
        self._plan = history.plan
        self._repaired = repaired or history.plan
        # A cause is what the resume changes, in the words of a message: a parameter, or the `output` of a group.
        # By group, and with "" for the run: its parameters that change, each with its cause.
        self._changed = {"": {name: _parameter(name) for name in changed}}
        self._compensated = compensated
        # By step: a cause that its own fields depend on, and one that its output depends on.
        self._in_fields: dict[str, str] = {}
        self._in_output: dict[str, str] = {}
        # By group: why its `output` comes to something else, even if all its tasks stand.
        self._outdated_outputs: dict[str, str] = {}
        if changed or repaired:
            self._trace("")

    def of(self, task: PastTask) -> str | None:
        """Why the task is stale, if it is."""
        path = step_path(task.name)
        step = self._plan.steps[path]
        has_items = task.is_a_started_loop and not step.group
        if (task.has_a_result or task.has_effects or has_items) and path in self._in_fields:
            return f"it read {self._in_fields[path]}, which changes"
        if task.status is TaskStatus.SUCCEEDED and path in self._edited and not self._is_in_a_loop(path):
            return "the Workflow now gives it other inputs"
        if task.lost_file:
            return f'its file "{task.lost_file}" has been deleted, or is corrupt'
        if self.outdates_signals and step.signal and task.status is TaskStatus.SUCCEEDED:
            return "it waited for a signal under other parameters"
        if self.outdates_signals and task.child and task.child.had_a_signal and task.has_a_result:
            return "its child had a signal under other parameters"
        return self.compensation_of(task)

    def compensation_of(self, task: PastTask) -> str | None:
        """Why the task is stale on account of `finally`, if it is."""
        return self.compensation_if_done(task) if task.has_done_work else None

    def compensation_if_done(self, task: PastTask) -> str | None:
        step, outermost = self._plan.steps[step_path(task.name)], next(enclosing(task.name), (task.name,))[0]
        # A loop is answered for by the tasks in it that do work.
        is_its_own_work = not step.loop and (task.name == outermost or bool(step.worker or step.callees))
        if outermost in self._compensated and is_its_own_work:
            return f'"{self._compensated[outermost]}" in finally may have taken its work back'
        return None

    def of_group(self, task: PastTask, *, takes_new_steps: bool) -> str | None:
        """Why a group that has succeeded is to be gone through again, even if all its tasks stand."""
        path = step_path(task.name)
        old, new = self._plan.steps[path].loop, self._as_repaired(path).loop
        if not (old and old.group and task.has_a_result):
            return None
        if takes_new_steps and new and old.steps != new.steps:
            return "the Workflow now gives it other steps"
        return self._outdated_outputs.get(path)

    def changes_the_fields_of(self, task: PastTask) -> bool:
        return step_path(task.name) in self._in_fields

    def changed_for_the_child_of(self, task: PastTask, redone: Collection[str] = ()) -> list[str]:
        """The child's parameters that depend on a changed one or a step in `redone`, or that the repair has edited."""
        path = step_path(task.name)
        old, scope = self._plan.steps[path], path.rpartition(".")[0]
        before, after = _params_given(old), _params_given(self._repaired.steps.get(path, old))
        return [
            name
            for name, template in after.items()
            if template != before.get(name)
            or self._cause(paths_read(template), scope)
            or any(source in redone for source in sources(template))
        ]

    def _trace(self, scope: str) -> None:
        for path in self._plan.paths_in(scope):
            step = self._plan.steps[path]
            # The tasks of a group answer for its parameters, each for those that it reads.
            reads = [
                *paths_read(
                    [
                        step.condition,
                        None if step.group else _bearing_on_its_result(step),
                        step.switch and step.switch.cases,
                    ]
                )
            ]
            reads += [("steps", need.step) for need in step.needs if need.case]
            # The body is traced afterwards, so only what a loop reads outside it counts as its own.
            reads += paths_read([step.loop.until, step.loop.output]) if step.loop and not step.group else ()
            if cause := self._cause(reads, scope):
                self._in_fields[path] = self._in_output[path] = cause
            if step.group:
                self._trace_group(path)
            elif step.loop:
                self._trace(path)
                for cause in filter(None, map(self._in_output.get, self._plan.paths_in(path))):
                    self._in_output.setdefault(path, cause)

    def _trace_group(self, path: str) -> None:
        old, new, scope = self._plan.steps[path], self._as_repaired(path), path.rpartition(".")[0]
        assert old.loop
        after, changed = _params_given(new), self._changed.setdefault(path, {})
        for name, template in _params_given(old).items():
            if cause := self._cause(paths_read(template), scope):
                changed[name] = cause
            elif template != after.get(name, template):
                changed[name] = _parameter(name)
        self._trace(path)
        reads = [*paths_read(old.loop.output)]
        if cause := self._cause(reads, path):
            self._in_output.setdefault(path, cause)
        if cause := self._cause((read for read in reads if read[0] == "params"), path):
            self._outdated_outputs[path] = f"its output read {cause}, which changes"
        elif new.loop and new.loop.output != old.loop.output:
            self._outdated_outputs[path] = "the Workflow now gives it another output"
            self._in_output.setdefault(path, f'the output of "{path}"')

    def _as_repaired(self, path: str) -> Step:
        old = self._plan.steps[path]
        return old if self._is_in_a_loop(path) else self._repaired.steps.get(path, old)

    def _is_in_a_loop(self, path: str) -> bool:
        """Loops and their bodies are edited for the sake of the iterations that are left, so that outdates nothing."""
        return any(not self._plan.steps[loop].group for loop, _ in enclosing(path))

    def _cause(self, reads: Iterable[Path], scope: str) -> str | None:
        """A cause behind these reads. Items are left out, since a loop keeps them or starts over."""
        around = self._plan.group_around(task_name(scope, ""))
        changed = self._changed.get(around[0] if around else "", {})
        for variable, *rest in reads:
            if variable == "params" and (names := [changed[name] for name in changed if rest[:1] in ([], [name])]):
                return min(names)
            if variable == "steps" and rest and (cause := self._in_output.get(self._plan.find(scope, str(rest[0])))):
                return cause
        return None


def why_premature(history: History, task: PastTask, is_retried: Callable[[PastTask], bool]) -> str | None:
    """Why a task with `join: always` is stale: it went on without one that has failed, and is now to get a result."""
    step = history.step_of(task)
    for name in step.mentions if step.join == "always" else ():
        needed = history.tasks.get(history.plan.find(scope_of(task.name), name))
        if needed is None or needed.status not in (TaskStatus.DEAD, TaskStatus.CANCELLED):
            continue
        its = history.step_of(needed)
        is_tolerated = its.continue_on_failure and needed.status is TaskStatus.DEAD
        if its.stage is step.stage and not is_tolerated and is_retried(needed):
            return f'it went on without "{needed.name}", which had not succeeded'
    return None


def _parameter(name: str) -> str:
    return f'the parameter "{name}"'


def _params_given(step: Step) -> dict[str, Json]:
    """To a child or a group. For a group the defaults too, since no run of its own keeps those that it has had."""
    given: dict[str, Json] = step.templates.get(step.kind, {}).get("params", {}) if step.kind in _CALLS else {}
    return ({name: param.default for name, param in step.group.params.items()} if step.group else {}) | given


def _given_other_inputs(old: Plan, new: Plan) -> Iterator[str]:
    """Repairs to code, images, settings and loops are left out, and so are variables that come or go."""
    for path in old.steps.keys() & new.steps.keys():
        before, after = old.steps[path], new.steps[path]
        variables = before.templates.get("env", {}).keys() & after.templates.get("env", {}).keys()
        if not before.loop and _inputs(before, variables) != _inputs(after, variables):
            yield path


def _inputs(step: Step, variables: Collection[str]) -> list[Json]:
    templates = step.templates
    env = {name: templates["env"][name] for name in variables}
    return [*map(templates.get, ("input", "load", "save", step.kind)), env, step.approvers]


def _bearing_on_its_result(step: Step) -> Json:
    """More memory for a task that has run out of it is no reason to doubt those that had enough."""
    pod = {name: template for name, template in step.templates.get("pod", {}).items() if name != "resources"}
    return step.templates | {"pod": pod}

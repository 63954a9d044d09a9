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
        # By group, and with "" for the run: its parameters that change, each with the one that people know it by.
        self._changed = {"": {name: name for name in changed}}
        self._compensated = compensated
        # By step: a changed parameter that its own fields depend on, and one that its output depends on.
        self._in_fields: dict[str, str] = {}
        self._in_output: dict[str, str] = {}
        self._read_by_output: set[str] = set()
        """The groups whose `output` reads one of their parameters that changes."""
        if changed or repaired:
            self._trace("")

    def of(self, task: PastTask) -> str | None:
        """Why the task is stale, if it is."""
        path = step_path(task.name)
        step = self._plan.steps[path]
        has_items = task.is_a_started_loop and not step.group
        if (task.has_a_result or task.has_effects or has_items) and path in self._in_fields:
            return f'it read the parameter "{self._in_fields[path]}", which changes'
        if task.status is TaskStatus.SUCCEEDED and task.name in self._edited:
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

    def outdates_the_output_of(self, group: PastTask, *, takes_repairs: bool) -> bool:
        """Whether a group that has succeeded is to be gone through again, even if all its tasks stand."""
        old, new = self._plan.step_of(group.name).loop, self._repaired.steps.get(group.name)
        is_edited = bool(old and new and new.loop and (old.steps, old.output) != (new.loop.steps, new.loop.output))
        return step_path(group.name) in self._read_by_output or (takes_repairs and is_edited)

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
            if param := self._cause(reads, scope):
                self._in_fields[path] = self._in_output[path] = param
            if step.group:
                self._trace_group(path)
            elif step.loop:
                self._trace(path)
                for param in filter(None, map(self._in_output.get, self._plan.paths_in(path))):
                    self._in_output.setdefault(path, param)

    def _trace_group(self, path: str) -> None:
        old, scope = self._plan.steps[path], path.rpartition(".")[0]
        # Loops and their bodies are edited for the sake of the iterations that are left.
        is_in_a_loop = any(not self._plan.steps[loop].group for loop, _ in enclosing(path))
        before, after = _params_given(old), _params_given(old if is_in_a_loop else self._repaired.steps.get(path, old))
        self._changed[path] = {
            name: cause
            for name, template in before.items()
            if (cause := self._cause(paths_read(template), scope) or (template != after.get(name, template) and name))
        }
        self._trace(path)
        reads = [*paths_read(old.loop and old.loop.output)]
        if param := self._cause(reads, path):
            self._in_output.setdefault(path, param)
        if self._cause((read for read in reads if read[0] == "params"), path):
            self._read_by_output.add(path)

    def _cause(self, reads: Iterable[Path], scope: str) -> str | None:
        """A changed parameter behind these reads. Items are left out, since a loop keeps them or starts over."""
        around = self._plan.group_around(task_name(scope, ""))
        changed = self._changed.get(around[0] if around else "", {})
        for variable, *rest in reads:
            if variable == "params" and (names := [changed[name] for name in changed if rest[:1] in ([], [name])]):
                return min(names)
            if variable == "steps" and rest and (param := self._in_output.get(self._plan.find(scope, str(rest[0])))):
                return param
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


def _params_given(step: Step) -> dict[str, Json]:
    """To a child or a group. For a group the defaults too, since no run of its own keeps those that it has had."""
    given: dict[str, Json] = step.templates.get(step.kind, {}).get("params", {}) if step.kind in _CALLS else {}
    return ({name: param.default for name, param in step.group.params.items()} if step.group else {}) | given


def _given_other_inputs(old: Plan, new: Plan) -> Iterator[str]:
    """Repairs to code, images and settings are left out, and so are variables that come or go.

    So are loops and their bodies, which are edited for the sake of the iterations that are left.
    """
    for path in old.steps.keys() & new.steps.keys():
        before, after = old.steps[path], new.steps[path]
        variables = before.templates.get("env", {}).keys() & after.templates.get("env", {}).keys()
        if not before.loop and _inputs(before, variables) != _inputs(after, variables):
            yield path


def _inputs(step: Step, variables: Collection[str]) -> list[Json]:
    templates = step.templates
    env = {name: templates["env"][name] for name in variables}
    return [templates.get("input"), templates.get(step.kind), env, step.approvers]


def _bearing_on_its_result(step: Step) -> Json:
    """More memory for a task that has run out of it is no reason to doubt those that had enough."""
    pod = {name: template for name, template in step.templates.get("pod", {}).items() if name != "resources"}
    return step.templates | {"pod": pod}

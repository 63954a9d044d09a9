"""What can be wrong with a `uses` step, given the Workflow that it inlines."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from perdure.core.model import params
from perdure.expressions.templates import OPEN, paths_read
from perdure.primitives.problems import Problem
from perdure.primitives.values import Path
from perdure.spec.kinds.step import Step
from perdure.spec.kinds.uses import UsesAction
from perdure.spec.resources.workflow import WorkflowSpec


@dataclass(frozen=True, slots=True)
class Use:
    """A `uses` step, and where it stands."""

    path: Path
    step: Step
    action: UsesAction
    loops: tuple[Step, ...]
    """Those around it."""

    def problem(self, complaint: str, *field: str) -> Problem:
        return Problem((*self.path, *field), f'step "{self.step.name}" uses {self.action.reference}, {complaint}')


def uses_in(spec: WorkflowSpec) -> Iterator[Use]:
    """Its own."""

    def within(where: Path, steps: Sequence[Step], loops: tuple[Step, ...]) -> Iterator[Use]:
        for index, step in enumerate(steps):
            if step.uses:
                yield Use((*where, index), step, step.uses, loops)
            if step.loop:
                yield from within((*where, index, "loop", "steps"), step.loop.steps, (*loops, step))

    yield from within(("steps",), spec.steps, ())
    yield from within(("finally",), spec.finally_, ())


def check_cluster_workflow(spec: WorkflowSpec) -> Iterator[Problem]:
    """It belongs to no namespace, and runs only inlined."""
    for field in sorted(spec.written().keys() & {"triggers", "retention", "runObjects", "finally", "finallyTimeout"}):
        yield Problem((field,), f'a ClusterWorkflow has no runs of its own. Put "{field}" in a Workflow that uses it.')
    if spec.concurrency and spec.concurrency.policy != "Queue":
        yield Problem(("concurrency", "policy"), "a ClusterWorkflow has no runs of its own to cancel. Remove this.")
    for use in uses_in(spec):
        if not use.action.cluster:
            yield use.problem("and a ClusterWorkflow can use only ClusterWorkflows. Add cluster: true.", "uses")


def check_use(use: Use, spec: WorkflowSpec, used: WorkflowSpec) -> Iterator[Problem]:
    for misfit in params.misfits(used.parameters, use.action.params):
        yield use.problem(f"and {misfit.message}", "uses", *map(str, misfit.path))
    yield from _check_its_own_settings(use, spec, used)
    if any(map(used.has_undos_in, used.steps)):
        yield from _check_undos(use)
    if "retry" in use.step.model_fields_set and (why := next(_side_effects(use.step, used), None)):
        yield use.problem(f'and cannot take "retry", since {why}. Set it on the steps in it instead.', "retry")
    for path, signal in _approvals(used) if use.loops else ():
        if all(variable == "run" for variable, *_ in paths_read(signal)):
            fix = f'Put a parameter in the name of its signal, "{signal}".'
            yield use.problem(f'in a loop, and every iteration needs an approval "{path}" of its own. {fix}')


def check_signals(linked: WorkflowSpec) -> Iterator[Problem]:
    """A run takes each signal once, whichever Workflow its wait comes from."""
    waits = [(path, step.wait.signal) for path, step in linked.steps_by_path() if step.wait]
    for path, signal in _approvals(linked):
        if OPEN not in signal and (
            other := next((each for each, its in waits if its == signal and each != path), None)
        ):
            fix = "Give each approval its own name, with a parameter if it is inlined twice."
            yield Problem(("steps",), f'"{path}" and "{other}" both wait for "{signal}". {fix}')
            return


def _check_its_own_settings(use: Use, spec: WorkflowSpec, used: WorkflowSpec) -> Iterator[Problem]:
    instead = 'Run it with a "workflow" step instead.'
    if used.finally_:
        yield use.problem(f'whose "finally" needs a run of its own. {instead}')
    if used.concurrency and (policy := used.concurrency.policy) != "Queue":
        yield use.problem(f"whose concurrency policy, {policy}, needs a run of its own to cancel. {instead}")
    elif used.concurrency and use.step.concurrency:
        yield use.problem('which has a "concurrency" too. Remove one of them.', "concurrency")
    if used.workspace and not spec.workspace:
        yield use.problem("which needs a workspace. Add workspace: {} to this workflow.")


def _check_undos(use: Use) -> Iterator[Problem]:
    if use.path[0] == "finally":
        yield use.problem('which has undos, and nothing in "finally" can be undone. Move it to "steps".')
    elif holder := next((step for step in (*use.loops, use.step) if step.undo), None):
        yield use.problem(f'which has undos, and both those and that of "{holder.name}" would run. Remove that one.')


def _side_effects(group: Step, used: WorkflowSpec) -> Iterator[str]:
    if group.undo:
        yield 'its "undo" says that it has a side effect'
    for path, step in used.steps_by_path():
        if step.side_effects or step.undo or (step.worker_action and step.worker_action.calls_an_effect):
            yield f'"{path}" has a side effect'
        elif step.callees:
            yield f'"{path}" starts a run, which may have a side effect'
        elif step.wait and step.wait.approvers:
            yield f'"{path}" is an approval, which is given only once'


def _approvals(spec: WorkflowSpec) -> Iterator[tuple[str, str]]:
    """The path and the signal of each."""
    for path, step in spec.steps_by_path():
        if step.wait and step.wait.approvers and step.wait.signal:
            yield path, step.wait.signal

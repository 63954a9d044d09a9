"""What can be wrong with undos and approvals, given the steps around them."""

from collections.abc import Iterator, Mapping

from perdure.core.model.names import is_undo
from perdure.expressions.templates import paths_read
from perdure.primitives.problems import Problem
from perdure.spec.kinds.step import Step
from perdure.spec.resources.workflow import WorkflowSpec
from perdure.spec.validation.expressions import Scope


def check_undo(step: Step, scope: Scope, spec: WorkflowSpec) -> Iterator[Problem]:
    if step.undo is None:
        return
    if scope.finished:
        yield Problem(("undo",), '"finally" runs after the undos, so nothing in it can be undone. Remove "undo".')
    elif step.fail:
        yield Problem(("undo",), 'a "fail" does no work. Put "undo" on the steps that do.')
    elif step.loop and any(map(spec.has_undos_in, step.loop.steps)):
        yield Problem(("undo",), "its steps have undos too, and both would run. Keep the loop's or theirs.")


def check_approval(step: Step, scope: Scope, spec: WorkflowSpec) -> Iterator[Problem]:
    """A run takes each signal once, so an approval needs a name that no other wait has."""
    if not (step.wait and step.wait.approvers and (signal := step.wait.signal)):
        return
    if scope.loops and all(variable in ("params", "run") for variable, *_ in paths_read(signal)):
        fix = f"Give each its own name, such as {signal}-${{{{ index }}}}."
        yield Problem(("wait", "signal"), f"every iteration needs an approval of its own. {fix}")
    elif not scope.loops and sum(bool(each.wait and each.wait.signal == signal) for each in spec.every_step()) > 1:
        yield Problem(("wait", "signal"), f'another step waits for "{signal}" too. Give each approval its own name.')


def check_child(step: Step, spec: WorkflowSpec, workflows: Mapping[str, WorkflowSpec]) -> Iterator[Problem]:
    child = step.workflow and not (step.undo or is_undo(step.name)) and workflows.get(step.workflow.name)
    if child and any(map(child.has_undos_in, child.steps)) and any(map(spec.has_undos_in, spec.steps)):
        why = "once it has succeeded, its own undos never run"
        fix = 'To take its work back when this run fails later, give the step an "undo".'
        yield Problem((), f'step "{step.name}" runs a Workflow with undos, and {why}. {fix}', is_warning=True)

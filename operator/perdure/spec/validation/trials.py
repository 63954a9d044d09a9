"""What can be wrong with the mocks and the expectations of a Test or a Scenario."""

import re
from collections.abc import Iterable, Iterator, Mapping
from typing import Final

from perdure.core.model.harness import is_named_by, within
from perdure.core.model.names import step_path
from perdure.primitives.files import as_file
from perdure.primitives.problems import Problem, suggest
from perdure.primitives.values import Path
from perdure.spec.kinds.step import Step
from perdure.spec.resources.test import TestSpec
from perdure.spec.resources.trial import Mock, RunExpectations, Trial
from perdure.spec.resources.workflow import WorkflowSpec

_TASK_PART: Final = re.compile(r"([\w/-]+)(\[(?:0|[1-9]\d*)\])?")
_OF_AN_ERROR: Final = {"reason": "reason", "exit_code": "exitCode", "response": "response"}


def check_trial(kind: str, spec: Trial, expect: RunExpectations) -> Iterator[Problem]:
    if (spec.workflow is None) == (spec.workflow_spec is None):
        yield Problem((), f'a {kind} needs exactly one of "workflow" and "workflowSpec".')
    if expect.error and expect.phase == "SUCCEEDED":
        yield Problem(("expect", "error"), "a run that succeeds has no error. Add phase: FAILED.")
    seen: set[tuple[str | None, str | None, int | None]] = set()
    for index, mock in enumerate(spec.mocks):
        yield from (problem.under("mocks", index) for problem in _check_mock(mock))
        attempts: Iterable[int | None] = mock.compile().attempt or [None]
        if not seen.isdisjoint(own := {(mock.step, mock.task, attempt) for attempt in attempts}):
            yield Problem(("mocks", index), 'an earlier mock is for the same attempts. Tell them apart with "attempt".')
        seen |= own


def _check_mock(mock: Mock) -> Iterator[Problem]:
    if bool(mock.step) == bool(mock.task):
        yield Problem((), 'a mock needs exactly one of "step" and "task".')
    if mock.error and (mock.output is not None or mock.files):
        yield Problem(("error",), 'an attempt either fails or has a result. Write a mock for each, with its "attempt".')
    for field in (name for field, name in _OF_AN_ERROR.items() if field in mock.model_fields_set and not mock.error):
        yield Problem((field,), f'"{field}" describes a failure. Add "error".')
    for key in (key for key, each in mock.files.items() if not (isinstance(each, str) or as_file(each))):
        yield Problem(("files", key), "a file is a path to upload, or the reference of one that is stored.")


def is_replaced(path: str, mocks: Iterable[Mock]) -> bool:
    """Whether no task of the step ever runs."""
    return any(mock.compile().replaces(path) for mock in mocks)


def steps_within(
    definition: WorkflowSpec, workflows: Mapping[str, WorkflowSpec], scope: str = "", above: tuple[str, ...] = ()
) -> Iterator[tuple[str, Step]]:
    """By path, with those of its children as far as they are known. A recursion is followed once."""
    for path, step in definition.steps_by_path():
        yield within(scope, path), step
        for name in (name for name in step.callees if name in workflows and name not in above):
            yield from steps_within(workflows[name], workflows, within(scope, path), (*above, name))


def check_names(
    spec: Trial, expect: RunExpectations, definition: WorkflowSpec, workflows: Mapping[str, WorkflowSpec]
) -> Iterator[Problem]:
    steps = dict(steps_within(definition, workflows))
    # Any name could be that of a step in a Workflow that is not here.
    is_complete = all(name in workflows for step in steps.values() for name in step.callees)

    def check(where: Path, name: str, *, is_a_task: bool) -> Iterator[Problem]:
        if is_a_task and is_complete and (complaint := why_no_task(name, steps)):
            yield Problem(where, f'there can be no task "{name}": {complaint}')
        elif not is_a_task and is_complete and not any(is_named_by(name, path) for path in steps):
            fix = (
                ' For one iteration, write "task".'
                if "[" in name
                else suggest(name, steps if "." in name else {each.name for each in steps.values()})
            )
            yield Problem(where, f'the workflow has no step "{name}".{fix}')

    for index, mock in enumerate(spec.mocks):
        field, name = ("task", mock.task) if mock.task else ("step", mock.step or "")
        yield from check(("mocks", index, field), name, is_a_task=bool(mock.task))
        named = (
            [steps.get(step_path(name))] if mock.task else [steps[path] for path in steps if is_named_by(name, path)]
        )
        yield from (problem.under("mocks", index) for step in filter(None, named) for problem in _check_fit(mock, step))
    for index, name in enumerate(spec.real if isinstance(spec, TestSpec) else ()):
        if name not in steps and (whole := [f'"{path}"' for path in steps if is_named_by(name, path)]):
            yield Problem(("real", index), f'a step under "real" takes its whole name. Write {" or ".join(whole)}.')
        yield from check(("real", index), name, is_a_task=False)
    for name in expect.steps:
        yield from check(("expect", "steps", name), name, is_a_task="[" in name)
    waits = [step.wait.signal for step in steps.values() if step.wait and step.wait.signal]
    for name in spec.signals if is_complete and not any("${{" in each for each in waits) else ():
        if name not in waits:
            message = f'no step waits for a signal "{name}".{suggest(name, waits)}'
            yield Problem(("signals", name), message, is_warning=not isinstance(spec, TestSpec))


def _check_fit(mock: Mock, step: Step) -> Iterator[Problem]:
    if step.kind == "fail":
        yield Problem((), f'step "{step.name}" is a "fail", which does no work. Mock the steps that its "if" reads.')
    elif mock.compile().attempt not in (None, [1]) and not step.worker_action:
        yield Problem(("attempt",), f'step "{step.name}" has only one attempt, since it runs in the engine.')
    for key in (key for key in mock.files if key not in step.save):
        yield Problem(("files", key), f'step "{step.name}" saves no "{key}".{suggest(key, step.save)}')


def why_no_task(task: str, steps: Mapping[str, Step]) -> str | None:
    """`steps` are by path."""
    path, parts = "", task.split(".")
    for depth, part in enumerate(parts, start=1):
        if not (found := _TASK_PART.fullmatch(part)):
            return "write it like fetch or each[3].charge."
        name, index = found.groups()
        if (step := steps.get(within(path, name))) is None:
            if any(other.name == name for other in steps.values()):
                return f'"{name}" is at another place. Write step: {name}, or name its loop, as in each[3].charge.'
            beside = (other.name for at, other in steps.items() if at == within(path, other.name))
            return f'there is no step "{name}" at that place.{suggest(name, beside)}'
        if step.uses and depth < len(parts):
            if index in ("[0]", "[1]"):
                return f"the first try of a group has no number, and the next is {name}[2]."
        elif bool(index) != (depth < len(parts) and not step.callees) or (index and not step.loop):
            return "each loop around a step takes its iteration, as in each[3].charge."
        path = within(path, name)
    return None

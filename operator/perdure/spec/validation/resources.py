"""The one way from a resource's raw `spec` to a model that may be trusted. The CLI and the operator both take it."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Generic, TypeVar

from perdure.core.model import params
from perdure.primitives.problems import InvalidError, Problem, errors
from perdure.primitives.values import Json
from perdure.spec.resources.pool import WorkerPoolSpec
from perdure.spec.resources.run import RunSpec
from perdure.spec.resources.scenario import ScenarioSpec
from perdure.spec.resources.test import TestSpec
from perdure.spec.resources.workflow import WorkflowSpec
from perdure.spec.validation import shapes
from perdure.spec.validation.groups import check_cluster_workflow
from perdure.spec.validation.pools import check_pool, check_pool_name
from perdure.spec.validation.scenarios import check_aim, check_scenario
from perdure.spec.validation.trials import check_names, check_trial
from perdure.spec.validation.workflows import check_workflow

_S = TypeVar("_S")


@dataclass(frozen=True, slots=True)
class Checked(Generic[_S]):
    _spec: _S | None
    problems: list[Problem]

    def valid(self) -> _S:
        if self._spec is None or errors(self.problems):
            raise InvalidError(errors(self.problems))
        return self._spec


async def validate_workflow(raw: Json) -> Checked[WorkflowSpec]:
    spec, misshapen = shapes.read(WorkflowSpec, raw)
    return Checked(spec, _merge(misshapen, await check_workflow(spec) if spec else []))


async def validate_cluster_workflow(raw: Json) -> Checked[WorkflowSpec]:
    spec, misshapen = shapes.read(WorkflowSpec, raw)
    return Checked(
        spec, _merge(misshapen, [*await check_workflow(spec), *check_cluster_workflow(spec)] if spec else [])
    )


async def validate_run(raw: Json) -> Checked[RunSpec]:
    spec, misshapen = shapes.read(RunSpec, raw)
    found = []
    if spec and len(spec.model_fields_set & {"workflow", "workflow_spec", "resume"}) != 1:
        found.append(Problem((), 'a Run needs exactly one of "workflow", "workflowSpec" and "resume".'))
    found += await _check_inline(spec.workflow_spec) if spec else []
    return Checked(spec, _merge(misshapen, found))


async def validate_scenario(raw: Json) -> Checked[ScenarioSpec]:
    """On its own. How it fits its workflow is for `fit` to say."""
    spec, misshapen = shapes.read(ScenarioSpec, raw)
    found = list(check_scenario(spec)) if spec else []
    found += await _check_inline(spec.workflow_spec) if spec else []
    return Checked(spec, _merge(misshapen, found))


async def validate_test(raw: Json) -> Checked[TestSpec]:
    spec, misshapen = shapes.read(TestSpec, raw)
    found = list(check_trial("Test", spec, spec.expect)) if spec else []
    found += await _check_inline(spec.workflow_spec) if spec else []
    return Checked(spec, _merge(misshapen, found))


async def _check_inline(spec: WorkflowSpec | None) -> list[Problem]:
    found = await check_workflow(spec) if spec else []
    if spec and spec.triggers:
        found.append(
            Problem(("triggers",), "only a Workflow's triggers start runs. These do nothing.", is_warning=True)
        )
    return [problem.under("workflowSpec") for problem in found]


def validate_pool(name: str, raw: Json) -> Checked[WorkerPoolSpec]:
    spec, misshapen = shapes.read(WorkerPoolSpec, raw)
    return Checked(spec, [*check_pool_name(name), *_merge(misshapen, list(check_pool(spec)) if spec else [])])


def check_fit(
    spec: ScenarioSpec | TestSpec,
    definition: WorkflowSpec,
    pools: Mapping[str, WorkerPoolSpec],
    workflows: Mapping[str, WorkflowSpec] = {},
) -> list[Problem]:
    """What is wrong with a Scenario or a Test, given its workflow and those pools and children that are known."""
    paths = {("params", name) for name in paths_among(spec.params, definition)}
    problems = [problem for problem in check_arguments(definition, spec.params) if problem.path not in paths]
    problems += check_names(spec, spec.expect, definition, workflows)
    return [*problems, *(check_aim(spec, definition, pools) if isinstance(spec, ScenarioSpec) else ())]


def paths_among(given: Mapping[str, Json], definition: WorkflowSpec) -> dict[str, str]:
    """The parameters that are files, and that the command has yet to upload."""
    files = (name for name, param in definition.params.items() if param.type == "file")
    return {name: given[name] for name in files if isinstance(given.get(name), str)}


def check_arguments(definition: WorkflowSpec, given: dict[str, Json]) -> list[Problem]:
    """What is wrong with a Run's parameters."""
    try:
        params.bind(definition.parameters, given)
    except InvalidError as error:
        return list(error.problems)
    return []


def _merge(misshapen: list[Problem], found: list[Problem]) -> list[Problem]:
    """Leave out complaints about a part that had to be read around a fault, since the fault may be their cause."""
    damaged = {problem.path[:length] for problem in misshapen for length in range(len(problem.path) + 1)}
    return misshapen + [problem for problem in found if problem.path not in damaged]

"""Which run the files and options of `perdure run` mean."""

from dataclasses import dataclass
from pathlib import Path

from perdure.cli import terminal
from perdure.cli.errors import BadInputError
from perdure.core.model.harness import Harness
from perdure.core.model.plan import Plan
from perdure.primitives.problems import InvalidError, suggest
from perdure.spec import manifests
from perdure.spec.kinds.uses import Reference
from perdure.spec.manifests import Manifests
from perdure.spec.resources.run import RunSpec
from perdure.spec.resources.scenario import ScenarioSpec
from perdure.spec.resources.test import TestSpec
from perdure.spec.resources.workflow import WorkflowSpec


@dataclass(frozen=True, slots=True)
class Request:
    files: list[Path]
    params: list[str]
    name: str | None
    workflow: str | None
    heartbeat: str
    namespace: str


async def load(files: list[Path], namespace: str | None, *, may_use_others: bool = False) -> Manifests:
    found = await manifests.load(files, namespace, to_run=True, may_use_others=may_use_others)
    for finding in found.findings:
        terminal.note(str(finding))
    if not found.are_valid:
        raise BadInputError
    return found


def choose(found: Manifests, request: Request) -> tuple[str, RunSpec]:
    """The new run's name, and the Run that is in the files or that the options amount to."""
    if request.workflow or not found.runs:
        workflow = request.workflow or only_workflow(found)
        definition(found, workflow)
        return request.name or manifests.fresh_name(workflow), RunSpec(workflow=workflow)
    if request.name in found.runs:
        return request.name, found.runs[request.name]
    if len(found.runs) > 1:
        raise BadInputError(f"there are several Runs. Pick one with --name: {', '.join(found.runs)}")
    [(name, run)] = found.runs.items()
    return request.name or name, run


def definition(found: Manifests, workflow: str) -> WorkflowSpec:
    if workflow not in found.workflows:
        fix = suggest(workflow, found.workflows) or " Add its file to the command."
        raise BadInputError(f'the files have no Workflow "{workflow}".{fix}')
    return found.workflows[workflow]


def check_references(found: Manifests, plan: Plan, harness: Harness | None = None) -> None:
    from perdure.engine.errors import NotFoundError
    from perdure.local import checks

    try:
        checks.check_run(found, plan, harness)
    except (InvalidError, NotFoundError) as error:
        raise BadInputError(str(error)) from None
    for account in checks.named_accounts(found, plan, harness):
        how = "so its steps get an empty $KUBECONFIG. Your other credentials, such as a cloud's, are within their reach"
        terminal.note(f'note: this machine has no ServiceAccount "{account}", {how}')


def check_trial(found: Manifests, name: str, spec: ScenarioSpec | TestSpec) -> None:
    """That its run could begin on this machine."""
    from perdure.api.trials import new_trial_run

    new_run = new_trial_run(name, spec, spec.workflow_spec or definition(found, spec.workflow or ""), is_local=True)
    check_references(found, new_run.compiled.plan, new_run.harness)


def only_workflow(found: Manifests) -> str:
    if found.cluster_workflows and not found.workflows:
        name = next(iter(found.cluster_workflows))
        fix = f"Add a Workflow with a step that has uses: {{name: {name}, cluster: true}}"
        raise BadInputError(f'"{name}" is a ClusterWorkflow, which other Workflows inline and no Run names. {fix}')
    if not found.workflows:
        raise BadInputError("there is no Workflow or Run in the files")
    used = {each for spec in found.workflows.values() for each in spec.used}
    if len(outermost := [name for name in found.workflows if Reference(name) not in used]) > 1:
        raise BadInputError(f"there are several Workflows. Pick one with --workflow: {', '.join(found.workflows)}")
    return outermost[0]

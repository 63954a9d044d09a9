"""`perdure run`: which run the files and options mean, and seeing it through on this machine."""

import asyncio
import contextlib
import secrets
from dataclasses import dataclass
from pathlib import Path
from typing import Final

from perdure.app.local import Local, RunBusyError, open_local
from perdure.app.settings import parse_heartbeat
from perdure.cli import following, parameters, terminal
from perdure.cli.client import Api, named
from perdure.cli.errors import BadInputError, CommandError
from perdure.cli.options import Format
from perdure.core.statuses import ENDED
from perdure.core.views import EventView, Page, RunDetail
from perdure.local.references import References
from perdure.spec import manifests, params
from perdure.spec.manifests import Manifests
from perdure.spec.problems import suggest
from perdure.spec.resources import WorkflowSpec
from perdure.spec.sandbox import Sandbox
from perdure.spec.values import Json

_PREFIX_CHARACTERS: Final = 57


@dataclass(frozen=True, slots=True)
class Request:
    files: list[Path]
    params: list[str]
    name: str | None
    workflow: str | None
    heartbeat: str
    namespace: str


@dataclass(frozen=True, slots=True)
class _Choice:
    name: str
    workflow: str | None
    definition: WorkflowSpec
    arguments: dict[str, Json]
    is_cancelled: bool = False


async def run(request: Request, output: Format) -> None:
    try:
        heartbeat = parse_heartbeat(request.heartbeat)
    except ValueError as error:
        raise BadInputError(f"--heartbeat {error}") from None
    if request.name is not None and (complaint := manifests.check_name(request.name)):
        raise BadInputError(complaint)
    named("namespace", request.namespace)
    async with contextlib.aclosing(Sandbox()) as sandbox:
        found = await manifests.load(request.files, sandbox, check_params=False)
        for finding in found.findings:
            terminal.note(str(finding))
        if not found.are_valid:
            raise BadInputError
        choice = _choose(found, request)
        steps = [step.inheriting(choice.definition.defaults) for step in choice.definition.steps]
        if any(step.image or step.pod.model_fields_set for step in steps):
            terminal.note('note: steps run as processes on this machine, so "image" and "pod" are ignored')
        async with open_local(sandbox, heartbeat) as local:
            try:
                await _see_through(local, request, choice, References(found.others), output)
            except RunBusyError as error:
                raise CommandError(f'cannot drive run "{choice.name}": {error}') from None


def _choose(found: Manifests, request: Request) -> _Choice:
    runs = {name: run for name, run in found.runs.items() if request.workflow in (None, run.workflow)}
    if request.name in runs:
        runs = {request.name: runs[request.name]}
    if len(runs) > 1 and not request.workflow:
        raise BadInputError(f"there are several Runs. Pick one with --name: {', '.join(runs)}")
    name, run = next(iter(runs.items())) if runs and not request.workflow else (None, None)
    workflow = run.workflow if run else request.workflow or _only_workflow(found)
    definition = (run and run.workflow_spec) or found.workflows.get(workflow or "")
    if definition is None:
        fix = suggest(workflow or "", found.workflows) or " Add its file to the command."
        raise BadInputError(f'the files have no Workflow "{workflow}".{fix}')
    name = request.name or name or f"{str(workflow)[:_PREFIX_CHARACTERS].rstrip('-.')}-{secrets.token_hex(3)[:5]}"
    arguments = parameters.read(request.params, definition.params, run.params if run else {})
    return _Choice(name, workflow, definition, arguments, bool(run and run.cancel))


def _only_workflow(found: Manifests) -> str:
    if not found.workflows:
        raise BadInputError("there is no Workflow or Run in the files")
    if len(found.workflows) > 1:
        raise BadInputError(f"there are several Workflows. Pick one with --workflow: {', '.join(found.workflows)}")
    return next(iter(found.workflows))


async def _see_through(local: Local, request: Request, choice: _Choice, references: References, output: Format) -> None:
    api = Api(local.http, request.namespace)
    uid, is_new = await local.begin(
        api.namespace,
        choice.name,
        may_exist=request.name is not None,
        workflow=choice.workflow,
        definition=choice.definition,
        arguments=choice.arguments,
        files=request.files,
    )
    run = await api.run(uid)
    if not is_new:
        await _check_it_is_the_same(api, run, choice)
    if run.phase not in ENDED:
        if choice.is_cancelled:
            await api.send("POST", f"runs/{uid}/cancel")
        try:
            async with local.driving(uid, references):
                await following.follow(api, run, from_the_start=is_new)
        except asyncio.CancelledError:
            terminal.note(f"interrupted. To continue, run the same command with --name {run.name}")
            raise
    await following.conclude(api, uid, output)


async def _check_it_is_the_same(api: Api, run: RunDetail, choice: _Choice) -> None:
    if (run.workflow, run.params) != (choice.workflow, params.bind(choice.definition.params, choice.arguments)):
        what = "another workflow" if run.workflow != choice.workflow else "other parameters"
        raise BadInputError(f'run "{run.name}" exists with {what}. Give a new run a new --name')
    [created] = (await api.get(Page[EventView], f"runs/{run.uid}/journal", {"limit": 1})).items
    if run.phase in ENDED:
        terminal.note(f'run "{run.name}" has already ended, so nothing is run. Give a new run a new --name')
    elif created.data["definition"] != choice.definition.written():
        terminal.note(f'continuing run "{run.name}" with the definition it began with. The file has changed since')
    else:
        terminal.note(f'continuing run "{run.name}"')

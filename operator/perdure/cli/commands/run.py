"""`perdure run`, and all else that drives a run on this machine: a resume, or a run whose command was interrupted."""

import asyncio
import contextlib
import os
from collections.abc import AsyncIterator
from pathlib import Path

from perdure.app.local import Local, Origin, RunBusyError, open_local
from perdure.cli import follow, parameters, selection, terminal
from perdure.cli.client import Api, named
from perdure.cli.errors import BadInputError, CommandError
from perdure.cli.options import Format
from perdure.cli.selection import Request
from perdure.compiler import compile_workflow
from perdure.core.model import params
from perdure.core.model.plan import CompiledWorkflow
from perdure.core.model.statuses import ENDED
from perdure.core.views import EventView, Page, RunDetail
from perdure.engine.errors import ConflictError, NotFoundError
from perdure.engine.ports import NewRun, Tenant
from perdure.engine.runs.resume import name_of_resumed_run
from perdure.local.references import References
from perdure.primitives import identifiers
from perdure.primitives.problems import InvalidError
from perdure.spec import linking, manifests
from perdure.spec.kinds.step import Step
from perdure.spec.kinds.uses import Reference
from perdure.spec.manifests import Manifests
from perdure.spec.resources.pool import WorkerPoolSpec
from perdure.spec.resources.run import RunSpec


async def run(request: Request, output: Format) -> None:
    heartbeat = parameters.read_heartbeat(request.heartbeat)
    if request.name is not None and (complaint := identifiers.check_object_name(request.name)):
        raise BadInputError(complaint)
    namespace = named("namespace", request.namespace)
    origin = Origin.here(request.files)
    found = await selection.load(request.files, namespace)
    name, spec = selection.choose(found, request)
    if spec.resume:
        if request.params:
            raise BadInputError('a Run with "resume" keeps its parameters. To change one, set it in its "params"')
        async with _opened(heartbeat) as local:
            await _resume(local, namespace, name, spec, found, origin.files, output)
        return
    definition = spec.workflow_spec or selection.definition(found, spec.workflow or "")
    compiled, declared = compile_workflow(definition), definition.parameters
    selection.check_references(found, compiled.plan)
    places: list[Step | WorkerPoolSpec] = [
        *definition.every_step(),
        *(found.pools[name] for name in definition.pools()),
    ]
    if any(each.image or each.pod.model_fields_set for each in places):
        terminal.note('note: steps run as processes on this machine, so "image" and "pod" are ignored')
    async with _opened(heartbeat) as local:
        api, earlier = Api(local.http, namespace), request.name and await local.find(namespace, name)
        # A run that is continued need not be told its parameters again.
        stored = (await api.run(earlier)).params if earlier else {}
        base = {name: value for name, value in stored.items() if name in declared} | spec.params
        arguments = await parameters.read(api, request.params, declared, base)
        written_as = next((key for key, each in found.runs.items() if each is spec), "")
        new_run = NewRun(spec.workflow, compiled, arguments, labels=found.labels_of(spec.workflow, written_as))
        uid, is_new = await local.begin(namespace, name, new_run, origin, may_exist=request.name is not None)
        if not is_new:
            await _check_it_is_the_same(api, await api.run(uid), new_run)
        await _drive(local, api, uid, spec, found, is_new=is_new)
        await follow.print_result(api, uid, output)


async def resume(old: RunDetail, spec: RunSpec, output: Format) -> None:
    assert spec.resume
    async with _opened() as local:
        name = name_of_resumed_run(old.name, spec.resume.compile(), spec.params)
        await _resume(local, old.namespace, name, spec, Manifests(), [], output)


async def continue_run(run: RunDetail, output: Format) -> None:
    """Drive a run that was interrupted."""
    terminal.note(f'continuing run "{run.name}" as it began')
    async with _opened() as local:
        api, found = Api(local.http, run.namespace), await _load_origin(await local.origin_of(run.uid), run.namespace)
        await _drive(local, api, run.uid, RunSpec(), found, is_new=False)
        await follow.print_result(api, run.uid, output)


async def drive_to_its_end(run: RunDetail) -> None:
    """A run that was interrupted has nobody to end it, so this command drives it for that long."""
    async with _opened() as local:
        with contextlib.suppress(RunBusyError):
            found = await _load_origin(await local.origin_of(run.uid), run.namespace)
            # It must end although its files are gone.
            found.pools = dict.fromkeys((await local.first_event(run.uid)).plan.pools(), WorkerPoolSpec()) | found.pools
            await _drive(local, Api(local.http, run.namespace), run.uid, RunSpec(), found, is_new=False)


@contextlib.asynccontextmanager
async def _opened(heartbeat: float = 3) -> AsyncIterator[Local]:
    try:
        async with open_local(heartbeat) as local:
            yield local
    except RunBusyError as error:
        raise CommandError(f"cannot drive the run: {error}") from None
    except ConflictError as error:
        raise CommandError(str(error)) from None
    except (InvalidError, NotFoundError) as error:
        raise BadInputError(str(error)) from None


async def _resume(
    local: Local,
    namespace: str,
    name: str,
    spec: RunSpec,
    given: Manifests,
    files: list[Path],
    output: Format,
) -> None:
    """In the directory of the run that is resumed, with its files and those that were given."""
    assert spec.resume
    api = Api(local.http, namespace)
    old = await api.run(spec.resume.run)
    origin = await local.origin_of(old.uid)
    found = await _load_origin(origin, namespace)
    found.others += given.others
    found.pools |= given.pools
    found.workflows |= given.workflows

    async def latest(_: Tenant, workflow: str) -> CompiledWorkflow:
        spec = given.workflows.get(workflow) or selection.definition(
            await selection.load(origin.files, namespace), workflow
        )
        library = linking.among(found.library | given.library)
        return compile_workflow(await linking.link(spec, library, Reference(workflow)))

    uid, is_new = await local.find(namespace, name), False
    if uid is None or (await api.run(uid)).resumes != old.uid:
        new_run = await local.new_resumed_run(namespace, spec.resume, spec.params, latest)
        selection.check_references(found, new_run.compiled.plan, new_run.harness)
        origin = Origin(files=list(dict.fromkeys([*origin.files, *files])), directory=origin.directory)
        uid, is_new = await local.begin(namespace, name, new_run, origin, may_exist=False)
    elif (await api.run(uid)).finished_at:
        raise CommandError(f'run "{old.name}" was already resumed, as run "{name}"')
    await _drive(local, api, uid, spec, found, is_new=is_new)
    await follow.print_result(api, uid, output)


async def _load_origin(origin: Origin, namespace: str) -> Manifests:
    """Whatever is wrong with the files by now, what the run refers to is wanted if it can be read from them."""
    try:
        os.chdir(origin.directory)
    except OSError as error:
        terminal.note(f"note: staying in this directory, because {origin.directory}: {error.strerror}")
    return await manifests.load(origin.files, namespace)


async def _drive(local: Local, api: Api, uid: str, spec: RunSpec, found: Manifests, *, is_new: bool) -> None:
    if (run := await api.run(uid)).phase in ENDED:
        return
    if spec.cancel:
        await api.post(f"runs/{uid}/cancel")
    elif spec.paused and is_new:
        await api.post(f"runs/{uid}/pause")
    try:
        async with local.driving(uid, References.among(found), spec.signals):
            await follow.follow(api, run, from_the_start=is_new)
    except asyncio.CancelledError:
        if (run := await api.run(uid)).finished_at:
            terminal.note(f"interrupted. The run has ended as {run.phase}: {run.error}".removesuffix(": None"))
        else:
            terminal.note(
                f"interrupted. To continue, run the same command{'' if run.resumes else f' with --name {run.name}'}"
            )
        raise


async def _check_it_is_the_same(api: Api, run: RunDetail, new_run: NewRun) -> None:
    if (run.workflow, run.params) != (new_run.workflow, params.bind(new_run.compiled.plan.params, new_run.arguments)):
        what = "another workflow" if run.workflow != new_run.workflow else "other parameters"
        raise BadInputError(f'run "{run.name}" exists with {what}. Give a new run a new --name')
    [created] = (await api.get(Page[EventView], f"runs/{run.uid}/journal", limit=1)).items
    if run.phase in ENDED:
        terminal.note(f'run "{run.name}" has already ended, so nothing is run. Give a new run a new --name')
    elif created.data["definition"] != new_run.compiled.definition:
        terminal.note(f'continuing run "{run.name}" with the definition it began with. The file has changed since')
    else:
        terminal.note(f'continuing run "{run.name}"')

"""Workflows and new runs for `perdure ui --local`, which drives the runs that it starts for as long as it lasts.

A laptop has no Workflow objects. Each name stands for the files of its latest run as they are now. A run that was read
from standard input has no files, so there it stands for the run's own copy.
"""

import asyncio
import contextlib
from typing import Final, Self

import structlog

from perdure.api.ports import RunRequest, compiled_workflows
from perdure.app.local import Local, Origin, open_local
from perdure.compiler import compile_workflow
from perdure.core.views import Page, WorkflowBrief
from perdure.engine.errors import NotFoundError
from perdure.engine.ports import NewRun, Tenant
from perdure.local import checks
from perdure.local.cluster import LocalCluster
from perdure.local.references import References
from perdure.primitives.problems import InvalidError, Problem
from perdure.spec import linking, manifests
from perdure.spec.manifests import Manifests
from perdure.spec.resources.workflow import WorkflowSpec
from perdure.store import runs

_POLL_SECONDS: Final = 0.5
_log = structlog.get_logger("perdure")


class LocalCatalog(LocalCluster):
    def __init__(self, local: Local) -> None:
        super().__init__(local.secret)
        self._local = local
        self._db = local.engine.db
        self._driving: set[asyncio.Task[None]] = set()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        for task in self._driving:
            task.cancel()
        await asyncio.gather(*self._driving, return_exceptions=True)

    async def workflows(self, tenant: Tenant, cursor: str | None, limit: int) -> Page[WorkflowBrief]:
        names = await runs.workflows(self._db, tenant.uid, after=cursor or "", limit=limit + 1)
        items = [WorkflowBrief(name=name, problem=None) for name in names[:limit]]
        return Page(items=items, next=items[-1].name if len(names) > limit else None)

    async def workflow(self, tenant: Tenant, name: str, like: str | None = None) -> WorkflowSpec:
        uid = like or await self._latest_of(tenant, name)
        if not (origin := await self._local.origin_of(uid)).files:
            own_copy = WorkflowSpec.model_validate((await self._local.first_event(uid)).definition)
            return await linking.link(own_copy, linking.among({}))
        (found := await self._load(origin, tenant)).check()
        if name not in found.workflows:
            files = " or ".join(map(str, origin.files))
            raise InvalidError([Problem((), f'{files} no longer has the Workflow "{name}". Put it back there.')])
        return found.workflows[name]

    async def create_run(self, tenant: Tenant, request: RunRequest) -> str:
        spec, like, key = request.spec, request.like, request.key
        local, latest = self._local, compiled_workflows(self, like)
        origin = await local.origin_of(like or await self._latest_of(tenant, spec.workflow or ""))
        if spec.resume and spec.resume.latest and not origin.files:
            raise InvalidError([Problem((), "the run was read from standard input, so there is no latest to take.")])
        found = await self._load(origin, tenant)
        if spec.resume:
            new_run = await local.new_resumed_run(tenant.name, spec.resume, spec.params, latest)
        else:
            inline = spec.workflow_spec and await linking.link(spec.workflow_spec, linking.among(found.library))
            compiled = compile_workflow(inline or await self.workflow(tenant, spec.workflow or "", like))
            new_run = NewRun(
                spec.workflow,
                compiled,
                spec.params,
                cause=request.cause,
                origin_key=key and tenant.request_key(key),
                labels=request.labels,
            )
        checks.check_run(found, new_run.compiled.plan)
        name = request.name or manifests.fresh_name(spec.workflow or "run")
        uid, _ = await local.begin(tenant.name, name, new_run, origin, may_exist=False)
        self._driving.add(task := asyncio.create_task(self._drive(uid, origin, References.among(found))))
        task.add_done_callback(self._driving.discard)
        return uid

    async def _latest_of(self, tenant: Tenant, workflow: str) -> str:
        for run in (await runs.page(self._db, tenant.uid, phase=None, workflow=workflow, before=None, limit=1)).items:
            return run.uid
        raise NotFoundError(f'no Workflow "{workflow}" has been run on this machine. Start it with `perdure run FILE`')

    async def _load(self, origin: Origin, tenant: Tenant) -> Manifests:
        return await manifests.load(origin.files, tenant.name, to_run=True)

    async def _drive(self, uid: str, origin: Origin, references: References) -> None:
        directory = origin.directory if origin.directory.is_dir() else None
        try:
            async with contextlib.AsyncExitStack() as stack:
                driver = await stack.enter_async_context(open_local())
                await stack.enter_async_context(driver.driving(uid, references, directory=directory))
                while (run := await runs.view(self._db, uid)) and not run.finished_at:  # noqa: ASYNC110
                    await asyncio.sleep(_POLL_SECONDS)
        except (ConnectionError, asyncio.CancelledError) as error:
            _log.warning("a run was interrupted. `perdure status` tells how to continue it", run=uid, error=str(error))

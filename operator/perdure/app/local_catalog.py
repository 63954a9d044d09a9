"""Workflows and new runs for a command such as `perdure ui --local`, which drives the runs that it starts.

A laptop has no Workflow objects. Each name stands for the files of its latest run as they are now. A run that was read
from standard input has no files, so there it stands for the run's own copy.
"""

import asyncio
import contextlib
from typing import Final, Self

import structlog

from perdure.api.ports import RunRequest, compiled_workflows
from perdure.api.trials import new_trial_run
from perdure.app.local import Local, Origin, RunBusyError, open_local
from perdure.compiler import compile_workflow
from perdure.core.model.statuses import ScenarioPhase
from perdure.core.search import Search
from perdure.core.views import Page, RunView, WorkflowBrief
from perdure.engine.errors import NotFoundError
from perdure.engine.ports import NewRun, Tenant
from perdure.local import checks
from perdure.local.cluster import LocalCluster
from perdure.local.references import References
from perdure.primitives import identifiers
from perdure.primitives.problems import InvalidError, Problem
from perdure.spec import linking, manifests
from perdure.spec.manifests import Manifests
from perdure.spec.resources.run import RunSpec
from perdure.spec.resources.scenario import ScenarioSpec
from perdure.spec.resources.workflow import WorkflowSpec
from perdure.store import runs
from perdure.store.chaos import verdicts

_POLL_SECONDS: Final = 0.2
# Each has an engine with connections of its own.
_MAX_DRIVERS: Final = 12
_log = structlog.get_logger("perdure")


class LocalCatalog(LocalCluster):
    def __init__(self, local: Local) -> None:
        super().__init__(local.secret)
        self._local = local
        self._db = local.engine.db
        self._driving: set[asyncio.Task[None]] = set()
        self._turns = asyncio.Semaphore(_MAX_DRIVERS)

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, failure: type[BaseException] | None, *_: object) -> None:
        for task in self._driving if failure else ():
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
        spec, like = request.spec, request.like
        local, latest = self._local, compiled_workflows(self, like)
        origin = await local.origin_of(like or await self._latest_of(tenant, spec.workflow or ""))
        if spec.resume and spec.resume.latest and not origin.files:
            raise InvalidError([Problem((), "the run was read from standard input, so there is no latest to take.")])
        found = await self._load(origin, tenant)
        if spec.resume:
            new_run = await local.new_resumed_run(tenant.name, spec.resume, spec.params, latest)
        else:
            compiled = compile_workflow(await self._definition(tenant, spec, found, like))
            new_run = request.new_run(tenant, compiled, found.labels_of(spec.workflow))
        of_its_tick = request.trigger_kind and identifiers.suffixed(spec.workflow or "", request.key or "")
        name = request.name or of_its_tick or manifests.fresh_name(spec.workflow or "run")
        return await self._begin(tenant, name, new_run, origin, found)

    async def create_scenario(
        self, tenant: Tenant, spec: ScenarioSpec, prefix: str, key: str | None, fingerprint: str, like: str | None
    ) -> str:
        origin = await self._local.origin_of(like or await self._latest_of(tenant, spec.workflow or ""))
        found = await self._load(origin, tenant)
        new_run = new_trial_run(prefix, spec, await self._definition(tenant, spec.run(), found, like), is_local=True)
        return await self._begin(tenant, manifests.fresh_name(prefix), new_run, origin, found)

    async def continue_run(self, uid: str) -> None:
        """Drive one that was interrupted, unless another command does."""
        origin = await self._local.origin_of(uid)
        self._drive_meanwhile(uid, origin, await self._load(origin, Tenant(*await runs.namespace_of(self._db, uid))))

    async def _definition(self, tenant: Tenant, spec: RunSpec, found: Manifests, like: str | None) -> WorkflowSpec:
        inline = spec.workflow_spec and await linking.link(spec.workflow_spec, linking.among(found.library))
        return inline or await self.workflow(tenant, spec.workflow or "", like)

    async def _begin(self, tenant: Tenant, name: str, new_run: NewRun, origin: Origin, found: Manifests) -> str:
        checks.check_run(found, new_run.compiled.plan, new_run.harness)
        uid, _ = await self._local.begin(tenant.name, name, new_run, origin, may_exist=False)
        self._drive_meanwhile(uid, origin, found)
        return uid

    def _drive_meanwhile(self, uid: str, origin: Origin, found: Manifests) -> None:
        self._driving.add(task := asyncio.create_task(self._drive(uid, origin, References.among(found))))
        task.add_done_callback(self._driving.discard)

    async def _latest_of(self, tenant: Tenant, workflow: str) -> str:
        for run in (await runs.page(self._db, [tenant.uid], Search(workflow=workflow), before=None, limit=1)).items:
            return run.uid
        raise NotFoundError(f'no Workflow "{workflow}" has been run on this machine. Start it with `perdure run FILE`')

    async def _load(self, origin: Origin, tenant: Tenant) -> Manifests:
        return await manifests.load(origin.files, tenant.name, to_run=True)

    async def _drive(self, uid: str, origin: Origin, references: References) -> None:
        directory = origin.directory if origin.directory.is_dir() else None
        created = await self._local.first_event(uid)
        try:
            async with contextlib.AsyncExitStack() as turn, contextlib.AsyncExitStack() as stack:
                await turn.enter_async_context(self._turns)
                driver = await stack.enter_async_context(open_local())
                await stack.enter_async_context(driver.driving(uid, references, directory=directory))
                while (run := await runs.view(self._db, uid)) and not await self._is_over(run):
                    # It may wait for days, and perhaps for one of the runs behind it.
                    if run.is_paused or "for signal" in (run.message or ""):
                        await turn.aclose()
                    await asyncio.sleep(_POLL_SECONDS)
        except RunBusyError:
            return
        except (ConnectionError, InvalidError, asyncio.CancelledError) as error:
            why = f" ({error})" * bool(str(error))
            _log.warning(f'run "{created.name}" was interrupted{why}. `perdure status` tells how to continue it')

    async def _is_over(self, run: RunView) -> bool:
        verdict = await verdicts.of_run(self._db, run.uid) if run.scenario else None
        return verdict.phase is not ScenarioPhase.RUNNING if verdict else run.finished_at is not None

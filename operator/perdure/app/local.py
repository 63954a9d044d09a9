"""Local mode, wired together for one command. That drives one run and its children, and its workers end with it."""

import asyncio
import contextlib
import hashlib
import secrets
import shutil
import socket
import uuid
from collections.abc import AsyncIterator, Callable, Collection, Iterable, Mapping
from pathlib import Path
from typing import BinaryIO, Final, Self

import httpx
import structlog
from fastapi import FastAPI

from perdure.api import server
from perdure.api.access import Backend
from perdure.api.ports import Catalog, compiled_workflows
from perdure.app import local_engine, logging
from perdure.app.local_engine import EngineProcess, Setup
from perdure.app.settings import CliSettings
from perdure.chaos.controller import FaultController
from perdure.chaos.evaluator import ScenarioEvaluator
from perdure.core.model.events import RunCreated
from perdure.core.model.records import Record
from perdure.engine.controller import Controller, running
from perdure.engine.controllers.child_runs import ChildRunController
from perdure.engine.controllers.concurrency import ConcurrencyController
from perdure.engine.controllers.dispatcher import Dispatcher
from perdure.engine.controllers.file_cleaner import FileCleaner
from perdure.engine.controllers.journal_cleaner import JournalCleaner
from perdure.engine.controllers.rate_limits import RateLimiter
from perdure.engine.engine import Engine
from perdure.engine.errors import NotOursError
from perdure.engine.ports import NewRun, WorkflowSource
from perdure.engine.runs.resume import new_resumed_run
from perdure.local import locks, postgres
from perdure.local.cluster import LocalCluster, LocalRunFactory, tenant, user
from perdure.local.home import Home, LocalError
from perdure.local.injector import LocalInjector
from perdure.local.launcher import ProcessLauncher
from perdure.local.pools import LocalPools
from perdure.local.processes import Processes
from perdure.local.references import References
from perdure.local.time_skipper import TimeSkipper
from perdure.local.workspaces import LocalWorkspaces
from perdure.primitives.values import Json
from perdure.spec.resources.run import Resume
from perdure.store import journal, retention, runs
from perdure.store.database import BadAddressError, UnavailableError
from perdure.store.dispatch import child_requests, workers
from perdure.store.dispatch.launches import Caps
from perdure.store.retention import Lifetimes

_MAX_WORKERS: Final = 64
# The workers of a command that was killed need a moment to end their steps.
_LOCK_SECONDS: Final = 3
# How often a controller polls when the commits that would wake it are made in another process.
_CROSS_PROCESS_POLL_SECONDS: Final = 0.05
_log = structlog.get_logger("perdure")


class RunBusyError(Exception):
    """Another command is driving the run."""


class Origin(Record):
    """Where a local run was started from. A retry uses the same files and directory."""

    files: list[Path]
    directory: Path

    @classmethod
    def here(cls, files: Iterable[Path]) -> Self:
        return cls(files=[file.absolute() for file in files if str(file) != "-"], directory=Path.cwd())


class Local:
    def __init__(self, engine: Engine, home: Home, setup: Setup) -> None:
        self.engine = engine
        self._setup = setup
        self._home = home
        self._cluster = LocalCluster(setup.secret)
        self._address: str | None = None
        self.secret = setup.secret
        self._app = server.api(Backend(engine, self._cluster, self._cluster))
        self.http = self._client_of(self._app)

    def client_with(self, catalog: Catalog) -> httpx.AsyncClient:
        """Like `http`, for an API that can also start runs."""
        return self._client_of(server.api(Backend(self.engine, self._cluster, catalog)))

    def _client_of(self, app: FastAPI) -> httpx.AsyncClient:
        headers = {"X-Perdure-Token": self.secret}
        return httpx.AsyncClient(transport=httpx.ASGITransport(app), base_url="http://local", headers=headers)

    async def find(self, namespace: str, run: str) -> str | None:
        return await runs.resolve(self.engine.db, tenant(namespace).uid, run)

    async def origin_of(self, uid: str) -> Origin:
        return Origin.model_validate(await runs.origin(self.engine.db, uid))

    async def first_event(self, uid: str) -> RunCreated:
        return await journal.event_at(self.engine.db, uid, 1, RunCreated)

    async def new_resumed_run(
        self, namespace: str, resume: Resume, given: dict[str, Json], latest: WorkflowSource
    ) -> NewRun:
        return await new_resumed_run(self.engine.db, tenant(namespace), resume.compile(user()), given, latest)

    async def begin(
        self, namespace: str, name: str, new_run: NewRun, origin: Origin, *, may_exist: bool
    ) -> tuple[str, bool]:
        """The run's UID, and whether it is new. With `may_exist`, the latest run of that name is taken instead."""
        uid, new_run = str(uuid.uuid4()), new_run if new_run.resumes else new_run.asked_for_by(user())
        with await _wait_for_lock(self._home.naming_lock, "another command is creating a run"):
            if may_exist and (known := await self.find(namespace, name)):
                return known, False
            # Or the run would look interrupted until something drives it.
            await workers.tick(self.engine.db, self.engine.driver)
            await self.engine.runs.accept(uid, tenant(namespace), name, new_run, origin.model_dump(mode="json"))
        return uid, True

    @contextlib.asynccontextmanager
    async def serving(self) -> AsyncIterator[None]:
        """For many runs in a row, since a server takes longer to stop than a short run lasts."""
        listener = server.listen("127.0.0.1", 0)
        async with local_engine.serving(self.engine, self._app, listener):
            self._address = local_engine.address_of(listener)
            try:
                yield
            finally:
                self._address = None

    @contextlib.asynccontextmanager
    async def driving(
        self,
        uid: str,
        references: References,
        signals: Mapping[str, Json] = {},
        directory: Path | None = None,
        on_stuck: Callable[[], None] = lambda: None,
    ) -> AsyncIterator[None]:
        """`on_stuck` is called if the run skips time, and waits for something that no timer will bring."""
        engine, folder = self.engine, self._home.runs / uid
        workspaces = LocalWorkspaces(engine.db, self._home.workspaces)
        async with contextlib.AsyncExitStack() as stack:
            enter = stack.enter_async_context
            lock = stack.enter_context(await self._lock(uid))
            stack.callback(shutil.rmtree, folder, ignore_errors=True)
            stack.enter_context(engine.temporary_listeners())
            created = await self.first_event(uid)
            self._cluster.workflows_in_files = references.workflows
            address, apart = await self._serve(stack, created, references)
            plans = references.with_its_callees(created.plan)
            grace = max((worker.grace_period for plan in plans for worker in plan.workers()), default=0)
            processes = Processes(address, folder, lock, directory, grace)
            launcher = ProcessLauncher(engine, self._cluster, processes, references, workspaces)
            # The dispatcher stops first and the reaper last, so the workers' ends are journaled and none is replaced.
            await enter(contextlib.aclosing(processes))
            await enter(contextlib.aclosing(launcher))
            await engine.runs.take_over(uid)
            for refusal in await engine.runs.deliver(uid, signals, user().name):
                _log.warning(refusal)
            await engine.runs.advance(uid)
            controllers = self._controllers(created, references, processes, launcher)
            if created.harness and created.harness.skips_time:
                controllers.append(TimeSkipper(engine, on_stuck))
            if created.chaos:
                injector = LocalInjector(launcher, apart.kill if apart else None)
                controllers += (FaultController(engine, injector, may_hit_the_engine=True), ScenarioEvaluator(engine))
            for controller in controllers if apart else ():
                controller.interval = _CROSS_PROCESS_POLL_SECONDS
            await enter(running(*controllers))
            yield
        for each in await runs.unpublished(engine.db, engine.driver, limit=None, have_ended=True):
            workspaces.clean_up_after(each)
        await engine.files.collect_all()
        if (run := await runs.view(engine.db, uid)) and run.finished_at:
            self._home.lock_of(uid).unlink(missing_ok=True)

    async def _serve(
        self, stack: contextlib.AsyncExitStack, created: RunCreated, references: References
    ) -> tuple[str, EngineProcess | None]:
        """The address for the workers, and the engine's own process if a fault is going to kill it."""
        if created.chaos and any(fault.type == "operator-kill" for fault in created.chaos.faults):
            workflows = {name: each.written() for name, each in references.workflows.items()}
            listener = server.listen("127.0.0.1", 0)
            apart = EngineProcess(self._setup.model_copy(update={"workflows": workflows}), listener)
            return local_engine.address_of(listener), await stack.enter_async_context(apart)
        if self._address is None:
            await stack.enter_async_context(self.serving())
        return self._address or "", None

    def _controllers(
        self, created: RunCreated, references: References, processes: Processes, launcher: ProcessLauncher
    ) -> list[Controller]:
        engine, pools = self.engine, references.pools_for(created.plan, created.harness)
        if created.chaos:
            pools = {name: pool.model_copy(update={"allow_chaos": True}) for name, pool in pools.items()}
        return [
            Dispatcher(engine, launcher, Caps(_MAX_WORKERS, _MAX_WORKERS)),
            LocalPools(engine.metrics, self._cluster, processes, references, created.namespace, pools),
            ConcurrencyController(engine),
            RateLimiter(engine),
            ChildRunController(
                engine, compiled_workflows(self._cluster), LocalRunFactory(engine, references.workflow_labels)
            ),
            JournalCleaner(engine, Lifetimes()),
            FileCleaner(engine, Lifetimes()),
        ]

    async def remove_runs(self, namespace_pattern: str, *, but: Collection[str] = (), older_than: float = 0) -> None:
        """With their children and all that they have stored, whether or not they have ended."""
        for uid in await retention.remove_all(self.engine.db, tenant(namespace_pattern).uid, but, older_than):
            shutil.rmtree(self._home.workspaces / uid, ignore_errors=True)
            self._home.lock_of(uid).unlink(missing_ok=True)
        await self.engine.files.collect_all()

    async def _lock(self, uid: str) -> BinaryIO:
        db, busy = self.engine.db, "another command is running it"
        # A child is driven by the command of its parent.
        head = await journal.head(db, uid := await child_requests.unfinished_above(db, uid))
        # A lock proves nothing about a command that shares our database from another machine.
        is_elsewhere = head and head.driver and not head.driver.startswith(_site_of(self._home))
        if head and head.driver and is_elsewhere and await workers.has_ticked_lately(db, head.driver):
            raise RunBusyError(f"{busy}, on another machine or with another $PERDURE_HOME")
        return await _wait_for_lock(self._home.lock_of(uid), busy)


@contextlib.asynccontextmanager
async def open_local(heartbeat: float = 3) -> AsyncIterator[Local]:
    logging.for_a_terminal()
    settings = CliSettings()
    home = Home(settings.home.expanduser().resolve())
    home.prepare()
    database = contextlib.nullcontext(settings.database_url) if settings.database_url else postgres.embedded(home)
    driver = _site_of(home) + secrets.token_hex(8)
    try:
        async with database as url:
            setup = Setup(url=url, driver=driver, heartbeat=heartbeat, secret=secrets.token_urlsafe(), files=home.files)
            async with setup.open_engine() as engine:
                yield Local(engine, home, setup)
    except (BadAddressError, LocalError, NotOursError, UnavailableError) as error:
        raise ConnectionError(str(error)) from None


def _site_of(home: Home) -> str:
    return f"local/{hashlib.sha256(socket.gethostname().encode() + bytes(home.root)).hexdigest()[:16]}/"


async def _wait_for_lock(path: Path, busy: str) -> BinaryIO:
    with contextlib.suppress(TimeoutError):
        async with asyncio.timeout(_LOCK_SECONDS):
            return await locks.wait_for(path)
    raise RunBusyError(busy)

"""Local mode's replacement for the operator: it serves the API, expires leases and fires timers.

It runs in the command's process, unless a Scenario is going to kill it. Then it runs in a separate process, and the
command does what a cluster would: it keeps the workers running and restarts the engine.
"""

import asyncio
import contextlib
import functools
import socket
import sys
from asyncio.subprocess import DEVNULL, PIPE, Process
from collections.abc import AsyncIterator
from pathlib import Path
from typing import Self

import httpx
from fastapi import FastAPI

from perdure.api import probe, server
from perdure.api.access import Backend
from perdure.app import logging
from perdure.chaos.hooks import FaultHooks
from perdure.core.model.records import Record
from perdure.engine.controller import running
from perdure.engine.controllers.lease_expiry import LeaseMonitor, LeaseReaper
from perdure.engine.controllers.timers import TimerController
from perdure.engine.engine import Engine, open_engine
from perdure.engine.files.storage import FileSettings
from perdure.local.cluster import LocalCluster
from perdure.primitives.values import Json
from perdure.spec.resources.workflow import WorkflowSpec
from perdure.store.database import UnavailableError


class Setup(Record):
    url: str
    driver: str
    heartbeat: float
    secret: str
    files: Path
    workflows: dict[str, dict[str, Json]] = {}

    def open_engine(self) -> contextlib.AbstractAsyncContextManager[Engine]:
        files = FileSettings(folder=self.files)
        return open_engine(self.url, driver=self.driver, heartbeat=self.heartbeat, chaos=FaultHooks, files=files)


def address_of(listener: socket.socket) -> str:
    return f"http://127.0.0.1:{listener.getsockname()[1]}"


@contextlib.asynccontextmanager
async def serving(engine: Engine, app: FastAPI, listener: socket.socket) -> AsyncIterator[None]:
    # Plain HTTP, so there is nothing to verify, and loading the certificates would slow every start.
    async with (
        server.serving(app, listener),
        httpx.AsyncClient(base_url=address_of(listener), verify=False, trust_env=False) as own_api,
        running(
            LeaseMonitor(engine, functools.partial(probe.reach, own_api)),
            LeaseReaper(engine),
            TimerController(engine),
            engine.idle_workers,
        ),
    ):
        yield


class EngineProcess:
    """Runs the engine in a subprocess and restarts it. The subprocess exits when this process closes its stdin."""

    def __init__(self, setup: Setup, listener: socket.socket) -> None:
        self._setup = setup
        self._listener = listener

    async def __aenter__(self) -> Self:
        self._process = await self._start()
        self._restarter = asyncio.create_task(self._restart_on_exit())
        return self

    async def __aexit__(self, *_: object) -> None:
        self._restarter.cancel()
        await self.kill()
        self._listener.close()

    async def kill(self) -> None:
        with contextlib.suppress(ProcessLookupError):
            self._process.kill()
        await self._process.wait()

    async def _restart_on_exit(self) -> None:
        while True:
            await self._process.wait()
            self._process = await self._start()

    async def _start(self) -> Process:
        listener = self._listener.fileno()
        process = await asyncio.create_subprocess_exec(
            *(sys.executable, "-P", "-m", __name__, str(listener)),
            stdin=PIPE,
            stdout=DEVNULL,
            pass_fds=[listener],
            start_new_session=True,
        )
        assert process.stdin
        process.stdin.write(self._setup.model_dump_json().encode() + b"\n")
        return process


async def _serve(setup: Setup, listener: socket.socket) -> None:
    cluster = LocalCluster(
        setup.secret, {name: WorkflowSpec.model_validate(each) for name, each in setup.workflows.items()}
    )
    async with (
        setup.open_engine() as engine,
        serving(engine, server.api(Backend(engine, cluster, cluster)), listener),
    ):
        await asyncio.to_thread(sys.stdin.read)


if __name__ == "__main__":
    logging.for_a_terminal()
    with contextlib.suppress(UnavailableError):
        asyncio.run(_serve(Setup.model_validate_json(sys.stdin.readline()), socket.socket(fileno=int(sys.argv[1]))))

"""Starts a process for each attempt, where a cluster would start a Pod."""

import asyncio
import contextlib
import functools
import signal
from typing import Final

from perdure.engine.engine import Engine
from perdure.engine.errors import CannotStartError
from perdure.engine.ports import Launch
from perdure.local import pod_variables
from perdure.local.cluster import LocalCluster
from perdure.local.processes import Processes
from perdure.local.references import References
from perdure.local.workspaces import LocalWorkspaces
from perdure.primitives.values import BadValueError
from perdure.spec.fields import pod_merging
from perdure.spec.fields.env import read_references, secret_flags
from perdure.spec.fields.pod import Pod
from perdure.store.database import UnavailableError

_EXIT_WAIT_SECONDS: Final = 0.5


class ProcessLauncher:
    def __init__(
        self,
        engine: Engine,
        cluster: LocalCluster,
        processes: Processes,
        references: References,
        workspaces: LocalWorkspaces,
    ) -> None:
        self._workspaces = workspaces
        self._engine = engine
        self._cluster = cluster
        self._processes = processes
        self._references = references
        self._exits: dict[str, asyncio.Future[None]] = {}
        self._unreported: set[str] = set()

    async def launch(self, launch: Launch) -> None:
        if launch.name in self._exits:
            return
        pod = _pod_of(launch)
        references = self._references.env_from(pod) | read_references(launch.worker.references)
        own = pod_variables.of(pod, launch.run.namespace, launch.name, references)
        own["PERDURE_WORKSPACE"] = await self._workspaces.provide(launch)
        await self._processes.start(
            launch.name,
            self._cluster.token_for(launch.run.namespace, launch.name, pool=None),
            ["--chaos"] * bool(launch.run.scenario) + secret_flags(references),
            self._references.environment(references) | own,
            functools.partial(self._report, launch),
        )
        self._exits[launch.name] = asyncio.get_running_loop().create_future()

    def terminate(self, name: str, *, is_reported: bool) -> None:
        """Send SIGTERM. Unless `is_reported`, the engine treats the exit like a Pod whose object was deleted."""
        self._unreported |= set() if is_reported else {name}
        self._processes.send(name, signal.SIGTERM)

    async def aclose(self) -> None:
        """Wait briefly for the workers, since one that has reported its result is about to exit."""
        if live := [each for each in self._exits.values() if not each.done()]:
            await asyncio.wait(live, timeout=_EXIT_WAIT_SECONDS)

    async def _report(self, launch: Launch, status: int) -> None:
        self._exits[launch.name].set_result(None)
        launches = self._engine.launches
        report = launches.vanished if launch.name in self._unreported else launches.ended
        # No heartbeat covers a worker that died before it registered, so this must get through.
        while True:
            with contextlib.suppress(UnavailableError, OSError):
                return await report(launch.run.namespace, launch.name, f"its process ended with exit code {status}")
            await asyncio.sleep(1)


def _pod_of(launch: Launch) -> Pod:
    try:
        return pod_merging.for_an_attempt(launch.worker.pod, launch.payload.pod)
    except BadValueError as error:
        raise CannotStartError(str(error)) from None

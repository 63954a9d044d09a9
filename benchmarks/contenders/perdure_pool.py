"""Perdure as local mode wires it: the engine behind its HTTP API, and the real workers of one pool."""

import asyncio
import contextlib
import secrets
import sys
import tempfile
import uuid
from collections.abc import AsyncIterator
from pathlib import Path

from benchmarks.contenders import measure
from perdure.api import server
from perdure.api.access import Backend
from perdure.app import event_loop, local_engine, logging
from perdure.chaos.hooks import FaultHooks
from perdure.compiler import compile_workflow
from perdure.core.model.statuses import RunPhase
from perdure.engine.controller import MAX_JOBS, running
from perdure.engine.engine import Engine, open_engine
from perdure.engine.ports import NewRun
from perdure.local.cluster import LocalCluster, tenant
from perdure.local.pools import LocalPools
from perdure.local.processes import Processes
from perdure.local.references import References
from perdure.spec.resources.pool import WorkerPoolSpec
from perdure.spec.resources.workflow import WorkflowSpec
from perdure.store.changes import Commit
from tests.support.builders import flow, py

DRIVER, TENANT = "bench", tenant("bench")
SLOTS = 32
_POOLS = {"warm": WorkerPoolSpec(slots=SLOTS)}


def chain(steps: int) -> dict[str, object]:
    links = (py(f"s{n}", "def main(ctx): pass", needs=[f"s{n - 1}"] * bool(n)) for n in range(steps))
    return flow(*links, defaults={"pool": "warm"})


class Chains:
    def __init__(self, engine: Engine) -> None:
        self._engine = engine
        self._clients = asyncio.Semaphore(MAX_JOBS)
        self._ended: asyncio.Queue[RunPhase] = asyncio.Queue()
        engine.committer.listeners.append(self._on_commit)

    async def run(self, runs: int, steps: int) -> None:
        await self._complete(runs, chain(steps))

    async def run_effects(self, count: int) -> None:
        source = f"def main(ctx):\n  for n in range({count}): ctx.effect(str(n), lambda: None)"
        await self._complete(1, flow(py("effects", source, pool="warm")))

    async def _complete(self, runs: int, spec: dict[str, object]) -> None:
        await self.start(runs, NewRun("chain", compile_workflow(WorkflowSpec.model_validate(spec)), {}))
        for _ in range(runs):
            assert await self._ended.get() is RunPhase.SUCCEEDED

    async def start(self, runs: int, new_run: NewRun) -> None:
        await asyncio.gather(*(self._start(new_run) for _ in range(runs)))

    async def _start(self, new_run: NewRun) -> None:
        async with self._clients:
            uid = str(uuid.uuid4())
            await self._engine.runs.accept(uid, TENANT, f"chain-{uid[:5]}", new_run)
            await self._engine.runs.advance(uid)

    def _on_commit(self, commit: Commit) -> None:
        if commit.change.run.finished_at:
            self._ended.put_nowait(commit.change.run.phase)


@contextlib.asynccontextmanager
async def opened(url: str) -> AsyncIterator[Engine]:
    async with contextlib.AsyncExitStack() as stack:
        enter, cluster = stack.enter_async_context, LocalCluster(secrets.token_hex())
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        engine = await enter(open_engine(url, driver=DRIVER, heartbeat=3, chaos=FaultHooks))
        listener = server.listen("127.0.0.1", 0)
        await enter(local_engine.serving(engine, server.api(Backend(engine, cluster, cluster)), listener))
        lock = stack.enter_context((folder / "lock").open("wb"))
        processes = await enter(contextlib.aclosing(Processes(local_engine.address_of(listener), folder, lock)))
        await enter(running(LocalPools(engine.metrics, cluster, processes, References([], {}), TENANT.name, _POOLS)))
        yield engine


async def main(url: str) -> None:
    async with opened(url) as engine:
        chains = Chains(engine)
        await measure(chains.run, chains.run_effects)


if __name__ == "__main__":
    logging.for_a_terminal()
    event_loop.run(main(sys.argv[1]))

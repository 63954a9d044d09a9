"""What is soaked, and the ways to break it. This process stands for the cluster: it starts workers and the engine."""

import asyncio
import contextlib
import secrets
import signal
import time

import psutil

from perdure.api.server import listen
from perdure.app.local_engine import EngineProcess, Setup, address_of
from perdure.chaos.hooks import FaultHooks
from perdure.engine.controller import running
from perdure.engine.controllers.dispatcher import Dispatcher
from perdure.engine.engine import open_engine
from perdure.kube.progress_mark import ProgressMark
from perdure.local.cluster import LocalCluster
from perdure.local.home import Home
from perdure.local.launcher import ProcessLauncher
from perdure.local.pools import LocalPools
from perdure.local.processes import Processes
from perdure.local.references import References
from perdure.local.workspaces import LocalWorkspaces
from perdure.spec.resources.pool import WorkerPoolSpec
from perdure.store.dispatch.launches import Caps
from tests.support.objects import Leases
from tests.support.postgres import replicated, sql
from tests.support.waiting import eventually

HEARTBEAT = 1
_MAX_WORKERS = 12
_WORKERS_EVENTS = "SELECT count(*) FROM perdure.events WHERE type IN ('TASK_LEASED', 'TASK_STARTED', 'TASK_SUCCEEDED')"
_POOLS = {"warm": WorkerPoolSpec(replicas=2, slots=2)}


@contextlib.asynccontextmanager
async def open_plant(folder):
    async with contextlib.AsyncExitStack() as stack:
        enter, home = stack.enter_async_context, Home(folder)
        home.prepare()
        url = (pair := stack.enter_context(replicated())).url
        setup = Setup(url=url, driver="soak", heartbeat=HEARTBEAT, secret=secrets.token_hex(), files=folder / "files")
        engine = await enter(open_engine(url, driver=setup.driver, heartbeat=HEARTBEAT, chaos=FaultHooks))
        apart = await enter(EngineProcess(setup, listener := listen("127.0.0.1", 0)))
        lock, cluster = stack.enter_context(home.lock_of("soak").open("wb")), LocalCluster(setup.secret)
        processes = await enter(contextlib.aclosing(Processes(address_of(listener), home.runs, lock)))
        launcher = ProcessLauncher(
            engine,
            cluster,
            processes,
            references := References([], _POOLS),
            LocalWorkspaces(engine.db, home.workspaces),
        )
        dispatcher = Dispatcher(engine, launcher, Caps(_MAX_WORKERS, _MAX_WORKERS), starts_ahead=True)
        dispatcher.interval = 0.2
        await enter(running(dispatcher, LocalPools(engine.metrics, cluster, processes, references, "soak", _POOLS)))
        plant = await enter(contextlib.aclosing(Plant(home, pair, engine, apart)))
        await enter(running(mark := ProgressMark(Leases(), engine, "soak", plant.is_rewound)))
        await mark.has_checked.wait()
        yield plant


class Plant:
    """Each fault returns whether it found something to hit."""

    def __init__(self, home, pair, engine, apart):
        self.engine = engine
        self.gaps = []
        """For each failover, the seconds from the promotion until a worker's call was committed again."""
        self.is_rewound = asyncio.Event()
        self._home = home
        self._pair = pair
        self._apart = apart
        self._repair = asyncio.create_task(asyncio.sleep(0))

    async def aclose(self):
        await self._repair

    async def kill_a_worker(self, chance):
        return self._signal_an_agent(chance, signal.SIGKILL)

    async def stop_a_worker(self, chance):
        return self._signal_an_agent(chance, signal.SIGTERM)

    async def freeze_a_worker(self, chance):
        if agent := self._signal_an_agent(chance, signal.SIGSTOP):
            asyncio.get_running_loop().call_later(chance.uniform(3, 9) * HEARTBEAT, _send, agent, signal.SIGCONT)
        return agent

    async def kill_the_engine(self, _):
        await self._apart.kill()
        return True

    async def kill_postgres(self, _):
        def restart():
            self._pair.primary.start()
            self._pair.wait_for_the_standby()

        if not self._is_repaired():
            return False
        self._pair.primary.kill()
        self._repair = asyncio.create_task(asyncio.to_thread(restart))
        return True

    async def fail_over(self, _):
        """The old primary comes back read-only and out of date, and follows the new one only once work goes on."""
        if not self._is_repaired():
            return False
        pair = self._pair
        pair.primary.kill()
        await asyncio.to_thread(pair.primary.start_as_a_standby)
        await asyncio.to_thread(pair.promote)
        promoted_at, before = time.monotonic(), sql(pair.primary.url, _WORKERS_EVENTS)
        await eventually(lambda: sql(pair.primary.url, _WORKERS_EVENTS) != before)
        self.gaps.append(time.monotonic() - promoted_at)
        self._repair = asyncio.create_task(asyncio.to_thread(pair.rebuild_the_standby))
        return True

    def _is_repaired(self):
        return self._repair.done() and self._repair.result() is None

    def _signal_an_agent(self, chance, number):
        """One whose step is running, or now and then any."""
        agents, is_choosy = [], chance.random() < 0.8
        for worker in psutil.Process().children():
            with contextlib.suppress(psutil.NoSuchProcess):
                if str(self._home.runs) in " ".join(worker.cmdline()):
                    agents += (agent for agent in worker.children() if agent.children() or not is_choosy)
        return agents and _send(chance.choice(agents), number)


def _send(process, number):
    with contextlib.suppress(psutil.NoSuchProcess):
        process.send_signal(number)
        return process
    return None

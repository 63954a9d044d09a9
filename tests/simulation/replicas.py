"""Two real engines with their real background loops, and the network in front of them."""

import asyncio
import contextlib
from dataclasses import replace

from perdure.chaos.hooks import FaultHooks
from perdure.compiler import compile_workflow
from perdure.engine.controller import OUTAGES
from perdure.engine.controllers.child_runs import ChildRunController
from perdure.engine.controllers.concurrency import ConcurrencyController
from perdure.engine.controllers.dispatcher import Dispatcher
from perdure.engine.controllers.file_cleaner import FileCleaner
from perdure.engine.controllers.lease_expiry import LeaseMonitor, LeaseReaper
from perdure.engine.controllers.rate_limits import RateLimiter
from perdure.engine.controllers.timers import TimerController
from perdure.engine.engine import Engine
from perdure.engine.errors import ConflictError, LeaseGoneError
from perdure.kube.progress_mark import ProgressMark
from perdure.store.dispatch.launches import Caps
from perdure.store.retention import Lifetimes
from tests.support.rig import HEARTBEAT

DRIVER = "operator"


class _RunFactory:
    def __init__(self, world, engine):
        self._world = world
        self._runs = engine.runs

    async def workflow(self, _, name):
        return compile_workflow(self._world.workflows[name])

    async def create_child(self, tenant, name, new_run):
        await self._runs.accept(
            self._world.token(), tenant, name, replace(new_run, has_object=self._world.has_objects), is_due=True
        )


class _Replica:
    def __init__(self, world, db, launcher):
        self._world = world
        self._db = db
        self._launcher = launcher
        self._tasks = []
        self.is_rewound = asyncio.Event()
        self._start()

    def _start(self):
        self.engine = None
        self.run(self._check_and_serve(Engine(self._db, self._db, DRIVER, HEARTBEAT, FaultHooks)))

    async def _check_and_serve(self, engine):
        if not self._world.has_objects:
            mark = ProgressMark(self._world.leases, engine, "system", self.is_rewound)
            mark.interval = 4 * HEARTBEAT
            self.run(mark.run())
            await mark.has_checked.wait()
        self.engine, room = engine, self._world.chance.choice([3, 8, 8])
        factory = _RunFactory(self._world, engine)
        for loop in (
            LeaseMonitor(engine, self._probe),
            LeaseReaper(engine),
            TimerController(engine),
            Dispatcher(engine, self._launcher, Caps(room, room), starts_ahead=True),
            engine.idle_workers,
            ConcurrencyController(engine),
            RateLimiter(engine),
            FileCleaner(engine, Lifetimes()),
            ChildRunController(engine, factory.workflow, factory),
        ):
            # Looking less often than in production makes a schedule cheaper, and a missed wake-up no less visible.
            loop.interval = HEARTBEAT if isinstance(loop, LeaseMonitor) else 4 * HEARTBEAT
            self.run(loop.run())
        engine.idle_workers.poll_interval = HEARTBEAT
        engine.committer.listeners.append(lambda _: self.tempt_fate())

    async def _probe(self):
        """The network is simulated for workers only."""

    def run(self, work):
        self._tasks.append(self._world.spawn(work))

    def tempt_fate(self):
        if self.engine and self._world.strikes("replica crashes"):
            self.crash()

    def crash(self):
        for task in self._tasks:
            task.cancel()
        self.engine, self._tasks = None, []
        self.run(self._restart())

    async def _restart(self):
        await asyncio.sleep(self._world.a_while())
        self._start()


class Replicas:
    def __init__(self, world, db, launcher):
        self._world = world
        self._replicas = [_Replica(world, db, launcher) for _ in range(2)]

    def crash(self):
        for replica in self._replicas:
            replica.crash()

    def has_any_seen_a_restore(self):
        return any(replica.is_rewound.is_set() for replica in self._replicas)

    async def call(self, request):
        """Until it is answered, as every client does. `request` takes an engine."""
        while True:
            with contextlib.suppress(TimeoutError, *OUTAGES):
                return await self.try_once(request)
            await asyncio.sleep(1)

    async def try_once(self, request, patience=HEARTBEAT):
        world, reply = self._world, asyncio.get_running_loop().create_future()
        if not world.strikes("request is lost"):
            world.spawn(self._deliver(request, reply, is_late=world.strikes("request is late")))
        if world.strikes("request is repeated"):
            world.spawn(self._deliver(request, None, is_late=world.chance.random() < 0.5))
        async with asyncio.timeout(patience):
            answer = await reply
        if isinstance(answer, Exception):
            raise answer
        return answer

    async def _deliver(self, request, reply, *, is_late):
        await (asyncio.sleep(self._world.a_while()) if is_late else self._world.moment())
        if (replica := self._world.chance.choice(self._replicas)).engine:
            replica.run(self._serve(request, replica.engine, reply))
            await self._world.moment()
            replica.tempt_fate()

    async def _serve(self, request, engine, reply):
        try:
            answer = await request(engine)
        except (LeaseGoneError, ConflictError, *OUTAGES) as error:
            answer = error
        fault = "reply with a lease is lost" if answer and isinstance(answer, list) else "reply is lost"
        if reply and not reply.done() and not self._world.strikes(fault):
            reply.set_result(answer)

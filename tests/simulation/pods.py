"""Workers that follow the protocol as the agent does, and the kubelet that starts them."""

import asyncio
import contextlib

from perdure.core.records import Failure
from perdure.engine import protocol
from perdure.engine.attempts import LeaseGoneError
from perdure.engine.loops import OUTAGES
from perdure.engine.ports import NotYetError
from perdure.store.workers import Identity
from tests.simulation.clock import now
from tests.support.rig import HEARTBEAT, SHOP


class _EndError(Exception):
    """Its argument is the fault."""


class Pods:
    def __init__(self, world, witness):
        self.replicas = None
        self._world = world
        self._witness = witness
        self._created = set()

    async def launch(self, launch):
        await self._world.moment()
        if self._world.strikes("launch is refused"):
            raise NotYetError("over quota")
        if launch.name not in self._created:
            self._created.add(launch.name)
            for _ in range(1 + self._world.strikes("worker has a twin")):
                self._world.spawn(_Worker(self._world, self.replicas, self._witness, launch.name).live())


class _Worker:
    def __init__(self, world, replicas, witness, name):
        self._world = world
        self._replicas = replicas
        self._witness = witness
        self._name = name
        self._key = world.token()
        self._lease = None
        self._frozen_until = 0
        self._is_cancelled = False

    async def live(self):
        world, call, fate = self._world, self._replicas.call, None
        beating = world.spawn(self._keep_beating())
        try:
            await self._work()
        except _EndError as end:
            [fate] = end.args
        finally:
            beating.cancel()
        if fate in (None, "worker is evicted"):
            await call(lambda engine: engine.workers.goodbye(self._key, "it was told to shut down"))
        if fate == "worker vanishes":
            await call(lambda engine: engine.launches.vanished(SHOP.name, self._name, "its Pod is gone"))
        elif fate or not self._lease:
            await call(lambda engine: engine.launches.ended(SHOP.name, self._name, "its container ended"))

    async def _work(self):
        request, identity = self._world.token(), Identity(SHOP.name, SHOP.uid, self._name, "node")
        await self._call("register", lambda engine: engine.workers.register(self._key, identity))
        if leases := await self._call("claim", lambda engine: engine.workers.claim(self._key, request)):
            [self._lease] = leases
            with contextlib.suppress(LeaseGoneError):
                await self._attempt(self._lease.token)

    async def _attempt(self, token):
        await self._call("start", lambda engine: engine.attempts.start(token))
        report = await self._run_the_step()
        await self._call("report", lambda engine: engine.attempts.report(token, report))

    async def _run_the_step(self):
        """Its name says what it does."""
        world, lease = self._world, self._lease
        step = lease.task.rpartition(".")[2]
        self._witness.runs_step(lease)
        await asyncio.sleep(world.chance.choice([0.1, 0.1, 0.1, 2 * HEARTBEAT]))
        if step.startswith(("effect", "park")) and not await self._effect("park" if "park" in step else "repeat"):
            return protocol.Failed(outcome="failed", error=Failure(reason="InDoubt", message="outcome unknown"))
        if self._is_cancelled:
            return protocol.Cancelled(outcome="cancelled")
        if world.strikes("step fails"):
            return protocol.Failed(outcome="failed", error=Failure(reason="Error", message="it broke"))
        return protocol.Succeeded(outcome="succeeded", output={"input": lease.input, "attempt": lease.attempt})

    async def _effect(self, on_doubt):
        lease, fields = self._lease, {"key": "k", "call": self._world.token()}
        begin = protocol.EffectBegin(**fields, on_doubt=on_doubt)
        recorded = self._witness.recorded(lease)
        answer = await self._call("effect", lambda engine: engine.attempts.begin_effect(lease.token, begin))
        assert recorded is None or (answer.verdict, answer.result) == ("skip", recorded), "a recorded effect is lost"
        if answer.verdict == "perform":
            record = protocol.EffectRecord(**fields, result=self._witness.performs(lease, on_doubt))
            await self._call("record", lambda engine: engine.attempts.record_effect(lease.token, record))
            self._witness.was_recorded(lease, record.result)
        return answer.verdict != "park"

    async def _call(self, route, request):
        world, weight = self._world, 0.2 if route in ("register", "claim") else 1
        for fault in ("worker dies", "worker vanishes", "worker is evicted"):
            if world.strikes(fault, weight):
                raise _EndError(fault)
        if world.strikes("worker freezes", weight):
            self._frozen_until = now() + world.a_while()
            await asyncio.sleep(self._frozen_until - now())
        is_zombie = self._lease and self._witness.has_expired(self._lease)
        try:
            answer = await self._replicas.call(request)
        except LeaseGoneError:
            world.reached[f"a zombie's {route} is refused"] += bool(is_zombie)
            raise
        assert not is_zombie, f"a zombie's {route} got through the fence"
        return answer

    async def _keep_beating(self):
        while True:
            await asyncio.sleep(HEARTBEAT)
            held = [self._lease.token] if self._lease else []
            if now() >= self._frozen_until:
                with contextlib.suppress(TimeoutError, *OUTAGES):
                    reply = await self._replicas.try_once(
                        lambda engine, held=held: engine.workers.beat(self._key, held)
                    )
                    self._is_cancelled |= bool(reply.cancel)

"""Workers that follow the protocol as the agent does, and the kubelet that starts them."""

import asyncio
import contextlib

from perdure.core.model.names import AHEAD
from perdure.core.model.records import Failure
from perdure.engine import protocol
from perdure.engine.controller import OUTAGES
from perdure.engine.errors import LeaseGoneError, NotYetError
from perdure.engine.workers.checkpoints import Checkpoints
from perdure.store.dispatch import launches
from perdure.store.dispatch.workers import Identity
from tests.simulation.clock import now
from tests.support.rig import HEARTBEAT, LEASE, SHOP, file_of

# How much likelier a fault is before some calls than before the others.
_PERILS = {"register": 0.2, "claim": 0.2, "record": 2, "upload": 1.5, "load": 0.5, "checkpoint": 1.5}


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
        if launch.is_ready and self._world.strikes("a ready task needs room"):
            self._world.spawn(self.replicas.call(self._make_room))
        if launch.name not in self._created:
            self._created.add(launch.name)
            for _ in range(1 + self._world.strikes("worker has a twin")):
                self._world.spawn(_Worker(self._world, self.replicas, self._witness, launch.name).live())

    async def _make_room(self, engine):
        self._witness.deleted.update(name for _, name in await launches.dismiss_ahead(engine.db, engine.driver))

    async def fill_a_slot(self):
        while True:
            await _PoolWorker(self._world, self.replicas, self._witness, "pool-warm").live()
            await asyncio.sleep(1)


class _Worker:
    def __init__(self, world, replicas, witness, name):
        self._world = world
        self._replicas = replicas
        self._witness = witness
        self._name = name
        self._key = world.token()
        self._lease = None
        self._frozen_until = 0
        self._cancelled = set()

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
        await self._be_missed(fate)

    async def _be_missed(self, fate):
        call = self._replicas.call
        if fate == "worker vanishes":
            await call(lambda engine: engine.launches.vanished(SHOP.name, self._name, "its Pod is gone"))
        elif fate or not self._lease:
            await call(lambda engine: engine.launches.ended(SHOP.name, self._name, "its container ended"))

    async def _work(self):
        request, identity = self._world.token(), Identity(SHOP.name, SHOP.uid, self._name, "node")
        await self._call("register", lambda engine: engine.workers.register(self._key, identity))
        while not (leases := await self._call("claim", lambda engine: engine.claims.claim(self._key, request))):
            if not await self._wait():
                self._world.reached["a worker that started ahead is sent away"] += self._name.endswith(AHEAD)
                return
        [self._lease] = leases
        assert self._name not in self._witness.deleted, "a worker that was given up has got a lease"
        self._world.reached["a worker that started ahead gets its task"] += self._name.endswith(AHEAD)
        with contextlib.suppress(LeaseGoneError):
            await self._attempt(self._lease.token)

    async def _wait(self):
        async def wait(engine):
            return await engine.idle_workers.wait(await engine.workers.identify(self._key))

        try:
            return await self._replicas.try_once(wait, LEASE)
        except (TimeoutError, *OUTAGES):
            await asyncio.sleep(1)
            return True

    async def _attempt(self, token, **next_claim):
        read = await self._load() if self._lease.load else None
        if not self._lease.is_started:
            await self._call("start", lambda engine: engine.attempts.start(token))
        report = (await self._run_the_step(read)).model_copy(update=next_claim)
        return await self._call("report", lambda engine: engine.attempts.report(token, report))

    async def _run_the_step(self, read):
        """Its name says what it does."""
        world, lease = self._world, self._lease
        step = lease.task.rpartition(".")[2]
        self._witness.runs_step(lease)
        await asyncio.sleep(world.chance.choice([0.1, 0.1, 0.1, 2 * HEARTBEAT]))
        if step.startswith(("effect", "park")) and not await self._effect("park" if "park" in step else "repeat"):
            return protocol.Failed(outcome="failed", error=Failure(reason="InDoubt", message="outcome unknown"))
        if step.startswith("long"):
            await self._go_on_from_its_checkpoint()
        if lease.token in self._cancelled:
            return protocol.Cancelled(outcome="cancelled")
        if world.strikes("step fails"):
            return protocol.Failed(outcome="failed", error=Failure(reason="Error", message="it broke"))
        wrote = f"by attempt {lease.attempt} of {lease.run}"
        files = {key: await self._upload(wrote.encode()) for key in lease.save}
        output = {"input": lease.input, "attempt": lease.attempt, "wrote": wrote, "read": read}
        return protocol.Succeeded(outcome="succeeded", output=output, files=files)

    async def _upload(self, content):
        token, request = self._lease.token, protocol.UploadRequest(call=self._world.token(), size=len(content))
        place = await self._call("upload", lambda engine: engine.transfers.begin(token, request))
        part = protocol.Part(upload=place.upload, number=0)
        await self._call("upload", lambda engine: engine.transfers.put(token, part, content))
        return protocol.Saved(upload=place.upload, file=file_of(content))

    async def _load(self):
        token, [file] = self._lease.token, self._lease.load.values()
        wanted = protocol.Wanted(files={file.sha256: file.size})
        found = await self._call("load", lambda engine: engine.transfers.locate(token, wanted))
        assert found.files, "a file that a task needs is gone"
        part = protocol.Part(upload=found.files[file.sha256].upload, number=0)
        self._world.reached["a resumed run loads a file"] += self._lease.is_resumed
        return (await self._call("load", lambda engine: engine.transfers.get(token, part))).decode()

    async def _go_on_from_its_checkpoint(self):
        lease, least = self._lease, self._witness.checkpoints[self._lease.idempotency_seed, str(self._lease.input)]
        last = await self._call("checkpoint", lambda engine: Checkpoints(engine.db, engine.attempts).last(lease.token))
        assert (last.value or 0) >= least, "a checkpoint is lost"
        self._world.reached["a step goes on from its checkpoint"] += bool(last.value)
        for epoch in range((last.value or 0) + 1, 3):
            new = protocol.NewCheckpoint(value=epoch, number=epoch)
            await self._call(
                "checkpoint", lambda engine, new=new: Checkpoints(engine.db, engine.attempts).save(lease.token, new)
            )
            self._witness.checkpoints[lease.idempotency_seed, str(lease.input)] = epoch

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
        world, weight = self._world, _PERILS.get(route, 1)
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
                    self._cancelled.update(reply.cancel)


class _PoolWorker(_Worker):
    async def _be_missed(self, fate):
        """The supervisor speaks for an agent that died beside it."""
        if fate == "worker dies":
            await self._replicas.call(lambda engine: engine.workers.goodbye(self._key, "its slot ended"))

    async def _work(self):
        world, identity = self._world, Identity(SHOP.name, SHOP.uid, self._name, "node", pool="warm")
        await self._call("register", lambda engine: engine.workers.register(self._key, identity))
        request = world.token()
        while True:
            leases = await self._call("claim", lambda engine, request=request: engine.claims.claim(self._key, request))
            world.reached["a claim recovers a lost lease"] += any(map(self._witness.was_handed_on, leases))
            if not leases:
                await self._wait()
            while leases:
                [self._lease], request = leases, world.token()
                try:
                    next_claim = {"then_claim": request, "keeps_its_turn": world.chance.random() < 0.7}
                    leases = await self._attempt(self._lease.token, **next_claim)
                    world.reached["a report brings the next lease"] += bool(leases)
                except LeaseGoneError:
                    world.reached["a pool's worker outlives its lease"] += 1
                    leases = []
                self._lease = None

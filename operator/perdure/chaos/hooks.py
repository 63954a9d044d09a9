"""The engine's half of a fault. A worker says which point it has reached, and then holds until each fault has landed.

The fault is journaled first. The worker asks for it to land only when it is ready for it, which also lets a fault that
kills the engine be told from a repeat of the request.
"""

from collections.abc import Callable
from typing import Final

from perdure.chaos import firing
from perdure.core.model.chaos import FROM_OUTSIDE, Chaos
from perdure.core.model.events import FaultInjected
from perdure.core.model.projection import Task
from perdure.engine import protocol
from perdure.engine.commit.unit_of_work import UnitOfWork
from perdure.engine.engine import Engine
from perdure.engine.errors import NotFoundError
from perdure.store import journal, runs
from perdure.store.chaos import faults
from perdure.store.dispatch import launches, leases, workers
from perdure.store.dispatch.workers import Worker

_AFTER_THE_REPORT: Final = protocol.PointReached(point="after-report", lease=None)


class FaultHooks:
    """Implements `ports.ChaosHooks`."""

    def __init__(self, engine: Engine) -> None:
        self.listeners: list[Callable[[], None]] = []
        self._db = engine.db
        self._driver = engine.driver
        self._heartbeat = engine.workers.heartbeat
        self._committer = engine.committer

    async def before_report(self, uow: UnitOfWork, task: Task) -> None:
        await self._fire(uow, task, _AFTER_THE_REPORT, task.worker or "")

    async def _fire(self, uow: UnitOfWork, task: Task, reached: protocol.PointReached, worker: str) -> None:
        if uow.state.context.chaos:
            earlier = [each.event for each in await faults.of_run(self._db, uow.run.uid, task.name)]
            uow.add(firing.on_reach(uow.state, task, reached, worker, earlier, self._heartbeat))

    async def reach(self, worker: Worker, reached: protocol.PointReached) -> list[protocol.FiredFault]:
        """A stale attempt has none, and is left to meet the fence."""
        point, token = reached.point, reached.lease
        lease = await leases.by_token(self._db, token) if token else None
        wanted = None if token else await launches.of_worker(self._db, self._driver, worker)
        if not (place := lease or wanted) or (lease is None) != (point == "before-claim"):
            return []

        async def decide(uow: UnitOfWork) -> Chaos | None:
            task = uow.leased(lease.task, lease.attempt) if lease else uow.launched(place.task, worker.name)
            # Those after the report were fired with it, since the journal may be sealed by now.
            if task and task.holds_a_lease == bool(lease) and point != "after-report":
                await self._fire(uow, task, reached, worker.name)
            return uow.state.context.chaos

        chaos = await self._committer.apply(place.run, decide)
        here = (point, worker.name, lease and lease.attempt)
        return [
            protocol.FiredFault(run=place.run, seq=each.seq, duration=event.duration, fault=chaos.faults[event.fault])
            for each in await faults.of_run(self._db, place.run, place.task)
            if chaos and ((event := each.event).at, event.worker, event.attempt) == here
            if each.landing.requested_at is None
        ]

    async def land(self, worker: Worker, uid: str, seq: int) -> protocol.Landing:
        is_ours = await runs.resolve(self._db, worker.namespace_uid, uid) == uid
        found = await journal.read(self._db, uid, after=seq - 1, limit=1) if is_ours else []
        if not (found and isinstance(event := found[0].event, FaultInjected) and event.worker == worker.name):
            raise NotFoundError("this worker has no such fault")
        landing = await faults.request(self._db, uid, seq, is_landed=event.kind not in FROM_OUTSIDE)
        if landing.landed_at or landing.error:
            return protocol.Landing(state="landed" if landing.landed_at else "failed")
        for listener in self.listeners:
            listener()
        return protocol.Landing(state="pending")

    async def silence_of(self, worker: Worker) -> protocol.Silence:
        """Asking is no sign of life."""
        return protocol.Silence(is_given_up=await workers.is_given_up(self._db, worker.id))

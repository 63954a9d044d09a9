"""Lands the faults that come from outside a worker, while that worker holds for them."""

import asyncio
import functools
from typing import Final

from perdure.core.events import FaultInjected
from perdure.core.names import TWIN
from perdure.core.state import Run
from perdure.core.statuses import WorkerStatus
from perdure.engine.draft import Draft
from perdure.engine.engine import Engine
from perdure.engine.loops import MOST_JOBS, Loop, Work
from perdure.engine.ports import CannotStartError, Injector, Launch, NotYetError
from perdure.spec.scenario import OF_THE_ENGINE
from perdure.store import faults, journal, workers
from perdure.store.faults import Request

_PATIENCE_SECONDS: Final = 120


class Saboteur(Loop):
    rest = 0.2

    def __init__(self, engine: Engine, injector: Injector, *, may_hit_the_engine: bool) -> None:
        super().__init__("saboteur", engine.metrics)
        self._engine = engine
        self._injector = injector
        self._may_hit_the_engine = may_hit_the_engine
        self._hitting_the_engine = asyncio.Lock()
        engine.faults.listeners.append(self.wake)

    async def look(self) -> Work:
        requests = await faults.requested(self._engine.db, self._engine.driver, self.and_the_failing(MOST_JOBS))
        return Work({(each.run, each.seq): functools.partial(self._land, each) for each in requests})

    async def _land(self, request: Request) -> None:
        db = self._engine.db
        fault = await journal.event_at(db, request.run, request.seq, FaultInjected)
        if fault.kind in OF_THE_ENGINE:
            # One at a time, or the first could cut the connection through which the second is to land.
            async with self._hitting_the_engine:
                await self._hit_the_engine(request, fault)
            return
        try:
            await self._hit_the_worker(request.run, fault)
            await faults.conclude(db, request)
        except (CannotStartError, NotYetError) as error:
            if isinstance(error, CannotStartError) or request.age > _PATIENCE_SECONDS:
                await faults.conclude(db, request, str(error))

    async def _hit_the_engine(self, request: Request, fault: FaultInjected) -> None:
        db = self._engine.db
        if not self._may_hit_the_engine:
            await faults.conclude(db, request, "this installation does not allow faults of the engine")
        # Marked first, or whoever came after the crash would find it waiting, and crash as well.
        elif await faults.conclude(db, request):
            await (faults.disconnect(db) if fault.kind == "db-disconnect" else self._injector.kill_operator())

    async def _hit_the_worker(self, uid: str, fault: FaultInjected) -> None:
        async def look(draft: Draft) -> tuple[Run, Launch | None]:
            task = draft.course.state.tasks.get(fault.task)
            twin = fault.worker.removesuffix(TWIN) + TWIN
            return draft.run, await draft.launch(task, twin) if task and task.is_launched else None

        run, twin = await self._engine.transitions.apply(uid, look)
        if fault.kind == "pod-delete":
            await self._injector.delete(run, fault.worker)
        elif fault.kind == "pod-evict":
            await self._injector.evict(run, fault.worker)
        elif twin:
            await self._deliver_again(twin)

    async def _deliver_again(self, twin: Launch) -> None:
        """It has landed once the second worker has won the task, or has been turned away and left."""
        if (worker := await workers.latest_named(self._engine.db, twin.run.namespace, twin.name)) is None:
            await self._injector.launch(twin)
        if not (twin.task.worker == twin.name or (worker and worker.status is WorkerStatus.STOPPED)):
            raise NotYetError("the second worker never asked for the task")

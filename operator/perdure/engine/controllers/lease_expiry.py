"""Where leases expire. `LeaseMonitor` marks those whose workers have been silent for too long, and `LeaseReaper` writes
each into its run's journal, which requeues or parks the task.

A worker must not lose its lease because the operator was unreachable. So silence is measured on a clock that advances
only after a probe has taken the same path as a heartbeat. It stops while the operator, its Service or Postgres is down.
"""

import asyncio
import functools
import time
from collections.abc import Awaitable, Callable
from typing import Final

from perdure.core.decisions import attempts
from perdure.core.decisions.attempts import Loss
from perdure.core.model.records import Failure
from perdure.core.model.statuses import BEATS_TO_SUSPECT
from perdure.engine.commit.unit_of_work import UnitOfWork
from perdure.engine.controller import MAX_JOBS, Controller, Work
from perdure.engine.engine import Engine
from perdure.engine.ports import LossExplainer
from perdure.store.database import EmptiedError
from perdure.store.dispatch import leases, workers
from perdure.store.dispatch.leases import ExpiredLease

_TICKS_PER_BEAT: Final = 4
_WORKER_RETENTION_SECONDS: Final = 3600
_FORGET_EVERY_SECONDS: Final = 60


class LeaseMonitor(Controller):
    def __init__(self, engine: Engine, probe: Callable[[], Awaitable[None]]) -> None:
        """`probe` raises when a heartbeat would not get through."""
        super().__init__("lease-monitor", engine.metrics)
        self.interval = engine.workers.heartbeat / _TICKS_PER_BEAT
        self.is_rewound = asyncio.Event()
        """Set when the clock has gone backwards, which shows that the database was emptied or restored."""
        self._engine = engine
        self._probe = probe
        self._forget_at = 0.0
        self._listening_since = self._reached_at = 0.0

    @property
    def listening_for(self) -> float:
        """How long workers have been able to reach us without a break."""
        return self._reached_at - self._listening_since

    async def poll(self) -> Work:
        engine = self._engine
        await self.check_continuity()
        await self._probe()
        if (now := time.monotonic()) - self._reached_at > BEATS_TO_SUSPECT * engine.workers.heartbeat:
            self._listening_since = now
        self._reached_at = now
        await workers.tick(engine.db, engine.driver)
        if await workers.expire_silent(engine.db, engine.driver):
            engine.notify_of_expiry()
        if time.monotonic() >= self._forget_at:
            await workers.forget(engine.db, engine.driver, _WORKER_RETENTION_SECONDS)
            self._forget_at = time.monotonic() + _FORGET_EVERY_SECONDS
        return Work()

    async def check_continuity(self) -> bool:
        """Whether the database is still the one that this process has been using. If not, it sets `is_rewound`."""
        known = self._engine.workers.listened
        try:
            listened = await workers.listened(self._engine.db, self._engine.driver)
        except EmptiedError:
            listened = None
        if listened is None or listened < known:
            self.is_rewound.set()
        else:
            self._engine.workers.listened = max(listened, self._engine.workers.listened)
        return not self.is_rewound.is_set()


class LeaseReaper(Controller):
    def __init__(self, engine: Engine, explain: LossExplainer | None = None) -> None:
        super().__init__("lease-reaper", engine.metrics)
        self._explain = explain
        self._engine = engine
        engine.expiry_listeners.append(self.wake)

    async def poll(self) -> Work:
        expired = await leases.expired(self._engine.db, self._engine.driver, self.fetch_limit(2 * MAX_JOBS))
        return Work({lease: functools.partial(self._reap, lease) for lease in expired})

    async def _reap(self, lease: ExpiredLease) -> None:
        cause = await self._explain(lease) if self._explain else None

        async def decide(uow: UnitOfWork) -> None:
            # The worker's report may have come in since the lease expired, and then it stands.
            if not (task := uow.leased(lease.task, lease.attempt)):
                return
            if isinstance(cause, Failure):
                await self._engine.committer.carry_out(uow, attempts.on_death(uow.state, task, cause, uow.commit.now))
            else:
                loss = Loss(cause or lease.reason, lease.lost_worker, lease.last_heartbeat)
                uow.add(attempts.on_loss(uow.state, task, loss))

        await self._engine.committer.apply(lease.run, decide)

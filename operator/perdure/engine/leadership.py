"""Of several replicas, one runs the loops that look for work.

That only saves effort. Nothing is corrupted while two believe that they lead, so the lease needs no fence.
"""

import asyncio
import contextlib
import time
from collections.abc import Callable, Sequence
from typing import Final

import structlog

from perdure.engine.engine import Engine
from perdure.engine.loops import Loop, Work, running
from perdure.store import replicas
from perdure.store.database import UnavailableError

LEASE_SECONDS: Final = 5.0
_log = structlog.get_logger("perdure")


class Leadership(Loop):
    has_lasting_jobs = True

    def __init__(
        self, engine: Engine, replica: str, loops: Sequence[Loop], is_unfit: Callable[[], bool] = lambda: False
    ) -> None:
        """A replica that restarts under its old name takes up its lease at once."""
        super().__init__("leadership", engine.metrics)
        self._engine = engine
        self._replica = replica
        self._loops = loops
        self._is_unfit = is_unfit
        self._held_until = self._abstains_until = 0.0
        engine.metrics.leader.set_function(lambda: self.is_held)

    @property
    def is_held(self) -> bool:
        return time.monotonic() < self._held_until

    async def look(self) -> Work:
        if (asked_at := time.monotonic()) < self._abstains_until:
            return Work()
        is_ours = await replicas.lead(self._engine.beats, self._engine.driver, self._replica, LEASE_SECONDS)
        self._held_until = asked_at + LEASE_SECONDS if is_ours else 0
        return Work({"lead": self._lead} if is_ours else {})

    async def resign(self) -> None:
        """The next leader then need not wait for the lease to run out."""
        self._held_until, self._abstains_until = 0, time.monotonic() + LEASE_SECONDS
        with contextlib.suppress(UnavailableError):
            await replicas.resign(self._engine.beats, self._engine.driver, self._replica)

    async def _lead(self) -> None:
        _log.info("this replica leads")
        async with running(*self._loops):
            while self.is_held:
                await asyncio.sleep(self.interval / 4)
                if self._is_unfit():
                    await self.resign()
        _log.warning("this replica no longer leads")

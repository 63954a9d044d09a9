"""Keeps the clock on which silence is measured, and condemns the leases of workers that stayed silent too long.

Our outage is not the workers' fault. The clock ticks only after a request has gone the whole way that a heartbeat
goes, so it stands still while the operator, its Service or Postgres is down.
"""

import asyncio
import time
from datetime import timedelta
from typing import Final

import httpx

from perdure.engine.engine import Engine
from perdure.engine.loops import Loop, Work
from perdure.store import workers
from perdure.store.database import EmptiedError

_TICKS_PER_BEAT: Final = 4
_REMEMBER_SECONDS: Final = 3600
_FORGET_EVERY_SECONDS: Final = 60


class Watchman(Loop):
    def __init__(self, engine: Engine, client: httpx.AsyncClient) -> None:
        """`client` is for the address that workers use."""
        super().__init__("watchman", engine.metrics)
        self.interval = engine.workers.heartbeat / _TICKS_PER_BEAT
        self.is_rewound = asyncio.Event()
        """Set when the clock has gone backwards, which shows that the database was emptied or restored."""
        self._listened = timedelta()
        self._engine = engine
        self._client = client
        self._forget_at = 0.0
        self._listening_since: float | None = None

    @property
    def listening_for(self) -> float:
        """How long workers have been able to reach us without a break."""
        return time.monotonic() - self._listening_since if self._listening_since else 0

    async def look(self) -> Work:
        engine = self._engine
        await self._read_the_clock()
        await self._probe()
        await workers.tick(engine.db, engine.driver)
        if await workers.judge(engine.db, engine.driver):
            engine.condemned()
        if time.monotonic() >= self._forget_at:
            await workers.forget(engine.db, engine.driver, _REMEMBER_SECONDS)
            self._forget_at = time.monotonic() + _FORGET_EVERY_SECONDS
        return Work()

    async def _read_the_clock(self) -> None:
        try:
            listened = await workers.listened(self._engine.db, self._engine.driver)
        except EmptiedError:
            listened = None
        if listened is None or listened < self._listened:
            self.is_rewound.set()
        else:
            self._listened = listened

    async def _probe(self) -> None:
        # On a new connection, as a heartbeat is. One that was kept would outlive a broken Service.
        try:
            reply = await self._client.get("/worker/v1/ping", headers={"Connection": "close"})
            fault = None if reply.is_success else f"status {reply.status_code}"
        except httpx.HTTPError as error:
            fault = str(error) or type(error).__name__
        if fault:
            self._listening_since = None
            raise ConnectionError(f"no lease can expire while {self._client.base_url} is failing: {fault}")
        self._listening_since = self._listening_since or time.monotonic()

"""A worker's own life: it registers, beats and says goodbye. Every call is safe to repeat."""

import asyncio
import hashlib
import secrets
from collections.abc import Callable, Mapping
from datetime import timedelta

from perdure.core.model.records import StepProgress
from perdure.core.model.statuses import WorkerStatus
from perdure.engine.errors import UnauthenticatedError
from perdure.engine.protocol import HeartbeatReply
from perdure.store import runs
from perdure.store.database import Database, Session
from perdure.store.dispatch import workers
from perdure.store.dispatch.workers import Identity, Worker


class WorkerRegistry:
    def __init__(
        self,
        db: Database,
        heartbeat_db: Session,
        driver: str,
        heartbeat: float,
        on_expired: Callable[[], None],
    ) -> None:
        self.heartbeat = heartbeat
        self.listened = timedelta()
        """The furthest that the clock of silence has been seen. A database that is behind it has been restored."""
        self._db = db
        self._heartbeat_db = heartbeat_db
        self._driver = driver
        self._on_expired = on_expired
        self._check: asyncio.Task[None] | None = None

    async def register(self, key: str, identity: Identity) -> None:
        await workers.register(self._db, _id_of(key), self._driver, identity, WorkerStatus.HEALTHY)

    async def never_came(self, identity: Identity) -> None:
        """List as lost a worker that was given a node and never started there."""
        await workers.register(self._db, secrets.token_hex(16), self._driver, identity, WorkerStatus.LOST)

    async def identify(self, key: str) -> Worker:
        if worker := await workers.by_id(self._db, _id_of(key)):
            return worker
        raise UnauthenticatedError("this worker is not registered")

    async def beat(self, key: str, tokens: list[str], progress: Mapping[str, StepProgress] = {}) -> HeartbeatReply:
        renewed = await workers.beat(self._heartbeat_db, _id_of(key), tokens, progress)
        return HeartbeatReply(
            heartbeat=self.heartbeat,
            gone=[token for token in tokens if token not in renewed],
            cancel=[token for token, interrupted in renewed.items() if interrupted],
        )

    async def ping(self) -> None:
        """Takes a heartbeat's way to Postgres. It only reads, since anyone may call it."""
        await runs.now(self._heartbeat_db)

    async def check_commit(self) -> None:
        """Returns when a heartbeat would, which takes a writable server and any synchronous standby.

        Anyone may call it, so callers share the check that is under way.
        """
        if self._check is None or self._check.done():
            self._check = asyncio.create_task(workers.touch_driver(self._heartbeat_db, self._driver))
        await asyncio.shield(self._check)

    async def goodbye(self, key: str, reason: str) -> None:
        if await workers.end(self._db, _id_of(key), WorkerStatus.STOPPED, reason):
            self._on_expired()


def _id_of(key: str) -> str:
    return hashlib.sha256(key.encode()).hexdigest()[:32]

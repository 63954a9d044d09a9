"""The engine's commands, gathered. One engine serves one driver, and lives as long as its process."""

import contextlib
from collections.abc import AsyncIterator, Callable, Iterator
from typing import Any, Final

from perdure.engine.commit.committer import Committer
from perdure.engine.files.storage import FileSettings, FileStorage
from perdure.engine.metrics import Metrics
from perdure.engine.ports import ChaosHooks
from perdure.engine.runs.service import RunService
from perdure.engine.runs.waiters import EndWaiters
from perdure.engine.workers.attempts import Attempts
from perdure.engine.workers.claims import Claims
from perdure.engine.workers.idle_workers import IdleWorkers
from perdure.engine.workers.launches import Launches
from perdure.engine.workers.pool_queues import PoolQueues
from perdure.engine.workers.registry import WorkerRegistry
from perdure.engine.workers.transfers import Transfers
from perdure.store import schema
from perdure.store.database import Database, Pool, Session
from perdure.store.dispatch import workers

_CONNECTIONS: Final = 8
_HEARTBEAT_CONNECTIONS: Final = 2
_IN_POSTGRES: Final = FileSettings()


class Engine:
    def __init__(
        self,
        db: Database,
        heartbeat_db: Session,
        driver: str,
        heartbeat: float,
        chaos: Callable[["Engine"], ChaosHooks],
        files: FileSettings = _IN_POSTGRES,
    ) -> None:
        self.db = db
        self.heartbeat_db = heartbeat_db
        """For what keeps a lease alive, which must never queue behind other work."""
        self.driver = driver
        self.metrics = Metrics()
        self.expiry_listeners: list[Callable[[], None]] = []
        self.committer = Committer(db)
        self.committer.listeners.append(lambda commit: self.metrics.count(commit.change, commit.entries))
        self.runs = RunService(db, driver, self.committer, self.metrics)
        self.end_waiters = EndWaiters(db, self.committer)
        self.workers = WorkerRegistry(db, heartbeat_db, driver, heartbeat, self.notify_of_expiry)
        queues = PoolQueues(db, driver, self.workers, self.committer)
        self.claims = Claims(db, driver, self.committer, self.workers, queues)
        self.idle_workers = IdleWorkers(db, driver, queues, self.committer, self.metrics)
        self.chaos = chaos(self)
        self.files = FileStorage(db, files)
        self.transfers = Transfers(db, self.files)
        self.attempts = Attempts(db, self.committer, self.claims, self.transfers, self.chaos)
        self.launches = Launches(db, driver, self.committer, self.notify_of_expiry)

    async def clear_caches(self) -> None:
        """A failover may lose commits. Their numbers are then given to other events and attempts."""
        self.committer.clear_caches()
        self.attempts.clear_cache()

    @contextlib.contextmanager
    def temporary_listeners(self) -> Iterator[None]:
        """Those that are added within the block are removed at its end."""
        lists: list[list[Any]] = [self.committer.listeners, self.expiry_listeners, self.chaos.listeners]
        lengths = list(map(len, lists))
        try:
            yield
        finally:
            for listeners, length in zip(lists, lengths, strict=True):
                del listeners[length:]

    def notify_of_expiry(self) -> None:
        """Say that a lease has just expired."""
        for listener in self.expiry_listeners:
            listener()


@contextlib.asynccontextmanager
async def open_engine(
    url: str,
    *,
    driver: str,
    heartbeat: float,
    chaos: Callable[[Engine], ChaosHooks],
    is_pooled: bool = False,
    files: FileSettings = _IN_POSTGRES,
) -> AsyncIterator[Engine]:
    await schema.migrate(url)
    async with (
        Database(url, connections=_CONNECTIONS, application=f"perdure {driver}", is_pooled=is_pooled) as db,
        Pool(db.primary, connections=_HEARTBEAT_CONNECTIONS, is_pooled=is_pooled) as heartbeat_db,
    ):
        await workers.enrol_driver(db, driver, heartbeat)
        engine = Engine(db, heartbeat_db, driver, heartbeat, chaos, files)
        db.primary.on_reset.append(engine.clear_caches)
        yield engine

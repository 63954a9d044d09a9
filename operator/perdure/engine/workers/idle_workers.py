"""The workers that wait for a task: those of pools, and those that have started ahead of their own."""

import asyncio
import contextlib
from typing import Final

from perdure.core.model.statuses import TaskStatus
from perdure.engine.commit.committer import Committer
from perdure.engine.controller import Controller, Work
from perdure.engine.metrics import Metrics
from perdure.engine.workers.pool_queues import PoolQueues
from perdure.store.changes import Commit
from perdure.store.database import Database
from perdure.store.dispatch import launches
from perdure.store.dispatch.pools import Queue
from perdure.store.dispatch.workers import Worker

_LONGEST_WAIT_SECONDS: Final = 10
_POLL_SECONDS: Final = 0.1


class IdleWorkers(Controller):
    """Wakes them when there may be a task. It runs on every replica, and polls for what the others made ready.

    Waiting grants nothing. So a worker that dies or leaves while it waits holds no lease that would have to expire.
    """

    def __init__(self, db: Database, driver: str, queues: PoolQueues, committer: Committer, metrics: Metrics) -> None:
        super().__init__("idle-workers", metrics)
        self.poll_interval = _POLL_SECONDS
        self._db = db
        self._driver = driver
        self._queues = queues
        self._waiting: dict[Queue | str, list[asyncio.Event]] = {}
        """By their pool's queue, or else by their own name."""
        self._is_closed = False
        committer.listeners.append(self._on_commit)

    async def wait(self, worker: Worker) -> bool:
        """False if it is never going to get a task."""
        if worker.pool:
            await self._wait_on(Queue(worker.namespace_uid, worker.pool))
            return True
        wanted = await launches.of_worker(self._db, self._driver, worker)
        if is_wanted := bool(wanted and wanted.is_ahead and wanted.is_unclaimed):
            await self._wait_on(worker.name)
        return is_wanted

    async def _wait_on(self, key: Queue | str) -> None:
        if self._is_closed:
            raise ConnectionError("this replica is shutting down")
        self._waiting.setdefault(key, []).append(called := asyncio.Event())
        # A task may have become ready since this worker's claim.
        self.wake()
        try:
            with contextlib.suppress(TimeoutError):
                async with asyncio.timeout(_LONGEST_WAIT_SECONDS):
                    await called.wait()
        finally:
            self._waiting[key].remove(called)
            if not self._waiting[key]:
                del self._waiting[key]

    async def poll(self) -> Work:
        if ahead := {key for key in self._waiting if isinstance(key, str)}:
            for name in ahead - await launches.still_ahead(self._db, self._driver, ahead):
                for called in self._waiting.get(name, ()):
                    called.set()
        for queue, waiting in [(key, each) for key, each in self._waiting.items() if isinstance(key, Queue)]:
            # The last to come is the likeliest to be alive, and to have its interpreter warm.
            for _, called in zip(await self._queues.free(queue, len(waiting)), reversed(waiting), strict=False):
                called.set()
        return Work(poll_again_in=self.poll_interval if self._waiting else None)

    async def run(self) -> None:
        """Whoever still waited would keep the server from stopping."""
        self._is_closed = False
        try:
            await super().run()
        finally:
            self._is_closed = True
            for waiting in self._waiting.values():
                for called in waiting:
                    called.set()

    def _on_commit(self, commit: Commit) -> None:
        tasks = commit.change.tasks.values()
        if self._waiting and any(task.status is TaskStatus.READY and not task.is_held for task in tasks):
            self.wake()

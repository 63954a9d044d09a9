"""The queue of each pool."""

import asyncio
import contextlib
from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass, field
from time import monotonic
from typing import Final

from cachetools import LRUCache, TTLCache

from perdure.engine.commit.committer import Committer
from perdure.engine.controller import OUTAGES
from perdure.engine.workers.registry import WorkerRegistry
from perdure.store.changes import Commit
from perdure.store.database import Database
from perdure.store.dispatch import pools
from perdure.store.dispatch.pools import Queue, Queued

_READ_AHEAD: Final = 32
_MAX_REMEMBERED: Final = 10_000
_SUSPENSION_SECONDS: Final = 10
# For so long a task is left to the replica that made it ready, while this one has tasks of its own.
_AFFINITY_SECONDS: Final = 0.25


@dataclass
class _Head:
    tasks: deque[Queued] = field(default_factory=deque)
    reading: asyncio.Lock = field(default_factory=asyncio.Lock)
    first_seen: dict[Queued, float] = field(default_factory=dict)


class PoolQueues:
    """This replica's view of the queues. It may be stale: whether a task is free is decided in its run.

    It prefers the tasks that it has made ready itself, since their runs are in its cache. That also keeps the replicas
    from competing for the head of a queue.
    """

    def __init__(self, db: Database, driver: str, workers: WorkerRegistry, committer: Committer) -> None:
        self._db = db
        self._driver = driver
        self._workers = workers
        self._heads: LRUCache[Queue, _Head] = LRUCache(_MAX_REMEMBERED)
        self._taken: TTLCache[Queued, None] = TTLCache(_MAX_REMEMBERED, _SUSPENSION_SECONDS)
        self._ours: LRUCache[Queued, None] = LRUCache(_MAX_REMEMBERED)
        committer.listeners.append(self._on_commit)

    async def free(self, queue: Queue, most: int) -> list[Queued]:
        """Read afresh, the longest waiting first."""
        taken = set(self._taken)
        found = await pools.queued(
            self._db, self._driver, queue, listened=self._workers.listened, limit=most + len(taken)
        )
        return [queued for queued in found if queued not in taken and queued not in self._taken]

    async def next(self, queue: Queue) -> Queued | None:
        head = self._heads.setdefault(queue, _Head())
        async with head.reading:
            head.tasks = head.tasks or deque(self._preferred(head, await self.free(queue, _READ_AHEAD)))
            return head.tasks.popleft() if head.tasks else None

    def distrust(self, queue: Queue) -> None:
        """Another replica has been at it, and has probably taken the next ones too."""
        self._heads.setdefault(queue, _Head()).tasks.clear()

    @contextlib.contextmanager
    def taking(self, queued: Queued) -> Iterator[None]:
        """One that breaks its claim stays taken for a while, so that it holds up no other."""
        self._taken[queued] = None
        try:
            yield
        except OUTAGES:
            self._taken.pop(queued, None)
            raise
        self._taken.pop(queued, None)

    def _preferred(self, head: _Head, found: list[Queued]) -> list[Queued]:
        now = monotonic()
        head.first_seen = {queued: head.first_seen.get(queued, now) for queued in found}
        due = (each for each in found if each in self._ours or head.first_seen[each] < now - _AFFINITY_SECONDS)
        return [*due] or found[:1]

    def _on_commit(self, commit: Commit) -> None:
        for task in commit.change.tasks.values():
            if task.awaits_its_pool:
                self._ours[Queued(commit.change.run.uid, task.name)] = None

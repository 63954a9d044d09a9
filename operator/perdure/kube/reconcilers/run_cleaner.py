"""Deletes the Run objects whose time is up. Their journals stay, under a lifetime of their own."""

import contextlib
import functools
import itertools
import time
from collections.abc import Sequence
from datetime import UTC, datetime
from typing import Final

from perdure.engine.controller import Controller, Work
from perdure.engine.engine import Engine
from perdure.kube.client import FROM_THE_CACHE, RUNS, ApiError, Client, unless_no_longer_served
from perdure.kube.run_objects import REFUSED
from perdure.store import retention
from perdure.store.retention import Lifetimes

_DELETES_PER_POLL: Final = 4
# Each search passes over all the older runs that must stay.
_READ_AHEAD: Final = 200
_LIST_EVERY_SECONDS: Final = 3600


class RunCleaner(Controller):
    interval = 10.0
    pause = 0.05

    def __init__(self, cluster: Client, engine: Engine, defaults: Lifetimes, namespaces: Sequence[str]) -> None:
        super().__init__("run-cleaner", engine.metrics)
        self._cluster = cluster
        self._db = engine.db
        self._defaults = defaults
        self._namespaces = namespaces
        self._list_at = 0.0
        self._due: dict[str, str] = {}
        """The path of each, by its UID."""

    async def poll(self) -> Work:
        if self._defaults.run and time.monotonic() >= self._list_at:
            await self._find_the_refused(datetime.now(UTC) - self._defaults.run)
            self._list_at = time.monotonic() + min(self._defaults.run.total_seconds(), _LIST_EVERY_SECONDS)
        if not self._due:
            expired = await retention.expired_objects(self._db, self._defaults, self.fetch_limit(_READ_AHEAD))
            self._due |= {run.uid: RUNS.path(run.namespace, run.name) for run in expired}
        first = itertools.islice(self._due.items(), self.fetch_limit(_DELETES_PER_POLL))
        return Work({uid: functools.partial(self._delete, uid, path) for uid, path in first})

    async def _find_the_refused(self, before: datetime) -> None:
        """They have no journal, so the database cannot tell of them."""
        for path in [*map(RUNS.path, self._namespaces)] or [RUNS.path()]:
            with contextlib.suppress(ApiError):
                async for run in self._cluster.items(path, **REFUSED, **FROM_THE_CACHE):
                    if (ended := run["status"].get("finishedAt")) and datetime.fromisoformat(ended) < before:
                        self._due[run["metadata"]["uid"]] = RUNS.path_of(run)

    async def _delete(self, uid: str, path: str) -> None:
        del self._due[uid]
        with unless_no_longer_served():
            await self._cluster.change("DELETE", path, {"preconditions": {"uid": uid}})
        await retention.mark_deleted(self._db, uid)

"""The requests that wait for a run to end. Another replica may end it, so one query at a time looks for all of them."""

import asyncio
import contextlib
from typing import Final
from weakref import WeakValueDictionary

from perdure.engine.commit.committer import Committer
from perdure.store import runs
from perdure.store.changes import Commit
from perdure.store.database import Database, UnavailableError

_POLL_SECONDS: Final = 0.05


class EndWaiters:
    def __init__(self, db: Database, committer: Committer) -> None:
        self._db = db
        self._waiting: WeakValueDictionary[str, asyncio.Event] = WeakValueDictionary()
        self._polling: asyncio.Task[None] | None = None
        committer.listeners.append(self._on_commit)

    async def wait(self, uid: str, seconds: float) -> None:
        """Returns when the run is no longer under way, or the time is up."""
        ended = self._waiting.setdefault(uid, asyncio.Event())
        if self._polling is None or self._polling.done():
            self._polling = asyncio.create_task(self._poll())
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(seconds):
                await ended.wait()

    async def _poll(self) -> None:
        while uids := {*self._waiting}:
            with contextlib.suppress(UnavailableError):
                for uid in uids - await runs.under_way_among(self._db, uids):
                    self._tell(uid)
            await asyncio.sleep(_POLL_SECONDS)

    def _on_commit(self, commit: Commit) -> None:
        if commit.change.run.finished_at:
            self._tell(commit.change.run.uid)

    def _tell(self, uid: str) -> None:
        if ended := self._waiting.pop(uid, None):
            ended.set()

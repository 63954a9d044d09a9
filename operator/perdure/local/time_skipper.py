"""Moves the clocks of a run and its children on to their next timer, whenever none of them has anything else to do."""

import functools
from collections.abc import Callable
from typing import Final

from perdure.core.decisions import concurrency
from perdure.engine.controller import Controller, Work
from perdure.engine.engine import Engine
from perdure.store import runs
from perdure.store.changes import Commit
from perdure.store.dispatch import child_requests, tickets

# It is quicker to let so little pass.
_LEAST_SECONDS: Final = 0.01


class TimeSkipper(Controller):
    interval = 0.1

    def __init__(self, engine: Engine, on_stuck: Callable[[], None]) -> None:
        """`on_stuck` is called once the runs wait for something that no timer will bring."""
        super().__init__("time-skipper", engine.metrics)
        self._on_stuck = on_stuck
        self._engine = engine
        engine.committer.listeners.append(self._on_commit)

    def _on_commit(self, commit: Commit) -> None:
        if not any(task.is_at_work for task in commit.change.tasks.values()):
            self.wake()

    async def poll(self) -> Work:
        engine = self._engine
        if await runs.is_any_at_work(engine.db, engine.driver):
            return Work()
        uids = {run.uid for run in await runs.unfinished(engine.db, engine.driver)}
        if not (uids and await self._idle_seconds(uids)):
            return Work()
        return Work({None: functools.partial(engine.runs.skip_time, uids, functools.partial(self._idle_seconds, uids))})

    async def _idle_seconds(self, uids: set[str]) -> float | None:
        """How long nothing is going to happen. None if there are other runs by now."""
        driver = self._engine.driver
        async with self._engine.db.snapshot() as db:
            if (
                await runs.is_any_at_work(db, driver)
                or await child_requests.due(db, driver, 1)
                or any(any(concurrency.admit(queue)) for queue in await tickets.contested(db, driver))
                or uids != {run.uid for run in await runs.unfinished(db, driver)}
            ):
                return None
            timers = await runs.timers(db, driver, 1)
        if not timers:
            self._on_stuck()
        return next((timer.seconds for timer in timers if timer.seconds > _LEAST_SECONDS), None)

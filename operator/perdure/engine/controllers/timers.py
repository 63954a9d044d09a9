"""Advances a run when a retry, a wait or a deadline is due, or when its last change left work undone."""

import asyncio
import contextlib
import functools
from typing import Final

from perdure.engine.controller import MAX_JOBS, Controller, Work
from perdure.engine.engine import Engine
from perdure.store import runs
from perdure.store.changes import Commit

_MAX_YIELD_SECONDS: Final = 0.1


class TimerController(Controller):
    def __init__(self, engine: Engine, yields_to: Controller | None = None) -> None:
        """Loops of short waits can keep the event loop full, which slows each request of the controller `yields_to`."""
        super().__init__("timers", engine.metrics)
        self._yields_to = yields_to
        self._engine = engine
        engine.committer.listeners.append(self._on_commit)

    def _on_commit(self, commit: Commit) -> None:
        if commit.wake_at and (commit.wake_at - commit.now).total_seconds() <= self.interval:
            self.wake()

    async def poll(self) -> Work:
        if self._yields_to:
            with contextlib.suppress(TimeoutError):
                async with asyncio.timeout(_MAX_YIELD_SECONDS):
                    await self._yields_to.is_idle.wait()
        engine = self._engine
        timers = await runs.timers(engine.db, engine.driver, self.fetch_limit(2 * MAX_JOBS))
        return Work(
            {timer.uid: functools.partial(engine.runs.advance, timer.uid) for timer in timers if timer.seconds <= 0},
            poll_again_in=next((timer.seconds for timer in timers if timer.seconds > 0), None),
        )

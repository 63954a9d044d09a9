"""Releases the files whose time is up, and removes the bytes that nothing needs."""

from typing import Final

from perdure.engine.controller import Controller, Work
from perdure.engine.engine import Engine
from perdure.store import retention
from perdure.store.retention import Lifetimes

_RUNS_AT_ONCE: Final = 200
_REST_SECONDS: Final = 0.1


class FileCleaner(Controller):
    interval = 10.0
    # A store that does not answer is waited for, and a restart would not help.
    stall_timeout = 3600.0

    def __init__(self, engine: Engine, defaults: Lifetimes) -> None:
        super().__init__("file-cleaner", engine.metrics)
        self._engine = engine
        self._defaults = defaults

    async def poll(self) -> Work:
        released = await retention.release_files(self._engine.db, self._defaults, _RUNS_AT_ONCE)
        has_more = await self._engine.files.collect() or released == _RUNS_AT_ONCE
        return Work(poll_again_in=_REST_SECONDS if has_more else None)

"""Tells the leader at once of what another replica has committed. It is a hint: the leader's loops poll as well."""

from collections.abc import Sequence

from perdure.engine.engine import Engine
from perdure.engine.leadership import Leadership
from perdure.engine.loops import Loop, Work
from perdure.store import replicas


class Nudger(Loop):
    rest = 0.02

    def __init__(self, engine: Engine, leadership: Leadership) -> None:
        super().__init__("nudger", engine.metrics)
        self._db = engine.db
        self._leadership = leadership
        self._has_news = False
        engine.transitions.listeners.append(lambda _: self._on_news())
        engine.condemnation_listeners.append(self._on_news)
        engine.faults.listeners.append(self._on_news)

    async def look(self) -> Work:
        return Work({"nudge": self._nudge} if self._has_news else {})

    def _on_news(self) -> None:
        if not self._leadership.is_held:
            self._has_news = True
            self.wake()

    async def _nudge(self) -> None:
        self._has_news = False
        await replicas.nudge(self._db)


class Listener(Loop):
    has_lasting_jobs = True

    def __init__(self, engine: Engine, loops: Sequence[Loop]) -> None:
        super().__init__("listener", engine.metrics)
        self._db = engine.db
        self._loops = loops

    async def look(self) -> Work:
        return Work({"listen": lambda: replicas.on_each_nudge(self._db, self._wake_all)})

    def _wake_all(self) -> None:
        for loop in self._loops:
            loop.wake()

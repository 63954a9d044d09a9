"""Starts the runs of a schedule's past ticks, oldest first and a few at a time.

It stores nothing of its own. Each tick has one run whoever starts it, so a backfill goes on from wherever it stopped.
"""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from zoneinfo import ZoneInfo

from perdure.client.api import Api
from perdure.core.model.statuses import ENDED, RunPhase
from perdure.core.views import Page, RunView, Tick
from perdure.primitives.times import format_time
from perdure.primitives.values import Json


def local_time(tick: Tick) -> str:
    return f"{tick.time.astimezone(ZoneInfo(tick.timezone)):%Y-%m-%d %H:%M %Z}"


def is_under_way(tick: Tick) -> bool:
    return tick.phase is not None and tick.phase not in ENDED and not tick.is_set_aside


def _state(tick: Tick) -> str:
    if tick.is_set_aside:
        return "set aside"
    return "under way" if is_under_way(tick) else (tick.phase or "without a run").lower()


def tally(ticks: Sequence[Tick]) -> str:
    counts = Counter(map(_state, ticks))
    return ", ".join(f"{count:,} {state}" for state, count in counts.items())


def have_succeeded(ticks: Sequence[Tick]) -> bool:
    return all(tick.phase is RunPhase.SUCCEEDED for tick in ticks)


@dataclass
class Backfill:
    workflow: str
    start: str
    end: str
    redo: str
    params: dict[str, Json]
    parallelism: int
    reached: str = ""
    """The ID of the last tick that it has dealt with. A short retention may remove the runs of those before."""
    _ended: dict[str, Tick] = field(default_factory=dict)

    async def ticks(self, api: Api) -> list[Tick]:
        """From then on its span is theirs, since one such as `30d` would move."""
        span = {"from": self.start, "to": self.end, "redo": self.redo or None}
        ticks = (await api.get(Page[Tick], f"workflows/{self.workflow}/ticks", **span)).items
        if ticks:
            self.start, self.end = (format_time(each.time) for each in (ticks[0], ticks[-1]))
        self._ended |= {tick.id: tick for tick in ticks if tick.phase in ENDED}
        return [tick if tick.run else self._ended.get(tick.id, tick) for tick in ticks]

    async def advance(self, api: Api) -> list[Tick]:
        """Start as many runs as there is room for. Returns every tick as it is then."""
        ticks = await self.ticks(api)
        room = self.parallelism - sum(map(is_under_way, ticks))
        for index, tick in ((index, tick) for index, tick in enumerate(ticks) if tick.id > self.reached):
            if tick.run is None and room <= 0:
                break
            if tick.run is None:
                path = f"workflows/{self.workflow}/ticks/{tick.id}"
                run = RunView.model_validate(await api.post(path, {"params": self.params}))
                ticks[index] = tick.model_copy(update={"run": run.name, "run_uid": run.uid, "phase": run.phase})
                self._ended |= {tick.id: ticks[index]} if run.phase in ENDED else {}
                room -= 1
            self.reached = tick.id
        return ticks

    def is_over(self, ticks: Sequence[Tick]) -> bool:
        return not any(is_under_way(tick) or tick.id > self.reached for tick in ticks)

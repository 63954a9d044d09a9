"""The tasks and iterations of one run that may have something to do, in the order in which they are looked at.

This is what keeps the cost of an event from growing with the run. Looking at something needlessly is harmless.
"""

import heapq
from datetime import datetime
from typing import TypeAlias

Priority: TypeAlias = tuple[float, ...]


class ReadyQueue:
    def __init__(self) -> None:
        self._due: list[tuple[Priority, str]] = []
        self._held: list[tuple[Priority, str]] = []
        self._timers: list[tuple[datetime, Priority, str]] = []
        self._timer_of: dict[str, datetime] = {}

    @property
    def next_timer(self) -> datetime | None:
        while self._timers and self._timer_of.get(self._timers[0][2]) != self._timers[0][0]:
            heapq.heappop(self._timers)
        return self._timers[0][0] if self._timers else None

    @property
    def first_held(self) -> str | None:
        return self._held[0][1] if self._held else None

    def add(self, name: str, priority: Priority) -> None:
        heapq.heappush(self._due, (priority, name))

    def hold(self, name: str, priority: Priority) -> None:
        """Until the run has room for another task."""
        heapq.heappush(self._held, (priority, name))

    def set_timer(self, name: str, priority: Priority, time: datetime | None) -> None:
        if time is None:
            self._timer_of.pop(name, None)
        elif self._timer_of.get(name) != time:
            self._timer_of[name] = time
            heapq.heappush(self._timers, (time, priority, name))

    def take(self, now: datetime, *, has_room: bool) -> str | None:
        while (time := self.next_timer) and time <= now:
            _, priority, name = heapq.heappop(self._timers)
            del self._timer_of[name]
            self.add(name, priority)
        if has_room and self._held:
            heapq.heappush(self._due, heapq.heappop(self._held))
        return heapq.heappop(self._due)[1] if self._due else None

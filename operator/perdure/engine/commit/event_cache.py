"""Values in journals. None ever changes, so those in use are kept: a loop reads its items for every iteration."""

from collections.abc import Sequence
from typing import Final, TypeAlias, TypeVar

from cachetools import LRUCache

from perdure.core.model.entries import Entry
from perdure.core.model.events import Event, TaskScheduled, TaskSucceeded
from perdure.primitives import limits
from perdure.primitives.values import Json
from perdure.store import journal
from perdure.store.database import Database

_T = TypeVar("_T")
_Key: TypeAlias = tuple[str, int | str]
"""A run's UID, with an event's number or a loop's name."""

# What the loops under way read must fit together, or each iteration would fetch it again.
_KEPT_BYTES: Final = 4 * limits.LOOP_OUTPUT_BYTES
_LEAST_BYTES: Final = 4096


class _IndexedByRun(LRUCache[_Key, tuple[Json, int]]):
    def __init__(self) -> None:
        super().__init__(_KEPT_BYTES, _weight)
        self.keys_of: dict[str, set[_Key]] = {}

    def __setitem__(self, key: _Key, sized: tuple[Json, int]) -> None:
        super().__setitem__(key, sized)
        self.keys_of.setdefault(key[0], set()).add(key)

    def __delitem__(self, key: _Key) -> None:
        super().__delitem__(key)
        (keys := self.keys_of[key[0]]).remove(key)
        if not keys:
            del self.keys_of[key[0]]


class EventCache:
    def __init__(self, db: Database) -> None:
        self._db = db
        self._kept = _IndexedByRun()

    async def event(self, uid: str, seq: int) -> Event:
        found = self._kept.get((uid, seq)) or await journal.sized_event_at(self._db, uid, seq)
        return self._keep(uid, seq, found)

    async def loop_output(self, uid: str, loop: str) -> list[Json] | None:
        """None when it is past the limit."""
        found = self._kept.get((uid, loop)) or await journal.loop_output(self._db, uid, loop)
        return self._keep(uid, loop, found) if found else None

    def remember(self, uid: str, entries: Sequence[Entry], size: int) -> None:
        """Of events that were just written, `size` in all, those that the next change is likely to read."""
        for entry in entries:
            if type(entry.event) in (TaskScheduled, TaskSucceeded) and size <= 4 * _LEAST_BYTES:
                self._keep(uid, entry.seq, (entry.event, size))

    def forget(self, uid: str) -> None:
        for key in [*self._kept.keys_of.get(uid, ())]:
            del self._kept[key]

    def clear(self) -> None:
        self._kept = _IndexedByRun()

    def _keep(self, uid: str, key: int | str, sized: tuple[_T, int]) -> _T:
        self._kept[uid, key] = sized
        return sized[0]


def _weight(sized: tuple[Json, int]) -> int:
    return min(max(sized[1], _LEAST_BYTES), _KEPT_BYTES)

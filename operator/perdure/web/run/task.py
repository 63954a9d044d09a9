"""The part of a run's page that shows one task, and one of its attempts."""

import asyncio
from dataclasses import dataclass
from typing import Final

from perdure.client.api import Api, Filter
from perdure.core.model import events as e
from perdure.core.model.statuses import TaskStatus
from perdure.core.views import DescribedEvent, LogChunk, Page, TaskState, TaskView
from perdure.web.filters import MAX_CHARACTERS
from perdure.web.run import timeline
from perdure.web.run.timeline import Attempt

# The more events are asked for at once, the less data each may have.
_EVENTS_OF_ATTEMPTS: Final = 500
_EVENTS_OF_EFFECTS: Final = 256
_LOG_CHUNKS: Final = (20, 200, 999)
_ITERATIONS_WITH_OUTPUT: Final = 1_000


@dataclass(frozen=True, slots=True)
class LogEnd:
    chunks: list[LogChunk]
    is_cut: bool


@dataclass(frozen=True, slots=True)
class Focus:
    task: TaskState
    attempts: list[Attempt]
    has_earlier: bool
    has_later: bool
    origin: Attempt
    """The events that gave the task its input, or brought it over from an earlier run."""
    shown: Attempt | None = None
    earlier_effects: str | None = None
    """The cursor, if the attempt has more than are shown."""
    log: LogEnd | None = None
    whole: TaskView | None = None
    """Of a loop, for its output."""


async def focus_on(
    api: Api, here: str, task: TaskState, number: int | None, effects_before: int | None, last: int
) -> Focus:
    """`last` is the latest event that counts."""

    async def events(limit: int, before: int | None = None, **filters: Filter) -> Page[DescribedEvent]:
        cursor = min(before or last + 1, last + 1)
        return await api.get(
            Page[DescribedEvent], f"{here}/events", task=task.name, cursor=cursor, limit=limit, **filters
        )

    listing, origin = await asyncio.gather(
        events(_EVENTS_OF_ATTEMPTS, effects=False), events(2, type=[e.TaskScheduled.type, e.TaskInherited.type])
    )
    attempts, has_later = _attempts_in(listing, task), False
    if number and listing.next and number < attempts[0].number and (ends := (await events(1, attempt=number)).items):
        listing, has_later = await events(_EVENTS_OF_ATTEMPTS, ends[0].seq + 1, effects=False), True
        attempts = _attempts_in(listing, task)
    known = task, attempts, listing.next is not None, has_later, Attempt(task.name, 0, origin.items)
    if not (found := next((each for each in reversed(attempts) if number in (None, each.number)), None)):
        return Focus(*known)
    own = await events(len(found.events), found.events[-1].seq + 1, effects=False)
    effects = Page[DescribedEvent](items=[])
    if found.start:
        effects = await events(_EVENTS_OF_EFFECTS, effects_before, attempt=found.number, effects=True)
    shown = Attempt(task.name, found.number, sorted([*own.items, *effects.items], key=lambda event: event.seq))
    log = await _end_of_the_log(api, here, shown) if shown.first(e.TaskLeased.type) else None
    loop = task.loop if task.status is TaskStatus.SUCCEEDED else None
    has_a_small_output = loop and not loop.is_group and loop.size <= _ITERATIONS_WITH_OUTPUT
    whole = await api.get(TaskView, f"{here}/task", name=task.name) if has_a_small_output else None
    return Focus(*known, shown, effects.next, log, whole)


def _attempts_in(listing: Page[DescribedEvent], task: TaskState) -> list[Attempt]:
    """Without the first, if its beginning may have been cut off."""
    attempts = timeline.attempts_in(reversed(listing.items)).get(task.name, [])
    return attempts[1:] if listing.next and attempts[1:] else attempts


async def _end_of_the_log(api: Api, here: str, attempt: Attempt) -> LogEnd:
    """A chunk may be one line or many thousands."""
    query: dict[str, Filter] = {"task": attempt.task, "attempt": attempt.number, "tail": True}
    for most in _LOG_CHUNKS:
        chunks = (await api.get(Page[LogChunk], f"{here}/logs", limit=most + 1, **query)).items
        is_long = sum(len(chunk.text) for chunk in chunks) > MAX_CHARACTERS
        if is_long or len(chunks) <= most:
            return LogEnd(chunks, is_cut=is_long)
    return LogEnd(chunks[1:], is_cut=True)

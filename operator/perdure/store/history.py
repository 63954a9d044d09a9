"""Excerpts of a run for someone who looks at it. Only the count of a loop's past iterations grows with the run."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Final

from psycopg.rows import DictRow

from perdure.core.model.events import TYPES, TaskInherited, TaskScheduled
from perdure.core.model.names import with_its_undo
from perdure.core.model.projection import Task
from perdure.core.model.records import Progress
from perdure.core.model.statuses import RunPhase, TaskStatus
from perdure.core.model.transitions import RUN_TRANSITIONS, TASK_TRANSITIONS
from perdure.core.status_messages import TaskFacts
from perdure.core.views import DescribedEvent, Holdup, IterationView, LoopState, Page, TaskState
from perdure.primitives import values
from perdure.primitives.values import Json
from perdure.store import database, journal
from perdure.store.database import PAGE_BYTES, Session

_EVENT_BYTES: Final = 64 * 1024
_ITEM_CHARACTERS: Final = 2_000
_PHASES: Final = {kind.type: phase for kind, (_, phase) in RUN_TRANSITIONS.items() if phase}
_STATUSES: Final = {kind.type: status for kind, (_, status) in TASK_TRANSITIONS.items() if status}


@dataclass(frozen=True, slots=True)
class EventFilter:
    tasks: Sequence[str] = ()
    """Their events, less those about a loop's iterations."""
    types: Sequence[str] = ()
    attempt: int | None = None
    effects: bool | None = None


async def latest_events(
    db: Session, uid: str, wanted: EventFilter, *, before: int | None, limit: int
) -> Page[DescribedEvent]:
    """Newest first."""
    filters: dict[str, object] = {
        "tasks": list(set(wanted.tasks)),
        "types": list(wanted.types) or None,
        "attempt": wanted.attempt,
    }
    filters |= {"uid": uid, "effects": wanted.effects, "before": database.cursor_bound(before)}
    size = min(_EVENT_BYTES, PAGE_BYTES // limit)
    return await database.read_page(
        db, _described, "history.latest_events", key="seq", limit=limit, size=size, **filters
    )


async def tasks_now(db: Session, uid: str, scope: str) -> list[TaskState]:
    return [
        task_state(with_message(row))
        for row in await db.execute("history.tasks_now", uid=uid, scopes=with_its_undo(scope))
    ]


def with_message(row: DictRow) -> DictRow:
    """For a row of `task_facts`."""
    return row | {"message": TaskFacts.model_validate(row).message(), "loop": _loop_state(row)}


def task_state(row: DictRow) -> TaskState:
    return TaskState.model_validate(row | {"loop": _loop_state(row)})


def _loop_state(row: DictRow) -> LoopState | None:
    if not row["progress"]:
        return None
    cursor = Progress.model_validate(row["progress"])
    return LoopState(**cursor.model_dump(by_alias=False), done=cursor.begun - cursor.open)


async def tasks_then(db: Session, uid: str, scope: str, seq: int) -> list[TaskState]:
    """As the reducer would have them after that event. A task that was yet to be created is pending."""
    rows = await db.execute(
        "history.tasks_then", uid=uid, scopes=with_its_undo(scope), seq=seq, types=[*_STATUSES, TaskInherited.type]
    )
    loops = [row["name"] for row in rows if row["progress"]]
    counted = await db.execute("history.iterations_then", uid=uid, seq=seq, loops=loops) if loops else []
    counts = {row["task"]: row for row in counted}
    return [_task_then(row, counts.get(row["name"])) for row in rows]


async def phase_then(db: Session, uid: str, seq: int) -> RunPhase:
    latest = await db.column("history.phase_then", uid=uid, seq=seq, types=list(_PHASES))
    return _PHASES[latest[0]] if latest else RunPhase.CREATED


async def task_names(db: Session, uid: str, *, first: int, limit: int) -> list[str]:
    """In the order of their creation."""
    return await db.column("history.task_names", uid=uid, first=first, limit=limit)


async def iterations(
    db: Session, uid: str, loop: Task, *, status: RunPhase | None, at: int | None, after: int, limit: int
) -> Page[IterationView]:
    """With `at`, as they were after that event."""
    query = "history.iterations_at" if at else "history.iterations"
    filters = {"uid": uid, "loop": loop.name, "status": status, "at": at, "after": after}
    items = await _items_of(db, uid, loop)

    def shape(row: DictRow) -> IterationView:
        item = values.dumps(items[row["index"]]) if items else None
        return IterationView.model_validate(row | {"item": item and _clipped(item)})

    return await database.read_page(db, shape, query, key="index", limit=limit, **filters)


async def _items_of(db: Session, uid: str, loop: Task) -> list[Json] | None:
    scheduled = loop.payload_seq and await journal.event_at(db, loop.source or uid, loop.payload_seq, TaskScheduled)
    return scheduled.payload.action.get("over") if scheduled and scheduled.payload else None


def _clipped(text: str) -> str:
    return text if len(text) <= _ITEM_CHARACTERS else f"{text[:_ITEM_CHARACTERS]}…"


async def holdups(db: Session, namespace_uid: str, *, offset: int, limit: int) -> Page[Holdup]:
    rows = await db.execute("history.holdups", namespace_uid=namespace_uid, offset=offset, limit=limit + 1)
    return database.page_from(offset, [Holdup.model_validate(with_message(row)) for row in rows], limit)


def _task_then(row: DictRow, counts: DictRow | None) -> TaskState:
    status = row["data"]["status"] if row["data"] else _STATUSES.get(row["type"], TaskStatus.PENDING)
    is_inherited = bool(row["data"]) and status != TaskStatus.PENDING
    task = {"name": row["name"], "status": status, "attempts": row["attempts"], "inherited": is_inherited}
    if is_inherited or not (counts and counts["is_started"]):
        return task_state(task | {"progress": row["progress"] if is_inherited else None})
    cursor = Progress.model_validate(row["progress"])
    # A resumed group does not begin with its first try.
    passed = cursor.size - cursor.max_failures - 1 if cursor.is_group else 0
    moved = {name: counts[name] + passed for name in ("begun", "done")}
    return TaskState.model_validate(
        task | {"loop": counts | moved | {"size": cursor.size, "is_group": cursor.is_group}}
    )


def _described(row: DictRow) -> DescribedEvent:
    return DescribedEvent.model_validate(row | {"sentence": _sentence(row)})


def _sentence(row: DictRow) -> str:
    if row["type"] in TYPES and row["data"] is not None:
        return journal.entry_of(row).event.describe()
    return str(row["type"]).lower().removeprefix("task_").replace("_", " ")

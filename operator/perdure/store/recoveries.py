"""Finds the tasks that something has broken, and reads the events from which `core.recovery` gives its account."""

from collections.abc import Sequence

from perdure.core.model.entries import Entry
from perdure.core.recovery import account
from perdure.core.views import LostAttempt, Page, Recovery
from perdure.store import database, journal
from perdure.store.database import Session


async def of_run(db: Session, uid: str, *, at: int | None, offset: int, limit: int) -> Page[Recovery]:
    """The worst first. With `at`, as they were after that event."""
    found = await db.column("recoveries.tasks", uid=uid, at=database.cursor_bound(at), offset=offset, limit=limit + 1)
    tasks = database.page_from(offset, found, limit)
    return Page(items=await _accounts(db, uid, tasks.items, at), next=tasks.next)


async def of_task(db: Session, uid: str, task: str) -> Recovery | None:
    return next(iter(await _accounts(db, uid, [task], None)), None)


async def lost_attempts(db: Session, namespace_uid: str, *, offset: int, limit: int) -> Page[LostAttempt]:
    """Newest first."""
    found = await db.execute("recoveries.lost_attempts", namespace_uid=namespace_uid, offset=offset, limit=limit + 1)
    rows, items = database.page_from(offset, found, limit), []
    for row in rows.items:
        if told := await of_task(db, row["run_uid"], row["task"]):
            ends = (each.until for each in told.disruptions if each.attempt == row["attempt"] and each.next_attempt)
            items.append(LostAttempt.model_validate(row | {"recovery": told, "restarted_at": next(ends, None)}))
    return Page(items=items, next=rows.next)


async def _accounts(db: Session, uid: str, tasks: Sequence[str], at: int | None) -> list[Recovery]:
    entries: dict[str, list[Entry]] = {task: [] for task in tasks}
    for row in (
        await db.execute("recoveries.events", uid=uid, tasks=tasks, at=database.cursor_bound(at)) if tasks else ()
    ):
        entries[row["task"]].append(journal.entry_of(row))
    return [told for task, own in entries.items() if (told := account(task, own))]

"""What the runs before a resumed one know."""

from collections.abc import Sequence

from perdure.core.events import SignalReceived
from perdure.core.moves import Heritage
from perdure.core.state import Task
from perdure.store import journal
from perdure.store.database import Session, adapter


async def of_tasks(db: Session, uid: str, lineage: Sequence[str], tasks: Sequence[str]) -> list[Heritage]:
    rows = await db.execute("heritage.of_tasks", uid=uid, lineage=list(lineage), tasks=list(tasks))
    return [
        Heritage(adapter(Task).validate_python(row), row["run"], row["run_succeeded"], row["is_retried"])
        for row in rows
    ]


async def signal(db: Session, lineage: Sequence[str], name: str) -> SignalReceived | None:
    rows = await db.execute("heritage.signal", lineage=list(lineage), name=name)
    return await journal.event_at(db, rows[0]["run"], rows[0]["seq"], SignalReceived) if rows else None

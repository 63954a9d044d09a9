"""What the runs before a resumed one know."""

from collections.abc import Sequence

from psycopg.rows import DictRow

from perdure.core.events import SignalReceived
from perdure.core.moves import Heritage
from perdure.core.state import Iteration, Task
from perdure.store import journal
from perdure.store.database import Session, adapter


async def of_tasks(db: Session, uid: str, lineage: Sequence[str], tasks: Sequence[str]) -> list[Heritage[Task]]:
    rows = await db.execute("heritage.of_tasks", uid=uid, lineage=list(lineage), tasks=list(tasks))
    return [Heritage(adapter(Task).validate_python(row), *_circumstances(row)) for row in rows]


async def of_iteration(
    db: Session, uid: str, lineage: Sequence[str], loop: str, index: int
) -> Heritage[Iteration] | None:
    rows = await db.execute("heritage.of_iteration", uid=uid, lineage=list(lineage), loop=loop, index=index)
    return Heritage(adapter(Iteration).validate_python(rows[0]), *_circumstances(rows[0])) if rows else None


async def signal(db: Session, lineage: Sequence[str], name: str) -> SignalReceived | None:
    rows = await db.execute("heritage.signal", lineage=list(lineage), name=name)
    return await journal.event_at(db, rows[0]["run"], rows[0]["seq"], SignalReceived) if rows else None


def _circumstances(row: DictRow) -> tuple[str, bool, bool]:
    return row["run"], row["run_succeeded"], row["is_retried"]

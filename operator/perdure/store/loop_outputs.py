"""A loop's output. It is stored item by item, and put together only when it is read."""

from perdure.spec import limits
from perdure.spec.values import Json
from perdure.store.database import Session


async def assemble(db: Session, uid: str, loop: str) -> tuple[list[Json], int] | None:
    """The output of a loop that succeeded, and the size of the events that hold it. None past the limit."""
    most = limits.LOOP_OUTPUT_BYTES
    rows = await db.execute("loop_outputs.items", uid=uid, loop=loop, most=most)
    if (size := rows[0]["total"] if rows else 0) > most:
        return None
    lists: dict[str, list[Json]] = {loop: []}
    for row in rows:
        item = lists.setdefault(row["inner"], []) if row["inner"] else (row["data"] or {}).get("output")
        lists.setdefault(row["loop"], []).append(item)
    return lists[loop], size

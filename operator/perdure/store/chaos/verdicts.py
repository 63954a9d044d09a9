"""The verdict on each run of a Scenario. `journal.create` opens it, and it is given once."""

from collections.abc import Sequence

from perdure.core.model.events import FORMAT
from perdure.core.model.statuses import ScenarioPhase
from perdure.core.views import Check, FaultView, Page, ScenarioView, Verdict
from perdure.primitives import values
from perdure.store import database
from perdure.store.database import Session


async def due(db: Session, driver: str, limit: int) -> list[str]:
    """The runs that have ended and have none yet."""
    return await db.column("verdicts.due", driver=driver, format=FORMAT, limit=limit)


async def give(db: Session, uid: str, checks: Sequence[Check], faults: Sequence[FaultView]) -> None:
    await db.execute(
        "verdicts.give",
        uid=uid,
        phase=ScenarioPhase.PASSED if all(check.passed for check in checks) else ScenarioPhase.FAILED,
        checks=values.dumps([check.model_dump(mode="json") for check in checks]),
        faults=values.dumps([fault.model_dump(mode="json") for fault in faults]),
    )


async def of_run(db: Session, uid: str) -> Verdict | None:
    return await db.first(Verdict, "verdicts.of_run", uid=uid)


async def checkpoints(db: Session, uid: str) -> dict[str, int]:
    """How many each task has saved."""
    return {row["task"]: row["count"] for row in await db.execute("verdicts.checkpoints", uid=uid)}


async def in_doubt(db: Session, uid: str) -> set[str]:
    return set(await db.column("verdicts.in_doubt", uid=uid))


async def page(db: Session, namespace_uid: str, *, before: int | None, limit: int) -> Page[ScenarioView]:
    """Newest first."""
    filters = {"namespace_uid": namespace_uid, "before": database.cursor_bound(before)}
    return await database.read_page(db, ScenarioView.model_validate, "verdicts.page", key="id", limit=limit, **filters)

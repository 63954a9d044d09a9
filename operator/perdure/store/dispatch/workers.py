"""Workers, their heartbeats, and the clock on which their silence is measured."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field
from datetime import timedelta

from perdure.core.model.records import StepProgress
from perdure.core.model.statuses import BEATS_TO_LOST, BEATS_TO_SUSPECT, WorkerStatus
from perdure.core.views import Page, WorkerView
from perdure.primitives import values
from perdure.store import database
from perdure.store.database import Session


@dataclass(frozen=True, slots=True)
class Identity:
    """Who a worker has proved to be. It may claim the launch `name`, or else the tasks of its `pool`."""

    namespace: str
    namespace_uid: str
    name: str
    node: str | None
    pool: str | None = field(default=None, kw_only=True)


@dataclass(frozen=True, slots=True)
class Worker(Identity):
    id: str
    status: WorkerStatus


async def enrol_driver(db: Session, driver: str, heartbeat: float) -> None:
    await db.execute("workers.enrol_driver", driver=driver, heartbeat=heartbeat)


async def touch_driver(db: Session, driver: str) -> None:
    """A write that changes nothing."""
    await db.execute("workers.touch_driver", driver=driver)


async def tick(db: Session, driver: str) -> None:
    await db.execute("workers.tick", driver=driver)


async def listened(db: Session, driver: str) -> timedelta | None:
    """The clock that measures silence, at its last tick. It goes back only if the database loses writes."""
    return await db.value(timedelta, "workers.listened", driver=driver)


async def has_ticked_lately(db: Session, driver: str) -> bool:
    """Whether the driver's clock has ticked within the length of a lease."""
    return bool(await db.execute("workers.has_ticked_lately", driver=driver, lost=BEATS_TO_LOST))


async def register(db: Session, worker_id: str, driver: str, identity: Identity, status: WorkerStatus) -> None:
    await db.execute("workers.register", id=worker_id, driver=driver, status=status, **asdict(identity))


async def by_id(db: Session, worker_id: str) -> Worker | None:
    return await db.first(Worker, "workers.by_id", id=worker_id)


async def latest_named(db: Session, namespace: str, name: str) -> Worker | None:
    return await db.first(Worker, "workers.latest_named", namespace=namespace, name=name)


async def beat(
    db: Session, worker_id: str, tokens: Sequence[str], progress: Mapping[str, StepProgress]
) -> dict[str, bool]:
    """Renew the named leases. For each one that was renewed, whether its run wants the step stopped."""
    told = values.dumps({token: each.model_dump() for token, each in progress.items()})
    rows = await db.execute("workers.beat", id=worker_id, tokens=list(tokens), progress=told)
    return {row["token"]: row["interrupted"] for row in rows}


async def expire_silent(db: Session, driver: str) -> bool:
    """Mark silent workers, and expire leases that were not renewed. True if there were any such leases."""
    await db.execute("workers.mark_silent", driver=driver, suspect=BEATS_TO_SUSPECT, lost=BEATS_TO_LOST)
    reason = f"it missed {BEATS_TO_LOST} heartbeats"
    return bool(await db.execute("workers.expire_leases", driver=driver, lost=BEATS_TO_LOST, reason=reason))


async def is_given_up(db: Session, worker_id: str) -> bool:
    """Whether the worker is lost and the journals record that. Until then its reports are still accepted."""
    return bool(await db.execute("workers.is_given_up", id=worker_id))


async def end(db: Session, worker_id: str, status: WorkerStatus, reason: str) -> bool:
    """Mark a worker that is known to be gone, and expire its leases. True if it held any."""
    return bool(await db.execute("workers.end", id=worker_id, status=status, reason=reason))


async def silent_nodes(db: Session, driver: str, seconds: float) -> dict[str, float]:
    """The nodes on which a worker has gone silent within this time, and how long ago."""
    rows = await db.execute("workers.silent_nodes", driver=driver, seconds=seconds)
    return {row["node"]: row["seconds"] for row in rows}


async def is_heard_on(db: Session, driver: str, node: str) -> bool:
    """Whether any worker on the node has reported in lately."""
    return bool(await db.execute("workers.is_heard_on", driver=driver, node=node, suspect=BEATS_TO_SUSPECT))


async def page(db: Session, namespace_uid: str, *, after: str | None, limit: int) -> Page[WorkerView]:
    """Newest first."""
    filters = {"namespace_uid": namespace_uid, "after": after, "lost": BEATS_TO_LOST}
    return await database.read_page(db, WorkerView.model_validate, "workers.page", key="id", limit=limit, **filters)


async def forget(db: Session, driver: str, seconds: float) -> None:
    """Remove workers and drivers that have been gone for this long."""
    await db.execute("workers.forget", driver=driver, seconds=seconds)

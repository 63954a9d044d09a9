"""Leases: one for each attempt. They are granted and ended by `changes.append`, and renewed by `workers.beat`."""

from dataclasses import dataclass
from datetime import datetime

from perdure.core.model.events import FORMAT
from perdure.primitives import values
from perdure.primitives.values import Json
from perdure.store.database import Session


@dataclass(frozen=True, slots=True)
class Grant:
    token: str
    task: str
    attempt: int
    worker: str
    request: str


@dataclass(frozen=True, slots=True)
class Lease:
    token: str
    run: str
    task: str
    attempt: int
    worker: str
    ended_by: str | None = None


@dataclass(frozen=True, slots=True)
class ExpiredLease:
    """A lease that has been judged lost, and whose journal does not say so yet."""

    run: str
    task: str
    attempt: int
    reason: str
    last_heartbeat: datetime
    namespace: str
    lost_worker: str | None
    has_ended: bool | None
    """Whether its worker is known to have ended, and has not just gone silent."""


async def by_token(db: Session, token: str) -> Lease | None:
    return await db.first(Lease, "leases.by_token", token=token)


async def by_request(db: Session, worker: str, request: str) -> Lease | None:
    return await db.first(Lease, "leases.by_request", worker=worker, request=request)


async def expire_all_of_run(db: Session, uid: str, reason: str) -> None:
    await db.execute("leases.expire_all_of_run", uid=uid, reason=reason)


async def expired(db: Session, driver: str, limit: int) -> list[ExpiredLease]:
    return await db.all(ExpiredLease, "leases.expired", driver=driver, format=FORMAT, limit=limit)


async def keep_late_report(db: Session, token: str, report: Json) -> None:
    await db.execute("leases.keep_late_report", token=token, report=values.dumps(report))


async def was_any_held_by(db: Session, uid: str, worker: str) -> bool:
    return bool(await db.execute("leases.held_by", uid=uid, worker=worker))

"""Runs whose time is up."""

import re
from collections.abc import Collection
from dataclasses import dataclass
from datetime import timedelta

from psycopg.errors import ForeignKeyViolation

from perdure.store.database import Session
from perdure.store.runs import RunRef, namespaces


@dataclass(frozen=True, slots=True)
class Lifetimes:
    """For runs that have none of their own. None means for ever."""

    run: timedelta | None = None
    journal: timedelta | None = None
    files: timedelta | None = None


async def remove_journals(db: Session, defaults: Lifetimes, *, runs: int, events: int) -> int:
    """Removes whole runs until either bound is reached, all in one statement. Returns how many events they had."""
    try:
        return sum(await db.column("retention.remove_journals", default=defaults.journal, runs=runs, events=events))
    except ForeignKeyViolation:  # One of them was resumed at this moment.
        return 0


async def remove_all(db: Session, pattern: str, but: Collection[str], age: float) -> list[str]:
    """The runs of the namespaces whose UIDs match, but for some with their children, and those that were resumed."""
    namespace_uids = [uid for uid in await namespaces(db) if re.fullmatch(pattern, uid)]
    return await db.column("retention.remove_all", namespace_uids=namespace_uids, but=list(but), age=age)


async def expired_objects(db: Session, defaults: Lifetimes, limit: int) -> list[RunRef]:
    return await db.all(RunRef, "retention.expired_objects", run=defaults.run, journal=defaults.journal, limit=limit)


async def mark_deleted(db: Session, uid: str) -> None:
    await db.execute("retention.disposed_of", uid=uid)


async def release_files(db: Session, defaults: Lifetimes, limit: int) -> int:
    """Returns how many runs have let go of their files."""
    return len(await db.execute("retention.release_files", default=defaults.files, limit=limit))

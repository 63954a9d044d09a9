"""The runs that have no Run object, and how far the database has come with them."""

from collections import Counter
from dataclasses import asdict, dataclass
from typing import Final

from perdure.store.database import Session
from perdure.store.retention import Lifetimes

MAY_HAVE_RUN: Final = "the database was restored, and its child may have run already"


@dataclass(frozen=True, slots=True)
class Position:
    epoch: str
    """A new one begins whenever the database is found to have been restored."""
    progress: int


async def is_named(db: Session, namespace_uid: str, name: str) -> bool:
    return bool(await db.execute("objectless.is_named", namespace_uid=namespace_uid, name=name))


async def namespaces(db: Session, driver: str) -> dict[str, str]:
    """The name of each in which some have not ended, by its UID."""
    return {row["namespace_uid"]: row["namespace"] for row in await db.execute("objectless.namespaces", driver=driver)}


async def unfinished(db: Session, driver: str, namespace_uid: str) -> list[str]:
    return await db.column("objectless.unfinished", driver=driver, namespace_uid=namespace_uid)


async def stalled(db: Session) -> Counter[str]:
    """How many of each namespace have been set aside, and need attention."""
    return Counter(await db.column("objectless.stalled"))


async def needs_its_workspace(db: Session, first: str, defaults: Lifetimes) -> bool | None:
    """Of the runs that share the workspace of this one. None if it has no journal."""
    [is_needed] = await db.column(
        "objectless.needs_its_workspace", first=first, run=defaults.run, journal=defaults.journal
    )
    return None if is_needed is None else bool(is_needed)


async def position(db: Session, driver: str) -> Position:
    [found] = await db.all(Position, "objectless.position", driver=driver)
    return found


async def advance(db: Session, driver: str, least: Position, step: int) -> Position | None:
    """None if the database is behind `least`, or in another epoch."""
    return await db.first(Position, "objectless.advance", driver=driver, step=step, **asdict(least))


async def begin_epoch(db: Session, driver: str, old: str, new: str, *, has_had_any: bool) -> None:
    """Unless another has. It sets aside all that have not ended, and refuses the children that may have run."""
    refusal = MAY_HAVE_RUN if has_had_any else None
    await db.execute("objectless.begin_epoch", driver=driver, old=old, new=new, refusal=refusal)

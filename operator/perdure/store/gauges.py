"""The numbers behind the gauges in /metrics."""

from collections.abc import Collection
from dataclasses import dataclass

from perdure.store.database import Session


@dataclass(frozen=True, slots=True)
class Reading:
    gauge: str
    labels: list[str]
    value: float


async def read(db: Session, driver: str, gone: Collection[str] = ()) -> list[Reading]:
    """Nobody can deal with the dead letters of namespaces that are `gone`, so those are not counted."""
    return await db.all(Reading, "gauges.read", driver=driver, gone=list(gone))

"""The numbers behind the gauges in /metrics."""

from dataclasses import dataclass

from perdure.store.database import Session


@dataclass(frozen=True, slots=True)
class Reading:
    gauge: str
    labels: list[str]
    value: float


async def read(db: Session, driver: str) -> list[Reading]:
    return await db.all(Reading, "gauges.read", driver=driver)

"""The workers that should exist. Rows come and go with `changes.append`; here they are read and annotated."""

from collections.abc import Collection
from dataclasses import asdict, dataclass
from datetime import timedelta
from typing import Final

from perdure.core.model.events import FORMAT
from perdure.core.model.names import AHEAD, TWIN
from perdure.store.database import Session
from perdure.store.dispatch.workers import Identity

LONGEST_WAIT_AHEAD: Final = timedelta(minutes=1)
"""How long a worker that has started ahead waits for its task."""


@dataclass(frozen=True, slots=True)
class WantedLaunch:
    name: str
    run: str
    task: str
    namespace: str
    namespace_uid: str
    is_created: bool
    is_unclaimed: bool
    waiting_for: str | None
    is_ready: bool
    """False while the steps before its task are still at work."""
    is_ahead: bool
    """Whether it counts on a worker that starts ahead of the task."""
    is_twin: bool = False
    """Whether it was looked up by the name of its second worker."""
    needs_room: bool = False
    """Whether it is within the caps only once the workers that have started ahead of other tasks are gone."""

    @property
    def worker(self) -> str:
        return self.name + AHEAD if self.is_ahead else self.name


@dataclass(frozen=True, slots=True)
class Caps:
    in_all: int
    per_namespace: int


async def by_name(db: Session, driver: str, namespace: str, name: str) -> WantedLaunch | None:
    """The launch that a worker of this name is for."""
    kind = {"name": name.removesuffix(TWIN).removesuffix(AHEAD), "is_ahead": name.endswith(AHEAD)}
    return await db.first(
        WantedLaunch, "launches.by_name", driver=driver, namespace=namespace, **kind, is_twin=name.endswith(TWIN)
    )


async def of_worker(db: Session, driver: str, worker: Identity) -> WantedLaunch | None:
    wanted = await by_name(db, driver, worker.namespace, worker.name)
    return wanted if wanted and wanted.namespace_uid == worker.namespace_uid else None


async def unclaimed(db: Session, driver: str, *, untouched_for: float, limit: int) -> list[WantedLaunch]:
    """Those that were created and have not claimed their task, the longest unseen first."""
    return await db.all(
        WantedLaunch, "launches.unclaimed", driver=driver, format=FORMAT, seconds=untouched_for, limit=limit
    )


async def next_to_create(db: Session, driver: str, caps: Caps, limit: int) -> list[WantedLaunch]:
    return await db.all(WantedLaunch, "launches.next", driver=driver, format=FORMAT, limit=limit, **asdict(caps))


async def next_to_start_ahead(db: Session, driver: str, caps: Caps, limit: int) -> list[WantedLaunch]:
    bounds = {"limit": limit, "patience": LONGEST_WAIT_AHEAD, **asdict(caps)}
    return await db.all(WantedLaunch, "launches.next_ahead", driver=driver, format=FORMAT, **bounds)


async def still_ahead(db: Session, driver: str, workers: Collection[str]) -> set[str]:
    """Those of these workers that have to go on waiting for their task."""
    names = [worker.removesuffix(AHEAD) for worker in workers]
    return {name + AHEAD for name in await db.column("launches.still_ahead", driver=driver, names=names)}


async def dismiss_ahead(
    db: Session, driver: str, *, namespace: str | None = None, age: timedelta = timedelta()
) -> list[tuple[str, str]]:
    """Give up the workers that wait for their task. Returns the namespace and the name of each."""
    rows = await db.execute("launches.dismiss_ahead", driver=driver, namespace=namespace, age=age, suffix=AHEAD)
    return [(row["namespace"], row["name"]) for row in rows]


async def mark_created(db: Session, wanted: WantedLaunch, *, waiting_for: str | None = None) -> None:
    await _update(db, wanted, is_created=True, waiting_for=waiting_for, pause=0)


async def postpone(db: Session, wanted: WantedLaunch, *, waiting_for: str | None = None, pause: float = 0) -> None:
    """A worker that was to start ahead is given up, and the next is created when the task is ready."""
    await _update(db, wanted, is_created=False, waiting_for=waiting_for, pause=pause)


async def _update(db: Session, wanted: WantedLaunch, **fields: object) -> None:
    # Two statements, because an append locks the run first and the launch second, and the reverse could deadlock.
    for uid in await db.column("launches.update", name=wanted.name, is_ahead=wanted.is_ahead, **fields):
        await db.execute("launches.touch_run", uid=uid)

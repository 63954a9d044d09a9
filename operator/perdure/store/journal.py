"""Beginning a run's journal, and reading it back. `changes` appends to it."""

from collections.abc import AsyncIterator, Collection, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Final, TypeVar

from psycopg.rows import DictRow

from perdure.core.model.entries import Entry
from perdure.core.model.events import CheckpointSaved, Event, RunCreated
from perdure.core.model.lineage import Lineage
from perdure.core.model.projection import Projection, Run, Task
from perdure.primitives import limits, values
from perdure.primitives.files import digests_in
from perdure.primitives.values import Json
from perdure.store.changes import Commit
from perdure.store.database import PAGE_BYTES, Session, adapter, row_unless_removed
from perdure.store.upcast import read_entry

_E = TypeVar("_E", bound=Event)
_PAGE_EVENTS: Final = 1_000


@dataclass(frozen=True, slots=True)
class Head:
    seq: int
    format: int
    driver: str | None
    wake_at: datetime | None
    now: datetime


@dataclass(frozen=True, slots=True)
class ResumeClaim:
    """A resumed run's claim on the run before it, and on dead letters that must all still be pending."""

    run: str
    letters: Collection[str]
    is_exclusive: bool
    """An exclusive claim may be made on a run once."""
    files: Collection[str]
    """Those that the resume counts on, which must all still be stored."""


async def create(
    db: Session,
    entry: Entry,
    state: Projection,
    *,
    namespace_uid: str,
    driver: str,
    origin: Json,
    origin_key: str | None,
    claim: ResumeClaim | None,
    is_disposable: bool,
    is_due: bool,
) -> bool:
    """Begin a journal. False when the run already has one, or another has the key, the name or the claim."""
    assert isinstance(entry.event, RunCreated)
    plan, resumes = entry.event.plan, entry.event.resumes
    sharing_a_workspace = Lineage(resumes.lineage, resumes.resets).of_workspace() if resumes else []
    created = await db.execute(
        "journal.create",
        run=adapter(Run).dump_json(state.run).decode(),
        tasks=adapter(list[Task]).dump_json([*state.tasks.values()]).decode(),
        data=(data := str(entry.row()["data"])),
        files=digests_in(data),
        needed_files=[*claim.files] if claim else [],
        namespace_uid=namespace_uid,
        driver=driver,
        origin=values.dumps(origin),
        origin_key=key_of_a_successor(claim.run) if claim and claim.is_exclusive else origin_key,
        seed=entry.event.chaos and entry.event.chaos.seed,
        resumes=claim and claim.run,
        letters=[*claim.letters] if claim else [],
        actor=entry.event.actor,
        parent=state.run.parent,
        name=state.run.name,
        workspace=[state.run.uid, *sharing_a_workspace][-1] if plan.workspace else None,
        is_disposable=is_disposable,
        is_due=is_due,
        keep_run=_lifetime(plan.retention.run),
        keep_journal=_lifetime(plan.retention.journal),
        keep_files=_lifetime(plan.retention.files),
    )
    return bool(created)


def key_of_a_successor(uid: str) -> str:
    return f"resume/{uid}"


def _lifetime(seconds: float | None) -> timedelta:
    return timedelta(seconds=-1 if seconds is None else seconds)


async def set_timer(db: Session, commit: Commit) -> bool:
    """For a commit with no events. False, as for `changes.append`, when the journal has grown."""
    uid = commit.change.run.uid
    return bool(await db.execute("journal.set_timer", uid=uid, after=commit.after, wake_at=commit.wake_at))


async def head(db: Session, uid: str) -> Head | None:
    return await db.first(Head, "journal.head", uid=uid)


async def read(db: Session, uid: str, *, after: int, limit: int) -> list[Entry]:
    """The events that follow `after`. Fewer than `limit` may come although more follow, when they are large."""
    return list(map(entry_of, await db.execute("journal.read", uid=uid, after=after, limit=limit, size=PAGE_BYTES)))


async def pages(db: Session, uid: str) -> AsyncIterator[list[Entry]]:
    after = 0
    while page := await read(db, uid, after=after, limit=_PAGE_EVENTS):
        yield page
        after = page[-1].seq


async def event_at(db: Session, uid: str, seq: int, expected: type[_E]) -> _E:
    event, _ = await sized_event_at(db, uid, seq)
    assert isinstance(event, expected)
    return event


async def sized_event_at(db: Session, uid: str, seq: int) -> tuple[Event, int]:
    row = row_unless_removed(await db.execute("journal.at", uid=uid, seq=seq))
    return entry_of(row).event, row["size"]


async def last_checkpoint(db: Session, runs: Sequence[str], task: str) -> CheckpointSaved | None:
    """In the first of these runs that has one."""
    for row in await db.execute("journal.last_checkpoint", runs=list(runs), task=task):
        event = entry_of(row).event
        assert isinstance(event, CheckpointSaved)
        return event
    return None


async def time_at(db: Session, uid: str, seq: int) -> datetime | None:
    return await db.value(datetime, "journal.time_at", uid=uid, seq=seq)


def entry_of(row: DictRow) -> Entry:
    return read_entry(row | {"time": row["time"].isoformat()})


async def loop_output(db: Session, uid: str, loop: str) -> tuple[list[Json], int] | None:
    """The output of a loop that succeeded, and the size of the events that hold it. None past the limit."""
    most = limits.LOOP_OUTPUT_BYTES
    rows = await db.execute("journal.loop_items", uid=uid, loop=loop, most=most)
    if (size := rows[0]["total"] if rows else 0) > most:
        return None
    lists: dict[str, list[Json]] = {loop: []}
    for row in rows:
        item = lists.setdefault(row["inner"], []) if row["inner"] else (row["data"] or {}).get("output")
        lists.setdefault(row["loop"], []).append(item)
    return lists[loop], size

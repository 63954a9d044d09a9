"""Appending to a run's journal, together with all that follows from the events, and reading it back."""

from collections.abc import AsyncIterator, Iterable
from dataclasses import asdict, dataclass, field
from datetime import datetime
from typing import Final, TypeVar

from psycopg.rows import DictRow

from perdure.core.entries import Entry
from perdure.core.events import Event, RunCreated, TaskDeadLettered
from perdure.core.names import launch_name
from perdure.core.state import Effect, Iteration, State, Task
from perdure.spec import limits, values
from perdure.spec.values import Json
from perdure.store.database import Session, adapter
from perdure.store.leases import Grant

_E = TypeVar("_E", bound=Event)
_PAGE_EVENTS: Final = 1_000
_PAGE_BYTES: Final = 4 * limits.MIB


@dataclass(frozen=True, slots=True)
class Head:
    seq: int
    format: int
    driver: str | None
    wake_at: datetime | None
    now: datetime


@dataclass(slots=True)
class Commit:
    """Events that are written in one statement, and the state that they changed."""

    after: int
    now: datetime
    change: State
    entries: list[Entry] = field(default_factory=list)
    tasks_before: dict[int, Task] = field(default_factory=dict)
    """By the number of each event of an attempt: its task as that event found it."""
    grants: list[Grant] = field(default_factory=list)
    wake_at: datetime | None = None


@dataclass(frozen=True, slots=True)
class Span:
    """The tasks whose names sort from `first` to before `beyond`."""

    first: str = ""
    beyond: str = "~"


@dataclass(frozen=True, slots=True)
class Claim:
    """A resumed run's claim on the pending dead letters of some tasks of the run before it."""

    run: str
    tasks: Span
    is_exclusive: bool
    """An exclusive claim may be made on a run once. Any other needs a dead letter that is still pending."""


async def create(
    db: Session,
    entry: Entry,
    state: State,
    *,
    namespace_uid: str,
    driver: str,
    origin: Json,
    origin_key: str | None,
    claim: Claim | None,
) -> bool:
    """Begin a journal. False when the run already has one, or another run has the key or has made the claim."""
    assert isinstance(entry.event, RunCreated)
    created = await db.execute(
        "journal.create",
        run=_run(state),
        tasks=_rows(state, state.tasks.values()),
        data=values.dumps(entry.export()["data"]),
        namespace_uid=namespace_uid,
        driver=driver,
        origin=values.dumps(origin),
        origin_key=f"resume/{claim.run}" if claim and claim.is_exclusive else origin_key,
        seed=entry.event.chaos and entry.event.chaos.seed,
        resumes=claim and claim.run,
        least_letters=int(bool(claim and not claim.is_exclusive)),
        **asdict(claim.tasks if claim else Span()),
    )
    return bool(created)


async def append(db: Session, commit: Commit) -> bool:
    """False, with nothing written, when the journal no longer ends at `commit.after`."""
    change, events = commit.change, [entry.export() for entry in commit.entries]
    launches = [
        {"name": launch_name(change.run, task), "task": task.name} for task in change.tasks.values() if task.is_launched
    ]
    dead_letters = [
        {"id": entry.event.id, "task": entry.event.task, "seq": entry.seq}
        for entry in commit.entries
        if isinstance(entry.event, TaskDeadLettered)
    ]
    appended = await db.execute(
        "journal.append",
        uid=change.run.uid,
        after=commit.after,
        now=commit.now,
        wake_at=commit.wake_at,
        run=_run(change),
        types=[event["type"] for event in events],
        event_tasks=[event["task"] for event in events],
        attempts=[event["attempt"] for event in events],
        data=[values.dumps(event["data"]) for event in events],
        tasks=_rows(change, change.tasks.values()),
        iterations=_rows(change, change.iterations.values()),
        signals=values.dumps(change.signals),
        effects=_rows(change, change.effects.values()),
        leases=_rows(change, commit.grants),
        launches=values.dumps(launches),
        dead_letters=values.dumps(dead_letters),
    )
    return bool(appended)


async def set_alarm(db: Session, commit: Commit) -> bool:
    """For a commit with no events. False, as for `append`, when the journal has grown."""
    uid = commit.change.run.uid
    return bool(await db.execute("journal.set_alarm", uid=uid, after=commit.after, wake_at=commit.wake_at))


async def head(db: Session, uid: str) -> Head | None:
    return await db.first(Head, "journal.head", uid=uid)


async def read(db: Session, uid: str, *, after: int, limit: int) -> list[Entry]:
    """The events that follow `after`. Fewer than `limit` may come although more follow, when they are large."""
    return list(map(entry_of, await db.execute("journal.read", uid=uid, after=after, limit=limit, size=_PAGE_BYTES)))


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
    [row] = await db.execute("journal.at", uid=uid, seq=seq)
    return entry_of(row).event, row["size"]


async def time_at(db: Session, uid: str, seq: int) -> datetime | None:
    return next(iter(await db.column("journal.time_at", uid=uid, seq=seq)), None)


def entry_of(row: DictRow) -> Entry:
    return Entry.parse(row | {"time": row["time"].isoformat()})


def _run(state: State) -> str:
    return adapter(type(state.run)).dump_json(state.run).decode()


def _rows(state: State, records: Iterable[Task | Iteration | Effect | Grant]) -> str:
    run = {"run": state.run.uid}
    return values.dumps([run | adapter(type(record)).dump_python(record, mode="json") for record in records])

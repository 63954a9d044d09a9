"""Finding and describing runs, and the bookkeeping about them that is not part of their history."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from datetime import datetime

from psycopg.rows import DictRow

from perdure.core.decisions.cache import ANY_OUTPUT, PURE_OUTPUT, UNDOABLE
from perdure.core.decisions.queries import Cached
from perdure.core.model.events import FORMAT, RunCreated, RunSucceeded
from perdure.core.model.statuses import RunPhase, TaskStatus
from perdure.core.search import Search
from perdure.core.status_messages import RunFacts
from perdure.core.views import ListedRun, Page, RunDetail, RunView, TaskState, TaskSummary, TaskView
from perdure.primitives.files import File, files_in
from perdure.primitives.values import Json
from perdure.store import database, history, journal, search
from perdure.store.database import PAGE_BYTES, Session, row_unless_removed
from perdure.store.files import holds


@dataclass(frozen=True, slots=True)
class RunRef:
    uid: str
    namespace: str
    name: str
    scenario: str | None
    seq: int
    revision: int
    spent_workspace: str | None = None
    """From `unpublished`: the first run of its chain, once nothing can need their workspace any more."""


@dataclass(frozen=True, slots=True)
class TickRun:
    run: str
    run_uid: str
    phase: RunPhase
    is_set_aside: bool


@dataclass(frozen=True, slots=True)
class Timer:
    uid: str
    seconds: float


async def now(db: Session) -> datetime:
    time: datetime = (await db.column("runs.now"))[0]
    return time


async def resolve(db: Session, namespace_uid: str, run: str) -> str | None:
    """The UID that a user means by `run`: a UID, or a name, which stands for its latest run."""
    return await db.value(str, "runs.resolve", namespace_uid=namespace_uid, run=run)


async def view(db: Session, uid: str) -> RunView | None:
    return next(map(_view, await db.execute("runs.view", uid=uid)), None)


def _view(row: DictRow) -> RunView:
    return RunView.model_validate(_with_its_message(row))


def _with_its_message(row: DictRow) -> DictRow:
    facts = RunFacts.model_validate(row)
    return row | {"message": facts.message(), "error": facts.full_error()}


async def summary(db: Session, uid: str) -> RunView:
    """Like `view`, for a run that must exist. Unlike `detail`, it reads no parameters or output, so it suits a poll."""
    return _view(row_unless_removed(await db.execute("runs.view", uid=uid)))


async def output(db: Session, run: RunView) -> Json:
    succeeded = run.phase is RunPhase.SUCCEEDED
    return (await journal.event_at(db, run.uid, run.seq, RunSucceeded)).output if succeeded else None


async def detail(db: Session, uid: str) -> RunDetail:
    run = await summary(db, uid)
    created = await journal.event_at(db, uid, 1, RunCreated)
    later = await latest_to_resume(db, uid)
    may_need_attention = run.phase is not RunPhase.SUCCEEDED or run.scenario is not None
    return RunDetail(
        **dict(run),
        params=created.params,
        output=await output(db, run),
        resumed_by=later.uid if later else None,
        cause=created.cause,
        actor=created.actor,
        labels=created.labels,
        needs_attention=may_need_attention and any(await db.column("runs.needs_attention", uid=uid)),
    )


async def page(
    db: Session, namespace_uids: Sequence[str], wanted: Search, *, before: int | None, limit: int
) -> Page[ListedRun]:
    """Newest first."""
    found = await search.find(db, namespace_uids, wanted, before=database.cursor_bound(before), limit=limit + 1)
    rows = await db.execute("runs.listed", uids=[each.uid for each in found[:limit]]) if found else []
    items = [ListedRun.model_validate(_with_its_message(row)) for row in rows]
    return Page(items=items, next=str(found[limit - 1].id) if len(found) > limit else None)


async def dismiss(db: Session, uid: str) -> None:
    """It no longer needs attention."""
    await db.execute("runs.dismiss", uid=uid)


async def of_ticks(db: Session, first: str, last: str) -> dict[str, TickRun]:
    """For each origin key of a trigger from `first` to `last`, its run or the latest that goes on from that."""
    rows = await db.execute("runs.of_ticks", first=first, last=last)
    return {row["origin_key"]: database.adapter(TickRun).validate_python(row) for row in rows}


async def namespaces(db: Session) -> dict[str, str]:
    """The name of each namespace that has runs, by its UID."""
    return {row["namespace_uid"]: row["namespace"] for row in await db.execute("runs.namespaces")}


async def workflows(db: Session, namespace_uid: str, *, after: str, limit: int) -> list[str]:
    """The names of the workflows that have runs."""
    return await db.column("runs.workflows", namespace_uid=namespace_uid, after=after, limit=limit)


async def origin(db: Session, uid: str) -> Json:
    """What the run's creator asked to have kept with it."""
    return row_unless_removed(await db.column("runs.origin", uid=uid))


async def namespace_of(db: Session, uid: str) -> tuple[str, str]:
    """The name and the UID of the run's namespace."""
    row = row_unless_removed(await db.execute("runs.namespace_of", uid=uid))
    return row["namespace"], row["namespace_uid"]


async def had_a_workspace(db: Session, first: str) -> bool:
    return any(await db.column("runs.had_a_workspace", first=first))


async def note_a_workspace(db: Session, first: str) -> None:
    await db.execute("runs.note_a_workspace", first=first)


async def is_paused_in_spec(db: Session, uid: str) -> bool:
    return any(await db.column("runs.is_paused_in_spec", uid=uid))


async def note_a_pause_in_spec(db: Session, uid: str, *, is_paused: bool) -> None:
    await db.execute("runs.note_a_pause_in_spec", uid=uid, is_paused=is_paused)


async def cached(db: Session, uid: str, key: str, ttl: float | None) -> Cached | None:
    """The latest output with that key in this run's namespace, and on a laptop in its directory."""
    if not key.startswith((ANY_OUTPUT, PURE_OUTPUT)):
        return None
    kind = {"allows_effects": key.startswith(ANY_OUTPUT), "is_undoable": key.endswith(UNDOABLE)}
    rows = await db.execute("runs.cached", uid=uid, key=key, ttl=ttl, **kind)
    if not rows:
        return None
    output, saved = rows[0]["data"]["output"], rows[0]["data"].get("files")
    # Held here and not with the event, or retention could take them in between.
    has_its_files = await holds.hold(db, uid, {file.sha256 for _, file in files_in([output, saved])})
    files = saved and {key: File.model_validate(file) for key, file in saved.items()}
    return Cached(rows[0]["run"], output, files) if has_its_files else None


async def by_origin_key(db: Session, key: str) -> str | None:
    return await db.value(str, "runs.by_origin_key", key=key)


async def successor(db: Session, uid: str) -> str | None:
    """The one run that goes on from this one as a whole. Tolerated failures may have been retried beside it."""
    return await by_origin_key(db, journal.key_of_a_successor(uid))


async def latest_to_resume(db: Session, uid: str) -> RunRef | None:
    return await db.first(RunRef, "runs.latest_to_resume", uid=uid)


async def tasks(db: Session, uid: str, *, after: int, limit: int) -> Page[TaskView]:
    run = await summary(db, uid)
    rows = await db.execute("runs.tasks", uid=uid, after=after, limit=limit, size=PAGE_BYTES)
    items, assembled = [], 0
    for row in rows:
        result, is_too_large = (row["result"] or {}).get("output"), False
        if row["progress"] and not row["progress"].get("isGroup") and row["status"] == TaskStatus.SUCCEEDED:
            result, size = await journal.loop_output(db, row["source"] or uid, row["name"]) or (None, 0)
            assembled, is_too_large = assembled + size, result is None
        items.append(
            TaskView.model_validate(history.with_message(row) | {"output": result, "output_too_large": is_too_large})
        )
        if assembled > PAGE_BYTES:
            break
    has_more = bool(items) and items[-1].position + 1 < run.all_tasks
    return Page(items=items, next=str(items[-1].position) if has_more else None)


async def task_summaries(
    db: Session, uid: str, *, status: TaskStatus | None, after: int, limit: int
) -> Page[TaskSummary]:
    def shape(row: DictRow) -> TaskSummary:
        return TaskSummary.model_validate(history.with_message(row))

    filters = {"uid": uid, "status": status, "after": after}
    return await database.read_page(db, shape, "runs.task_summaries", key="position", limit=limit, **filters)


async def notable_tasks(db: Session, uid: str, limit: int) -> list[TaskState]:
    """Up to `limit` each of the dead tasks, those that wait for a signal, and other active ones. Dead tasks first."""
    return [
        history.task_state(history.with_message(row))
        for row in await db.execute("runs.notable_tasks", uid=uid, limit=limit)
    ]


async def timers(db: Session, driver: str, limit: int) -> list[Timer]:
    """The runs that are next to be woken, overdue ones first."""
    return await db.all(Timer, "runs.due", driver=driver, format=FORMAT, limit=limit)


async def has_ended(db: Session, uid: str) -> bool:
    return bool(await db.execute("runs.has_ended", uid=uid))


async def under_way_among(db: Session, uids: Collection[str]) -> set[str]:
    """Each of the others has ended, is set aside or is gone."""
    return set(await db.column("runs.under_way_among", uids=[*uids]))


async def unfinished(db: Session, driver: str) -> list[RunRef]:
    """Those that have a Run object."""
    return await db.all(RunRef, "runs.unfinished", driver=driver)


async def is_any_at_work(db: Session, driver: str) -> bool:
    return bool(await db.execute("runs.at_work", driver=driver))


async def unpublished(db: Session, driver: str, limit: int | None, *, have_ended: bool) -> list[RunRef]:
    return await db.all(RunRef, "runs.unpublished", driver=driver, format=FORMAT, limit=limit, have_ended=have_ended)


async def mark_published(db: Session, run: RunRef) -> None:
    await db.execute("runs.mark_published", uid=run.uid, revision=run.revision)


async def send_to_the_back(db: Session, run: RunRef) -> None:
    """It stays unpublished, and comes after the others that are."""
    await db.execute("runs.mark_published", uid=run.uid, revision=0)


async def set_driver(db: Session, uid: str, driver: str | None) -> None:
    """Hand a run to another driver, which launches its workers afresh, or to none."""
    await db.execute("runs.set_driver", uid=uid, driver=driver)

"""Dead letters. `changes.append` makes them, and `journal.create` requeues them together with the run that retries."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import asdict
from typing import Final

from psycopg.rows import DictRow

from perdure.core.model import events as e
from perdure.core.model.names import FIRST_TRY, Span, enclosing, iteration_name, task_name
from perdure.core.search import LetterSearch
from perdure.core.views import CauseView, DeadLetterFamily, DeadLetterView, LateReport, Page, Setback
from perdure.store import database, journal, search
from perdure.store.database import Session, row_unless_removed

_MAX_SETBACKS: Final = 100
_MAX_BELOW: Final = 10


async def by_id(db: Session, namespace_uid: str, letter: str) -> DeadLetterView | None:
    rows = await db.execute("dead_letters.by_id", namespace_uid=namespace_uid, id=letter)
    return _view(rows[0]) if rows else None


async def page(
    db: Session, namespace_uids: Sequence[str], wanted: LetterSearch, *, before: int | None, limit: int
) -> Page[DeadLetterView]:
    """Newest first."""
    return await _page(db, "dead_letters.matching+page", namespace_uids, wanted, before, limit)


async def families(
    db: Session, namespace_uids: Sequence[str], wanted: LetterSearch, *, before: int | None, limit: int
) -> Page[DeadLetterFamily]:
    """The pending letters with none above them, of which each matches or has one below it that does."""
    tops = await _page(db, "dead_letters.matching+outermost", namespace_uids, wanted, before, limit)
    below = defaultdict(list)
    for row in await db.execute("dead_letters.below", ids=[each.id for each in tops.items], limit=_MAX_BELOW):
        below[row["top"]].append(row)
    items = [
        DeadLetterFamily(**dict(top), below=list(map(_view, rows)), below_count=rows[0]["total"] if rows else 0)
        for top in tops.items
        for rows in [below[top.id]]
    ]
    return Page(items=items, next=tops.next)


async def causes(
    db: Session, namespace_uids: Sequence[str], wanted: LetterSearch, *, offset: int, limit: int
) -> Page[CauseView]:
    """The commonest first."""
    given = await _arguments(db, wanted) | {"namespace_uids": list(namespace_uids)}
    found = await db.all(CauseView, "dead_letters.matching+causes", offset=offset, limit=limit + 1, **given)
    return database.page_from(offset, found, limit)


async def count_pending(db: Session, namespace_uids: Sequence[str], wanted: LetterSearch) -> int:
    given = await _arguments(db, wanted) | {"namespace_uids": list(namespace_uids)}
    return int((await db.column("dead_letters.matching+count_pending", **given))[0])


async def _page(
    db: Session, query: str, namespace_uids: Sequence[str], wanted: LetterSearch, before: int | None, limit: int
) -> Page[DeadLetterView]:
    given = await _arguments(db, wanted) | {"before": database.cursor_bound(before), "limit": limit + 1}
    rows = [row for uid in namespace_uids for row in await db.execute(query, namespace_uid=uid, **given)]
    rows.sort(key=lambda row: -row["number"])
    return Page(items=list(map(_view, rows[:limit])), next=str(rows[limit - 1]["number"]) if rows[limit:] else None)


async def _arguments(db: Session, wanted: LetterSearch) -> dict[str, object]:
    own = {"status": wanted.status, "cause": wanted.cause, "uid": wanted.run_uid, "ids": list(wanted.ids) or None}
    own |= {"below": wanted.below}
    of_the_run = {"phases": list(wanted.phases) or None, **asdict(await search.criteria_of(db, wanted))}
    return {"since": wanted.since, "until": wanted.until, **own, **of_the_run}


async def pending_in(db: Session, uid: str, tasks: Span) -> list[DeadLetterView]:
    return list(
        map(_view, await db.execute("dead_letters.pending_in", uid=uid, first=tasks.first, beyond=tasks.beyond))
    )


async def has_an_unknown_outcome(db: Session, uid: str) -> bool:
    """Among the run's dead letters that are not discarded."""
    return bool(await db.execute("dead_letters.in_doubt", uid=uid))


async def pending_below(db: Session, runs: Sequence[str]) -> dict[str, str]:
    """Those of these runs, and of their children and theirs: the task of each, by its ID."""
    rows = await db.execute("dead_letters.pending_below", runs=list(runs)) if runs else []
    return {row["id"]: row["task"] for row in rows}


async def namespaces(db: Session) -> dict[str, str]:
    """The name of each that has pending ones, by its UID."""
    return {row["namespace_uid"]: row["namespace"] for row in await db.execute("dead_letters.namespaces")}


async def discard(db: Session, namespace_uid: str, letter: str, actor: str) -> list[str]:
    """If it is pending. With it go the letters below it, and each above it that no retry could get past any more.

    Returns the IDs of all those.
    """
    discarded: list[str] = await db.column("dead_letters.discard", namespace_uid=namespace_uid, id=letter, actor=actor)
    if discarded and (above := await db.value(str, "dead_letters.hopeless_above", id=letter)):
        discarded += await discard(db, namespace_uid, above, actor)
    return discarded


async def fate_shared_with(db: Session, uid: str, task: str) -> Span:
    """The outermost loop or iteration that a tolerated dead task brought down, or else that task alone.

    Two retries within it would each run what was left of it.
    """
    for loop, index in enclosing(task):
        [row] = await db.execute("dead_letters.surroundings", uid=uid, loop=loop, index=index)
        if not row["loop_succeeded"] and index != FIRST_TRY:
            return _starting_with(f"{loop}[")
        if not row["iteration_succeeded"]:
            return _starting_with(task_name(iteration_name(loop, index), ""))
    return Span(task, f"{task}!")


async def loops_that_went_well(db: Session, uid: str, task: str) -> list[str]:
    """Of the loops around a task, those whose iteration with the task in it succeeded."""
    return [
        loop
        for loop, index in enclosing(task)
        if (await db.execute("dead_letters.surroundings", uid=uid, loop=loop, index=index))[0]["iteration_succeeded"]
    ]


async def death(db: Session, letter: str) -> e.TaskDeadLettered:
    row = row_unless_removed(await db.execute("dead_letters.place", id=letter))
    return await journal.event_at(db, row["run"], row["seq"], e.TaskDeadLettered)


async def history(db: Session, letter: str) -> list[Setback]:
    """The latest failures and losses of the task, oldest first."""
    rows = await db.execute("dead_letters.history", id=letter, limit=_MAX_SETBACKS)
    return [Setback(attempt=row["attempt"], time=row["time"], error=_setback(row)) for row in reversed(rows)]


async def late_report(db: Session, uid: str, task: str) -> LateReport | None:
    return await db.first(LateReport, "dead_letters.late_report", uid=uid, task=task)


def _setback(row: DictRow) -> str:
    data = row["data"]
    return str(data["error"]["message"] if row["type"] == e.TaskFailed.type else f"lost its worker: {data['reason']}")


def _starting_with(prefix: str) -> Span:
    return Span(prefix, f"{prefix}~")


def _view(row: DictRow) -> DeadLetterView:
    error = row["data"]["error"]
    # A replica of the release before, during an upgrade, says it in the event alone.
    is_unknown = row["outcome_unknown"] or row["data"]["outcomeUnknown"]
    told = {"reason": error["reason"], "error": error["message"], "outcome_unknown": is_unknown}
    return DeadLetterView.model_validate(row | told)

"""Dead letters. `changes.append` makes them, and `journal.create` requeues them together with the run that retries."""

from collections.abc import Sequence
from typing import Final

from psycopg.rows import DictRow

from perdure.core.model import events as e
from perdure.core.model.names import FIRST_TRY, Span, enclosing, iteration_name, task_name
from perdure.core.model.statuses import LetterStatus
from perdure.core.views import DeadLetterView, LateReport, Page, Setback
from perdure.store import database, journal
from perdure.store.database import Session

_MAX_SETBACKS: Final = 100


async def by_id(db: Session, namespace_uid: str, letter: str) -> DeadLetterView | None:
    rows = await db.execute("dead_letters.by_id", namespace_uid=namespace_uid, id=letter)
    return _view(rows[0]) if rows else None


async def page(
    db: Session,
    namespace_uid: str,
    *,
    status: LetterStatus | None,
    workflow: str | None,
    before: int | None,
    limit: int,
) -> Page[DeadLetterView]:
    """Newest first."""
    filters = {
        "namespace_uid": namespace_uid,
        "status": status,
        "workflow": workflow,
        "before": database.cursor_bound(before),
    }
    return await database.read_page(db, _view, "dead_letters.page", key="number", limit=limit, **filters)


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


async def count_pending(db: Session, namespace_uid: str, workflow: str | None) -> int:
    return int((await db.column("dead_letters.count_pending", namespace_uid=namespace_uid, workflow=workflow))[0])


async def namespaces(db: Session) -> dict[str, str]:
    """The name of each that has pending ones, by its UID."""
    return {row["namespace_uid"]: row["namespace"] for row in await db.execute("dead_letters.namespaces")}


async def discard(db: Session, namespace_uid: str, letter: str, actor: str) -> None:
    """If it is pending."""
    await db.execute("dead_letters.discard", namespace_uid=namespace_uid, id=letter, actor=actor)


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
    [row] = await db.execute("dead_letters.place", id=letter)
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

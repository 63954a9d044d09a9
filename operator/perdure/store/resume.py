"""What the runs before a resumed run have done: for the new run to inherit, and for the review of a resume."""

from collections.abc import Mapping, Sequence
from typing import Final

from psycopg.rows import DictRow

from perdure.core.decisions.queries import Earlier, Outcome
from perdure.core.model.events import SignalReceived, TaskCancelled
from perdure.core.model.lineage import Lineage
from perdure.core.model.names import enclosing, step_path
from perdure.core.model.plan import Plan
from perdure.core.model.projection import Iteration, Task, replace
from perdure.core.model.records import Ending
from perdure.core.model.statuses import LetterStatus, RunPhase, Stage, TaskStatus
from perdure.core.resume.history import History, PastChild, PastLetter, PastTask
from perdure.primitives.values import Json
from perdure.store import journal
from perdure.store.database import Session, adapter

_PAGE_ROWS: Final = 5_000
# Format 1 gave such a task no dead letter.
_CANCELLED_MIDWAY: Final = TaskCancelled(task="", outcome_unknown=True).describe()


async def earlier_tasks(db: Session, uid: str, lineage: Sequence[str], tasks: Sequence[str]) -> list[Earlier[Task]]:
    rows = await db.execute("resume.earlier_tasks", uid=uid, lineage=list(lineage), tasks=list(tasks))
    return [Earlier(adapter(Task).validate_python(row), *_run_facts(row)) for row in rows]


async def outcome(db: Session, uid: str, runs: Sequence[str], name: str) -> Outcome | None:
    """Among these runs, as the run `uid` sees it."""
    around = [*enclosing(name)]
    loops, indices = [loop for loop, _ in around], [index for _, index in around]
    for row in await db.execute("resume.outcome", runs=list(runs), name=name, loops=loops, indices=indices):
        task = replace(adapter(Task).validate_python(row), source=None if row["run"] == uid else row["run"])
        return Outcome(task, row["run_succeeded"], row["is_settled"], is_in_this_run=row["found_in"] == uid)
    return None


async def earlier_iteration(
    db: Session, uid: str, lineage: Sequence[str], loop: str, index: int
) -> Earlier[Iteration] | None:
    rows = await db.execute("resume.earlier_iteration", uid=uid, lineage=list(lineage), loop=loop, index=index)
    return Earlier(adapter(Iteration).validate_python(rows[0]), *_run_facts(rows[0])) if rows else None


async def last_try(db: Session, lineage: Sequence[str], group: str) -> int | None:
    return await db.value(int, "resume.last_try", lineage=list(lineage), group=group)


async def earlier_signal(db: Session, lineage: Sequence[str], name: str) -> SignalReceived | None:
    rows = await db.execute("resume.earlier_signal", lineage=list(lineage), name=name)
    return await journal.event_at(db, rows[0]["run"], rows[0]["seq"], SignalReceived) if rows else None


def _run_facts(row: DictRow) -> tuple[str, bool, bool]:
    return row["run"], row["run_succeeded"], row["is_retried"]


async def load_history(
    db: Session, lineage: Lineage, plan: Plan, skip: Mapping[str, Json], heads: list[str]
) -> History:
    """`lineage` begins with the run that is to be resumed, and `skip` is what has been decided so far."""
    tasks: dict[str, PastTask] = {}
    for run in reversed(lineage.runs):
        after = -1
        while rows := await db.execute("resume.tasks", uid=run, after=after, limit=_PAGE_ROWS):
            after = rows[-1]["position"]
            for row in rows:
                if step_path(row["name"]) in plan.steps and run in lineage.of_task(row["name"]):
                    _merge_task_row(tasks, row, is_reopened=lineage.is_reopened(row["name"], run))
    await _add_letters(db, lineage, tasks)
    await _add_effects(db, lineage, tasks, plan, heads)
    for task in filter(None, map(tasks.get, skip)):
        task.status, task.is_in_doubt, task.is_a_started_loop = TaskStatus.SUCCEEDED, False, False
    await _add_children(db, lineage, tasks, plan)
    signals = await db.execute("resume.signals", runs=lineage.runs)
    failed_runs = set(await db.column("resume.failed_in_steps", runs=lineage.runs))
    return History(
        plan,
        tasks,
        heads,
        await _ending(db, heads) if heads[-1] in failed_runs else None,
        signals={row["name"] for row in signals if row["run"] in lineage.of_signal(row["name"])},
        failed_runs=failed_runs,
        tolerated=await _tolerated(db, lineage, failed_runs) if Stage.UNDO in plan.stages else {},
    )


async def _tolerated(db: Session, lineage: Lineage, failed_runs: set[str]) -> dict[str, RunPhase]:
    found: dict[str, RunPhase] = {}
    for run in reversed(lineage.runs):
        for row in await db.execute("resume.iterations", uid=run, known=[*found]):
            found.pop(row["name"], None)
            if row["status"] != RunPhase.SUCCEEDED and row["home"] not in failed_runs:
                found[row["name"]] = RunPhase(row["status"])
    return found


async def _ending(db: Session, heads: list[str]) -> Ending | None:
    for row in await db.execute("resume.ending", uid=heads[-1]):
        reason = row["data"].get("reason", "by deleting its Run") if row["is_cancelled"] else row["data"]["error"]
        return Ending(phase=RunPhase.CANCELLED if row["is_cancelled"] else RunPhase.FAILED, reason=reason, runs=heads)
    return None


def _merge_task_row(tasks: dict[str, PastTask], row: DictRow, *, is_reopened: bool) -> None:
    name, status, earlier = row["name"], TaskStatus(row["status"]), tasks.get(row["name"])
    if status is TaskStatus.SKIPPED and row["error"]:
        tasks.pop(name, None)
    elif earlier is None or status is not TaskStatus.CANCELLED or row["has_begun"]:
        tasks[name] = PastTask(
            name,
            TaskStatus.CANCELLED if is_reopened else status,
            row["home"],
            has_begun=row["has_begun"],
            is_a_started_loop=row["is_a_started_loop"],
            error=row["error"],
            signal=row["signal"] or (earlier.signal if earlier else None),
            is_in_doubt=status is TaskStatus.CANCELLED and row["error"] == _CANCELLED_MIDWAY and not is_reopened,
        )


async def _add_letters(db: Session, lineage: Lineage, tasks: Mapping[str, PastTask]) -> None:
    for row in await db.execute("resume.letters", runs=lineage.runs):
        if (task := tasks.get(row["task"])) is None or (task.run, task.status) != (row["run"], TaskStatus.DEAD):
            continue
        if row["requeued_by"] in lineage.runs:
            task.status = TaskStatus.CANCELLED
        else:
            task.letter = PastLetter(row["id"], row["run_name"], LetterStatus(row["status"]), row["requeued_as"])
            task.is_in_doubt = row["outcome_unknown"]


async def _add_effects(
    db: Session, lineage: Lineage, tasks: Mapping[str, PastTask], plan: Plan, heads: list[str]
) -> None:
    for row in await db.execute("resume.effects", runs=lineage.runs):
        if (task := tasks.get(row["task"])) and row["run"] in lineage.of_task(task.name):
            task.has_effects |= row["has_a_record"]
            # Format 1 did not store whether an effect may be repeated.
            is_open = (
                row["has_an_unmarked_one"] and row["run"] == task.run and task.run in heads and not task.has_a_result
            )
            task.is_in_doubt |= is_open and plan.step_of(task.name).kind != "ai"


async def _add_children(db: Session, lineage: Lineage, tasks: Mapping[str, PastTask], plan: Plan) -> None:
    for row in await db.execute("resume.children", runs=lineage.runs, cancelled_midway=_CANCELLED_MIDWAY):
        if (task := tasks.get(row["task"])) is None or row["run"] not in lineage.of_task(task.name):
            continue
        phase = RunPhase(row["phase"]) if row["phase"] else None
        child = PastChild(row["child"], phase, row["had_a_signal"], row["has_a_doubt"], bool(row["has_steps_left"]))
        child.has_undone_work = row["has_undone_work"]
        is_skipped = task.status is TaskStatus.SUCCEEDED and child.is_resumable
        if plan.step_of(task.name).worker is None:
            task.child = None if is_skipped else child
            continue
        task.tools.append(child)
        # An agent that was cancelled or failed during the call has never heard how its tool ended.
        task.is_in_doubt |= child.has_a_doubt and child.is_resumable and not is_skipped
        task.child = child if task.is_in_doubt and not is_skipped else None

"""A run's stored state, read back."""

from collections.abc import Sequence

from perdure.core.model.projection import Effect, Iteration, Projection, Run, Task
from perdure.store.database import Session, row_unless_removed


async def load(snapshot: Session, uid: str) -> Projection:
    """What scheduling needs. Finished iterations and effects are left out, since there may be any number."""
    return await _load(snapshot, uid, "projections.live_tasks", "projections.live_iterations")


async def load_whole(snapshot: Session, uid: str) -> Projection:
    state = await _load(snapshot, uid, "projections.tasks", "projections.iterations")
    state.effects = {(each.task, each.key): each for each in await snapshot.all(Effect, "projections.effects", uid=uid)}
    return state


async def _load(snapshot: Session, uid: str, tasks: str, iterations: str) -> Projection:
    return Projection(
        await run(snapshot, uid),
        tasks={task.name: task for task in await snapshot.all(Task, tasks, uid=uid)},
        iterations={each.name: each for each in await snapshot.all(Iteration, iterations, uid=uid)},
        signals={row["name"]: row["seq"] for row in await snapshot.execute("projections.signals", uid=uid)},
    )


async def run(db: Session, uid: str) -> Run:
    return row_unless_removed(await db.all(Run, "projections.run", uid=uid))


async def task(db: Session, uid: str, name: str) -> Task | None:
    return await db.first(Task, "projections.task", uid=uid, name=name)


async def effect(db: Session, uid: str, lineage: Sequence[str], task: str, key: str) -> Effect | None:
    """This run's own, or else one that an earlier run has recorded, or else one that such a run has begun."""
    return await db.first(Effect, "projections.effect", uid=uid, lineage=list(lineage), task=task, key=key)


async def ended_wait(db: Session, runs: Sequence[str], signal: str) -> str | None:
    """A task of these runs that has waited for the signal, and has succeeded with or without it."""
    return await db.value(str, "projections.ended_wait", runs=list(runs), signal=signal)


async def task_with_an_effect(db: Session, runs: Sequence[str], prefix: str, paths: Sequence[str]) -> str | None:
    """One whose name begins with `prefix`, and whose step is at one of `paths`."""
    return await db.value(str, "projections.task_with_an_effect", runs=list(runs), prefix=prefix, paths=list(paths))

"""A run's stored state, read back."""

from perdure.core.state import Effect, Run, State, Task
from perdure.store.database import Session


async def load(snapshot: Session, uid: str) -> State:
    """What scheduling needs. Effects are left out, since a task may have any number."""
    [run] = await snapshot.all(Run, "states.run", uid=uid)
    return State(run, {task.name: task for task in await snapshot.all(Task, "states.tasks", uid=uid)})


async def load_whole(snapshot: Session, uid: str) -> State:
    state = await load(snapshot, uid)
    state.effects = {(each.task, each.key): each for each in await snapshot.all(Effect, "states.effects", uid=uid)}
    return state


async def effect(db: Session, uid: str, task: str, key: str) -> Effect | None:
    return await db.first(Effect, "states.effect", uid=uid, task=task, key=key)

"""How the failure of a task spreads to the iteration or the run around it."""

from collections.abc import Iterator

from perdure.core.decisions.run_state import RunState
from perdure.core.model import events as e
from perdure.core.model.events import Event
from perdure.core.model.names import is_undo
from perdure.core.model.projection import Task
from perdure.core.model.statuses import RunPhase, Stage, TaskStatus


def is_fatal(state: RunState, task: Task) -> bool:
    return task.has_failed and not state.step_of(task).continue_on_failure


def consequence(state: RunState, task: Task) -> Event | None:
    """Of a fatal failure: it fails the iteration around it, or else the run. None if that is known already."""
    run, step, error = state.run, state.step_of(task), message(state, task)
    if iteration := state.iterations.get(task.scope):
        failing = e.IterationFailing(task=iteration.loop, index=iteration.index, error=error, cause=task.name)
        return None if iteration.error or is_undo(task.name) != is_undo(iteration.loop) else failing
    is_news = run.ending is None or (step.stage is not Stage.STEPS and run.ending is not RunPhase.FAILED)
    # Whoever reads that a refund has failed needs to know what had called for it.
    is_after_a_cancel = step.stage is Stage.UNDO and run.ending is RunPhase.CANCELLED
    return e.RunFailing(error=f"{run.error}; {error}" if is_after_a_cancel else error) if is_news else None


def put_off(state: RunState, scope: str) -> Iterator[Event]:
    """The consequence that `failFast: false` has put off until all these tasks have finished, if there is one."""
    for task in state.members(scope):
        if is_fatal(state, task) and not state.step_of(task).fails_fast and (event := consequence(state, task)):
            yield event
            return


def message(state: RunState, task: Task) -> str:
    step = state.step_of(task)
    if (task.progress or step.kind == "fail") and task.error:
        return task.error
    subject = f'in finally, task "{task.name}"' if step.is_in_finally else f'task "{task.name}"'
    if task.source and task.status is TaskStatus.DEAD:
        return f'{subject} stays dead, as its dead letter was not retried. Resume with "skip" or "rerun" to get past it'
    return f"{subject} failed: {task.error}"

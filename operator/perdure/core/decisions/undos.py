"""Which work is undone, and when.

Undos begin in two ways. When the steps have ended badly, the stage `undo` has a task for each step whose work stands.
When an iteration has ended badly and the run goes on, that iteration gains such tasks before it finishes.

A loop is undone by a loop that goes through its iterations in reverse. Those have left the run's live state, so each is
looked up when its turn comes, at a cost that does not depend on their number.
"""

from collections.abc import Sequence

from perdure.core.decisions import resume
from perdure.core.decisions.queries import (
    Decision,
    Outcome,
    Querying,
    find_iteration,
    find_last_try,
    find_outcome,
    read_event,
)
from perdure.core.decisions.run_state import RunState
from perdure.core.model import events as e
from perdure.core.model.names import FIRST_TRY, enclosing, forward, is_undo, iteration_name, number_of_try, task_name
from perdure.core.model.projection import Iteration, Task
from perdure.core.model.statuses import RunPhase, Stage, TaskStatus


def may_follow(state: RunState) -> bool:
    """Whether the stage `undo` may come next, once the steps have finished."""
    run, context = state.run, state.context
    has_work = run.phase is not RunPhase.CREATED or context.resumes is not None
    is_called_for = run.ending is not None or context.ending is not None
    return run.stage is Stage.STEPS and Stage.UNDO in state.plan.stages and has_work and is_called_for


def begin_stage(state: RunState) -> Querying[bool]:
    """False if nothing is to be undone."""
    stage = state.plan.stages[Stage.UNDO]
    if due := (yield from _due(state, "", stage.steps)):
        yield e.UndoStarted(tasks=due, timeout=stage.timeout)
        yield from _inherit(state, "", due)
    return bool(due)


def begin_by_itself(state: RunState, iteration: Iteration) -> Querying[bool]:
    """For an iteration that has ended badly. False if it has nothing to undo, or leaves that to the stage `undo`."""
    undo = state.plan.undo_of(iteration.loop)
    if not (undo and undo.loop) or state.run.ending or is_undo(state.members(iteration.name)[-1].name):
        return False
    if due := (yield from _due(state, iteration.name, undo.loop.steps)):
        yield e.IterationUndoing(task=iteration.loop, index=iteration.index, steps=due)
        yield from _inherit(state, iteration.name, due)
    return bool(due)


def begin_loop(task: Task) -> Decision:
    outcome = yield from find_outcome(forward(task.name))
    assert outcome
    yield e.LoopStarted(task=task.name, size=_iterations_begun(outcome.task))


def begin_group(state: RunState, task: Task) -> Decision:
    yield e.GroupStarted(task=task.name, first=number_of_try((yield from _last_try(state, forward(task.name)))))


def open_iteration(state: RunState, loop: Task, index: int, steps: Sequence[str]) -> Decision:
    scope = iteration_name(loop.name, index)
    due = yield from _due(state, scope, steps)
    if by_itself := (yield from _undos_of_this_run(scope, due)):
        failed = next((task for task in by_itself if task.has_failed), None)
        error = failed and (failed.error if failed.progress else f'task "{failed.name}" failed: {failed.error}')
        yield e.IterationPassed(task=loop.name, index=index, error=error)
    elif due:
        yield e.IterationStarted(task=loop.name, index=index, steps=due)
        yield from _inherit(state, scope, due)
    else:
        yield e.IterationPassed(task=loop.name, index=index)


def _undos_of_this_run(scope: str, steps: Sequence[str]) -> Querying[list[Task]]:
    found = []
    for step in steps:
        if (outcome := (yield from find_outcome(task_name(scope, step)))) and outcome.is_in_this_run:
            found.append(outcome.task)
    return found


def _inherit(state: RunState, scope: str, steps: Sequence[str]) -> Decision:
    """A loop of undos always begins anew, and finds for itself which of them are done."""
    tasks = (state.tasks[task_name(scope, step)] for step in steps)
    return resume.inherit(state, [task for task in tasks if not state.step_of(task).loop], had_succeeded=False)


def _due(state: RunState, scope: str, steps: Sequence[str]) -> Querying[list[str]]:
    due = []
    for step in steps:
        outcome = yield from find_outcome(forward(task_name(scope, step)))
        if outcome and (yield from _is_due(state, outcome)):
            due.append(step)
    return due


def _is_due(state: RunState, outcome: Outcome) -> Querying[bool]:
    task, ending, undo = outcome.task, state.context.ending, state.plan.undo_of(outcome.task.name)
    assert undo
    if ending and ending.phase is RunPhase.SUCCEEDED:
        is_ours = bool(undo.loop) or (not outcome.is_settled and (yield from _is_in_a_failed_iteration(state, task)))
    else:
        # What a tolerated iteration has left standing belongs to the run that takes the iteration up again.
        is_ours = not (outcome.is_settled if outcome.is_in_this_run else outcome.run_succeeded)
    if not is_ours:
        return False
    if undo.loop and undo.group:
        last = iteration_name(task.name, (yield from _last_try(state, task.name)))
        return bool((yield from _due(state, last, undo.loop.steps)))
    if undo.loop:
        return _iterations_begun(task) > 0
    if task.status is not TaskStatus.SUCCEEDED:
        # A group waits for its slot after its start.
        return undo.even_if_failed and task.started_at is not None and not (task.is_a_started_group and task.is_held)
    worker = state.step_of(task).worker
    if worker and task.output_seq and task.attempt == 0:
        return not isinstance((yield from read_event(task.source, task.output_seq, e.HasOutput)), e.TaskCached)
    return True


def _is_in_a_failed_iteration(state: RunState, task: Task) -> Querying[bool]:
    for loop, index in enclosing(task.name):
        earlier = yield from find_iteration(state.lineage.of_task(loop), loop, index)
        if earlier is None or earlier.part.status is not RunPhase.SUCCEEDED:
            return True
    return False


def _last_try(state: RunState, group: str) -> Querying[int]:
    """A group with undos has no `retry`, but it may have had one before a repair."""
    earlier = yield from find_last_try(state.lineage.of_task(group), group)
    return earlier or FIRST_TRY


def _iterations_begun(loop: Task) -> int:
    return max(loop.progress.begun, loop.progress.reach) if loop.progress else 0

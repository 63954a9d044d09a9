"""Loops. The cursor is in the journal, and each iteration has tasks of its own."""

from collections.abc import Mapping
from datetime import datetime

from perdure.core.decisions import bounds, failures, resume, undos
from perdure.core.decisions.queries import Decision, Querying, emit, evaluate, find_iteration, is_true, read_field
from perdure.core.decisions.run_state import RunState
from perdure.core.model import events as e
from perdure.core.model.names import is_undo, iteration_name, next_index
from perdure.core.model.plan import Loop
from perdure.core.model.projection import Iteration, Task
from perdure.core.model.statuses import RunPhase, TaskStatus
from perdure.expressions.templates import ExpressionError
from perdure.primitives import conversions
from perdure.primitives.values import Json


def begin(state: RunState, task: Task, fields: Mapping[str, Json], _: datetime) -> Decision:
    if is_undo(task.name):
        return undos.begin_loop(task)
    field, read = ("over", conversions.read_items) if "over" in fields else ("count", conversions.read_count)
    size, loop = read_field("loop", field, fields, read) or 0, loop_of(state, task.name)
    return emit(e.LoopStarted(task=task.name, size=size, max_failures=loop.max_failures, is_patient=loop.is_patient))


def advance(state: RunState, task: Task) -> Decision | None:
    progress, is_winding_down = task.progress, state.is_winding_down(task)
    assert progress
    if progress.has_more and not (progress.has_failed or is_winding_down):
        if progress.open >= (bounds.parallelism_of(state.step_of(task), task) or 1):
            return None
        if state.hold_for_room(task):
            return None
        if progress.is_reversed:
            return undos.open_iteration(state, task, next_index(progress), loop_of(state, task.name).steps)
        return _open(state, task, next_index(progress))
    if progress.open:
        return None
    if progress.has_failed:
        return emit(e.LoopFailed(task=task.name))
    return emit(e.TaskCancelled(task=task.name) if is_winding_down else e.TaskSucceeded(task=task.name, attempt=1))


def _open(state: RunState, task: Task, index: int) -> Decision:
    earlier = yield from find_iteration(state.lineage.of_task(task.name), task.name, index)
    if earlier and (inherited := resume.whole_iteration(state, earlier)):
        yield inherited
        return
    yield e.IterationStarted(task=task.name, index=index, steps=loop_of(state, task.name).steps)
    had_succeeded = earlier is not None and earlier.part.status is RunPhase.SUCCEEDED
    yield from resume.inherit(state, state.members(iteration_name(task.name, index)), had_succeeded=had_succeeded)


def close(state: RunState, iteration: Iteration) -> Decision:
    """Once all its tasks have finished."""
    name, index, members = iteration.loop, iteration.index, state.members(iteration.name)
    if not (yield from has_gone_well(state, iteration)):
        return
    loop = loop_of(state, name)
    try:
        output = (yield from evaluate({"output": loop.output}, iteration.name))["output"]
        is_last = yield from is_true("until", loop.until or False, iteration.name)
    except ExpressionError as error:
        # It is closed again once the failure has spread, since that decides who undoes it.
        yield e.IterationFailing(task=name, index=index, error=f'iteration "{iteration.name}" failed: {error}')
    else:
        last = next((member for member in reversed(members) if not member.is_passed_over), members[-1])
        output_of = last.name if loop.output is None else None
        yield e.IterationFinished(
            task=name, index=index, status=RunPhase.SUCCEEDED, output=output, output_of=output_of, is_last=is_last
        )


def has_gone_well(state: RunState, iteration: Iteration) -> Querying[bool]:
    """If not, this takes the iteration a step towards its end."""
    if failing := next(failures.put_off(state, iteration.name), None):
        yield failing
        return False
    if not (iteration.error or any(task.status is TaskStatus.CANCELLED for task in state.members(iteration.name))):
        return True
    if not (yield from undos.begin_by_itself(state, iteration)):
        status = RunPhase.FAILED if iteration.error else RunPhase.CANCELLED
        yield e.IterationFinished(task=iteration.loop, index=iteration.index, status=status)
    return False


def loop_of(state: RunState, task: str) -> Loop:
    loop = state.plan.step_of(task).loop
    assert loop
    return loop

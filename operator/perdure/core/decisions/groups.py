"""Groups, which `uses` steps make. A group is a loop whose iterations are its tries.

So its tasks are wound down, undone and resumed as those of any iteration are. It adds parameters, a deadline, a slot
and a pause between tries.
"""

from collections.abc import Mapping
from datetime import datetime, timedelta

from perdure.core.decisions import attempts, bounds, concurrency, loops, resume, undos
from perdure.core.decisions.queries import (
    Decision,
    Querying,
    emit,
    evaluate,
    find_effect,
    find_iteration,
    find_last_try,
    read_field,
)
from perdure.core.decisions.run_state import RunState
from perdure.core.model import events as e
from perdure.core.model import params
from perdure.core.model.names import (
    FIRST_TRY,
    index_of_try,
    is_undo,
    iteration_name,
    next_index,
    number_of_try,
    step_path,
    task_name,
)
from perdure.core.model.plan import Group
from perdure.core.model.projection import Iteration, Task
from perdure.core.model.records import Bounds, Failure, Limit, Payload
from perdure.core.model.statuses import RunPhase
from perdure.expressions.templates import ExpressionError
from perdure.primitives.conversions import read_key
from perdure.primitives.problems import InvalidError
from perdure.primitives.times import format_duration
from perdure.primitives.values import Json


def payload_of(state: RunState, task: Task, fields: Mapping[str, Json]) -> Querying[Payload]:
    """`fields` are the step's evaluated templates."""
    group, keys = _group_of(state, task.name), {}
    bound = bind(group, fields.get("uses", {}).get("params", {}))
    if group.concurrency_limit:
        keys["concurrency"] = concurrency.task_key(state, task, "concurrency", fields)
    elif wanted := group.run_concurrency:
        own = yield from evaluate({"key": wanted.key} if wanted.key else {}, task.scope, bound)
        keys["concurrency"] = read_field("concurrency", "key", own, read_key) or group.workflow
    return Payload(action={"params": bound}, keys=keys)


def bind(group: Group, given: Mapping[str, Json]) -> dict[str, Json]:
    try:
        return params.bind(group.params, given)
    except InvalidError as error:
        raise ExpressionError(f"uses.params: {error.problems[0].message}") from None


def slot_of(group: Group, payload: Payload) -> Limit | None:
    if group.run_concurrency:
        return Limit(key=payload.keys["concurrency"], limit=group.run_concurrency.limit, is_of_runs=True)
    return Limit(key=payload.keys["concurrency"], limit=group.concurrency_limit) if group.concurrency_limit else None


def begin(state: RunState, task: Task, _: Mapping[str, Json], __: datetime) -> Decision:
    """A resumed group goes on in its last try, and has all its tries again."""
    if is_undo(task.name):
        yield from undos.begin_group(state, task)
        return
    # As it is now that it has been scheduled.
    retry = bounds.retry_of(state.step_of(task), state.tasks[task.name])
    last = yield from find_last_try(state.lineage.of_task(task.name), task.name)
    yield e.GroupStarted(
        task=task.name, tries=retry.max_attempts if retry else 1, first=number_of_try(last or FIRST_TRY)
    )


def advance(state: RunState, task: Task, now: datetime) -> Decision | None:
    progress, is_due = task.progress, task.due_at is not None and task.due_at <= now
    assert progress
    if progress.open:
        return _time_out(state, task, index_of_try(progress.begun)) if is_due else None
    if progress.has_failed:
        return emit(e.LoopFailed(task=task.name))
    if state.is_winding_down(task):
        return emit(e.TaskCancelled(task=task.name))
    if progress.failed and task.due_at is None:
        return _retry(state, task, index_of_try(progress.begun), progress.failed, now)
    if task.is_held or (task.due_at and not is_due) or state.hold_for_room(task):
        return None
    return _open(state, task, next_index(progress), now)


def close(state: RunState, its_try: Iteration) -> Decision:
    name, index = its_try.loop, its_try.index
    if not (yield from loops.has_gone_well(state, its_try)):
        return
    try:
        output = (yield from evaluate({"output": loops.loop_of(state, name).output}, its_try.name))["output"]
    except ExpressionError as error:
        yield e.IterationFailing(task=name, index=index, error=f'task "{name}" failed: {error}')
    else:
        yield e.IterationFinished(task=name, index=index, status=RunPhase.SUCCEEDED)
        yield e.TaskSucceeded(task=name, attempt=1, output=output)


def _open(state: RunState, task: Task, index: int, now: datetime) -> Decision:
    steps, timeout = loops.loop_of(state, task.name).steps, bounds.timeout_of(state.step_of(task), task, now)
    yield e.IterationStarted(task=task.name, index=index, steps=steps, timeout=timeout)
    earlier = yield from find_iteration(state.lineage.of_task(task.name), task.name, index)
    resumes = state.context.resumes
    had_succeeded = bool(
        resumes and resumes.follows_a_success and earlier and earlier.part.status is RunPhase.SUCCEEDED
    )
    yield from resume.inherit(state, state.members(iteration_name(task.name, index)), had_succeeded=had_succeeded)


def _time_out(state: RunState, task: Task, index: int) -> Decision | None:
    if state.is_complete(state.iterations[iteration_name(task.name, index)]):
        return None
    own = task.bounds or Bounds()
    is_out_of_time = task.give_up_at and task.due_at and task.due_at >= task.give_up_at
    seconds = own.within if is_out_of_time else own.timeout or _group_of(state, task.name).timeout
    error = f'task "{task.name}" timed out after {format_duration(seconds or 0)}'
    return emit(e.IterationTimedOut(task=task.name, index=index, error=error))


def _retry(state: RunState, task: Task, failed: int, failures: int, now: datetime) -> Decision:
    """Code can perform an effect that its step's text does not show, and the tasks of a new try would repeat it."""
    retry, within = bounds.retry_of(state.step_of(task), task), f"{step_path(task.name)}."
    assert retry
    steps = state.plan.steps.items()
    acting = [path for path, step in steps if path.startswith(within) and step.runs_user_code]
    runs = [state.run.uid, *state.lineage.of_task(task.name)]
    if culprit := (yield from find_effect(runs, task_name(iteration_name(task.name, failed), ""), acting)):
        why = f'"{task.name}" is not tried again, since "{culprit}" has performed an effect'
        yield e.LoopFailed(task=task.name, error=f"{task.error}; {why}")
        return
    delay = attempts.backoff(retry, failures - 1, seed=f"{state.run.uid}/{task.name}/{failures}")
    failure, due = Failure(reason="Error", message=task.error or ""), now + timedelta(seconds=delay)
    if (why_not := (yield from bounds.why_not_retry(state.step_of(task), task, failure, task.scope, due))) is None:
        yield e.GroupRetryScheduled(task=task.name, delay=delay)
    else:
        yield e.LoopFailed(task=task.name, error=f"{task.error}{why_not}")


def _group_of(state: RunState, task: str) -> Group:
    group = state.plan.step_of(task).group
    assert group
    return group

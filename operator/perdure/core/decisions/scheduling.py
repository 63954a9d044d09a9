"""What a run does next by itself."""

from collections.abc import Iterator
from datetime import datetime

from perdure.core.decisions import (
    attempts,
    children,
    concurrency,
    failures,
    groups,
    loops,
    mocks,
    resume,
    starting,
    undos,
    waits,
)
from perdure.core.decisions.queries import Decision, emit, evaluate
from perdure.core.decisions.run_state import RunState
from perdure.core.model import events as e
from perdure.core.model.events import Event
from perdure.core.model.names import is_undo
from perdure.core.model.projection import Iteration, Run, Task
from perdure.core.model.records import THROUGH_THE_OBJECT, Failure
from perdure.core.model.statuses import ENDED, FINISHED, RunPhase, Stage, TaskStatus
from perdure.expressions.templates import ExpressionError
from perdure.primitives.times import format_duration


def next_decision(state: RunState, now: datetime) -> Decision | None:
    run = state.run
    if run.phase in ENDED:
        return None
    if run.ending is None and run.phase is RunPhase.CREATED:
        return None if run.is_held else _queue(state)
    if (cancel_at := state.cancel_at) and cancel_at <= now:
        return emit(e.RunCancelRequested())
    if run.deadline and run.deadline <= now and (run.has_work_left or run.is_paused):
        return emit(_timed_out(state))
    while subject := state.next_to_review(now):
        decision = _close(state, subject) if isinstance(subject, Iteration) else _decision_for(state, subject, now)
        if decision:
            return decision
    return None if run.has_work_left or _is_paused_between_stages(state) else _finish(state)


def on_cancel(state: RunState, request: e.RunCancelRequested) -> list[Event]:
    """Undos and `finally` are never cancelled: a request that came a moment late would otherwise cost the clean-up."""
    run = state.run
    is_no_news = run.ending and not run.is_paused if request.lets_workers_finish else run.interrupted
    return [] if run.phase in ENDED or is_no_news or run.stage is not Stage.STEPS else [request]


def may_pause(run: Run) -> bool:
    """Only while a cancel could still override it."""
    return (
        run.phase not in ENDED
        and run.stage is Stage.STEPS
        and not (run.interrupted or run.ending is RunPhase.CANCELLED)
    )


def on_pause(state: RunState, actor: str, *, is_paused: bool) -> list[Event]:
    is_news = state.run.is_paused != is_paused and may_pause(state.run)
    return [(e.RunPaused if is_paused else e.RunUnpaused)(actor=actor)] if is_news else []


def on_delete(state: RunState) -> list[Event]:
    return [] if state.run.phase in ENDED or state.run.is_deleted else [e.RunDeleted(actor=THROUGH_THE_OBJECT)]


def _queue(state: RunState) -> Decision:
    obstacle = None if state.run.concurrency else (yield from concurrency.request_run_slot(state))
    if isinstance(obstacle, e.RunHeld):
        yield obstacle
        return
    yield e.RunQueued(timeout=state.plan.stages[Stage.STEPS].timeout)
    yield from _inherit(state, state.members(""))
    # Only now, since a run that fails before it is queued has no `finally`.
    if (ending := state.context.ending) and ending.phase is not RunPhase.SUCCEEDED:
        cancel = e.RunCancelRequested(reason=ending.reason, lets_workers_finish=True)
        yield cancel if ending.phase is RunPhase.CANCELLED else e.RunFailing(error=ending.reason)
    elif obstacle:
        yield obstacle


def _inherit(state: RunState, tasks: list[Task]) -> Decision:
    resumes = state.context.resumes
    return resume.inherit(state, tasks, had_succeeded=resumes is not None and resumes.follows_a_success)


def _timed_out(state: RunState) -> e.RunTimedOut:
    stage = state.run.stage
    subject = {Stage.STEPS: "the run", Stage.UNDO: "the undos", Stage.FINALLY: "finally"}[stage]
    return e.RunTimedOut(error=f"{subject} timed out after {format_duration(state.plan.stages[stage].timeout or 0)}")


def _decision_for(state: RunState, task: Task, now: datetime) -> Decision | None:
    is_spreading = failures.is_fatal(state, task) and state.step_of(task).fails_fast
    if is_spreading and (consequence := failures.consequence(state, task)):
        return emit(consequence)
    if task.status in FINISHED:
        return None
    if task.holds_a_lease:
        # A deleted Run takes its Pods with it, so there is no worker to wait for.
        return emit(*attempts.on_cancel(state, task)) if state.run.is_deleted else None
    if task.is_mocked:
        return mocks.end(state, task, now)
    if task.is_looping:
        return groups.advance(state, task, now) if _is_a_group(task) else loops.advance(state, task)
    if task.child:
        return children.while_waiting(state, task)
    # An undo that has not begun first waits its turn, which tells whether it is stopped or held back.
    if state.is_winding_down(task) and not (is_undo(task.name) and task.status is TaskStatus.PENDING):
        return emit(*attempts.on_cancel(state, task))
    if state.run.is_paused and task.status is TaskStatus.READY:
        return emit(e.TaskPaused(task=task.name))
    if (limit := state.must_start_by(task)) and limit <= now:
        failure = Failure(reason="CannotStart", message="undoTimeout ran out before it got a worker")
        return emit(*attempts.failed_for_good(state.run, task, failure, is_unknown=False))
    if task.status is TaskStatus.READY and not task.lacks_a_slot and mocks.needs_no_worker(state, task):
        return mocks.begin(state, task, now)
    if task.status is TaskStatus.WAITING:
        return waits.end(state, task, now)
    if task.due_at and task.due_at <= now:
        return emit(e.TaskRetryDue(task=task.name))
    return starting.when_ready(state, task, now) if task.status is TaskStatus.PENDING else None


def _close(state: RunState, iteration: Iteration) -> Decision | None:
    if not state.is_complete(iteration):
        return None
    return groups.close(state, iteration) if _is_a_group(state.tasks[iteration.loop]) else loops.close(state, iteration)


def _is_a_group(task: Task) -> bool:
    """The undo of a group goes as that of any loop."""
    return task.is_a_started_group and not is_undo(task.name)


def _is_paused_between_stages(state: RunState) -> bool:
    """A later stage could be neither unpaused nor cancelled, so it does not begin."""
    return state.run.is_paused and (undos.may_follow(state) or Stage.FINALLY in state.plan.stages)


def _finish(state: RunState) -> Decision:
    output = None
    yield from failures.put_off(state, "")
    try:
        # Also ahead of `finally`, which must not be told of a success that then fails.
        if state.run.ending is None:
            output = (yield from evaluate({"output": state.plan.output}, scope=""))["output"]
    except ExpressionError as error:
        yield e.RunFailing(error=str(error))
    if _is_paused_between_stages(state) or (undos.may_follow(state) and (yield from undos.begin_stage(state))):
        return
    run = state.run
    final = state.plan.stages.get(Stage.FINALLY)
    if final and run.stage is not Stage.FINALLY and not (run.is_deleted or run.phase is RunPhase.CREATED):
        yield e.FinallyStarted(tasks=final.steps, timeout=final.timeout)
        yield from _inherit(state, [state.tasks[name] for name in final.steps])
    elif run.ending is RunPhase.CANCELLED:
        yield e.RunCancelled()
    elif run.error is not None:
        later = (error for error in dict.fromkeys(_later_failures(state)) if error not in run.error)
        yield e.RunFailed(error="; ".join([run.error, *later]))
    else:
        yield e.RunSucceeded(output=output)


def _later_failures(state: RunState) -> Iterator[str]:
    """Those of work that goes on after a failure.

    Each is as an event would hold it, so that the run's own error is recognised among them.
    """
    for task in state.members(""):
        step = state.step_of(task)
        has_gone_on = step.stage is not Stage.STEPS or not (step.fails_fast or state.context.ending)
        if has_gone_on and failures.is_fatal(state, task):
            yield e.RunFailing(error=failures.message(state, task)).error
    if state.run.stage is Stage.FINALLY and state.run.interrupted and not state.run.is_deleted:
        yield _timed_out(state).error

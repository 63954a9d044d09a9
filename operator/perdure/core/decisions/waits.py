"""`wait` steps, and the signals that end them."""

from collections.abc import Mapping
from datetime import datetime, timedelta

from perdure.core.decisions.queries import Decision, emit, find_signal, read_event, read_field
from perdure.core.decisions.run_state import RunState
from perdure.core.model import events as e
from perdure.core.model.names import step_path
from perdure.core.model.plan import Plan, Step
from perdure.core.model.projection import Task
from perdure.core.model.records import Caller
from perdure.core.model.statuses import FINISHED, Stage, TaskStatus
from perdure.expressions.templates import ExpressionError, paths_read
from perdure.primitives import conversions
from perdure.primitives.problems import InvalidError, Problem, suggest
from perdure.primitives.values import Json


def begin(state: RunState, task: Task, fields: Mapping[str, Json], now: datetime) -> Decision:
    seconds = read_field("wait", "for", fields, conversions.read_duration)
    until = read_field("wait", "until", fields, conversions.read_time)
    ends = [until and until - state.clock_offset, None if seconds is None else now + timedelta(seconds=seconds)]
    signal = read_field("wait", "signal", fields, conversions.read_signal)
    if state.step_of(task).approvers and signal in state.signals:
        raise ExpressionError(f'wait.signal: "{signal}" has come already, and an approval counts only for an open wait')
    if state.step_of(task).approvers and (other := next(state.waiting_for(signal or ""), None)):
        raise ExpressionError(f'wait.signal: "{other.name}" waits for "{signal}" too. Give each approval its own name')
    waiting = e.TaskWaiting(task=task.name, until=min(filter(None, ends), default=None), signal=signal)
    if signal and signal not in state.signals and (harness := state.context.harness) and signal in harness.signals:
        return emit(waiting, e.SignalReceived(name=signal, payload=harness.signals[signal], at=now, actor="test"))
    return _wait(state, waiting)


def end(state: RunState, task: Task, now: datetime) -> Decision | None:
    if seq := state.signals.get(task.signal or ""):
        return _receive(task, seq)
    return emit(e.TaskSucceeded(task=task.name, attempt=1)) if task.due_at and task.due_at <= now else None


def check_signal(plan: Plan, name: str) -> None:
    """Refuse a signal that no step can wait for, which would otherwise be kept to no effect."""
    if not any(step.may_await(name) for step in plan.steps.values()):
        awaited = sorted({step.signal for step in plan.steps.values() if step.signal})
        raise InvalidError([Problem((), f'no step waits for a signal "{name}".{suggest(name, awaited)}')])


def why_refused(state: RunState, signal: str, caller: Caller | None) -> str | None:
    """Why the signal is refused, if it is an approval that does not count. `caller` is None for a Run's `spec`."""
    waiting = [state.step_of(task) for task in state.waiting_for(signal)]
    for approvers in filter(None, (step.approvers for step in waiting)):
        if why := approvers.why_not(caller, state.context.submitters):
            return f'signal "{signal}" is an approval: {why}'
    if not waiting and is_an_approval(state, signal):
        return f'signal "{signal}" is an approval, and counts only while its wait is open'
    return None


def is_an_approval(state: RunState, signal: str) -> bool:
    """A name that could also be meant for a wait without approvers is taken for that, unless it is spelt out."""
    if waiting := [state.step_of(task) for task in state.waiting_for(signal)]:
        return any(step.approvers for step in waiting)
    steps = [step for step in state.plan.steps.values() if step.may_await(signal)]
    spelt_out = [step for step in steps if step.signal == signal]
    return any(step.approvers for step in spelt_out) or (bool(steps) and all(step.approvers for step in steps))


def is_too_late(state: RunState, signal: str, ended: str | None, now: datetime) -> bool:
    """Whether a wait for this signal is over, and no other can follow. `ended` is a task that has waited for it."""
    for task in state.waiting_for(signal):
        if not _has_missed(task, now):
            return False
        ended = task.name
    return ended is not None and not any(
        _may_yet_begin(state, path, step) and not (path == step_path(ended) and _has_a_name_for_each_iteration(step))
        for path, step in state.plan.steps.items()
        if step.may_await(signal)
    )


def _has_missed(task: Task, time: datetime | None) -> bool:
    return bool(time and task.due_at and task.due_at < time)


def _may_yet_begin(state: RunState, path: str, step: Step) -> bool:
    """Whether a task of the step is pending, or may come with a further iteration."""
    return (step.stage is Stage.FINALLY and state.run.stage is not Stage.FINALLY) or any(
        task.status is TaskStatus.PENDING or bool(task.progress and task.progress.has_more)
        for task in state.tasks.values()
        if task.status not in FINISHED and f"{path}.".startswith(f"{step_path(task.name)}.")
    )


def _has_a_name_for_each_iteration(step: Step) -> bool:
    return any(variable not in ("params", "run") for variable, *_ in paths_read(step.signal))


def _wait(state: RunState, waiting: e.TaskWaiting) -> Decision:
    yield waiting
    # One that came early is kept, even if the run that it came to has ended since.
    if waiting.signal and waiting.signal not in state.signals and not state.plan.step_of(waiting.task).approvers:
        lineage = state.lineage
        runs = min(lineage.of_task(waiting.task), lineage.of_signal(waiting.signal), key=len)
        earlier = yield from find_signal(runs, waiting.signal)
        if earlier and not isinstance(earlier, e.LateSignalReceived):
            yield earlier


def _receive(task: Task, seq: int) -> Decision:
    received = yield from read_event(None, seq, e.SignalReceived)
    # The engine may have been down, or the wait not begun, when its time ran out.
    output, actor = (None, None) if _has_missed(task, received.at) else (received.payload, received.actor)
    yield e.TaskSucceeded(task=task.name, attempt=1, output=output, actor=actor)

"""Attempts that a mock answers. They start, take time, fail and are retried as others do, but have no worker."""

from datetime import datetime, timedelta
from typing import Final

from perdure.core.decisions import attempts, bounds
from perdure.core.decisions.queries import Decision, emit
from perdure.core.decisions.run_state import RunState
from perdure.core.model import events as e
from perdure.core.model.events import Event
from perdure.core.model.harness import NOT_MOCKED, Mock
from perdure.core.model.projection import Task
from perdure.core.model.records import Failure
from perdure.expressions.templates import ExpressionError

# So that all the tasks which can start have done so before any ends, as with workers.
_LEAST_SECONDS: Final = 1e-6


def of_the_next_attempt(state: RunState, task: Task) -> Mock | None:
    harness = state.context.harness
    return harness.mock_for(task.name, task.attempt + 1) if harness else None


def needs_no_worker(state: RunState, task: Task) -> bool:
    """Whether a ready task is mocked or refused. Its commit may have ended before `begin` got to it."""
    worker = state.worker_of(task)
    is_refused = (worker.side_effects or worker.overwrites) and are_effects_forbidden(state, task)
    return is_refused or of_the_next_attempt(state, task) is not None


def are_effects_forbidden(state: RunState, task: Task) -> bool:
    harness = state.context.harness
    return harness is not None and harness.forbids_effects_of(task.name)


def refuse(state: RunState, task: Task) -> list[Event]:
    return attempts.failed_for_good(state.run, task, Failure(reason="NotMocked", message=NOT_MOCKED), is_unknown=False)


def begin(state: RunState, task: Task, now: datetime) -> Decision:
    """Start the mock of a worker's task, or refuse that. A mock calls nothing, so it needs no turn of a `rateLimit`."""
    if (mock := of_the_next_attempt(state, task)) is None:
        yield from refuse(state, task)
        return
    if task.is_throttled:
        yield e.TaskUnthrottled(task=task.name)
    yield from attempts.starting(state.run, task.name, task.attempt + 1)
    timeout = bounds.timeout_of(state.step_of(task), task, now)
    yield _mocked(task, min(mock.takes, timeout or mock.takes), now)


def instead_of_the_work(state: RunState, task: Task, mock: Mock, now: datetime) -> Decision:
    """Start the mock of a task that would run in the engine."""
    if state.step_of(task).approvers and not (state.context.harness and state.context.harness.may_approve):
        raise ExpressionError("in a cluster, no mock may stand in for an approval")
    limit = _limit_of(state, task)
    return emit(_mocked(task, min(mock.takes, limit or mock.takes), now))


def end(state: RunState, task: Task, now: datetime) -> Decision | None:
    harness = state.context.harness
    mock = harness and harness.mock_for(task.name, task.attempt)
    assert mock
    if task.due_at and task.due_at > now:
        return emit(*attempts.on_cancel(state, task)) if state.must_stop(task) else None
    if failure := _timeout(state, task, mock, now) or mock.error:
        return attempts.on_failure(state, task, failure, now)
    return emit(e.TaskSucceeded(task=task.name, attempt=task.attempt, output=mock.output, files=mock.files))


def _timeout(state: RunState, task: Task, mock: Mock, now: datetime) -> Failure | None:
    is_too_long = mock.takes > (_limit_of(state, task) or mock.takes)
    if is_too_long or (mock.takes and bounds.is_out_of_time(task, task.due_at or now)):
        return Failure(reason="Timeout", message="its mock takes longer than it may")
    return None


def _limit_of(state: RunState, task: Task) -> float | None:
    planned = (step := state.step_of(task)).worker or step.group
    return (task.bounds and task.bounds.timeout) or (planned.timeout if planned else None)


def _mocked(task: Task, seconds: float, now: datetime) -> e.TaskMocked:
    until = now + timedelta(seconds=max(seconds, _LEAST_SECONDS))
    return e.TaskMocked(task=task.name, attempt=task.attempt + 1, until=until)

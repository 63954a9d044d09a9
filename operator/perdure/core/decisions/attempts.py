"""What becomes of a task when its worker starts, reports or is lost, and when it is cancelled.

A task is in doubt when its side effect may have happened and no result says so: a side-effecting step has started, or
a `park` effect has begun. However such a task ends, short of success, it gets a dead letter marked "outcome unknown".
"""

import math
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Final

from perdure.core.decisions import bounds
from perdure.core.decisions.queries import Decision, emit
from perdure.core.decisions.run_state import RunState
from perdure.core.model import events as e
from perdure.core.model import names
from perdure.core.model.events import Event
from perdure.core.model.names import letter_id
from perdure.core.model.plan import Retry, Step
from perdure.core.model.projection import Run, Task
from perdure.core.model.records import Failure, Reason, Resources
from perdure.core.model.statuses import RunPhase, TaskStatus

_CUT_SHORT: Final[frozenset[Reason]] = frozenset({"Timeout", "NoAnswer", "OutOfMemory", "OutOfDisk"})
WORTH_RETRYING: Final = _CUT_SHORT | {"Error"}
_INCONCLUSIVE: Final = _CUT_SHORT | {"BadOutput"}
# The pause after each loss that calls for one. With the default `maxLosses`, a node gets four minutes to recover.
_PAUSES: Final = (2, 6, 18, 54, 160, 300)
_KILLED_BY_A_SIGNAL: Final = range(129, 160)


@dataclass(frozen=True, slots=True)
class Loss:
    reason: str
    worker: str | None
    """None when the worker is still running, and only this lease has expired."""
    last_heartbeat: datetime | None = None
    """None when the task was never claimed."""
    backs_off: bool = False
    """Whether a worker that was launched at once would probably fare the same."""


def holds(task: Task, attempt: int) -> bool:
    """The fence: only the task's latest attempt, while it lasts, may speak for it."""
    return task.attempt == attempt and task.holds_a_lease


def starting(run: Run, task: str, attempt: int) -> list[Event]:
    first: list[Event] = [e.RunStarted()] if run.phase is RunPhase.QUEUED else []
    return [*first, e.TaskStarted(task=task, attempt=attempt)]


def on_start(state: RunState, task: Task, now: datetime) -> list[Event]:
    if task.status is TaskStatus.RUNNING:
        return []
    if state.must_stop(task):
        return on_cancel(state, task)
    # Or a side effect would begin, only to be cut short and left in doubt.
    if bounds.is_out_of_time(task, now) and not _is_midway(task, state.step_of(task)):
        failure = Failure(reason="Timeout", message=f"{task.error}; retry.within ran out before another attempt began")
        return failed_for_good(state.run, task, failure, is_unknown=False)
    return starting(state.run, task.name, task.attempt)


def on_cancel(state: RunState, task: Task, used: Resources | None = None) -> list[Event]:
    is_in_doubt = _is_midway(task, state.step_of(task)) or _has_earlier_doubt(task)
    return cancelled(state.run, task, "its side effect had begun" if is_in_doubt else None, used)


def cancelled(run: Run, task: Task, doubt: str | None, used: Resources | None = None) -> list[Event]:
    """`doubt` is why the task's outcome is unknown, if it is. An undo that is stopped always leaves a dead letter."""
    event = e.TaskCancelled(task=task.name, attempt=_current_attempt(task), outcome_unknown=bool(doubt), resources=used)
    what = _why_an_undo_stops(run) if names.is_undo(task.name) else "it was cancelled"
    if doubt:
        return [event, _dead_letter(run, task, Failure(reason="InDoubt", message=f"{what}, and {doubt}"), True)]
    if names.is_undo(task.name):
        return [event, _dead_letter(run, task, Failure(reason="Stopped", message=what), False)]
    return [event]


def _why_an_undo_stops(run: Run) -> str:
    if run.is_deleted:
        return "the Run was deleted before it was done"
    return "the run was cancelled before it began" if run.phase is RunPhase.CREATED else "undoTimeout ran out"


def on_failure(state: RunState, task: Task, failure: Failure, now: datetime, used: Resources | None = None) -> Decision:
    """Retry with backoff when that is safe and attempts remain; otherwise park the task."""
    run, step, attempt = state.run, state.step_of(task), _current_attempt(task)
    is_inconclusive = failure.reason in _INCONCLUSIVE or failure.exit_code in _KILLED_BY_A_SIGNAL
    is_unknown = failure.reason == "InDoubt" or (_is_midway(task, step) and is_inconclusive)
    retry = bounds.retry_of(step, task) if _is_worth_retrying(task, step, failure) else None
    if retry and failure.exit_code not in retry.fail_on and task.failures + 1 < retry.max_attempts:
        delay = max(backoff(retry, task.failures, f"{run.uid}/{task.name}/{task.failures}"), failure.retry_after or 0)
        due = now + timedelta(seconds=delay)
        if (why_not := (yield from bounds.why_not_retry(step, task, failure, names.seen_from(task), due))) is None:
            yield e.TaskFailed(
                task=task.name, attempt=attempt, error=failure, outcome_unknown=is_unknown, resources=used
            )
            yield e.TaskRetryScheduled(task=task.name, attempt=attempt, delay=delay)
            return
        failure = Failure(**dict(failure) | {"message": failure.message + why_not})
    yield from failed_for_good(run, task, failure, is_unknown=is_unknown, used=used)


def _is_worth_retrying(task: Task, step: Step, failure: Failure) -> bool:
    if not step.worker or failure.reason not in WORTH_RETRYING:
        return False
    # For users' code, only the store of files can fail to answer. After the start, that means the code has succeeded.
    is_unsaved = step.runs_user_code and failure.reason == "NoAnswer" and task.status is TaskStatus.RUNNING
    return not (is_unsaved and step.worker.side_effects)


def failed_for_good(
    run: Run, task: Task, failure: Failure, *, is_unknown: bool, used: Resources | None = None
) -> list[Event]:
    failed = e.TaskFailed(
        task=task.name, attempt=_current_attempt(task), error=failure, outcome_unknown=is_unknown, resources=used
    )
    return [failed, _dead_letter(run, task, failure, is_unknown or _has_earlier_doubt(task))]


def on_loss(state: RunState, task: Task, loss: Loss) -> list[Event]:
    """Requeue, unless a side effect may have happened or the task has lost too many workers."""
    run, step, attempt = state.run, state.step_of(task), _current_attempt(task)
    events: list[Event] = []
    if loss.worker:
        events.append(e.WorkerLost(task=task.name, attempt=attempt, worker=loss.worker, reason=loss.reason))
    if loss.last_heartbeat:
        events.append(e.TaskLeaseExpired(task=task.name, attempt=attempt, last_heartbeat=loss.last_heartbeat))
    is_in_doubt = _is_midway(task, step) or _has_earlier_doubt(task)
    if _is_midway(task, step) and not state.worker_of(task).reattaches:
        message = f"its worker was lost after the step began ({loss.reason})"
    elif state.is_winding_down(task) and not is_in_doubt:
        return [*events, *cancelled(run, task, None)]
    elif (retry := bounds.retry_of(step, task)) and task.losses >= retry.max_losses:
        message = f"it lost more workers than retry.maxLosses, {retry.max_losses} (the last: {loss.reason})"
    else:
        delay = _PAUSES[min(task.losses, len(_PAUSES) - 1)] if loss.backs_off else 0
        error = f"lost its worker: {loss.reason}"
        return [*events, e.TaskRequeued(task=task.name, attempt=attempt, error=error, delay=delay)]
    return [*events, _dead_letter(run, task, Failure(reason="Lost", message=message), is_in_doubt)]


def on_death(state: RunState, task: Task, failure: Failure, now: datetime) -> Decision:
    """A failure that the worker did not live to report. A side effect may have been under way, as with a loss."""
    if _is_midway(task, state.step_of(task)):
        return emit(*failed_for_good(state.run, task, failure, is_unknown=True))
    return on_failure(state, task, failure, now)


def backoff(retry: Retry, earlier_failures: int, seed: str) -> float:
    growth = math.exp(min(earlier_failures * math.log(retry.factor), 100))
    return round(min(retry.delay * growth, retry.max_delay) * (1 - retry.jitter * names.fraction_of(seed)), 3)


def _is_midway(task: Task, step: Step) -> bool:
    """The work of a step that reattaches goes on between one worker and the next."""
    is_detached = bool(step.worker and step.worker.reattaches and task.losses and task.started_at)
    is_under_way = task.status is TaskStatus.RUNNING or is_detached
    return bool((step.worker and step.worker.side_effects) or task.parked_effects) and is_under_way


def _has_earlier_doubt(task: Task) -> bool:
    return task.is_in_doubt or task.parked_effects > 0


def _current_attempt(task: Task) -> int | None:
    return task.attempt if task.holds_a_lease or task.is_mocked else None


def _dead_letter(run: Run, task: Task, failure: Failure, is_unknown: bool) -> Event:
    failure = failure.model_copy(update={"response": None})
    if is_unknown and "outcome unknown" not in failure.message:
        failure = Failure(**dict(failure) | {"message": f"outcome unknown: {failure.message}"})
    return e.TaskDeadLettered(
        task=task.name,
        attempt=_current_attempt(task),
        id=letter_id(run.uid, task.name),
        error=failure,
        outcome_unknown=is_unknown,
    )

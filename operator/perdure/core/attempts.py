"""What becomes of a task when its worker starts, reports or is lost."""

import math
from dataclasses import dataclass
from datetime import datetime
from typing import Final

from perdure.core import dice
from perdure.core import events as e
from perdure.core.course import Course
from perdure.core.events import Event
from perdure.core.names import letter_id
from perdure.core.records import Failure, Reason
from perdure.core.state import Run, Task
from perdure.core.statuses import RunPhase, TaskStatus
from perdure.spec.steps import Retry, Step

_WORTH_RETRYING: Final[frozenset[Reason]] = frozenset({"Error", "Timeout", "NoAnswer", "OutOfMemory"})
_CUT_SHORT: Final[frozenset[Reason]] = frozenset({"Timeout", "NoAnswer", "OutOfMemory", "Lost"})


@dataclass(frozen=True, slots=True)
class Loss:
    reason: str
    worker: str | None
    """None when the worker lives on, and only let this lease lapse."""
    last_heartbeat: datetime | None = None
    """None when the task was never claimed."""


def holds(task: Task, attempt: int) -> bool:
    """The fence: only the task's latest attempt, while it lasts, may speak for it."""
    return task.attempt == attempt and task.holds_a_lease


def starting(run: Run, task: str, attempt: int) -> list[Event]:
    first: list[Event] = [e.RunStarted()] if run.phase is RunPhase.QUEUED else []
    return [*first, e.TaskStarted(task=task, attempt=attempt)]


def on_start(run: Run, task: Task) -> list[Event]:
    if task.status is TaskStatus.RUNNING:
        return []
    if run.interrupted:
        return [e.TaskCancelled(task=task.name, attempt=task.attempt)]
    return starting(run, task.name, task.attempt)


def on_stop(course: Course, task: Task) -> Event:
    return e.TaskCancelled(task=task.name, attempt=task.attempt, outcome_unknown=_is_midway(task, course.step_of(task)))


def on_failure(course: Course, task: Task, failure: Failure) -> list[Event]:
    """Retry with backoff when that is safe and attempts remain; otherwise park the task."""
    run, step, attempt = course.run, course.step_of(task), _current_attempt(task)
    failed = e.TaskFailed(task=task.name, attempt=attempt, error=failure)
    hopeless = failure.reason not in _WORTH_RETRYING or failure.exit_code in step.retry.fail_on
    if hopeless or task.failures + 1 >= step.retry.max_attempts:
        return [failed, _dead_letter(run, task, step, failure)]
    delay = backoff(step.retry, task.failures, seed=f"{run.uid}/{task.name}/{task.failures}")
    return [failed, e.TaskRetryScheduled(task=task.name, attempt=attempt, delay=max(delay, failure.retry_after or 0))]


def on_loss(course: Course, task: Task, loss: Loss) -> list[Event]:
    """Requeue, unless a side effect may have happened or the task has lost too many workers."""
    run, step, attempt = course.run, course.step_of(task), _current_attempt(task)
    events: list[Event] = []
    if loss.worker:
        events.append(e.WorkerLost(task=task.name, attempt=attempt, worker=loss.worker, reason=loss.reason))
    if loss.last_heartbeat:
        events.append(e.TaskLeaseExpired(task=task.name, attempt=attempt, last_heartbeat=loss.last_heartbeat))
    if _is_midway(task, step):
        message = f"outcome unknown: its worker was lost after the step began ({loss.reason})"
    elif course.is_winding_down(task):
        return [*events, e.TaskCancelled(task=task.name, attempt=attempt)]
    elif task.losses >= step.retry.max_losses:
        message = f"it lost more workers than retry.maxLosses, {step.retry.max_losses} (the last: {loss.reason})"
    else:
        return [*events, e.TaskRequeued(task=task.name, attempt=attempt)]
    return [*events, _dead_letter(run, task, step, Failure(reason="Lost", message=message))]


def on_death(course: Course, task: Task, failure: Failure) -> list[Event]:
    """A failure that the worker did not live to report. A side effect may have been under way, as with a loss."""
    step = course.step_of(task)
    if not _is_midway(task, step):
        return on_failure(course, task, failure)
    failed = e.TaskFailed(task=task.name, attempt=task.attempt, error=failure)
    return [failed, _dead_letter(course.run, task, step, failure)]


def backoff(retry: Retry, earlier_failures: int, seed: str) -> float:
    growth = math.exp(min(earlier_failures * math.log(retry.factor), 100))
    return round(min(retry.delay * growth, retry.max_delay) * (1 - retry.jitter * dice.share(seed)), 3)


def _is_midway(task: Task, step: Step) -> bool:
    return bool(step.side_effects) and task.status is TaskStatus.RUNNING


def _current_attempt(task: Task) -> int | None:
    return task.attempt if task.holds_a_lease else None


def _dead_letter(run: Run, task: Task, step: Step, failure: Failure) -> Event:
    was_cut_short = _is_midway(task, step) and failure.reason in _CUT_SHORT
    return e.TaskDeadLettered(
        task=task.name,
        attempt=_current_attempt(task),
        id=letter_id(run.uid, task.name),
        error=failure,
        outcome_unknown=was_cut_short or failure.reason == "InDoubt",
    )

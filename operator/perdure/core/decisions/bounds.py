"""A task's `timeout`, `retry` and `parallelism`: the Plan's, but for what their expressions came to."""

from collections.abc import Mapping
from datetime import datetime
from typing import Final

from perdure.core.decisions.queries import Querying, evaluate, is_true
from perdure.core.model.plan import Retry, Step
from perdure.core.model.projection import Task
from perdure.core.model.records import Bounds, Failure, Payload
from perdure.expressions.templates import ExpressionError
from perdure.primitives import values
from perdure.primitives.bounds import READERS
from perdure.primitives.times import format_duration
from perdure.primitives.values import BadValueError, Json

# Zero would mean no limit.
_MOMENT: Final = 0.001


def read(fields: Mapping[str, Json], path: values.Path = ()) -> dict[str, float]:
    """By name, from evaluated templates in the manifest's shape."""
    found: dict[str, float] = {}
    for name, value in fields.items():
        try:
            found |= {name: READERS[name](value)} if name in READERS else read(value, (*path, name))
        except BadValueError as error:
            shown = "" if "but is" in str(error) else f". Its expression came to {values.brief(value)}"
            raise ExpressionError(f"{values.format_path((*path, name))} {error}{shown}") from None
    return found


def evaluated(step: Step, scope: str, payload: Payload | None) -> Querying[Bounds | None]:
    """Each time that a task is scheduled and never from its payload, so that a resume can give it more room."""
    found = read((yield from evaluate(step.bounds, scope))) if step.bounds else {}
    if (group := step.group) and group.bounds | step.bounds and payload:
        own = read((yield from evaluate(group.bounds, scope, payload.action["params"]))) if group.bounds else {}
        for name in (found.keys() | own.keys()) & {"timeout", "parallelism"}:
            found[name] = min(filter(None, (found.get(name), own.get(name), getattr(group, name))))
    retry = _planned_retry(step)
    # The reducer sees no Plan.
    found = {"within": retry.within} | found if retry and retry.within else found
    return Bounds.model_validate(found) if found else None


def retry_of(step: Step, task: Task) -> Retry | None:
    if (retry := _planned_retry(step)) is None or task.bounds is None:
        return retry
    return retry.model_copy(
        update={name: value for name, value in task.bounds if value is not None and hasattr(retry, name)}
    )


def timeout_of(step: Step, task: Task, now: datetime) -> float | None:
    """Of an attempt, or of a group's try, that starts now."""
    planned, bounds = step.worker or step.group, task.bounds or Bounds()
    assert planned
    left = max((task.give_up_at - now).total_seconds(), _MOMENT) if task.give_up_at else bounds.within
    return min(filter(None, (bounds.timeout or planned.timeout, left)), default=None)


def is_out_of_time(task: Task, time: datetime) -> bool:
    """Whether its `retry.within` has run out by then."""
    return task.give_up_at is not None and time >= task.give_up_at


def parallelism_of(step: Step, task: Task) -> int | None:
    """Of a loop's iterations, or of a group's tasks."""
    planned = step.group or step.loop
    assert planned
    return (task.bounds.parallelism if task.bounds else None) or planned.parallelism


def why_not_retry(step: Step, task: Task, failure: Failure, scope: str, due: datetime) -> Querying[str | None]:
    """What `retry.within` or `retry.if` has against another attempt at that time, as the end of the error."""
    retry = retry_of(step, task)
    assert retry
    if is_out_of_time(task, due):
        return f"; retry.within, {format_duration(retry.within or 0)}, leaves no time for another attempt"
    error = failure.model_dump(mode="json", include={"reason", "message", "exit_code", "response"})
    try:
        holds = yield from is_true("retry.if", retry.condition, scope, {"response": None} | error)
    except ExpressionError as problem:
        return f"; it is not retried, because of {problem}"
    return None if holds else "; it is not retried, because retry.if is false"


def _planned_retry(step: Step) -> Retry | None:
    return step.worker.retry if step.worker else step.group.retry if step.group else None

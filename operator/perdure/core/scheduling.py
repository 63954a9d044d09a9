"""What a run does next by itself.

A move is a generator. It yields events, each of which is recorded before the move goes on, and `Evaluate` requests, to
which the engine sends the result or throws an `ExpressionError`. A move is committed whole.
"""

from collections.abc import Generator, Iterable, Mapping
from dataclasses import dataclass
from datetime import datetime
from typing import TypeAlias

from perdure.core import attempts
from perdure.core import events as e
from perdure.core.course import Course
from perdure.core.events import Event
from perdure.core.records import Failure, Payload
from perdure.core.state import Task
from perdure.core.statuses import ENDED, FINISHED, HOLDING_A_LEASE, RunPhase, TaskStatus
from perdure.spec import values
from perdure.spec.expressions import ExpressionError
from perdure.spec.values import Json


@dataclass(frozen=True, slots=True)
class Evaluate:
    fields: Mapping[str, Json]


Move: TypeAlias = Generator[Event | Evaluate, Json, None]


def next_move(course: Course, now: datetime) -> Move | None:
    run = course.run
    if run.phase in ENDED:
        return None
    if run.ending is None and run.phase is RunPhase.CREATED:
        return _just([e.RunQueued()])
    if run.ending is None and TaskStatus.DEAD in run.counts:
        dead = next(task for task in course.state.tasks.values() if task.status is TaskStatus.DEAD)
        return _just([e.RunFailing(error=f'task "{dead.name}" failed: {dead.error}')])
    while task := course.next_to_review(now):
        if move := _move_for(course, task, now):
            return move
    return None if run.has_unfinished_tasks else _finish(course)


def on_cancel(course: Course, reason: str) -> list[Event]:
    run = course.run
    return [] if run.phase in ENDED or run.interrupted else [e.RunCancelRequested(reason=reason)]


def on_delete(course: Course) -> list[Event]:
    """A deleted Run takes its Pods with it, so there is no worker to wait for."""
    held = (task for task in course.state.tasks.values() if task.status in HOLDING_A_LEASE)
    return [
        *on_cancel(course, "the Run was deleted"),
        *(e.TaskCancelled(task=task.name, attempt=task.attempt) for task in held),
    ]


def _move_for(course: Course, task: Task, now: datetime) -> Move | None:
    if task.status in FINISHED or task.status in HOLDING_A_LEASE:
        return None
    if course.run.ending:
        return _just([e.TaskCancelled(task=task.name)])
    if task.due_at and task.due_at <= now:
        return _just([e.TaskRetryDue(task=task.name)])
    if task.status is TaskStatus.PENDING and all(need.status in FINISHED for need in course.needed_by(task)):
        return _begin(course, task)
    return None


def _begin(course: Course, task: Task) -> Move:
    step = course.step_of(task)
    if skipped := next((need for need in course.needed_by(task) if need.status is TaskStatus.SKIPPED), None):
        yield e.TaskSkipped(task=task.name, reason=f'"{skipped.name}" was skipped')
        return
    try:
        if not (yield from _holds(step.if_)):
            yield e.TaskSkipped(task=task.name, reason='its "if" is false')
            return
        fields = yield Evaluate(step.templates())
    except ExpressionError as error:
        failure = Failure(reason="BadExpression", message=str(error))
        yield from _just(attempts.on_failure(course.run, task, step, failure))
        return
    if step.needs_worker:
        yield e.TaskScheduled(task=task.name, payload=_payload(fields))
    else:
        yield e.TaskScheduled(task=task.name)
        yield from _just(attempts.starting(course.run, task.name, attempt=1))
        yield e.TaskSucceeded(task=task.name, attempt=1, output=fields["value"])


def _holds(condition: bool | str) -> Generator[Evaluate, Json, bool]:
    if isinstance(condition, bool):
        return condition
    verdict = (yield Evaluate({"if": condition}))["if"]
    if not isinstance(verdict, bool):
        raise ExpressionError(f"if: must come to true or false, but is of type {values.type_name(verdict)}")
    return verdict


def _payload(fields: Mapping[str, Json]) -> Payload:
    return Payload(
        input=fields.get("input"),
        env={name: values.as_text(value) for name, value in fields.get("env", {}).items()},
        args=[values.as_text(argument) for argument in fields.get("run", {}).get("args", ())],
        image=values.as_text(fields["image"]) if "image" in fields else None,
    )


def _finish(course: Course) -> Move:
    if course.run.ending is RunPhase.CANCELLED:
        yield e.RunCancelled()
    elif course.run.error is not None:
        yield e.RunFailed(error=course.run.error)
    else:
        try:
            fields = yield Evaluate({"output": course.plan.definition.output})
        except ExpressionError as error:
            yield e.RunFailed(error=str(error))
        else:
            yield e.RunSucceeded(output=fields["output"])


def _just(events: Iterable[Event]) -> Move:
    yield from events

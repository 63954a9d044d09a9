"""`wait` steps, and the signals that end them."""

from collections.abc import Mapping
from datetime import datetime, timedelta

from perdure.core import events as e
from perdure.core.course import Course
from perdure.core.moves import Move, find_signal, just, read_field, recall
from perdure.core.state import Task
from perdure.spec import control
from perdure.spec.values import Json


def begin(course: Course, task: Task, fields: Mapping[str, Json], now: datetime) -> Move:
    seconds = read_field("wait", "for", fields, control.read_duration)
    ends = [read_field("wait", "until", fields, control.read_time)]
    ends.append(None if seconds is None else now + timedelta(seconds=seconds))
    signal = read_field("wait", "signal", fields, control.read_signal)
    return _wait(course, e.TaskWaiting(task=task.name, until=min(filter(None, ends), default=None), signal=signal))


def end(course: Course, task: Task, now: datetime) -> Move | None:
    if seq := course.state.signals.get(task.signal or ""):
        return _receive(task, seq)
    return just(e.TaskSucceeded(task=task.name, attempt=1)) if task.due_at and task.due_at <= now else None


def _wait(course: Course, waiting: e.TaskWaiting) -> Move:
    yield waiting
    # One that came early is kept, even if the run that it came to has ended since.
    if waiting.signal and waiting.signal not in course.state.signals:
        earlier = yield from find_signal(course.plan.lineage_of(waiting.task), waiting.signal)
        yield from just(earlier) if earlier else just()


def _receive(task: Task, seq: int) -> Move:
    received = yield from recall(None, seq, e.SignalReceived)
    yield e.TaskSucceeded(task=task.name, attempt=1, output=received.payload)

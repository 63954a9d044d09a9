"""Writes a Test from the journal of a run, with a mock for each attempt that did work."""

import functools
import itertools
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from typing import Final

from perdure.core.decisions.attempts import WORTH_RETRYING
from perdure.core.model import events as e
from perdure.core.model.chaos import ANY
from perdure.core.model.entries import Entry
from perdure.core.model.names import step_path
from perdure.core.model.records import Failure, Payload, scheduled_at
from perdure.core.model.statuses import RunPhase, TaskStatus
from perdure.core.views import RunDetail, TaskView
from perdure.primitives.times import format_duration, format_time
from perdure.primitives.values import Json
from perdure.spec.fields.base import API_VERSION

_LONGER_THAN_ITS_RUN: Final = "365d"
_COOKIES: Final = "set-cookie"


@dataclass
class _Task:
    payload: Payload | None = None
    timeout: float | None = None
    ready_at: datetime | None = None
    """A mock starts at once, so the wait for a worker counts as part of the attempt."""
    endings: list[tuple[dict[str, Json], float]] = field(default_factory=list)
    """For each attempt but those that lost their worker: what its mock says, and how long it took."""


@dataclass
class _Wait:
    signal: str | None
    began: datetime
    has_missed_it: bool = False
    mock: dict[str, Json] = field(default_factory=dict)


class Recording:
    def __init__(self, run: RunDetail, created: e.RunCreated) -> None:
        self._run = run
        self._created = created
        self._tasks: dict[str, _Task] = defaultdict(_Task)
        self._waits: dict[str, _Wait] = {}
        self._cancel_after: str | None = None
        self._signals: dict[str, Json] = {}
        self._working: set[str] = set()
        self._has_overlaps = self._depends_on_timing = False

    def add(self, entry: Entry) -> None:
        match event := entry.event:
            case e.RunCancelRequested() | e.RunDeleted():
                seconds = (entry.time - self._run.created_at).total_seconds()
                self._cancel_after = self._cancel_after or format_duration(seconds)
                self._depends_on_timing = True
            case e.RunTimedOut() | e.IterationTimedOut():
                self._depends_on_timing = True
            case e.SignalReceived() if not isinstance(event, e.LateSignalReceived):
                self._signals[event.name] = event.payload
            case e.TaskEvent() if self._does_work(event.task):
                self._add_to_a_task(self._tasks[event.task], event, entry.time)
            case e.TaskEvent():
                self._add_to_a_wait(event, entry.time)

    def _add_to_a_wait(self, event: e.TaskEvent, time: datetime) -> None:
        if isinstance(event, e.TaskWaiting):
            self._begin_work(event.task)
            self._waits[event.task] = _Wait(event.signal, time)
        elif isinstance(event, e.TaskSucceeded | e.TaskCancelled) and (wait := self._waits.get(event.task)):
            self._working.discard(event.task)
            wait.has_missed_it, seconds = wait.signal not in self._signals, (time - wait.began).total_seconds()
            is_cancelled = isinstance(event, e.TaskCancelled)
            wait.mock = {"takes": _LONGER_THAN_ITS_RUN if is_cancelled else format_duration(seconds)}
            wait.mock |= {"output": event.output} if isinstance(event, e.TaskSucceeded) else {}

    def _begin_work(self, task: str) -> None:
        self._working.add(task)
        self._has_overlaps |= len(self._working) > 1

    def _add_to_a_task(self, task: _Task, event: e.TaskEvent, time: datetime) -> None:
        ending: dict[str, Json] | None = None
        match event:
            case e.TaskScheduled():
                worker = self._created.plan.step_of(event.task).worker
                task.payload, task.ready_at = event.payload, time
                task.timeout = (event.bounds and event.bounds.timeout) or (worker.timeout if worker else None)
                self._begin_work(event.task)
            case e.TaskAdmitted() | e.TaskRetryDue():
                task.ready_at = time
                self._begin_work(event.task)
            case e.TaskSucceeded() | e.TaskCached():
                ending = {
                    "output": event.output,
                    "files": {key: each.model_dump() for key, each in (event.files or {}).items()},
                }
            case e.TaskFailed() if event.error.reason != "BadExpression":
                ending = _as_a_mock(event.error)
            case e.TaskDeadLettered() if event.error.reason == "Lost":
                ending = _as_a_mock(event.error) | {"reason": "InDoubt" if event.outcome_unknown else "NonRetryable"}
            case e.TaskCancelled() if event.task in self._working:
                ending = {"takes": _LONGER_THAN_ITS_RUN}
        if ending is not None:
            self._working.discard(event.task)
            # Whether the tasks beside it get to start or to finish depends on when it fails.
            self._depends_on_timing |= "error" in ending and self._has_overlaps
            seconds = (time - (task.ready_at or time)).total_seconds()
            task.endings.append((ending, min(seconds, task.timeout or seconds)))

    def _does_work(self, task: str) -> bool:
        step = self._created.plan.step_of(task)
        return bool(step.worker or step.callees)

    def test(self, tasks: Sequence[TaskView]) -> dict[str, Json]:
        run, created = self._run, self._created
        for task in tasks:
            has_no_attempt = not self._tasks[task.name].endings and task.status in (
                TaskStatus.SUCCEEDED,
                TaskStatus.DEAD,
            )
            # What a resume has inherited or was told to skip.
            if has_no_attempt and (task.inherited or task.status is TaskStatus.SUCCEEDED) and self._is_taken_over(task):
                ending = (
                    {"output": task.output} if task.status is TaskStatus.SUCCEEDED else _failure(task.error or "dead")
                )
                self._tasks[task.name].endings.append((ending, 0))
        mocks = {name: [*self._mocks_of(each)] for name, each in self._tasks.items() if each.endings}
        # A Test sends a signal as soon as a wait for it opens. Where that is too early, the wait is mocked.
        for name, wait in self._waits.items():
            if wait.signal in self._signals and (wait.has_missed_it or self._depends_on_timing):
                mocks[name] = [_present(wait.mock)]
        spec: dict[str, Json] = (
            {"workflow": created.workflow} if created.workflow else {"workflowSpec": created.definition}
        )
        spec |= {"params": created.params, "scheduledAt": format_time(scheduled_at(created.cause, run.created_at))}
        spec |= {
            "cancelAfter": self._cancel_after,
            "signals": self._signals,
            "mocks": _by_step(mocks, self._waits.keys() - mocks.keys()),
        }
        expect: dict[str, Json] = {"phase": run.phase.value}
        expect |= {"output": self._without_its_identity(run.output)} if run.phase is RunPhase.SUCCEEDED else {}
        expect["steps"] = {task.name: self._expected_of(task) for task in tasks if self._is_worth_expecting(task)}
        spec = _present(spec | {"expect": expect})
        spec = spec if _COOKIES in self._plan_as_text else _without_cookies(spec)
        return {"apiVersion": API_VERSION, "kind": "Test", "metadata": {"name": run.name}, "spec": spec}

    @functools.cached_property
    def _plan_as_text(self) -> str:
        return self._created.plan.model_dump_json()

    def _is_taken_over(self, task: TaskView) -> bool:
        step = self._created.plan.step_of(task.name)
        return self._does_work(task.name) or (task.inherited and bool(step.loop or step.signal))

    def _is_worth_expecting(self, task: TaskView) -> bool:
        """Whether a task is cancelled may be a matter of milliseconds."""
        is_routine = task.status is TaskStatus.SUCCEEDED and not self._does_work(task.name)
        return task.status is not TaskStatus.CANCELLED and not is_routine

    def _mocks_of(self, task: _Task) -> Iterator[dict[str, Json]]:
        """The last stands for all the attempts from there on."""
        endings = [
            ({"takes": format_duration(seconds)} if self._depends_on_timing and seconds else {}) | ending
            for ending, seconds in task.endings
        ]
        numbers = itertools.count(1)
        groups = [(ending, [next(numbers) for _ in same]) for ending, same in itertools.groupby(endings)]
        for ending, attempts in groups[:-1]:
            yield _present({"attempt": attempts if attempts[1:] else attempts[0]} | ending)
        yield _present(groups[-1][0])

    def _expected_of(self, task: TaskView) -> dict[str, Json]:
        own, expected = self._tasks[task.name], {"status": task.status.value}
        attempts = {"attempts": len(own.endings)} if own.endings[1:] else {}
        payload = own.payload or Payload()
        given = payload.given("input" in (step := self._created.plan.step_of(task.name)).templates)
        env = {name: text for name, text in payload.env.items() if self._without_its_identity(text) != ANY}
        # The error of a mock needs no check, and that of a loop or a group quotes it.
        is_its_own = task.status is TaskStatus.DEAD and not own.endings and not step.loop
        error = task.error if is_its_own and self._without_its_identity(task.error) != ANY else None
        return _present(expected | attempts | {"input": self._without_its_identity(given), "env": env, "error": error})

    def _without_its_identity(self, value: Json) -> Json:
        """The run of the Test has another name, UID and start."""
        if isinstance(value, dict):
            return {key: self._without_its_identity(each) for key, each in value.items()}
        if isinstance(value, list):
            return list(map(self._without_its_identity, value))
        return ANY if isinstance(value, str) and any(each in value for each in self._identity) else value

    @functools.cached_property
    def _identity(self) -> list[str]:
        """Only what an expression reads, since a name such as "order" may be in a text by chance."""
        run = self._run
        own = {"name": run.name, "uid": run.uid, "startedAt": format_time(run.created_at)[:16]}
        return [text for field, text in own.items() if f"run.{field}" in self._plan_as_text]


def _as_a_mock(failure: Failure) -> dict[str, Json]:
    reason = failure.reason if failure.reason in (*WORTH_RETRYING, "InDoubt") else "NonRetryable"
    return {
        "error": failure.message or failure.reason,
        "reason": None if reason == "Error" and not failure.response else reason,
        "exitCode": failure.exit_code,
        "response": failure.response and failure.response.model_dump(include={"status", "body"}),
    }


def _without_cookies(value: Json) -> Json:
    if isinstance(value, dict):
        return {key: _without_cookies(each) for key, each in value.items() if key != _COOKIES}
    return list(map(_without_cookies, value)) if isinstance(value, list) else value


def _failure(message: str) -> dict[str, Json]:
    return {"error": message, "reason": "NonRetryable"}


def _by_step(mocks: Mapping[str, list[dict[str, Json]]], unmocked: Iterable[str]) -> list[dict[str, Json]]:
    """A step whose tasks have all gone alike needs only one set."""
    by_path: dict[str, dict[str, list[dict[str, Json]]]] = defaultdict(dict)
    for task, its in mocks.items():
        by_path[step_path(task)][task] = its
    written, mixed = [], set(map(step_path, unmocked))
    for path, tasks in by_path.items():
        first = next(iter(tasks.values()))
        if path not in mixed and all(its == first for its in tasks.values()):
            written += [{"step": path} | mock for mock in first]
        else:
            written += [{"task": task} | mock for task, its in tasks.items() for mock in its]
    return written


def _present(fields: Mapping[str, Json]) -> dict[str, Json]:
    """An empty output is one, and stays."""
    return {
        key: value for key, value in fields.items() if value is not None and (key == "output" or value not in ({}, []))
    }

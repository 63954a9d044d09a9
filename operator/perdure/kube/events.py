"""Kubernetes Events on a Run. The journal is the record, so in a flood or an outage these are dropped."""

import contextlib
import functools
import itertools
import logging
import re
from collections.abc import Iterator
from datetime import UTC, datetime
from typing import Final

from cachetools import TTLCache
from pydantic.alias_generators import to_pascal

from perdure.core.model.events import TaskEvent
from perdure.engine.controller import Controller, Work
from perdure.engine.engine import Engine
from perdure.engine.event_log import NOTABLE_EVENTS
from perdure.kube import statuses
from perdure.kube.client import EVENTS, ApiError, Client, Object, named_after, stub
from perdure.primitives.times import format_time
from perdure.spec.fields.base import API_VERSION
from perdure.store.changes import Commit

_MAX_WAITING: Final = 1_000
_POSTS_PER_POLL: Final = 4
_MAX_OF_TASKS: Final = 20
_QUIET_SECONDS: Final = 600
# Nobody reads more, and each costs the API server about as much as a status.
_MAX_NORMAL_IN_A_MINUTE: Final = 100


class EventRecorder(Controller):
    def __init__(self, cluster: Client, engine: Engine) -> None:
        super().__init__("event-recorder", engine.metrics)
        self._cluster = cluster
        self._waiting: dict[int, Object] = {}
        self._numbers = itertools.count()
        self._of_tasks: TTLCache[str, int] = TTLCache(10 * _MAX_WAITING, _QUIET_SECONDS)
        self._holdups: TTLCache[str, set[str]] = TTLCache(10 * _MAX_WAITING, _QUIET_SECONDS)
        self._normal: TTLCache[str, Iterator[int]] = TTLCache(10 * _MAX_WAITING, 60)
        """Counts those of each namespace."""
        engine.committer.listeners.append(self._on_commit)

    def record(self, run: Object, reason: str, message: str, *, is_warning: bool) -> None:
        about = {key: run["metadata"][key] for key in ("namespace", "name", "uid")}
        if (
            not is_warning
            and next(self._normal.setdefault(about["namespace"], itertools.count())) >= _MAX_NORMAL_IN_A_MINUTE
        ):
            return
        now = format_time(datetime.now(UTC))
        if len(self._waiting) < _MAX_WAITING:
            self._waiting[next(self._numbers)] = {
                "metadata": named_after(about["name"]),
                "involvedObject": {"apiVersion": API_VERSION, "kind": "Run", **about},
                "type": "Warning" if is_warning else "Normal",
                "reason": reason,
                "message": statuses.clip(message, statuses.MESSAGE_BYTES),
                "source": {"component": "perdure"},
                "firstTimestamp": now,
                "lastTimestamp": now,
                "count": 1,
            }
            self.wake()

    def record_holdup(self, run: Object, task: str, why: str) -> None:
        """Each cause once, however many of the run's tasks it holds up and however the numbers in it change."""
        told, cause = self._holdups.setdefault(run["metadata"]["uid"], set()), re.sub(r"\S*\d\S*", "", why)
        if cause not in told and len(told) < _MAX_OF_TASKS:
            told.add(cause)
            self.record(run, "CannotStartYet", f"{task}: {why}", is_warning=True)

    async def poll(self) -> Work:
        return Work(
            {key: functools.partial(self._post, key) for key in itertools.islice(self._waiting, _POSTS_PER_POLL)}
        )

    async def _post(self, key: int) -> None:
        event = self._waiting[key]
        try:
            # As in a namespace that is being deleted.
            with contextlib.suppress(ApiError):
                await self._cluster.send("POST", EVENTS.path(event["involvedObject"]["namespace"]), event)
        finally:
            del self._waiting[key]

    def _on_commit(self, commit: Commit) -> None:
        run = commit.change.run
        if run.is_deleted or not run.has_object:
            return
        for event in (entry.event for entry in commit.entries if type(entry.event) in NOTABLE_EVENTS):
            message = event.describe()
            if isinstance(event, TaskEvent):
                if (count := self._of_tasks.get(run.uid, 0)) == _MAX_OF_TASKS:
                    continue
                self._of_tasks[run.uid] = count + 1
                message = f"{event.task}{f' #{event.attempt}' * bool(event.attempt)}: {message}"
            about, is_warning = stub(run.namespace, run.name, run.uid), NOTABLE_EVENTS[type(event)] >= logging.WARNING
            self.record(about, to_pascal(event.type.lower()), message, is_warning=is_warning)

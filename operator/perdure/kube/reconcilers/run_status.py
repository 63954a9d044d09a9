"""Writes a Run's status from its journal, and detects a journal that has lost events which the status shows."""

import json
from typing import Final

from cachetools import TTLCache

from perdure.core.model.statuses import RunPhase
from perdure.engine.engine import Engine
from perdure.kube import run_objects, statuses
from perdure.kube.client import RUNS, Client, Object, stub, unless_no_longer_served
from perdure.primitives import limits
from perdure.primitives.times import format_time
from perdure.spec.resources.status import RunStatus
from perdure.store import journal, runs
from perdure.store.runs import RunRef

_JOURNAL_LOST: Final = (
    "the database has lost all or part of this Run's journal, so the Run cannot go on. "
    "Restore a newer backup, or else check what it had done, cancel it and create a new Run"
)
_REMEMBERED_SECONDS: Final = 30
_REMEMBERED_CHARACTERS: Final = 8 * limits.MIB


class RunStatusWriter:
    def __init__(self, cluster: Client, engine: Engine) -> None:
        self._cluster = cluster
        self._engine = engine
        self._written: TTLCache[str, Object] = TTLCache(_REMEMBERED_CHARACTERS, _REMEMBERED_SECONDS, getsizeof=_size)
        """Each Run as our last write left it. The next needs no read, since a write from a stale one is refused."""

    async def publish(self, run: RunRef) -> None:
        """Write the status after a commit. The reconciler handles a Run that is deleted or has lost events."""
        known = self._written.pop(run.uid, None)
        body = known if known and known["status"]["seq"] < run.seq else None
        # If its namespace is served again, the resync writes the status.
        with unless_no_longer_served():
            while body := body or await run_objects.fetch(self._cluster, stub(run.namespace, run.name, run.uid)):
                if await self.set_aside_if_lost(body) or await self.write(body, has_read_the_spec=False):
                    return
                body = None

    async def write(self, body: Object, *, has_read_the_spec: bool) -> bool:
        """False when the object has changed since `body` was read."""
        db = self._engine.db
        if (run := await runs.view(db, body["metadata"]["uid"])) is None:
            return True
        tasks = await runs.notable_tasks(db, run.uid, statuses.MAX_TASKS)
        status = statuses.of_run(run, tasks, await runs.output(db, run))
        written = await statuses.write(self._cluster, RUNS, body, status, has_read_the_spec=has_read_the_spec)
        if written and not run.finished_at:
            self._written[run.uid] = written
        return bool(written)

    async def set_aside_if_lost(self, body: Object) -> bool:
        """Whether the journal has lost events. If so, the run is stopped for good, or it would repeat their work."""
        if is_lost := run_objects.is_accepted(body) and await self._has_lost_events(body):
            await self._engine.runs.set_aside(body["metadata"]["uid"])
        return is_lost

    async def _has_lost_events(self, body: Object) -> bool:
        """Compares the last event's time as well as its `seq`, since a restored journal may reach that `seq` again."""
        status = body.get("status", {})
        # A Run cancelled after losing its journal has probably been replaced, so it stays ended if the journal returns.
        if statuses.is_finished(body) and _says_journal_lost(body):
            return True
        time = await journal.time_at(self._engine.db, body["metadata"]["uid"], status.get("seq", 1))
        return time is None or status.get("lastEventAt") not in (None, format_time(time))


def _size(body: Object) -> int:
    return min(len(json.dumps(body)), _REMEMBERED_CHARACTERS)


def without_journal(body: Object) -> RunStatus:
    last = body.get("status", {})
    if statuses.is_finished(body):
        return RunStatus.model_validate(last)
    if body["spec"].get("cancel"):
        ended = statuses.of_unaccepted_run(RunPhase.CANCELLED, "JournalLost", "cancelled after its journal was lost")
        known = RunStatus.model_validate(last).model_dump(include={"workflow", "seq", "last_event_at"}, by_alias=False)
        return ended.model_copy(update=known)
    return statuses.of_stalled_run(last, "JournalLost", _JOURNAL_LOST)


def is_without_journal(body: Object) -> bool:
    return _says_journal_lost(body) and not statuses.is_finished(body)


def _says_journal_lost(body: Object) -> bool:
    return any(each["reason"] == "JournalLost" for each in body.get("status", {}).get("conditions", ()))

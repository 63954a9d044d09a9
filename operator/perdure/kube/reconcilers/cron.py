"""Cron triggers. The cursor of each is in its Workflow's status, and moves only once the tick's Run exists.

So a tick survives an outage, and a restored database repeats none. The Run's name and origin key both derive from the
tick, so whoever tries it a second time makes no second run.
"""

import asyncio
import collections
import itertools
from collections.abc import Callable
from datetime import UTC, datetime, timedelta
from typing import Final

from perdure.core.model.records import Cause
from perdure.engine.controller import Controller, Work
from perdure.engine.metrics import Metrics
from perdure.kube import identities, run_objects, statuses
from perdure.kube.client import RUNS, ApiError, Client, Object, stub
from perdure.primitives import limits
from perdure.spec.resources.run import RunSpec
from perdure.spec.resources.status import Schedule
from perdure.spec.resources.triggers import Trigger
from perdure.store import runs
from perdure.store.database import Database

_MAX_STARTS_AT_ONCE: Final = 20
_LONGEST_OUTAGE: Final = timedelta(days=400)


class Schedules:
    def __init__(self, cluster: Client, db: Database) -> None:
        self._cluster = cluster
        self._db = db

    async def advance(self, workflow: Object, trigger: Trigger) -> tuple[Schedule, str | None]:
        """Start what is due. Returns the trigger's status, and why a Run could not be created."""
        identity = trigger.id_in(workflow["metadata"]["name"])
        old: Object = next((each for each in workflow["status"].get("schedules", ()) if each["id"] == identity), {})
        now, last_run, refusal = datetime.now(UTC), old.get("lastRun"), None
        cursor = datetime.fromisoformat(old["nextTick"]) if "nextTick" in old and not trigger.suspend else None
        due = await asyncio.to_thread(_due, trigger, cursor, now) if cursor and cursor <= now else collections.deque()
        try:
            for _ in range(min(len(due), _MAX_STARTS_AT_ONCE)):
                last_run = await self._start(workflow, trigger, due[0])
                due.popleft()
        except ApiError as error:
            refusal = f'the tick of "{trigger.cron}" at {statuses.format_stamp(due[0])} has no Run yet: {error}'
        upcoming = None if trigger.suspend else next(itertools.chain(due, trigger.ticks_after(now)), None)
        fields = {"id": identity, "cron": trigger.cron or "", "timezone": trigger.timezone}
        return Schedule(**fields, next_tick=statuses.format_stamp(upcoming), last_run=last_run), refusal

    async def _start(self, workflow: Object, trigger: Trigger, tick: datetime) -> str:
        namespace, key = workflow["metadata"]["namespace"], trigger.key_of_tick(workflow["metadata"]["name"], tick)
        spec = RunSpec(workflow=workflow["metadata"]["name"], params=trigger.params)
        run = run_objects.of_a_tick(spec, Cause(scheduled_at=tick), key)
        tenant = await identities.tenant(self._cluster, namespace)
        # Its object may have been deleted since.
        if not await runs.by_origin_key(self._db, tenant.origin_key(workflow["metadata"]["name"], key)):
            await self._cluster.create_once(RUNS, namespace, run)
        return str(run["metadata"]["name"])


def _due(trigger: Trigger, cursor: datetime, now: datetime) -> collections.deque[datetime]:
    patience = min(timedelta(seconds=trigger.starting_deadline or 0) or _LONGEST_OUTAGE, _LONGEST_OUTAGE)
    ticks = trigger.ticks_after(max(cursor, now - patience) - timedelta(seconds=1))
    missed = itertools.takewhile(lambda tick: tick <= now, ticks)
    return collections.deque(missed, maxlen=limits.MISSED_TICKS if trigger.catch_up else 1)


class CronScheduler(Controller):
    """Has each Workflow reconciled when its next tick comes. It knows them from the watch and the resync."""

    interval = 0.5

    def __init__(self, metrics: Metrics, on_tick: Callable[[Object], None]) -> None:
        super().__init__("cron", metrics)
        self._on_tick = on_tick
        self._ticks: dict[tuple[str, str, str], datetime] = {}

    def observe(self, workflow: Object, is_deleted: bool) -> None:
        about = workflow["metadata"]
        self._ticks.pop(key := (about["namespace"], about["name"], about["uid"]), None)
        if not is_deleted and (tick := statuses.next_tick(workflow)):
            self._ticks[key] = tick

    async def poll(self) -> Work:
        now = datetime.now(UTC)
        for key in [key for key, tick in self._ticks.items() if tick <= now]:
            del self._ticks[key]
            self._on_tick(stub(*key))
        return Work()

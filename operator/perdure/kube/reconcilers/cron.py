"""Cron triggers. The cursor of each is in its Workflow's status, and moves only once the tick's Run exists.

So a tick survives an outage, and a restored database repeats none. The Run's name and origin key both derive from the
tick, so whoever tries it a second time makes no second run.
"""

import asyncio
import collections
import contextlib
import itertools
from collections.abc import Callable
from datetime import UTC, datetime, timedelta
from typing import Final

from perdure.compiler import compile_workflow
from perdure.core.model.records import Cause
from perdure.engine.controller import Controller, Work
from perdure.engine.errors import ConflictError, ForbiddenError
from perdure.engine.metrics import Metrics
from perdure.engine.ports import NewRun
from perdure.kube import identities, run_objects, statuses
from perdure.kube.client import RUNS, ApiError, Client, Object, stub
from perdure.kube.objectless import ObjectlessRuns
from perdure.primitives import limits
from perdure.primitives.problems import InvalidError
from perdure.spec.labels import inherited_labels
from perdure.spec.resources.run import RunSpec
from perdure.spec.resources.status import Schedule
from perdure.spec.resources.triggers import Trigger
from perdure.spec.resources.workflow import WorkflowSpec
from perdure.store import runs
from perdure.store.database import Database

_MAX_STARTS_AT_ONCE: Final = 20
_LONGEST_OUTAGE: Final = timedelta(days=400)


class Schedules:
    def __init__(self, cluster: Client, db: Database, objectless: ObjectlessRuns) -> None:
        self._cluster = cluster
        self._db = db
        self._objectless = objectless

    async def advance(
        self, workflow: Object, definition: WorkflowSpec, trigger: Trigger
    ) -> tuple[Schedule, str | None]:
        """Start what is due. Returns the trigger's status, and why a Run could not be created."""
        identity = trigger.id_in(workflow["metadata"]["name"])
        old: Object = next((each for each in workflow["status"].get("schedules", ()) if each["id"] == identity), {})
        now, last_run, refusal = datetime.now(UTC), old.get("lastRun"), None
        cursor = datetime.fromisoformat(old["nextTick"]) if "nextTick" in old and not trigger.suspend else None
        due = await asyncio.to_thread(_due, trigger, cursor, now) if cursor and cursor <= now else collections.deque()
        try:
            for _ in range(min(len(due), _MAX_STARTS_AT_ONCE)):
                last_run = await self._start(workflow, definition, trigger, due[0])
                due.popleft()
        except (ApiError, ForbiddenError, InvalidError) as error:
            refusal = f'the tick of "{trigger.cron}" at {statuses.format_stamp(due[0])} has no Run yet: {error}'
        upcoming = None if trigger.suspend else next(itertools.chain(due, trigger.ticks_after(now)), None)
        fields = {"id": identity, "cron": trigger.cron or "", "timezone": trigger.timezone}
        return Schedule(**fields, next_tick=statuses.format_stamp(upcoming), last_run=last_run), refusal

    async def _start(self, workflow: Object, definition: WorkflowSpec, trigger: Trigger, tick: datetime) -> str:
        namespace, name = workflow["metadata"]["namespace"], workflow["metadata"]["name"]
        key, cause = trigger.key_of_tick(name, tick), Cause(scheduled_at=tick)
        run = run_objects.of_a_tick(RunSpec(workflow=name, params=trigger.params), cause, key)
        tenant = await identities.tenant(self._cluster, namespace)
        # Its object may have been deleted since.
        is_new = not await runs.by_origin_key(self._db, origin_key := tenant.origin_key(name, key))
        if is_new and definition.run_objects:
            await self._cluster.create_once(RUNS, namespace, run)
        elif is_new:
            compiled, labels = compile_workflow(definition), inherited_labels(workflow)
            new_run = NewRun(name, compiled, trigger.params, cause=cause, origin_key=origin_key, labels=labels)
            with contextlib.suppress(ConflictError):
                await self._objectless.start(tenant, run["metadata"]["name"], new_run)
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

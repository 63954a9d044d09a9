"""The routes for Workflows, and for the past ticks of their schedules."""

import asyncio
import dataclasses
import functools
import itertools
import re
from collections.abc import Iterator
from datetime import datetime, timedelta
from typing import Annotated, Final

from fastapi import APIRouter, Depends, Path, Query, Response

from perdure.api import idempotency
from perdure.api.access import PREFIX, Actor, BackendDep, Creator, Limit, Named, Reader, RequestBody, allowed
from perdure.api.ports import Access, RunRequest
from perdure.api.search import Text, read_time
from perdure.compiler import compile_workflow
from perdure.core.model.params import bind
from perdure.core.model.records import Cause
from perdure.core.views import Page, RunDetail, Tick, WorkflowBrief, WorkflowView
from perdure.engine.errors import NotFoundError
from perdure.engine.ports import Tenant
from perdure.primitives import limits
from perdure.primitives.values import BadValueError, Json
from perdure.spec.resources.run import RunSpec
from perdure.spec.resources.triggers import TICK_KEY, Trigger, read_zone, time_of_key
from perdure.spec.resources.workflow import WorkflowSpec
from perdure.store import runs

router = APIRouter(prefix=PREFIX)

_WorkflowReader = Annotated[Tenant, Depends(allowed(Access("get", "workflows")))]
_REDO: Final = "[a-z0-9](?:[-a-z0-9]{0,18}[a-z0-9])?"
_AN_INSTANT: Final = timedelta(microseconds=1)


class TickOptions(RequestBody):
    params: dict[str, Json] = {}
    """On top of the trigger's."""


@router.get("/workflows")
async def list_workflows(
    backend: BackendDep,
    tenant: Annotated[Tenant, Depends(allowed(Access("list", "workflows")))],
    cursor: Annotated[str | None, Query(pattern=r"^[!-~]+$")] = None,
    limit: Limit = 50,
) -> Page[WorkflowBrief]:
    """By name."""
    return await backend.catalog.workflows(tenant, cursor, limit)


@router.get("/workflows/{workflow}")
async def get_workflow(backend: BackendDep, tenant: _WorkflowReader, workflow: Named) -> WorkflowView:
    definition = await backend.catalog.workflow(tenant, workflow)
    tick = await backend.catalog.next_tick(tenant, workflow) if definition.triggers else None
    compiled = compile_workflow(definition)
    return WorkflowView(
        name=workflow, params=compiled.plan.params, definition=compiled.definition, plan=compiled.plan, next_tick=tick
    )


@router.get("/workflows/{workflow}/ticks")
async def list_ticks(
    backend: BackendDep,
    tenant: _WorkflowReader,
    _: Reader,
    workflow: Named,
    start: Annotated[Text, Query(alias="from")],
    end: Annotated[Text, Query(alias="to")],
    redo: Annotated[Text, Query(description="Names a new round of runs, for ticks that have had one.")] = "",
) -> Page[Tick]:
    """The ticks from one time to another, both included, with their runs. Those that are yet to come are left out.

    A time that names no zone is in that of the trigger.
    """
    if redo and not re.fullmatch(_REDO, redo):
        raise BadValueError(f'redo cannot be "{redo[:80]}": use up to 20 lower-case letters and digits, with - between')
    db, definition = backend.engine.db, await backend.catalog.workflow(tenant, workflow)
    ticks = await asyncio.to_thread(_ticks, workflow, _schedules(workflow, definition), start, end, await runs.now(db))
    if not ticks:
        return Page(items=[])
    prefix = tenant.origin_key(workflow, "")
    first, last = (prefix + each.id.rpartition("-")[0] for each in (ticks[0], ticks[-1]))
    found = {key.removeprefix(prefix): run for key, run in (await runs.of_ticks(db, first, f"{last}~")).items()}
    # An edit to a trigger changes its keys, and must not make its past ticks look as if they had never run.
    current = {trigger.id_in(workflow) for trigger in definition.triggers}
    earlier = {
        time_of_key(key): run for key, run in found.items() if re.fullmatch(TICK_KEY, key) and key[-6:] not in current
    }

    def with_its_run(tick: Tick) -> Tick:
        key = f"{tick.id}-{redo}" if redo else tick.id
        run = found.get(key) or (None if redo else earlier.get(tick.time))
        return tick.model_copy(update={"id": key, **(dataclasses.asdict(run) if run else {})})

    return Page(items=list(map(with_its_run, ticks)))


@router.post("/workflows/{workflow}/ticks/{tick}", status_code=201)
async def run_tick(
    backend: BackendDep,
    tenant: Creator,
    caller: Actor,
    workflow: Named,
    tick: Annotated[str, Path(pattern=f"^{TICK_KEY}(-{_REDO})?$")],
    response: Response,
    options: TickOptions | None = None,
) -> RunDetail:
    """Creates the Run of a past tick. If it has one, from its schedule or an earlier request, the answer is 200."""
    db, definition = backend.engine.db, await backend.catalog.workflow(tenant, workflow)
    trigger, time = _find_tick(workflow, definition, tick, await runs.now(db))
    spec = RunSpec(workflow=workflow, params=trigger.params | (options.params if options else {}))
    bind(definition.parameters, spec.params)
    request = RunRequest(spec, caller, cause=Cause(scheduled_at=time, is_backfill=True), key=tick)
    find = functools.partial(idempotency.find_run, db, request.origin_key(tenant))
    create = functools.partial(backend.catalog.create_run, tenant, request)
    return await runs.detail(db, await idempotency.create_once(response, None, find, create))


def _schedules(workflow: str, definition: WorkflowSpec) -> list[Trigger]:
    """Suspended ones count only if there are no others."""
    if not (every := [trigger for trigger in definition.triggers if trigger.cron]):
        raise BadValueError(f'Workflow "{workflow}" has no trigger with "cron", so it has no ticks')
    return [trigger for trigger in every if not trigger.suspend] or every


def _ticks(workflow: str, schedules: list[Trigger], start: str, end: str, now: datetime) -> list[Tick]:
    def of(trigger: Trigger) -> Iterator[Tick]:
        zone = read_zone(trigger.timezone)
        first, last = read_time("from", start, now, zone), read_time("to", end, now, zone, is_an_end=True)
        if first > last:
            raise BadValueError(f'from "{start}" is later than to "{end}"')
        for time in itertools.takewhile(lambda time: time <= min(last, now), trigger.ticks_after(first - _AN_INSTANT)):
            yield Tick(id=trigger.key_of_tick(workflow, time), time=time, timezone=trigger.timezone)

    ticks = list(itertools.islice(itertools.chain.from_iterable(map(of, schedules)), limits.BACKFILL_TICKS + 1))
    if len(ticks) > limits.BACKFILL_TICKS:
        raise BadValueError(f"these are more ticks than the limit of {limits.BACKFILL_TICKS:,}. Take a shorter time")
    return sorted(ticks, key=lambda tick: tick.id)


def _find_tick(workflow: str, definition: WorkflowSpec, key: str, now: datetime) -> tuple[Trigger, datetime]:
    time = time_of_key(key)
    for trigger in _schedules(workflow, definition) if time and time <= now else ():
        assert time
        is_its_own = key.startswith(trigger.key_of_tick(workflow, time))
        if is_its_own and next(trigger.ticks_after(time - _AN_INSTANT), None) == time:
            return trigger, time
    raise NotFoundError(f'Workflow "{workflow}" has no past tick "{key}". Its triggers may have been changed')

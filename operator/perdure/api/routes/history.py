"""The routes that tell what happened: the journal, excerpts of it, and the state at any of its events."""

import asyncio
import json
import sys
import time
from collections.abc import AsyncIterator
from typing import Annotated, Final

from fastapi import APIRouter, Header, Query, Response
from fastapi.responses import StreamingResponse
from pydantic import StringConstraints

from perdure.api.access import PREFIX, BackendDep, Cursor, Limit, Reader, RunUid
from perdure.core.model.events import TYPES
from perdure.core.model.statuses import RunPhase
from perdure.core.views import (
    DescribedEvent,
    EventView,
    Holdup,
    IterationView,
    LostAttempt,
    Page,
    Recovery,
    ReplayReport,
    RunSnapshot,
)
from perdure.engine.errors import NotFoundError
from perdure.engine.runs.replay import replay
from perdure.primitives.problems import suggest
from perdure.primitives.values import BadValueError
from perdure.store import history, journal, projections, recoveries, runs
from perdure.store.database import Database, UnavailableError, page_from

router = APIRouter(prefix=PREFIX)

_Name = Annotated[str, StringConstraints(pattern=r"^[^\x00]*$", max_length=1_000)]
_At = Annotated[int | None, Query(ge=1, lt=2**62, description="An event's number. By default the latest.")]

_MAX_NOTABLE: Final = 20
_PAGE_EVENTS: Final = 1_000
_STREAM: Final = "text/event-stream"
_POLL_SECONDS: Final = 0.25
# A client then connects again, and has its rights checked afresh.
_STREAM_SECONDS: Final = 50


@router.get("/runs/{run}/journal", response_model=Page[EventView], responses={200: {"content": {_STREAM: {}}}})
async def read_journal(
    backend: BackendDep,
    uid: RunUid,
    after: Cursor = None,
    cursor: Cursor = None,
    limit: Annotated[int | None, Query(ge=1, le=_PAGE_EVENTS, description="The most events to return.")] = None,
    accept: Annotated[str, Header(include_in_schema=False)] = "",
    last_event_id: Annotated[int | None, Header(ge=0, lt=2**62)] = None,
) -> Page[EventView] | Response:
    """The events that follow number `after`. With `Accept: text/event-stream` they come live, as server-sent events."""
    db, after = backend.engine.db, max(last_event_id or 0, cursor or 0, after or 0)
    if _STREAM in accept:
        # 204 is what makes a browser stop reconnecting.
        is_over = await _stops_at(db, uid, after)
        headers = {"Cache-Control": "no-store", "X-Accel-Buffering": "no"}
        events = _live(db, uid, after, last=after + (limit or sys.maxsize))
        return Response(status_code=204) if is_over else StreamingResponse(events, 200, headers, _STREAM)
    entries = await journal.read(db, uid, after=after, limit=limit or _PAGE_EVENTS)
    head = await journal.head(db, uid)
    has_more = entries and head and entries[-1].seq < head.seq
    return Page(items=[EventView(**e.export()) for e in entries], next=str(entries[-1].seq) if has_more else None)


@router.get("/runs/{run}/events")
async def list_events(
    backend: BackendDep,
    uid: RunUid,
    task: Annotated[list[_Name], Query(max_length=100, default_factory=list)],
    types: Annotated[list[_Name], Query(alias="type", max_length=100, default_factory=list)],
    attempt: Annotated[int | None, Query(ge=1, lt=2**31)] = None,
    effects: Annotated[bool | None, Query(description="Only the events of effects, or none of them.")] = None,
    cursor: Cursor = None,
    limit: Limit = 50,
) -> Page[DescribedEvent]:
    """Newest first, each with its sentence. With `task`, only the events of those tasks, less their iterations'."""
    for kind in (kind for kind in types if kind not in TYPES):
        raise BadValueError(f'there is no type of event "{kind[:80]}".{suggest(kind, TYPES)}')
    wanted = history.EventFilter(task, types, attempt, effects)
    return await history.latest_events(backend.engine.db, uid, wanted, before=cursor, limit=limit)


@router.get("/runs/{run}/state")
async def get_state(
    backend: BackendDep,
    uid: RunUid,
    scope: Annotated[_Name, Query(description="An iteration, such as `each[3]`. By default none.")] = "",
    at: _At = None,
) -> RunSnapshot:
    """The tasks that stand side by side in one scope, as they were after one event."""
    db = backend.engine.db
    run = await runs.summary(db, uid)
    if at and at > run.seq:
        raise NotFoundError(f'run "{run.name}" has no event {at}: its latest is {run.seq}')
    if at and at < run.seq:
        phase, tasks = await history.phase_then(db, uid, at), await history.tasks_then(db, uid, scope, at)
        return RunSnapshot(seq=at, phase=phase, tasks=tasks, notable=[])
    notable = await runs.notable_tasks(db, uid, _MAX_NOTABLE)
    return RunSnapshot(seq=run.seq, phase=run.phase, tasks=await history.tasks_now(db, uid, scope), notable=notable)


@router.get("/runs/{run}/task-names")
async def list_task_names(backend: BackendDep, uid: RunUid, cursor: Cursor = None, limit: Limit = 50) -> Page[str]:
    """In the order of their creation. The cursor is how many to pass over."""
    names = await history.task_names(backend.engine.db, uid, first=cursor or 0, limit=limit + 1)
    return page_from(cursor or 0, names, limit)


@router.get("/runs/{run}/iterations")
async def list_iterations(
    backend: BackendDep,
    uid: RunUid,
    loop: _Name,
    status: RunPhase | None = None,
    at: _At = None,
    cursor: Annotated[int, Query(ge=-2, lt=2**31, description="The index after which to begin.")] = -2,
    limit: Limit = 50,
) -> Page[IterationView]:
    """Those of one loop, each with its item and how it went."""
    db = backend.engine.db
    if not (task := await projections.task(db, uid, loop)):
        raise NotFoundError(f'the run has no task "{loop}"')
    return await history.iterations(db, uid, task, status=status, at=at, after=cursor, limit=limit)


@router.get("/runs/{run}/recoveries")
async def list_recoveries(
    backend: BackendDep, uid: RunUid, at: _At = None, cursor: Cursor = None, limit: Limit = 50
) -> Page[Recovery]:
    """Each task that lost a worker, failed by a fault or repeated an effect, with what came of it. The worst first."""
    return await recoveries.of_run(backend.engine.db, uid, at=at, offset=cursor or 0, limit=limit)


@router.get("/runs/{run}/replay")
async def replay_run(backend: BackendDep, uid: RunUid) -> ReplayReport:
    """Rebuilds the run from its journal, and compares the result with the stored state."""
    return await replay(backend.engine.db, uid)


@router.get("/recoveries")
async def list_lost_attempts(
    backend: BackendDep, tenant: Reader, cursor: Cursor = None, limit: Limit = 50
) -> Page[LostAttempt]:
    """The latest attempts that lost their lease, and what became of their tasks."""
    return await recoveries.lost_attempts(backend.engine.db, tenant.uid, offset=cursor or 0, limit=limit)


@router.get("/holdups")
async def list_holdups(backend: BackendDep, tenant: Reader, cursor: Cursor = None, limit: Limit = 50) -> Page[Holdup]:
    """The tasks that wait for a signal or cannot start, the longest waiting first."""
    return await history.holdups(backend.engine.db, tenant.uid, offset=cursor or 0, limit=limit)


async def _stops_at(db: Database, uid: str, seq: int) -> bool:
    run = await runs.view(db, uid)
    return run is None or (run.has_stopped and run.seq <= seq)


async def _live(db: Database, uid: str, after: int, last: int) -> AsyncIterator[str]:
    """It may end at any time, since the client says where to go on."""
    deadline = time.monotonic() + _STREAM_SECONDS
    yield "retry: 1000\n\n"
    try:
        while time.monotonic() < deadline and after < last:
            if entries := await journal.read(db, uid, after=after, limit=min(_PAGE_EVENTS, last - after)):
                after = entries[-1].seq
                yield "".join(f"id: {entry.seq}\ndata: {json.dumps(entry.export())}\n\n" for entry in entries)
            elif await _stops_at(db, uid, after):
                return
            else:
                await asyncio.sleep(_POLL_SECONDS)
    except UnavailableError:
        return

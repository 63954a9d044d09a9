"""The routes for runs and workers. `{run}` is a UID, or a name meaning its latest run."""

import contextlib
import functools
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from typing import Annotated, TypeVar

from fastapi import APIRouter, Body, Depends, Query, Request, Response
from pydantic import Field

from perdure.api import idempotency
from perdure.api.access import (
    PREFIX,
    Actor,
    Backend,
    BackendDep,
    Creator,
    Cursor,
    Limit,
    Named,
    Patcher,
    Reader,
    RequestBody,
    RunUid,
    Token,
    Wait,
    allowed,
    find_run,
)
from perdure.api.idempotency import IdempotencyKey
from perdure.api.ports import Access, RunRequest
from perdure.api.routes import scenarios
from perdure.api.search import NamespaceUids, RunFilters, Text
from perdure.core.decisions.scheduling import may_pause
from perdure.core.model.events import RunCreated
from perdure.core.model.projection import Run
from perdure.core.model.records import Cause, scheduled_at
from perdure.core.model.statuses import ENDED, RunPhase, Stage, TaskStatus
from perdure.core.views import (
    ListedRun,
    LogChunk,
    Page,
    RunDetail,
    RunView,
    TaskSummary,
    TaskView,
    WorkerView,
)
from perdure.engine.errors import ConflictError, ForbiddenError, NotFoundError
from perdure.engine.ports import Tenant
from perdure.primitives import limits, values
from perdure.primitives.identifiers import LabelKey, LabelValue, Name, ObjectName
from perdure.primitives.values import BadValueError, Json
from perdure.spec.resources.run import RunSpec
from perdure.store import journal, logs, projections, runs
from perdure.store.database import Database, row_unless_removed
from perdure.store.dispatch import workers

router = APIRouter(prefix=PREFIX)

_View = TypeVar("_View", bound=RunView)
_Brief = Annotated[bool, Query(description="Leaves out parameters and outputs, which may be large.")]


class Submission(RequestBody):
    workflow: ObjectName
    params: dict[str, Json] = {}
    name: ObjectName | None = None
    labels: Annotated[dict[LabelKey, LabelValue], Field(max_length=limits.LABELS)] = {}


@router.get("/runs")
async def list_runs(
    backend: BackendDep, scope: NamespaceUids, wanted: RunFilters, cursor: Cursor = None, limit: Limit = 50
) -> Page[ListedRun]:
    """Newest first."""
    return await runs.page(backend.engine.db, scope, wanted, before=cursor, limit=limit)


@router.post("/runs", status_code=201)
async def create_run(
    backend: BackendDep,
    tenant: Creator,
    caller: Actor,
    submission: Submission,
    response: Response,
    given_key: IdempotencyKey,
    wait: Wait = None,
) -> RunDetail:
    db, asked = backend.engine.db, idempotency.fingerprint(dict(submission))
    key = given_key and idempotency.digest(given_key)

    async def create() -> str:
        spec, cause = RunSpec(workflow=submission.workflow, params=submission.params), Cause(fingerprint=asked)
        request = RunRequest(
            spec, caller, submission.name, cause=cause if key else None, key=key, labels=submission.labels
        )
        return await backend.catalog.create_run(tenant, request)

    find = functools.partial(idempotency.find_run, db, key and tenant.request_key(key))
    uid = await idempotency.create_once(response, asked, find, create)
    return await _view_after(backend, uid, wait, runs.detail)


@router.get("/runs/{run}")
async def get_run(backend: BackendDep, uid: RunUid, brief: _Brief = False, wait: Wait = None) -> RunDetail | RunView:
    return await _view_after(backend, uid, wait, runs.summary if brief else runs.detail)


async def _view_after(
    backend: Backend, uid: str, wait: float | None, view: Callable[[Database, str], Awaitable[_View]]
) -> _View:
    if wait:
        await backend.engine.end_waiters.wait(uid, wait)
    run = await view(backend.engine.db, uid)
    if wait and run.why_it_never_ends:
        raise ConflictError(run.why_it_never_ends)
    return run


@router.get("/runs/{run}/tasks")
async def list_tasks(
    backend: BackendDep,
    uid: RunUid,
    cursor: Cursor = None,
    limit: Limit = 500,
    brief: _Brief = False,
    status: Annotated[TaskStatus | None, Query(description="Only those with it. This needs `brief`.")] = None,
) -> Page[TaskView] | Page[TaskSummary]:
    db, after = backend.engine.db, -1 if cursor is None else cursor
    if brief:
        return await runs.task_summaries(db, uid, status=status, after=after, limit=limit)
    if status:
        raise BadValueError('the filter "status" needs brief=true')
    return await runs.tasks(db, uid, after=after, limit=limit)


@router.get("/runs/{run}/task")
async def get_task(backend: BackendDep, uid: RunUid, name: Text) -> TaskView:
    """With its output, which for a loop is the list of those of its iterations."""
    if not (task := await projections.task(backend.engine.db, uid, name)):
        raise NotFoundError(f'the run has no task "{name}"')
    return row_unless_removed((await runs.tasks(backend.engine.db, uid, after=task.position - 1, limit=1)).items)


@router.get("/runs/{run}/logs")
async def read_logs(
    backend: BackendDep,
    uid: RunUid,
    task: Annotated[str | None, Query(pattern=r"^[^\x00]+$")] = None,
    attempt: Annotated[int | None, Query(ge=1, lt=2**31)] = None,
    cursor: Cursor = None,
    limit: Limit = 100,
    tail: Annotated[bool, Query(description="Begins with the last `limit` chunks.")] = False,
) -> Page[LogChunk]:
    """Chunks in the order they arrived. To follow, pass the last chunk's `id` as the cursor."""
    if task and not (found := await projections.task(backend.engine.db, uid, task)):
        raise NotFoundError(f'the run has no task "{task}"')
    if task and found and found.finished_at and (attempt or 0) > found.attempt:
        raise NotFoundError(f'task "{task}" has no attempt {attempt}: it made {found.attempt}')
    if tail:
        before = await logs.before_the_tail(backend.engine.db, uid, task=task, attempt=attempt, chunks=limit)
        cursor = max(cursor or 0, before or 0)
    return await logs.page(backend.engine.db, uid, task=task, attempt=attempt, after=cursor or 0, limit=limit)


@router.post("/runs/{run}/again", status_code=201)
async def run_again(
    backend: BackendDep,
    tenant: Creator,
    caller: Actor,
    token: Token,
    uid: RunUid,
    response: Response,
    given_key: IdempotencyKey,
) -> RunDetail:
    """Creates a Run with the same parameters and `run.scheduledAt`, of the Workflow as it is now.

    For the run of a Scenario it creates a Scenario, with the same faults and seed.
    """
    db, asked = backend.engine.db, idempotency.fingerprint({"again": uid})
    old, key = await journal.event_at(db, uid, 1, RunCreated), given_key and idempotency.digest(given_key)

    async def create() -> str:
        began = scheduled_at(old.cause, (await projections.run(db, uid)).created_at)
        cause = Cause(scheduled_at=began, repeats=old.name, fingerprint=key and asked)
        request = RunRequest(_spec_of(old), caller, like=uid, cause=cause, key=key, labels=old.labels)
        return await backend.catalog.create_run(tenant, request)

    if old.harness and (old.harness.mocks or old.harness.skips_time) and not old.chaos:
        raise ConflictError(f'run "{old.name}" had mocks, and a new run would have none. Repeat its Test or Scenario')
    if old.chaos:
        await backend.authenticator.user(token, tenant.name, Access("create", "scenarios"))
        again = await scenarios.create_once(
            backend, tenant, scenarios.like(old.chaos, _spec_of(old)), response, key, uid
        )
    else:
        find = functools.partial(idempotency.find_run, db, key and tenant.request_key(key))
        again = await idempotency.create_once(response, asked, find, create)
    await runs.dismiss(db, uid)
    return await runs.detail(db, again)


def _spec_of(old: RunCreated) -> RunSpec:
    what = {"workflow": old.workflow} if old.workflow else {"workflowSpec": old.definition}
    return RunSpec.model_validate(what | {"params": old.params})


@router.post("/runs/{run}/dismiss", status_code=204, response_class=Response)
async def dismiss_run(backend: BackendDep, tenant: Patcher, run: Named) -> None:
    """Says that someone has dealt with its failure, so that it no longer needs attention."""
    await runs.dismiss(backend.engine.db, await find_run(backend, tenant, run))


@router.post("/runs/{run}/cancel", status_code=202, response_class=Response)
async def cancel_run(backend: BackendDep, tenant: Patcher, caller: Actor, run: Named) -> None:
    """Returns at once. The run ends when its workers have stopped."""
    # First, since a Run that still waits for its Workflow is newer than any journal under its name.
    if await backend.catalog.cancel_unaccepted(tenant, run):
        return
    before = await backend.engine.runs.cancel(await find_run(backend, tenant, run), actor=caller.name)
    if before.phase in ENDED - {RunPhase.CANCELLED}:
        raise ConflictError(f'run "{before.name}" has already ended as {before.phase}')
    if before.stage is not Stage.STEPS and before.ending is not RunPhase.CANCELLED:
        raise ConflictError(f'run "{before.name}" is already {_what_it_does(before)}, which are never cancelled')


def _what_it_does(run: Run) -> str:
    return "running its undos" if run.stage is Stage.UNDO else "in its finally steps"


@router.post("/runs/{run}/pause", status_code=202, response_class=Response)
async def pause_run(backend: BackendDep, tenant: Patcher, caller: Actor, run: Named) -> None:
    """No further task starts, and those under way finish. It sets the Run's `spec.paused`."""
    before = await backend.engine.runs.pause(await find_run(backend, tenant, run), caller.name, is_paused=True)
    if before.phase in ENDED:
        raise ConflictError(f'run "{before.name}" has already ended as {before.phase}')
    if not may_pause(before):
        why = "is being stopped" if before.stage is Stage.STEPS else f"is already {_what_it_does(before)}"
        raise ConflictError(f'run "{before.name}" {why}, and can no longer be paused')
    await backend.catalog.show_a_pause(before, is_paused=True)


@router.post("/runs/{run}/unpause", status_code=202, response_class=Response)
async def unpause_run(backend: BackendDep, tenant: Patcher, caller: Actor, run: Named) -> None:
    before = await backend.engine.runs.pause(await find_run(backend, tenant, run), caller.name, is_paused=False)
    await backend.catalog.show_a_pause(before, is_paused=False)


@dataclass(frozen=True, slots=True)
class _Sender:
    tenant: Tenant
    refusal: ForbiddenError | None = None
    """For any signal but an approval."""


async def _sender(request: Request, backend: BackendDep, namespace: Named, token: Token) -> _Sender:
    """An approver need not have the right to change runs, which would let them cancel every one."""
    try:
        return _Sender(await allowed(Access("patch"))(request, backend, namespace, token))
    except ForbiddenError as refusal:
        with contextlib.suppress(ForbiddenError):
            return _Sender(await allowed(Access("get"))(request, backend, namespace, token), refusal)
        raise


@router.post("/runs/{run}/signals/{name}", status_code=202, response_class=Response)
async def signal_run(
    backend: BackendDep,
    sender: Annotated[_Sender, Depends(_sender)],
    caller: Actor,
    run: Named,
    name: Name,
    payload: Annotated[Json, Body()] = None,
) -> None:
    """The body is the payload, as JSON. Repeating a signal is harmless, and changing its payload is refused."""
    payload = {} if payload is None else payload
    if isinstance(payload, bytes):
        raise BadValueError("the payload must be sent with Content-Type: application/json")
    try:
        values.check(payload)
    except BadValueError as error:
        raise BadValueError(f"the payload {error}") from None
    if sender.refusal or not await backend.catalog.signal_unaccepted(sender.tenant, run, name, payload):
        uid = await find_run(backend, sender.tenant, run)
        await backend.engine.runs.signal(uid, name, payload, caller, unless_it_approves=sender.refusal)


@router.get("/workers")
async def list_workers(
    backend: BackendDep,
    tenant: Reader,
    cursor: Annotated[str | None, Query(pattern=r"^\w+$")] = None,
    limit: Limit = 50,
) -> Page[WorkerView]:
    """Newest first. A worker is listed for an hour after its last heartbeat."""
    return await workers.page(backend.engine.db, tenant.uid, after=cursor, limit=limit)

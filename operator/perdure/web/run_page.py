"""A run's page. However long the run, each part asks only for what it shows."""

import asyncio
import contextlib
import time
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Annotated, Final

from cachetools import LRUCache
from fastapi import APIRouter, Header, HTTPException, Query, Response
from pydantic import BaseModel, Field

from perdure.client import Api
from perdure.core.model import events as e
from perdure.core.model.names import (
    enclosing,
    forward,
    index_of_try,
    is_undo,
    iteration_name,
    number_of_try,
    step_path,
    task_name,
)
from perdure.core.model.plan import Plan
from perdure.core.views import (
    DescribedEvent,
    EventView,
    FileView,
    LogChunk,
    Page,
    ReplayReport,
    RunDetail,
    RunSnapshot,
    RunView,
    TaskState,
    Verdict,
)
from perdure.web import timeline
from perdure.web.graph import Graph, Graphs
from perdure.web.pages import IN_A_RUN, Named, Requested, redirect
from perdure.web.timeline import Attempt, Axis

router = APIRouter(prefix=IN_A_RUN)

_JOURNAL_EVENTS: Final = 50
_TIMELINE_TASKS: Final = 30
_TIMELINE_EVENTS: Final = 500
_TASK_EVENTS: Final = 64
_LOG_CHUNKS: Final = 20
_FILE_TASKS: Final = 10
# A run that stands still is drawn again only this often, for the sake of its clocks.
_STALE_SECONDS: Final = 2
_GRAPHS: Final[LRUCache[str, Graphs]] = LRUCache(32)


class Choices(BaseModel):
    task: str = Field("", pattern=r"^[-\w./\[\]]*$", max_length=1024)
    index: int | None = Field(None, ge=0, description="The iteration to show, when the task is a loop, or the try.")
    attempt: int | None = Field(None, ge=1)
    at: int | None = Field(None, ge=1, description="The event to which the run is replayed.")
    before: int | None = Field(None, ge=2, description="Where the journal's page ends.")
    rows: int = Field(0, ge=0, description="How many tasks the timeline passes over.")


@dataclass(frozen=True, slots=True)
class Scope:
    """The steps of the workflow or of one iteration, with their tasks."""

    name: str
    graph: Graph
    undos: Graph | None
    state: RunSnapshot
    loop: TaskState | None = None
    index: int = 0
    """For a group, the number of the try."""

    @property
    def has_its_tasks(self) -> bool:
        return not all(is_undo(task.name) for task in self.state.tasks)

    @property
    def is_undoing(self) -> bool:
        return any(is_undo(task.name) for task in self.state.tasks)

    def task_of(self, step: str) -> TaskState | None:
        name = task_name(self.name, step)
        return next((task for task in self.state.tasks if task.name == name), None)


@dataclass(frozen=True, slots=True)
class Focus:
    """The task that was picked, and one of its attempts."""

    task: TaskState
    attempts: list[Attempt]
    has_earlier: bool
    shown: Attempt | None
    log: Page[LogChunk] | None


@router.get("")
async def show_run(
    page_request: Requested,
    run: Named,
    choices: Annotated[Choices, Query()],
    if_none_match: Annotated[str, Header()] = "",
) -> Response:
    api, brief = page_request.api, await page_request.api.get(RunView, f"runs/{run}", brief=True)
    if run != brief.uid:
        # A name may come to mean another run, and must not while someone is about to cancel this one.
        return redirect(f"{page_request.home}/runs/{brief.uid}?{page_request.request.url.query}".removesuffix("?"))
    version = f'W/"{brief.uid}-{brief.seq}-{int(time.time() / _STALE_SECONDS)}"'
    if if_none_match == version:
        return Response(status_code=304)
    detail = await api.get(RunDetail, f"runs/{run}")
    here, at = f"runs/{detail.uid}", choices.at if choices.at and choices.at < detail.seq else None
    last = at or detail.seq
    graphs = await _graphs(api, detail.uid)
    scopes, journal, names = await asyncio.gather(
        _scopes(api, here, graphs, choices, at),
        api.get(Page[DescribedEvent], f"{here}/events", cursor=choices.before or last + 1, limit=_JOURNAL_EVENTS),
        api.get(Page[str], f"{here}/task-names", cursor=choices.rows, limit=_TIMELINE_TASKS),
    )
    told, focus = await asyncio.gather(
        _events_of(api, here, names.items, last, _TIMELINE_EVENTS),
        _focus(api, here, scopes, choices, last),
    )
    attempts = timeline.attempts_in(reversed(told.items))
    rows = [(name, each) for name in names.items for each in attempts.get(name, ()) if each.was_ready]
    response = await page_request.show(
        "run.html",
        run=detail,
        choices=choices,
        at=at,
        moment=(await api.get(Page[DescribedEvent], f"{here}/events", cursor=at + 1, limit=1)).items[0] if at else None,
        scopes=scopes,
        focus=focus,
        journal=journal,
        rows=rows,
        names=names,
        page_of_tasks=_TIMELINE_TASKS,
        page_of_events=_JOURNAL_EVENTS,
        is_cut=told.next is not None,
        recoveries=list(timeline.recoveries(attempts.values())),
        axis=Axis(detail.created_at, detail.finished_at or max(datetime.now(UTC), detail.last_event_at)),
        plan=graphs.plan,
        takes_signals=any(step.signal for step in graphs.plan.steps.values()),
        verdict=await api.get(Verdict, f"{here}/verdict") if detail.scenario else None,
        files=await api.get(Page[FileView], f"{here}/files", limit=_FILE_TASKS),
        relatives=await _related_runs(api, detail),
    )
    response.headers["ETag"] = version
    return response


async def _related_runs(api: Api, run: RunDetail) -> dict[str, RunView]:
    found: dict[str, RunView] = {}
    for role, uid in (("Child of", run.parent), ("Resumes", run.resumes), ("Resumed as", run.resumed_by)):
        # A parent's journal may have been removed.
        with contextlib.suppress(HTTPException):
            found |= {role: await api.get(RunView, f"runs/{uid}", brief=True)} if uid else {}
    return found


async def _graphs(api: Api, uid: str) -> Graphs:
    """For a run that the visitor has just been allowed to read."""
    if not (graphs := _GRAPHS.get(uid)):
        [created] = (await api.get(Page[EventView], f"runs/{uid}/journal", limit=1)).items
        graphs = _GRAPHS[uid] = Graphs(Plan.model_validate(created.data["plan"]))
    return graphs


async def _scopes(api: Api, here: str, graphs: Graphs, choices: Choices, at: int | None) -> list[Scope]:
    """The workflow's own, each iteration around the chosen task, and one of its own if it is a loop."""
    scopes = [Scope("", graphs.of(""), graphs.of_undos(""), await api.get(RunSnapshot, f"{here}/state", at=at))]
    for name, wanted in (*enclosing(choices.task), (forward(choices.task), choices.index)):
        task = next((each for each in scopes[-1].state.tasks if each.name == name), None)
        if not (task and task.loop and task.loop.begun):
            break
        if task.loop.is_group:
            index = min(task.loop.begun, number_of_try(wanted or task.loop.begun))
            scope = iteration_name(name, index_of_try(index))
        else:
            index = min(task.loop.begun - 1, task.loop.begun if wanted is None else max(wanted, 0))
            scope = iteration_name(name, index)
        state = await api.get(RunSnapshot, f"{here}/state", at=at, scope=scope)
        scopes.append(Scope(scope, graphs.of(step_path(name)), graphs.of_undos(step_path(name)), state, task, index))
    return scopes


async def _events_of(api: Api, here: str, tasks: list[str], last: int, limit: int) -> Page[DescribedEvent]:
    """Effects are asked for apart, since one attempt may have so many that they would crowd out all else."""
    state, effects = await asyncio.gather(
        *(
            api.get(Page[DescribedEvent], f"{here}/events", task=tasks, effects=each, cursor=last + 1, limit=limit)
            for each in (False, True)
        )
    )
    oldest = state.items[-1].seq if state.items else 0
    items = [*state.items, *(event for event in effects.items if event.seq > oldest)]
    return Page(items=sorted(items, key=lambda event: -event.seq), next=state.next)


async def _focus(api: Api, here: str, scopes: list[Scope], choices: Choices, last: int) -> Focus | None:
    if not (task := next((each for scope in scopes for each in scope.state.tasks if each.name == choices.task), None)):
        return None
    events = await _events_of(api, here, [task.name], last, _TASK_EVENTS)
    attempts = timeline.attempts_in(reversed(events.items)).get(task.name, [])
    shown = next((each for each in reversed(attempts) if choices.attempt in (None, each.number)), None)
    log = None
    if shown and shown.first(e.TaskLeased.type):
        log = await api.get(
            Page[LogChunk], f"{here}/logs", task=task.name, attempt=shown.number, limit=_LOG_CHUNKS, tail=True
        )
    return Focus(task, attempts, events.next is not None, shown, log)


@router.get("/replay")
async def check_the_replay(page_request: Requested, run: Named) -> Response:
    return await page_request.show(
        "replay.html", uid=run, report=await page_request.api.get(ReplayReport, f"runs/{run}/replay")
    )

"""A run's page. However long the run, each part asks only for what it shows."""

import asyncio
import contextlib
import functools
import time
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Annotated, Final

from cachetools import LRUCache
from fastapi import APIRouter, Header, HTTPException, Query, Response
from pydantic import BaseModel, Field

from perdure.client.api import Api, Filter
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
from perdure.core.model.statuses import RunPhase
from perdure.core.views import (
    DescribedEvent,
    EventView,
    FileView,
    IterationView,
    Page,
    Recovery,
    ReplayReport,
    RunDetail,
    RunSnapshot,
    RunView,
    TaskState,
    Verdict,
)
from perdure.web.graph import Graph, Graphs
from perdure.web.pages import IN_A_RUN, Named, Requested, redirect
from perdure.web.run import timeline
from perdure.web.run.task import focus_on
from perdure.web.run.timeline import Axis

router = APIRouter(prefix=IN_A_RUN)

_JOURNAL_EVENTS: Final = 50
_TIMELINE_TASKS: Final = 30
_TIMELINE_EVENTS: Final = 500
_RECOVERIES: Final = 5
_FILE_TASKS: Final = 10
# A run that stands still is drawn again only this often, for the sake of its clocks.
_STALE_SECONDS: Final = 2
_PROBLEMS: Final = [
    *(
        each.type
        for each in (e.RunFailing, e.RunTimedOut, e.RunFailed, e.TaskFailed, e.TaskDeadLettered, e.FailReached)
    ),
    *(each.type for each in (e.WorkerLost, e.TaskLeaseExpired, e.FaultInjected, e.SideEffectUnstorable)),
    *(each.type for each in (e.IterationFailing, e.IterationTimedOut, e.LoopFailed, e.LateSignalReceived)),
]
_GRAPHS: Final[LRUCache[str, Graphs]] = LRUCache(32)


class Choices(BaseModel):
    task: str = Field("", pattern=r"^[-\w./\[\]]*$", max_length=1024)
    index: int | None = Field(None, ge=0, description="The iteration to show, when the task is a loop, or the try.")
    attempt: int | None = Field(None, ge=1)
    at: int | None = Field(None, ge=1, description="The event to which the run is replayed.")
    before: int | None = Field(None, ge=2, lt=2**62, description="Where the journal's page ends.")
    of: str = Field("", max_length=1_000, description="The task whose events the journal shows.")
    type: str = Field("", description="The type of the events that the journal shows, or `problems`.")
    effects: int | None = Field(None, ge=2, description="Where the page of the attempt's effects ends.")
    rows: int = Field(0, ge=0, description="How many tasks the timeline passes over.")

    def among(self, *names: str) -> dict[str, object]:
        """Those that were made, for a form that is to keep them."""
        return self.model_dump(include=set(names), exclude_defaults=True)


@dataclass(frozen=True)
class Scope:
    """The steps of the workflow or of one iteration, with their tasks."""

    name: str
    graph: Graph
    undos: Graph | None
    state: RunSnapshot
    loop: TaskState | None = None
    index: int = 0
    """For a group, the number of the try."""
    iteration: IterationView | None = None

    @property
    def has_its_tasks(self) -> bool:
        return not all(is_undo(task.name) for task in self.state.tasks)

    @property
    def is_undoing(self) -> bool:
        return any(is_undo(task.name) for task in self.state.tasks)

    def task_of(self, step: str) -> TaskState | None:
        return self._tasks.get(task_name(self.name, step))

    @functools.cached_property
    def _tasks(self) -> dict[str, TaskState]:
        return {task.name: task for task in self.state.tasks}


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
    graphs = await graphs_of(api, detail.uid)
    types = _PROBLEMS if choices.type == "problems" else choices.type or None
    wanted = {"task": choices.of.strip() or None, "type": types, "cursor": min(choices.before or last + 1, last + 1)}
    scopes, journal, names, recoveries = await asyncio.gather(
        _scopes(api, here, graphs, choices, at),
        api.get(Page[DescribedEvent], f"{here}/events", limit=_JOURNAL_EVENTS, **wanted),
        api.get(Page[str], f"{here}/task-names", cursor=choices.rows, limit=_TIMELINE_TASKS),
        api.get(Page[Recovery], f"{here}/recoveries", at=at, limit=_RECOVERIES),
    )
    told = await _events_of(api, here, names.items, last, _TIMELINE_EVENTS)
    task = next((each for scope in scopes for each in scope.state.tasks if each.name == choices.task), None)
    focus = task and await focus_on(api, here, task, choices.attempt, choices.effects, last)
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
        recoveries=recoveries,
        axis=Axis(detail.created_at, detail.finished_at or max(datetime.now(UTC), detail.last_event_at)),
        plan=graphs.plan,
        takes_signals=any(step.signal for step in graphs.plan.steps.values()),
        verdict=await api.get(Verdict, f"{here}/verdict") if detail.scenario and not at else None,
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


async def graphs_of(api: Api, uid: str) -> Graphs:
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
            if wanted is None and task.loop.failed:
                failed = await _first_iteration(api, here, name, at, status=RunPhase.FAILED)
                wanted = failed.index if failed else None
            index = min(task.loop.begun - 1, task.loop.begun if wanted is None else max(wanted, 0))
            scope = iteration_name(name, index)
        state = await api.get(RunSnapshot, f"{here}/state", at=at, scope=scope)
        own = None if task.loop.is_group else await _first_iteration(api, here, name, at, cursor=index - 1)
        graph, undos = graphs.of(step_path(name)), graphs.of_undos(step_path(name))
        scopes.append(Scope(scope, graph, undos, state, task, index, own if own and own.index == index else None))
    return scopes


async def _first_iteration(api: Api, here: str, loop: str, at: int | None, **filters: Filter) -> IterationView | None:
    found = await api.get(Page[IterationView], f"{here}/iterations", loop=loop, at=at, limit=1, **filters)
    return next(iter(found.items), None)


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
    return Page(items=sorted(items, key=lambda event: -event.seq), next=state.next or effects.next)


@router.get("/replay")
async def check_the_replay(page_request: Requested, run: Named) -> Response:
    return await page_request.show(
        "replay.html", uid=run, report=await page_request.api.get(ReplayReport, f"runs/{run}/replay")
    )

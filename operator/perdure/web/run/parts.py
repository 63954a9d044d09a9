"""The whole of each list of which a run's page shows a part."""

from typing import Annotated

from fastapi import APIRouter, Query, Response

from perdure.core.views import IterationView, Page, Recovery, RunView, TaskSummary
from perdure.web.pages import IN_A_RUN, Named, Requested

router = APIRouter(prefix=IN_A_RUN)


@router.get("/tasks")
async def list_tasks(page_request: Requested, run: Named, status: str = "", cursor: str | None = None) -> Response:
    api, query = page_request.api, {"status": status or None, "cursor": cursor, "limit": 100}
    brief = await api.get(RunView, f"runs/{run}", brief=True)
    page = await api.get(Page[TaskSummary], f"runs/{brief.uid}/tasks", brief=True, **query)
    return await page_request.show("run/tasks.html", run=brief, page=page, cursor=cursor, chosen=status)


@router.get("/iterations")
async def list_iterations(
    page_request: Requested,
    run: Named,
    of: Annotated[str, Query(alias="loop")],
    status: str = "",
    at: int | None = None,
    cursor: str | None = None,
) -> Response:
    api, query = page_request.api, {"loop": of, "status": status or None, "at": at, "cursor": cursor, "limit": 100}
    brief = await api.get(RunView, f"runs/{run}", brief=True)
    page = await api.get(Page[IterationView], f"runs/{brief.uid}/iterations", **query)
    return await page_request.show(
        "run/iterations.html", run=brief, page=page, cursor=cursor, chosen=status, of=of, at=at
    )


@router.get("/recoveries")
async def list_recoveries(
    page_request: Requested, run: Named, at: int | None = None, cursor: str | None = None
) -> Response:
    brief = await page_request.api.get(RunView, f"runs/{run}", brief=True)
    page = await page_request.api.get(Page[Recovery], f"runs/{brief.uid}/recoveries", at=at, cursor=cursor)
    return await page_request.show("run/recoveries.html", run=brief, page=page, cursor=cursor)

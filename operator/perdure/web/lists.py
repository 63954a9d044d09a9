"""The lists of a namespace: runs, workers, Scenarios, tasks that are held up, and lost attempts."""

from typing import Annotated

from fastapi import APIRouter, Query, Response

from perdure.core.views import Holdup, ListedRun, LostAttempt, Page, ScenarioView, Verdict, WorkerView
from perdure.web.pages import IN_A_NAMESPACE, Requested, redirect
from perdure.web.search import Searched

router = APIRouter(prefix=IN_A_NAMESPACE)


@router.get("/runs")
async def list_runs(page_request: Requested, search: Searched, cursor: str | None = None) -> Response:
    if search.elsewhere:
        return redirect(search.elsewhere)
    page = await search.answer(page_request.api.get(Page[ListedRun], "runs", cursor=cursor, **search.filters()))
    return await page_request.show("runs.html", 422 if search.error else 200, page=page, cursor=cursor, search=search)


@router.get("/holdups")
async def list_holdups(page_request: Requested, cursor: str | None = None) -> Response:
    page = await page_request.api.get(Page[Holdup], "holdups", cursor=cursor)
    return await page_request.show("feed.html", title="Held up", page=page, cursor=cursor)


@router.get("/recoveries")
async def list_lost_attempts(page_request: Requested, cursor: str | None = None) -> Response:
    page = await page_request.api.get(Page[LostAttempt], "recoveries", cursor=cursor)
    return await page_request.show("feed.html", title="Lost workers", page=page, cursor=cursor)


@router.get("/workers")
async def list_workers(page_request: Requested, cursor: str | None = None) -> Response:
    return await page_request.show(
        "workers.html", page=await page_request.api.get(Page[WorkerView], "workers", cursor=cursor), cursor=cursor
    )


@router.get("/scenarios")
async def list_scenarios(
    page_request: Requested, cursor: str | None = None, opened: Annotated[str, Query(alias="open")] = ""
) -> Response:
    page = await page_request.api.get(Page[ScenarioView], "scenarios", cursor=cursor, limit=25)
    chosen = next((each for each in page.items if opened in ("", each.run_uid)), None)
    verdict = await page_request.api.get(Verdict, f"runs/{chosen.run_uid}/verdict") if chosen else None
    return await page_request.show("scenarios.html", page=page, cursor=cursor, verdict=verdict)

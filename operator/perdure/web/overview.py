"""The overview: what needs someone, what is under way, and what has ended."""

import asyncio
from typing import Final

from fastapi import APIRouter, HTTPException, Response

from perdure.client.api import Api
from perdure.core.model.statuses import UNDER_WAY
from perdure.core.search import EVERY_NAMESPACE
from perdure.core.views import CauseView, Holdup, ListedRun, LostAttempt, Page, WorkflowBrief
from perdure.web.pages import IN_A_NAMESPACE, Requested, redirect

router = APIRouter(prefix=IN_A_NAMESPACE)

_RUNS: Final = 25
_OF_EACH_KIND: Final = 6


@router.get("")
async def overview(page_request: Requested) -> Response:
    if page_request.namespace == EVERY_NAMESPACE:
        return redirect(f"{page_request.home}/runs")
    api = page_request.api
    under_way, latest, failed, holdups, causes, losses = await asyncio.gather(
        api.get(Page[ListedRun], "runs", phase=UNDER_WAY, limit=_RUNS),
        api.get(Page[ListedRun], "runs", limit=_RUNS),
        api.get(Page[ListedRun], "runs", attention=True, limit=_OF_EACH_KIND),
        api.get(Page[Holdup], "holdups", limit=_RUNS),
        api.get(Page[CauseView], "dead-letters/causes", limit=_OF_EACH_KIND),
        api.get(Page[LostAttempt], "recoveries", limit=_OF_EACH_KIND),
    )
    return await page_request.show(
        "overview.html",
        under_way=under_way,
        ended=[run for run in latest.items if run.finished_at],
        failed=failed,
        holdups=holdups,
        causes=causes,
        invalid=await _invalid_workflows(api),
        losses=losses,
    )


async def _invalid_workflows(api: Api) -> list[WorkflowBrief]:
    try:
        return [each async for each in api.all(Page[WorkflowBrief], "workflows", limit=1_000) if each.problem]
    except HTTPException as refusal:
        # Someone may read runs and not Workflows.
        if refusal.status_code != 403:
            raise
        return []

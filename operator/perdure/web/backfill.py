"""The form of a backfill. As with an action on many, the open page sends it again and again until all is done."""

from typing import Annotated

from fastapi import APIRouter, Depends, HTTPException, Query, Response

from perdure.client import backfill
from perdure.client.backfill import Backfill
from perdure.core.views import Tick
from perdure.web.pages import IN_A_NAMESPACE, Form, Named, Requested

router = APIRouter(prefix=IN_A_NAMESPACE + "/workflows/{workflow}/backfill")


async def _wanted(
    workflow: Named,
    start: Annotated[str, Query(alias="from")] = "",
    end: Annotated[str, Query(alias="to")] = "",
    parallelism: Annotated[int, Query(ge=1, le=1_000)] = 4,
    redo: str = "",
) -> Backfill:
    return Backfill(workflow, start, end, redo.strip().lower(), {}, parallelism)


_Wanted = Annotated[Backfill, Depends(_wanted)]


@router.get("")
async def show_the_ticks(page_request: Requested, wanted: _Wanted) -> Response:
    typed = {"from": wanted.start, "to": wanted.end}
    ticks: list[Tick] | None = None
    error = None
    try:
        ticks = await wanted.ticks(page_request.api) if wanted.start and wanted.end else None
    except HTTPException as refusal:
        if refusal.status_code != 422:
            raise
        error = refusal.detail
    facts = {"wanted": wanted, "typed": typed, "ticks": ticks, "error": error, "backfill": backfill}
    return await page_request.show("backfill.html", 422 if error else 200, has_begun=False, **facts)


@router.post("")
async def advance(page_request: Requested, wanted: _Wanted, form: Form) -> Response:
    wanted.reached = form.get("reached", "")
    ticks = await wanted.advance(page_request.api)
    return await page_request.show("backfill.html", wanted=wanted, ticks=ticks, backfill=backfill, has_begun=True)

"""What is too long for a page: a whole journal, one large event, a task's output, and a whole log."""

from collections.abc import AsyncIterator, Callable
from typing import Annotated, TypeVar

from fastapi import APIRouter, HTTPException, Path, Response
from fastapi.responses import JSONResponse, StreamingResponse
from pydantic import BaseModel

from perdure.client.api import Api
from perdure.core.views import EventView, LogChunk, Page, RunView, TaskView
from perdure.web.pages import IN_A_RUN, Named, Requested

router = APIRouter(prefix=IN_A_RUN)

_Item = TypeVar("_Item", bound=BaseModel)


@router.get("/journal")
async def export_the_journal(page_request: Requested, run: Named) -> Response:
    """As `perdure journal -o json` prints it."""
    detail = await page_request.api.get(RunView, f"runs/{run}", brief=True)
    lines = await _all(
        page_request.api, Page[EventView], f"runs/{detail.uid}/journal", lambda event: event.model_dump_json() + "\n"
    )
    headers = {"Content-Disposition": f'attachment; filename="{detail.name}.jsonl"'}
    return StreamingResponse(lines, headers=headers, media_type="application/jsonl")


@router.get("/journal/{seq}")
async def show_an_event(page_request: Requested, run: Named, seq: Annotated[int, Path(ge=1)]) -> Response:
    for event in (await page_request.api.get(Page[EventView], f"runs/{run}/journal", after=seq - 1, limit=1)).items:
        return JSONResponse(event.model_dump(mode="json"))
    raise HTTPException(404, f"the journal has no event {seq}")


@router.get("/output")
async def show_an_output(page_request: Requested, run: Named, task: str) -> Response:
    found = await page_request.api.get(TaskView, f"runs/{run}/task", name=task)
    if found.output_too_large:
        raise HTTPException(
            413, "the output of this loop is too large to be read whole. Open its iterations one by one"
        )
    return JSONResponse(found.output)


@router.get("/log")
async def show_a_log(page_request: Requested, run: Named, task: str, attempt: int) -> Response:
    chunks = await _all(
        page_request.api,
        Page[LogChunk],
        f"runs/{run}/logs",
        lambda chunk: chunk.with_its_gap,
        task=task,
        attempt=attempt,
    )
    return StreamingResponse(chunks, media_type="text/plain")


async def _all(
    api: Api, view: type[Page[_Item]], path: str, spell: Callable[[_Item], str], **query: str | int
) -> AsyncIterator[str]:
    """The first page is asked for at once, so that a refusal is still a page of its own."""

    async def from_(page: Page[_Item]) -> AsyncIterator[str]:
        yield "".join(map(spell, page.items))
        while page.next:
            page = await api.get(view, path, cursor=page.next, **query)
            yield "".join(map(spell, page.items))

    return from_(await api.get(view, path, **query))

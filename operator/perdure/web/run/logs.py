"""The logs of all a run's tasks, and a search in them."""

from typing import Annotated, Final

from fastapi import APIRouter, Query, Response

from perdure.client.logs import LogLines, containing
from perdure.core.views import LogChunk, Page, RunView
from perdure.primitives import limits
from perdure.web.pages import IN_A_RUN, Named, Requested

router = APIRouter(prefix=IN_A_RUN)

_LINES: Final = 2_000
_CHARACTERS_SHOWN: Final = limits.MIB
_CHARACTERS_SEARCHED: Final = 64 * limits.MIB


@router.get("/logs")
async def show_logs(
    page_request: Requested,
    run: Named,
    text: Annotated[str, Query(alias="q")] = "",
    task: str = "",
    cursor: str | None = None,
) -> Response:
    brief = await page_request.api.get(RunView, f"runs/{run}", brief=True)
    found: list[tuple[LogChunk, str]] = []
    shown = searched = 0

    def keep(chunk: LogChunk, line: str) -> None:
        nonlocal shown
        found.append((chunk, line))
        shown += len(line)

    lines, rest = LogLines(containing(text, keep)), None
    async for chunk in page_request.api.all(Page[LogChunk], f"runs/{brief.uid}/logs", cursor=cursor):
        # A page ends between two lines if it can, or a match could be cut in half.
        fullness = max(len(found) / _LINES, shown / _CHARACTERS_SHOWN, searched / _CHARACTERS_SEARCHED)
        if fullness >= (2 if lines.is_within_a_line else 1):
            rest = str(chunk.id - 1)
            break
        searched += len(chunk.text)
        if task.strip() in chunk.task:
            lines.add(chunk)
    lines.finish()
    page = Page[tuple[LogChunk, str]](items=found, next=rest)
    return await page_request.show("run/logs.html", run=brief, page=page, cursor=cursor, text=text, task=task)

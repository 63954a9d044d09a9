"""An action on many runs or failed jobs.

Each request does some of the work, and answers with a form that holds the rest. So no replica remembers anything, and
the action touches just what was shown.
"""

import itertools
import time
from typing import Annotated, Final

from fastapi import APIRouter, HTTPException, Query, Response
from pydantic import ValidationError

from perdure.client import bulk
from perdure.client.bulk import BulkAction, BulkItem, Result
from perdure.core.model.records import Record
from perdure.web.pages import IN_A_NAMESPACE, Form, Requested
from perdure.web.search import Searched

router = APIRouter(prefix=f"{IN_A_NAMESPACE}/bulk")

_SECONDS_PER_REQUEST: Final = 2


class Work(Record):
    targets: list[BulkItem]
    """Those that are left."""
    done: int = 0
    failures: list[Result] = []


@router.get("")
async def show_what_it_touches(
    page_request: Requested,
    action: BulkAction,
    search: Searched,
    ids: Annotated[list[str], Query(alias="id", default_factory=list)],
) -> Response:
    selection = await bulk.select(page_request.api, action, {**search.filters(but="status"), "id": ids})
    work = Work(targets=selection.targets)
    return await page_request.show("bulk.html", action=action, search=search, selection=selection, work=work, bulk=bulk)


@router.post("")
async def do_some(page_request: Requested, action: BulkAction, search: Searched, form: Form) -> Response:
    try:
        work = Work.model_validate_json(form.get("work", ""))
    except ValidationError:
        raise HTTPException(422, "this form is incomplete. Go back, and choose again") from None
    results: list[Result] = []

    async def do(target: BulkItem) -> None:
        results.append(await bulk.carry_out(page_request.api, action, target, {"latest": "latest" in form}))

    deadline = time.monotonic() + _SECONDS_PER_REQUEST
    await bulk.work_off(itertools.takewhile(lambda _: time.monotonic() < deadline, work.targets), do)
    work = Work(
        targets=work.targets[len(results) :],
        done=work.done + bulk.total([each.target for each in results if not each.problem]),
        failures=[*work.failures, *(each for each in results if each.problem)],
    )
    facts = {"action": action, "search": search, "work": work, "bulk": bulk, "is_latest": "latest" in form}
    return await page_request.show("progress.html", 200, **facts)

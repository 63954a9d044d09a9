"""Dead letters, under the name that people look for."""

from typing import Annotated, Final

from fastapi import APIRouter, HTTPException, Query, Response

from perdure.client.api import Api
from perdure.core.model.statuses import LetterStatus
from perdure.core.views import CauseView, DeadLetterDetail, DeadLetterFamily, DeadLetterView, Page
from perdure.web.pages import IN_A_NAMESPACE, Form, Named, Requested, redirect
from perdure.web.search import Searched
from perdure.web.sessions import page_of

router = APIRouter(prefix=f"{IN_A_NAMESPACE}/failed")

_LETTERS: Final = 50
_CAUSES: Final = 5


@router.get("")
async def list_letters(
    page_request: Requested,
    search: Searched,
    cursor: str | None = None,
    causes_from: Annotated[str | None, Query(alias="causes")] = None,
    opened: Annotated[str, Query(alias="open", pattern=r"^[0-9a-z]*$")] = "",
) -> Response:
    if search.elsewhere:
        return redirect(search.elsewhere)
    api, filters = page_request.api, search.filters(but="status")
    page: Page[DeadLetterFamily] | Page[DeadLetterView] | None
    if is_grouped := search.get("status") in ([], [LetterStatus.PENDING]) and not search.get("below"):
        page = await search.answer(
            api.get(Page[DeadLetterFamily], "dead-letters/families", cursor=cursor, limit=_LETTERS, **filters)
        )
    else:
        page = await search.answer(
            api.get(Page[DeadLetterView], "dead-letters", cursor=cursor, limit=_LETTERS, **search.filters())
        )
    causes = None
    if page and is_grouped:
        causes = await api.get(Page[CauseView], "dead-letters/causes", cursor=causes_from, limit=_CAUSES, **filters)
    letters = [*page.items] if page else []
    detail, family = await _find(api, opened) if opened else (None, None)
    # A link may name one that is on another page, or has been dealt with.
    if family and opened not in (each.id for top in letters for each in (top, *getattr(top, "below", ()))):
        letters = [each for each in letters if each.id != family.id]
        letters.insert(0, family)
    facts = {"search": search, "page": page, "cursor": cursor, "causes": causes, "causes_from": causes_from}
    return await page_request.show("failed.html", 422 if search.error else 200, letters=letters, detail=detail, **facts)


async def _find(api: Api, letter: str) -> tuple[DeadLetterDetail, DeadLetterView]:
    """The letter, and the one under which it is listed."""
    for found in (await api.get(Page[DeadLetterView], "dead-letters", id=letter)).items:
        families = (await api.get(Page[DeadLetterFamily], "dead-letters/families", id=letter)).items
        detail = await api.within(found.namespace).get(DeadLetterDetail, f"dead-letters/{letter}")
        if not families:
            return detail, detail
        is_listed = letter in (each.id for each in (families[0], *families[0].below))
        return detail, families[0].model_copy(update={} if is_listed else {"below": [*families[0].below, detail]})
    raise HTTPException(404, f'there is no failed job "{letter}"')


@router.get("/{letter}")
async def show_in_full(page_request: Requested, letter: Named) -> DeadLetterDetail:
    return await page_request.api.get(DeadLetterDetail, f"dead-letters/{letter}")


@router.post("/{letter}/discard")
async def discard(page_request: Requested, letter: Named, form: Form) -> Response:
    await page_request.api.post(f"dead-letters/{letter}/discard")
    return redirect(page_request.root + page_of(form.get("back", "")))

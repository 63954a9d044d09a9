"""The routes for dead letters. Reading needs `get` on runs, and discarding `patch`."""

from typing import Annotated

from fastapi import APIRouter, Path

from perdure.api.access import PREFIX, Actor, BackendDep, Cursor, Limit, Patcher, Reader
from perdure.api.search import LetterFilters, NamespaceUids, PendingFilters
from perdure.core.views import (
    CauseView,
    Count,
    DeadLetterDetail,
    DeadLetterFamily,
    DeadLetterView,
    DiscardedLetter,
    Page,
)
from perdure.engine.runs.dead_letters import describe_letter, discard_letter, find_letter
from perdure.store import dead_letters

router = APIRouter(prefix=PREFIX)

LetterId = Annotated[str, Path(alias="id", pattern=r"^[0-9a-z]{1,63}$")]


@router.get("/dead-letters")
async def list_dead_letters(
    backend: BackendDep, scope: NamespaceUids, wanted: LetterFilters, cursor: Cursor = None, limit: Limit = 50
) -> Page[DeadLetterView]:
    """Newest first."""
    return await dead_letters.page(backend.engine.db, scope, wanted, before=cursor, limit=limit)


@router.get("/dead-letters/families")
async def list_families(
    backend: BackendDep, scope: NamespaceUids, wanted: PendingFilters, cursor: Cursor = None, limit: Limit = 50
) -> Page[DeadLetterFamily]:
    """The pending ones, with those of children under their parent's. A family is listed if any of it matches."""
    return await dead_letters.families(backend.engine.db, scope, wanted, before=cursor, limit=limit)


@router.get("/dead-letters/causes")
async def list_causes(
    backend: BackendDep, scope: NamespaceUids, wanted: PendingFilters, cursor: Cursor = None, limit: Limit = 50
) -> Page[CauseView]:
    """The pending ones grouped by their errors, the commonest first."""
    return await dead_letters.causes(backend.engine.db, scope, wanted, offset=cursor or 0, limit=limit)


@router.get("/dead-letters/count")
async def count_dead_letters(backend: BackendDep, scope: NamespaceUids, wanted: PendingFilters) -> Count:
    """How many are pending."""
    return Count(count=await dead_letters.count_pending(backend.engine.db, scope, wanted))


@router.get("/dead-letters/{id}")
async def get_dead_letter(backend: BackendDep, tenant: Reader, letter: LetterId) -> DeadLetterDetail:
    return await describe_letter(backend.engine.db, await find_letter(backend.engine.db, tenant, letter))


@router.post("/dead-letters/{id}/discard")
async def discard_dead_letter(backend: BackendDep, tenant: Patcher, caller: Actor, letter: LetterId) -> DiscardedLetter:
    """The letter stays, marked DISCARDED, and its task is never run again. Its children's letters go with it."""
    return await discard_letter(backend.engine.db, tenant, letter, caller.name)

"""The routes that are above the namespaces."""

import asyncio

from fastapi import APIRouter, Request

from perdure.api import strictness
from perdure.api.access import Actor, Backend, BackendDep, Token
from perdure.api.ports import Access
from perdure.core.model.records import Caller
from perdure.core.views import Namespaces
from perdure.engine.errors import ForbiddenError, NotFoundError
from perdure.store import runs

router = APIRouter(prefix="/api/v1")


@router.get("/user")
async def get_user(request: Request, caller: Actor) -> Caller:
    """Who the caller is."""
    strictness.check_query(request)
    await strictness.check_body(request)
    return caller


@router.get("/namespaces")
async def list_namespaces(request: Request, backend: BackendDep, token: Token) -> Namespaces:
    """Who the caller is, and which of the namespaces that have runs they may read."""
    user = (await backend.authenticator.caller(token)).name
    strictness.check_query(request)
    await strictness.check_body(request)
    known, turns = await runs.namespaces(backend.engine.db), asyncio.Semaphore(8)

    async def uid_of(name: str) -> str | None:
        async with turns:
            return await _uid_if_readable(backend, token, name)

    names = sorted(set(known.values()))
    uids = await asyncio.gather(*map(uid_of, names))
    return Namespaces(user=user, items=[name for name, uid in zip(names, uids, strict=True) if uid in known])


async def _uid_if_readable(backend: Backend, token: str | None, namespace: str) -> str | None:
    try:
        return (await backend.authenticator.user(token, namespace, Access("get"))).uid
    except (ForbiddenError, NotFoundError):
        return None

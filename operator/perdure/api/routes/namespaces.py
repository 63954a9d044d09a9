"""The routes that are above the namespaces."""

from fastapi import APIRouter, Request

from perdure.api import strictness
from perdure.api.access import Actor, BackendDep, Token
from perdure.api.search import readable_tenants
from perdure.core.model.records import Caller
from perdure.core.views import Namespaces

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
    return Namespaces(user=user, items=[tenant.name for tenant in await readable_tenants(backend, token)])

"""The pages that show no namespace's data: signing in and out, choosing one, and the glossary."""

import contextlib
from typing import Annotated, Final
from urllib.parse import urlencode

from fastapi import APIRouter, Query, Request, Response
from starlette.exceptions import HTTPException

from perdure.core.model.records import Caller
from perdure.core.views import Namespaces
from perdure.web.auth import Gate, proxy_of
from perdure.web.pages import IN_A_NAMESPACE, Form, api_for, redirect, render
from perdure.web.sessions import Session, page_of

router = APIRouter()

_COOKIE_BYTES: Final = 4_000


def begin_session(request: Request, credential: str, to: str) -> Response:
    old, new = Session.of(request), Session.new(request)
    response = redirect(new.root + page_of(to))
    if old != new and old.credential(request):
        old.end(response)
    is_secure = "https" in (request.url.scheme, request.headers.get("Origin", "").partition(":")[0])
    new.begin(response, credential, is_secure=is_secure)
    return response


async def user_of(request: Request) -> str | None:
    """Whom Kubernetes takes the request's token for. If there is no telling, the page's own calls will say why."""
    gate: Gate = request.app.state.gate
    with contextlib.suppress(HTTPException):
        if token := gate.token(request):
            return (await api_for(request, None, token).get(Caller, "user")).name
    return None


def ask_to_sign_in(request: Request) -> Response:
    """Behind a proxy it is no redirect, since the proxy would send the browser straight back with the same token."""
    wanted = f"{request.url.path}?{request.url.query}".removesuffix("?") if request.method == "GET" else ""
    if request.app.state.gate.is_loopback or proxy_of(request):
        return _sign_in_page(request, wanted, None, 401)
    return redirect(f"{Session.of(request).root}/sign-in?{urlencode({'to': wanted})}")


def _sign_in_page(request: Request, to: str, error: str | None, status: int) -> Response:
    facts = {"to": to, "wanted": page_of(to), "error": error, "is_signed_in": False, "user": None, "namespace": None}
    return render(request, "sign_in.html", facts | {"has_a_proxy": bool(request.app.state.gate.proxy)}, status)


@router.get("/")
async def choose_a_namespace(
    request: Request, namespace: Annotated[str, Query(pattern=r"^\s*[-a-z0-9]{0,63}\s*$")] = ""
) -> Response:
    api = api_for(request, None, request.app.state.gate.token(request))
    if namespace.strip():
        return redirect(f"{Session.of(request).root}/ns/{namespace.strip()}")
    return render(request, "namespaces.html", {"known": await api.get(Namespaces, "namespaces")})


@router.get("/sign-in")
async def ask_for_a_token(request: Request, to: str = "") -> Response:
    if proxy_of(request):
        return redirect(Session.of(request).root + page_of(to))
    has_expired = Session.of(request).credential(request)
    error = "Kubernetes no longer accepts your token. It has probably expired." if has_expired and to else None
    return _sign_in_page(request, to, error, 200)


@router.post("/sign-in")
async def sign_in(request: Request, form: Form) -> Response:
    if request.app.state.gate.is_loopback:
        raise HTTPException(401)
    if proxy_of(request):
        return await ask_for_a_token(request, form.get("to", ""))
    token, to = "".join(form.get("token", "").strip().removeprefix("Bearer ").split()), form.get("to", "")
    try:
        if len(token) > _COOKIE_BYTES:
            raise HTTPException(422, "this token is too long for a cookie. Use perdure ui instead")
        if not (token.isascii() and token.isprintable()):
            raise HTTPException(422, "this is not a token")
        await api_for(request, None, token).get(Namespaces, "namespaces")
    except HTTPException as error:
        return _sign_in_page(request, to, error.detail, error.status_code)
    return begin_session(request, token, to)


@router.post("/sign-out")
async def sign_out(request: Request) -> Response:
    session = Session.of(request)
    session.end(response := redirect(f"{session.root}/sign-in"))
    return response


@router.get("/glossary")
@router.get(f"{IN_A_NAMESPACE}/glossary")
async def show_the_glossary(request: Request) -> Response:
    return render(request, "glossary.html", {})

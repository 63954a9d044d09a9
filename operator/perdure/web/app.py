"""The dashboard as an application, and what guards each of its requests."""

import http
from collections.abc import Awaitable, Callable
from typing import Final
from urllib.parse import urlsplit

import httpx
from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.staticfiles import StaticFiles
from starlette.exceptions import HTTPException

from perdure.primitives.files import CorruptFileError
from perdure.web import backfill, bulk, dead_letters, lists, overview, sign_in, workflows
from perdure.web.auth import FROM_ANOTHER_SITE, CrossSiteGuard, Gate, Proxy, TokenGate, is_from_our_own_page
from perdure.web.pages import redirect, render
from perdure.web.run import actions, downloads, files, logs, page, parts, resume
from perdure.web.sessions import ROOT, SESSION_ROOT, Session, page_of

_PAGES: Final = (
    *(sign_in, overview, lists, dead_letters, bulk, workflows, backfill),
    *(page, actions, resume, parts, logs, downloads, files),
)
_HEADERS: Final = {
    "Content-Security-Policy": "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; "
    "connect-src 'self'; form-action 'self'; base-uri 'none'; frame-ancestors 'none'",
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "same-origin",
    "Cross-Origin-Resource-Policy": "same-origin",
}


def beside(api: FastAPI, proxy: Proxy | None = None) -> FastAPI:
    """Adds the dashboard to the application whose API it shows."""
    own = httpx.AsyncClient(transport=httpx.ASGITransport(api), base_url="http://perdure")
    if proxy:
        api.add_middleware(CrossSiteGuard, proxy)
    return _mounted(api, own, TokenGate(proxy))


def standalone(api: httpx.AsyncClient, gate: Gate) -> FastAPI:
    return _mounted(FastAPI(openapi_url=None), api, gate)


def _mounted(outer: FastAPI, api: httpx.AsyncClient, gate: Gate) -> FastAPI:
    app = FastAPI(openapi_url=None)
    app.state.api, app.state.gate = api, gate
    for pages in _PAGES:
        app.routes.extend(pages.router.routes)
    app.mount("/static", StaticFiles(packages=[(__package__, "static")]))
    app.middleware("http")(_guard)
    for kind in (HTTPException, RequestValidationError, CorruptFileError):
        app.add_exception_handler(kind, _explain)
    for path in ("/", ROOT, SESSION_ROOT):
        outer.add_route(path, lambda request: redirect(f"{Session.of(request).root}/"), include_in_schema=False)
    for path in (SESSION_ROOT, ROOT):
        outer.mount(path, app)
    return outer


async def _guard(request: Request, answer: Callable[[Request], Awaitable[Response]]) -> Response:
    gate: Gate = request.app.state.gate
    is_static = page_of(request.url.path).startswith("/static/")
    try:
        gate.check_host(request)
        if request.method not in ("GET", "HEAD") and not is_from_our_own_page(request):
            raise HTTPException(403, FROM_ANOTHER_SITE)
        if cookie := gate.redeem(request.query_params.get("token", "")):
            response = sign_in.begin_session(request, cookie, request.url.path)
        else:
            request.state.user = None if is_static else await sign_in.user_of(request)
            response = await answer(request)
    except HTTPException as error:
        response = await _explain(request, error)
    for name, value in _HEADERS.items():
        response.headers.setdefault(name, value)
    response.headers["Cache-Control"] = "no-cache" if is_static else "no-store"
    return response


async def _explain(request: Request, error: Exception) -> Response:
    if isinstance(error, RequestValidationError):
        faults = (f"{fault['loc'][-1]}: {fault['msg']}" for fault in error.errors())
        error = HTTPException(422, f"this address is not quite right. {'; '.join(faults)}")
    error = error if isinstance(error, HTTPException) else HTTPException(409, str(error))
    gate: Gate = request.app.state.gate
    if error.status_code == 401 and not gate.has_let_in(request):
        return sign_in.ask_to_sign_in(request)
    back = urlsplit(request.headers.get("Referer", ""))._replace(scheme="", netloc="").geturl()
    back = Session.of(request).root + page_of(back)
    facts = {"status": http.HTTPStatus(error.status_code), "detail": error.detail, "back": back}
    is_passing = error.status_code >= 500 and request.method == "GET"
    return render(request, "error.html", facts | {"is_passing": is_passing}, error.status_code)

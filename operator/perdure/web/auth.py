"""Who may see the pages. A cookie says so, or an authenticating proxy's header, and the API decides the rest."""

import hmac
import secrets
from dataclasses import dataclass
from typing import Final, Protocol

from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Receive, Scope, Send

from perdure.web.sessions import Session

FROM_ANOTHER_SITE: Final = "this request came from another site"


@dataclass(frozen=True, slots=True)
class Proxy:
    """One that signs users in, and adds their token to each request.

    Nothing here trusts it. Kubernetes checks the token and names its user, so anyone may send the header.
    """

    header: str
    sign_out_url: str

    def token(self, request: Request) -> str:
        """Empty if there is none, as with another scheme such as Basic."""
        match request.headers.get(self.header, "").split():
            case [scheme, token] if scheme.lower() == "bearer":
                return token
            case [token] if self.header.lower() != "authorization":
                return token
        return ""


def proxy_of(request: Request) -> Proxy | None:
    """The one that has passed a token with this request. A port-forward goes around it."""
    proxy: Proxy | None = request.app.state.gate.proxy
    return proxy if proxy and proxy.token(request) else None


def is_from_our_own_page(request: Request) -> bool:
    """A browser sets both headers itself. It leaves out the first over plain HTTP."""
    if site := request.headers.get("Sec-Fetch-Site"):
        return site == "same-origin"
    return request.headers.get("Origin", "").partition("://")[2] == request.headers.get("Host")


class CrossSiteGuard:
    """For the API behind a proxy. That turns its own cookie into a token, also in a request that another site makes."""

    def __init__(self, app: ASGIApp, proxy: Proxy) -> None:
        self._app = app
        self._proxy = proxy

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        answer = self._app
        if scope["type"] == "http" and scope["path"].startswith("/api/") and self._is_forged(Request(scope)):
            problem = {"title": "Forbidden", "status": 403, "detail": FROM_ANOTHER_SITE}
            answer = JSONResponse(problem, 403, media_type="application/problem+json")
        await answer(scope, receive, send)

    def _is_forged(self, request: Request) -> bool:
        is_of_a_browser = "Sec-Fetch-Site" in request.headers or "Origin" in request.headers
        acts = request.method not in ("GET", "HEAD") and bool(self._proxy.token(request))
        return acts and is_of_a_browser and not is_from_our_own_page(request)


class Gate(Protocol):
    is_loopback: bool
    proxy: Proxy | None

    def check_host(self, request: Request) -> None: ...

    def token(self, request: Request) -> str | None:
        """The one for the API, or None if our client has its own. Raises 401 for a stranger."""

    def has_let_in(self, request: Request) -> bool:
        """Whether signing in anew would be of no help against a 401."""

    def redeem(self, key: str) -> str | None:
        """The cookie that a key in an address is good for."""


class TokenGate:
    """In the operator. Each request has the user's Kubernetes token, so no replica has to remember anyone."""

    is_loopback = False

    def __init__(self, proxy: Proxy | None) -> None:
        self.proxy = proxy

    def check_host(self, request: Request) -> None:
        """Any will do, since the cookie is sent only to the host that set it."""

    def token(self, request: Request) -> str:
        token = (self.proxy and self.proxy.token(request)) or Session.of(request).credential(request)
        if token.isascii() and token.isprintable() and token:
            return token
        raise HTTPException(401)

    def has_let_in(self, request: Request) -> bool:
        return False

    def redeem(self, key: str) -> None:
        return None


class LoopbackGate:
    """In `perdure ui`. Its port is open to every user of the machine, and to every page in their browsers."""

    is_loopback = True
    proxy: Proxy | None = None

    def __init__(self, port: int) -> None:
        self._port = port
        self._key = secrets.token_urlsafe()
        self._tickets: set[str] = set()

    def address(self, namespace: str, key: str | None = None) -> str:
        return f"http://127.0.0.1:{self._port}/ui/ns/{namespace}?token={key or self._key}"

    def address_for_one_use(self, namespace: str) -> str:
        """For a browser's command line, which other users can read."""
        self._tickets.add(ticket := secrets.token_urlsafe())
        return self.address(namespace, ticket)

    def check_host(self, request: Request) -> None:
        """Or a page elsewhere could point its own name at loopback, and read ours as its own."""
        if request.headers.get("Host") not in (f"127.0.0.1:{self._port}", f"localhost:{self._port}"):
            raise HTTPException(421, f"this server answers only as 127.0.0.1:{self._port}")

    def token(self, request: Request) -> None:
        if not self.has_let_in(request):
            raise HTTPException(401)

    def has_let_in(self, request: Request) -> bool:
        return self._is_the_key(Session.of(request).credential(request))

    def redeem(self, key: str) -> str | None:
        is_a_ticket = key in self._tickets
        self._tickets.discard(key)
        return self._key if is_a_ticket or self._is_the_key(key) else None

    def _is_the_key(self, text: str) -> bool:
        return hmac.compare_digest(text.encode(errors="replace"), self._key.encode())

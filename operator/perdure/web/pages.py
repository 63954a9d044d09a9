"""One request for a page: whose it is, what it posted, and how it is answered."""

import hashlib
import json
import secrets
from collections.abc import Mapping
from typing import Annotated, Final
from urllib.parse import parse_qsl, quote, urlencode

import jinja2
from fastapi import Depends, HTTPException, Path, Request
from fastapi.responses import HTMLResponse, RedirectResponse, Response

from perdure.client.api import Api
from perdure.core.search import EVERY_NAMESPACE
from perdure.core.views import Count
from perdure.primitives import identifiers, values
from perdure.primitives.values import BadValueError, Json
from perdure.web import filters
from perdure.web.auth import proxy_of
from perdure.web.sessions import Session

IN_A_NAMESPACE: Final = "/ns/{namespace}"
IN_A_RUN: Final = IN_A_NAMESPACE + "/runs/{run}"

Named = Annotated[str, Path(pattern=identifiers.PATTERN)]

_TEMPLATES: Final = jinja2.Environment(
    loader=jinja2.PackageLoader(__package__),
    autoescape=True,
    undefined=jinja2.StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
    auto_reload=False,
)
_TEMPLATES.filters |= filters.FILTERS
_TEMPLATES.globals |= filters.GLOBALS


def api_for(request: Request, namespace: str | None, token: str | None) -> Api:
    """With the rights of whoever asked for the page. A refusal of the API becomes the same refusal of the page."""
    return Api(request.app.state.api, namespace, HTTPException, token)


class PageRequest:
    """Of a page in a namespace."""

    def __init__(self, request: Request, namespace: str) -> None:
        self.request = request
        self.namespace = namespace
        self.root = Session.of(request).root
        self.home = f"{self.root}/ns/{namespace}"
        self.api = api_for(request, namespace, request.app.state.gate.token(request))

    async def show(self, template: str, status: int = 200, **facts: object) -> Response:
        pending = (await self.api.get(Count, "dead-letters/count")).count
        return render(self.request, template, {"pending": pending, **facts}, status)

    def go_to_run(self, uid: str) -> Response:
        return redirect(f"{self.home}/runs/{uid}")


async def _page_request(
    request: Request, namespace: Annotated[str, Path(pattern=f"^-$|{identifiers.PATTERN}")]
) -> PageRequest:
    """FastAPI would call the class itself in a thread."""
    return PageRequest(request, namespace)


async def _form(request: Request) -> dict[str, str]:
    """A browser ends the lines of a text area with CRLF."""
    fields = parse_qsl((await request.body()).decode(errors="replace"), keep_blank_values=True)
    return {name: text.replace("\r\n", "\n") for name, text in fields}


Requested = Annotated[PageRequest, Depends(_page_request)]
Form = Annotated[dict[str, str], Depends(_form)]


def idempotency_key(form: Mapping[str, str]) -> str | None:
    """A form is drawn with a nonce. Sending it twice gives one key, unless what is typed in it has changed."""
    return hashlib.sha256(json.dumps(form).encode()).hexdigest() if "nonce" in form else None


def typed_json(what: str, text: str) -> Json:
    try:
        return values.parse(text)
    except BadValueError as error:
        raise HTTPException(422, f"{what} {error}") from None


def render(request: Request, template: str, facts: Mapping[str, object], status: int = 200) -> Response:
    def link(**changes: object) -> str:
        """To this page, with some of its query changed."""
        kept = (each for each in request.query_params.multi_items() if each[0] not in changes)
        query = [(name, value) for name, value in (*kept, *changes.items()) if value not in (None, "")]
        return f"{request.url.path}?{urlencode(query)}".removesuffix("?")

    session, namespace = Session.of(request), request.path_params.get("namespace")
    home = f"{session.root}/ns/{quote(namespace)}" if namespace else session.root
    around = {
        "link": link,
        "nonce": secrets.token_hex(16),
        "namespace": namespace,
        "is_everywhere": namespace == EVERY_NAMESPACE,
        "root": session.root,
        "session": session.id,
        "home": home,
        "words": f"{home}/glossary",
        "pending": 0,
        "is_loopback": request.app.state.gate.is_loopback,
        "is_signed_in": bool(session.credential(request)),
        "proxy": proxy_of(request),
        "user": getattr(request.state, "user", None),
    }
    page = _TEMPLATES.get_template(template).render({**around, **facts})
    return HTMLResponse(page.encode(errors="replace"), status)


def redirect(to: str) -> Response:
    return RedirectResponse(to, 303)

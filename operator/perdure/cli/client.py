"""The user API, as the commands see it. It is the same whether a cluster or this process serves it."""

import contextlib
import re
from collections.abc import AsyncIterator, Mapping
from typing import Final, TypeVar
from urllib.parse import urlsplit

import httpx
from pydantic import BaseModel

from perdure.cli.errors import BadInputError, CommandError
from perdure.cli.options import Target
from perdure.core.views import Page, RunDetail
from perdure.spec.values import Json

_View = TypeVar("_View", bound=BaseModel)
_NAME: Final = re.compile(r"[a-z0-9]([-.a-z0-9]{0,251}[a-z0-9])?")
_BAD_INPUT: Final = (404, 413, 422)

Query = Mapping[str, str | int | None]


class UnavailableError(CommandError):
    """No answer came, and asking again may bring one."""


def named(kind: str, name: str) -> str:
    if not _NAME.fullmatch(name):
        raise BadInputError(f'"{name}" cannot be the name of a {kind}: use lower-case letters, digits, - and .')
    return name


class Api:
    def __init__(self, http: httpx.AsyncClient, namespace: str) -> None:
        self.namespace = named("namespace", namespace)
        self.http = http

    async def run(self, run: str) -> RunDetail:
        """Follow-up requests use the UID in here, since the name may come to mean a newer run."""
        return await self.get(RunDetail, f"runs/{named('run', run.rpartition('/')[2])}")

    async def get(self, view: type[_View], path: str, query: Query | None = None) -> _View:
        return view.model_validate_json(await self.send("GET", path, query=query))

    async def all(self, page: type[Page[_View]], path: str, query: Query | None = None) -> AsyncIterator[_View]:
        query = dict(query or {})
        while True:
            found = await self.get(page, path, query)
            for item in found.items:
                yield item
            if found.next is None:
                return
            query["cursor"] = found.next

    async def send(self, method: str, path: str, body: Json = None, *, query: Query | None = None) -> bytes:
        params = {name: value for name, value in (query or {}).items() if value is not None}
        try:
            reply = await self.http.request(
                method, f"/api/v1/namespaces/{self.namespace}/{path}", params=params, json=body
            )
        except httpx.HTTPError as error:
            raise UnavailableError(f"cannot reach {self.http.base_url}: {str(error) or 'timed out'}") from None
        except ConnectionError as error:
            raise UnavailableError(str(error)) from None
        except UnicodeError:
            raise BadInputError("an argument is not valid text") from None
        if reply.is_success and (not reply.content or reply.headers.get("Content-Type") == "application/json"):
            return reply.content
        if reply.headers.get("Content-Type") != "application/problem+json":
            raise UnavailableError(f"{self.http.base_url} answered {reply.status_code}, and not as Perdure does")
        kind = BadInputError if reply.status_code in _BAD_INPUT else CommandError
        raise (UnavailableError if reply.status_code == 503 else kind)(reply.json()["detail"])


@contextlib.asynccontextmanager
async def connect(target: Target) -> AsyncIterator[Api]:
    if target.is_local:
        from perdure.app.local import open_local
        from perdure.spec.sandbox import Sandbox

        async with contextlib.aclosing(Sandbox()) as sandbox, open_local(sandbox) as local:
            yield Api(local.http, target.namespace or "default")
        return
    from perdure.app.remote import open_remote

    if target.server and not _is_url(target.server):
        raise BadInputError(f'--server must be like https://perdure.example.com, not "{target.server}"')
    async with open_remote(target.server, target.context) as (http, namespace):
        yield Api(http, target.namespace or namespace)


def _is_url(text: str) -> bool:
    try:
        url = urlsplit(text)
        return url.scheme in ("http", "https") and bool(url.hostname) and url.port != 0
    except ValueError:
        return False

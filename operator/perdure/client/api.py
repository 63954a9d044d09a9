"""Requests to the user API."""

from collections.abc import AsyncIterable, AsyncIterator, Callable, Mapping, Sequence
from typing import Final, TypeAlias, TypeVar

import httpx
from pydantic import BaseModel

from perdure.core.views import Page
from perdure.primitives import limits
from perdure.primitives.files import File
from perdure.primitives.values import Json

_View = TypeVar("_View", bound=BaseModel)
Filter: TypeAlias = str | int | Sequence[str] | None
Filters: TypeAlias = Mapping[str, Filter]

_BYTES: Final = "application/octet-stream"
_PIECE_BYTES: Final = 8 * limits.MIB


class Api:
    def __init__(
        self,
        http: httpx.AsyncClient,
        namespace: str | None,
        refusal: Callable[[int, str], Exception],
        token: str | None = None,
    ) -> None:
        """`refusal` makes what is raised, from a status and its reason. With no answer at all, that status is 503."""
        self.http = http
        self._root = f"/api/v1/namespaces/{namespace}" if namespace else "/api/v1"
        self._refusal = refusal
        self._token = token
        self._headers = {"X-Perdure-Token": token} if token else {}

    def within(self, namespace: str, refusal: Callable[[int, str], Exception] | None = None) -> "Api":
        return Api(self.http, namespace, refusal or self._refusal, self._token)

    async def get(self, view: type[_View], path: str, **query: Filter) -> _View:
        params = {name: value for name, value in query.items() if value is not None}
        return view.model_validate_json((await self._send("GET", path, params=params)).content)

    async def all(self, page: type[Page[_View]], path: str, **query: Filter) -> AsyncIterator[_View]:
        while True:
            found = await self.get(page, path, **query)
            for item in found.items:
                yield item
            if found.next is None:
                return
            query["cursor"] = found.next

    async def post(self, path: str, body: Json = None, *, idempotency_key: str | None = None) -> Json:
        headers = {"Idempotency-Key": idempotency_key} if idempotency_key else {}
        reply = await self._send("POST", path, headers, json=body)
        return reply.json() if reply.content else None

    async def upload(self, content: AsyncIterable[bytes], size: int, facts: Mapping[str, str]) -> File:
        """`content` may be read twice, since a request whose token has just expired is sent again."""
        headers = {"Content-Type": _BYTES, "Content-Length": str(size)}
        return File.model_validate_json(
            (await self._send("POST", "files", headers, params=facts, content=content)).content
        )

    async def download(self, run: str, sha256: str, size: int) -> AsyncIterator[bytes]:
        """In pieces, since most ways to the API hold a whole answer in memory. The caller verifies it."""
        for offset in range(0, size, _PIECE_BYTES):
            query = {"offset": offset, "length": _PIECE_BYTES}
            yield (await self._send("GET", f"runs/{run}/files/{sha256}", params=query)).content

    async def _send(self, method: str, path: str, headers: Mapping[str, str] = {}, **options: Json) -> httpx.Response:
        try:
            reply = await self.http.request(
                method, f"{self._root}/{path}", headers={**self._headers, **headers}, **options
            )
        except httpx.HTTPError as error:
            raise self._refusal(503, f"cannot reach {self.http.base_url}: {str(error) or 'timed out'}") from None
        except ConnectionError as error:
            raise self._refusal(503, str(error)) from None
        except UnicodeError:
            raise self._refusal(422, "an argument is not valid text") from None
        kind = reply.headers.get("Content-Type")
        if reply.is_success and (kind in ("application/json", _BYTES) or not reply.content):
            return reply
        if kind == "application/problem+json":
            raise self._refusal(reply.status_code, reply.json()["detail"])
        raise self._refusal(502, f"{self.http.base_url} answered {reply.status_code}, and not as Perdure does")

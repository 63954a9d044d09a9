"""The user API, with the rights of whoever asked for the page."""

from typing import TypeVar

import httpx
from pydantic import BaseModel
from starlette.exceptions import HTTPException

from perdure.spec.values import Json

_View = TypeVar("_View", bound=BaseModel)


class Api:
    """A refusal of the API becomes the same refusal of the page."""

    def __init__(self, http: httpx.AsyncClient, token: str | None, namespace: str | None) -> None:
        self._http = http
        self._headers = {"X-Perdure-Token": token} if token else {}
        self._root = f"/api/v1/namespaces/{namespace}" if namespace else "/api/v1"

    async def get(self, view: type[_View], path: str, **query: str | int | list[str] | None) -> _View:
        params = {name: value for name, value in query.items() if value not in (None, "")}
        return view.model_validate_json((await self._send("GET", path, params=params)).content)

    async def post(self, path: str, body: Json = None) -> Json:
        reply = await self._send("POST", path, json=body)
        return reply.json() if reply.content else None

    async def _send(self, method: str, path: str, **options: Json) -> httpx.Response:
        try:
            reply = await self._http.request(method, f"{self._root}/{path}", headers=self._headers, **options)
        except (httpx.HTTPError, ConnectionError) as error:
            raise HTTPException(503, str(error) or "the operator did not answer in time") from None
        if reply.is_success:
            return reply
        if reply.headers.get("Content-Type") == "application/problem+json":
            raise HTTPException(reply.status_code, reply.json()["detail"])
        raise HTTPException(502, f"{self._http.base_url} answered {reply.status_code}, and not as Perdure does")

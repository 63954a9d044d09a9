"""Who is asking, and which run they mean. Every user route passes through here before it reads anything."""

import json
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from typing import Annotated, Final

from fastapi import Depends, Path, Query, Request
from fastapi.security import APIKeyHeader, HTTPAuthorizationCredentials, HTTPBearer
from pydantic import BeforeValidator, ConfigDict, WithJsonSchema, model_validator

from perdure.api import strictness
from perdure.api.ports import Access, Authenticator, Catalog
from perdure.core.model.records import Caller, Record
from perdure.engine.engine import Engine
from perdure.engine.errors import ConflictError, NotFoundError
from perdure.engine.ports import Tenant
from perdure.primitives import identifiers, limits, values
from perdure.primitives.times import format_duration, parse_duration
from perdure.store import runs

PREFIX: Final = "/api/v1/namespaces/{namespace}"

Named = Annotated[str, Path(pattern=identifiers.PATTERN)]
Limit = Annotated[int, Query(ge=1, le=1_000, description="The most items to return. There may be fewer.")]
Cursor = Annotated[int | None, Query(ge=0, lt=2**62, description="The `next` of the page before.")]

_BEARER: Final = HTTPBearer(auto_error=False, description="A Kubernetes token.")
_OWN_HEADER: Final = APIKeyHeader(
    name="X-Perdure-Token", auto_error=False, description="The same, for the API server's proxy, which drops a bearer."
)


class RequestBody(Record):
    # Built late, it would escape the filter with which FastAPI silences a warning of pydantic's.
    model_config = ConfigDict(extra="forbid", defer_build=False)

    @model_validator(mode="before")
    @classmethod
    def _refuse_lone_surrogates(cls, body: object) -> object:
        """pydantic cannot report an error whose message quotes one."""
        try:
            json.dumps(body, ensure_ascii=False, default=str).encode()
        except UnicodeEncodeError:
            raise ValueError(values.NOT_UNICODE) from None
        except RecursionError:
            raise ValueError("is nested too deeply") from None
        return body


@dataclass(frozen=True, slots=True)
class Backend:
    engine: Engine
    authenticator: Authenticator
    catalog: Catalog


async def _backend(request: Request) -> Backend:
    backend: Backend = request.app.state.backend
    return backend


BackendDep = Annotated[Backend, Depends(_backend)]


async def _token(
    own: Annotated[str | None, Depends(_OWN_HEADER)],
    bearer: Annotated[HTTPAuthorizationCredentials | None, Depends(_BEARER)],
) -> str | None:
    return own or (bearer.credentials if bearer else None)


Token = Annotated[str | None, Depends(_token)]


def allowed(access: Access, *, takes_bytes: bool = False) -> Callable[..., Awaitable[Tenant]]:
    async def check(request: Request, backend: BackendDep, namespace: Named, token: Token) -> Tenant:
        tenant = await backend.authenticator.user(token, namespace, access)
        strictness.check_query(request)
        if not takes_bytes:
            await strictness.check_body(request)
        return tenant

    return check


Reader = Annotated[Tenant, Depends(allowed(Access("get")))]
Creator = Annotated[Tenant, Depends(allowed(Access("create")))]
Patcher = Annotated[Tenant, Depends(allowed(Access("patch")))]


async def _caller(backend: BackendDep, token: Token) -> Caller:
    return await backend.authenticator.caller(token)


Actor = Annotated[Caller, Depends(_caller)]


def _read_wait(text: str) -> float:
    if (seconds := parse_duration(text)) > limits.WAIT_SECONDS:
        raise ValueError(f"may be at most {format_duration(limits.WAIT_SECONDS)}. To wait longer, ask again")
    return seconds


Wait = Annotated[
    float | None,
    BeforeValidator(_read_wait),
    WithJsonSchema({"type": "string"}),
    Query(description="A duration such as `30s`. The answer comes when the run has ended, or else after that long."),
]


async def find_run(backend: BackendDep, tenant: Reader, run: Named) -> str:
    uid = await runs.resolve(backend.engine.db, tenant.uid, run)
    # A Run that waits or was refused is newer than any journal under its name.
    if uid != run and (why := await backend.catalog.why_unaccepted(tenant, run)):
        raise ConflictError(f'run "{run}" has no journal: {why}')
    if uid:
        return uid
    raise NotFoundError(f'there is no run "{run}" in namespace "{tenant.name}"')


RunUid = Annotated[str, Depends(find_run)]

"""The filters that the lists of runs and of dead letters share, and the namespaces in which they search."""

import asyncio
from dataclasses import fields, replace
from datetime import UTC, datetime, tzinfo
from typing import Annotated, Final

from fastapi import Depends, Path, Query, Request
from pydantic import BeforeValidator, StringConstraints

from perdure.api import strictness
from perdure.api.access import Backend, BackendDep, Token, allowed
from perdure.api.ports import Access
from perdure.core.model.statuses import LetterStatus, RunPhase
from perdure.core.search import EVERY_NAMESPACE, LetterSearch, Search, read_params, read_selector
from perdure.engine.errors import ForbiddenError, NotFoundError
from perdure.engine.ports import Tenant
from perdure.primitives import identifiers
from perdure.primitives.times import parse_time
from perdure.primitives.values import BadValueError
from perdure.store import runs

Text = Annotated[str, StringConstraints(pattern=r"^[^\x00]*$", max_length=10_000)]
Upper = BeforeValidator(lambda text: text.strip().upper())

_CHECKS_AT_ONCE: Final = 8
_TIME: Final = "A time such as `2030-01-31T22:00Z`, a whole day, or a duration that counts back from now."


async def readable_tenants(backend: Backend, token: str | None) -> list[Tenant]:
    """The namespaces that have runs, of those that the caller may read. By name."""
    await backend.authenticator.caller(token)
    known, turns = await runs.namespaces(backend.engine.db), asyncio.Semaphore(_CHECKS_AT_ONCE)

    async def if_readable(namespace: str) -> Tenant | None:
        try:
            async with turns:
                return await backend.authenticator.user(token, namespace, Access("get"))
        except (ForbiddenError, NotFoundError):
            return None

    tenants = await asyncio.gather(*map(if_readable, sorted(set(known.values()))))
    return [tenant for tenant in tenants if tenant and tenant.uid in known]


async def _scope(
    request: Request,
    backend: BackendDep,
    token: Token,
    namespace: Annotated[
        str, Path(pattern=f"^-$|{identifiers.PATTERN}", description="`-` stands for all that the caller may read.")
    ],
) -> list[str]:
    if namespace != EVERY_NAMESPACE:
        return [(await allowed(Access("get"))(request, backend, namespace, token)).uid]
    tenants = await readable_tenants(backend, token)
    strictness.check_query(request)
    await strictness.check_body(request)
    return [tenant.uid for tenant in tenants]


NamespaceUids = Annotated[list[str], Depends(_scope)]


def read_time(field: str, text: str, now: datetime, zone: tzinfo = UTC, *, is_an_end: bool = False) -> datetime:
    try:
        return parse_time(text, now, zone, is_an_end=is_an_end)
    except ValueError as error:
        raise BadValueError(f'{field} "{text[:80]}" {error}') from None


async def _search(
    backend: BackendDep,
    ids: Annotated[list[Text], Query(alias="id", default_factory=list, max_length=1_000, description="Only these.")],
    phase: Annotated[list[Annotated[RunPhase, Upper]], Query(default_factory=list, description="Any of these.")],
    label: Annotated[list[Text], Query(default_factory=list, description="A selector, as for `kubectl get -l`.")],
    param: Annotated[list[Text], Query(default_factory=list, description="`NAME=VALUE`.")],
    name: Annotated[Text, Query(description="A part of the run's name.")] = "",
    workflow: Text = "",
    since: Annotated[Text, Query(description=_TIME)] = "",
    until: Annotated[Text, Query(description=_TIME)] = "",
    attention: Annotated[bool, Query(description="Only runs that need it.")] = False,
) -> Search:
    db = backend.engine.db
    start = read_time("since", since, await runs.now(db)) if since else None
    end = read_time("until", until, await runs.now(db), is_an_end=True) if until else None
    if start and end and start > end:
        raise BadValueError(f'since "{since}" is later than until "{until}", so nothing could match')
    return Search(
        ids=ids,
        # Names have no capitals, and a phone types one unasked.
        name=name.strip().lower(),
        workflow=workflow.strip().lower() or None,
        phases=phase,
        labels=[each for selector in label for each in read_selector(selector)],
        params=read_params(param),
        since=start,
        until=end,
        needs_attention=attention,
    )


RunFilters = Annotated[Search, Depends(_search)]


async def _pending_search(
    search: RunFilters, cause: Text = "", run: Annotated[Text, Query(description="The UID of a run.")] = ""
) -> LetterSearch:
    shared = {field.name: getattr(search, field.name) for field in fields(search)}
    return LetterSearch(**shared, cause=cause.strip().lower() or None, run_uid=run or None)


PendingFilters = Annotated[LetterSearch, Depends(_pending_search)]


async def _letter_search(
    search: PendingFilters,
    status: Annotated[LetterStatus | None, Upper] = None,
    below: Annotated[Text, Query(description="Only the pending ones in the child of the letter with this ID.")] = "",
) -> LetterSearch:
    return replace(search, status=LetterStatus.PENDING if below else status, below=below or None)


LetterFilters = Annotated[LetterSearch, Depends(_letter_search)]

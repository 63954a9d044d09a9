"""The form that searches runs and failed jobs. Its fields are in a page's address, under the names that the API has."""

import re
from collections.abc import Awaitable
from dataclasses import dataclass
from typing import Annotated, Final, TypeVar
from urllib.parse import urlencode

from fastapi import Depends, HTTPException

from perdure.client.api import Filters
from perdure.core.search import EVERY_NAMESPACE
from perdure.primitives import identifiers
from perdure.web.pages import Requested

_Found = TypeVar("_Found")

_FIELDS: Final = (
    "name",
    "workflow",
    "phase",
    "label",
    "param",
    "since",
    "until",
    "attention",
    "cause",
    "run",
    "below",
    "status",
)


@dataclass
class SearchForm:
    typed: list[tuple[str, str]]
    elsewhere: str | None = None
    """The address of this search in another namespace, if the form names one."""
    error: str | None = None

    def get(self, field: str) -> list[str]:
        return [text for name, text in self.typed if name == field]

    def filters(self, *, but: str = "") -> Filters:
        return {name: self.get(name) for name, _ in self.typed if name != but}

    def query(self, **changes: str) -> str:
        return urlencode([*(each for each in self.typed if each[0] not in changes), *changes.items()])

    async def answer(self, request: Awaitable[_Found]) -> _Found | None:
        """None if a filter is not understood. The form then says why, and keeps what was typed."""
        try:
            return await request
        except HTTPException as refusal:
            if refusal.status_code != 422:
                raise
            self.error = refusal.detail
            return None


async def _search_form(page_request: Requested) -> SearchForm:
    url, given = page_request.request.url, page_request.request.query_params
    form = SearchForm([(name, text) for name, text in given.multi_items() if name in _FIELDS and text.strip()])
    namespace = given.get("in", "").strip().lower() or EVERY_NAMESPACE
    if "in" in given and (namespace == EVERY_NAMESPACE or re.fullmatch(identifiers.PATTERN, namespace)):
        form.elsewhere = (
            f"{page_request.root}/ns/{namespace}/{url.path.rpartition('/')[2]}?{form.query()}".removesuffix("?")
        )
    elif "in" in given:
        form.error = f'"{namespace}" cannot be the name of a namespace'
    return form


Searched = Annotated[SearchForm, Depends(_search_form)]

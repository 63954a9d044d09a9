"""A command's way to the user API, which is the same whether a cluster or this process serves it."""

import contextlib
import re
from collections.abc import AsyncIterator
from typing import TYPE_CHECKING, Final
from urllib.parse import urlsplit

import httpx

from perdure.cli.errors import BadInputError, CommandError
from perdure.cli.target import Target
from perdure.client import api
from perdure.core.search import EVERY_NAMESPACE
from perdure.core.views import RunDetail, RunView
from perdure.primitives import identifiers

if TYPE_CHECKING:
    from perdure.app.local_catalog import LocalCatalog

_BAD_INPUT: Final = (404, 413, 422)
_NO_ANSWER: Final = (502, 503)


class UnavailableError(CommandError):
    """No answer came, and asking again may bring one."""


def named(kind: str, name: str) -> str:
    if not re.fullmatch(identifiers.PATTERN, name):
        raise BadInputError(f'"{name}" cannot be the name of a {kind}: use lower-case letters, digits, - and .')
    return name


def _refusal(status: int, reason: str) -> CommandError:
    kind = UnavailableError if status in _NO_ANSWER else BadInputError if status in _BAD_INPUT else CommandError
    return kind(reason)


class Api(api.Api):
    def __init__(self, http: httpx.AsyncClient, namespace: str, catalog: "LocalCatalog | None" = None) -> None:
        self.namespace = namespace if namespace == EVERY_NAMESPACE else named("namespace", namespace)
        self.catalog = catalog
        """On a laptop, what drives the runs that are started through this."""
        super().__init__(http, namespace, _refusal)

    @property
    def where(self) -> str:
        return "in any namespace" if self.namespace == EVERY_NAMESPACE else f'in namespace "{self.namespace}"'

    async def run(self, run: str) -> RunDetail:
        """Follow-up requests use the UID in here, since the name may come to mean a newer run."""
        return await self.get(RunDetail, f"runs/{run_named(run)}")

    async def summary(self, run: str) -> RunView:
        """Without the parameters and the output, so it suits a poll."""
        return await self.get(RunView, f"runs/{run_named(run)}", brief=True)


def run_named(run: str) -> str:
    """`run` may be as `kubectl get -o name` prints it."""
    return named("run", run.rpartition("/")[2])


@contextlib.asynccontextmanager
async def connect(target: Target, *, reads_workflows: bool = False) -> AsyncIterator[Api]:
    """With `reads_workflows`, a local API finds Workflows in the files of earlier runs, and can start runs."""
    if target.is_local:
        from perdure.app.local import open_local
        from perdure.app.local_catalog import LocalCatalog

        async with open_local() as local, LocalCatalog(local) as catalog:
            yield Api(
                local.client_with(catalog) if reads_workflows else local.http, target.namespace or "default", catalog
            )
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

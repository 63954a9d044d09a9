"""The names that a shell offers for a run or a Workflow."""

import contextlib
from collections.abc import Mapping
from typing import Any, Final

import typer

_PATIENCE_SECONDS: Final = 5


def run_names(ctx: typer.Context, incomplete: str) -> list[str]:
    return _names(ctx, incomplete, "runs", {"name": incomplete, "limit": 200})


def workflow_names(ctx: typer.Context, incomplete: str) -> list[str]:
    return _names(ctx, incomplete, "workflows", {"limit": 1_000})


def _names(ctx: typer.Context, begun: str, path: str, query: Mapping[str, str | int]) -> list[str]:
    import asyncio

    from perdure.cli.client import connect
    from perdure.cli.errors import CommandError
    from perdure.cli.target import Target
    from perdure.core.views import Page

    # An option may have come before the command.
    given = {
        name: value
        for each in (ctx.find_root(), ctx.parent or ctx, ctx)
        for name, value in each.params.items()
        if value
    }
    target = Target(given.get("namespace"), given.get("context"), given.get("server"), given.get("is_local", False))

    async def fetch() -> list[dict[str, Any]]:
        async with (
            asyncio.timeout(None if target.is_local else _PATIENCE_SECONDS),
            connect(target, reads_workflows=True) as api,
        ):
            return (await api.get(Page[dict[str, Any]], path, **query)).items

    # A message would land in the middle of what is being typed.
    with contextlib.suppress(CommandError, OSError):
        return [*dict.fromkeys(item["name"] for item in asyncio.run(fetch()) if item["name"].startswith(begun))]
    return []

"""`perdure backfill`."""

import asyncio
import sys
from collections.abc import Iterator, Sequence

from perdure.cli import follow, parameters, screen, tables, terminal
from perdure.cli.client import Api, connect, named
from perdure.cli.errors import CommandError
from perdure.cli.options import Format
from perdure.cli.target import Target
from perdure.client.backfill import Backfill, have_succeeded, is_under_way, local_time, tally
from perdure.core.formatting import counted
from perdure.core.model.statuses import ENDED, RunPhase
from perdure.core.views import Page, Tick, WorkflowView


async def backfill(
    target: Target, wanted: Backfill, params: list[str], output: Format, *, is_dry: bool, is_confirmed: bool
) -> None:
    async with connect(target, reads_workflows=True) as api:
        declared = (await api.get(WorkflowView, f"workflows/{named('workflow', wanted.workflow)}")).params
        if not (ticks := await wanted.ticks(api)):
            raise CommandError(f'Workflow "{wanted.workflow}" has had no tick from {wanted.start} to {wanted.end}')
        if not is_dry:
            wanted.params = await parameters.read_some(api, params, declared)
            await _confirm(wanted, ticks, is_confirmed=is_confirmed)
            ticks = await _see_through(api, wanted, ticks)
    if is_dry or output is Format.json:
        rows = ((local_time(tick), "set aside" if tick.is_set_aside else tick.phase, tick.run) for tick in ticks)
        tables.listing(Page(items=ticks), ("TICK", "PHASE", "RUN"), rows, "ticks", output)
    summary = f"{counted(len(ticks), 'tick')}: {tally(ticks)}"
    if not (is_dry or have_succeeded(ticks)):
        raise CommandError(". ".join([summary, *_remedies(ticks)]))
    terminal.note(summary)


def _remedies(ticks: Sequence[Tick]) -> Iterator[str]:
    if failed := [tick.run for tick in ticks if tick.run and tick.phase in ENDED - {RunPhase.SUCCEEDED}]:
        yield f"To go on with those that have ended: perdure resume {' '.join(failed)}"
    if set_aside := [f"{tick.run} ({local_time(tick)})" for tick in ticks if tick.is_set_aside]:
        yield f"Check what {', '.join(set_aside)} had done before the restore. --redo runs a tick again"


async def _confirm(wanted: Backfill, ticks: Sequence[Tick], *, is_confirmed: bool) -> None:
    terminal.note(f"{counted(len(ticks), 'tick')} from {local_time(ticks[0])} to {local_time(ticks[-1])}")
    if (missing := sum(tick.run is None for tick in ticks)) < len(ticks):
        terminal.note(f"{len(ticks) - missing:,} have a run, and get no other. To run them again, add --redo NAME")
    question = f"Start {counted(missing, 'run')}, {wanted.parallelism} at a time?"
    if missing and sys.stdin.isatty() and not (is_confirmed or await terminal.confirm(question)):
        raise CommandError("nothing was started")


async def _see_through(api: Api, wanted: Backfill, ticks: list[Tick]) -> list[Tick]:
    told: set[str] = set()

    async def refresh() -> bool | None:
        ticks[:] = await wanted.advance(api)
        for tick in (news := [tick for tick in ticks if tick.phase in ENDED and tick.id not in told]):
            terminal.note(f"{local_time(tick)}  {tick.phase}  {tick.run}")
            told.add(tick.id)
            bar.advance()
        return None if wanted.is_over(ticks) else bool(news)

    for tick in filter(is_under_way, ticks):
        if api.catalog and tick.run_uid:
            await api.catalog.continue_run(tick.run_uid)
    try:
        with screen.Bar(len(ticks), "ended") as bar:
            await follow.poll(refresh)
    except asyncio.CancelledError:
        terminal.note("interrupted, so no further run is started. To go on, give the same command again")
        raise
    return ticks

"""`perdure runs` and `perdure workers`."""

from typing import Final

from perdure.cli import tables
from perdure.cli.client import connect
from perdure.cli.filters import filters_of, is_given, scope_of
from perdure.cli.options import Format, SearchOptions
from perdure.cli.target import Target
from perdure.cli.terminal import age, minute, one_line, span
from perdure.client.api import Filters
from perdure.core.views import ListedRun, Page, RunView, WorkerView

_PARAMS_CHARACTERS: Final = 60


async def runs(target: Target, search: SearchOptions, paging: Filters, output: Format) -> None:
    async with connect(scope_of(target, search)) as api:
        page = await api.get(Page[ListedRun], "runs", **filters_of(search), **paging)
    rows = (
        (
            *(run.namespace, run.name, run.workflow, run.phase, _progress(run)),
            *(minute(run.created_at), span(run.created_at, run.finished_at)),
            *(one_line(" ".join(run.assignments), _PARAMS_CHARACTERS), run.message),
        )
        for run in page.items
    )
    header = ("NAMESPACE", "NAME", "WORKFLOW", "PHASE", "TASKS", "CREATED", "DURATION", "PARAMS", "MESSAGE")
    first = not search.all_namespaces
    tables.listing(
        page, header[first:], (row[first:] for row in rows), f"{'such ' * is_given(search)}runs {api.where}", output
    )


async def workers(target: Target, query: Filters, output: Format) -> None:
    async with connect(target) as api:
        page = await api.get(Page[WorkerView], "workers", **query)
    rows = (
        (each.name, each.status, each.pool, each.node, f"{age(each.last_heartbeat)} ago", _leases(each))
        for each in page.items
    )
    header = ("NAME", "STATUS", "POOL", "NODE", "HEARTBEAT", "LEASES")
    tables.listing(page, header, rows, f"workers {api.where}", output)


def _progress(run: RunView) -> str:
    return f"{run.finished_tasks}/{run.all_tasks}"


def _leases(worker: WorkerView) -> str:
    leases = (*(("", each) for each in worker.leases), *(("lost ", each) for each in worker.lost_leases))
    return ", ".join(f"{fate}{lease.run}/{lease.task}#{lease.attempt}" for fate, lease in leases)

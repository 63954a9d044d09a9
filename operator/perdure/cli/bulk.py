"""A command that acts on many: it shows what it will touch, asks once, shows its progress and reports each failure."""

import sys
from collections import Counter
from collections.abc import Awaitable, Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Final

from perdure.cli import filters, follow, terminal
from perdure.cli.client import Api, connect
from perdure.cli.errors import BadInputError, CommandError
from perdure.cli.options import Format, SearchOptions
from perdure.cli.target import Target
from perdure.client import bulk
from perdure.client.api import Filters
from perdure.client.bulk import BulkAction, Result, Selection
from perdure.core.formatting import counted
from perdure.core.model.statuses import UNDER_WAY, RunPhase
from perdure.core.views import DeadLetterView, Page, RunView
from perdure.primitives import limits
from perdure.primitives.values import Json

Options = Callable[[Api, str], Awaitable[Mapping[str, Json]]]
"""The body of each resume, given one of the runs."""

_MAX_LISTED: Final = 50


@dataclass(frozen=True, slots=True)
class Request:
    action: BulkAction
    names: Sequence[str]
    search: SearchOptions
    is_confirmed: bool
    wait: bool = False
    options: Options | None = None


def is_for_one(names: Sequence[str], search: SearchOptions, what: str) -> bool:
    if bool(names) == filters.is_given(search):
        raise BadInputError(f"give either {what}, or filters such as --workflow, --since or -l")
    return len(names) == 1


async def act_on_many(target: Target, request: Request, output: Format) -> None:
    action, wanted = request.action, filters.filters_of(request.search)
    async with connect(filters.scope_of(target, request.search), reads_workflows=True) as api:
        wanted = await _named(api, request) if request.names else wanted
        selection = await bulk.select(api, action, wanted)
        results = await _confirm_and_do(api, request, selection) if selection.targets else []
        ended = await _ends_of(api, results) if request.wait or target.is_local else []
        ended += await _continue_interrupted(api, action, wanted) if request.options else []
    results += selection.untouched
    if output is Format.json:
        terminal.emit([each.target.model_dump() | each.model_dump(exclude={"target"}) for each in results])
    _report(action, results, ended, selection)


async def _named(api: Api, request: Request) -> Filters:
    if request.action.is_on_letters:
        return {"id": [(await api.get(DeadLetterView, f"dead-letters/{each}")).id for each in request.names]}
    return {"id": [(await api.summary(name)).uid for name in request.names]}


async def _confirm_and_do(api: Api, request: Request, selection: Selection) -> list[Result]:
    from perdure.cli import screen

    action, targets, results = request.action, selection.targets, []
    options = await request.options(_for(api, targets[0]), targets[0].run_uid) if request.options else {}
    for each in targets[:_MAX_LISTED]:
        terminal.note(f"  {_name_of(each)}  {terminal.one_line(each.about)}")
    if rest := targets[_MAX_LISTED:]:
        lister = "dead-letters list" if action.is_on_letters else "runs"
        terminal.note(f"  and {bulk.total(rest):,} more. `perdure {lister}` with the same filters lists all that match")
    if selection.is_cut:
        terminal.note(f"More match than the limit of {limits.BULK_ITEMS:,} at once. These are the newest.")
    for left in selection.untouched[:_MAX_LISTED]:
        terminal.note(f"  not {_name_of(left.target)}: {left.problem}")
    if others := selection.untouched[_MAX_LISTED:]:
        terminal.note(f"  nor {len(others):,} more, which are named at the end")
    terminal.note(bulk.CONSEQUENCES[action])
    if not (request.is_confirmed or await terminal.confirm(f"{action.title()} {selection.summary(action)}?")):
        hint = "" if sys.stdin.isatty() else ". To go on unasked, add --yes"
        raise CommandError(f"nothing was {bulk.PAST_TENSES[action]}{hint}")

    async def work(target: bulk.BulkItem) -> None:
        results.append(result := await bulk.carry_out(api, action, target, options))
        if api.catalog and action is BulkAction.CANCEL and not result.problem:
            await api.catalog.continue_run(target.run_uid)
        # This command drives them, so few must be left half done if it is interrupted.
        if api.catalog:
            await _ends_of(api, [result])
        bar.advance(target.count)

    with screen.Bar(bulk.total(targets), bulk.PAST_TENSES[action]) as bar:
        await bulk.work_off(iter(targets), work)
    return results


async def _continue_interrupted(api: Api, action: BulkAction, wanted: Filters) -> list[RunView]:
    """On a laptop, the runs that this same command had started when it was interrupted have nobody to drive them."""
    if api.catalog is None:
        return []
    continued = []
    async for run in api.all(Page[RunView], "runs", phase=UNDER_WAY):
        its = Api(api.http, run.namespace)
        if run.resumes and await _matches(its, action, wanted, [run.resumes, run.uid]):
            terminal.note(f'continuing run "{run.name}"')
            await api.catalog.continue_run(run.uid)
            continued.append((its, run.uid))
    return [await _end_of(*each) for each in continued]


async def _matches(api: Api, action: BulkAction, wanted: Filters, uids: list[str]) -> bool:
    """Whether one of these runs does, or a dead letter of the first."""
    if action.is_on_letters:
        return bool((await api.get(Page[DeadLetterView], "dead-letters", **wanted, run=uids[0])).items)
    found = await api.get(Page[RunView], "runs", **{"id": uids, **wanted})
    return any(each.uid in uids for each in found.items)


async def _ends_of(api: Api, results: Sequence[Result]) -> list[RunView]:
    return [await _end_of(_for(api, each.target), uid) for each in results for uid in each.new_runs]


async def _end_of(api: Api, uid: str) -> RunView:
    async def refresh() -> bool | None:
        return None if (await api.summary(uid)).has_stopped else False

    await follow.poll(refresh)
    return await api.summary(uid)


def _report(action: BulkAction, results: Sequence[Result], ended: Sequence[RunView], selection: Selection) -> None:
    failures, past = [each for each in results if each.problem], bulk.PAST_TENSES[action]
    for each in failures:
        letters = "".join(f" {letter}" for letter in each.target.letters)
        terminal.note(f"not {past}: {_name_of(each.target)}{letters}: {each.problem}")
    for run in (run for run in ended if run.phase is not RunPhase.SUCCEEDED):
        terminal.note(run.why_it_never_ends or f'run "{run.name}" {run.phase}: {terminal.one_line(run.error)}')
    done, undone = (bulk.total([each.target for each in results if bool(each.problem) == bad]) for bad in (False, True))
    told = [f"{past} {counted(done, action.noun)}"]
    endings = Counter(run.phase.lower() if run.finished_at else "set aside" for run in ended)
    told += [f"{count:,} of the new runs {ending}" for ending, count in endings.items()]
    told += [f"{selection.passed_over:,} more matched and had no need of it"] * bool(selection.passed_over)
    terminal.note("; ".join(told))
    if selection.is_cut:
        raise CommandError(f"more match than the limit of {limits.BULK_ITEMS:,}. Give the command again for the rest")
    if failures or any(run.phase is not RunPhase.SUCCEEDED for run in ended):
        raise CommandError(f"{counted(undone, action.noun)} could not be {past}" if failures else "")


def _for(api: Api, target: bulk.BulkItem) -> Api:
    return Api(api.http, target.namespace)


def _name_of(target: bulk.BulkItem) -> str:
    return f"{target.namespace}/{target.run}"

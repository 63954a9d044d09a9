"""`perdure resume` and `perdure dead-letters retry`: ask about what is undecided, say what will happen, and do it."""

import re
import sys
from collections.abc import Collection
from dataclasses import dataclass
from typing import Final

from perdure.cli import bulk, follow, parameters, terminal
from perdure.cli.client import Api, connect
from perdure.cli.errors import BadInputError, CommandError
from perdure.cli.options import Format, Repairs, SearchOptions
from perdure.cli.target import Target
from perdure.client.bulk import BulkAction
from perdure.core.model.names import step_path
from perdure.core.model.plan import Plan
from perdure.core.model.statuses import Stage
from perdure.core.views import (
    Action,
    Consequence,
    DeadLetterView,
    EventView,
    OpenDecision,
    Page,
    ResumePreview,
    RunDetail,
    WorkflowView,
)
from perdure.expressions.templates import paths_read
from perdure.primitives import values
from perdure.primitives.files import as_file
from perdure.primitives.values import BadValueError, Json
from perdure.spec.resources.run import Resume, RunSpec

_NAMED_SKIP: Final = re.compile(r"([\w./\[\]-]+)=(.*)", re.DOTALL)
_MEANINGS: Final = {"skip": "it did happen", "rerun": "do it again", "keep": "its result still stands"}
_ACTION_PHRASES: Final[dict[Action, str]] = {
    "retry": "will run again",
    "rerun": "will be done anew, with fresh effects and idempotency keys",
    "skip": "will count as done",
    "finally": "in finally will run once more",
    "new": "will run for the first time",
}


@dataclass(frozen=True, slots=True)
class Flags:
    repairs: Repairs
    is_confirmed: bool
    wait: bool


async def resume_runs(target: Target, runs: list[str], search: SearchOptions, flags: Flags, output: Format) -> None:
    if bulk.is_for_one(runs, search, "a run"):
        await resume(target, runs[0], flags, output)
    else:
        await bulk.act_on_many(target, for_many(BulkAction.RESUME, runs, search, flags), output)


def for_many(action: BulkAction, names: list[str], search: SearchOptions, flags: Flags) -> bulk.Request:
    if (repairs := flags.repairs).skip or repairs.rerun:
        raise BadInputError("--skip and --rerun may decide a task that is in doubt, so they are for one run at a time")

    async def options(api: Api, uid: str) -> dict[str, Json]:
        params = await _read_params(api, await api.run(uid), repairs)
        return {"keep": repairs.keep or [], "latest": repairs.latest, "params": params}

    return bulk.Request(action, names, search, flags.is_confirmed, flags.wait, options)


async def resume(target: Target, run: str, flags: Flags, output: Format, letter: DeadLetterView | None = None) -> None:
    async with connect(target, reads_workflows=True) as api:
        old = await api.run(run)
        if not (interrupted := target.is_local and await _interrupted(api, old, flags, letter)):
            options = await _decide(api, old, flags, letter)
        if not target.is_local:
            created = RunDetail.model_validate(await api.post(f"runs/{old.uid}/resume", options))
            await follow.report_created(api, created, flags.wait, output)
            return
    from perdure.cli.commands.run import continue_run, resume

    if interrupted:
        await continue_run(interrupted, output)
    else:
        given = options.pop("params")
        fields = {name: value for name, value in options.items() if value}
        await resume(old, RunSpec(resume=Resume.model_validate({"run": old.uid} | fields), params=given), output)


async def _interrupted(api: Api, old: RunDetail, flags: Flags, letter: DeadLetterView | None) -> RunDetail | None:
    """The run that this same command began earlier, or the one that it names, if that has not ended."""
    if old.finished_at is None:
        is_plain = not letter and flags.repairs == Repairs()
        return old if is_plain else None
    later = letter.requeued_as if letter else old.resumed_by
    found = await api.run(later) if later else None
    return found if found and found.finished_at is None else None


async def _decide(api: Api, old: RunDetail, flags: Flags, letter: DeadLetterView | None) -> dict[str, Json]:
    """The body of the request, once nothing is undecided and the person agrees."""
    repairs = flags.repairs
    options: dict[str, Json] = {
        "skip": [_read_skip(text, letter) for text in repairs.skip or ()],
        "rerun": [*(repairs.rerun or ())],
        "keep": [*(repairs.keep or ())],
        "latest": repairs.latest,
        "params": await _read_params(api, old, repairs),
        "deadLetter": letter and letter.id,
    }
    if old.workflow and not repairs.latest:
        terminal.note("note: this takes the Workflow as it was for that run. --latest takes it as it is now")
    while (
        preview := ResumePreview.model_validate(await api.post(f"runs/{old.uid}/resume-preview", options))
    ).undecided:
        # One at a time, since a rerun also decides what depends on it.
        if flags.is_confirmed or not await _ask(preview.undecided[0], options):
            raise CommandError(_refusal(preview))
    _announce(preview)
    for name in await _files_read_again(api, old, preview, options["params"]):
        terminal.note(f'note: "{name}" is the file that was uploaded then. -p {name}=PATH uploads it as it is now')
    if not (flags.is_confirmed or await terminal.confirm("Retry?" if letter else "Resume?")):
        hint = "" if sys.stdin.isatty() else ". To go on unasked, add --yes"
        raise CommandError(f"nothing was {'retried' if letter else 'resumed'}{hint}")
    return options


async def _files_read_again(api: Api, old: RunDetail, preview: ResumePreview, given: Collection[str]) -> list[str]:
    """The parameters that stay, of those files that a failed task has read."""
    if not (kept := [name for name, value in old.params.items() if as_file(value) and name not in given]):
        return []
    failed = [step_path(each.task) for each in preview.consequences if each.action == "retry"]
    steps = (await _plan_of(api, old)).steps.items()
    around = [step.templates for path, step in steps if any(f"{task}.".startswith(f"{path}.") for task in failed)]
    read = {path[:2] for path in paths_read(around)}
    return [name for name in kept if ("params", name) in read]


async def _plan_of(api: Api, run: RunDetail) -> Plan:
    [created] = (await api.get(Page[EventView], f"runs/{run.uid}/journal", limit=1)).items
    return Plan.model_validate(created.data["plan"])


def _read_skip(text: str, letter: DeadLetterView | None) -> dict[str, Json]:
    """`TASK=JSON`. What is given alone is the output for a dead letter's own task, and otherwise a task."""
    named = _NAMED_SKIP.fullmatch(text)
    task, typed = named.groups() if named else (letter.task, text) if letter else (text, "null")
    return {"task": task, "output": parameters.read_json("the output in --skip", typed)}


async def _read_params(api: Api, old: RunDetail, repairs: Repairs) -> dict[str, Json]:
    if not repairs.params:
        return {}
    if repairs.latest and old.workflow:
        declared = (await api.get(WorkflowView, f"workflows/{old.workflow}")).params
    else:
        declared = (await _plan_of(api, old)).params
    return await parameters.read_some(api, repairs.params, declared)


async def _ask(question: OpenDecision, options: dict[str, Json]) -> bool:
    """Add the person's answer to the options. False if no answer comes."""
    terminal.note(_stated(question))
    offered = ", or ".join(f"{verb} ({_MEANINGS[verb]})" for verb in question.choices)
    while (verb := await terminal.ask(f"  Type {offered}:")) not in question.choices:
        if verb is None:
            return False
    if verb != "skip":
        options[verb].append(question.task)
        return True
    while (typed := await terminal.ask("  Its output, as JSON [null]:")) is not None:
        try:
            options["skip"].append({"task": question.task, "output": values.parse(typed or "null")})
        except BadValueError as error:
            terminal.note(f"  The output {error}")
        else:
            return True
    return False


def _refusal(preview: ResumePreview) -> str:
    lines = [f'run "{preview.run}" cannot be resumed until these tasks are decided:']
    for each in preview.undecided:
        flags = (f"--{verb} '{each.task}{'=JSON' * (verb == 'skip')}' ({_MEANINGS[verb]})" for verb in each.choices)
        lines += f"  {_stated(each)}", f"    Add {', or '.join(flags)}"
    more = preview.undecided_count - len(preview.undecided)
    return "\n".join(lines + [f"  and {more:,} more"] * (more > 0))


def _announce(preview: ResumePreview) -> None:
    if preview.finishes:
        what = "undos" if preview.finishes is Stage.UNDO else "finally steps"
        terminal.note(f'A new run will finish the {what} of run "{preview.run}", and end as its other steps did.')
    else:
        terminal.note(f'A new run will go on from run "{preview.run}", and inherit the steps that succeeded there.')
    for each in preview.consequences:
        why = f" ({terminal.one_line(each.why)})" if each.action in ("retry", "rerun") else ""
        terminal.note(f"  {_subject(each)} {_ACTION_PHRASES[each.action]}{why}")
    for gap in preview.gaps:
        terminal.note(f"warning: {gap}")


def _stated(question: OpenDecision) -> str:
    state = "in doubt" if question.kind == "doubt" else "stale"
    return f"{_subject(question)} is {state}: {terminal.one_line(question.why, terminal.LONGEST_MESSAGE)}"


def _subject(item: Consequence | OpenDecision) -> str:
    return item.task + f" ({item.count:,} iterations)" * (item.count > 1)

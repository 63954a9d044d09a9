"""`perdure dead-letters`."""

import json
import textwrap

from perdure.cli import bulk, tables, terminal
from perdure.cli.client import connect
from perdure.cli.commands import resume
from perdure.cli.errors import BadInputError
from perdure.cli.filters import filters_of, scope_of
from perdure.cli.options import Format, LetterSearchOptions
from perdure.cli.target import Target
from perdure.client.api import Filters
from perdure.client.bulk import BulkAction
from perdure.core.model.events import OUTCOME_UNKNOWN
from perdure.core.model.statuses import LetterStatus
from perdure.core.views import CauseView, Count, DeadLetterDetail, DeadLetterView, DiscardedLetter, Page


async def list_letters(target: Target, search: LetterSearchOptions, paging: Filters, output: Format) -> None:
    async with connect(scope_of(target, search)) as api:
        page = await api.get(Page[DeadLetterView], "dead-letters", **filters_of(search), **paging)
    rows = (
        (
            each.namespace,
            each.id,
            each.status,
            each.run,
            each.task,
            each.attempts,
            terminal.minute(each.created_at),
            each.error,
        )
        for each in page.items
    )
    header, first = (
        ("NAMESPACE", "ID", "STATUS", "RUN", "TASK", "ATTEMPTS", "FAILED", "ERROR"),
        not search.all_namespaces,
    )
    tables.listing(page, header[first:], (row[first:] for row in rows), f"dead letters {api.where}", output)


async def causes(target: Target, search: LetterSearchOptions, paging: Filters, output: Format) -> None:
    async with connect(scope_of(target, search)) as api:
        page = await api.get(Page[CauseView], "dead-letters/causes", **filters_of(search), **paging)
    rows = (
        (
            each.cause,
            each.count,
            each.in_doubt,
            *map(terminal.minute, (each.first_at, each.last_at)),
            ",".join(each.steps),
            each.error,
        )
        for each in page.items
    )
    header = ("CAUSE", "PENDING", "IN DOUBT", "FIRST", "LAST", "STEPS", "ERROR")
    tables.listing(page, header, rows, f"pending dead letters {api.where}", output)


async def count(target: Target, search: LetterSearchOptions) -> None:
    async with connect(scope_of(target, search)) as api:
        terminal.emit((await api.get(Count, "dead-letters/count", **filters_of(search))).count)


async def show(target: Target, letter_id: str, output: Format) -> None:
    async with connect(target) as api:
        letter = await api.get(DeadLetterDetail, f"dead-letters/{_checked(letter_id)}")
    if output is Format.json:
        terminal.emit(letter.model_dump(mode="json"))
        return
    terminal.facts(
        {
            "ID": letter.id,
            "Status": f"{letter.status}" + (f', as run "{letter.requeued_as}"' if letter.requeued_as else ""),
            "Decided by": letter.actor,
            "Workflow": letter.workflow,
            "Run": f"{letter.run} ({letter.run_uid})",
            "Task": letter.task,
            "Parent's letter": letter.above,
            "Cause": letter.cause,
            "Attempts": str(letter.attempts),
            "Error": f"{letter.error} ({letter.reason})" if letter.reason != "Error" else letter.error,
            "Warning": letter.outcome_unknown and OUTCOME_UNKNOWN,
            "Next": letter.status is LetterStatus.PENDING and f"perdure dead-letters retry {letter.id}, or discard",
        }
    )
    setbacks = (
        f"{terminal.clock(each.time)}  {f'#{each.attempt}  ' * bool(each.attempt)}{each.error}"
        for each in letter.history
    )
    sections = {
        "History": "\n".join(setbacks),
        "Response" if "http" in (letter.payload or {}) else "Stack": letter.stack,
        "Payload": letter.payload and json.dumps(letter.payload, indent=2, ensure_ascii=False),
        "Reported after its lease had expired": letter.late_report and letter.late_report.model_dump_json(indent=2),
    }
    terminal.say(
        "\n".join(f"{title}:\n{textwrap.indent(text.rstrip(), '  ')}\n" for title, text in sections.items() if text)
    )


async def discard(
    target: Target, ids: list[str], search: LetterSearchOptions, output: Format, *, is_confirmed: bool
) -> None:
    if not bulk.is_for_one([*map(_checked, ids)], search, "an ID"):
        await bulk.act_on_many(target, bulk.Request(BulkAction.DISCARD, ids, search, is_confirmed), output)
        return
    async with connect(target) as api:
        letter = DiscardedLetter.model_validate(await api.post(f"dead-letters/{ids[0]}/discard"))
    if output is Format.json:
        terminal.emit(letter.model_dump(mode="json"))
    others = f", and with it those of its parent or child: {', '.join(letter.along_with)}" * bool(letter.along_with)
    terminal.note(f"discarded dead letter {letter.id}{others}")


async def retry(
    target: Target, ids: list[str], search: LetterSearchOptions, flags: resume.Flags, output: Format
) -> None:
    if not bulk.is_for_one([*map(_checked, ids)], search, "an ID"):
        await bulk.act_on_many(target, resume.for_many(BulkAction.RETRY, ids, search, flags), output)
        return
    async with connect(target) as api:
        letter = await api.get(DeadLetterDetail, f"dead-letters/{ids[0]}")
    if letter.above:
        terminal.note(f"note: this is for the child alone. To go on with its parent too, retry {letter.above} instead")
    await resume.resume(target, letter.run_uid, flags, output, letter)


def _checked(letter_id: str) -> str:
    if not (letter_id.isascii() and letter_id.isalnum()) or letter_id in ("count", "causes", "families"):
        raise BadInputError(f'"{letter_id}" is not the ID of a dead letter. `perdure dead-letters list` shows them')
    return letter_id

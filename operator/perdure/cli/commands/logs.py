"""`perdure logs`."""

import sys
from typing import Final

from perdure.cli import terminal
from perdure.cli.client import Api, connect
from perdure.cli.follow import poll
from perdure.cli.options import Format
from perdure.cli.target import Target
from perdure.client.logs import LogLines, containing
from perdure.core.model.events import ChildRequested
from perdure.core.views import DescribedEvent, LogChunk, Page

_CHILDREN: Final = 5


async def logs(
    target: Target, name: str, task: str | None, attempt: int | None, grep: str, follow: bool, output: Format
) -> None:
    """One task's log is printed as it was written. Otherwise each line says whose it is."""

    def write(chunk: LogChunk, line: str) -> None:
        if output is Format.json:
            terminal.emit(chunk.model_dump(mode="json") | {"text": f"{line}\n"}, indent=None)
        else:
            print(f"{chunk.task}#{chunk.attempt} | {line}", flush=True)

    lines = LogLines(containing(grep, write))
    last: LogChunk | None = None

    async def refresh() -> bool | None:
        nonlocal last
        before, is_over = last, not follow or (await api.summary(uid)).has_stopped
        cursor = last.id if last else None
        async for chunk in api.all(Page[LogChunk], f"runs/{uid}/logs", task=task, attempt=attempt, cursor=cursor):
            if output is Format.json and not grep:
                terminal.emit(chunk.model_dump(mode="json"), indent=None)
            elif task and not grep:
                _print_as_written(chunk, last)
            else:
                lines.add(chunk)
            last = chunk
        return None if is_over else last is not before

    async with connect(target) as api:
        uid = (run := await api.summary(name)).uid
        await (poll(refresh) if follow else refresh())
        lines.finish()
        await _point_to_children(api, uid, task)
        if follow and (why := (await api.summary(uid)).why_it_never_ends):
            terminal.note(f"note: {why}")
    if run.resumes and not (task and last):
        terminal.note(f"note: what it has inherited is in the log of the run before it: perdure logs {run.resumes}")


async def _point_to_children(api: Api, uid: str, task: str | None) -> None:
    found = await api.get(
        Page[DescribedEvent], f"runs/{uid}/events", task=task, type=ChildRequested.type, limit=_CHILDREN
    )
    for event in (event for event in reversed(found.items) if event.data):
        terminal.note(
            f"note: the child of {event.task} has a log of its own: perdure logs {(event.data or {})['name']}"
        )
    if found.next:
        terminal.note("note: so have its earlier children, which `perdure journal` names")


def _print_as_written(chunk: LogChunk, previous: LogChunk | None) -> None:
    is_new_attempt = chunk.attempt != (previous.attempt if previous else 1)
    if previous and not previous.text.endswith("\n") and (is_new_attempt or chunk.dropped):
        print(flush=True)
    if is_new_attempt:
        terminal.note(f"--- attempt {chunk.attempt}")
    sys.stdout.write(f"{chunk.gap_notice}\n{chunk.text}" if chunk.dropped else chunk.text)
    sys.stdout.flush()

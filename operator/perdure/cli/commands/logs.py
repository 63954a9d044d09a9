"""`perdure logs`."""

import sys

from perdure.cli import terminal
from perdure.cli.client import Api, connect
from perdure.cli.follow import poll
from perdure.cli.options import Format
from perdure.cli.target import Target
from perdure.client.logs import LogLines, containing
from perdure.core.model.events import TaskWaiting
from perdure.core.views import DescribedEvent, LogChunk, Page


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
        before, is_over = last, not follow or (await api.summary(uid)).finished_at is not None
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
        uid = (await api.summary(name)).uid
        await (poll(refresh) if follow else refresh())
        if task and not last:
            await _point_to_a_child(api, uid, task)
    lines.finish()


async def _point_to_a_child(api: Api, uid: str, task: str) -> None:
    for event in (await api.get(Page[DescribedEvent], f"runs/{uid}/events", task=task)).items:
        if event.type == TaskWaiting.type and (child := (event.data or {}).get("child")):
            terminal.note(f"note: this step has no log of its own. For its child's, run: perdure logs {child}")


def _print_as_written(chunk: LogChunk, previous: LogChunk | None) -> None:
    is_new_attempt = chunk.attempt != (previous.attempt if previous else 1)
    if previous and not previous.text.endswith("\n") and (is_new_attempt or chunk.dropped):
        print(flush=True)
    if is_new_attempt:
        terminal.note(f"--- attempt {chunk.attempt}")
    sys.stdout.write(f"{chunk.gap_notice}\n{chunk.text}" if chunk.dropped else chunk.text)
    sys.stdout.flush()

"""`perdure journal` and `perdure replay`."""

import json
from collections.abc import Iterable, Iterator
from pathlib import Path

from perdure.cli import terminal
from perdure.cli.client import connect
from perdure.cli.errors import BadInputError, CommandError
from perdure.cli.follow import sentence
from perdure.cli.options import Format
from perdure.cli.target import Target
from perdure.core.model import reducer
from perdure.core.model.entries import Entry, JournalError
from perdure.core.views import EventView, Page, ReplayReport
from perdure.store.upcast import read_entry


async def journal(target: Target, name: str, output: Format) -> None:
    async with connect(target) as api:
        async for event in api.all(Page[EventView], f"runs/{(await api.summary(name)).uid}/journal"):
            if output is Format.json:
                terminal.emit(event.model_dump(mode="json"), indent=None)
                continue
            subject = f"{event.task or ''}{f'#{event.attempt}' if event.attempt else ''}"
            told = terminal.one_line(sentence(event))
            terminal.say(f"{event.seq:>4}  {terminal.clock(event.time)}  {event.type:<20}  {subject:<14}  {told}")


async def replay(target: Target, name: str, output: Format) -> None:
    async with connect(target) as api:
        report = await api.get(ReplayReport, f"runs/{(await api.summary(name)).uid}/replay")
    if output is Format.json:
        terminal.emit(report.model_dump(mode="json"))
    elif report.agrees:
        terminal.say(f'{report.events} events rebuild run "{report.run}" as {report.phase}, and the database agrees')
    else:
        terminal.say("\n".join(report.differences))
    if not report.agrees:
        raise CommandError(f'the journal of run "{report.run}" and the database disagree')


def replay_file(file: Path, output: Format) -> None:
    try:
        with file.open("rb") as lines:
            state = reducer.replay(_entries(file, lines))
    except OSError as error:
        raise BadInputError(f"cannot read {file}: {error.strerror}") from None
    except JournalError as error:
        raise CommandError(f"{file}: {error}") from None
    run = state.run
    if output is Format.json:
        tasks = [{"name": task.name, "status": task.status, "attempts": task.attempt} for task in state.tasks.values()]
        terminal.emit({"run": run.name, "events": run.seq, "phase": run.phase, "tasks": tasks})
    else:
        unsealed = "" if run.finished_at else ". The journal is not sealed: it ends before the run does"
        terminal.say(f'{run.seq} events rebuild run "{run.name}" as {run.phase}{unsealed}')


def _entries(file: Path, lines: Iterable[bytes]) -> Iterator[Entry]:
    for number, line in enumerate(lines, start=1):
        if line.strip():
            try:
                exported = json.loads(line)
            except (ValueError, RecursionError):
                raise BadInputError(f"{file}:{number}: this is not a line from `perdure journal -o json`") from None
            yield read_entry(exported)

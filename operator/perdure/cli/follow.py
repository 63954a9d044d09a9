"""Follows a run while it happens: prints its events and logs, and then its result."""

import asyncio
import sys
from collections.abc import Awaitable, Callable
from typing import Final

from perdure.cli import terminal
from perdure.cli.client import Api, UnavailableError
from perdure.cli.errors import CommandError
from perdure.cli.options import Format
from perdure.client.logs import LogLines
from perdure.core.model import events as e
from perdure.core.model.statuses import RunPhase
from perdure.core.views import EventView, LogChunk, Page, Recovery, RunDetail, RunSnapshot, RunView, TaskView
from perdure.store.upcast import read_entry

_ROUTINE: Final = {
    *(each.type for each in (e.RunCreated, e.RunQueued, e.RunStarted, e.TaskScheduled, e.TaskLeased, e.TaskRetryDue)),
    *(each.type for each in (e.TaskInherited, e.IterationInherited, e.IterationStarted, e.IterationFinished)),
    *(each.type for each in (e.IterationPassed, e.TaskUnthrottled, e.TaskPaused, e.CheckpointSaved)),
}
_ENDS_A_RUN: Final = {each.type for each in (e.RunSucceeded, e.RunFailed, e.RunCancelled)}
_ENDS_AN_ATTEMPT: Final = {each.type for each in (e.TaskSucceeded, e.TaskFailed, e.TaskCancelled, e.WorkerLost)}
_SHORTEST_PAUSE: Final = 0.04
_LONGEST_PAUSE: Final = 1.0
_MAX_OUTAGE_SECONDS: Final = 600


def sentence(event: EventView) -> str:
    """Empty for an event from a newer release."""
    return read_entry(event.model_dump(mode="json")).event.describe() if event.type in e.TYPES else ""


async def poll(refresh: Callable[[], Awaitable[bool | None]]) -> None:
    """Call `refresh` until it returns None: often after it found news, less often after it found none, and through an
    outage."""
    pause, failures = _SHORTEST_PAUSE, 0
    while True:
        try:
            if (has_news := await refresh()) is None:
                return
            pause, failures = _SHORTEST_PAUSE if has_news else min(pause * 1.2, _LONGEST_PAUSE), 0
        except UnavailableError as error:
            if failures * _LONGEST_PAUSE > _MAX_OUTAGE_SECONDS:
                raise
            if not failures:
                terminal.note(f"still trying: {error}")
            pause, failures = _LONGEST_PAUSE, failures + 1
        await asyncio.sleep(pause)


async def summary_unless_set_aside(api: Api, uid: str) -> RunView:
    """A run whose end is being waited for, as it is now."""
    if why := (run := await api.summary(uid)).why_it_never_ends:
        raise CommandError(why)
    return run


async def report_created(api: Api, run: RunDetail, wait: bool, output: Format) -> None:
    """Of a Run that was just created in a cluster."""
    if wait:
        terminal.note(f'created run "{run.name}". It goes on if this command is interrupted')
        await follow(api, run, from_the_start=True)
        await print_result(api, run.uid, output)
    elif output is Format.json:
        terminal.emit(run.model_dump(mode="json"))
    else:
        terminal.say(run.name)


async def follow(api: Api, run: RunDetail, *, from_the_start: bool) -> None:
    if run.finished_at and not from_the_start:
        return
    after = 0 if from_the_start else run.seq
    if not sys.stderr.isatty():
        await poll(_Follower(api, run.uid, after, terminal.note).refresh)
        return
    from perdure.cli import screen

    async def look_and_draw() -> bool | None:
        progress.show(await api.summary(run.uid), (await api.get(RunSnapshot, f"runs/{run.uid}/state")).notable)
        return await follower.refresh()

    with screen.Progress() as progress:
        follower = _Follower(api, run.uid, after, progress.note)
        await poll(look_and_draw)


async def print_result(api: Api, uid: str, output: Format) -> None:
    run = await api.run(uid)
    if output is Format.json:
        fields = {"name", "status", "attempts", "output", "output_too_large"}
        tasks = (
            task.model_dump(mode="json", include=fields) async for task in api.all(Page[TaskView], f"runs/{uid}/tasks")
        )
        result = {"name": run.name, "phase": run.phase, "output": run.output, "error": run.error}
        await terminal.emit_with_list(result, "tasks", tasks)
    elif run.output is not None:
        terminal.emit(run.output)
    async for told in api.all(Page[Recovery], f"runs/{uid}/recoveries"):
        if told.repeats:
            terminal.note(f"warning: {told.headline}")
    ending = f'run "{run.name}" {run.phase} after {terminal.span(run.created_at, run.finished_at)}'
    if run.phase is not RunPhase.SUCCEEDED:
        raise CommandError(f"{ending}: {run.error}")
    terminal.note(f"{ending}: {run.message}" if run.message else ending)


class _Follower:
    def __init__(self, api: Api, uid: str, after: int, write: Callable[[str], None]) -> None:
        self._write = write
        self._told: list[str] = []
        self._api = api
        self._uid = uid
        self._seq = after
        self._skips_old_logs = after > 0
        self._chunk = 0
        self._started: set[tuple[str | None, int | None]] = set()
        self._unshown: list[LogChunk] = []
        self._lines = LogLines(lambda chunk, line: self._told.append(f"{'':12}  {chunk.task} | {line}"))
        self._waits_for: str | None = None

    async def refresh(self) -> bool | None:
        # Events first. A worker sends its last lines before its report, so no attempt ends ahead of its log.
        page = await self._api.get(Page[EventView], f"runs/{self._uid}/journal", after=self._seq)
        async for chunk in self._api.all(Page[LogChunk], f"runs/{self._uid}/logs", cursor=self._chunk):
            self._chunk = chunk.id
            self._unshown += [] if self._skips_old_logs else [chunk]
        self._skips_old_logs = False
        for event in page.items:
            self._show_event(event)
        has_news = bool(page.items or self._unshown)
        self._show_logs()
        if self._told:
            self._write("\n".join(self._told))
            self._told.clear()
        if page.items and page.items[-1].type in _ENDS_A_RUN:
            return None
        if not has_news:
            await self._tell_what_it_waits_for()
        return has_news

    def _show_event(self, event: EventView) -> None:
        self._seq = event.seq
        if event.type == e.TaskStarted.type:
            self._started.add((event.task, event.attempt))
        elif event.type in _ENDS_AN_ATTEMPT or event.type == e.SideEffectRecorded.type:
            self._show_logs()
        if event.type in _ENDS_AN_ATTEMPT:
            self._lines.finish(event.task)
        if event.type not in _ROUTINE | _ENDS_A_RUN:
            self._told.append(f"{terminal.clock(event.time)}  {event.task or 'the run'}: {sentence(event)}")

    def _show_logs(self) -> None:
        chunks, self._unshown = self._unshown, []
        for chunk in chunks:
            if (chunk.task, chunk.attempt) in self._started:
                self._lines.add(chunk)
            else:
                self._unshown.append(chunk)

    async def _tell_what_it_waits_for(self) -> None:
        message = (await summary_unless_set_aside(self._api, self._uid)).message
        if message and message != self._waits_for and ("cannot start yet" in message or "for a slot" in message):
            self._write(f"{'':12}  {message}")
            self._waits_for = message

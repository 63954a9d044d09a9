"""`perdure files`."""

import collections
import sys
from collections.abc import Sequence
from pathlib import Path

from perdure.cli import tables, terminal, transfers
from perdure.cli.client import Api, connect
from perdure.cli.errors import BadInputError, CommandError
from perdure.cli.options import Format
from perdure.cli.target import Target
from perdure.core.formatting import counted, format_size
from perdure.core.views import FileView, Page, RunView


async def files(target: Target, name: str, task: str | None, to: Path | None, output: Format) -> None:
    async with connect(target) as api:
        run = await api.summary(name)
        found = [each async for each in api.all(Page[FileView], f"runs/{run.uid}/files", task=task)]
        if not found and (task or to):
            raise BadInputError(f'run "{run.name}" has no files' + (f' of a task "{task}"' if task else ""))
        if to:
            await _download(api, run, found, to, has_one_task={each.task for each in found} == {task})
        else:
            rows = (
                (each.task or "-", each.key, format_size(each.file.size), each.file.sha256[:12], _name_of(each))
                for each in found
            )
            tables.listing(Page(items=found), ("TASK", "KEY", "SIZE", "SHA256", "NAME"), rows, "files", output)


async def delete(target: Target, name: str, *, is_confirmed: bool) -> None:
    async with connect(target) as api:
        run = await api.summary(name)
        question = f'Delete the files of run "{run.name}", of its children and of any runs that it has resumed?'
        if sys.stdin.isatty() and not (is_confirmed or await terminal.confirm(question)):
            raise CommandError("nothing was deleted")
        deleted = (await api.post(f"runs/{run.uid}/files/delete"))["count"]
    terminal.note(f'deleted {counted(deleted, "file")} of run "{run.name}"')


async def _download(api: Api, run: RunView, found: Sequence[FileView], to: Path, *, has_one_task: bool) -> None:
    """Each task has a folder, unless it is the one that was asked for. Where names repeat, each key has one too."""
    names = collections.Counter((each.task, each.file.name.casefold()) for each in found)
    for each in (each for each in found if each.is_stored):
        is_alone = each.task and names[each.task, each.file.name.casefold()] == 1
        folders = [None if has_one_task else each.task, None if is_alone else each.key.replace("/", "_")]
        path = to.joinpath(*filter(None, folders), each.file.name)
        await transfers.download(api, run.uid, each.file, path)
        terminal.say(str(path))
    if deleted := sum(not each.is_stored for each in found):
        raise CommandError(f'run "{run.name}" had {counted(deleted, "file")} that retention or a person has deleted')


def _name_of(view: FileView) -> str:
    return view.file.name + "/" * view.file.folder + " (deleted)" * (not view.is_stored)

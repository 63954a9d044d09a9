"""The files of a run: those that its tasks have saved, and any others in its parameters and its output."""

from typing import Final

from perdure.core.model.lineage import Lineage
from perdure.core.views import FileView, Page
from perdure.engine.commit.committer import load_context
from perdure.primitives import values
from perdure.primitives.files import File, files_in
from perdure.primitives.problems import InvalidError, Problem
from perdure.store import runs
from perdure.store.database import Database
from perdure.store.files import holds

# A cursor is a run's place in the lineage, and a task's position in that run.
_POSITIONS: Final = 2**31


async def list_files(db: Database, uid: str, task: str | None, cursor: int | None, limit: int) -> Page[FileView]:
    """A page has the files of up to `limit` tasks."""
    context = await load_context(db, uid)
    if task:
        if len(meant := context.plan.meanings_of(task)) > 1:
            raise InvalidError([Problem(("task",), f"several steps have that name. Choose from: {', '.join(meant)}.")])
        task = meant[0]
    resumes = context.resumes
    lineage = Lineage(resumes.lineage, resumes.resets) if resumes else Lineage()
    chain, after = [uid, *lineage.runs], divmod(cursor, _POSITIONS) if cursor else (0, 0)
    tasks = await holds.saving_tasks(db, chain, task, after=after, limit=limit + 1)
    found: list[tuple[str | None, str, File]] = [
        (each.name, key, file)
        for each in tasks[:limit]
        if each.run == uid or (each.run in lineage.of_task(each.name) and not lineage.is_reopened(each.name, each.run))
        for key, file in sorted(each.files.items())
    ]
    if not (cursor or task):
        found[:0] = [(None, key, file) for key, file in await _of_the_run_itself(db, chain)]
    held = await holds.held_by(db, uid, {file.sha256 for *_, file in found})
    last = tasks[limit - 1] if len(tasks) > limit else None
    return Page(
        items=[FileView(task=name, key=key, file=file, is_stored=file.sha256 in held) for name, key, file in found],
        next=str(last.age * _POSITIONS + last.position) if last else None,
    )


async def _of_the_run_itself(db: Database, chain: list[str]) -> list[tuple[str, File]]:
    """A file in the output is listed only if no task has saved it, as when it comes from a child."""
    run = await runs.detail(db, chain[0])
    given, returned = list(files_in(run.params, ("params",))), list(files_in(run.output, ("output",)))
    saved = await holds.saved_among(db, chain, {file.sha256 for _, file in returned}) if returned else set()
    others = [(path, file) for path, file in returned if file.sha256 not in saved]
    return [(values.format_path(path), file) for path, file in (*given, *others)]

"""`perdure import argo`."""

import contextlib
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Final

from perdure.argo import conversion, headings
from perdure.argo.conversion import Result
from perdure.argo.source.nodes import Note
from perdure.cli import terminal
from perdure.cli.errors import BadInputError, CommandError
from perdure.cli.options import Format
from perdure.core.formatting import counted

_SUFFIXES: Final = (".yaml", ".yml", ".json")
_STANDARD_INPUT: Final = Path("-")


async def import_argo(paths: list[Path], to: Path | None, output: Format) -> None:
    places = dict(each for path in paths for each in _files_in(path, to))
    results = await conversion.convert({str(file): _content(file) for file in places})
    passed_over = [each for each in results if not (each.manifests or each.is_refused)]
    _tell(passed_over)
    if not (results := [each for each in results if each not in passed_over]):
        raise BadInputError("there is no Workflow, WorkflowTemplate, ClusterWorkflowTemplate or CronWorkflow of Argo's")
    if to:
        _write(results, to, places)
    if output is Format.json:
        terminal.emit([*map(_report, results)])
    else:
        _tell(results)
        sys.stdout.write("" if to else "---\n".join(each.manifests for each in results if each.manifests))
    refused = [each for each in results if each.is_refused]
    terminal.note(f"converted {len(results) - len(refused):,} of {counted(len(results), 'file')}")
    if refused:
        raise CommandError


def _tell(results: list[Result]) -> None:
    for note in (note for each in results for note in sorted(each.notes)):
        terminal.note(f"{note.file}:{note.line}: {'note: ' * (not note.is_refusal)}{note.message}")


def _files_in(path: Path, to: Path | None) -> Iterator[tuple[Path, Path]]:
    """Each with the path of its conversion."""
    if not path.is_dir():
        is_within = not path.is_absolute() and ".." not in path.parts
        yield path, Path("workflows.yaml") if path == _STANDARD_INPUT else path if is_within else Path(path.name)
        return
    for file in sorted(path.rglob("*")):
        is_hidden = any(part.startswith(".") for part in file.relative_to(path).parts)
        is_a_result = to and to.resolve() != path.resolve() and file.resolve().is_relative_to(to.resolve())
        if file.suffix.lower() in _SUFFIXES and file.is_file() and not (is_hidden or is_a_result):
            yield file, file.relative_to(path)


def _content(file: Path) -> bytes:
    try:
        with contextlib.nullcontext(sys.stdin.buffer) if file == _STANDARD_INPUT else file.open("rb") as stream:
            return stream.read(conversion.MOST_BYTES + 1)
    except OSError as error:
        raise BadInputError(f"cannot read {file}: {error.strerror}") from None


def _write(results: list[Result], to: Path, places: dict[Path, Path]) -> None:
    sources = {file.resolve(): file for file in places}
    for file in (Path(each.file) for each in results if each.manifests):
        target = to / places[file]
        if (other := sources.setdefault(target.resolve(), file)) != file or target.resolve() == file.resolve():
            raise BadInputError(f"{target} would take the place of {other}. Choose another --to, or give one folder")
    try:
        for result in results:
            _replace(to / places[Path(result.file)], result)
    except OSError as error:
        raise BadInputError(f"cannot write {error.filename}: {error.strerror}") from None


def _replace(target: Path, result: Result) -> None:
    """Only what an import has written, and nobody has changed since. The result is told of any other."""
    old = target.read_text(encoding="utf-8", errors="replace") if target.is_file() else None
    if not result.manifests:
        if old is not None:
            result.notes.add(Note(result.file, 1, f"{target} is left as it was, and may be out of date."))
    elif old is None or headings.is_unedited(old):
        target.parent.mkdir(parents=True, exist_ok=True)
        target.write_text(result.manifests, encoding="utf-8")
    else:
        why = f"{target} is kept, since it was edited or is not from an import. Remove it, or choose another --to."
        result.notes = {note for note in result.notes if note.is_refusal} | {Note(result.file, 1, why, is_refusal=True)}


def _report(result: Result) -> dict[str, object]:
    notes = sorted(result.notes, key=lambda note: (not note.is_refusal, note))
    listed = [{"line": note.line, "message": note.message} for note in notes]
    return {"file": result.file, "converted": not result.is_refused, "notes": listed}

"""`perdure import argo`."""

import contextlib
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Final

from perdure.argo import conversion
from perdure.argo.conversion import Result
from perdure.cli import terminal
from perdure.cli.errors import BadInputError, CommandError
from perdure.cli.options import Format
from perdure.core.formatting import counted

_SUFFIXES: Final = (".yaml", ".yml", ".json")
_STANDARD_INPUT: Final = Path("-")


async def import_argo(paths: list[Path], to: Path | None, output: Format) -> None:
    places = dict(each for path in paths for each in _files_in(path, to))
    results = await conversion.convert({str(file): _content(file) for file in places})
    if not results:
        raise BadInputError("there is no Workflow, WorkflowTemplate, ClusterWorkflowTemplate or CronWorkflow of Argo's")
    converted = {Path(each.file): each.manifests for each in results if each.manifests}
    if to:
        _write({file: to / places[file] for file in converted}, converted, places)
    if output is Format.json:
        terminal.emit([*map(_report, results)])
    else:
        for note in (note for each in results for note in sorted(each.notes) if note.is_refusal or each.manifests):
            terminal.note(f"{note.file}:{note.line}: {'note: ' * (not note.is_refusal)}{note.message}")
        sys.stdout.write("" if to else "---\n".join(converted.values()))
    terminal.note(f"converted {len(converted):,} of {counted(len(results), 'file')}")
    if len(converted) < len(results):
        raise CommandError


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


def _write(targets: dict[Path, Path], texts: dict[Path, str], inputs: dict[Path, Path]) -> None:
    sources = {file.resolve(): file for file in inputs}
    for file, target in targets.items():
        if (other := sources.setdefault(target.resolve(), file)) != file or target.resolve() == file.resolve():
            raise BadInputError(f"{target} would take the place of {other}. Choose another --to, or give one folder")
    try:
        for file, target in targets.items():
            target.parent.mkdir(parents=True, exist_ok=True)
            target.write_text(texts[file], encoding="utf-8")
    except OSError as error:
        raise BadInputError(f"cannot write {error.filename}: {error.strerror}") from None


def _report(result: Result) -> dict[str, object]:
    notes = sorted(note for note in result.notes if note.is_refusal or result.manifests)
    listed = [{"line": note.line, "message": note.message} for note in notes]
    return {"file": result.file, "converted": result.manifests is not None, "notes": listed}

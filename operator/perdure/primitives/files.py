"""A file as a value: the small reference that goes wherever JSON can, and what `load` and `save` accept."""

import hashlib
import re
from collections.abc import AsyncIterator, Iterator
from pathlib import PurePosixPath
from typing import Annotated, Final

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, ValidationError

from perdure.primitives import values
from perdure.primitives.values import BadValueError, Json

SHA256: Final = r"^[0-9a-f]{64}$"
ROOTS: Final = ("$PERDURE_FILES", "$PERDURE_WORKSPACE")
"""The variables that a path may begin with."""

_NAME_BYTES: Final = 255
_PATH_CHARACTERS: Final = 1_024
# Also within a string, since a reference may travel as JSON text.
_DIGEST: Final = re.compile(r'sha256\\*"\s*:\s*\\*"([0-9a-f]{64})')


class CorruptFileError(Exception):
    def __str__(self) -> str:
        return f"the file is corrupt: {self.args[0]}"


def read_name(name: str) -> str:
    if name in ("", ".", "..") or re.search(r"[/\0]", name) or len(name.encode()) > _NAME_BYTES:
        raise BadValueError(f"must be a name of up to {_NAME_BYTES} bytes with no / in it, but is {values.brief(name)}")
    return name


FileName = Annotated[str, AfterValidator(read_name)]


class File(BaseModel):
    """It names content and grants nothing: each namespace has its own files."""

    model_config = ConfigDict(defer_build=True, extra="forbid", frozen=True)

    sha256: str = Field(pattern=SHA256)
    size: int = Field(ge=0, lt=2**62)
    name: FileName
    folder: bool = Field(False, exclude_if=lambda is_so: not is_so)
    """Whether the content is a tar archive that is unpacked when it is loaded."""
    executable: bool = Field(False, exclude_if=lambda is_so: not is_so)
    commit: str | None = Field(None, pattern=r"^[0-9a-f]{40,64}$", exclude_if=lambda commit: commit is None)
    """Of a folder that was copied from git."""


class TextFile(BaseModel):
    """A file whose content is written out in `load`, and so is in no store."""

    model_config = ConfigDict(defer_build=True, extra="forbid", frozen=True)

    text: str
    executable: bool = Field(False, exclude_if=lambda is_so: not is_so)


Load = File | TextFile | dict[str, File | TextFile]
"""What is put at one path: a file, or the files of a folder by their paths in it."""


def as_file(value: Json) -> File | None:
    try:
        return File.model_validate(value) if isinstance(value, dict) and "sha256" in value else None
    except ValidationError:
        return None


def read_file(value: Json) -> File:
    if file := as_file(value):
        return file
    raise BadValueError(f"must be a file, as in steps.NAME.files.KEY, but is {values.brief(value)}")


def files_in(value: Json, path: values.Path = ()) -> Iterator[tuple[values.Path, File]]:
    if file := as_file(value):
        yield path, file
    elif isinstance(value, dict | list):
        for key, child in value.items() if isinstance(value, dict) else enumerate(value):
            yield from files_in(child, (*path, key)) if isinstance(child, dict | list) else ()


def digests_in(text: str) -> list[str]:
    """Of the files that some JSON may refer to. It errs on the side of too many."""
    return _DIGEST.findall(text) if "sha256" in text else []


def texts_in(value: Json) -> Iterator[TextFile]:
    if isinstance(value, dict) and _is_a_text(value):
        yield TextFile(text=values.as_text(value["text"]), executable=value.get("executable", False))
    elif isinstance(value, dict):
        for child in value.values():
            yield from texts_in(child)


def _is_a_text(value: dict[str, Json]) -> bool:
    """And not a map of files that has the key "text"."""
    has_the_fields = value.keys() - {"executable"} == {"text"} and isinstance(value.get("executable", False), bool)
    return has_the_fields and not _stands_for_files(value["text"])


def _stands_for_files(value: Json) -> bool:
    if isinstance(value, dict | list) and not as_file(value):
        return bool(value) and all(map(_stands_for_files, value.values() if isinstance(value, dict) else value))
    return value is None or isinstance(value, dict)


def read_load(value: Json) -> Load:
    """In a folder, a list of files goes by their names, any other list by numbers, and a map by its keys."""
    if isinstance(value, list):
        items = list(_flattened(value))
        if any(isinstance(item, dict) and not as_file(item) for item in items):
            return read_load({f"{index:0{len(str(len(items) - 1))}}": item for index, item in enumerate(items)})
        files = list(map(_present, items))
        return dict(zip(_distinct_names(files), files, strict=True))
    if not isinstance(value, dict) or isinstance(value.get("sha256"), str):
        return _present(value)
    if _is_a_text(value):
        return next(texts_in(value))
    if isinstance(value.get("text"), str):
        raise BadValueError('takes only "executable" beside "text", and that is true or false')
    folder: dict[str, File | TextFile] = {}
    for key, inner in ((read_name(key), read_load(each)) for key, each in value.items()):
        folder |= {f"{key}/{name}": each for name, each in inner.items()} if isinstance(inner, dict) else {key: inner}
    return folder


def _flattened(items: list[Json]) -> Iterator[Json]:
    for item in items:
        yield from _flattened(item) if isinstance(item, list) else [item]


def _present(value: Json) -> File:
    if value is None:
        fix = "To do without it, load [it].filter(file, file != null) as a folder"
        raise BadValueError(f"has null in place of a file, as after a step that was skipped or failed. {fix}")
    return read_file(value)


def _distinct_names(files: list[File]) -> list[str]:
    """`part-00.csv`, `part-01.csv`… if any two are alike, even in a file system that ignores case."""
    if len({file.name.casefold() for file in files}) == len(files):
        return [file.name for file in files]
    digits = len(str(len(files) - 1))
    return [re.sub(r"^.[^.]*", rf"\g<0>-{index:0{digits}}", file.name, flags=re.S) for index, file in enumerate(files)]


def read_path(value: Json) -> str:
    """Where a step has a file: absolute, relative to its working directory, or under one of `ROOTS`."""
    if not (isinstance(value, str) and 0 < len(value) <= _PATH_CHARACTERS and value.isprintable()):
        raise BadValueError(f"must be a path, but is {values.brief(value)}")
    first = next(iter(PurePosixPath(value).parts), "")
    if first.startswith("${") and (bare := f"${first[2:-1]}") in ROOTS:
        raise BadValueError(f'cannot begin with "{first}". Drop the braces: {bare}')
    if first.startswith(("$", "~")) and first not in ROOTS:
        raise BadValueError(f'cannot begin with "{first}". Only {" and ".join(ROOTS)} are expanded')
    return value


def path_of(place: Json) -> Json:
    """Of an entry of `save` or `run.output`, which is a path or a map that has one."""
    return place.get("path") if isinstance(place, dict) else place


async def verified(pieces: AsyncIterator[bytes], sha256: str, size: int) -> AsyncIterator[bytes]:
    """Withholds the last piece of content that is corrupt, so that no reader takes it for whole."""
    digest = hashlib.sha256()
    async for piece in pieces:
        digest.update(piece)
        if (size := size - len(piece)) <= 0 and digest.hexdigest() != sha256:
            raise CorruptFileError("its content is not what was saved")
        yield piece


async def begun(pieces: AsyncIterator[bytes]) -> AsyncIterator[bytes]:
    """The same pieces, of which the first has been read. A failure so far can still be answered properly."""
    first = await anext(pieces, b"")

    async def again() -> AsyncIterator[bytes]:
        yield first
        async for piece in pieces:
            yield piece

    return again()

"""A file or a folder on a user's own disk, on its way to or from the API."""

from __future__ import annotations

import contextlib
import hashlib
import os
import stat
import tempfile
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import IO, Any

from perdure_worker._archives import Filter, pack, unchanging, unpack

_CHUNK_BYTES = 1024 * 1024


class CorruptFileError(Exception):
    def __str__(self) -> str:
        return "is corrupt: what the store has is not what was saved"


@contextlib.contextmanager
def as_one_file(path: Path, leaves_out: Filter | None = None) -> Iterator[tuple[IO[bytes], dict[str, str]]]:
    """What a user uploads of a file or a folder, and the query that goes with it."""
    name = {"name": os.fsencode(path.resolve().name if path.is_dir() else path.name).decode(errors="replace")}
    if path.is_dir():
        with tempfile.TemporaryFile() as archive:
            pack(path, archive.write, leaves_out=leaves_out)
            yield archive, name | {"folder": "true"}
    else:
        with unchanging(path, facts := path.stat()) as file:
            yield file, name | ({"executable": "true"} if facts.st_mode & stat.S_IXUSR else {})


def is_at(file: Mapping[str, Any], path: Path) -> bool:
    """Whether the path has just this file's content."""
    digest = hashlib.sha256()
    if file.get("folder") and path.is_dir():
        pack(path, digest.update)
    elif not file.get("folder") and path.is_file():
        with path.open("rb") as content:
            while chunk := content.read(_CHUNK_BYTES):
                digest.update(chunk)
    else:
        return False
    return bool(digest.hexdigest() == file["sha256"])


@contextlib.contextmanager
def receiving(file: Mapping[str, Any], path: Path) -> Iterator[Callable[[bytes], None]]:
    """Takes a download piece by piece. Nothing is at the path until all of it has been verified."""
    digest, partial = hashlib.sha256(), path.with_name(f".{os.urandom(6).hex()}.partial")
    path.parent.mkdir(parents=True, exist_ok=True)
    mode = 0o777 if file.get("executable") else 0o666
    try:
        with os.fdopen(os.open(partial, os.O_RDWR | os.O_CREAT | os.O_EXCL, mode), "w+b") as content:

            def write(piece: bytes) -> None:
                digest.update(piece)
                content.write(piece)

            yield write
            if digest.hexdigest() != file["sha256"]:
                raise CorruptFileError
            content.seek(0)
            if file.get("folder"):
                unpack(content.read, path)
            else:
                partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)

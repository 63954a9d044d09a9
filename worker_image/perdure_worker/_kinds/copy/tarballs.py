"""`copy.archive`: a file or a folder as one .tar.gz, and back."""

from __future__ import annotations

import gzip
import re
import tarfile
import tempfile
import zlib
from pathlib import Path

from perdure_worker import _archives
from perdure_worker._agent.stops import StepFailedError
from perdure_worker._kinds.copy.names import name_in

_CHUNK_BYTES = 1024 * 1024
_DAMAGE = (EOFError, gzip.BadGzipFile, zlib.error)


def packed(path: Path) -> Path:
    """The same content always gives the same bytes, so a later attempt knows what an earlier one has written."""
    tarball = _beside(path, f"{path.name}.tar.gz")
    with tarball.open("wb") as file, gzip.GzipFile("", "wb", 6, file, mtime=0) as compressed:
        _archives.pack(path, compressed.write, top=path.name)
    return tarball


def unpacked(path: Path) -> Path:
    """Its only entry, or a folder of all. Anything but a gzipped tar stays as it is."""
    if not _is_a_tarball(path):
        return path
    folder = _beside(path, re.sub(r"(\.tar)?\.t?gz$", "", path.name))
    try:
        with gzip.open(path) as content:
            _archives.unpack(content.read, folder)
            while content.read(_CHUNK_BYTES):  # Its checksum is at the very end.
                pass
    except _archives.BadFolderError as error:
        raise StepFailedError("NonRetryable", f'the archive "{path.name}" {error}') from None
    except _DAMAGE as error:
        raise StepFailedError("NonRetryable", f'the archive "{path.name}" is damaged: {error}') from None
    path.unlink()
    if len(entries := list(folder.iterdir())) != 1:
        return folder
    # Saving it would store the worker's own file that it points to.
    if entries[0].is_symlink():
        raise StepFailedError("NonRetryable", f'the archive "{path.name}" holds nothing but a link')
    folder.chmod(0o700)
    return entries[0].rename(folder / name_in(entries[0].name))


def _is_a_tarball(path: Path) -> bool:
    try:
        with gzip.open(path) as content:
            tarfile.TarInfo.frombuf(content.read(tarfile.BLOCKSIZE), "utf-8", "surrogateescape")
    except (*_DAMAGE, IsADirectoryError, tarfile.TarError):
        return False
    return True


def _beside(path: Path, name: str) -> Path:
    return Path(tempfile.mkdtemp(dir=path.parent), name_in(name))

"""A folder as a tar archive. Both directions stream, so memory does not grow with the size of its files.

The same folder always gives the same bytes, whenever and by whom it was made, since those are its identity in the
store and in the cache.
"""

from __future__ import annotations

import contextlib
import errno
import os
import shutil
import stat
import tarfile
from collections.abc import Callable, Iterator
from pathlib import Path, PurePosixPath
from typing import IO, Any, cast

_CHUNK_BYTES = 1024 * 1024
_PERMISSIONS = 0o777

Filter = Callable[[str, Path], bool]
"""Is asked about an entry of a folder, by its name in the archive and its path."""


class BadFolderError(Exception):
    """The message continues a sentence that begins with the folder's name."""


def pack(folder: Path, write: Callable[[bytes], object], top: str = ".", leaves_out: Filter | None = None) -> None:
    """It keeps permissions, links and empty folders, and neither times nor owners. `top` names the first entry."""
    linked: dict[tuple[int, int], str] = {}
    for name, path, facts in _walk(folder, top, leaves_out):
        entry = _entry_of(name, path, facts, linked)
        write(entry.tobuf(tarfile.PAX_FORMAT, "utf-8", "surrogateescape"))
        if entry.size:
            with unchanging(path, facts) as file:
                if not _copy(file.read, write, entry.size):
                    raise _changed(path)
            write(bytes(-entry.size % tarfile.BLOCKSIZE))
    write(bytes(2 * tarfile.BLOCKSIZE))


@contextlib.contextmanager
def unchanging(path: Path, facts: os.stat_result) -> Iterator[IO[bytes]]:
    """Opens a file, and fails afterwards unless `facts` still hold. What was read may be part old and part new."""
    with path.open("rb") as file:
        try:
            yield file
        finally:
            # Also after an error, which a change of its size may have caused.
            now = os.fstat(file.fileno())
            if (now.st_size, now.st_mtime_ns) != (facts.st_size, facts.st_mtime_ns):
                raise _changed(path)


def _changed(path: Path) -> OSError:
    return OSError(errno.EBUSY, "it changed while it was read", str(path))


def _walk(folder: Path, top: str, leaves_out: Filter | None) -> Iterator[tuple[str, Path, os.stat_result]]:
    remaining = [(top, folder.resolve())]
    while remaining:
        name, path = remaining.pop()
        yield name, path, (facts := path.lstat())
        if stat.S_ISDIR(facts.st_mode):
            inner = sorted(os.listdir(path), reverse=True)  # noqa: PTH208
            entries = ((f"{name}/{each}".removeprefix("./"), path / each) for each in inner)
            remaining += (entry for entry in entries if not (leaves_out and leaves_out(*entry)))


def _entry_of(name: str, path: Path, facts: os.stat_result, linked: dict[tuple[int, int], str]) -> tarfile.TarInfo:
    entry = tarfile.TarInfo(name)
    entry.mode = facts.st_mode & _PERMISSIONS
    if stat.S_ISDIR(facts.st_mode):
        entry.type = tarfile.DIRTYPE
    elif stat.S_ISLNK(facts.st_mode):
        # As it was written, which a Path would tidy.
        entry.type, entry.linkname, entry.mode = tarfile.SYMTYPE, os.readlink(path), _PERMISSIONS  # noqa: PTH115
    elif not stat.S_ISREG(facts.st_mode):
        raise BadFolderError(f'has "{name}" in it, which is a socket, a pipe or a device. Remove that first')
    elif facts.st_nlink > 1 and (first := linked.setdefault((facts.st_dev, facts.st_ino), name)) != name:
        entry.type, entry.linkname = tarfile.LNKTYPE, first
    else:
        entry.size = facts.st_size
    return entry


def unpack(read: Callable[[int], bytes], folder: Path) -> None:
    """Into a folder that may exist, where it replaces the files of the same names.

    Nothing is written outside it. A link may point anywhere, but is never followed: each entry goes into a folder that
    was seen to be a real one, and no folder is ever replaced.
    """
    source, real = _Forward(read), {folder}
    modes: dict[Path, int] = {}
    is_new = not folder.is_dir()
    folder.mkdir(exist_ok=True)
    try:
        with tarfile.open(fileobj=cast("IO[bytes]", source), mode="r:", encoding="utf-8") as archive:
            while entry := archive.next():
                cast("Any", archive).members.clear()
                path = _within(folder, entry.name)
                if entry.isdir():
                    _make_folders(path, real)
                    modes |= {path: entry.mode} if is_new or path != folder else {}
                else:
                    _make_folders(path.parent if path != folder else path, real)
                    _place(entry, path, source, folder, real)
    except (tarfile.TarError, ValueError) as error:
        raise BadFolderError(f"is not a plain tar archive: {error}") from None
    # `tarfile` takes any damage after the first entry for the end.
    if source.last_read != bytes(tarfile.BLOCKSIZE):
        raise BadFolderError("is cut short")
    # Last, and the innermost first, since one may allow no writing.
    for path in sorted(modes, reverse=True):
        with contextlib.suppress(PermissionError):  # It was there already, and is another user's.
            path.chmod(modes[path] & _PERMISSIONS)


def _within(folder: Path, name: str) -> Path:
    if (relative := PurePosixPath(name)).is_absolute() or ".." in relative.parts:
        raise BadFolderError(f'has an entry that leads out of it, "{name[:200]}"')
    return folder / relative


def _make_folders(path: Path, real: set[Path]) -> None:
    missing = []
    while path not in real:
        missing.append(path)
        path = path.parent
    for each in reversed(missing):
        if not is_a_folder(each):
            each.unlink(missing_ok=True)
            each.mkdir()
        elif not os.access(each, os.W_OK | os.X_OK):
            each.chmod(0o700)
        real.add(each)


def _place(entry: tarfile.TarInfo, path: Path, source: _Forward, folder: Path, real: set[Path]) -> None:
    if is_a_folder(path):
        raise BadFolderError(f'has the file "{entry.name[:200]}" where there is a folder')
    path.unlink(missing_ok=True)
    if entry.issym():
        path.symlink_to(entry.linkname)
    elif entry.islnk():
        if not ((first := _within(folder, entry.linkname)).parent in real and _is(stat.S_ISREG, first)):
            raise BadFolderError(f'has a hard link to "{entry.linkname[:200]}", which is no file of its own')
        os.link(first, path)
    elif entry.isreg() and not entry.issparse():
        with path.open("xb") as file:
            if not _copy(source.read, file.write, entry.size):
                raise BadFolderError("is cut short")
            os.fchmod(file.fileno(), entry.mode & _PERMISSIONS)
    else:
        raise BadFolderError(f'has "{entry.name[:200]}" in it, which is not a plain file, a folder or a link')


def remove(path: Path) -> None:
    """A file, or a folder with all that is in it, even where it allows no writing."""
    if not is_a_folder(path):
        path.unlink(missing_ok=True)
        return
    shutil.rmtree(path, ignore_errors=True)
    remaining = [path] if path.exists() else []
    while remaining:
        with contextlib.suppress(OSError):
            (folder := remaining.pop()).chmod(folder.stat().st_mode | 0o700)
            remaining += (each for each in folder.iterdir() if is_a_folder(each))
    shutil.rmtree(path, ignore_errors=True)


def is_a_folder(path: Path) -> bool:
    """And not a link to one."""
    return _is(stat.S_ISDIR, path)


def _is(kind: Callable[[int], bool], path: Path) -> bool:
    try:
        return kind(path.lstat().st_mode)
    except (FileNotFoundError, NotADirectoryError):
        return False


def _copy(read: Callable[[int], Any], write: Callable[[bytes], object], size: int) -> bool:
    while size and (chunk := read(min(size, _CHUNK_BYTES))):
        write(chunk)
        size -= len(chunk)
    return not size


class _Forward:
    """A stream as a file that can only be wound on. `tarfile`'s own streaming copies its buffer for each entry."""

    def __init__(self, read: Callable[[int], bytes]) -> None:
        self._read = read
        self._position = 0
        self.last_read = b""

    def read(self, size: int) -> bytes:
        if not 0 <= size <= _CHUNK_BYTES:
            raise BadFolderError("has an entry with a damaged header")
        data = self.last_read = self._read(size)
        self._position += len(data)
        return data

    def tell(self) -> int:
        return self._position

    def seek(self, position: int) -> None:
        if position < self._position or not _copy(self.read, len, position - self._position):
            raise BadFolderError("is cut short")

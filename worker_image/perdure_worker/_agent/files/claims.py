"""Keeps apart the attempts that name one path, where they share a file system: in a pool, and on a laptop.

In a Pod each attempt has a `/tmp/part.csv` of its own. Here they take turns at it, and each removes what it has made.
A path is locked as one byte of a file, and the folders around it with shared locks.
"""

from __future__ import annotations

import contextlib
import fcntl
import hashlib
import os
import time
from collections.abc import Callable, Collection, Iterator, Mapping
from pathlib import Path

from perdure_worker import _archives

_POLL_SECONDS = 0.05
_A_FOLDER = "an empty folder"


@contextlib.contextmanager
def locked(folder: Path, paths: Collection[Path], directory: Path, on_wait: Callable[[Path], None]) -> Iterator[None]:
    """`folder` is the same for all the attempts. `directory` is the step's working directory, which stays."""
    folder.mkdir(0o700, exist_ok=True)
    if folder.lstat().st_uid != os.geteuid():
        raise PermissionError(0, "it belongs to another user", str(folder))
    with (folder / "locks").open("a+b") as locks:
        while busy := _lock(locks.fileno(), paths):
            on_wait(busy)
            time.sleep(_POLL_SECONDS)
        parents = {parent for path in paths for parent in path.parents if not directory.is_relative_to(parent)}
        notes = {parent: folder / f"{_digest(parent).hex()}.parent" for parent in sorted(parents, reverse=True)}
        for parent in (parent for parent in parents if not os.path.lexists(parent)):
            notes[parent].touch()
        try:
            yield
        finally:
            _remove_parents(locks.fileno(), notes)


def _remove_parents(locks: int, notes: Mapping[Path, Path]) -> None:
    """Those that are empty, and that an attempt has noted as missing. The last attempt to use one removes it."""
    for parent, note in notes.items():
        # First, or two attempts that end together would each leave it to the other.
        fcntl.lockf(locks, fcntl.LOCK_UN)
        if note.exists() and not _lock(locks, [parent]):
            with contextlib.suppress(OSError):
                if os.path.lexists(parent):
                    parent.rmdir()
                note.unlink()


class Claim:
    """On a path that is locked. Its note outlasts an agent that is killed, and tells the next what that has left."""

    def __init__(self, folder: Path, path: Path, owner: str) -> None:
        """What the same `owner` has left may be removed."""
        self._note = folder / _digest(path).hex()
        self._path = path
        self._owner = owner

    def clear_leftovers(self) -> Path | None:
        """Those of another owner are set aside, since a person may have used the path by now. Returns where."""
        if not self._note.exists():
            return None
        owner, _, found = self._note.read_text(encoding="utf-8").partition("\n")
        aside = None
        if owner != self._owner and not self._is_vacant():
            aside = self._path.rename(f"{self._path}.left-{os.urandom(3).hex()}")
            if found == _A_FOLDER:
                self._path.mkdir()
        self.release()
        return aside

    def take(self) -> bool:
        """False if something other than an empty folder is there, which then stays."""
        if is_vacant := self._is_vacant():
            self._note.write_text(f"{self._owner}\n{_A_FOLDER * os.path.lexists(self._path)}", encoding="utf-8")
        return is_vacant

    def release(self) -> None:
        """Leaves the path as it was found."""
        with contextlib.suppress(OSError):
            stays = self._note.read_text(encoding="utf-8").endswith(_A_FOLDER) and _archives.is_a_folder(self._path)
            for each in list(self._path.iterdir()) if stays else [self._path]:
                _archives.remove(each)
            self._note.unlink()

    def _is_vacant(self) -> bool:
        return not os.path.lexists(self._path) or (_archives.is_a_folder(self._path) and not any(self._path.iterdir()))


def _lock(locks: int, paths: Collection[Path]) -> Path | None:
    """All of them, or none so that no two attempts wait for each other. Returns one that is busy."""
    wanted = {parent: fcntl.LOCK_SH for path in paths for parent in path.parents} | dict.fromkeys(paths, fcntl.LOCK_EX)
    for path, kind in sorted(wanted.items()):
        try:
            fcntl.lockf(locks, kind | fcntl.LOCK_NB, 1, int.from_bytes(_digest(path)[:7], "big"))
        except (BlockingIOError, PermissionError):
            fcntl.lockf(locks, fcntl.LOCK_UN)
            return path
    return None


def _digest(path: Path) -> bytes:
    return hashlib.sha256(os.fsencode(path)).digest()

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
from collections.abc import Callable, Collection, Iterator
from pathlib import Path

from perdure_worker import _archives

_POLL_SECONDS = 0.05


@contextlib.contextmanager
def claimed(folder: Path, paths: Collection[Path], on_wait: Callable[[Path], None]) -> Iterator[set[Path]]:
    """Yields those of the paths that were there before, which stay. `folder` is the same for all the attempts."""
    folder.mkdir(0o700, exist_ok=True)
    if folder.lstat().st_uid != os.geteuid():
        raise PermissionError(0, "it belongs to another user", str(folder))
    with (folder / "locks").open("a+b") as locks:
        while busy := _lock(locks.fileno(), paths):
            on_wait(busy)
            time.sleep(_POLL_SECONDS)
        # A note outlasts an agent that is killed, and tells the next one that what it finds is only a leftover.
        notes = {path: folder / _digest(path).hex() for path in paths}
        for path in (path for path, note in notes.items() if note.exists()):
            _archives.remove(path)
        ours = {path: note for path, note in notes.items() if not os.path.lexists(path)}
        for note in ours.values():
            note.touch()
        try:
            yield notes.keys() - ours.keys()
        finally:
            for path, note in ours.items():
                with contextlib.suppress(OSError):
                    _archives.remove(path)
                    note.unlink()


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

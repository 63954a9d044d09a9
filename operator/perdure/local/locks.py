"""File locks. The kernel drops one when its last holder ends, however it ends, so a free lock proves a death."""

import asyncio
import fcntl
from pathlib import Path
from typing import BinaryIO, Final

POLL_SECONDS: Final = 0.02


def take(path: Path, *, shared: bool = False) -> BinaryIO | None:
    """The lock, held until the file is closed, or None if someone else has it."""
    file = path.open("ab")
    try:
        fcntl.flock(file, (fcntl.LOCK_SH if shared else fcntl.LOCK_EX) | fcntl.LOCK_NB)
    except BlockingIOError:
        file.close()
        return None
    return file


async def wait_for(path: Path, *, shared: bool = False) -> BinaryIO:
    while True:
        if lock := take(path, shared=shared):
            return lock
        await asyncio.sleep(POLL_SECONDS)


def is_free(path: Path, *, shared: bool = False) -> bool:
    lock = take(path, shared=shared)
    if lock:
        lock.close()
    return lock is not None


def is_shared(path: Path) -> bool:
    """Whether others hold the lock shared. Asked twice, since an exclusive holder may let go between the two tests."""
    return not is_free(path) and is_free(path, shared=True) and not is_free(path)

"""Processes and signals, above all for making sure that nothing a step started outlives its attempt."""

from __future__ import annotations

import contextlib
import os
import signal
import sys
from collections.abc import Collection, Container
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    import resource

_PR_SET_CHILD_SUBREAPER = 36


def adopt_orphans() -> None:
    """Have descendants that lose their parent become our children, so that daemons cannot slip away."""
    if sys.platform == "linux":
        import ctypes

        ctypes.CDLL(None).prctl(_PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)


def signal_group(group: int, number: signal.Signals) -> None:
    with contextlib.suppress(ProcessLookupError, PermissionError):
        os.killpg(group, number)


def hear(numbers: Collection[int]) -> int:
    """A pipe with a byte for each signal. A handler would wait for the main thread, which may be asleep."""
    heard, tell = os.pipe()
    os.set_blocking(tell, False)
    signal.set_wakeup_fd(tell)
    for number in numbers:
        signal.signal(number, lambda *_: None)
    signal.pthread_sigmask(signal.SIG_UNBLOCK, numbers)
    return heard


def has_members(group: int) -> bool:
    try:
        os.killpg(group, 0)
    except (ProcessLookupError, PermissionError):
        return False
    return True


def has_children() -> bool:
    """It reaps one that has ended, so it is for a process that is done with them."""
    try:
        os.waitpid(-1, os.WNOHANG)
    except ChildProcessError:
        return False
    return True


def kill_descendants(*, sparing: Container[int]) -> list[resource.struct_rusage]:
    """All but these children and theirs. Each round's grandchildren are adopted, and go in the next.

    Returns what each of those that it has reaped had used.
    """
    own, used = os.getpid(), []
    while killed := [pid for pid, parent in parents().items() if parent == own and pid not in sparing and _kill(pid)]:
        for child in killed:
            with contextlib.suppress(ChildProcessError):
                used.append(os.wait4(child, 0)[2])
    return used


def descendants(*, sparing: Container[int]) -> list[int]:
    """All but these children and theirs."""
    children: dict[int, list[int]] = {}
    for pid, parent in parents().items():
        if pid not in sparing:
            children.setdefault(parent, []).append(pid)
    found, unvisited = [], children.pop(os.getpid(), [])
    while unvisited:
        found.append(pid := unvisited.pop())
        unvisited += children.pop(pid, ())
    return found


def exit_code(wait_status: int) -> int:
    """As a shell reports it: 128 and the signal's number for a process that was killed."""
    code = os.waitstatus_to_exitcode(wait_status)
    return code if code >= 0 else 128 - code


def parents() -> dict[int, int]:
    """Of every process."""
    found = {}
    for pid in filter(str.isdigit, os.listdir("/proc") if sys.platform == "linux" else ()):  # noqa: PTH208
        with contextlib.suppress(OSError, IndexError), open(f"/proc/{pid}/stat", "rb", buffering=0) as stat:  # noqa: PTH123
            found[int(pid)] = int(stat.read(1024).rpartition(b")")[2].split(None, 2)[1])
    return found


def _kill(pid: int) -> bool:
    """False for one that we may not signal, and would wait for in vain."""
    try:
        os.kill(pid, signal.SIGKILL)
    except ProcessLookupError:
        return True  # It has been reaped since, and its children are ours by now.
    except PermissionError:
        return False
    return True

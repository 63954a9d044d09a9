"""The processor time and the peak memory of one attempt's processes.

The kernel's own counts are used wherever it has them. They are exact, and cost an attempt only a few system calls. It
has none for the memory of several processes together, so that is sampled. A cgroup's counts would not do: they include
the page cache, a pool's other slots, and on a laptop other programs.
"""

from __future__ import annotations

import os
import re
import sys
import threading
import time
from collections.abc import Collection
from typing import TYPE_CHECKING, Any, NamedTuple

from perdure_worker._agent import processes
from perdure_worker._resource import resource

if TYPE_CHECKING:
    import argparse

_IS_LINUX = sys.platform == "linux"
_SAMPLE_SECONDS = 0.1
# So that sampling takes a hundredth of a core at most, however many processes and pages there are.
_PAUSE_PER_COST = 100
_PEAK = re.compile(rb"VmHWM:\s*(\d+)")
_RESIDENT = re.compile(rb"VmRSS:\s*(\d+)")
_PROPORTIONAL = re.compile(rb"\nPss:\s*(\d+)")


class Reading(NamedTuple):
    """What an interpreter says of itself after an attempt. All but `peak` count from its start."""

    seconds: float = 0
    """With its children's."""
    children_seconds: float = 0
    children_peak: int = 0
    peak: int | None = None


def read_own() -> Reading:
    own, children = resource.getrusage(resource.RUSAGE_SELF), resource.getrusage(resource.RUSAGE_CHILDREN)
    peak = _size(_PEAK, _read("/proc/self/status")) or None
    return Reading(_seconds(own) + _seconds(children), _seconds(children), children.ru_maxrss << 10, peak)


def reset_peak(pid: int) -> bool:
    """False if the kernel cannot, as in some sandboxes."""
    try:
        file = os.open(f"/proc/{pid}/clear_refs", os.O_WRONLY)
        try:
            return os.write(file, b"5") == 1
        finally:
            os.close(file)
    except OSError:
        return False


def requests(options: argparse.Namespace) -> dict[str, float]:
    """Those of one slot, as a report names them. Kubernetes gives 0 for a request that is not set."""
    shares = {
        "cpuRequest": options.cpu_request / 1000 / options.slots,
        "memoryRequestBytes": options.memory_request // options.slots,
    }
    return {name: share for name, share in shares.items() if share}


class Meter:
    """Of one attempt. Any thread may tell it something."""

    def __init__(self) -> None:
        self._began = time.monotonic()
        self._next_sample = 0.0
        self._lock = threading.Lock()
        self._seconds = 0.0
        self._peak = 0
        self._unseen = 0
        """The most that a process may have had, of those whose own peak the kernel cannot tell."""
        self._is_sampled = self._is_answered = False
        self._has_the_peak = _IS_LINUX

    def give_up_on_memory(self) -> None:
        self._has_the_peak = False

    def count_exit(self, used: resource.struct_rusage, before: Reading | None = None) -> None:
        """Of a process and the children that it waited for. `before` is the last that an interpreter said."""
        before = before or Reading()
        # The peak of a new process starts at that of its parent, and exec does not reset it.
        inherited = max(resource.getrusage(resource.RUSAGE_SELF).ru_maxrss << 10, before.children_peak)
        with self._lock:
            self._seconds += _seconds(used) - before.seconds
            if (peak := used.ru_maxrss << 10) > inherited:
                self._peak = max(self._peak, peak)
            elif not self._is_answered:
                self._unseen = max(self._unseen, peak)

    def count_answer(self, now: Reading, before: Reading) -> None:
        with self._lock:
            self._is_answered = True
            self._seconds += now.seconds - before.seconds
            self._peak = max(self._peak, now.peak or 0)
            if now.children_peak > before.children_peak:
                self._peak = max(self._peak, now.children_peak)
            elif now.children_seconds > before.children_seconds:
                self._unseen = max(self._unseen, now.children_peak)

    def sample_if_due(self, others: Collection[int]) -> None:
        if time.monotonic() >= self._next_sample:
            self.sample(others)

    def sample(self, others: Collection[int]) -> None:
        """`others` are those of our children that are not this attempt's."""
        began = time.thread_time()
        statuses = {pid: _read(f"/proc/{pid}/status") for pid in processes.descendants(sparing=others)}
        peak = max((_size(_PEAK, status) for status in statuses.values()), default=0)
        # The sum counts a shared page once for each process. Dividing those takes far longer, so it is a last resort.
        if sum(_size(_RESIDENT, status) for status in statuses.values()) > max(peak, self._peak):
            peak = max(peak, sum(_size(_PROPORTIONAL, _read(f"/proc/{pid}/smaps_rollup")) for pid in statuses))
        with self._lock:
            self._peak, self._is_sampled = max(self._peak, peak), self._is_sampled or peak > 0
        self._next_sample = time.monotonic() + max(_SAMPLE_SECONDS, _PAUSE_PER_COST * (time.thread_time() - began))

    def result(self, *, was_stopped: bool) -> dict[str, Any] | None:
        """Once the attempt's processes have ended. Only Linux lets us adopt, and so count, a killed one's children."""
        if was_stopped and not _IS_LINUX:
            return None
        is_known = self._has_the_peak and self._peak and (self._is_sampled or self._peak >= self._unseen)
        return {
            "seconds": round(time.monotonic() - self._began, 6),
            "cpuSeconds": round(max(0, self._seconds), 6),
            "peakMemoryBytes": self._peak if is_known else None,
        }


def _seconds(used: resource.struct_rusage) -> float:
    return used.ru_utime + used.ru_stime


def _size(kibibytes: re.Pattern[bytes], text: bytes) -> int:
    return int(found[1]) << 10 if (found := kibibytes.search(text)) else 0


def _read(path: str) -> bytes:
    try:
        file = os.open(path, os.O_RDONLY)
        try:
            return os.read(file, 8192)
        finally:
            os.close(file)
    except OSError:
        return b""

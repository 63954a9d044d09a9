"""Notices when the kernel killed one of the step's processes for lack of memory, which a script may well ignore."""

from __future__ import annotations

import contextlib
import re
from pathlib import Path

_COUNTERS = ("/sys/fs/cgroup/memory.events", "/sys/fs/cgroup/memory/memory.oom_control")


def out_of_memory_kills() -> int:
    for counter in _COUNTERS:
        with contextlib.suppress(OSError):
            if found := re.search(r"^oom_kill (\d+)$", Path(counter).read_text(encoding="ascii"), re.MULTILINE):
                return int(found[1])
    return 0

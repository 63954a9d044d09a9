"""The file in which a step says how far it has come, as `DONE/TOTAL`. Its last line counts."""

from __future__ import annotations

import contextlib
import os
import re
from pathlib import Path

_NUMBER = rb"(\d{1,15}(?:\.\d{1,9})?)"
_LAST_LINE = re.compile(rb"(?:^|\n)\s*%s\s*/\s*%s\s*\Z" % (_NUMBER, _NUMBER))
_TAIL_BYTES = 128


class ProgressFile:
    def __init__(self, folder: Path) -> None:
        self.path = f"{folder}/progress"
        self._latest: dict[str, float] | None = None

    def read(self) -> dict[str, float] | None:
        """What was last read stands while the file is being rewritten, or makes no sense."""
        # Without blocking, since a heartbeat waits for this and the step may have put anything there.
        with contextlib.suppress(OSError), os.fdopen(os.open(self.path, os.O_NONBLOCK), "rb", buffering=0) as file:
            start = max(0, file.seek(0, os.SEEK_END) - _TAIL_BYTES)
            found = _LAST_LINE.search(os.pread(file.fileno(), _TAIL_BYTES, start))
            if found and (total := float(found[2])) > 0:
                self._latest = {"done": min(float(found[1]), total), "total": total}
        return self._latest

    def remove(self) -> None:
        with contextlib.suppress(OSError):
            os.unlink(self.path)  # noqa: PTH108

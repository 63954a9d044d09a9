"""The step's process: started in a session of its own, waited for, and ended together with all that it started."""

from __future__ import annotations

import contextlib
import errno
import os
import signal
import subprocess
import threading
import time
from collections.abc import Callable
from pathlib import Path

from perdure_worker._agent import processes
from perdure_worker._agent.runners import StepFailedError


class Child:
    def __init__(
        self, command: list[str], env: dict[str, str], *, log: int, stdout: Path | None, on_exit: Callable[[int], None]
    ) -> None:
        with stdout.open("wb") if stdout else contextlib.nullcontext(log) as out:
            try:
                self._process = subprocess.Popen(
                    command, env=env, stdin=subprocess.DEVNULL, stdout=out, stderr=log, start_new_session=True
                )
            except ValueError:
                message = "a variable or argument holds a NUL character. Pass such data in `input`"
                raise StepFailedError("NonRetryable", message) from None
            except OSError as error:
                hint = ". Pass large data in `input`, not in `env` or `args`" if error.errno == errno.E2BIG else ""
                raise StepFailedError("NonRetryable", f"cannot run {command[0]}: {error.strerror}{hint}") from None
        self._exited = threading.Event()
        threading.Thread(target=self._reap, args=(on_exit,), daemon=True).start()

    def terminate(self, patience: float) -> None:
        deadline = time.monotonic() + patience
        processes.signal_group(self._process.pid, signal.SIGTERM)
        # A shell ends at once, and the program that it started may still be clearing up.
        if self._exited.wait(patience):
            while processes.has_members(self._process.pid) and time.monotonic() < deadline:
                time.sleep(0.02)

    def kill(self) -> None:
        processes.signal_group(self._process.pid, signal.SIGKILL)
        self._exited.wait()
        processes.kill_descendants()

    def _reap(self, on_exit: Callable[[int], None]) -> None:
        # Any child, because orphans are adopted and would pile up as zombies during a long step.
        while (ended := os.wait())[0] != self._process.pid:
            pass
        self._process.returncode = processes.exit_code(ended[1])
        on_exit(self._process.returncode)
        self._exited.set()

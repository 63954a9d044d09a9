"""The processes of steps: each started in a session of its own, waited for, and ended with all that it started."""

from __future__ import annotations

import errno
import os
import signal
import subprocess
import threading
import time
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path

from perdure_worker._agent import processes
from perdure_worker._agent.stops import StepFailedError


def refuse_nul(texts: Iterable[str]) -> None:
    if any("\0" in text for text in texts):
        raise StepFailedError("NonRetryable", "a variable or argument holds a NUL character. Pass such data in `input`")


class Children:
    def __init__(self, log: int) -> None:
        self._log = log
        self._live: dict[int, Child] = {}
        self._changed = threading.Condition()
        threading.Thread(target=self._keep_reaping, daemon=True).start()

    def start(
        self,
        command: list[str],
        env: dict[str, str],
        on_exit: Callable[[int], None],
        *,
        stdout: int | None = None,
        pass_fds: Sequence[int] = (),
        directory: Path | None = None,
    ) -> Child:
        refuse_nul([*command, *env.values()])
        with self._changed:
            try:
                process = subprocess.Popen(
                    command,
                    env=env,
                    cwd=directory,
                    stdin=subprocess.DEVNULL,
                    stdout=self._log if stdout is None else stdout,
                    stderr=self._log,
                    pass_fds=pass_fds,
                    start_new_session=True,
                )
            except OSError as error:
                act = f"enter {directory}" if directory and error.filename == directory else f"run {command[0]}"
                hint = ". Pass large data in `input`, not in `env` or `args`" if error.errno == errno.E2BIG else ""
                raise StepFailedError("NonRetryable", f"cannot {act}: {error.strerror}{hint}") from None
            child = self._live[process.pid] = Child(process, on_exit)
            self._changed.notify()
        return child

    def kill(self, child: Child) -> None:
        """Kill the process group, and any descendants that have left its session."""
        processes.signal_group(child.id, signal.SIGKILL)
        child.exited.wait()
        processes.kill_descendants(sparing=self._live)

    def _keep_reaping(self) -> None:
        """Reap every child, because orphans are adopted and would pile up as zombies during a long step."""
        while True:
            try:
                pid, status = os.wait()
            except ChildProcessError:
                with self._changed:
                    self._changed.wait_for(lambda: self._live)
            else:
                with self._changed:
                    if child := self._live.pop(pid, None):
                        child.record_exit(processes.exit_code(status))


class Child:
    def __init__(self, process: subprocess.Popen[bytes], on_exit: Callable[[int], None]) -> None:
        self.id = process.pid
        self.exited = threading.Event()
        self._process = process
        self._on_exit = on_exit

    def record_exit(self, code: int) -> None:
        self._process.returncode = code
        self._on_exit(code)
        self.exited.set()

    def terminate(self, grace_seconds: float, number: signal.Signals) -> None:
        deadline = time.monotonic() + grace_seconds
        processes.signal_group(self.id, number)
        # A shell ends at once, and the program that it started may still be clearing up.
        if self.exited.wait(grace_seconds):
            while processes.has_members(self.id) and time.monotonic() < deadline:
                time.sleep(0.02)

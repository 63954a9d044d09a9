"""The processes of steps: each started in a session of its own, waited for, and ended with all that it started."""

from __future__ import annotations

import errno
import os
import resource
import signal
import subprocess
import sys
import threading
import time
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path

from perdure_worker._agent import processes
from perdure_worker._agent.stops import StepFailedError
from perdure_worker._agent.usage import Meter


def refuse_nul(texts: Iterable[str]) -> None:
    if any("\0" in text for text in texts):
        raise StepFailedError("NonRetryable", "a variable or argument holds a NUL character. Pass such data in `input`")


class Children:
    def __init__(self, log: int) -> None:
        self.meter = Meter()
        """That of the latest attempt, which is told of the orphans that end."""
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
        with self._changed:
            for used in processes.kill_descendants(sparing=self._live):
                self.meter.count_exit(used)

    def _keep_reaping(self) -> None:
        """Reap every child, because orphans are adopted and would pile up as zombies during a long step."""
        while True:
            try:
                self._reap_the_next()
            except ChildProcessError:
                with self._changed:
                    self._changed.wait_for(lambda: self._live)

    def _reap_the_next(self) -> None:
        """An orphan is reaped and counted under the lock, or its attempt could end in between. Only Linux has any."""
        if sys.platform == "linux":
            os.waitid(os.P_ALL, 0, os.WEXITED | os.WNOWAIT)
            with self._changed:
                self._record(*os.wait4(-1, os.WNOHANG))
        else:
            ended = os.wait4(-1, 0)
            with self._changed:
                self._record(*ended)

    def _record(self, pid: int, status: int, used: resource.struct_rusage) -> None:
        if child := self._live.pop(pid, None):
            child.record_exit(processes.exit_code(status), used)
        elif pid:
            self.meter.count_exit(used)


class Child:
    def __init__(self, process: subprocess.Popen[bytes], on_exit: Callable[[int], None]) -> None:
        self.id = process.pid
        self.used: resource.struct_rusage | None = None
        """Once it has exited."""
        self.exited = threading.Event()
        self._process = process
        self._on_exit = on_exit

    def record_exit(self, code: int, used: resource.struct_rusage) -> None:
        self._process.returncode, self.used = code, used
        self._on_exit(code)
        self.exited.set()

    def terminate(self, grace_seconds: float, number: signal.Signals) -> None:
        deadline = time.monotonic() + grace_seconds
        processes.signal_group(self.id, number)
        # A shell ends at once, and the program that it started may still be clearing up.
        if self.exited.wait(grace_seconds):
            while processes.has_members(self.id) and time.monotonic() < deadline:
                time.sleep(0.02)

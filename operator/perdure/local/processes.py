"""The processes that stand for Pods. They end with this one."""

import asyncio
import contextlib
import os
import shutil
import signal
import sys
from asyncio.subprocess import DEVNULL, PIPE, Process
from collections.abc import Awaitable, Callable, Mapping, Sequence
from pathlib import Path
from typing import BinaryIO, Final

from perdure.engine.errors import CannotStartError
from perdure.spec.fields.settings import USUAL_GRACE_PERIOD

# For effects under way and a goodbye, beside the step's own grace period.
_AGENT_SECONDS: Final = 15
# The command reads these in any case of letters.
_CREDENTIALS: Final = ("PERDURE_DATABASE_URL", "PERDURE_TOKEN")


class Processes:
    def __init__(
        self,
        server: str,
        scratch: Path,
        run_lock: BinaryIO,
        directory: Path | None = None,
        grace_period: float = USUAL_GRACE_PERIOD,
    ) -> None:
        """`grace_period` is the longest of any step that its workers may run."""
        self._patience = _AGENT_SECONDS + grace_period
        self._server = server
        self._scratch = scratch
        self._run_lock = run_lock
        self._directory = directory
        self._live: dict[str, Process] = {}
        self._watchers: set[asyncio.Task[None]] = set()

    async def start(
        self,
        name: str,
        token: str,
        flags: Sequence[str],
        env: Mapping[str, str | None],
        on_exit: Callable[[int], Awaitable[None]],
    ) -> None:
        """A variable that is None is left out."""
        whole = {**{name: text for name, text in os.environ.items() if name.upper() not in _CREDENTIALS}, **env}
        folder = self._scratch / name
        folder.mkdir(parents=True, exist_ok=True)
        (folder / "token").write_text(token)
        try:
            process = await asyncio.create_subprocess_exec(
                *(sys.executable, "-P", "-m", "perdure_worker", "--lifeline", "--server", self._server),
                *("--token-file", str(folder / "token"), "--scratch", str(folder), *flags),
                cwd=self._directory,
                stdin=PIPE,
                stdout=DEVNULL,
                stderr=DEVNULL,
                env={name: value for name, value in whole.items() if value is not None},
                # While any worker lives the run stays locked, so that no other command takes it over too soon.
                pass_fds=[self._run_lock.fileno()],
                start_new_session=True,
            )
        except (OSError, ValueError) as error:
            raise CannotStartError(f"cannot start a worker: {error}") from None
        self._live[name] = process
        self._watchers.add(watcher := asyncio.create_task(self._watch(name, folder, on_exit)))
        watcher.add_done_callback(self._watchers.remove)

    def send(self, name: str, number: signal.Signals) -> None:
        if process := self._live.get(name):
            with contextlib.suppress(ProcessLookupError):
                process.send_signal(number)

    async def aclose(self) -> None:
        """End every worker, as a cluster would but with no draining: a signal, a grace period, and then no more."""
        try:
            for name in self._live:
                self.send(name, signal.SIGINT)
                # A shell's background job ignores SIGINT, and so does its worker until that has started up.
                self.send(name, signal.SIGTERM)
            await self._wait()
        finally:
            for process in self._live.values():
                _close_stdin(process)
            await self._wait()

    async def _wait(self) -> None:
        if self._watchers:
            await asyncio.wait(self._watchers, timeout=self._patience)

    async def _watch(self, name: str, folder: Path, on_exit: Callable[[int], Awaitable[None]]) -> None:
        status = await self._live[name].wait()
        _close_stdin(self._live.pop(name))
        shutil.rmtree(folder, ignore_errors=True)
        await on_exit(status if status >= 0 else 128 - status)


def _close_stdin(process: Process) -> None:
    assert process.stdin
    process.stdin.close()

"""Starts a process for each attempt, where a cluster would start a Pod. The processes end with this one."""

import asyncio
import contextlib
import os
import shutil
import sys
from asyncio.subprocess import DEVNULL, PIPE, Process
from pathlib import Path
from typing import BinaryIO, Final

from perdure.engine.engine import Engine
from perdure.engine.ports import CannotStartError, Launch
from perdure.local.references import References
from perdure.local.site import LocalSite
from perdure.store.database import UnavailableError

_LAST_WORDS_SECONDS: Final = 0.5
_GRACE_SECONDS: Final = 25


class ProcessLauncher:
    def __init__(
        self,
        engine: Engine,
        site: LocalSite,
        server: str,
        scratch: Path,
        references: References,
        run_lock: BinaryIO,
        directory: Path | None = None,
    ) -> None:
        self._engine = engine
        self._site = site
        self._server = server
        self._scratch = scratch
        self._references = references
        self._run_lock = run_lock
        self._directory = directory
        self._launched: set[str] = set()
        self._unreported: set[str] = set()
        self._processes: dict[str, Process] = {}
        self._watchers: set[asyncio.Task[None]] = set()

    async def launch(self, launch: Launch) -> None:
        if launch.name in self._launched:
            return
        env = {**os.environ, "PERDURE_DATABASE_URL": None, **self._references.environment(launch.step)}
        folder = self._scratch / launch.name
        folder.mkdir(parents=True, exist_ok=True)
        (folder / "token").write_text(self._site.token_for(launch.run.namespace, launch.name))
        try:
            process = await asyncio.create_subprocess_exec(
                *(sys.executable, "-P", "-m", "perdure_worker", "--lifeline", "--server", self._server),
                *("--token-file", str(folder / "token"), "--scratch", str(folder)),
                *["--chaos"] * bool(launch.run.scenario),
                cwd=self._directory,
                stdin=PIPE,
                stdout=DEVNULL,
                stderr=DEVNULL,
                env={name: value for name, value in env.items() if value is not None},
                # While any worker lives the run stays locked, so that no other command takes it over too soon.
                pass_fds=[self._run_lock.fileno()],
                start_new_session=True,
            )
        except (OSError, ValueError) as error:
            raise CannotStartError(f"cannot start a worker: {error}") from None
        self._launched.add(launch.name)
        self._processes[launch.name] = process
        self._watchers.add(watcher := asyncio.create_task(self._watch(launch, process, folder)))
        watcher.add_done_callback(self._watchers.remove)

    def terminate(self, name: str, *, is_reported: bool) -> None:
        """The end of a worker that is not reported is like that of a Pod whose object is gone."""
        if process := self._processes.get(name):
            self._unreported |= set() if is_reported else {name}
            with contextlib.suppress(ProcessLookupError):
                process.terminate()

    async def aclose(self) -> None:
        """End every worker, as a cluster would: SIGTERM, a grace period, and then no more."""
        try:
            await self._wait(_LAST_WORDS_SECONDS)
            for name in self._processes:
                self.terminate(name, is_reported=True)
            await self._wait(_GRACE_SECONDS)
        finally:
            for process in self._processes.values():
                _cut_lifeline(process)
            await self._wait(_GRACE_SECONDS)

    async def _wait(self, seconds: float) -> None:
        if self._watchers:
            await asyncio.wait(self._watchers, timeout=seconds)

    async def _watch(self, launch: Launch, process: Process, folder: Path) -> None:
        status = await process.wait()
        del self._processes[launch.name]
        _cut_lifeline(process)
        shutil.rmtree(folder, ignore_errors=True)
        reason = f"its process ended with exit code {status if status >= 0 else 128 - status}"
        launches = self._engine.launches
        report = launches.vanished if launch.name in self._unreported else launches.ended
        # No heartbeat covers a worker that died before it registered, so this must get through.
        while True:
            with contextlib.suppress(UnavailableError, OSError):
                return await report(launch.run.namespace, launch.name, reason)
            await asyncio.sleep(1)


def _cut_lifeline(process: Process) -> None:
    assert process.stdin
    process.stdin.close()

"""The worker's first process. It forks an agent, or in a pool one for each slot, passes signals on, and clears up.

An agent must not be process 1 of a container, which ignores SIGKILL and SIGSTOP from inside. And where no container
ends with it, somebody has to kill the step of an agent that was killed.
"""

from __future__ import annotations

import argparse
import contextlib
import json
import os
import select
import shutil
import signal
import sys
import time
from pathlib import Path

from perdure_worker._agent import memory, processes, worker

_SIGNALS = {*worker.SIGNALS, signal.SIGCHLD}
_POLL_SECONDS = 0.1
_RESTART_SECONDS = 1.0


def _parse_options() -> argparse.Namespace:
    """Only Perdure's launchers write this command line."""
    parser = argparse.ArgumentParser(prog="perdure_worker")
    parser.add_argument("--server", required=True)
    parser.add_argument("--ca-file", type=Path, help="speak TLS, to a server that this authority vouches for")
    parser.add_argument("--token-file", required=True, type=Path)
    parser.add_argument("--scratch", required=True, type=Path)
    parser.add_argument("--secret", action="append", default=[], type=json.loads, help="where steps find a Secret")
    parser.add_argument("--lifeline", action="store_true", help="end at once when standard input closes")
    parser.add_argument("--chaos", action="store_true", help="hold for the faults of a Scenario")
    parser.add_argument("--pool", help="take on the tasks of this pool, one after another")
    parser.add_argument("--slots", type=int, default=1, help="be this many workers of the pool")
    parser.add_argument("--drain", type=float, default=0, help="after SIGTERM, let a step go on for this many seconds")
    parser.add_argument("--memory-bytes", type=int, help="the container's limit, or with none what its node has")
    parser.add_argument("--memory-request", type=int, default=0, help="the container's, in bytes")
    parser.add_argument("--cpu-request", type=int, default=0, help="the container's, in thousandths of a core")
    parser.add_argument("--entrypoint", type=json.loads, help="that of the image, for a step that has no command")
    parser.add_argument("--home", help="for steps whose own HOME cannot be written")
    parser.add_argument("--user-name", help="for steps whose image has no name for their user")
    parser.add_argument("--group-writable", action="store_true", help="let steps of other users change the files")
    return parser.parse_args()


def main() -> None:
    processes.adopt_orphans()
    if (options := _parse_options()).group_writable:
        os.umask(0o002)
    os._exit(_Supervisor(options).run())


class _Slot:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.key = ""
        self.not_before = 0.0


class _Supervisor:
    def __init__(self, given: argparse.Namespace) -> None:
        self._given = given
        self._share = memory.share(given)
        self._vacant = [_Slot(given.scratch / f"slot-{number}") for number in range(given.slots)]
        self._agents: dict[int, _Slot] = {}
        self._is_ending = False
        self._status = 0
        self._signals = processes.hear(_SIGNALS)

    def run(self) -> int:
        while self._agents or not self._is_ending:
            for slot in [slot for slot in self._vacant if not self._is_ending and slot.not_before <= time.monotonic()]:
                self._fill(slot)
            self._is_ending |= not self._given.pool
            self._listen()
            self._reap()
            if self._share:
                self._watch_memory(self._share)
        return self._status

    def _fill(self, slot: _Slot) -> None:
        self._vacant.remove(slot)
        shutil.rmtree(slot.folder, ignore_errors=True)
        slot.folder.mkdir(exist_ok=True)
        # Made up here, so that each agent is a new worker, and can be spoken for once it is dead.
        slot.key = os.urandom(24).hex()
        # Until the agent has handlers of its own.
        signal.pthread_sigmask(signal.SIG_BLOCK, _SIGNALS)
        if (agent := os.fork()) == 0:
            self._run_agent(slot)
        signal.pthread_sigmask(signal.SIG_UNBLOCK, _SIGNALS)
        self._agents[agent] = slot

    def _run_agent(self, slot: _Slot) -> None:
        status = 1
        try:
            signal.signal(signal.SIGCHLD, signal.SIG_DFL)
            signal.pthread_sigmask(signal.SIG_UNBLOCK, [signal.SIGCHLD])
            status = worker.work(self._given, slot.key, slot.folder)
            sys.stdout.flush()
        except Exception:  # noqa: BLE001
            sys.excepthook(*sys.exc_info())
        finally:
            os._exit(status)  # Threads may still be waiting for an engine that no longer matters.

    def _listen(self) -> None:
        lifeline = [0] if self._given.lifeline and not self._is_ending else []
        is_polling = self._share or self._vacant
        readable, _, _ = select.select([self._signals, *lifeline], [], [], _POLL_SECONDS if is_polling else None)
        self._is_ending |= 0 in readable
        for number in os.read(self._signals, 64) if self._signals in readable else b"":
            if number in (signal.SIGTERM, signal.SIGINT):
                self._is_ending = True
                for agent in self._agents:
                    os.kill(agent, number)

    def _reap(self) -> None:
        with contextlib.suppress(ChildProcessError):
            while (ended := os.waitpid(-1, os.WNOHANG))[0]:
                if slot := self._agents.pop(ended[0], None):
                    self._release_slot(slot, processes.exit_code(ended[1]))

    def _release_slot(self, slot: _Slot, status: int) -> None:
        processes.kill_descendants(sparing=self._agents)
        self._vacant.append(slot)
        self._status = status
        if status and not self._is_ending:
            slot.not_before = time.monotonic() + _RESTART_SECONDS
            worker.announce_death(self._given, slot.key, f"its slot ended with exit code {status}")

    def _watch_memory(self, share: int) -> None:
        """The kernel would end the whole container, and with it the other slots."""
        for agent, used in memory.of_families(self._agents).items():
            if used > share:
                os.kill(agent, worker.OVER_ITS_SHARE)

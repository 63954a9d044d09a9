"""A worker's life: register, claim the task that it was launched for, make one attempt at it, and say goodbye."""

from __future__ import annotations

import argparse
import contextlib
import os
import signal
import sys
import threading
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING

from perdure_worker._agent import processes
from perdure_worker._agent.attempt import GRACE_SECONDS, Attempt
from perdure_worker._agent.client import Client, LeaseGoneError, RefusedError, UnreachableError
from perdure_worker._agent.heartbeat import Heartbeat
from perdure_worker._agent.stops import Stop

if TYPE_CHECKING:
    from perdure_worker._agent.faults import Faults

_GOODBYE_SECONDS = 2.0


def work(arguments: list[str]) -> int:
    """Returns the exit code, which is 1 when there is something to look into."""
    parser = argparse.ArgumentParser(prog="perdure_worker")
    parser.add_argument("--server", required=True)
    parser.add_argument("--ca-file", type=Path, help="speak TLS, to a server that this authority vouches for")
    parser.add_argument("--token-file", required=True, type=Path)
    parser.add_argument("--scratch", required=True, type=Path)
    parser.add_argument("--memory-limit", help="the container's limit, to be named when the step exceeds it")
    parser.add_argument("--lifeline", action="store_true", help="end at once when standard input closes")
    parser.add_argument("--chaos", action="store_true", help="hold for the faults of a Scenario")
    options = parser.parse_args(arguments)
    processes.adopt_orphans()
    try:
        return _Worker(options).run()
    except (LeaseGoneError, RefusedError, UnreachableError) as error:
        print(f"perdure: {error}", file=sys.stderr)
        return 1


def _on_termination(react: Callable[[], None]) -> None:
    """An ordinary handler waits for the main thread, which sleeps on if another thread took the signal."""
    heard, tell = os.pipe()
    os.set_blocking(tell, False)
    signal.set_wakeup_fd(tell)
    for number in (signal.SIGTERM, signal.SIGINT):
        signal.signal(number, lambda *_: None)

    def listen() -> None:
        while os.read(heard, 1):
            react()

    threading.Thread(target=listen, daemon=True).start()


class _Worker:
    def __init__(self, options: argparse.Namespace) -> None:
        self._options = options
        self._client = Client(options.server, options.ca_file)
        # Made up here, so that each start of the process is a new worker, and a repeated registration is not.
        self._key = os.urandom(24).hex()
        self._attempt: Attempt | None = None
        self._is_shutting_down = False
        self._faults: Faults | None = None
        if options.chaos:
            from perdure_worker._agent import faults

            self._faults = faults.Faults(self._client, self._key, lambda: self._is_shutting_down)
        _on_termination(self._shut_down)
        if options.lifeline:
            threading.Thread(target=self._end_with_stdin, daemon=True).start()

    def run(self) -> int:
        token = self._options.token_file.read_text(encoding="ascii").strip()
        welcome = self._client.call("register", token, {"key": self._key})
        goodbye: dict[str, str] = {}
        try:
            return self._claim_and_attempt(Heartbeat(self._client, self._key, welcome["heartbeat"]))
        except Exception as error:
            # Only its type, since the message may quote a Secret.
            goodbye = {} if self._is_shutting_down else {"reason": f"its agent ended with {type(error).__name__}"}
            raise
        finally:
            self._client.give_up_in(_GOODBYE_SECONDS)
            with contextlib.suppress(UnreachableError):
                self._client.call("goodbye", self._key, goodbye)

    def _claim_and_attempt(self, heartbeat: Heartbeat) -> int:
        options, faults = self._options, self._faults
        if faults:
            faults.reach("before-claim", None)
        request = {"request": os.urandom(16).hex()}
        if self._is_shutting_down or not (leases := self._client.call("claim", self._key, request)["leases"]):
            return 0
        self._attempt = Attempt(self._client, leases[0], options.scratch, options.memory_limit, faults)
        heartbeat.leases[leases[0]["token"]] = self._attempt.stop
        if faults:
            faults.reach("after-lease", leases[0])
        return 0 if not self._is_shutting_down and self._attempt.run() in ("succeeded", "cancelled") else 1

    def _shut_down(self) -> None:
        if self._faults and self._faults.is_doomed:
            os.kill(os.getpid(), signal.SIGKILL)
        self._is_shutting_down = True
        self._client.give_up_in(2 * GRACE_SECONDS if self._attempt else 0)
        if self._attempt:
            self._attempt.stop(Stop.SHUTDOWN)

    def _end_with_stdin(self) -> None:
        while os.read(0, 1):
            pass
        self._is_shutting_down = True
        self._client.give_up_in(0)
        if self._attempt:
            self._attempt.stop(Stop.LEASE_GONE)

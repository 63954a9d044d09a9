"""A worker's life: register, claim, attempt, and say goodbye. In a pool it claims again until it is told to go."""

from __future__ import annotations

import argparse
import contextlib
import os
import signal
import sys
import threading
import time
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

from perdure_worker._agent import processes
from perdure_worker._agent.attempt import EFFECT_SECONDS, USUAL_GRACE_SECONDS, Attempt
from perdure_worker._agent.protocol.client import Client, LeaseGoneError, RefusedError, UnreachableError
from perdure_worker._agent.protocol.heartbeat import Heartbeat, Holder
from perdure_worker._agent.slot import SlotContext
from perdure_worker._agent.stops import Stop

if TYPE_CHECKING:
    from perdure_worker._agent.faults import Faults

OVER_ITS_SHARE = signal.SIGUSR1
SIGNALS = (signal.SIGTERM, signal.SIGINT, OVER_ITS_SHARE)

_GOODBYE_SECONDS = 2.0
_WAIT_SECONDS = 15.0
_PAUSE_SECONDS = 0.25
# For so long it takes each task that its own report makes ready. Then the runs that have waited longer get their turn.
_TURN_SECONDS = 0.25


def work(options: argparse.Namespace, key: str, folder: Path) -> int:
    """Returns the exit code, which is 1 when there is something to look into."""
    processes.adopt_orphans()
    try:
        return _Worker(options, key, folder).run()
    except (LeaseGoneError, RefusedError, UnreachableError) as error:
        print(f"perdure: {error}", file=sys.stderr)
        return 1


def announce_death(options: argparse.Namespace, key: str, reason: str) -> None:
    """It only spares the wait for a lease to expire, so it is tried once."""
    with contextlib.suppress(RefusedError, UnreachableError):
        Client(options.server, options.ca_file).try_once("goodbye", key, {"reason": reason}, timeout=_GOODBYE_SECONDS)


class _Worker:
    def __init__(self, options: argparse.Namespace, key: str, folder: Path) -> None:
        self._options = options
        self._key = key
        self._client = Client(options.server, options.ca_file)
        self._slot = SlotContext(folder, options)
        self._attempt: Attempt | None = None
        self._faults: Faults | None = None
        self._is_leaving = False
        self._stop: Stop | None = None
        """Set once not even the attempt under way may go on."""
        self._turn_ends = 0.0
        self._may_have_work = threading.Event()
        threading.Thread(target=self._handle_signals, args=(processes.hear(SIGNALS),), daemon=True).start()
        if options.lifeline:
            threading.Thread(target=self._end_with_stdin, daemon=True).start()

    def run(self) -> int:
        options = self._options
        token = options.token_file.read_text(encoding="ascii").strip()
        welcome = self._client.call("register", token, {"key": self._key, "pool": options.pool}, is_owed=False)
        heartbeat = Heartbeat(self._client, self._key, welcome["heartbeat"])
        goodbye: dict[str, str] = {}
        try:
            return self._serve_the_pool(heartbeat) if options.pool else self._serve_its_task(heartbeat)
        except Exception as error:
            # Only its type, since the message may quote a Secret.
            goodbye = {} if self._is_leaving else {"reason": f"its agent ended with {type(error).__name__}"}
            raise
        finally:
            self._client.give_up_in(_GOODBYE_SECONDS)
            with contextlib.suppress(UnreachableError):
                self._client.call("goodbye", self._key, goodbye)

    def _serve_its_task(self, heartbeat: Heartbeat) -> int:
        if self._options.chaos:
            self._open_to_faults().reach("before-claim", None)
        request = os.urandom(16).hex()
        # One that has started ahead of its task waits for it.
        while not (lease := self._claim(request)):
            if not self._wait_for_work():
                return 0
        with self._holding(lease, heartbeat) as attempt:
            if self._stop or not (report := attempt.run()):
                return 1
            attempt.send_report(report)
        return 0 if report["outcome"] in ("succeeded", "cancelled") else 1

    def _serve_the_pool(self, heartbeat: Heartbeat) -> int:
        """After a Scenario's attempt the slot gets a new agent, so that no fault outlasts the attempt."""
        (self._options.scratch / "registered").touch()
        request = os.urandom(16).hex()
        while not (self._is_leaving or self._faults):
            if not (lease := self._claim(request)):
                self._wait_for_work()
            self._turn_ends = time.monotonic() + _TURN_SECONDS
            while lease:
                # If the report's answer is lost, the claim above repeats this request and gets what that held.
                request = os.urandom(16).hex()
                lease = self._run_attempt(lease, heartbeat, request)
        return 0

    def _run_attempt(self, lease: dict[str, Any], heartbeat: Heartbeat, request: str) -> Any:
        """Returns the next lease, if the report brought one."""
        if self._options.chaos and lease["hasChaos"]:
            self._open_to_faults()
        with contextlib.suppress(LeaseGoneError), self._holding(lease, heartbeat) as attempt:
            if self._stop or not (report := attempt.run()):
                return None
            keeps_its_turn = time.monotonic() < self._turn_ends
            next_claim = (
                {} if self._is_leaving or self._faults else {"thenClaim": request, "keepsItsTurn": keeps_its_turn}
            )
            following = attempt.send_report(report | next_claim)
            if following and not (keeps_its_turn and following["run"] == lease["run"]):
                self._turn_ends = time.monotonic() + _TURN_SECONDS
            return following
        return None

    def _claim(self, request: str) -> Any:
        if self._is_leaving:
            return None
        return next(iter(self._client.call("claim", self._key, {"request": request}, is_owed=False)["leases"]), None)

    def _wait_for_work(self) -> bool:
        """False if there will be none. In a thread, so that one which is told to go need not wait for the answer."""
        answer = {"isWanted": True}

        def wait() -> None:
            try:
                reply = self._client.try_once("wait", self._key, {}, timeout=_WAIT_SECONDS, keeps_alive=True)
                answer.update(reply or {})
            except (RefusedError, UnreachableError) as error:
                answer["isWanted"] = isinstance(error, UnreachableError)
                time.sleep(_PAUSE_SECONDS)
            finally:
                self._may_have_work.set()

        self._may_have_work.clear()
        if not self._is_leaving:
            threading.Thread(target=wait, daemon=True).start()
            self._may_have_work.wait()
        return answer["isWanted"] and not self._is_leaving

    @contextlib.contextmanager
    def _holding(self, lease: dict[str, Any], heartbeat: Heartbeat) -> Iterator[Attempt]:
        self._attempt = Attempt(self._client, lease, self._slot, self._faults)
        heartbeat.leases[lease["token"]] = Holder(self._attempt.stop, self._attempt.progress.read)
        try:
            if self._faults:
                self._faults.reach("after-lease", lease)
            yield self._attempt
        finally:
            del heartbeat.leases[lease["token"]]
            self._attempt = None

    def _open_to_faults(self) -> Faults:
        from perdure_worker._agent import faults

        direct = Client(self._options.server, self._options.ca_file)
        self._faults = faults.Faults(self._client, direct, self._key, lambda: self._is_leaving)
        return self._faults

    def _handle_signals(self, signals: int) -> None:
        while number := os.read(signals, 1)[0]:
            if number == OVER_ITS_SHARE:
                self._free_memory()
            elif self._faults and self._faults.is_doomed:
                os.kill(os.getpid(), signal.SIGKILL)
            else:
                self._shut_down(self._options.drain if number == signal.SIGTERM else 0)

    def _shut_down(self, drain: float) -> None:
        """A pool's Pod has time for its drain and the usual grace period, so a longer one begins that much sooner.

        But stopping a step that has side effects puts it in doubt, so that gets all the time there is to finish.
        """
        attempt = self._attempt
        grace = attempt.grace_period if attempt else USUAL_GRACE_SECONDS
        after = drain if attempt and attempt.has_side_effects else max(0, drain - max(0, grace - USUAL_GRACE_SECONDS))
        self._leave(Stop.SHUTDOWN, after=after, patience=after + EFFECT_SECONDS + max(grace, USUAL_GRACE_SECONDS))

    def _free_memory(self) -> None:
        """Measured again, since the attempt that the supervisor saw may have ended, and the next is innocent."""
        attempt = self._attempt
        if not self._slot.is_over_its_share():
            return
        if attempt:
            attempt.stop(Stop.OUT_OF_MEMORY)
        for idle in self._slot.interpreters.ids():
            processes.signal_group(idle, signal.SIGKILL)

    def _end_with_stdin(self) -> None:
        while os.read(0, 1):
            pass
        self._leave(Stop.LEASE_GONE, after=0, patience=0)

    def _leave(self, why: Stop, *, after: float, patience: float) -> None:
        def stop() -> None:
            self._stop = why
            if attempt := self._attempt:
                attempt.stop(why)

        if after:
            threading.Timer(after, stop).start()
        else:
            stop()
        self._is_leaving = True
        self._client.give_up_in(patience)
        self._may_have_work.set()

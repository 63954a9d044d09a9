"""Tells the engine that this worker is alive, and which leases it holds. The thread ends with the process."""

from __future__ import annotations

import contextlib
import queue
import threading
import time
from collections.abc import Callable
from typing import NamedTuple

from perdure_worker._agent.protocol.client import Client, RefusedError, UnreachableError
from perdure_worker._agent.stops import Stop

# An engine that is only up for moments counts those moments as silence, so a failed beat is soon tried again.
_RETRIES_PER_BEAT = 10
_TIMEOUT_BEATS = 5


class Holder(NamedTuple):
    stop: Callable[[Stop], None]
    progress: Callable[[], dict[str, float] | None]


class Heartbeat:
    def __init__(self, client: Client, key: str, interval: float) -> None:
        self.leases: dict[str, Holder] = {}
        """By token."""
        self._client = client
        self._key = key
        self._interval = interval
        threading.Thread(target=self._keep_beating, daemon=True).start()

    def _keep_beating(self) -> None:
        """A beat that is slow to be answered may still count, so it is left open, and the next goes out beside it."""
        time.sleep(self._interval)
        while True:
            pauses: queue.SimpleQueue[float] = queue.SimpleQueue()
            try:
                threading.Thread(target=self._beat, args=(pauses.put,), daemon=True).start()
            except RuntimeError:  # The step has used up the Pod's processes.
                self._beat(pauses.put)
            with contextlib.suppress(queue.Empty):
                time.sleep(pauses.get(timeout=self._interval / 2))

    def _beat(self, pause_for: Callable[[float], None]) -> None:
        held, timeout = self.leases.copy(), _TIMEOUT_BEATS * self._interval
        progress = {token: told for token, holder in held.items() if (told := holder.progress())}
        try:
            reply = self._client.beat(self._key, {"leases": list(held), "progress": progress}, timeout=timeout)
        except (UnreachableError, RefusedError):
            pause_for(self._interval / _RETRIES_PER_BEAT)
            return
        self._interval = reply["heartbeat"]
        pause_for(self._interval)
        for token in reply["gone"]:
            held[token].stop(Stop.LEASE_GONE)
        for token in reply["cancel"]:
            held[token].stop(Stop.CANCEL)

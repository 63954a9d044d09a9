"""Tells the engine that this worker lives, and which leases it holds. The thread ends with the process."""

from __future__ import annotations

import threading
import time
from collections.abc import Callable

from perdure_worker._agent.client import Client, RefusedError, UnreachableError
from perdure_worker._agent.stops import Stop

# An engine that is only up for moments counts those moments as silence, so a failed beat is soon tried again.
_RETRIES_PER_BEAT = 10
_LEAST_PATIENCE_SECONDS = 1.0


class Heartbeat:
    def __init__(self, client: Client, key: str, interval: float) -> None:
        self.leases: dict[str, Callable[[Stop], None]] = {}
        """How to stop the step under each lease."""
        self._client = client
        self._key = key
        self._interval = interval
        threading.Thread(target=self._keep_beating, daemon=True).start()

    def _keep_beating(self) -> None:
        pause = self._interval
        while True:
            time.sleep(pause)
            try:
                self._beat()
                pause = self._interval
            except (UnreachableError, RefusedError):
                pause = self._interval / _RETRIES_PER_BEAT

    def _beat(self) -> None:
        held = dict(self.leases)
        patience = max(self._interval, _LEAST_PATIENCE_SECONDS)
        reply = self._client.try_once("heartbeat", self._key, {"leases": list(held)}, timeout=patience)
        self._interval = reply["heartbeat"]
        for token in reply["gone"]:
            held[token](Stop.LEASE_GONE)
        for token in reply["cancel"]:
            held[token](Stop.CANCEL)

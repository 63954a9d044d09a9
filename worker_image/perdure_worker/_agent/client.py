"""Calls to the engine. Each is safe to repeat, so one that gets no answer is repeated until it does."""

from __future__ import annotations

import http.client
import json
import math
import sys
import time
from typing import Any
from urllib.parse import urlsplit

_LEASE_GONE = 410
_CONNECT_SECONDS = 2.0
_ANSWER_SECONDS = 30.0
_LONGEST_PAUSE_SECONDS = 1.0


class UnreachableError(Exception):
    """No answer came. That says nothing about the lease."""


class LeaseGoneError(Exception):
    """The engine has ended this attempt."""


class RefusedError(Exception):
    """The engine understood, and will never agree."""


class Client:
    def __init__(self, server: str) -> None:
        self.address = urlsplit(server).netloc
        self._give_up_at = math.inf

    def give_up_in(self, seconds: float) -> None:
        self._give_up_at = min(self._give_up_at, time.monotonic() + seconds)

    def call(self, route: str, credential: str, message: dict[str, Any]) -> Any:
        pause = 0.05
        while True:
            try:
                return self.try_once(route, credential, message, timeout=_ANSWER_SECONDS)
            except UnreachableError as error:
                if time.monotonic() + pause > self._give_up_at:
                    raise
                if pause < _LONGEST_PAUSE_SECONDS <= 2 * pause:
                    print(f"perdure: still trying to reach {self.address}: {error}", file=sys.stderr)
            time.sleep(pause)
            pause = min(2 * pause, _LONGEST_PAUSE_SECONDS)

    def try_once(self, route: str, credential: str, message: dict[str, Any], *, timeout: float) -> Any:
        connection = http.client.HTTPConnection(self.address, timeout=min(timeout, _CONNECT_SECONDS))
        headers = {"Authorization": f"Bearer {credential}", "Content-Type": "application/json"}
        try:
            connection.connect()
            connection.sock.settimeout(timeout)
            connection.request("POST", f"/worker/v1/{route}", json.dumps(message).encode(), headers)
            response = connection.getresponse()
            body = response.read()
        except (OSError, http.client.HTTPException) as error:
            raise UnreachableError(str(error)) from error
        finally:
            connection.close()
        if response.status < 300:
            return json.loads(body) if body else None
        # A proxy on the way may answer anything. Only the engine's own word is final.
        if response.status >= 500 or response.getheader("Content-Type") != "application/problem+json":
            raise UnreachableError(f"status {response.status}")
        raise (LeaseGoneError if response.status == _LEASE_GONE else RefusedError)(json.loads(body)["detail"])

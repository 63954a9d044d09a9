"""Calls to the engine. Each is safe to repeat, so one that gets no answer is repeated until it does."""

from __future__ import annotations

import contextlib
import http.client
import json
import math
import socket
import sys
import time
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

_LEASE_GONE = 410
# A Service sends connections to a replica on a dead node for most of a minute, and only a new one can fare better.
_CONNECT_SECONDS = (0.25, 0.25, 0.25, 0.25, 1.0)
_ANSWER_SECONDS = 30.0
_LONGEST_PAUSE_SECONDS = 1.0


class UnreachableError(Exception):
    """No answer came. That says nothing about the lease."""


class LeaseGoneError(Exception):
    """The engine has ended this attempt."""


class RefusedError(Exception):
    """The engine understood, and will never agree."""


class Client:
    def __init__(self, server: str, ca_file: Path | None) -> None:
        self._server = urlsplit(server)
        self.address = (self._server.hostname or "", self._server.port or 80)
        self._tls = None
        if ca_file:
            import ssl

            self._tls = ssl.create_default_context(cafile=ca_file)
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
                    print(f"perdure: still trying to reach {self._server.netloc}: {error}", file=sys.stderr)
            time.sleep(pause)
            pause = min(2 * pause, _LONGEST_PAUSE_SECONDS)

    def try_once(self, route: str, credential: str, message: dict[str, Any], *, timeout: float) -> Any:
        connection = http.client.HTTPConnection(self._server.netloc)
        headers = {"Authorization": f"Bearer {credential}", "Content-Type": "application/json"}
        try:
            connection.sock = self._connect()
            connection.sock.settimeout(timeout)
            if self._tls:
                connection.sock = self._tls.wrap_socket(connection.sock, server_hostname=self._server.hostname)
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

    def _connect(self) -> socket.socket:
        for seconds in _CONNECT_SECONDS:
            with contextlib.suppress(TimeoutError):
                connected = socket.create_connection(self.address, seconds)
                connected.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                return connected
        raise TimeoutError("timed out")

"""Calls to the engine. Each is safe to repeat, so one that gets no answer is repeated until it does."""

from __future__ import annotations

import contextlib
import json
import math
import os
import socket
import sys
import time
from pathlib import Path
from typing import TYPE_CHECKING, Any, Union
from urllib.parse import urlsplit

from perdure_worker._agent.protocol.wire import Connection

if TYPE_CHECKING:
    import ssl

Message = Union[dict[str, Any], bytes]

_BYTES = "application/octet-stream"
_LEASE_GONE = 410
# A Service sends connections to a replica on a dead node for most of a minute, and only a new one can fare better.
_CONNECT_SECONDS = (0.25, 0.25, 0.25, 0.25, 1.0)
_ANSWER_SECONDS = 30.0
_LONGEST_PAUSE_SECONDS = 1.0
# Both are well within the 15 seconds after which the server closes an idle connection.
_KEEP_SECONDS = 2.0
_KEEP_FOR_BEATS_SECONDS = 10.0


class UnreachableError(Exception):
    """No answer came. That says nothing about the lease."""


class LeaseGoneError(Exception):
    """The engine has ended this attempt."""


class RefusedError(Exception):
    """The engine understood, and will not agree."""

    def __init__(self, status: int, detail: str) -> None:
        super().__init__(detail)
        self.status = status


def _trusting(ca_file: Path) -> ssl.SSLContext:
    # OpenSSL's settings in a step's image are for another build of it, and may leave this one with no ciphers. Steps
    # keep theirs, since they get the variables that this process was started with.
    os.environ["OPENSSL_CONF"] = os.devnull
    import ssl

    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    context.verify_flags |= ssl.VERIFY_X509_STRICT
    context.load_verify_locations(ca_file)
    return context


class _IdleConnections:
    def __init__(self, seconds: float) -> None:
        self._seconds = seconds
        self._kept: list[tuple[float, Connection]] = []

    def put(self, connection: Connection) -> None:
        self._kept.append((time.monotonic() + self._seconds, connection))

    def take(self) -> Connection | None:
        with contextlib.suppress(IndexError):
            while True:
                until, connection = self._kept.pop()
                if time.monotonic() < until:
                    return connection
                connection.close()
        return None


class Client:
    def __init__(self, server: str, ca_file: Path | None) -> None:
        self._server = urlsplit(server)
        self.address = (self._server.hostname or "", self._server.port or 80)
        self._tls = _trusting(ca_file) if ca_file else None
        self._give_up_at = math.inf
        self._for_calls: _IdleConnections | None = _IdleConnections(_KEEP_SECONDS)
        # Apart, since one that is kept for long may lead to a dead node. The next beat goes out beside one that hangs
        # there, but another call would wait.
        self._for_beats: _IdleConnections | None = _IdleConnections(_KEEP_FOR_BEATS_SECONDS)

    def divert(self, address: tuple[str, int]) -> None:
        """From here on, each call makes a new connection to that address."""
        self.address, self._for_calls, self._for_beats = address, None, None

    def give_up_in(self, seconds: float) -> None:
        self._give_up_at = min(self._give_up_at, time.monotonic() + seconds)

    def call(self, route: str, credential: str, message: Message, *, is_owed: bool = True) -> Any:
        """One that is not owed is given up as soon as the worker is leaving."""
        pause = 0.05
        while True:
            try:
                return self.try_once(route, credential, message, timeout=_ANSWER_SECONDS, keeps_alive=True)
            except UnreachableError as error:
                if self._give_up_at < (time.monotonic() + pause if is_owed else math.inf):
                    raise
                if pause < _LONGEST_PAUSE_SECONDS <= 2 * pause:
                    print(f"perdure: still trying to reach {self._server.netloc}: {error}", file=sys.stderr)
            time.sleep(pause)
            pause = min(2 * pause, _LONGEST_PAUSE_SECONDS)

    def try_once(
        self, route: str, credential: str, message: Message, *, timeout: float, keeps_alive: bool = False
    ) -> Any:
        return self._post(self._for_calls if keeps_alive else None, route, credential, message, timeout)

    def beat(self, key: str, message: Message, *, timeout: float) -> Any:
        """On the last one's connection, since a TLS handshake would cost the operator more than the beat does."""
        return self._post(self._for_beats, "heartbeat", key, message, timeout)

    def _post(
        self, idle: _IdleConnections | None, route: str, credential: str, message: Message, timeout: float
    ) -> Any:
        kind, content = (
            (_BYTES, message) if isinstance(message, bytes) else ("application/json", json.dumps(message).encode())
        )
        connection = idle.take() if idle else None
        try:
            connection = connection or self._connect(timeout)
            status, headers, body = connection.post(f"/worker/v1/{route}", credential, kind, content, timeout)
        except OSError as error:
            if connection:
                connection.close()
            raise UnreachableError(str(error)) from error
        # After an error, another replica may fare better.
        if idle and status < 300 and headers.get(b"connection") != b"close":
            idle.put(connection)
        else:
            connection.close()
        try:
            return _understood(status, headers.get(b"content-type", b"").decode(), body)
        except (ValueError, LookupError, TypeError):
            raise UnreachableError(f"status {status}, with an answer that is not the engine's") from None

    def _connect(self, timeout: float) -> Connection:
        plain = self._dial()
        plain.settimeout(timeout)
        secured = self._tls.wrap_socket(plain, server_hostname=self._server.hostname) if self._tls else plain
        return Connection(secured, self._server.netloc)

    def _dial(self) -> socket.socket:
        for seconds in _CONNECT_SECONDS:
            with contextlib.suppress(TimeoutError):
                connected = socket.create_connection(self.address, seconds)
                connected.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                return connected
        raise TimeoutError("timed out")


def _understood(status: int, kind: str, body: bytes) -> Any:
    if status < 300:
        return body if kind == _BYTES else json.loads(body or "null")
    # A proxy on the way may answer anything. Only the engine's own word is final.
    if status >= 500 or kind != "application/problem+json":
        raise UnreachableError(f"status {status}")
    detail = json.loads(body)["detail"]
    raise LeaseGoneError(detail) if status == _LEASE_GONE else RefusedError(status, detail)

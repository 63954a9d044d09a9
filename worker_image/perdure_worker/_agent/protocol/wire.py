"""As much of HTTP/1.1 as talking to the engine takes.

`http.client` imports `email`, which every Pod would wait for, and parses each answer with it.
"""

from __future__ import annotations

import socket
from typing import NamedTuple

_LONGEST_LINE = 8_192


class Reply(NamedTuple):
    status: int
    headers: dict[bytes, bytes]
    body: bytes


class Connection:
    def __init__(self, connected: socket.socket, host: str) -> None:
        self._socket = connected
        self._stream = connected.makefile("rb")
        self._host = host

    def post(self, path: str, bearer: str, kind: str, body: bytes, timeout: float) -> Reply:
        """Raises OSError for anything but a whole answer."""
        head = (
            f"POST {path} HTTP/1.1\r\nHost: {self._host}\r\nAuthorization: Bearer {bearer}\r\n"
            f"Content-Type: {kind}\r\nContent-Length: {len(body)}\r\n\r\n"
        )
        if timeout != self._socket.gettimeout():
            self._socket.settimeout(timeout)
        self._socket.sendall(head.encode() + body)
        try:
            status, headers = int(self._stream.readline(_LONGEST_LINE).split()[1]), {}
            while line := self._stream.readline(_LONGEST_LINE).strip():
                name, _, value = line.partition(b":")
                headers[name.lower()] = value.strip()
            content = self._stream.read(length := int(headers[b"content-length"]))
        except (LookupError, ValueError, OverflowError, MemoryError):
            raise ConnectionError("the connection closed, or the answer has no sound length") from None
        if len(content) != length:
            raise ConnectionError("the answer was cut short")
        return Reply(status, headers, content)

    def close(self) -> None:
        self._stream.close()
        self._socket.close()

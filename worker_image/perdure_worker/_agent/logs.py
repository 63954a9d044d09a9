"""Carries what a step prints to the engine, and to the worker's own output. It lives as long as one attempt.

The step never waits for the engine. When it prints faster than can be sent, the middle is dropped; the engine sees the
gap in the positions.
"""

from __future__ import annotations

import codecs
import collections
import contextlib
import os
import sys
import threading
from collections.abc import Callable

from perdure_worker._agent.client import LeaseGoneError, RefusedError, UnreachableError
from perdure_worker._agent.masking import Masker

_KEPT_AT_EACH_END = 2 * 1024 * 1024
_CHUNK_BYTES = 32 * 1024
_SEND_EVERY_SECONDS = 0.25
_TAIL_CHARACTERS = 4_000
_DRAIN_SECONDS = 5.0


class Log:
    def __init__(self, masker: Masker, send: Callable[[int, str], None]) -> None:
        self.tail = ""
        self._masker = masker
        self._send = send
        self._lock = threading.Lock()
        self._head: collections.deque[tuple[int, bytearray]] = collections.deque()
        self._rest: collections.deque[tuple[int, bytearray]] = collections.deque()
        self._position = 0
        self._closing = threading.Event()
        source, self.sink = os.pipe()
        self._reader = threading.Thread(target=self._read, args=(source,), daemon=True)
        self._sender = threading.Thread(target=self._keep_sending, daemon=True)
        self._reader.start()
        self._sender.start()

    def drain(self) -> None:
        """Read what is left, once the step's processes are gone."""
        os.close(self.sink)
        self._reader.join(_DRAIN_SECONDS)

    def note(self, message: str) -> None:
        self._add(f"perdure: {message}\n")

    def close(self) -> None:
        self._closing.set()
        self._sender.join()

    def _read(self, source: int) -> None:
        decoder = codecs.getincrementaldecoder("utf-8")(errors="replace")
        held = ""
        while data := os.read(source, _CHUNK_BYTES // 2):
            safe, held = self._masker.split(held + decoder.decode(data))
            self._add(safe)
        self._add(self._masker.text(held + decoder.decode(b"", final=True)))
        os.close(source)

    def _add(self, text: str) -> None:
        for start in range(0, len(text), _CHUNK_BYTES // 4):
            self._queue(text[start : start + _CHUNK_BYTES // 4].encode())
        self.tail = (self.tail + text)[-_TAIL_CHARACTERS:]

    def _queue(self, data: bytes) -> None:
        with contextlib.suppress(OSError):
            sys.stdout.buffer.write(data)
            sys.stdout.buffer.flush()
        with self._lock:
            queue = self._head if self._position < _KEPT_AT_EACH_END else self._rest
            if queue and len(queue[-1][1]) + len(data) <= _CHUNK_BYTES:
                queue[-1][1].extend(data)
            else:
                queue.append((self._position, bytearray(data)))
            self._position += len(data)
            while self._rest and self._position - self._rest[0][0] > _KEPT_AT_EACH_END:
                self._rest.popleft()

    def _keep_sending(self) -> None:
        is_last = False
        with contextlib.suppress(LeaseGoneError, RefusedError, UnreachableError):
            while not is_last:
                is_last = self._closing.wait(_SEND_EVERY_SECONDS)
                with self._lock:
                    chunks = [*self._head, *self._rest]
                    self._head.clear()
                    self._rest.clear()
                for position, data in chunks:
                    self._send(position, data.decode())

"""Whole files as streams of parts. A few parts are under way at once, and they are all that is held in memory."""

from __future__ import annotations

import collections
import contextlib
import functools
import hashlib
import io
import itertools
import os
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Executor, Future
from typing import Any

from perdure_worker._agent.files.parts import Parts
from perdure_worker._agent.protocol.client import RefusedError

AT_ONCE = 3
_FILES_IN_A_CALL = 2_000
_STORE_FULL = 413
_UNSENT_PART_BYTES = 1024 * 1024


class LostFileError(Exception):
    """The message continues a sentence that begins with the file's name."""

    def __init__(self, file: dict[str, Any], problem: str) -> None:
        super().__init__(problem)
        self.file = file


class Upload:
    """Once the store is full it only reads on, since content that the namespace has already needs no room."""

    def __init__(self, parts: Parts, threads: Executor, size: int, inspect: Callable[[bytes], None]) -> None:
        """`size` is as much as it is known to have. `inspect` sees each part before it leaves."""
        self._parts = parts
        self._threads = threads
        self._inspect = inspect
        self._call = os.urandom(16).hex()
        self._refusal: RefusedError | None = None
        self._location: dict[str, Any] = {"partSize": _UNSENT_PART_BYTES}
        with self._unless_full():
            self._location = parts.call("begin", {"call": self._call, "size": size})
        self._held: list[bytes] = []
        self._sending: collections.deque[Future[None]] = collections.deque()
        self._numbers = itertools.count()
        self._digest = hashlib.sha256()
        self._size = 0
        self.part_size: int = self._location["partSize"]

    def write(self, data: bytes) -> None:
        while data:
            room = self.part_size - self._size % self.part_size
            piece, data = data[:room], data[room:]
            self._held.append(piece)
            self._size += len(piece)
            if len(piece) == room:
                self._send()

    def finish(self, **facts: Any) -> dict[str, Any]:
        """What the attempt's report says of it. Nobody can read it until then."""
        if self._held:
            self._send()
        for each in self._sending:
            with self._unless_full():
                each.result()
        file = {"sha256": self._digest.hexdigest(), "size": self._size, **{key: it for key, it in facts.items() if it}}
        if self._refusal and not self._parts.call("reuse", {"call": self._call, "file": file})["isStored"]:
            raise self._refusal
        return {"upload": None if self._refusal else self._location["upload"], "file": file}

    def _send(self) -> None:
        part, self._held = b"".join(self._held), []
        self._inspect(part)
        if len(self._sending) == AT_ONCE:
            with self._unless_full():
                self._sending.popleft().result()
        if self._refusal:
            self._parts.check()
        else:
            self._sending.append(self._threads.submit(self._parts.put, self._location, next(self._numbers), part))
        self._digest.update(part)

    @contextlib.contextmanager
    def _unless_full(self) -> Iterator[None]:
        try:
            yield
        except RefusedError as error:
            if error.status != _STORE_FULL:
                raise
            self._refusal = error


class Download:
    def __init__(self, file: dict[str, Any], parts: Iterator[bytes], on_corruption: Callable[[], None]) -> None:
        self._file = file
        self._parts = parts
        self._on_corruption = on_corruption
        self._digest = hashlib.sha256()
        self._current = io.BytesIO()

    def read(self, size: int) -> bytes:
        """Fewer bytes only at its end."""
        data = self._current.read(size)
        while len(data) < size and (part := self.next_part()):
            self._current = io.BytesIO(part)
            data += self._current.read(size - len(data))
        return data

    def next_part(self) -> bytes:
        """No bytes at its end."""
        self._digest.update(part := next(self._parts, b""))
        return part

    def verify(self) -> None:
        for part in self._parts:
            self._digest.update(part)
        if self._digest.hexdigest() != self._file["sha256"]:
            self._on_corruption()
            raise LostFileError(self._file, "is corrupt: what the store has is not what was saved")


def downloads(parts: Parts, threads: Executor, files: Sequence[dict[str, Any]]) -> Iterator[Download]:
    """In order. Each must be verified before the next is taken, whose first parts are on their way by then."""
    locations: dict[str, Any] = {}
    for start in range(0, len(files), _FILES_IN_A_CALL):
        wanted = {file["sha256"]: file["size"] for file in files[start : start + _FILES_IN_A_CALL]}
        locations |= parts.call("locate", {"files": wanted})["files"]
    for file in (file for file in files if file["sha256"] not in locations):
        raise LostFileError(file, "is not stored in this namespace, or has been deleted")
    located = [(file, locations[file["sha256"]]) for file in files]
    asked = (
        threads.submit(parts.get, location, number)
        for file, location in located
        for number in range(_count(file, location))
    )
    arriving = _ahead(asked)
    for file, location in located:
        own = itertools.islice(arriving, _count(file, location))
        yield Download(file, own, functools.partial(parts.call, "corrupt", {"upload": location["upload"]}))


def _count(file: dict[str, Any], location: dict[str, Any]) -> int:
    return int(-(-file["size"] // location["partSize"]))


def _ahead(asked: Iterator[Future[bytes]]) -> Iterator[bytes]:
    window = collections.deque(itertools.islice(asked, AT_ONCE))
    while window:
        part = window.popleft().result()
        window.extend(itertools.islice(asked, 1))
        yield part

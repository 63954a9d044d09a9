"""Where a script leaves its output, in a file or on its standard output, and how that text becomes a value."""

from __future__ import annotations

import abc
import contextlib
import fcntl
import os
import signal
import sys
import threading
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

from perdure_worker import _values
from perdure_worker._agent.logs import Stream
from perdure_worker._values import BadValueError

_CHUNK_BYTES = 16 * 1024
_LAST_READ_SECONDS = 1.0
_JSON_SPACE = " \t\r\n"


class Output(abc.ABC):
    @abc.abstractmethod
    def is_too_large(self) -> bool: ...

    @abc.abstractmethod
    def await_writers(self, seconds: float) -> bool:
        """False if some process still has it open for writing after so long."""

    @abc.abstractmethod
    def content(self) -> bytes | None:
        """None if the script made no file."""

    def close(self) -> None:  # noqa: B027
        """After the script's processes have been killed."""


class OutputFile(Output):
    def __init__(self, path: Path, name: str) -> None:
        self._path = path
        self._name = name

    def is_too_large(self) -> bool:
        with contextlib.suppress(OSError):
            return self._path.stat().st_size > _values.MAX_BYTES
        return False

    def await_writers(self, seconds: float) -> bool:
        if self._has_writers():
            time.sleep(seconds)
            return False
        return True

    def content(self) -> bytes | None:
        if not os.path.lexists(self._path):
            return None
        try:
            if self._path.is_file():
                return self._path.read_bytes()
        except OSError as error:
            raise BadValueError(f"cannot be read: {error.strerror}") from None
        raise BadValueError("is not a file", f"Write {self._name} as an ordinary file")

    def _has_writers(self) -> bool:
        """Linux refuses a read lease on a file for as long as any process has it open for writing."""
        if sys.platform == "linux" and os.path.isfile(self._path):  # noqa: PTH113  It raises nothing.
            try:
                with self._path.open("rb") as file:
                    # A writer that comes during the lease has us signalled, by default with the fatal SIGIO.
                    fcntl.fcntl(file, fcntl.F_SETSIG, signal.SIGURG)
                    fcntl.fcntl(file, fcntl.F_SETLEASE, fcntl.F_RDLCK)
            except OSError as error:
                return isinstance(error, BlockingIOError)
        return False


class StandardOutput(Output):
    """A pipe, because a script that opens `/dev/stdout` again would empty a file, or write over its start."""

    def __init__(self, log: Stream, on_overflow: Callable[[], None]) -> None:
        source, self.sink = os.pipe()
        self._content = bytearray()
        self._reader = threading.Thread(target=self._read, args=(source, log, on_overflow), daemon=True)
        self._reader.start()

    def is_too_large(self) -> bool:
        return len(self._content) > _values.MAX_BYTES

    def await_writers(self, seconds: float) -> bool:
        self._reader.join(seconds)
        return not self._reader.is_alive()

    def content(self) -> bytes:
        return bytes(self._content)

    def close(self) -> None:
        self._reader.join(_LAST_READ_SECONDS)

    def _read(self, source: int, log: Stream, on_overflow: Callable[[], None]) -> None:
        with open(source, "rb", buffering=0) as pipe:
            while data := pipe.read(_CHUNK_BYTES):
                self._content += data
                if self.is_too_large():
                    return on_overflow()
                log.feed(data)
        return log.feed(b"")


def value_of(content: bytes, format_: str | None) -> Any:
    """`format_` is the step's `run.format`."""
    try:
        text = content.decode().removesuffix("\n")
    except UnicodeDecodeError:
        raise BadValueError("is not UTF-8 text", "Encode it, for instance with base64") from None
    if format_ == "json":
        try:
            return _values.as_json(_values.parse_exactly(text.removeprefix("\ufeff")))
        except ValueError as error:
            raise BadValueError(f'is not JSON, which "run.format" asks for: {error}') from None
    return _values.as_json(text if format_ == "text" else _guess(text))


def _guess(text: str) -> Any:
    with contextlib.suppress(ValueError):
        if text.lstrip(_JSON_SPACE).startswith(("{", "[", '"')):
            return _values.parse_exactly(text)
        # A version or a commit can look like a number, and must reach the next step as it was written.
        if _values.as_text(value := _values.parse(text)) == text:
            return value
    return text

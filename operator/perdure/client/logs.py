"""The lines of a run's logs."""

from collections.abc import Callable

from perdure.core.views import LogChunk


class LogLines:
    """Turns chunks of several attempts' logs back into whole lines."""

    def __init__(self, write: Callable[[LogChunk, str], None]) -> None:
        self._write = write
        self._begun: dict[tuple[str, int], tuple[LogChunk, list[str]]] = {}

    @property
    def is_within_a_line(self) -> bool:
        return bool(self._begun)

    def add(self, chunk: LogChunk) -> None:
        if chunk.dropped:
            self.finish(chunk.task)
            self._write(chunk, chunk.gap_notice)
        _, pieces = self._begun.pop((chunk.task, chunk.attempt), (chunk, []))
        *lines, rest = chunk.text.split("\n")
        for line in lines:
            self._write(chunk, "".join([*pieces, line]).removesuffix("\r"))
            pieces = []
        if rest or pieces:
            self._begun[chunk.task, chunk.attempt] = (chunk, [*pieces, rest])

    def finish(self, task: str | None = None) -> None:
        """Write the lines that never got their end: one task's, or all."""
        for key in [key for key in self._begun if task in (None, key[0])]:
            chunk, pieces = self._begun.pop(key)
            self._write(chunk, "".join(pieces))


def containing(text: str, write: Callable[[LogChunk, str], None]) -> Callable[[LogChunk, str], None]:
    """Passes on the lines that have the text in any case, and those that say where some were dropped."""
    wanted = text.casefold()
    return lambda chunk, line: write(chunk, line) if wanted in line.casefold() or line == chunk.gap_notice else None

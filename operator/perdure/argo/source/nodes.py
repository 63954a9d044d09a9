"""A value in an Argo manifest that knows its line. Reading it as what it is not refuses the file."""

import contextlib
from collections.abc import Iterator
from contextvars import ContextVar
from dataclasses import dataclass, replace
from typing import Final, Self

from perdure.argo.source.leftovers import DROPPED, REFUSED
from perdure.primitives import values
from perdure.primitives.problems import suggest
from perdure.primitives.values import Json, Path
from perdure.spec.yaml_reader import Document


@dataclass(frozen=True, slots=True, order=True)
class Note:
    file: str
    line: int
    message: str
    is_refusal: bool = False


class RefusalError(Exception):
    def __init__(self, note: Note) -> None:
        super().__init__(note.message)
        self.note = note

    def record(self) -> None:
        """In place of raising it, so that the next fault is found too."""
        _NOTES.get().add(self.note)


_NOTES: Final[ContextVar[set[Note]]] = ContextVar("notes")


@contextlib.contextmanager
def taking_notes() -> Iterator[set[Note]]:
    """A refusal that is raised ends the block, and becomes one of them."""
    notes: set[Note] = set()
    token = _NOTES.set(notes)
    try:
        yield notes
    except RefusalError as error:
        notes.add(error.note)
    finally:
        _NOTES.reset(token)


@dataclass(frozen=True, slots=True, eq=False)
class Node:
    value: Json
    path: Path
    document: Document
    file: str

    def __bool__(self) -> bool:
        """Whether it is there. An empty map is."""
        return self.value is not None

    def __getitem__(self, key: str) -> Self:
        return replace(self, value=self._as(dict, "a map").get(key), path=(*self.path, key))

    def __iter__(self) -> Iterator[Self]:
        for index, item in enumerate(self._as(list, "a list")):
            yield replace(self, value=item, path=(*self.path, index))

    def entries(self) -> dict[str, Self]:
        return {key: child for key in self._as(dict, "a map") if (child := self[key])}

    def by_name(self) -> dict[str, Self]:
        return {item["name"].text: item for item in self}

    def require(self, field: str) -> None:
        """Of each item."""
        for item in self:
            _ = item[field].text

    def holding(self, value: Json) -> Self:
        return replace(self, value=value)

    @property
    def field(self) -> str:
        return next((part for part in reversed(self.path) if isinstance(part, str)), "the document")

    @property
    def line(self) -> int:
        return self.document.line_of(self.path)

    @property
    def text(self) -> str:
        """As Argo has it, to which a number or a boolean is text too."""
        if self.value is None:
            raise self.refusal(f'"{self.field}" is missing. Add it.')
        if isinstance(self.value, dict | list):
            raise self.refusal(f'"{self.field}" must be text. Quote it.')
        return values.as_text(self.value)

    def text_or(self, default: str) -> str:
        return self.text if self else default

    @property
    def is_true(self) -> bool:
        return bool(self._as(bool, "true or false"))

    def only(self, *fields: str) -> Self:
        """The caller honours these fields. Each other one is dropped with a note, or refuses the file."""
        for key, child in self.entries().items():
            if key in fields or (not child.value and child.value != 0) or child.value is False:
                continue
            if key in DROPPED:
                child.note(f'"{key}" is dropped. {DROPPED[key]}')
            else:
                advice = REFUSED.get(key) or f"Remove it, if the workflow can do without.{suggest(key, fields)}"
                child.refusal(f'"{key}" cannot be converted. {advice}').record()
        return self

    def note(self, message: str) -> None:
        _NOTES.get().add(Note(self.file, self.line, message))

    def refusal(self, message: str) -> RefusalError:
        return RefusalError(Note(self.file, self.line, message, is_refusal=True))

    def _as(self, kind: type, noun: str) -> Json:
        if self.value is not None and not isinstance(self.value, kind):
            raise self.refusal(f'"{self.field}" must be {noun}, but is {values.brief(self.value)}.')
        return kind() if self.value is None else self.value


def merged(base: Json, over: Json) -> Json:
    """As a strategic merge patch: maps key by key, and lists of named things by their names."""
    if isinstance(base, dict) and isinstance(over, dict):
        return base | {key: merged(base.get(key), value) for key, value in over.items()}
    if isinstance(base, list) and isinstance(over, list):
        names = [item.get("name") if isinstance(item, dict) else None for item in (*base, *over)]
        if all(isinstance(name, str) for name in names):
            return [*merged(*({item["name"]: item for item in each} for each in (base, over))).values()]
    return base if over is None else over

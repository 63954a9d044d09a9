"""Manifests as a person would write them: short things on one line, scripts as blocks, and comments."""

import io
import itertools
import re
import textwrap
from collections.abc import Sequence
from typing import Final, Self

from ruamel.yaml import YAML
from ruamel.yaml.comments import CommentedMap, CommentedSeq
from ruamel.yaml.scalarstring import (
    DoubleQuotedScalarString,
    FoldedScalarString,
    LiteralScalarString,
    SingleQuotedScalarString,
)

from perdure.expressions.templates import OPEN
from perdure.primitives import values
from perdure.primitives.values import Json
from perdure.spec import yaml_reader

WIDTH: Final = 118
_BREAKS: Final = (r" (?=[?:] )", r" (?=\|\| )", r" (?=&& )", r"(?<=,) ", r" (?=\+ )", r" (?=\$\{\{)")
"""Where a long expression may go on in the next line, the best first."""
_ON_ONE_LINE: Final = 80
_WORTH_AN_ANCHOR: Final = 160
_SHARED_FIELDS: Final = ("run", "pod")
_ALWAYS_BLOCKS: Final = ("spec", "steps", "finally", "loop", "defaults", "triggers")


class Commented(str):
    """A key, with a comment above it."""

    __slots__ = ("comment",)
    comment: str

    def __new__(cls, key: str, comment: str = "") -> Self:
        self = super().__new__(cls, key)
        self.comment = comment
        return self


def dump(resources: Sequence[Json]) -> str:
    yaml, stream = YAML(), io.StringIO()
    yaml.width, yaml.preserve_quotes = 2**31, True
    yaml.indent(mapping=2, sequence=4, offset=2)
    yaml.dump_all([_Styler().of(each, "spec", 0) for each in resources], stream)
    return stream.getvalue()


class _Styler:
    """For one document, in which a long field that comes again is an alias."""

    def __init__(self) -> None:
        self._seen: dict[str, CommentedMap] = {}

    def of(self, value: Json, key: str, column: int) -> Json:
        if isinstance(value, str):
            is_long = column + len(key) + len(value) > WIDTH and len(value) > _ON_ONE_LINE
            return (is_long and _folded(value, max(WIDTH - column, WIDTH // 2))) or _scalar(value)
        if not isinstance(value, dict | list):
            return value
        if key in _SHARED_FIELDS and (earlier := self._seen.get(values.dumps(value))):
            earlier.yaml_set_anchor(f"{key}-{[*self._seen].index(values.dumps(value)) + 1}")
            return earlier
        styled = self._map(value, column) if isinstance(value, dict) else self._list(value, key, column)
        if key in _SHARED_FIELDS and isinstance(styled, CommentedMap) and len(values.dumps(value)) > _WORTH_AN_ANCHOR:
            self._seen[values.dumps(value)] = styled
        if not value or (key not in _ALWAYS_BLOCKS and _fits_a_line(value)):
            styled.fa.set_flow_style()
        return styled

    def _list(self, items: list[Json], key: str, column: int) -> CommentedSeq:
        return CommentedSeq(self.of(item, key, column + 2) for item in items)

    def _map(self, members: dict[str, Json], column: int) -> CommentedMap:
        styled = CommentedMap()
        for key, value in members.items():
            styled[name := _scalar(key)] = self.of(value, key, column + 2)
            if isinstance(key, Commented):
                before = textwrap.fill(key.comment, max(WIDTH - column, WIDTH // 2))
                styled.yaml_set_comment_before_after_key(name, before=before, indent=column)
        return styled


def _fits_a_line(value: Json) -> bool:
    def has_a_comment(node: Json) -> bool:
        if isinstance(node, dict):
            return any(isinstance(key, Commented) or has_a_comment(child) for key, child in node.items())
        return isinstance(node, list) and any(map(has_a_comment, node))

    return len(text := values.dumps(value)) <= _ON_ONE_LINE and "\\n" not in text and not has_a_comment(value)


def _folded(text: str, width: int) -> Json:
    """An expression on several lines, each of which ends within as few brackets as it can."""
    if not (OPEN in text and text == text.strip() and text.isprintable()):
        return None
    depths = [*itertools.accumulate((each in "([{") - (each in ")]}") for each in text)]
    breaks = {found.start(): rank for rank, each in enumerate(_BREAKS) for found in re.finditer(each, text)}
    # YAML would keep a line break that has a space beside it.
    breaks = {at: rank for at, rank in breaks.items() if " " not in (text[at - 1], text[at + 1])}
    folded, start = FoldedScalarString(text), 0
    folded.fold_pos = []
    while len(text) - start > width and (later := sorted(at for at in breaks if at > start + width // 4)):
        near = [at for at in later if at <= start + width] or later[:1]
        folded.fold_pos.append(start := min(near, key=lambda at: (depths[at], breaks[at], -at)))
    return folded if folded.fold_pos else None


def _scalar(text: str) -> Json:
    if (
        "\n" in text
        and not text[0].isspace()
        and re.sub(r"[\n\t]", "", text).isprintable()
        and not text.endswith("\n\n")
    ):
        return LiteralScalarString(text)
    if not text.isprintable() or not yaml_reader.is_text_when_plain(text):
        return DoubleQuotedScalarString(text)
    # Within brackets, kubectl's parser would take these for syntax.
    return SingleQuotedScalarString(text) if re.search(r"^[^{}]*(\?|^:|:$)[^{}]*$", text) else str.__str__(text)

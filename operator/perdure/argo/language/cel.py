"""Builds CEL. What is known already is folded, so that the result reads as a person would have written it."""

import json
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from typing import Final, Literal

from perdure.expressions.templates import OPEN
from perdure.primitives import values
from perdure.primitives.values import Json

Kind = Literal["string", "word", "int", "double", "bool", "list", "map", "duration", "dyn"]
"""A word is text that Argo pastes into a condition, where it may then be read as a number or a boolean."""

CONDITIONAL, OR, AND, RELATION, SUM, PRODUCT, UNARY, MEMBER = range(8)

_KINDS: Final[dict[type, Kind]] = {str: "string", int: "int", float: "double", bool: "bool", list: "list", dict: "map"}
_CONTAINERS: Final = ("list", "map")
_RESERVED: Final = frozenset(
    {"true", "false", "null", "in", "as", "break", "const", "continue", "else", "for", "function", "if", "import"}
    | {"let", "loop", "package", "namespace", "return", "var", "void", "while"}
)


@dataclass(frozen=True, slots=True)
class Value:
    source: str
    kind: Kind = "string"
    precedence: int = MEMBER
    constant: Json = None
    parts: tuple["Value", ...] = ()
    """Of a text that is put together."""
    absent: "Value | None" = None
    """When it cannot be read, as after a step that was skipped."""
    decoded: "Value | None" = None
    """What it is the JSON of."""
    time: "Value | None" = None
    """The time that it shows."""
    cases: Mapping[str, "Value"] = field(default_factory=dict)
    """For a text with few values: when it has each."""
    items: tuple["Value", ...] = ()
    """Of a list that is written out."""
    samples: tuple[str, ...] = ()
    """What it is seen to be, such as its default or each item of its loop."""
    is_quoted: bool = False
    """Whether it is a JSON string, whose quotes a shell removes when Argo pastes it in."""
    written: Json = None
    """A plainer way to write it in a manifest."""

    def __format__(self, precedence: str) -> str:
        """`{value:7}` has brackets unless it binds that tightly. `{value:.}` is fit to stand before a dot."""
        needed = MEMBER if precedence == "." else int(precedence or 0)
        return self.source if self.precedence >= needed else f"({self.source})"

    def __getitem__(self, key: str) -> "Value":
        is_plain = re.fullmatch(r"[A-Za-z_]\w*", key, re.ASCII) and key not in _RESERVED - {"namespace"}
        return Value(f"{self:.}.{key}" if is_plain else f"{self:.}[{constant(key)}]", "dyn")

    def of_kind(self, kind: Kind) -> "Value":
        return replace(self, kind=kind)

    def may_match(self, pattern: str) -> bool:
        return any(re.search(pattern, sample) for sample in self.samples)

    @property
    def is_known(self) -> bool:
        return self.constant is not None

    @property
    def field(self) -> Json:
        """As a field of a manifest, with its type."""
        if self.written is not None:
            return self.written
        if self.is_known and not isinstance(self.constant, list | dict):
            return escaped(self.constant) if isinstance(self.constant, str) else self.constant
        return "".join(part.inserted for part in self.parts) or f"{OPEN} {self.source} }}}}"

    @property
    def inserted(self) -> str:
        """For a place that makes text of any value, such as `env`."""
        return str(text(self).field if self.is_known or self.kind in _CONTAINERS else self.field)


TRUE, FALSE = Value("true", "bool", constant=True), Value("false", "bool", constant=False)
NULL: Final = Value("null", "dyn", absent=TRUE)
PARAMS, STEPS, RUN = Value("params", "map"), Value("steps", "map"), Value("run", "map")


def escaped(literal: str) -> str:
    return literal.replace(OPEN, f'{OPEN} "{OPEN}" }}}}')


def constant(value: Json) -> Value:
    if value is None:
        return NULL
    source, samples = json.dumps(value, ensure_ascii=False), (values.as_text(value),)
    return Value(source, _KINDS[type(value)], UNARY if source[0] == "-" else MEMBER, value, samples=samples)


def text(value: Value) -> Value:
    if value.kind in ("string", "word"):
        return value.of_kind("string")
    if value.is_known:
        return constant(values.as_text(value.constant))
    written = encoded(value) if value.kind in _CONTAINERS else Value(f"text({value})")
    return replace(written, absent=value.absent, samples=value.samples)


def joined(pieces: Iterable[Value]) -> Value:
    """One piece keeps its type, which saves a conversion where any will do."""
    parts: list[Value] = []
    for part in (part for piece in pieces for part in piece.parts or [piece] if part.constant != ""):
        if parts and parts[-1].is_known and part.is_known:
            parts[-1] = constant(text(parts[-1]).constant + text(part).constant)
        else:
            parts.append(part)
    if len(parts) < 2:
        return parts[0] if parts else constant("")
    source = " + ".join(f"{text(part):{PRODUCT}}" for part in parts)
    sample = "".join(max(part.samples, key=len, default="0") for part in parts)
    return Value(source, precedence=SUM, parts=tuple(parts), samples=(sample,))


def number(value: Value, kind: Literal["int", "double"] = "int") -> Value:
    if value.kind == kind:
        return value
    if value.is_known and re.fullmatch(r"-?\d{1,18}", written := text(value).constant):
        return constant(int(written) if kind == "int" else float(written))
    return Value(f"{kind}({value})", kind)


def truth(value: Value) -> Value:
    if value.is_known and text(value).constant in ("true", "false"):
        return constant(text(value).constant == "true")
    return value if value.kind == "bool" else Value(f"bool({value})", "bool")


def formatted(time: Value, layout: str) -> Value:
    time = time.time or time
    return Value(f"timestamp({time}).strftime({constant(layout)})", time=time)


def decoded(value: Value) -> Value:
    return text(value).decoded or Value(f"json.decode({text(value)})", "dyn")


def encoded(value: Value) -> Value:
    return Value(f"json.encode({value})", decoded=value)


def unquoted(value: Value) -> Value:
    if any(part.is_quoted for part in value.parts):
        return joined(map(unquoted, value.parts))
    return decoded(value).of_kind("string") if value.is_quoted else value


def list_of(items: Iterable[Value]) -> Value:
    listed = tuple(items)
    return Value(f"[{', '.join(item.source for item in listed)}]", "list", items=listed)


def map_of(members: Mapping[str, Value]) -> Value:
    return Value("{" + ", ".join(f"{constant(key)}: {value}" for key, value in members.items()) + "}", "map")


def relation(left: Value, operator: str, right: Value) -> Value:
    return Value(f"{left:{SUM}} {operator} {right:{SUM}}", "bool", RELATION)


def negation(value: Value) -> Value:
    if value.is_known:
        return constant(not value.constant)
    if value.precedence == RELATION and (found := re.fullmatch(r"([^\s?]+) ([=!])= (\S+)", value.source)):
        return Value(f"{found[1]} {'!' if found[2] == '=' else '='}= {found[3]}", "bool", RELATION)
    return Value(f"!{value:{UNARY}}", "bool", UNARY)


def all_of(conditions: Iterable[Value]) -> Value:
    return _connected(conditions, " && ", AND, decisive=False)


def any_of(conditions: Iterable[Value]) -> Value:
    return _connected(conditions, " || ", OR, decisive=True)


def _connected(conditions: Iterable[Value], operator: str, precedence: int, *, decisive: bool) -> Value:
    distinct = {each.source: each for each in conditions if each.constant is not (not decisive)}
    if not distinct or any(each.constant is decisive for each in distinct.values()):
        return constant(decisive if distinct else not decisive)
    if len(distinct) == 1:
        return distinct.popitem()[1]
    return Value(operator.join(f"{each:{precedence}}" for each in distinct.values()), "bool", precedence)


def conditional(condition: Value, then: Value, otherwise: Value) -> Value:
    if condition.is_known:
        return then if condition.constant else otherwise
    absent = [all_of([condition, then.absent or FALSE]), all_of([negation(condition), otherwise.absent or FALSE])]
    kind = then.kind if then.kind == otherwise.kind else "dyn"
    first = f"{then:{OR}}" if then.kind == otherwise.kind != "list" else f"dyn({then})"
    is_absent = None if (either := any_of(absent)).constant is False else either
    source, samples = f"{condition:{OR}} ? {first} : {otherwise}", (*then.samples, *otherwise.samples)
    return Value(source, kind, CONDITIONAL, absent=is_absent, samples=samples)


def or_else(value: Value, fallback: Value) -> Value:
    return conditional(value.absent, fallback, replace(value, absent=None)) if value.absent else value

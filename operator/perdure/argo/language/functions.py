"""The functions of Argo's expressions, and the common ones of Sprig."""

import re
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Final

from perdure.argo.language import cel
from perdure.argo.language.cel import Value


class UnsupportedError(Exception):
    """Its message names a part of an expression."""


_CONVERSIONS: Final[dict[str, Callable[[Value], Value]]] = {
    "s": cel.text,
    "i": cel.number,
    "f": lambda value: cel.number(value, "double"),
    "a": lambda value: value,
}
_EMPTY: Final = '[dyn(""), 0, false, null, [], {{}}]'

# By name: the letters of `_CONVERSIONS` for its arguments, the kind of its result, and its CEL.
_PATTERNS: Final[dict[str, tuple[str, cel.Kind, str]]] = {
    "len": ("a", "int", "size({})"),
    "abs": ("a", "dyn", "math.abs({})"),
    "first sprig.first": ("a", "dyn", "{:.}[0]"),
    "last sprig.last": ("a", "dyn", "{:.}.last().value()"),
    "keys sprig.keys": ("a", "list", "{:.}.map(key, key)"),
    "flatten": ("a", "list", "{:.}.flatten()"),
    "uniq sprig.uniq": ("a", "list", "{:.}.distinct()"),
    "sort sprig.sortAlpha": ("a", "list", "{:.}.sort()"),
    "sum": ("a", "dyn", "{:.}.sum()"),
    "trim sprig.trim": ("s", "string", "{:.}.trim()"),
    "lower sprig.lower": ("s", "string", "{:.}.lowerAscii()"),
    "upper sprig.upper": ("s", "string", "{:.}.upperAscii()"),
    "toBase64 sprig.b64enc": ("s", "string", "base64.encode(bytes({}))"),
    "fromBase64 sprig.b64dec": ("s", "string", "string(base64.decode({}))"),
    "sprig.sha256sum": ("s", "string", "hash.sha256(bytes({}))"),
    "duration": ("s", "duration", "duration({})"),
    "split": ("ss", "list", "{:.}.split({})"),
    "join": ("as", "string", "{:.}.join({})"),
    "replace": ("sss", "string", "{:.}.replace({}, {})"),
    "indexOf": ("ss", "int", "{:.}.indexOf({})"),
    "lastIndexOf": ("ss", "int", "{:.}.lastIndexOf({})"),
    "floor sprig.floor": ("f", "double", "math.floor({})"),
    "ceil sprig.ceil": ("f", "double", "math.ceil({})"),
    "round": ("f", "double", "math.round({})"),
    "hasPrefix": ("ss", "bool", "{:.}.startsWith({})"),
    "hasSuffix": ("ss", "bool", "{:.}.endsWith({})"),
    "trimPrefix": ("ss", "string", "{0:.}.substring({0:.}.startsWith({1}) ? size({1}) : 0)"),
    "trimSuffix": ("ss", "string", "{0:.}.substring(0, size({0}) - ({0:.}.endsWith({1}) ? size({1}) : 0))"),
    "sprig.splitList": ("ss", "list", "{1:.}.split({0})"),
    "sprig.join": ("sa", "string", "{1:.}.map(part, text(part)).join({0})"),
    "sprig.replace": ("sss", "string", "{2:.}.replace({0}, {1})"),
    "sprig.contains": ("ss", "bool", "{1:.}.contains({0})"),
    "sprig.hasPrefix": ("ss", "bool", "{1:.}.startsWith({0})"),
    "sprig.hasSuffix": ("ss", "bool", "{1:.}.endsWith({0})"),
    "sprig.regexMatch": ("ss", "bool", "{1:.}.matches({0})"),
    "sprig.trimPrefix": ("ss", "string", "{1:.}.substring({1:.}.startsWith({0}) ? size({0}) : 0)"),
    "sprig.trimSuffix": ("ss", "string", "{1:.}.substring(0, size({1}) - ({1:.}.endsWith({0}) ? size({0}) : 0))"),
    "sprig.quote": ("s", "string", "json.encode({})"),
    "sprig.base": ("s", "string", '{:.}.split("/").filter(part, part != "").last().orValue(".")'),
    "sprig.until": ("i", "list", "lists.range({})"),
    "sprig.add1": ("i", "int", "({:4} + 1)"),
    "sprig.sub": ("ii", "int", "({:4} - {:5})"),
    "sprig.div": ("ii", "int", "({:5} / {:6})"),
    "sprig.mod": ("ii", "int", "({:5} % {:6})"),
    "sprig.has": ("aa", "bool", "({:4} in {:4})"),
    "sprig.hasKey": ("as", "bool", "({1:4} in {0:4})"),
    "sprig.empty": ("a", "bool", f"({{:4}} in {_EMPTY})"),
}
_BY_NAME: Final = {name: entry for names, entry in _PATTERNS.items() for name in names.split()}
# Go writes a layout as the parts of one particular time.
_LAYOUT: Final = {"2006": "%Y", "01": "%m", "02": "%d", "15": "%H", "04": "%M", "05": "%S", "06": "%y", "Z07:00": "Z"}
# What a time in each layout lacks of RFC 3339.
_PARSED: Final = {
    "2006-01-02T15:04:05Z07:00": "",
    "2006-01-02T15:04:05Z": "",
    "2006-01-02T15:04:05": "Z",
    "2006-01-02": "T00:00:00Z",
}
_GROUP: Final = re.compile(r"(\$\$|\$\w+|\$\{\w+\})")


def call(name: str, arguments: Sequence[Value]) -> Value:
    if name in _BY_NAME and len(arguments) == len((entry := _BY_NAME[name])[0]):
        letters, kind, pattern = entry
        return Value(pattern.format(*(_CONVERSIONS[a](b) for a, b in zip(letters, arguments, strict=True))), kind)
    match name, arguments:
        case "asInt" | "int" | "sprig.int" | "sprig.int64" | "sprig.atoi", [value]:
            return cel.number(value)
        case "asFloat" | "float" | "sprig.float64", [value]:
            return cel.number(value, "double")
        case "string" | "sprig.toString", [value] if value.kind not in ("list", "map"):
            return cel.text(value)
        case "toJson" | "toJSON" | "sprig.toJson" | "sprig.toRawJson", [value]:
            return cel.encoded(value)
        case "fromJSON" | "sprig.fromJson", [value]:
            return cel.decoded(value)
        case "sprig.list", _:
            return cel.list_of(arguments)
        case "sprig.cat", [first, *others]:
            return cel.text(cel.joined([first, *(part for each in others for part in (cel.constant(" "), each))]))
        case "sprig.toDate", [Value(constant=str(layout)), time] if layout in _PARSED:
            return _time(cel.text(cel.joined([time, cel.constant(_PARSED[layout])])))
        case "date", [time, Value(constant=str(layout))]:
            return call("sprig.toDate", [cel.constant(layout), time])
        case "date", [time] if time.time:
            return _time(time)
        case "date", [day]:
            return _time(
                Value(f'{cel.text(day):4} + (size({cel.text(day)}) == 10 ? "T00:00:00Z" : "")', "string", cel.SUM)
            )
        case "sprig.dateModify", [change, Value(time=Value() as time)]:
            return shifted(time, "+", call("duration", [change]))
        case ".Add", [Value(time=Value() as time), Value(kind="duration") as change]:
            return shifted(time, "+", change)
        case ".Format", [time, Value(constant=str(layout))] if time.time:
            return cel.formatted(time, _strftime(layout))
        case "sprig.regexReplaceAll", [regex, text, Value(constant=str(replacement))]:
            return Value(f"regex.replace({cel.text(text)}, {cel.text(regex)}, {_replacement(replacement)})")
        case "sprig.ternary", [then, otherwise, condition]:
            return cel.conditional(cel.truth(condition), then, otherwise)
        case "sprig.default", [fallback, value]:
            return cel.conditional(_is_empty(value), fallback, value)
        case "sprig.coalesce", [value, *others]:
            return cel.conditional(_is_empty(value), call(name, others), value) if others else value
        case "sprig.add" | "sprig.mul", [_, *_]:
            terms = (f"{cel.number(each):6}" for each in arguments)
            return Value((" + " if name == "sprig.add" else " * ").join(terms), "int", cel.SUM)
        case "max" | "min" | "sprig.max" | "sprig.min", [_, *_]:
            numbers = [cel.number(each) if "." in name else each for each in arguments]
            function = "math.greatest" if name.endswith("max") else "math.least"
            return Value(f"{function}({cel.list_of(numbers).source[1:-1]})", "int" if "." in name else "dyn")
        case "sprig.trunc", [Value(constant=int(count)), value]:
            return _substring(cel.text(value), 0, count) if count >= 0 else _last(cel.text(value), -count)
        case "sprig.substr", [Value(constant=int(start)), Value(constant=int(end)), value] if 0 <= start <= end:
            return _substring(cel.text(value), start, end)
        case "sprig.date", [Value(constant=str(layout)), time] if time.time:
            return cel.formatted(time, _strftime(layout))
    raise UnsupportedError(f'the call of "{name}"')


def shifted(time: Value, operator: str, duration: Value) -> Value:
    later = Value(f"timestamp({time}) {operator} {duration}", "dyn", cel.SUM)
    return replace(later, time=later)


def _time(text: Value) -> Value:
    return Value(f"timestamp({text})", "dyn", time=text.time or text)


def _replacement(written: str) -> Value:
    """Go names a group with a dollar sign, and CEL with a backslash."""

    def group(found: re.Match[str]) -> str:
        if not re.fullmatch(r"\d?", name := found[0].strip("${}")):
            raise UnsupportedError(f'the group "{found[0]}" in a replacement')
        return f"\\{name}" if name else "$"

    return cel.constant(_GROUP.sub(group, written.replace("\\", "\\\\")))


def _is_empty(value: Value) -> Value:
    empty = cel.relation(value, "==", cel.constant("")) if value.kind == "string" else call("sprig.empty", [value])
    return cel.any_of([value.absent or cel.FALSE, empty])


def _substring(text: Value, start: int, end: int) -> Value:
    return Value(f"{text:.}.substring({start}, math.least({end}, size({text})))")


def _last(text: Value, count: int) -> Value:
    return Value(f"{text:.}.substring(math.greatest(size({text}) - {count}, 0))")


def _strftime(layout: str) -> str:
    if re.search(r"[\d%]|Jan|Mon|MST|PM|pm", re.sub("|".join(_LAYOUT), "", layout)):
        raise UnsupportedError(f'the layout "{layout}"')
    return re.sub("|".join(_LAYOUT), lambda found: _LAYOUT[found[0]], layout)

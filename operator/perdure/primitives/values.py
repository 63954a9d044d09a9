"""Users' JSON: how it is written, and what it must stay within."""

import collections
import json
from collections.abc import Iterator
from typing import Any, Final, TypeAlias

from perdure.primitives import limits

Json: TypeAlias = Any
Path: TypeAlias = tuple[str | int, ...]

NOT_UNICODE: Final = "holds text that is not valid Unicode"


class BadValueError(ValueError):
    """A value that cannot be stored. The message continues a sentence that begins with the value's name."""


def dumps(value: Json) -> str:
    return json.dumps(value, ensure_ascii=False, allow_nan=False, separators=(",", ":"))


def loads(text: str | bytes) -> Json:
    """Refuses a key that is given twice, of which `json.loads` would keep the last."""
    return json.loads(text, object_pairs_hook=_without_repeats)


def _without_repeats(pairs: list[tuple[str, Json]]) -> dict[str, Json]:
    if len(members := dict(pairs)) < len(pairs):
        [(name, _)] = collections.Counter(name for name, _ in pairs).most_common(1)
        raise BadValueError(f'has the key "{name[:80]}" twice')
    return members


def canonical(value: Json) -> str:
    """The same text for equal values, whatever the order of their keys."""
    return json.dumps(value, sort_keys=True)


def as_text(value: Json) -> str:
    """Strings as they are, everything else as JSON."""
    if isinstance(value, float) and value.is_integer() and abs(value) < 2**53:
        value = int(value)
    return value if isinstance(value, str) else dumps(value)


def brief(value: Json) -> str:
    """Enough of a value for a message."""
    return dumps(value)[:60]


def check(value: Json) -> None:
    """Refuse a value that is too deep, too large or not JSON."""
    level = [value]
    for _ in range(limits.JSON_DEPTH):
        level = [child for parent in level for child in _children(parent) if isinstance(child, dict | list)]
        if not level:
            break
    else:
        raise BadValueError(f"is nested deeper than the limit of {limits.JSON_DEPTH} levels")
    try:
        size = len(dumps(value).encode())
    except UnicodeEncodeError:
        raise BadValueError(NOT_UNICODE) from None
    except ValueError:
        raise not_finite() from None
    if size > limits.VALUE_BYTES:
        raise too_large()


def parse(typed: str) -> Json:
    """JSON as a person typed it."""
    try:
        value = loads(typed)
    except BadValueError:
        raise
    except (ValueError, RecursionError):
        raise BadValueError("""must be JSON, such as {"by": "ada"}, or "text" in double quotes""") from None
    check(value)
    return value


def too_large() -> BadValueError:
    return BadValueError(f"is larger than the limit of {limits.VALUE_BYTES // limits.MIB} MiB")


def not_finite() -> BadValueError:
    return BadValueError("holds NaN or an infinity, which JSON cannot express")


def strings(value: Json, path: Path = ()) -> Iterator[tuple[Path, str]]:
    """Every string among a value's leaves, with the way to it."""
    if isinstance(value, str):
        yield path, value
    elif isinstance(value, dict | list):
        for key, child in value.items() if isinstance(value, dict) else enumerate(value):
            yield from strings(child, (*path, key))


def format_path(path: Path) -> str:
    """A path as people write it: `steps[2].run.script`."""
    return "".join(f"[{part}]" if isinstance(part, int) else f".{part}" for part in path).lstrip(".")


def type_name(value: Json) -> str:
    names = {str: "string", bool: "boolean", int: "integer", float: "number", list: "array", dict: "object"}
    return names.get(type(value), "null")


def _children(value: Json) -> Json:
    return value.values() if isinstance(value, dict) else value if isinstance(value, list) else ()

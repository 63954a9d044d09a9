"""Where a value differs from the one that is expected."""

from collections.abc import Iterator
from typing import Final

from perdure.core.formatting import counted
from perdure.core.model.chaos import ANY
from perdure.primitives import values
from perdure.primitives.values import Json, Path

_SHOWN_CHARACTERS: Final = 200


def differences(expected: Json, found: Json, path: Path) -> Iterator[str]:
    """A sentence for each place, such as `output.items[2].cents is 350, and 300 was expected`."""
    place = values.format_path(path)
    if isinstance(expected, dict) and isinstance(found, dict):
        for key in expected | found:
            if key not in found:
                yield f"{values.format_path((*path, key))} is missing, and {_shown(expected[key])} was expected"
            elif key not in expected:
                yield f"{values.format_path((*path, key))} is {_shown(found[key])}, and was not expected"
            else:
                yield from differences(expected[key], found[key], (*path, key))
    elif isinstance(expected, list) and isinstance(found, list):
        if len(found) != len(expected):
            yield f"{place} has {counted(len(found), 'item')} and not {len(expected):,}: {_shown(found)}"
        for index, pair in enumerate(zip(expected, found, strict=False)):
            yield from differences(*pair, (*path, index))
    elif not _matches(expected, found):
        start = _first_difference(expected, found)
        yield f"{place} is {_shown(found, start)}, and {_shown(expected, start)} was expected"


def common(one: Json, other: Json) -> Json:
    """What two values agree on, with `<any>` wherever they do not."""
    if isinstance(one, dict) and isinstance(other, dict) and one.keys() == other.keys():
        return {key: common(one[key], other[key]) for key in one}
    if isinstance(one, list) and isinstance(other, list) and len(one) == len(other):
        return list(map(common, one, other))
    return one if _matches(one, other) else ANY


def _matches(expected: Json, found: Json) -> bool:
    """Python takes true for 1."""
    return bool(expected == ANY or (expected == found and isinstance(expected, bool) == isinstance(found, bool)))


def _first_difference(expected: Json, found: Json) -> int:
    if not (isinstance(expected, str) and isinstance(found, str)):
        return 0
    pairs = enumerate(zip(expected, found, strict=False))
    return next((index for index, (one, other) in pairs if one != other), min(len(expected), len(found)))


def _shown(value: Json, around: int = 0) -> str:
    start = around - _SHOWN_CHARACTERS // 4 if around > _SHOWN_CHARACTERS // 2 else 0
    text = values.dumps(f"…{value[start:]}" if start else value)
    return text if len(text) <= _SHOWN_CHARACTERS else f"{text[:_SHOWN_CHARACTERS]}…"

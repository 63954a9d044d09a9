"""The values of `timeout`, `retry` and `parallelism`, which may be written out or come from an expression."""

import functools
from collections.abc import Callable, Mapping
from typing import Final

from perdure.primitives import values
from perdure.primitives.conversions import read_duration
from perdure.primitives.values import BadValueError, Json

# No count gets this far, so a larger bound means the same.
_MOST: Final = 2**31 - 1


def _read_span(value: Json) -> float:
    if not (seconds := read_duration(value)):
        raise BadValueError("must be greater than 0")
    return seconds


def _read_count(least: int, value: Json) -> int:
    if type(value) not in (int, float) or value < least or value != int(value):
        fix = ". Remove the quotes, or in an expression use int()" if isinstance(value, str) and value.isdigit() else ""
        raise BadValueError(f"must be a whole number from {least}, but is {values.brief(value)}{fix}")
    return min(int(value), _MOST)


READERS: Final[Mapping[str, Callable[[Json], float]]] = {
    "timeout": _read_span,
    "parallelism": functools.partial(_read_count, 1),
    "maxAttempts": functools.partial(_read_count, 1),
    "maxLosses": functools.partial(_read_count, 0),
    "delay": read_duration,
    "maxDelay": read_duration,
    "within": _read_span,
}
"""By the name of the field."""

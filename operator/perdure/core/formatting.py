"""Counts and spans of time, as the commands and the dashboard both write them."""

from datetime import datetime
from typing import Final

from perdure.primitives.times import format_duration

_UNITS: Final = (("d", 86400), ("h", 3600), ("m", 60))
_SIZES: Final = ("B", "KiB", "MiB", "GiB", "TiB")


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'s' * (number != 1)}"


def format_span(start: datetime, end: datetime) -> str:
    return format_duration(max(0, (end - start).total_seconds()))


def format_age(time: datetime, now: datetime) -> str:
    """In the largest unit of which it has two."""
    seconds = max(0, (now - time).total_seconds())
    unit, size = next((each for each in _UNITS if seconds >= 2 * each[1]), ("s", 1))
    return f"{seconds // size:.0f}{unit}"


def format_size(size: int) -> str:
    power = min((max(size, 1).bit_length() - 1) // 10, len(_SIZES) - 1)
    return f"{size / 1024**power:,.1f}".removesuffix(".0") + f" {_SIZES[power]}"

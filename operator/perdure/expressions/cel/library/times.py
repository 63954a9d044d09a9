"""Timestamps and durations, to the nanosecond."""

import functools
import re
from collections.abc import Callable, Iterable, Iterator
from datetime import UTC, datetime, timedelta, timezone, tzinfo
from importlib import resources
from typing import Final
from zoneinfo import ZoneInfo

from perdure.expressions.cel.budget import Budget
from perdure.expressions.cel.datatypes import INT_MAX, INT_MIN, CelError, Duration, Timestamp
from perdure.expressions.cel.library.overloads import Overload, constant, linear, overload
from perdure.expressions.cel.library.strings import unreadable

STEPS: Final = 25
"""What it costs to read, write or take apart a time."""

_SECOND: Final = 10**9
_UNITS: Final = {"ns": 1, "us": 10**3, "ms": 10**6, "s": _SECOND, "m": 60 * _SECOND, "h": 3600 * _SECOND}
_EPOCH: Final = datetime(1970, 1, 1, tzinfo=UTC)
_SECONDS_OF_TIMESTAMPS: Final = range(-62_135_596_800, 253_402_300_800)
_LONGEST: Final = 315_576_000_001 * _SECOND - 1

_TIMESTAMP: Final = re.compile(
    r"\s*+(\d{1,4})-(\d\d?)-(\d\d?)T(\d\d?):(\d\d?):([0-5]?\d|60)(?:\.(?P<fraction>\d++))?"
    r"(?:Z|(?P<sign>[+-])(?P<hours>[01]\d|2[0-3])(?::?(?P<minutes>[0-5]\d))?)\s*+",
    re.ASCII | re.IGNORECASE,
)
_DURATION_PART: Final = re.compile(r"(?=\.?\d)(\d{0,30})(?:\.(\d{0,30})\d*+)?(ns|us|ms|s|m|h)", re.ASCII)
_OFFSET: Final = re.compile(r"([+-]?)([01]?\d|2[0-3]):([0-5]?\d)", re.ASCII)

_DIRECTIVES: Final = ("%y", "%m", "%d", "%H", "%M", "%S", "%j", "%V", "%u", "%z", "%%")
_PARTS_OF_TIMESTAMPS: Final[dict[str, Callable[[datetime], int]]] = {
    "getFullYear": lambda moment: moment.year,
    "getMonth": lambda moment: moment.month - 1,
    "getDate": lambda moment: moment.day,
    "getDayOfMonth": lambda moment: moment.day - 1,
    "getDayOfWeek": lambda moment: moment.isoweekday() % 7,
    "getDayOfYear": lambda moment: moment.timetuple().tm_yday - 1,
    "getHours": lambda moment: moment.hour,
    "getMinutes": lambda moment: moment.minute,
    "getSeconds": lambda moment: moment.second,
    "getMilliseconds": lambda moment: moment.microsecond // 1000,
}
_PARTS_OF_DURATIONS: Final[dict[str, Callable[[int], int]]] = {
    "getHours": lambda nanos: nanos // _UNITS["h"],
    "getMinutes": lambda nanos: nanos // _UNITS["m"],
    "getSeconds": lambda nanos: nanos // _SECOND,
    "getMilliseconds": lambda nanos: nanos % _SECOND // _UNITS["ms"],
}


def timestamp_text(timestamp: Timestamp, widths: Iterable[int] = (3, 6, 9)) -> str:
    seconds, nanos = divmod(timestamp.nanos, _SECOND)
    return f"{(_EPOCH + timedelta(seconds=seconds)).isoformat().removesuffix('+00:00')}{_fraction(nanos, widths)}Z"


def duration_text(duration: Duration, widths: Iterable[int] = (3, 6, 9)) -> str:
    seconds, nanos = divmod(abs(duration.nanos), _SECOND)
    return f"{'-' * (duration.nanos < 0)}{seconds}{_fraction(nanos, widths)}s"


def _fraction(nanos: int, widths: Iterable[int]) -> str:
    """In the first of these numbers of digits that loses nothing."""
    digits = f"{nanos:09}".rstrip("0")
    return digits and "." + digits.ljust(next(width for width in widths if width >= len(digits)), "0")


def _timestamp(nanos: int) -> Timestamp:
    if nanos // _SECOND not in _SECONDS_OF_TIMESTAMPS:
        raise CelError("a timestamp is outside the years 1 to 9999")
    return Timestamp(nanos)


def _duration(nanos: int) -> Duration:
    if abs(nanos) > _LONGEST:
        raise CelError("a duration is longer than 10,000 years")
    return Duration(nanos)


def _between(later: Timestamp, earlier: Timestamp) -> Duration:
    if not INT_MIN <= (nanos := later.nanos - earlier.nanos) <= INT_MAX:
        raise CelError("two timestamps are more than 292 years apart, which is too far to subtract them")
    return Duration(nanos)


def _read_timestamp(text: str) -> Timestamp:
    failure = functools.partial(unreadable, text, "a timestamp such as 2030-01-31T09:00:00Z")
    if not (found := _TIMESTAMP.fullmatch(text)):
        raise failure()
    year, month, day, hour, minute, second = map(int, found.groups()[:6])
    try:
        since_epoch = datetime(year, month, day, hour, minute, tzinfo=UTC) - _EPOCH
    except ValueError:
        raise failure() from None
    offset = _offset(found["sign"], found["hours"] or "0", found["minutes"] or "0")
    # A leap second counts as the start of the next minute.
    nanos = 0 if second == 60 else int((found["fraction"] or "")[:9].ljust(9, "0"))
    return _timestamp(((since_epoch - offset) // timedelta(seconds=1) + second) * _SECOND + nanos)


def _read_duration(budget: Budget, text: str) -> Duration:
    budget.spend(STEPS + 4 * len(text))
    nanos, position = 0, int(text.startswith(("+", "-")))
    if text[position:] == "0":
        return Duration(0)
    while part := _DURATION_PART.match(text, position):
        fraction = part[2] or ""
        nanos += int(f"0{part[1]}{fraction}") * _UNITS[part[3]] // 10 ** len(fraction)
        if (position := part.end()) == len(text):
            return _duration(-nanos if text.startswith("-") else nanos)
    raise unreadable(text, "a duration such as 1h30m. The units are h, m, s, ms, us and ns")


def _offset(sign: str | None, hours: str, minutes: str) -> timedelta:
    return timedelta(hours=int(hours), minutes=int(minutes)) * (-1 if sign == "-" else 1)


def _zone(name: str) -> tzinfo:
    if offset := _OFFSET.fullmatch(name):
        return timezone(_offset(*offset.groups()))
    if name and name not in _zone_names():
        raise unreadable(name, "a time zone such as Europe/Berlin or +01:00")
    return _named_zone(name) if name else UTC


@functools.cache
def _zone_names() -> frozenset[str]:
    return frozenset(resources.files("tzdata").joinpath("zones").read_text().split())


@functools.cache
def _named_zone(name: str) -> ZoneInfo:
    """From the `tzdata` package. The machine's own rules may be older or newer than the next machine's."""
    with resources.files("tzdata").joinpath(f"zoneinfo/{name}").open("rb") as file:
        return ZoneInfo.from_file(file, name)


def _moment(timestamp: Timestamp, zone: str) -> datetime:
    try:
        return (_EPOCH + timedelta(microseconds=timestamp.nanos // 1000)).astimezone(_zone(zone))
    except OverflowError:
        raise CelError(f"in the time zone {zone}, a timestamp is outside the years 1 to 9999") from None


def _strftime(budget: Budget, timestamp: Timestamp, layout: str, zone: str = "") -> str:
    """Only with the directives that give the same on every machine."""
    budget.spend(STEPS + 4 * len(layout))
    budget.allocate_text(6 * len(layout), is_ascii=layout.isascii())
    moment = _moment(timestamp, zone)

    def part(directive: re.Match[str]) -> str:
        if directive[0] in ("%Y", "%s"):
            return f"{moment.year:04}" if directive[0] == "%Y" else str(timestamp.nanos // _SECOND)
        if directive[0] not in _DIRECTIVES:
            raise CelError(f'strftime() has no "{directive[0]}". Choose from: %Y %s {" ".join(_DIRECTIVES)}')
        return moment.strftime(directive[0])

    return re.sub(r"%.?", part, layout)


def _timestamp_getters(name: str, part: Callable[[datetime], int]) -> Iterator[Overload]:
    def get(timestamp: Timestamp, zone: str = "") -> int:
        return part(_moment(timestamp, zone))

    yield overload(f".{name}(timestamp) -> int", constant(get, STEPS))
    yield overload(f".{name}(timestamp, string) -> int", linear(get, STEPS))


def _duration_getter(name: str, part: Callable[[int], int]) -> Overload:
    def get(duration: Duration) -> int:
        return part(abs(duration.nanos)) * (-1 if duration.nanos < 0 else 1)

    return overload(f".{name}(duration) -> int", constant(get, 2))


OVERLOADS: Final = (
    overload("timestamp(timestamp) -> timestamp", constant(lambda timestamp: timestamp)),
    overload("timestamp(string) -> timestamp", linear(_read_timestamp, STEPS)),
    overload("timestamp(int) -> timestamp", constant(lambda seconds: _timestamp(seconds * _SECOND), 4)),
    overload("duration(duration) -> duration", constant(lambda duration: duration)),
    overload("duration(string) -> duration", _read_duration),
    overload("int(timestamp) -> int", constant(lambda timestamp: timestamp.nanos // _SECOND)),
    overload("string(timestamp) -> string", linear(timestamp_text, STEPS)),
    overload("string(duration) -> string", linear(duration_text, STEPS)),
    overload(".strftime(timestamp, string) -> string", _strftime),
    overload(".strftime(timestamp, string, string) -> string", _strftime),
    overload("+(timestamp, duration) -> timestamp", constant(lambda a, b: _timestamp(a.nanos + b.nanos), 4)),
    overload("+(duration, timestamp) -> timestamp", constant(lambda a, b: _timestamp(a.nanos + b.nanos), 4)),
    overload("+(duration, duration) -> duration", constant(lambda a, b: _duration(a.nanos + b.nanos), 4)),
    overload("-(timestamp, duration) -> timestamp", constant(lambda a, b: _timestamp(a.nanos - b.nanos), 4)),
    overload("-(duration, duration) -> duration", constant(lambda a, b: _duration(a.nanos - b.nanos), 4)),
    overload("-(timestamp, timestamp) -> duration", constant(_between, 4)),
    *(each for name, part in _PARTS_OF_TIMESTAMPS.items() for each in _timestamp_getters(name, part)),
    *(_duration_getter(name, part) for name, part in _PARTS_OF_DURATIONS.items()),
)

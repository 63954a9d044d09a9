"""Durations and times, as users write and read them."""

import contextlib
import re
from datetime import UTC, date, datetime, time, timedelta, tzinfo
from typing import Final

_UNITS: Final = {"ms": 0.001, "s": 1, "m": 60, "h": 3600, "d": 86400}
_AMOUNT: Final = r"\d+(?:\.\d+)?"
_TERM: Final = re.compile(rf"({_AMOUNT})(ms|s|m|h|d)")
_DAYS_AGO: Final = {"today": 0, "yesterday": 1}
_LONGEST: Final = 3650 * _UNITS["d"]


def parse_duration(value: object) -> float:
    """Seconds, from `500ms`, `1h30m` or a bare number of them."""
    if isinstance(value, str) and re.fullmatch(rf"(?:{_TERM.pattern} ?)+", value):
        value = sum(float(amount) * _UNITS[unit] for amount, unit in _TERM.findall(value))
    elif isinstance(value, str) and re.fullmatch(_AMOUNT, value):
        value = float(value)
    if isinstance(value, bool) or not isinstance(value, int | float):
        raise ValueError("is not a duration. Write it like 500ms, 90s, 1h30m or 2d, or as a number of seconds")
    if not 0 <= value <= _LONGEST:
        raise ValueError("must be between 0 and 3650d")
    return float(value)


def parse_time(text: str, now: datetime, zone: tzinfo | None, *, is_an_end: bool) -> datetime:
    """One end of a span: a time, a whole day, or a duration that counts back from now.

    `zone` is for what names none. None is that of this machine.
    """
    if (text := text.strip().lower()) == "now":
        return now
    if _TERM.match(text):
        return now - timedelta(seconds=parse_duration(text))
    if text in _DAYS_AGO:
        text = str(now.astimezone(zone).date() - timedelta(days=_DAYS_AGO[text]))
    with contextlib.suppress(ValueError, OverflowError):
        if len(text) <= len("2030-01-31"):
            found = datetime.combine(date.fromisoformat(text), time.max if is_an_end else time.min)
        elif re.match(r"\d{4}-\d\d-\d\d[^t ]", text):  # Python would take its zone for the time of day.
            raise ValueError
        else:
            found = datetime.fromisoformat(re.sub(r" ?(utc|z)$", "Z", text))
        if 1900 <= found.year <= 9000:
            return (found if found.tzinfo else found.replace(tzinfo=zone)).astimezone(UTC)
    raise ValueError('is not a time. Write it like 2030-01-31, "2030-01-31 22:00", yesterday, or 12h for 12h ago')


def format_duration(seconds: float) -> str:
    if seconds < 1:
        return f"{seconds * 1000:.0f}ms"
    if seconds < 60:
        return f"{seconds:.3g}s"
    terms, rest = [], round(seconds)
    for unit in "dhms":
        amount, rest = divmod(rest, int(_UNITS[unit]))
        terms.append(f"{amount}{unit}" if amount else "")
    return "".join(terms)


def format_time(moment: datetime) -> str:
    return moment.astimezone(UTC).isoformat(timespec="microseconds").replace("+00:00", "Z")

"""How values are put into words for the templates."""

import json
import re
from collections.abc import Callable, Iterable, Mapping
from datetime import UTC, datetime
from typing import Any, Final

from markupsafe import Markup

from perdure.core import glossary
from perdure.core.formatting import counted, format_age, format_size, format_span
from perdure.core.model.names import letter_id
from perdure.core.views import LogChunk
from perdure.primitives.times import format_duration, format_time
from perdure.primitives.values import Json
from perdure.web.params import text_of

MAX_CHARACTERS: Final = 20_000
_COLOURING: Final = re.compile(r"\x1b\[[0-9;]*m")
_CONTROL: Final = re.compile(r"[\x00-\x08\x0b\x0c\x0e-\x1f\x7f]")


def look(status: str, subject: str = "task") -> tuple[str, str]:
    return ("bad", "alert") if (subject, status) == ("dead letter", "PENDING") else glossary.LOOKS[status]


def since(start: datetime, end: datetime | None = None) -> str:
    return format_span(start, end or datetime.now(UTC))


def ago(time: datetime) -> str:
    return "just now" if (age := format_age(time, datetime.now(UTC))) == "0s" else f"{age} ago"


def clipped(text: str) -> str:
    more = len(text) - MAX_CHARACTERS
    return visible(text if more <= 0 else f"{text[:MAX_CHARACTERS]}\n… and {more:,} more characters")


def visible(text: str) -> str:
    """Control characters are shown as their pictures."""
    return _CONTROL.sub(lambda found: "\u2421" if found[0] == "\x7f" else chr(0x2400 + ord(found[0])), text)


def pretty(value: Json) -> str:
    return visible(json.dumps(value, indent=2, ensure_ascii=False))


def ending(chunks: Iterable[LogChunk]) -> str:
    """Of a log, without its colours."""
    text = "".join(chunk.with_its_gap for chunk in chunks)
    return uncoloured(text if len(text) <= MAX_CHARACTERS else f"…{text[-MAX_CHARACTERS:]}")


def uncoloured(text: str) -> str:
    return visible(_COLOURING.sub("", text))


def ticked(text: str) -> Markup:
    """With what is between backticks as code."""
    parts = enumerate(text.split("`"))
    return Markup().join(Markup("<code>{}</code>").format(part) if index % 2 else part for index, part in parts)


FILTERS: Final[Mapping[str, Callable[..., Any]]] = {
    **{each.__name__: each for each in (since, ago, clipped, visible, pretty, ending, uncoloured, ticked, counted)},
    "typed": text_of,
    "duration": format_duration,
    "stamp": format_time,
    "size": format_size,
    "minute": lambda time: f"{time.astimezone(UTC):%Y-%m-%d %H:%M} UTC",
    "number": "{:,}".format,
    "anchor": lambda words: words.replace(" ", "-"),
    "sentence": lambda text: text[:1].upper() + text[1:],
}
GLOBALS: Final[Mapping[str, Any]] = {"look": look, "glossary": glossary, "letter_id": letter_id}

"""Writing for people and for programs. Users' text is never markup, and never an escape sequence."""

import asyncio
import concurrent.futures
import io
import json
import os
import re
import sys
import threading
from collections.abc import AsyncIterable, Mapping
from datetime import UTC, datetime
from typing import Final

from perdure.core.formatting import format_age, format_span
from perdure.primitives.values import Json

_CONTROL: Final = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\ud800-\udfff\ufffe\uffff]")
LONGEST_MESSAGE: Final = 1000


def sanitize(text: str) -> str:
    return _CONTROL.sub(lambda found: repr(found[0])[1:-1], text)


def is_a_tty() -> bool:
    return sys.stdout.isatty()


def say(text: str) -> None:
    print(sanitize(text), flush=True)


def note(text: str) -> None:
    print(sanitize(text), file=sys.stderr, flush=True)


def emit(value: Json, *, indent: int | None = 2) -> None:
    print(json.dumps(value, indent=indent, ensure_ascii=False), flush=True)


async def emit_with_list(fields: Mapping[str, Json], name: str, items: AsyncIterable[Json]) -> None:
    """As `emit` would print `fields` with a list added as `name`, but holding only one of its items at a time."""
    head = json.dumps({**fields, name: []}, indent=2, ensure_ascii=False)
    sys.stdout.write(head.removesuffix("]\n}"))
    separator = ""
    async for item in items:
        text = "\n" + json.dumps(item, indent=2, ensure_ascii=False)
        sys.stdout.write(separator + text.replace("\n", "\n    "))
        separator = ","
    print("\n  ]\n}" if separator else "]\n}", flush=True)


def facts(by_label: Mapping[str, object]) -> None:
    width = max(map(len, by_label)) + 2
    say("".join(f"{label + ':':{width}}{fact}\n" for label, fact in by_label.items() if fact))


async def confirm(question: str) -> bool:
    return (await ask(f"{question} [y/N]") or "").lower() in ("y", "yes")


async def ask(question: str) -> str | None:
    """The next line of input, or None at its end. Read in a thread that may be left behind, so that Ctrl-C works."""
    print(f"{sanitize(question)} ", end="", file=sys.stderr, flush=True)
    line: concurrent.futures.Future[bytes] = concurrent.futures.Future()
    # Unbuffered, since a thread that holds a buffer's lock would keep Python from exiting.
    read = io.FileIO(0, closefd=False).readline
    threading.Thread(target=lambda: line.set_result(read()), daemon=True).start()
    typed = await asyncio.shield(asyncio.wrap_future(line))
    if not (typed and sys.stdin.isatty()):
        note("")
    return os.fsdecode(typed).strip() if typed else None


def one_line(value: object, most: int = 160) -> str:
    text = sanitize(" ".join(str("" if value is None else value).split()))
    return text if len(text) <= most else text[: most - 1] + "…"


def span(start: datetime | None, end: datetime | None) -> str:
    """With no end, until now."""
    return format_span(start, end or datetime.now(UTC)) if start else ""


def age(time: datetime) -> str:
    return format_age(time, datetime.now(UTC))


def minute(time: datetime) -> str:
    return f"{time.astimezone():%Y-%m-%d %H:%M}"


def clock(time: datetime) -> str:
    return time.astimezone().strftime("%H:%M:%S.%f")[:-3]

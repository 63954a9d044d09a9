"""Tests wait for conditions, never for a length of time."""

import asyncio
import inspect
import time

_PAUSE_SECONDS = 0.03
_LONGEST_PAUSE_SECONDS = 0.2


async def eventually(look, seconds=60):
    """The first truthy thing that `look` returns."""
    deadline, pause = time.monotonic() + seconds, _PAUSE_SECONDS
    while True:
        found = look()
        if found := await found if inspect.isawaitable(found) else found:
            return found
        assert time.monotonic() < deadline, f"still not so after {seconds} s: {_source(look)}"
        await asyncio.sleep(pause := min(pause * 1.3, _LONGEST_PAUSE_SECONDS))


def until(look, seconds=60, pause=_PAUSE_SECONDS):
    """The same, for tests that have no event loop."""
    deadline = time.monotonic() + seconds
    while not (found := look()):
        assert time.monotonic() < deadline, f"still not so after {seconds} s: {_source(look)}"
        time.sleep(pause)
    return found


def _source(look):
    return inspect.getsource(look).strip() if inspect.isfunction(look) else repr(look)

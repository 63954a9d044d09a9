"""Measuring what Python allocates."""

import itertools
import sys
import tracemalloc
from contextlib import contextmanager


@contextmanager
def traced():
    """Yields `tracemalloc.get_traced_memory`, which counts from here."""
    _rebuild_interned_strings()
    tracemalloc.start()
    try:
        yield tracemalloc.get_traced_memory
    finally:
        tracemalloc.stop()


def _rebuild_interned_strings():
    """The interpreter allocates megabytes for that table whenever it is full, which depends on all earlier tests."""
    tracemalloc.start()
    for number in itertools.count():
        sys.intern(f"filler {number}")
        if tracemalloc.get_traced_memory()[0] > 200_000:
            break
    tracemalloc.stop()

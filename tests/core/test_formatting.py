from datetime import UTC, datetime, timedelta

import pytest

from perdure.core import formatting

NOW = datetime(2030, 1, 1, tzinfo=UTC)


@pytest.mark.parametrize(
    ("seconds", "age", "span"),
    [(-1, "0s", "0ms"), (119, "119s", "1m59s"), (120, "2m", "2m"), (7200, "2h", "2h"), (200_000, "2d", "2d7h33m20s")],
)
def test_an_age_is_rounded_down_and_a_span_is_not(seconds, age, span):
    then = NOW - timedelta(seconds=seconds)
    assert (formatting.format_age(then, NOW), formatting.format_span(then, NOW)) == (age, span)


def test_only_one_of_a_thing_is_singular():
    assert [formatting.counted(number, "run") for number in (0, 1, 2000)] == ["0 runs", "1 run", "2,000 runs"]


@pytest.mark.parametrize(("size", "words"), [(0, "0 B"), (1023, "1,023 B"), (1536, "1.5 KiB"), (2**52, "4,096 TiB")])
def test_a_size_is_in_the_largest_unit_of_which_it_has_one(size, words):
    assert formatting.format_size(size) == words

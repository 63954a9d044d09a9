from datetime import datetime
from zoneinfo import ZoneInfo

import pytest

from perdure.primitives.times import parse_time

NEW_YEAR_IN_TOKYO = datetime.fromisoformat("2029-12-31T15:30Z")


@pytest.mark.parametrize(
    ("word", "is_an_end", "expected"),
    [
        ("today", False, "2030-01-01T00:00+09:00"),
        ("Yesterday", False, "2029-12-31T00:00+09:00"),
        ("yesterday", True, "2029-12-31T23:59:59.999999+09:00"),
    ],
)
def test_a_named_day_is_the_whole_day_in_the_users_zone(word, is_an_end, expected):
    found = parse_time(word, NEW_YEAR_IN_TOKYO, ZoneInfo("Asia/Tokyo"), is_an_end=is_an_end)
    assert found == datetime.fromisoformat(expected)

import re

import pytest

from perdure.core.model.records import Failure, Resources


def test_an_error_gets_through_whatever_it_quotes():
    message = Failure(reason="Error", message="nul\0 surrogate\ud800" + "x" * 10_000 + "the end").message
    assert len(message.encode()) < 2_100
    assert re.fullmatch(r"nul\ufffd surrogate\?x+ … \d+ more … x+the end", message)


@pytest.mark.parametrize(
    ("known", "words"),
    [
        (
            {"cpu_request": 0.5, "peak_memory_bytes": 310 << 20, "memory_request_bytes": 256 << 20},
            "1.2s of CPU, 0.4 of 0.5 cores requested; 310 MiB at peak, of 256 MiB requested",
        ),
        ({"peak_memory_bytes": 3 << 29}, "1.2s of CPU; 1.5 GiB at peak"),
        ({"cpu_request": 1, "memory_request_bytes": 1 << 20}, "1.2s of CPU, 0.4 of 1 core requested"),
        ({"cpu_request": 0.0125, "seconds": 600}, "1.2s of CPU, 0.002 of 0.0125 cores requested"),
        ({"cpu_request": 2, "seconds": 0, "cpu_seconds": 0.0002}, "under 1ms of CPU"),
    ],
)
def test_resources_are_described_with_no_more_than_is_known(known, words):
    assert Resources(**{"seconds": 3, "cpu_seconds": 1.2} | known).describe() == words

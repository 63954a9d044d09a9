import re

import pytest

from perdure.core.model.records import Approvers, Caller, Failure, Payload, Resources, StepProgress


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


def test_an_error_is_cut_only_past_its_limit_and_says_how_much_is_missing():
    assert Failure(reason="Error", message="x" * 2000).message == "x" * 2000
    head, missing, tail = re.fullmatch(
        r"(x+) … (\d+) more … (x+)", Failure(reason="Error", message="x" * 2001).message
    ).groups()
    assert (len(head) + int(missing) + len(tail), 1900 < len(head + tail) < 1970) == (2001, True)


@pytest.mark.parametrize(("done", "words"), [(1999, "1,999 of 2,000 done (99%)"), (2500, "2,500 of 2,000 done (100%)")])
def test_progress_is_rounded_down_and_ends_at_the_whole(done, words):
    assert str(StepProgress(done=done, total=2000)) == words


@pytest.mark.parametrize(
    ("payload", "has_an_input", "given"),
    [
        (Payload(input=1, action={"url": "u"}), True, 1),
        (Payload(action={"url": "u"}), False, {"url": "u"}),
        (Payload(action={"params": {"n": 1}}), False, {"n": 1}),
        (Payload(), False, None),
    ],
)
def test_what_a_task_was_given_is_its_input_or_else_its_own_fields(payload, has_an_input, given):
    assert payload.given(has_an_input) == given


def test_an_approver_may_be_listed_by_name():
    assert Approvers(users=["ann"], groups=[]).why_not(Caller(name="ann"), submitters=[]) is None

import pytest

from perdure.core.decisions import cache
from perdure.core.decisions.queries import Cached
from perdure.spec.kinds.http import HttpAction
from tests.support.builders import flow, http, job, sh
from tests.support.decisions import PureRun
from tests.support.defaults import changed_defaults

N = "${{ params.n }}"
PLAIN, KEYED = {"cache": {}}, {"cache": {"key": "v1"}}


def key_of(step, n=1):
    return PureRun(flow(step), params={"n": n})[step["name"]].cache_key


@pytest.mark.parametrize(
    ("one", "other", "is_same"),
    [
        (job("a", **PLAIN), job("renamed", timeout=5, retry={"delay": 9}, concurrency={"key": "k"}, **PLAIN), True),
        (job("a", **PLAIN), sh("a", "false", **PLAIN), False),
        (job("a", **KEYED), sh("a", "false", **KEYED), False),
        (job("a", **KEYED), job("a", cache={"key": "v2"}), False),
        (job("a", **KEYED), job("a", env={"MODE": "fast"}, **KEYED), False),
        (job("a", input={"x": 1, "y": 2}, **PLAIN), job("a", input={"y": 2, "x": 1}, **PLAIN), False),
    ],
)
def test_a_key_changes_with_all_that_a_step_can_see_and_with_nothing_else(one, other, is_same):
    assert (key_of(one) == key_of(other)) == is_same


@pytest.mark.parametrize(
    ("fields", "is_same"),
    [({"input": N, **PLAIN}, False), ({"input": N, **KEYED}, True), ({"image": f"shop:{N}", **KEYED}, False)],
)
def test_a_key_of_its_own_stands_for_a_steps_expressions_but_not_for_its_image(fields, is_same):
    assert (key_of(job("a", **fields), n=1) == key_of(job("a", **fields), n=2)) == is_same


def test_a_key_follows_what_a_default_comes_to_and_not_whether_it_is_written_out():
    silent, explicit = (http("a", "https://shop.example", method=method, step=KEYED) for method in (None, "GET"))
    before = key_of(silent)
    with changed_defaults({HttpAction: {"method": "HEAD"}}):
        assert key_of(silent) != before == key_of(explicit)


def test_an_image_that_turns_out_to_have_no_digest_is_not_cached():
    step = job("a", image=N, **PLAIN)
    assert (key_of(step, "shop:1"), bool(key_of(step, "shop@sha256:" + "0" * 64))) == (None, True)


def test_code_with_no_key_of_its_own_finds_only_outputs_that_had_no_effect():
    assert key_of(job("a", **PLAIN)).startswith(cache.PURE_OUTPUT)
    assert key_of(job("a", **KEYED)).startswith(cache.ANY_OUTPUT)
    assert key_of(http("a", "https://shop.example", step=PLAIN)).startswith(cache.ANY_OUTPUT)


def test_a_cached_task_succeeds_with_no_attempt():
    run = PureRun(flow(step := job("a", **PLAIN)), cache={key_of(step): Cached("earlier", 42)})
    assert (run.phase, run.output("a"), run["a"].attempt) == ("SUCCEEDED", 42, 0)


def test_the_users_own_key_does_not_hide_a_change_of_text_that_is_loaded():
    step = job("a", load={"/tmp/n": {"text": N}}, **KEYED)
    assert key_of(step, n="one") != key_of(step, n="other")

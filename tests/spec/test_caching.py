"""Where `cache` could give an output that no longer holds, it needs a key or is refused."""

import pytest

from perdure.primitives.problems import errors
from perdure.spec.validation.resources import validate_workflow
from tests.support.builders import flow, from_secret, http, job, loop, py, sh

PINNED = "python@sha256:" + "0" * 64
SETTING = {"configMapKeyRef": {"name": "settings", "key": "rate"}}
AI = {"endpoint": "https://ai.example/v1", "model": "m", "prompt": "p", "keyFrom": from_secret("s", "k")}


async def refusals(step, cache, **fields):
    checked = await validate_workflow(flow(loop("each", step | {"cache": cache}, count=1), **fields))
    return [problem.message for problem in errors(checked.problems)]


@pytest.mark.parametrize(
    ("step", "defaults", "said"),
    [
        (job("a", env={"RATE": SETTING}), {}, 'ConfigMap "settings"'),
        (job("a"), {"env": {"TOKEN": from_secret("s", "k")}}, 'Secret "s"'),
        (job("a", pod={"envFrom": [{"configMapRef": {"name": "c"}}]}), {}, "envFrom"),
        (job("a"), {"pod": {"volumes": [{"name": "data", "persistentVolumeClaim": {}}]}}, 'volume "data"'),
        (job("a", pod={"sidecars": [{"name": "db", "image": "postgres:17"}]}), {}, 'container "db"'),
        (
            job("a", pod={"sidecars": [{"name": "db", "image": PINNED, "env": [{"valueFrom": {}}]}]}),
            {},
            'container "db"',
        ),
        (job("a"), {"image": "python:3.12"}, '"python:3.12"'),
        (job("a", image="app:${{ run.name }}"), {}, "tag"),
        (job("a"), {"pool": "warm"}, 'pool "warm"'),
        ({"name": "a", "python": {"handler": "app:main"}}, {}, '"app:main"'),
        (http("a", "https://a.example/me", auth={"bearer": from_secret("s", "k")}), {}, 'Secret "s"'),
        ({"name": "a", "ai": AI | {"tools": ["refund"]}}, {}, "tools"),
        (job("a", sideEffects=True), {}, "side effect"),
        (http("a", "https://a.example", method="POST"), {}, "side effect"),
        (sh("a", "perdure-effect charge true"), {}, "side effect"),
        (py("a", "def main(ctx): ctx.effect('charge', print)"), {}, "side effect"),
    ],
)
async def test_what_is_not_in_the_steps_text_needs_a_key(step, defaults, said):
    [refusal] = await refusals(step, {}, defaults=defaults)
    assert (said in refusal, '"cache.key"' in refusal) == (True, True)
    assert await refusals(step, {"key": "v1"}, defaults=defaults) == []


@pytest.mark.parametrize(
    ("step", "fields"),
    [
        (job("a", image=PINNED, env={"A": "b"}, pod={"volumes": [{"name": "tmp", "emptyDir": {}}]}), {}),
        (job("a", image="${{ params.image }}"), {"params": {"image": {}}}),
        ({"name": "a", "ai": AI}, {"workspace": {}, "defaults": {"image": "a:1", "env": {"RATE": SETTING}}}),
        (http("a", "https://a.example", method="POST", step={"sideEffects": False}), {}),
    ],
)
async def test_a_step_that_says_all_it_depends_on_needs_none(step, fields):
    assert await refusals(step, {}, **fields) == []


@pytest.mark.parametrize("script", ["touch $PERDURE_WORKSPACE/f", "make"])
@pytest.mark.parametrize("cache", [{}, {"key": "v1"}])
async def test_no_key_makes_up_for_the_files_in_a_workspace(script, cache):
    [refusal] = await refusals(sh("a", script), cache, workspace={})
    assert "workspace" in refusal

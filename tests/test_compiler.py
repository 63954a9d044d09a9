import json
from pathlib import Path

import pytest

from perdure.compiler import compile_workflow
from perdure.core.model.plan import Plan
from perdure.primitives import limits
from perdure.spec import manifests
from perdure.spec.fields.settings import Retry
from perdure.spec.kinds.http import HttpAction
from perdure.spec.kinds.step import LoopAction
from perdure.spec.validation.resources import validate_workflow
from tests.support.builders import finally_, flow, http, job, loop, value
from tests.support.decisions import compiled
from tests.support.defaults import changed_defaults
from tests.support.rig import open_rig

URL = "https://shop.example"
EXAMPLES = sorted(
    path for path in (Path(__file__).parents[1] / "examples").rglob("*.yaml") if "kind: Workflow" in path.read_text()
)


def worker_of(step, **fields):
    return compiled(flow(step, **fields)).plan.steps[step["name"]].worker


def test_a_steps_own_settings_come_before_the_workflows_defaults_and_those_before_perdures():
    defaults = {"timeout": "1m", "retry": {"maxAttempts": 9, "delay": 9}, "pod": {"labels": {"team": "shop"}}}
    worker = worker_of(job("a", retry={"delay": "2m"}), defaults=defaults)
    assert (worker.retry.delay, worker.retry.max_attempts, worker.retry.factor, worker.timeout) == (120, 9, 2, 60)
    assert worker.pod == {"labels": {"team": "shop"}, "startTimeout": 300}


def test_the_worker_is_told_the_defaults_of_its_kind():
    get = worker_of(http("a", URL))
    ask = worker_of({"name": "a", "ai": {"endpoint": URL, "model": "m", "prompt": "p", "tools": ["t"]}})
    assert (get.action["method"], get.timeout, ask.action["maxTurns"]) == ("GET", 300, 10)


@pytest.mark.parametrize(
    ("step", "side_effects", "attempts"),
    [
        (http("a", URL), False, 9),
        (http("a", URL, method="POST"), True, 1),
        (http("a", URL, method="POST", step={"sideEffects": False}), False, 9),
        (job("a", sideEffects=True, retry={"maxAttempts": 2}), True, 2),
    ],
)
def test_no_default_makes_a_side_effect_repeat(step, side_effects, attempts):
    worker = worker_of(step, defaults={"retry": {"maxAttempts": 9}})
    assert (worker.side_effects, worker.retry.max_attempts) == (side_effects, attempts)
    assert worker.starts_with_claim != side_effects


def test_a_step_waits_for_what_it_needs_or_reads_and_a_loop_for_what_its_body_does():
    each = loop("each", job("x", input="${{ steps.b.output }}"), job("y", needs=["x"]), count=1)
    steps = compiled(flow(each, job("a"), job("b", needs=["a"]))).plan.steps
    assert {path: (step.waits_for, step.dependants) for path, step in steps.items()} == {
        "a": ([], ["b"]),
        "b": (["a"], ["each"]),
        "each": (["b"], []),
        "each.x": ([], ["y"]),
        "each.y": (["x"], []),
    }
    assert (steps["each"].needs, [need.step for need in steps["each.x"].needs]) == ([], ["b"])


def test_finally_is_a_stage_of_its_own_that_needs_none_of_the_steps_that_it_reads():
    assert list(compiled(flow(job("a"))).plan.stages) == ["steps"]
    plan = compiled(flow(job("a"), **finally_(job("tidy", input="${{ steps.a.output }}")))).plan
    tidy, stage = plan.steps["tidy"], plan.stages["finally"]
    assert (stage.steps, stage.timeout, tidy.stage, tidy.needs, tidy.mentions) == (["tidy"], 3600, "finally", [], ["a"])


def test_under_chaos_no_step_is_cached_or_started_by_its_claim():
    workflow = flow(job("a", cache={}))
    calm, broken = (compiled(workflow, is_under_chaos=flag).plan.steps["a"].worker for flag in (False, True))
    assert (bool(calm.cache), calm.starts_with_claim, broken.cache, broken.starts_with_claim) == (
        True,
        True,
        None,
        False,
    )


@pytest.mark.parametrize("path", EXAMPLES, ids=lambda path: path.name)
async def test_the_plan_of_an_example_comes_back_from_json_unchanged(path):
    found = await manifests.load([path])
    inline = (each.workflow_spec for each in (*found.runs.values(), *found.scenarios.values()))
    plans = [compile_workflow(spec).plan for spec in (*found.workflows.values(), *inline) if spec]
    assert plans
    for plan in plans:
        again = Plan.model_validate(json.loads(text := plan.model_dump_json()))
        assert (again, again.model_dump_json()) == (plan, text)


@pytest.mark.parametrize(("steps", "problems"), [(62, []), (63, [("defaults",)])])
async def test_defaults_are_refused_when_a_copy_for_each_step_would_be_too_large(steps, problems):
    body = loop("each", *(value(f"s{number}", 1) for number in range(steps)), count=1)
    checked = await validate_workflow(flow(body, defaults={"env": {"A": "x" * (limits.DEFAULTS_BYTES // 64)}}))
    assert [problem.path for problem in checked.problems] == problems


FETCH = flow(job("first"), loop("each", http("get", URL, step={"retry": {"delay": 0}}), count=3, needs=["first"]))
LATER_DEFAULTS = {Retry: {"max_attempts": 2}, HttpAction: {"default_timeout": 7}, LoopAction: {"parallelism": 3}}
OLD, NEW = {"parallelism": 1, "timeout": 300, "attempts": 4}, {"parallelism": 3, "timeout": 7, "attempts": 2}


async def settings_of(run):
    """As they show in a run of FETCH whose first request keeps failing."""
    await run.succeed("first")
    parallelism = len(run.ready())
    while "each[0].get" in run.ready():
        await (worker := await run.start("each[0].get")).fail()
    return {"parallelism": parallelism, "timeout": worker.lease.timeout, "attempts": worker.lease.attempt}


async def test_a_changed_default_reaches_only_the_runs_that_are_accepted_afterwards(rig):
    under_way, restarted = await rig.begin(FETCH), await rig.begin(FETCH)
    with changed_defaults(LATER_DEFAULTS):
        assert await settings_of(await rig.begin(FETCH)) == NEW
        assert await settings_of(under_way) == OLD
        async with open_rig(rig.url) as upgraded:
            assert await settings_of(restarted.through(upgraded)) == OLD


async def test_a_resume_keeps_the_old_defaults_unless_it_takes_the_latest_workflow(rig):
    one, other = await rig.begin(FETCH), await rig.begin(FETCH)
    for run in (one, other):
        await run.work_off("first")
    with changed_defaults(LATER_DEFAULTS):
        assert await settings_of(await one.resume()) == OLD
        assert await settings_of(await other.resume(repaired=FETCH)) == NEW


DIGEST, GPU = f"shop/app:1@sha256:{'0' * 64}", {"resources": {"limits": {"example.com/gpu": 1}}}


@pytest.mark.parametrize(
    ("fields", "by_default", "when_asked"),
    [
        ({}, True, True),
        ({"image": DIGEST}, True, True),
        ({"pod": {"resources": {"requests": {"cpu": 1}}, "nodeSelector": {"disk": "ssd"}}}, True, True),
        ({"env": {"NODE": {"fieldRef": {"fieldPath": "spec.nodeName"}}}}, True, True),
        ({"image": "shop/app:1"}, False, True),
        ({"env": {"KEY": {"configMapKeyRef": {"name": "c", "key": "k"}}}}, False, True),
        ({"env": {"KEY": {"secretKeyRef": {"name": "s", "key": "k"}}}}, False, True),
        ({"pod": {"envFrom": [{"configMapRef": {"name": "c"}}]}}, False, True),
        ({"pod": {"volumes": [{"name": "v", "emptyDir": {}}]}}, False, True),
        ({"pod": {"sidecars": [{"name": "s", "image": DIGEST}]}}, False, True),
        ({"pod": {"serviceAccountName": "deployer"}}, False, True),
        ({"pod": {"annotations": {"vault.example/inject": "true"}}}, False, True),
        ({"pod": GPU}, False, True),
        ({"image": "${{ params.image }}"}, False, False),
        ({"pod": {"nodeSelector": {"disk": "${{ params.image }}"}}}, False, False),
        ({"load": {"/data": "${{ params.image }}"}}, False, False),
        ({"pool": "warm"}, False, False),
        ({"concurrency": {"key": "k"}}, False, False),
        ({"rateLimit": {"limit": 1, "per": 1}}, False, False),
    ],
)
def test_a_pod_starts_ahead_by_default_only_where_no_earlier_step_could_change_it(fields, by_default, when_asked):
    def starts_ahead(**pod):
        step = job("a", **fields | {"pod": fields.get("pod", {}) | pod})
        return compiled(flow(step)).plan.steps["a"].worker.starts_ahead

    assert [starts_ahead(), starts_ahead(startAhead=True), starts_ahead(startAhead=False)] == [
        by_default,
        when_asked,
        False,
    ]


def test_a_workspace_is_a_volume_for_the_steps_that_run_the_users_code():
    plan = compiled(flow(job("a"), http("b", "http://shop/"), workspace={"size": "1Gi"})).plan
    assert [worker.starts_ahead for worker in plan.workers()] == [False, True]

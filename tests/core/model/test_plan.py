import pytest

from perdure.core.model.records import Bounds
from tests.support.builders import flow, http, job, loop, py, sh, undo, value
from tests.support.decisions import compiled

URL = "https://shop.example/perdure-effect"


def plan_of(*steps, **fields):
    return compiled(flow(*steps, **fields)).plan


@pytest.mark.parametrize(
    ("step", "calls_one"),
    [
        (sh("a", "perdure-effect k true"), True),
        (py("a", "def main(ctx): ctx.effect('k', f)"), True),
        (job("a"), False),
        (http("a", URL), False),
    ],
)
def test_a_step_calls_an_effect_if_the_users_own_code_says_so(step, calls_one):
    assert plan_of(step).steps["a"].worker.calls_an_effect == calls_one


@pytest.mark.parametrize(
    ("images", "has_several"),
    [(["a", "a"], False), (["a", None], True), (["a", "b"], True), (["${{ params.image }}"], True)],
)
def test_the_users_code_may_run_in_several_images_if_it_names_several_or_computes_one(images, has_several):
    steps = (job(f"s{number}", image=image) for number, image in enumerate(images))
    assert plan_of(*steps, http("ours", URL), value("v", 1)).has_several_images() == has_several


def test_only_a_run_step_with_neither_script_nor_command_runs_the_entrypoint():
    bare = {"name": "bare", "image": "shop", "run": {"args": ["x"]}}
    plan = plan_of(bare, job("script"), py("python", "def main(ctx): pass"), value("v", 1))
    assert [path for path, step in plan.steps.items() if step.runs_the_entrypoint] == ["bare"]


def test_only_the_saves_that_say_so_are_optional():
    saves = {"plain": "/tmp/a", "spelt": {"path": "/tmp/b"}, "maybe": {"path": "/tmp/c", "optional": True}}
    assert plan_of(job("a", save=saves)).steps["a"].optional_saves == ["maybe"]


def test_the_pools_are_those_that_some_step_names():
    assert plan_of(job("a", pool="warm"), job("b"), value("v", 1)).pools() == ["warm"]


def test_a_bound_that_no_expression_gave_stays_as_it_was_written():
    plan = plan_of(job("a"), timeout=60, parallelism=3)
    bounded = [plan.within(Bounds(**given)) for given in ({"timeout": 5}, {"parallelism": 2})]
    assert [(each.stages["steps"].timeout, each.parallelism) for each in bounded] == [(5, 3), (60, 2)]


def test_a_name_means_the_outermost_step_that_has_it():
    assert plan_of(job("a"), loop("each", job("a"), count=1)).meanings_of("a") == ["a"]


def test_a_task_may_be_undone_by_its_own_undo_or_that_of_a_loop_around_it():
    plan = plan_of(
        loop("each", job("own", **undo()), job("plain"), count=1), loop("whole", job("x"), count=1, **undo())
    )
    tasks = "each[0].own", "each[0].plain", "whole[0].x"
    assert (list(map(plan.may_undo, tasks)), plan.paths_in("each")) == ([True, False, True], ["each.own", "each.plain"])


def test_a_start_timeout_limits_the_wait_for_others_only_if_the_step_sets_it():
    assert [each.waiting_timeout for each in plan_of(job("a"), job("b", pod={"startTimeout": 9})).workers()] == [
        None,
        9,
    ]

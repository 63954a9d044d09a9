"""The operator and the worker share no code, so only a test can keep their registries of step kinds alike."""

import importlib.util
import typing

from perdure.spec.kinds.action import WorkerAction
from perdure.spec.kinds.step import Kinds
from perdure_worker._agent.runners import RUNNERS, BuiltinRunner


def test_the_worker_has_a_runner_for_exactly_the_kinds_that_run_in_a_worker():
    in_a_worker = {
        field.alias or kind
        for kind, field in Kinds.model_fields.items()
        if any(isinstance(each, type) and issubclass(each, WorkerAction) for each in typing.get_args(field.annotation))
    }
    assert set(RUNNERS) == in_a_worker


def test_each_kind_that_is_perdures_own_code_has_a_module_with_its_name():
    kinds = [kind for kind, runner in RUNNERS.items() if issubclass(runner, BuiltinRunner)]
    assert [kind for kind in kinds if not importlib.util.find_spec(f"perdure_worker._kinds.{kind}")] == []

import pytest

from perdure.compiler import compile_chaos
from perdure.spec.resources.scenario import ScenarioSpec


def fault(kind="worker-kill", **fields):
    return compile_chaos(
        "s", ScenarioSpec.model_validate({"workflow": "w", "faults": [{"type": kind, **fields}]})
    ).faults[0]


@pytest.mark.parametrize(
    ("fields", "attempts"),
    [({}, [1]), ({"limit": 1}, [1]), ({"limit": 2}, [1, 2, 3]), ({"attempt": 2}, [2]), ({"attempt": "any"}, [1, 2, 3])],
)
def test_a_fault_is_for_the_first_attempt_unless_it_names_others_or_may_fire_again(fields, attempts):
    assert list(filter(fault(**fields).covers, (1, 2, 3))) == attempts


@pytest.mark.parametrize(
    ("aimed", "kind", "hits"),
    [
        (fault(task="each[3].charge"), "run", True),
        (fault(task="each[3].other"), "run", False),
        (fault(step="other"), "run", False),
        (fault("http-error"), "run", False),
        (fault("http-error"), "http", True),
    ],
)
def test_a_fault_aims_at_the_steps_that_it_names_and_can_break(aimed, kind, hits):
    assert aimed.aims_at("each.charge", kind) == hits

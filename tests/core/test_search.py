import pytest

from perdure.core.search import Requirement, read_params, read_selector
from perdure.primitives.values import BadValueError


def test_a_selector_is_read_as_kubectl_reads_it():
    assert read_selector("a=1, b!=2,c in (x, y),d notin (z),e,!f") == [
        *(Requirement("a", ["1"], False), Requirement("b", ["2"], True), Requirement("c", ["x", "y"], False)),
        *(Requirement("d", ["z"], True), Requirement("e", [], False), Requirement("f", [], True)),
    ]


@pytest.mark.parametrize("assignment", ["order", " =7"])
def test_a_parameter_needs_a_name_and_a_value(assignment):
    with pytest.raises(BadValueError, match="NAME=VALUE"):
        read_params([assignment])

import pytest

from perdure.core.model import params
from perdure.primitives.problems import InvalidError
from perdure.primitives.values import BadValueError


def parameter(kind, default=None):
    return params.Parameter(type=kind, default=default, description=None)


@pytest.mark.parametrize(
    ("kind", "given", "seen"), [("number", 2, 2.0), ("integer", 2.0, 2), ("number", 2**53 + 1, 2**53 + 1)]
)
def test_a_number_takes_the_declared_type_where_that_loses_nothing(kind, given, seen):
    assert repr(parameter(kind).accept(given)) == repr(seen)


@pytest.mark.parametrize(
    ("kind", "given", "said"),
    [
        *(("integer", given, "must be of type integer") for given in (2.5, 2.0**53, True)),
        ("string", 3.1, "Quote it"),
        ("string", [1], r"but is \[1\]$"),
        ("array", 1, "but is 1$"),
        ("array", "[1,", "As text, it"),
        ("number", 2**63, "only about 15 digits"),
        ("number", float("nan"), "(?i)finite|nan"),
    ],
)
def test_a_value_of_another_type_is_refused(kind, given, said):
    with pytest.raises(BadValueError, match=said):
        parameter(kind).accept(given)


@pytest.mark.parametrize(
    ("kind", "text", "value"), [("string", "42", "42"), ("array", "[1]", [1]), ("integer", "null", "null")]
)
def test_typed_text_is_read_by_the_declared_type(kind, text, value):
    assert parameter(kind).read(text) == value


def test_only_null_or_nothing_stands_for_the_default():
    declared = dict.fromkeys("abc", parameter("integer", 5))
    assert params.bind(declared, {"a": 0, "b": None}) == {"a": 0, "b": 5, "c": 5}


def test_every_problem_is_reported_at_once():
    with pytest.raises(InvalidError, match=r'(?s)no parameter "ordr"\. Did you mean "order".*"order" is required'):
        params.bind({"order": parameter("string")}, {"ordr": "1"})


def test_an_expression_may_come_to_any_type_but_not_fill_an_unknown_parameter():
    found = params.misfits(dict.fromkeys("ab", parameter("integer")), {"a": "${{ x }}", "b": "1", "c": "${{ x }}"})
    assert {problem.path[-1] for problem in found} == {"b", "c"}

import pytest

from perdure.expressions import conditions
from perdure.expressions.conditions import Verdict
from perdure.expressions.rendering import render
from perdure.expressions.templates import ExpressionError


async def verdict(source, subject, **variables):
    condition = f"${{{{ {source} }}}}"
    captured = await render({"variables": conditions.captures(condition)}, variables)
    return await conditions.evaluate(condition, subject, captured["variables"])


@pytest.mark.parametrize(
    ("source", "status", "expected"),
    [
        ("object.status.ready == 2", {"ready": 2}, Verdict(True)),
        ("object.status.ready == 2", {"ready": 1}, Verdict(False)),
        ("object.status.ready != 2", {}, Verdict(False, 'object.status has no field "ready"')),
        (
            "object.status.redy",
            {"ready": 1},
            Verdict(False, 'object.status has no field "redy". Did you mean "ready"?'),
        ),
        ("object.status.ips[0] != ''", {"ips": []}, Verdict(False, "object.status.ips has no item 0: its size is 0")),
        ("object.status.all.exists(c, c.why == 'x')", {"all": [{}]}, Verdict(False, 'c has no field "why"')),
        ("object.status.failed > 0 || object.status.done", {"done": True}, Verdict(True)),
    ],
)
async def test_a_condition_that_reads_what_is_not_there_yet_does_not_hold(source, status, expected):
    assert await verdict(source, {"status": status}) == expected


@pytest.mark.parametrize(
    ("source", "said"),
    [
        ("object.name", "must come to true or false"),
        ("object.name > 1", "string"),
        ("object.name.first == 'a'", "is of type string"),
        ("object.name == params.shop.name", 'params.shop has no field "name"'),
    ],
)
async def test_a_mistake_that_waiting_cannot_mend_is_an_error(source, said):
    with pytest.raises(ExpressionError, match=said):
        await verdict(source, {"name": "a"}, params={"shop": {}})


async def test_a_condition_reads_what_was_captured_and_that_stays_data():
    source = "object.a == [params['x-y'], steps.s.output.?gone.orValue(1), steps.s.status, item.n, size(params)]"
    variables = {"params": {"x-y": "${{ 1 }}"}, "steps": {"s": {"output": {}, "status": "DEAD"}}, "item": {"n": 3}}
    assert (await verdict(source, {"a": ["${{ 1 }}", 1, "DEAD", 3, 1]}, **variables)).holds

import pytest

from perdure.cli import parameters
from perdure.cli.errors import BadInputError
from perdure.spec.resources.workflow import Param

DECLARED = {
    "count": Param(default=1).compile(),
    "order": Param(default={}).compile(),
    "note": Param(default="").compile(),
}


@pytest.mark.parametrize("assignment", ["count=null", 'order={"id": 1, "id": 2}', "count=9007199254740993.0"])
async def test_a_value_that_would_become_another_is_refused(assignment):
    with pytest.raises(BadInputError, match=f'parameter "{assignment.partition("=")[0]}"'):
        await parameters.read(None, [assignment], DECLARED, {})


@pytest.mark.parametrize("text", ["1.10", "0755", "no", "null", " a=b "])
async def test_text_stays_text(text):
    assert await parameters.read(None, [f"note={text}"], DECLARED, {}) == {"note": text}


@pytest.mark.parametrize(("text", "said"), [("{id: 1}", "must be JSON"), ('{"id": 1, "id": 2}', 'the key "id" twice')])
async def test_a_refusal_says_what_is_wrong_with_the_json(text, said):
    with pytest.raises(BadInputError, match=said):
        await parameters.read(None, [f"order={text}"], DECLARED, {})

"""JSON within text."""

from collections.abc import Callable
from typing import Final

from perdure.expressions.cel.budget import ITEM_BYTES, Budget
from perdure.expressions.cel.datatypes import CelError, Value
from perdure.expressions.cel.library.overloads import overload
from perdure.expressions.cel.library.results import JsonWriter
from perdure.primitives import values
from perdure.primitives.values import BadValueError, Json


def _text(budget: Budget, value: Value) -> str:
    """As within a longer text."""
    return value if isinstance(value, str) else _written(budget, value, values.as_text)


def _encode(budget: Budget, value: Value) -> str:
    return _written(budget, value, lambda data: values.dumps(_with_whole_numbers(data)))


def _with_whole_numbers(data: Json) -> Json:
    if isinstance(data, dict):
        return {key: _with_whole_numbers(each) for key, each in data.items()}
    if isinstance(data, list):
        return [*map(_with_whole_numbers, data)]
    return values.loads(values.as_text(data)) if isinstance(data, float) else data


def _written(budget: Budget, value: Value, write: Callable[[Json], str]) -> str:
    try:
        text = write(JsonWriter(budget).write(value))
    except BadValueError as error:
        raise CelError(f"the value to be written as text {error}") from None
    budget.allocate_text(len(text), is_ascii=text.isascii())
    return text


def _decode(budget: Budget, text: str) -> Value:
    # At worst, every other character is an item.
    budget.spend(20 + len(text) // 4)
    budget.allocate(ITEM_BYTES * len(text) // 2)
    try:
        return values.parse(text)
    except BadValueError as error:
        raise CelError(f"the text {values.brief(text)} {error}") from None


def _is_valid(budget: Budget, text: str) -> bool:
    try:
        _decode(budget, text)
    except CelError:
        return False
    return True


OVERLOADS: Final = (
    overload("text(T) -> string", _text),
    overload("json.encode(T) -> string", _encode),
    overload("json.decode(string) -> dyn", _decode),
    overload("json.valid(string) -> bool", _is_valid),
)

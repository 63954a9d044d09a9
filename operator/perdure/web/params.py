"""A workflow's parameters in a form. The field of each is `param.NAME`."""

import json
from collections.abc import Mapping

from perdure.core.model.params import Parameter
from perdure.primitives.problems import InvalidError
from perdure.primitives.values import Json


def as_typed(values: Mapping[str, Json]) -> dict[str, str]:
    return {f"param.{name}": text_of(value) for name, value in values.items()}


def text_of(value: Json) -> str:
    return (value or "") if value is None or isinstance(value, str) else json.dumps(value, indent=2, ensure_ascii=False)


def read(declared: Mapping[str, Parameter], form: Mapping[str, str]) -> dict[str, Json]:
    """An empty field is empty text, where text can be empty, and otherwise says nothing."""
    typed = {name: form.get(f"param.{name}", "") for name in declared}
    return {
        name: param.read(typed[name])
        for name, param in declared.items()
        if typed[name] or (param.type == "string" and param.default is not None)
    }


def errors_by_field(error: InvalidError) -> dict[str, str]:
    return {f"param.{each.path[-1]}": each.message for each in error.problems}

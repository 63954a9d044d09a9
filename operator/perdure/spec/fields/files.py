"""Where a step leaves a file, to be saved or to be read as a part of its output."""

from typing import Annotated, Final

from pydantic import PlainValidator

from perdure.primitives import values
from perdure.primitives.values import Json
from perdure.spec.fields.base import open_schema

STDOUT: Final = "stdout"
_TEXT: Final = {"type": "string"}


def _map_with(required: dict[str, Json], **others: Json) -> dict[str, Json]:
    return {"type": "object", "properties": required | others, "required": [*required], "additionalProperties": False}


def _has_a_path(value: Json, beside: str) -> bool:
    return isinstance(value, dict) and isinstance(value.get("path"), str) and value.keys() <= {"path", beside}


def _parse_saved(value: Json) -> Json:
    if isinstance(value, str) or (_has_a_path(value, "optional") and isinstance(value.get("optional", False), bool)):
        return value
    raise ValueError(f"must be a path or {{path: PATH, optional: true}}, but is {values.brief(value)}")


def _parse_output(value: Json) -> Json:
    if value == STDOUT:
        return value
    if not (isinstance(value, dict) and value):
        raise ValueError(f"must be {STDOUT}, or a map such as {{KEY: PATH}}, but is {values.brief(value)}")
    for key, source in value.items():
        is_a_value = isinstance(source, dict) and source.keys() == {"value"}
        if not (isinstance(source, str) or _has_a_path(source, "default") or is_a_value):
            sources = f"{STDOUT}, a path, {{path: PATH, default: VALUE}} or {{value: VALUE}}"
            raise ValueError(f'must have {sources} for "{key[:80]}", but has {values.brief(source)}')
    return value


_SAVED: Final = [_TEXT, _map_with({"path": _TEXT}, optional={"type": "boolean"})]
_SOURCES: Final = [_TEXT, _map_with({"path": _TEXT}, default={}), _map_with({"value": {}})]
_OUTPUTS: Final = [{"const": STDOUT}, {"type": "object", "additionalProperties": {"anyOf": _SOURCES}}]

Saved = Annotated[Json, PlainValidator(_parse_saved), open_schema({"anyOf": _SAVED})]
Output = Annotated[Json, PlainValidator(_parse_output), open_schema({"anyOf": _OUTPUTS})]

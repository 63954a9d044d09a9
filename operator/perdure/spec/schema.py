"""Turns a model into the structural schema that a CustomResourceDefinition takes."""

import functools
from typing import Final

from perdure.spec import limits
from perdure.spec.base import Model
from perdure.spec.values import Json

# Defaults are left out: the API server would write them into every object, where they would hide `defaults`.
_KEPT: Final = (
    *("type", "description", "enum", "required", "x-kubernetes-preserve-unknown-fields"),
    *("minimum", "maximum", "minLength", "maxLength", "minItems", "maxItems"),
)


@functools.cache
def structural(model: type[Model]) -> dict[str, Json]:
    """Such a schema cannot recurse, so loops are unrolled. Bodies have no descriptions, or it would be too large."""
    schema = model.model_json_schema()
    return _convert(schema, schema.get("$defs", {}), steps_around=0)


def _convert(node: dict[str, Json], definitions: dict[str, Json], steps_around: int) -> dict[str, Json]:
    if "anyOf" in node:
        [only] = (option for option in node["anyOf"] if option != {"type": "null"})
        node = only | node
    if "$ref" in node:
        node = definitions[name := node["$ref"].rpartition("/")[2]] | node
        steps_around += name == "Step"
    result: dict[str, Json] = {key: node[key] for key in _KEPT if key in node}
    if steps_around > 1:
        result.pop("description", None)
    elif node.get("default") and not isinstance(node["default"], dict | bool):
        unit = "" if "type" in node else "s"
        result["description"] += f" Default: {node['default']}{unit}."
    if "const" in node:
        result["enum"] = [node["const"]]
    convert = functools.partial(_convert, definitions=definitions, steps_around=steps_around)
    if "items" in node:
        result["items"] = convert(node["items"])
    if "properties" in node:
        too_deep = "loop" if steps_around > limits.LOOP_DEPTH else None
        result["properties"] = {key: convert(child) for key, child in node["properties"].items() if key != too_deep}
    elif isinstance(node.get("additionalProperties"), dict):
        result["additionalProperties"] = convert(node["additionalProperties"])
    return result

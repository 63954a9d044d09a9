"""Turns a model into the structural schema that a CustomResourceDefinition takes."""

import functools
from typing import Final

from perdure.spec.base import Model
from perdure.spec.values import Json

# Defaults are left out: the API server would write them into every object, where they would hide `defaults`.
_KEPT: Final = (
    *("type", "description", "enum", "required", "x-kubernetes-preserve-unknown-fields"),
    *("minimum", "maximum", "minLength", "maxLength", "minItems", "maxItems"),
)


@functools.cache
def structural(model: type[Model]) -> dict[str, Json]:
    schema = model.model_json_schema()
    return _convert(schema, schema.get("$defs", {}))


def _convert(node: dict[str, Json], definitions: dict[str, Json]) -> dict[str, Json]:
    if "anyOf" in node:
        [only] = (option for option in node["anyOf"] if option != {"type": "null"})
        node = only | node
    if "$ref" in node:
        node = definitions[node["$ref"].rpartition("/")[2]] | node
    result: dict[str, Json] = {key: node[key] for key in _KEPT if key in node}
    if node.get("default") not in (None, "", False, [], {}) and not isinstance(node["default"], dict | bool):
        unit = "" if "type" in node else "s"
        result["description"] += f" Default: {node['default']}{unit}."
    if "const" in node:
        result["enum"] = [node["const"]]
    if "items" in node:
        result["items"] = _convert(node["items"], definitions)
    if "properties" in node:
        result["properties"] = {name: _convert(child, definitions) for name, child in node["properties"].items()}
    elif isinstance(node.get("additionalProperties"), dict):
        result["additionalProperties"] = _convert(node["additionalProperties"], definitions)
    return result

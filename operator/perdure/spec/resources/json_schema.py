"""The JSON Schema of the manifests, with which an editor completes and checks them.

Unlike a CRD it can recurse, refuse unknown fields and say "text or a number".
"""

from typing import Final

from pydantic.json_schema import models_json_schema

from perdure.primitives.values import Json
from perdure.spec.fields.base import API_VERSION, FOR_EDITORS, GROUP, Model
from perdure.spec.resources.pool import WorkerPoolSpec
from perdure.spec.resources.run import RunSpec
from perdure.spec.resources.scenario import ScenarioSpec
from perdure.spec.resources.test import TestSpec
from perdure.spec.resources.workflow import WorkflowSpec

SPECS: Final[dict[str, type[Model]]] = {
    "Workflow": WorkflowSpec,
    "ClusterWorkflow": WorkflowSpec,
    "Run": RunSpec,
    "Scenario": ScenarioSpec,
    "Test": TestSpec,
    "WorkerPool": WorkerPoolSpec,
}
"""By kind."""


def json_schema() -> dict[str, Json]:
    """A file may have Secrets and the like beside Perdure's own resources, and those pass."""
    specs, shared = models_json_schema(
        [(model, "validation") for model in SPECS.values()], ref_template="#/definitions/{model}"
    )
    by_kind = [
        {
            "if": {"properties": {"kind": {"const": kind}}, "required": ["kind"]},
            "then": {"properties": {"spec": specs[model, "validation"]}},
        }
        for kind, model in SPECS.items()
    ]
    envelope = {"apiVersion": {"const": API_VERSION}, "kind": {"enum": [*SPECS]}, "metadata": {"type": "object"}}
    return {
        "$schema": "http://json-schema.org/draft-07/schema#",
        "title": "Perdure",
        "if": {"properties": {"apiVersion": {"pattern": f"^{GROUP}/"}}},
        "then": {
            "properties": envelope | {"spec": {}, "status": {}},
            "required": [*envelope],
            "additionalProperties": False,
            "allOf": by_kind,
        },
        "definitions": {name: _plain(model) for name, model in shared["$defs"].items()},
    }


def _plain(node: dict[str, Json]) -> dict[str, Json]:
    result = {key: value for key, value in node.items() if not key.startswith(("x-", "title")) and value is not None}
    result |= node.get(FOR_EDITORS, {})
    # Draft 7 ignores whatever stands beside a reference.
    result |= {"allOf": [{"$ref": result.pop("$ref")}]} if "$ref" in result else {}
    for key in result.keys() & {"items", "additionalProperties"}:
        result[key] = _plain(result[key]) if isinstance(result[key], dict) else result[key]
    if "anyOf" in result:
        result["anyOf"] = [*map(_plain, result["anyOf"])]
    if "properties" in result:
        result["properties"] = {name: _plain(child) for name, child in result["properties"].items()}
    return {key: value for key, value in result.items() if key != "default" or not isinstance(value, dict | list)}

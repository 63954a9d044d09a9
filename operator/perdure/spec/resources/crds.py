"""Generates the CustomResourceDefinitions from the models: `python -m perdure.spec.resources.crds FOLDER…`."""

import copy
import functools
import io
import pathlib
import sys
from typing import Final

from ruamel.yaml import YAML

from perdure.primitives import limits
from perdure.primitives.values import Json
from perdure.spec.fields.base import GROUP, VERSION, Model
from perdure.spec.resources.pool import WorkerPoolSpec
from perdure.spec.resources.run import RunSpec
from perdure.spec.resources.scenario import ScenarioSpec
from perdure.spec.resources.status import RunStatus, ScenarioStatus, WorkerPoolStatus, WorkflowStatus
from perdure.spec.resources.workflow import WorkflowSpec

# Defaults are left out: the API server would write them into every object, where they would hide `defaults`.
_KEPT: Final = (
    *("type", "description", "enum", "required", "x-kubernetes-preserve-unknown-fields", "x-kubernetes-int-or-string"),
    *("minimum", "maximum", "minLength", "maxLength", "minItems", "maxItems"),
)
_HEADER: Final = "# Generated from the models in perdure.spec by `make generate`.\n"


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
        unit = "s" if "x-kubernetes-preserve-unknown-fields" in node else ""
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


def _open_within_loops(node: Json, *, is_in_a_loop: bool = False) -> Json:
    """There, `undo` and `pod` are left for the operator to check, or a CRD would be too large for `kubectl apply`."""
    if not isinstance(node, dict):
        return copy.copy(node)
    return {
        key: {"type": "object", "x-kubernetes-preserve-unknown-fields": True}
        if key in ("undo", "pod") and is_in_a_loop
        else _open_within_loops(child, is_in_a_loop=is_in_a_loop or key == "loop")
        for key, child in node.items()
    }


def _frozen(field: str) -> dict[str, str]:
    rule = f"has(self.{field}) == has(oldSelf.{field}) && (!has(self.{field}) || self.{field} == oldSelf.{field})"
    return {"rule": rule, "message": f"{field} cannot change. Create a new Run, or delete this one first"}


_RUN_RULES: Final = [
    {
        "rule": "[has(self.workflow), has(self.workflowSpec), has(self.resume)].exists_one(is_set, is_set)",
        "message": "a Run needs exactly one of workflow, workflowSpec and resume",
    },
    *map(_frozen, ("workflow", "workflowSpec", "resume", "params")),
    {
        "rule": "!has(oldSelf.cancel) || !oldSelf.cancel || (has(self.cancel) && self.cancel)",
        "message": "cancel cannot be taken back",
    },
    {
        # Payloads have no type, which hides the whole field from CEL unless it looks through dyn().
        "rule": "!has(dyn(oldSelf).signals) || dyn(oldSelf).signals.all(name, has(dyn(self).signals) "
        "&& name in dyn(self).signals && dyn(self).signals[name] == dyn(oldSelf).signals[name])",
        "message": "signals can be added, and not changed or removed",
    },
]


def _column(name: str, path: str, kind: str = "string", *, wide: bool = False) -> dict[str, Json]:
    return {"name": name, "type": kind, "jsonPath": path} | ({"priority": 1} if wide else {})


def _ready(field: str) -> str:
    return f'.status.conditions[?(@.type=="Ready")].{field}'


def _definition(
    kind: str,
    short_name: str,
    description: str,
    *,
    spec: type[Model],
    status: type[Model],
    columns: list[dict[str, Json]],
    rules: list[dict[str, str]] | None = None,
    selectable: tuple[str, ...] = (),
    scope: str = "Namespaced",
) -> dict[str, Json]:
    plural = f"{kind.lower()}s"
    properties = {
        "apiVersion": {"type": "string"},
        "kind": {"type": "string"},
        "metadata": {"type": "object"},
        "spec": {"description": f"What the {kind} is.", **_open_within_loops(structural(spec))},
        # Until the operator has seen an object, tools such as Flux must not take it for ready.
        "status": {"description": "What the operator has seen.", "default": {"observedGeneration": -1}}
        | copy.deepcopy(structural(status)),
    }
    if rules:
        properties["spec"]["x-kubernetes-validations"] = rules
    schema = {"type": "object", "description": description, "required": ["spec"], "properties": properties}
    return {
        "apiVersion": "apiextensions.k8s.io/v1",
        "kind": "CustomResourceDefinition",
        "metadata": {"name": f"{plural}.{GROUP}", "annotations": {"helm.sh/resource-policy": "keep"}},
        "spec": {
            "group": GROUP,
            "scope": scope,
            "names": {
                "kind": kind,
                "plural": plural,
                "singular": kind.lower(),
                "shortNames": [short_name],
                "categories": ["perdure"],
            },
            "versions": [
                {
                    "name": VERSION,
                    "served": True,
                    "storage": True,
                    "subresources": {"status": {}},
                    "additionalPrinterColumns": columns,
                    **({"selectableFields": [{"jsonPath": path} for path in selectable]} if selectable else {}),
                    "schema": {"openAPIV3Schema": schema},
                }
            ],
        },
    }


def _scalable(definition: dict[str, Json]) -> dict[str, Json]:
    [version] = definition["spec"]["versions"]
    version["subresources"]["scale"] = {
        "specReplicasPath": ".spec.replicas",
        "statusReplicasPath": ".status.replicas",
        "labelSelectorPath": ".status.selector",
    }
    # The subresource cannot be read while the field is missing.
    spec = version["schema"]["openAPIV3Schema"]["properties"]["spec"]
    spec["default"], spec["properties"]["replicas"]["default"] = {}, WorkerPoolSpec().replicas
    return definition


def definitions() -> list[dict[str, Json]]:
    return [
        _definition(
            "Workflow",
            "pwf",
            "A definition of steps. It never runs by itself: a Run executes it.",
            spec=WorkflowSpec,
            status=WorkflowStatus,
            columns=[
                _column("Ready", _ready("status")),
                _column("Steps", ".status.steps", "integer"),
                _column("Next", ".status.nextTick"),
                _column("Age", ".metadata.creationTimestamp", "date"),
                _column("Message", _ready("message")),
            ],
        ),
        _definition(
            "ClusterWorkflow",
            "pcwf",
            "Steps that a workflow in any namespace may inline with `uses`.",
            spec=WorkflowSpec,
            status=WorkflowStatus,
            scope="Cluster",
            columns=[
                _column("Ready", _ready("status")),
                _column("Steps", ".status.steps", "integer"),
                _column("Age", ".metadata.creationTimestamp", "date"),
                _column("Message", _ready("message")),
            ],
        ),
        _definition(
            "Run",
            "prun",
            "One execution of a workflow.",
            spec=RunSpec,
            status=RunStatus,
            rules=_RUN_RULES,
            selectable=(".status.phase", ".status.workflow", ".spec.workflow", ".status.seq"),
            columns=[
                _column("Workflow", ".status.workflow"),
                _column("Phase", ".status.phase"),
                _column("Tasks", ".status.progress"),
                _column("Age", ".metadata.creationTimestamp", "date"),
                _column("Finished", ".status.finishedAt", "date", wide=True),
                _column("Message", ".status.message"),
            ],
        ),
        _definition(
            "Scenario",
            "pscn",
            "One run of a workflow that is broken on purpose, and the verdict on its recovery.",
            spec=ScenarioSpec,
            status=ScenarioStatus,
            columns=[
                _column("Workflow", ".spec.workflow"),
                _column("Seed", ".spec.seed", "integer"),
                _column("Phase", ".status.phase"),
                _column("Faults", ".status.faultCount", "integer"),
                _column("Run", ".status.run"),
                _column("Age", ".metadata.creationTimestamp", "date"),
                _column("Message", ".status.message"),
            ],
        ),
        _scalable(
            _definition(
                "WorkerPool",
                "ppool",
                "Long-lived workers. A step that names the pool is claimed by one of them, and waits for no Pod.",
                spec=WorkerPoolSpec,
                status=WorkerPoolStatus,
                columns=[
                    _column("Ready", _ready("status")),
                    _column("Replicas", ".spec.replicas", "integer"),
                    _column("Running", ".status.readyReplicas", "integer"),
                    _column("Age", ".metadata.creationTimestamp", "date"),
                    _column("Message", _ready("message")),
                ],
            )
        ),
    ]


def files() -> dict[str, str]:
    """The content of each file, by name."""
    yaml = YAML()
    yaml.width = 4096
    rendered = {}
    for definition in definitions():
        yaml.dump(definition, text := io.StringIO())
        rendered[f"{definition['metadata']['name']}.yaml"] = _HEADER + text.getvalue()
    return rendered


if __name__ == "__main__":
    for name, content in files().items():
        for folder in sys.argv[1:]:
            pathlib.Path(folder, name).write_text(content, encoding="utf-8")

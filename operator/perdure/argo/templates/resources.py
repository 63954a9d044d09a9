"""`resource` templates, as `kubernetes` steps."""

import re
from collections.abc import Iterator
from dataclasses import replace
from typing import Final

from perdure.argo.language import cel, expr, tags
from perdure.argo.language.cel import RUN, Value
from perdure.argo.scopes import Scope, Work, present
from perdure.argo.source.library import GROUP, KINDS
from perdure.argo.source.nodes import Node
from perdure.argo.templates import pods
from perdure.primitives.values import Json
from perdure.spec.fields.base import API_VERSION

_FIELDS: Final = (
    "action",
    "manifest",
    "flags",
    "mergeStrategy",
    "setOwnerReference",
    "successCondition",
    "failureCondition",
)
_ALWAYS_THERE: Final = ("metadata.name", "metadata.uid")
_ACTIONS: Final = ("create", "apply", "patch", "delete", "get")
_HARMLESS_FLAGS: Final = re.compile(r"--(validate|ignore-not-found|server-side|force-conflicts|wait)(=\w+)?")
_REQUIREMENT: Final = re.compile(
    r"\s*(?P<path>[\w./-]+)\s*(?:(?P<operator>==?|!=|<|>)\s*(?P<value>[\w.-]+)|\s(?P<set>in|notin)\s*\((?P<values>[^()]*)\))?"
    r"\s*(?:,|$)"
)


def translate(scope: Scope) -> Work:
    resource = scope.template.node["resource"].only(*_FIELDS)
    if (action := scope.unit.literal(scope.text(resource["action"]), resource["action"])) not in _ACTIONS:
        raise resource["action"].refusal(f'a kubernetes step cannot "{action}". Choose from: {", ".join(_ACTIONS)}.')
    for flag in resource["flags"]:
        if not _HARMLESS_FLAGS.fullmatch(flag.text):
            raise flag.refusal('a kubernetes step takes no flags. Name one object in "manifest", or run kubectl.')
        flag.note(f'"{flag.text}" is dropped. The API server always checks the manifest.')
    fields = {"action": action, "manifest": _manifest(resource, scope)}
    if action == "patch":
        fields["patchType"] = resource["mergeStrategy"].text_or("strategic")
    for field, own, combine in (("successCondition", "until", cel.all_of), ("failureCondition", "failIf", cel.any_of)):
        fields |= {own: combine(_requirements(resource[field], scope)).field} if resource[field].value else {}
    parameters = scope.template.node["outputs"]["parameters"].by_name()
    outputs = {f"outputs.parameters.{name}": _output(each, scope) for name, each in parameters.items()}
    return Work(present({"kubernetes": fields, "pod": pods.of_a_step(scope)}), outputs)


def _manifest(resource: Node, scope: Scope) -> Json:
    written = resource["manifest"]
    if re.search(r"\{\{\s*pod\.name\s*\}\}", written.text) and re.search(r"kind\W+Pod\b", written.text):
        raise written.refusal('a step does not know the name of its Pod. Set its labels and annotations in "pod".')
    manifest = written.holding(tags.document(written, scope))
    if manifest["apiVersion"].text.startswith(GROUP) and manifest["kind"].text in KINDS:
        written.note("this object is Argo's, which must stay installed. Import it too, and call it in a workflow step.")
    if not resource["setOwnerReference"].is_true:
        return manifest.value
    owner = {"apiVersion": API_VERSION, "kind": "Run", "name": RUN["name"].field, "uid": RUN["uid"].field}
    about = manifest["metadata"]
    owners = [*(each.value for each in about["ownerReferences"]), owner]
    return manifest.value | {"metadata": (about.value or {}) | {"ownerReferences": owners}}


def _requirements(condition: Node, scope: Scope) -> Iterator[Value]:
    """It is a label selector, whose keys are paths in the object."""
    source, pasted = tags.with_placeholders(condition, scope)
    position = 0
    while position < len(source.rstrip()):
        if not (found := _REQUIREMENT.match(source, position)) or expr.PLACEHOLDER.search(found["path"]):
            raise condition.refusal(f'"{condition.field}" cannot be read. Write it like: status.phase == Succeeded.')
        position, value = found.end(), Value("object", "map")
        for key in found["path"].split("."):
            value = Value(f"{value}[{key}]", "dyn") if key.isdigit() else value[key]
        wanted = [
            expr.with_values(each.strip(), pasted) for each in (found["values"] or found["value"] or "").split(",")
        ]
        if found["operator"] in ("<", ">"):
            yield cel.relation(cel.number(value), found["operator"], cel.number(wanted[0]))
        elif found["operator"]:
            yield cel.relation(cel.text(value), "!=" if found["operator"] == "!=" else "==", cel.text(wanted[0]))
        elif found["set"]:
            among = cel.relation(cel.text(value), "in", cel.list_of(map(cel.text, wanted)))
            yield among if found["set"] == "in" else cel.negation(among)
        else:
            yield cel.relation(value, "!=", cel.NULL)


def _output(parameter: Node, scope: Scope) -> Value:
    source = parameter.only("name", "value", "valueFrom", "globalName")["valueFrom"].only(
        "jsonPath", "jqFilter", "default"
    )
    if query := source["jqFilter"]:
        found = expr.json_path(scope.output, query.text.strip().removesuffix("."), query)
        # Argo prints text without its quotes.
        return cel.or_else(cel.text(found), cel.constant("null"))
    if not (query := source["jsonPath"]):
        return scope.text(parameter["value"])
    path = query.text.strip().removeprefix("{").removesuffix("}").removeprefix("$")
    found = expr.json_path(scope.output, path if path.startswith((".", "[")) else f".{path}", query)
    # As kubectl prints it.
    if found.kind == "list":
        return Value(f'{found:.}.map(part, text(part)).join(" ")')
    return (
        cel.text(replace(found, absent=None))
        if path.lstrip(".").startswith(_ALWAYS_THERE)
        else cel.or_else(cel.text(found), cel.constant(""))
    )

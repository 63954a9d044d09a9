"""Gives a template's inputs their values."""

import functools
from collections.abc import Mapping
from dataclasses import replace
from typing import Final

from perdure.argo.language import cel, tags
from perdure.argo.language.cel import STEPS, Value
from perdure.argo.scopes import Lazy, Scope, present
from perdure.argo.source.library import Template
from perdure.argo.source.nodes import Node
from perdure.argo.templates import artifacts
from perdure.primitives.values import Json

PARAMETER, ARTIFACT = "inputs.parameters.", "inputs.artifacts."

_FIELDS: Final = ("name", "value", "default", "valueFrom", "enum", "description", "globalName")


def arguments(written: Node, scope: Scope) -> dict[str, Lazy]:
    """By the variables that they become."""
    parameters, files = (
        written.only("parameters", "artifacts")[field].by_name() for field in ("parameters", "artifacts")
    )
    found: dict[str, Lazy] = {
        PARAMETER + name: functools.partial(value_of, each, scope) for name, each in parameters.items()
    }
    return found | {ARTIFACT + name: functools.partial(artifacts.fetch, each, scope) for name, each in files.items()}


def bind(template: Template, given: Mapping[str, Lazy], caller: Scope) -> Scope:
    """The scope within the template, in the caller's Workflow."""
    values: dict[str, Lazy] = {}
    scope, declared = replace(caller, template=template, values=values), template.node["inputs"]
    # These belong to the whole workflow, but are known only at some places in it.
    values |= {name: each for name, each in caller.values.items() if name.startswith("workflow.")}

    def parameter(name: str, node: Node) -> Value:
        if name not in given:
            return value_of(node, scope)
        value = given[name]()
        return (
            cel.or_else(cel.text(value), scope.text(default_of(node))) if value.absent and default_of(node) else value
        )

    parameters = declared.only("parameters", "artifacts")["parameters"].by_name()
    for name, node in parameters.items():
        values[PARAMETER + name] = functools.cache(functools.partial(parameter, PARAMETER + name, node.only(*_FIELDS)))
    for name, node in declared["artifacts"].by_name().items():
        if artifacts.has_a_source(node) or not node["optional"].is_true or ARTIFACT + name in given:
            values[ARTIFACT + name] = functools.cache(
                given.get(ARTIFACT + name) or functools.partial(artifacts.fetch, node, scope)
            )
    values["inputs.parameters"] = lambda: as_json({name: values[PARAMETER + name]() for name in parameters})
    return scope


def as_json(parameters: Mapping[str, Value]) -> Value:
    each = (cel.map_of({"name": cel.constant(name), "value": cel.text(value)}) for name, value in parameters.items())
    return cel.encoded(cel.list_of(each))


def default_of(parameter: Node) -> Node:
    return parameter["value"] or parameter["default"]


def value_of(parameter: Node, scope: Scope) -> Value:
    source = parameter.only(*_FIELDS)["valueFrom"]
    if default_of(parameter) or not source.only("configMapKeyRef", "default")["configMapKeyRef"]:
        if not default_of(parameter):
            raise parameter.refusal(f'the parameter "{parameter["name"].text}" has no value. Give it one.')
        return tags.value_of(default_of(parameter), scope)
    reference = scope.literal(source["configMapKeyRef"].only("name", "key", "optional"))
    env = {"VALUE": {"configMapKeyRef": reference | {"optional": True} if source["default"] else reference}}
    env |= {"DEFAULT": scope.text(source["default"]).field} if source["default"] else {}
    script = 'printf "%s\\n" "${VALUE-$DEFAULT}"' if source["default"] else 'printf "%s\\n" "$VALUE"'
    fields = {"env": env, "run": {"script": script, "output": "stdout", "format": "text"}}
    return STEPS[artifacts.add_step(scope, parameter["name"].text, fields)]["output"].of_kind("string")


def has_a_fixed_default(parameter: Node) -> bool:
    return bool(default_of(parameter)) and not tags.are_in(default_of(parameter).text)


def declaration(parameter: Node) -> dict[str, Json]:
    """As a parameter of a Workflow. Argo does not hold a value to its `enum`, so that is left out unless it fits."""
    default = default_of(parameter).text if has_a_fixed_default(parameter) else None
    choices = [each.text for each in parameter["enum"]]
    fields = {"type": "string"} if default is None else {"default": default}
    return present(
        fields
        | {"enum": choices if default in (None, *choices) else None, "description": parameter["description"].value}
    )

"""`container` and `script` templates, as `run` steps."""

from typing import Final

from perdure.argo.language import cel, tags
from perdure.argo.language.cel import STEPS, Value
from perdure.argo.scopes import Scope, Work, present, unused
from perdure.argo.source.nodes import Node
from perdure.argo.templates import artifacts, pods
from perdure.argo.templates.commands import Command
from perdure.primitives.values import Json

_FIELDS: Final = ("name", "image", "command", "args", "source", "env", "workingDir", *pods.CONTAINER_FIELDS)


def translate(scope: Scope) -> Work:
    template = scope.template.node
    container = (template["script"] or template["container"]).only(*_FIELDS)
    if template["initContainers"].value and template["inputs"]["artifacts"].value:
        why = "files are loaded after init containers have run. Do their work in the step itself"
        raise template["initContainers"].refusal(f"{why}.")
    scope = scope.knowing(_paths(scope))
    command = Command(container, scope)
    run = command.run() | present(
        {"workingDir": container["workingDir"].value and scope.text(container["workingDir"]).field}
    )
    captured, outputs, defaults = _outputs(scope)
    save, files = artifacts.saves(scope)
    fields = {
        "image": scope.text(container["image"]).field,
        "env": command.env,
        "load": artifacts.loads(scope) | command.load,
    }
    outputs |= {f"outputs.artifacts.{name}": file for name, file in files.items()}
    outputs["exitCode"] = STEPS[scope.step]["exitCode"].of_kind("int")
    rest = {"save": save, "pod": pods.of_a_step(scope, container)}
    return Work(present(fields) | {"run": run | captured} | present(rest), outputs, defaults)


def _paths(scope: Scope) -> dict[str, Value]:
    template = scope.template.node
    places: dict[str, Node] = {}
    for side in ("inputs", "outputs"):
        places |= {f"{side}.artifacts.{name}": each for name, each in template[side]["artifacts"].by_name().items()}
    for name, each in template["outputs"]["parameters"].by_name().items():
        places[f"outputs.parameters.{name}"] = each["valueFrom"]
    return {f"{name}.path": scope.text(each["path"]) for name, each in places.items() if each["path"]}


def _outputs(scope: Scope) -> tuple[dict[str, Json], dict[str, Value], dict[str, Value]]:
    """The fields of `run` that capture them, how they are read, and their defaults."""
    sources: dict[str, Json] = {}
    defaults: dict[str, Value] = {}
    for name, parameter in scope.template.node["outputs"]["parameters"].by_name().items():
        source = parameter.only("name", "value", "valueFrom", "globalName")["valueFrom"].only("path", "default")
        if not source["path"]:
            sources[name] = {"value": cel.text(tags.value_of(parameter["value"], scope)).field}
        elif source["default"]:
            defaults[f"outputs.parameters.{name}"] = default = scope.text(source["default"])
            sources[name] = {"path": scope.text(source["path"]).field, "default": default.field}
        else:
            sources[name] = "./stdout" if source["path"].text == "stdout" else scope.text(source["path"]).field
    outputs = {f"outputs.parameters.{name}": scope.output[name].of_kind("string") for name in sources}
    if scope.library.has_its_result_read(scope.template):
        if not sources:
            return {"output": "stdout", "format": "text"}, {"outputs.result": scope.output.of_kind("string")}, {}
        sources[key := unused("result", sources)] = "stdout"
        outputs["outputs.result"] = scope.output[key].of_kind("string")
    return {"output": sources, "format": "text"} if sources else {}, outputs, defaults

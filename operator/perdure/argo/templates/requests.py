"""`http` and `suspend` templates, as `http` and `wait` steps."""

import re
from dataclasses import replace
from typing import Final

from perdure.argo.language import cel
from perdure.argo.language.cel import Value
from perdure.argo.scopes import PLACE, Scope, Work, present
from perdure.argo.source.nodes import Node
from perdure.argo.templates import pods, policies
from perdure.primitives.values import Json
from perdure.spec.yaml_writer import Commented

_USUAL_TIMEOUT: Final = 30
_STATUS: Final = r"\s*response\.statusCode\s*==\s*(\d{3})\s*"


def http(scope: Scope) -> Work:
    request = scope.template.node["http"].only("url", "method", "headers", "body", "timeoutSeconds", "successCondition")
    headers = {
        name: scope.text(each.only("name", "value")["value"]).field
        for name, each in request["headers"].by_name().items()
    }
    fields = {
        "method": request["method"].value and scope.literal(request["method"]),
        # Perdure would percent-encode an expression within a URL, and Argo does not.
        "url": replace(scope.text(request["url"]), parts=()).field,
        "headers": headers,
        "body": scope.text(request["body"]).field if request["body"].value else None,
        "expect": _statuses(request["successCondition"]),
        "format": "text",
    }
    timeout = policies.seconds(request["timeoutSeconds"], scope) or _USUAL_TIMEOUT
    body = scope.output["body"]
    result = Value(f'{body} == null ? "" : {body}', precedence=cel.CONDITIONAL)
    step = {"http": present(fields), "timeout": timeout, "pod": pods.of_the_workflow(scope)}
    return Work(present(step), {"outputs.result": result})


def _statuses(condition: Node) -> list[int]:
    found = [re.fullmatch(_STATUS, each) for each in condition.text.split("||")] if condition.value else []
    if not all(found):
        raise condition.refusal("an http step succeeds by its status alone. Check its body in a step that follows.")
    return [int(each[1]) for each in found if each]


def suspend(scope: Scope) -> Work:
    template = scope.template.node
    pause = template["suspend"].only("duration")
    how = "In place of argo resume: perdure signal RUN SIGNAL"
    outputs: dict[str, Value] = {}
    for name, parameter in template["outputs"]["parameters"].by_name().items():
        source = parameter.only("name", "value", "valueFrom", "globalName")["valueFrom"].only("supplied", "default")
        given = cel.text(scope.output[name])
        if not source:
            given = scope.text(parameter["value"])
        elif source["default"]:
            is_missing = Value(f"{scope.output} == null || !({cel.constant(name)} in {scope.output})", "bool", cel.OR)
            given = cel.conditional(is_missing, scope.text(source["default"]), given)
        outputs[f"outputs.parameters.{name}"] = given
    example = ", ".join(f'"{name.rpartition(".")[2]}": …' for name in outputs)
    fields: dict[str, Json] = {
        Commented("signal", how + f" '{{{example}}}'" * bool(outputs)): scope(PLACE, pause).field
    }
    return Work({"wait": present(fields | {"for": policies.duration(pause["duration"], scope)})}, outputs)

"""Argo saves the outputs of a step that fails, and Perdure does not. So whatever would read one is refused."""

import re
from collections.abc import Iterator, Sequence
from typing import Final

from perdure.argo.flow import calls, loops
from perdure.argo.language import cel, tags
from perdure.argo.language.cel import Value
from perdure.argo.language.expr import Variables
from perdure.argo.scopes import Scope
from perdure.argo.source.nodes import Node

_LOST: Final = "output_of_a_failure"
_EXPRESSIONS: Final = ("expression", "fromExpression")


def check(producer: Node, readers: Sequence[Node], condition: Node | None, scope: Scope) -> None:
    """`readers` are fields that are evaluated although the producer has failed, if `condition` holds."""
    name = producer["name"].text
    texts = [each for reader in readers for each in _texts(reader) if calls.reads(each, name, "outputs")]
    # In Argo too, a loop gathers only what has succeeded, and a group that fails has no outputs.
    if not texts or loops.is_one(producer) or calls.is_a_group(scope.library.callee(producer, scope.template.home)):
        return
    mentioned = re.findall(r"\b[1-9]\d{0,2}\b", str([condition and condition.value, *(each.value for each in texts)]))
    for variables in (_after_a_failure(name, int(code)) for code in sorted({"1", "255", *mentioned})):
        if condition and condition.value and _value_of(condition, variables).constant is False:
            continue
        for text in (each for each in texts if _LOST in _value_of(each, variables).source):
            raise text.refusal(
                f'this reads an output of "{name}" even if that has failed, and a step that fails has none. '
                f"Read it only after a success, or have that step exit with 0 and put its result in an output."
            )


def _texts(node: Node) -> Iterator[Node]:
    if isinstance(node.value, dict | list):
        for child in node.entries().values() if isinstance(node.value, dict) else node:
            yield from _texts(child)
    elif node:
        yield node


def _value_of(node: Node, variables: Variables) -> Value:
    if node.field == "when":
        return tags.condition(node, variables)
    return (tags.expression if node.field in _EXPRESSIONS else tags.value_of)(node, variables)


def _after_a_failure(producer: str, exit_code: int) -> Variables:
    known = {"status": cel.constant("Failed"), "exitCode": cel.constant(exit_code), "outputs": Value(_LOST)}

    def look_up(variable: str, _: Node) -> Value:
        match variable.split("."):
            case ["steps" | "tasks", name, field, *_] if name == producer and field in known:
                return known[field]
        return Value("other", time=Value("other"))

    return look_up

"""Finds the `{{ }}` tags in Argo's text, and what each stands for."""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Final

from perdure.argo.language import cel, expr
from perdure.argo.language.cel import Value
from perdure.argo.language.expr import Variables
from perdure.argo.source.nodes import Node
from perdure.primitives.values import Json
from perdure.spec import yaml_reader

_TAG: Final = re.compile(r"\{\{(=.*?|[^{}]*?)\}\}", re.DOTALL)
# Argo leaves any other tag alone, such as one of Helm's or kubectl's.
_VARIABLE: Final = re.compile(r"(inputs|outputs|workflow|steps|tasks|item|pod|node|lastRetry)\.\S+|item|retries")
_UNFINISHED: Final = re.compile(r"\{\{\s*(inputs|workflow|steps|tasks)\.")
_ALWAYS_TEXT: Final = re.compile(r"name|namespace|image|value|key|cpu|memory|kind|.*Name|.*Path|.*[./].*")
_MAPS_OF_TEXT: Final = ("labels", "annotations", "matchLabels", "nodeSelector", "data", "args", "command")


@dataclass(frozen=True, slots=True)
class Tag:
    name: str
    """That of its variable, or an expression after its `=`."""
    value: Value


def split(node: Node, variables: Variables) -> Iterator[str | Tag]:
    for index, piece in enumerate(_TAG.split(node.text)):
        name = piece.strip()
        if index % 2 == 0:
            if _UNFINISHED.search(piece):
                raise node.refusal("a tag has no end, or has a tag within its name. Name the variable outright.")
            yield piece
        elif name.startswith("="):
            yield Tag(name, expr.translate(name[1:], node, variables))
        elif _VARIABLE.fullmatch(name):
            yield Tag(name, variables(name, node))
        else:
            yield f"{{{{{piece}}}}}"


def are_in(text: str) -> bool:
    return any(name.strip().startswith("=") or _VARIABLE.fullmatch(name.strip()) for name in _TAG.findall(text))


def value_of(node: Node, variables: Variables) -> Value:
    return cel.joined(each.value if isinstance(each, Tag) else cel.constant(each) for each in split(node, variables))


def within(node: Node, convert: Callable[[Node], Json]) -> Json:
    """The same JSON, with each string converted."""
    if isinstance(node.value, dict):
        if tagged := next(filter(_TAG.search, node.value), None):
            raise node[tagged].refusal("a key cannot hold a tag. Write the key outright.")
        return {key: within(child, convert) for key, child in node.entries().items()}
    if isinstance(node.value, list):
        return [within(item, convert) for item in node]
    return convert(node) if isinstance(node.value, str) else node.value


def condition(node: Node, variables: Variables) -> Value:
    """Of a `when`, in which a bare word is text."""
    if not node.text_or("").strip():
        return cel.TRUE
    source, pasted = with_placeholders(node, variables)
    return cel.truth(expr.translate(source, node, None, pasted))


def expression(node: Node, variables: Variables) -> Value:
    """Of a field that is one, and needs no tag around it."""
    source, pasted = with_placeholders(node, variables)
    return expr.translate(source, node, variables, pasted)


def document(node: Node, variables: Variables) -> Json:
    """Of YAML in a string, with expressions in place of its tags. No value can then change the shape around it."""
    source, pasted = with_placeholders(node, variables)

    def restored(written: Json, key: str, outer: str) -> Json:
        if isinstance(written, dict):
            if any(map(expr.PLACEHOLDER.search, written)):
                raise node.refusal(f'a tag is a key in "{node.field}". Write the key outright.')
            return {name: restored(each, name, key) for name, each in written.items()}
        if isinstance(written, list):
            return [restored(each, "", key) for each in written]
        if not isinstance(written, str):
            return written
        value = expr.with_values(written, pasted)
        is_bare = written in pasted and not re.search(rf"[\"']{written}|[|>][-+]?\s+{written}", source)
        if not is_bare or _ALWAYS_TEXT.fullmatch(key) or outer in _MAPS_OF_TEXT:
            return cel.text(value).field
        if value.kind != "string" or value.decoded:
            return (value.decoded or value).field
        return cel.conditional(Value(f"json.valid({value})", "bool"), cel.decoded(value), value).field

    try:
        documents = [each.data for each in yaml_reader.read(source.encode())]
    except yaml_reader.UnreadableError as error:
        raise node.refusal(f'in line {error.line} of "{node.field}", {error} A tag can only be a value.') from None
    if len(documents) != 1 or not isinstance(documents[0], dict | list):
        raise node.refusal(f'"{node.field}" must be one object that is written out. Put tags only in its values.')
    return restored(documents[0], "", "")


def with_placeholders(node: Node, variables: Variables) -> tuple[str, dict[str, Value]]:
    source, pasted = "", dict[str, Value]()
    for piece in split(node, variables):
        for part in (piece.value.parts or [piece.value]) if isinstance(piece, Tag) else [cel.constant(piece)]:
            if part.is_known:
                source += cel.text(part).constant
            else:
                source += (placeholder := expr.placeholder(len(pasted)))
                pasted[placeholder] = part
    return source, pasted

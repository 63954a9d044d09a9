"""Code in which each tag is one word, so that a parser can say where it stands."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import Final

import tree_sitter

from perdure.argo.language import cel
from perdure.argo.language.cel import Value
from perdure.argo.language.expr import PLACEHOLDER
from perdure.argo.source.nodes import Node, RefusalError

SHELLS: Final = re.compile(r"(a|ba|da|k|z)?sh")
PYTHONS: Final = re.compile(r"(python|pypy)[\d.]*")


@dataclass(frozen=True, slots=True)
class Variable:
    name: str
    tag: str
    value: Value


@dataclass(frozen=True, slots=True)
class Use:
    variable: Variable
    start: int
    end: int
    node: tree_sitter.Node
    """The smallest around it."""

    def ancestors(self) -> Iterator[tree_sitter.Node]:
        """Beginning with `node`."""
        node: tree_sitter.Node | None = self.node
        while node:
            yield node
            node = node.parent

    def fills(self, node: tree_sitter.Node | None) -> bool:
        return node is not None and node.byte_range == (self.start, self.end)


@dataclass
class Code:
    source: bytes
    variables: dict[str, Variable]
    """By placeholder."""
    at: Node
    evaluated: list[Variable] = field(default_factory=list)
    """Those whose values are code themselves."""
    derived: list[Variable] = field(default_factory=list)
    """Those that it reads beside `variables`."""
    _edits: dict[tuple[int, int], str] = field(default_factory=dict)

    def parse(self, grammar: object, masked: bytes | None = None) -> tuple[tree_sitter.Node, list[Use]]:
        """`masked` is the source with other bytes in place of those that would mislead the parser."""
        root = tree_sitter.Parser(tree_sitter.Language(grammar)).parse(masked or self.source).root_node
        # One character for each byte, since the parser counts those.
        found = PLACEHOLDER.finditer(self.source.decode("latin-1"))
        uses = [
            Use(self.variables[each[0]], *each.span(), root.descendant_for_byte_range(*each.span()) or root)
            for each in found
        ]
        if uses and (fault := _first_fault(root)) and fault.start_byte < uses[-1].end:
            line = fault.start_point.row + 1
            raise self.at.refusal(f"line {line} of this script cannot be parsed. Pass its tags in env, and read those.")
        return root, uses

    def text(self, start: int, end: int) -> str:
        return self.source[start:end].decode(errors="replace")

    def text_of(self, node: tree_sitter.Node | None) -> str:
        return self.text(*node.byte_range) if node else ""

    def replace(self, start: int, end: int, text: str) -> None:
        self._edits[start, end] = text

    def within(self, source: str) -> "Code":
        """A script that this one runs."""
        return Code(source.encode(), self.variables, self.at, self.evaluated, self.derived)

    def unquoted(self, use: Use) -> Use:
        """With the value that a shell would have made of a pasted one, which may bring its own quotes."""
        variable = use.variable
        if (value := cel.unquoted(variable.value)) == variable.value:
            return use
        self.derived.append(variable := replace(variable, name=f"{variable.name}_UNQUOTED", value=value))
        return replace(use, variable=variable)

    def refusal(self, use: Use, place: str) -> RefusalError:
        fix = "Pass it in env, and have the script read that"
        return self.at.refusal(f'no variable can take the place of "{use.variable.tag}", which is {place}. {fix}.')

    def __str__(self) -> str:
        pieces, position = [], 0
        for (start, end), text in sorted(self._edits.items()):
            pieces += [self.text(position, start), text]
            position = end
        return "".join([*pieces, self.text(position, len(self.source))])


def _first_fault(node: tree_sitter.Node) -> tree_sitter.Node | None:
    if node.is_error or node.is_missing:
        return node
    return next((_first_fault(child) for child in node.children if child.has_error or child.is_missing), None)

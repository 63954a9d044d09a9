"""Translates one of Argo's expressions."""

import functools
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import Final, TypeAlias

import lark

from perdure.argo.language import cel, functions, operators
from perdure.argo.language.cel import Value
from perdure.argo.language.functions import UnsupportedError
from perdure.argo.source.leftovers import UNAVAILABLE
from perdure.argo.source.nodes import Node

Variables: TypeAlias = Callable[[str, Node], Value]
"""By a name such as `inputs.parameters.size`. It refuses one that it does not know, at that node."""
_Tree: TypeAlias = lark.Tree[lark.Token]

PLACEHOLDER: Final = re.compile(r"(PerdureTag\d+X)")
"""Stands for a tag while the text around it is parsed. It is one word in every language."""

_LITERALS: Final = {"true": cel.TRUE, "false": cel.FALSE, "nil": cel.NULL}
_ESCAPES: Final = {"n": "\n", "t": "\t", "r": "\r"}
_MACROS: Final[dict[str, tuple[str, cel.Kind]]] = {
    "map": ("{:.}.map({}, {})", "list"),
    "filter": ("{:.}.filter({}, {})", "list"),
    "all": ("{:.}.all({}, {})", "bool"),
    "any": ("{:.}.exists({}, {})", "bool"),
    "one": ("{:.}.exists_one({}, {})", "bool"),
    "none": ("{:.}.all({}, !({}))", "bool"),
    "count": ("size({:.}.filter({}, {}))", "int"),
}
_STEP_OF_A_PATH: Final = re.compile(
    r"""\.(?P<key>(?:[\w/:-]|\\\.)+) | \[\s*(?P<quote>['"])(?P<quoted>.*?)(?P=quote)\s*\] | \.?\[(?P<index>-?\d+)\]
    | (?P<all>\.?\[\*\]) | \[(?P<start>\d*):(?P<end>\d*)\] | \[\?\((?P<filter>.*?)\)\]""",
    re.VERBOSE,
)


def placeholder(number: int) -> str:
    return f"PerdureTag{number}X"


def with_values(text: str, pasted: Mapping[str, Value]) -> Value:
    return cel.joined(pasted.get(piece) or cel.constant(piece) for piece in PLACEHOLDER.split(text))


def translate(source: str, at: Node, variables: Variables | None, pasted: Mapping[str, Value] | None = None) -> Value:
    """Without `variables` it is a `when`, in which a name is text."""
    try:
        return _Translator(at, variables, pasted or {}).of_source(source)
    except UnsupportedError as error:
        raise at.refusal(f"{error} has no translation. Compute this value in a step of its own.") from None


def json_path(root: Value, path: str, at: Node) -> Value:
    try:
        return _Translator(at, None, {}).follow(root, path)
    except UnsupportedError as error:
        raise at.refusal(f"{error} has no translation. Read the object in a step of its own.") from None


@functools.cache
def _parser() -> lark.Lark:
    return lark.Lark.open("grammar.lark", rel_to=__file__, parser="lalr")


@dataclass(frozen=True, slots=True)
class _Translator:
    at: Node
    variables: Variables | None
    pasted: Mapping[str, Value]
    depth: int = 0
    """Of the macros around it, each of which has an element."""

    def of_source(self, source: str) -> Value:
        try:
            return self.of(_parser().parse(source))
        except lark.UnexpectedInput as error:
            rest = PLACEHOLDER.sub("{{…}}", source[error.pos_in_stream or 0 :]).strip()
            raise UnsupportedError(f'the syntax at "{" ".join(rest.split())[:40]}"') from None

    def of(self, tree: _Tree) -> Value:
        if self.variables and (name := self._dotted(tree)) and name not in _LITERALS:
            if name == "retries":
                raise self.at.refusal(f'"{name}" cannot be converted. {UNAVAILABLE[name]}')
            return cel.text(self.variables(name, self.at))
        match tree.data, tree.children:
            case "number", [str(digits)]:
                return cel.constant(float(digits) if "." in digits else int(digits))
            case "string", [str(quoted)]:
                return cel.text(with_values(self._unquoted(quoted), self.pasted))
            case "name", [str(word)]:
                value = _LITERALS.get(word) or with_values(word, self.pasted)
                return (
                    cel.text(value).of_kind("word")
                    if value.kind in ("string", "dyn") and word not in _LITERALS and not value.is_known
                    else value
                )
            case "element" | "field_of_element", keys if self.depth:
                return self._element[str(keys[0])] if keys else self._element
            case "field", [lark.Tree() as base, str(key)] if not (target := self.of(base)).is_known:
                return target[key]
            case "binary", [lark.Tree() as left, str(operator), lark.Tree() as right]:
                return self._binary(self.of(left), " ".join(operator.split()), self.of(right))
            case "unary", [str(operator), lark.Tree() as operand]:
                return operators.unary(operator, self.of(operand))
            case "call", [lark.Tree() as function, lark.Tree() as items]:
                if not (name := self._dotted(function)) and function.data == "field":
                    return self._call(f".{function.children[1]}", [*_trees(function), *_trees(items)])
                return self._call(name or "a value", _trees(items))
            case "piped", [lark.Tree() as first, str(function), lark.Tree() as items]:
                return self._call(function, [first, *_trees(items)])
            case "pairs", _:
                return cel.map_of({self._key(key): self.of(value) for key, value in map(_trees, _trees(tree))})
            case "slice", [lark.Tree() as base, *ends]:
                return operators.part(
                    self.of(base), *(self.of(end) if isinstance(end, lark.Tree) else None for end in ends)
                )
        return self._of_operands(str(tree.data), [*map(self.of, _trees(tree))])

    def _binary(self, left: Value, operator: str, right: Value) -> Value:
        for word, other in ((left, right), (right, left)) if operator in ("==", "!=") and not self.variables else ():
            if word.kind in ("word", "bool", "int") and operators.needs_its_quotes(other):
                self.at.note(
                    f'as in Argo, a bare {other.constant} does not equal "{other.constant}". Quote both or neither.'
                )
        return operators.binary(left, operator, right)

    def _of_operands(self, rule: str, operands: list[Value]) -> Value:
        match rule, operands:
            case "conditional", [condition, then, otherwise]:
                return cel.conditional(cel.truth(condition), then, otherwise)
            case "fallback", [value, fallback]:
                return operators.fallback(value, fallback)
            case "index", [base, key]:
                return operators.index(base, key)
            case "items", _:
                return cel.list_of(operands)
        raise UnsupportedError(f'the syntax of "{" ".join(self.at.text.split())[:40]}"')

    @property
    def _element(self) -> Value:
        return Value("each" if self.depth == 1 else f"each{self.depth}", "dyn")

    def _call(self, name: str, arguments: list[_Tree]) -> Value:
        if name in _MACROS and len(arguments) == 2:
            inner, (pattern, kind) = replace(self, depth=self.depth + 1), _MACROS[name]
            return Value(pattern.format(self.of(arguments[0]), inner._element, inner.of(arguments[1])), kind)
        operands = [*map(self.of, arguments)]
        match name, operands:
            case "jsonpath", [text, Value(constant=str(path))]:
                return self.follow(cel.decoded(text), path)
        return functions.call(name, operands)

    def follow(self, value: Value, path: str) -> Value:
        """A JSONPath. Once it has chosen several things, the rest of it is followed in each."""
        rest = path.strip().removeprefix("$")
        while rest:
            if not (step := _STEP_OF_A_PATH.match(rest)):
                raise UnsupportedError(f'the JSONPath "{path[:60]}"')
            rest, inner = rest[step.end() :], replace(self, depth=self.depth + 1)
            if (key := step["key"] or step["quoted"]) is not None:
                key = key.replace("\\.", ".")
                value = replace(value[key], absent=Value(f"!({cel.constant(key)} in {value:.})", "bool", cel.UNARY))
            elif step["index"]:
                value = operators.index(value, cel.constant(int(step["index"])))
            else:
                if step["filter"]:
                    value = Value(f"{value:.}.filter({inner._element}, {inner.of_source(step['filter'])})")
                elif not step["all"]:
                    value = operators.part(
                        value, *(cel.constant(int(n)) if n else None for n in step.group("start", "end"))
                    )
                if not rest:
                    return value.of_kind("list")
                each = inner.follow(inner._element, rest)
                flat = ".flatten()" * (each.kind == "list")
                present = f"{cel.negation(each.absent)}, " if each.absent else ""
                return Value(f"{value:.}.map({inner._element}, {present}{each}){flat}", "list")
        return value

    def _dotted(self, tree: _Tree) -> str | None:
        """The name of a variable or a function."""
        match tree.data, tree.children:
            case "name", [str(word)] if not PLACEHOLDER.search(word):
                return word
            case "field", [lark.Tree() as base, str(key)]:
                return (name := self._dotted(base)) and f"{name}.{key}"
            case "index", [lark.Tree() as base, lark.Tree(data="string", children=[str(key)])]:
                return (name := self._dotted(base)) and f"{name}.{self._unquoted(key)}"
        return None

    def _key(self, tree: _Tree) -> str:
        key = tree.children[0] if tree.data == "name" else self.of(tree).constant
        if key is None:
            raise UnsupportedError("a key that is computed")
        return str(key)

    def _unquoted(self, quoted: str) -> str:
        escapes = _ESCAPES if self.variables else {}
        body = quoted[1:-1]
        return body if quoted[0] == "`" else re.sub(r"\\(.)", lambda found: escapes.get(found[1], found[1]), body)


def _trees(tree: _Tree) -> list[_Tree]:
    return [child for child in tree.children if isinstance(child, lark.Tree)]

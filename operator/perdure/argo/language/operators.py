"""Argo's operators, which convert their operands where CEL's would refuse them."""

import operator as python
import re
from dataclasses import replace
from typing import Final

from perdure.argo.language import cel, functions
from perdure.argo.language.cel import Value
from perdure.argo.language.functions import UnsupportedError

_NUMBERS: Final = {"int", "double"}
_ORDERS: Final = {"<": python.lt, "<=": python.le, ">": python.gt, ">=": python.ge}
_A_NUMBER: Final = 'r"^-?[0-9.]+$"'
_METHODS: Final = {"matches": "matches", "=~": "matches"} | {
    name: name for name in ("contains", "startsWith", "endsWith")
}


def unary(operator: str, operand: Value) -> Value:
    if operator in ("!", "not"):
        return cel.negation(cel.truth(operand))
    operand = _as_a_number(operand)
    if operator == "+":
        return operand
    return cel.constant(-operand.constant) if operand.is_known else Value(f"-{operand:.}", operand.kind, cel.UNARY)


def binary(left: Value, operator: str, right: Value) -> Value:
    match operator:
        case "||" | "or":
            return cel.any_of(map(cel.truth, (left, right)))
        case "&&" | "and":
            return cel.all_of(map(cel.truth, (left, right)))
        case "==":
            return _equality(left, right)
        case "!=" | "!~":
            return cel.negation(binary(left, "=" + operator[1], right))
        case _ if operator in _ORDERS:
            if not left.kind == right.kind == "string":
                left, right = _alike(left, right)
            if left.is_known and right.is_known:
                return cel.constant(_ORDERS[operator](left.constant, right.constant))
            return cel.relation(left, operator, right)
        case "in" | "IN" if right.items and (left.is_known or left.kind == "word"):
            return cel.any_of(_equality(left, each) for each in right.items)
        case "in" | "IN":
            return cel.relation(_trimmed(left), "in", right)
        case "..":
            first, last = cel.number(left), cel.number(right)
            return Value(f"lists.range(math.greatest({last:4} - {first:5} + 1, 0)).map(n, {first:4} + n)", "list")
        case _ if operator in _METHODS:
            return Value(f"{_bare(left):.}.{_METHODS[operator]}({cel.text(right)})", "bool")
        case _ if operator.startswith("not "):
            return cel.negation(binary(left, operator.removeprefix("not "), right))
    return _arithmetic(left, operator, right)


def _equality(left: Value, right: Value) -> Value:
    if right is cel.NULL:
        return cel.any_of([left.absent or cel.FALSE, *[cel.relation(left, "==", right)] * (left.kind == "dyn")])
    if left.is_known and not right.is_known:
        return _equality(right, left)
    kinds = {left.kind, right.kind}
    if left.cases and right.is_known:
        return left.cases.get(cel.text(right).constant, cel.FALSE)
    if left.is_known:
        return cel.constant(left.constant == right.constant and (len(kinds) == 1 or kinds == _NUMBERS))
    if kinds & _NUMBERS and kinds <= {*_NUMBERS, "word"}:
        # A word that is no number equals none.
        words = (_trimmed(each) for each in (left, right) if each.kind == "word")
        are_numbers = [Value(f"{word:.}.matches({_A_NUMBER})", "bool") for word in words]
        left, right = _alike(left, right)
        return cel.all_of([*are_numbers, cel.relation(left, "==", right)])
    if (
        left.kind == "word"
        and right.kind == "string"
        and right.is_known
        and (_may_be_quoted(left) or needs_its_quotes(right))
    ):
        spellings = [right.constant] * (not needs_its_quotes(right)) + [f'"{right.constant}"', f"'{right.constant}'"]
        return cel.relation(_trimmed(left), "in", cel.list_of(map(cel.constant, spellings)))
    if "word" in kinds:
        left, right = (cel.text(_trimmed(each)) if "bool" in kinds else _bare(each) for each in (left, right))
    elif len(kinds) > 1 and "dyn" not in kinds:
        return cel.FALSE
    # In an expression, an output that is absent equals nothing.
    present = [cel.negation(each.absent) for each in (left, right) if each.absent and "word" not in kinds]
    return cel.all_of([*present, cel.relation(left, "==", right)])


def _arithmetic(left: Value, operator: str, right: Value) -> Value:
    kinds = {left.kind, right.kind}
    if left.time and right.kind == "duration" and operator in "+-":
        return functions.shifted(left.time, operator, right)
    if "string" in kinds:
        if operator != "+":
            raise UnsupportedError(f'"{operator}" between texts')
        return cel.text(cel.joined([left, right]))
    if operator == "%":
        left, right = cel.number(left), cel.number(right)
    elif operator == "/":
        left, right = (cel.number(_trimmed(each), "double") for each in (left, right))
    elif operator != "+" or kinds != {"dyn"}:
        left, right = _alike(left, right)
    precedence = cel.SUM if operator in "+-" else cel.PRODUCT
    return Value(f"{left:{precedence}} {operator} {right:{precedence + 1}}", left.kind, precedence)


def _alike(left: Value, right: Value) -> tuple[Value, Value]:
    if left.kind == right.kind == "int":
        return left, right
    return cel.number(_trimmed(left), "double"), cel.number(_trimmed(right), "double")


def _as_a_number(value: Value) -> Value:
    return value if value.kind in _NUMBERS else cel.number(_trimmed(value), "double")


def needs_its_quotes(text: Value) -> bool:
    """Without them, a condition would read it as a boolean or a number."""
    return isinstance(text.constant, str) and bool(re.fullmatch(r"true|false|-?\d+(\.\d+)?", text.constant))


def _may_be_quoted(word: Value) -> bool:
    """As what `jq` prints is. Pasted into a condition, it is the text within the quotes."""
    return not word.parts and ("steps" in word.source or not word.samples or word.may_match(r"^\s*['\"]"))


def _bare(value: Value) -> Value:
    if value.kind == "word" and _may_be_quoted(value):
        return Value(f"""regex.replace({_trimmed(value)}, "^['\\"]|['\\"]$", "")""")
    return cel.text(_trimmed(value))


def _trimmed(value: Value) -> Value:
    """Spaces around a word mean nothing. Programs such as `wc` print them."""
    may_have_some = "steps" in value.source or not value.samples or value.may_match(r"^\s|\s$")
    return Value(f"{value:.}.trim()", "word") if value.kind == "word" and may_have_some else value


def fallback(value: Value, other: Value) -> Value:
    return cel.or_else(replace(value, absent=_equality(value, cel.NULL)), other)


def index(base: Value, key: Value) -> Value:
    if isinstance(key.constant, str):
        return base[key.constant]
    is_from_the_end = key.kind == "int" and key.is_known and key.constant < 0
    return Value(f"{base:.}[size({base}) - {-key.constant}]" if is_from_the_end else f"{base:.}[{key}]", "dyn")


def part(base: Value, start: Value | None = None, end: Value | None = None) -> Value:
    """Either end may count from the back, or lie beyond it."""

    def position(bound: Value) -> str:
        if not bound.is_known:
            return f"math.least({cel.number(bound)}, size({base}))"
        if (number := cel.number(bound).constant) is None:
            raise UnsupportedError(f"a slice up to {bound}")
        return f"math.least({number}, size({base}))" if number >= 0 else f"math.greatest(size({base}) - {-number}, 0)"

    first = position(start) if start and start.constant != 0 else "0"
    method = "substring" if base.kind == "string" else "slice"
    return Value(f"{base:.}.{method}({first}, {position(end) if end else f'size({base})'})", base.kind)

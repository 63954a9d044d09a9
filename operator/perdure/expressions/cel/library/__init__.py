"""Every function and operator: CEL's own, its extensions, and a few of Perdure's."""

import itertools
from collections.abc import Iterable, Sequence
from typing import Final

from perdure.expressions.cel.budget import Budget
from perdure.expressions.cel.datatypes import TYPE_NAMES, CelError, Type, Value, type_name, widened
from perdure.expressions.cel.library import formatting, general, json_text, lists, numbers, strings, times
from perdure.expressions.cel.library.overloads import Overload
from perdure.primitives.problems import suggest

_MAX_SIGNATURES_SHOWN: Final = 4


class Function:
    def __init__(self, name: str, overloads: Sequence[Overload]) -> None:
        self.overloads = [each for each in overloads if each.is_declared]
        self._name = name
        self._by_classes = {
            classes: each.implementation
            for each in overloads
            for classes in itertools.product(*map(_classes, each.parameters))
        }

    def call(self, budget: Budget, *arguments: Value) -> Value:
        if implementation := self._by_classes.get(tuple(map(type, arguments))):
            return implementation(budget, *arguments)
        wide = [widened(argument) for argument in arguments]
        if implementation := self._by_classes.get(tuple(map(type, wide))):
            return implementation(budget, *wide)
        budget.spend(100)
        raise misfit(self._name, [type_name(argument) for argument in arguments])


def find(name: str) -> Function:
    if name in FUNCTIONS:
        return FUNCTIONS[name]
    bare = name.lstrip(".")
    if bare in ("len", "length"):
        raise CelError(f'there is no function "{bare}". Write size(…)')
    if bare in FUNCTIONS or f".{bare}" in FUNCTIONS:
        raise CelError(f"{bare} is written {f'{bare}(x)' if bare in FUNCTIONS else f'x.{bare}(…)'}")
    hint = suggest(bare, sorted({known.lstrip(".") for known in FUNCTIONS}))
    raise CelError(f'there is no function "{bare}".{hint}'.removesuffix("."))


def misfit(name: str, types: Sequence[str]) -> CelError:
    """For arguments of types that the function does not take."""
    if not name.lstrip(".")[0].isalpha() and sorted(types) == ["double", "int"]:
        return CelError(f"{name} cannot mix an integer and a fraction. Convert one with double() or int()")
    message = f"there is no {_spell(name, types)}"
    if any(each.startswith("optional") for each in types):
        return CelError(f"{message}. End the optional with .orValue(fallback)")
    if name == "+" and "string" in types:
        return CelError(f"{message}. Convert with string(), int() or double()")
    known = [_spell(name, [str(each) for each in overload.parameters]) for overload in FUNCTIONS[name].overloads]
    is_worth_listing = len(known) <= _MAX_SIGNATURES_SHOWN and name not in ("==", "!=")
    return CelError(f"{message}. Choose from: {'; '.join(known)}" if is_worth_listing else message)


def _spell(name: str, types: Sequence[str]) -> str:
    if name.startswith("."):
        return f"{types[0]}{name}({', '.join(types[1:])})"
    if name[0].isalpha() and name != "in":
        return f"{name}({', '.join(types)})"
    return f" {name} ".join(types) if len(types) == 2 else f"{name}{types[0]}"


def _classes(parameter: Type) -> Iterable[type]:
    return [each for each, name in TYPE_NAMES.items() if name == parameter.name] or TYPE_NAMES


def _functions(overloads: Iterable[Overload]) -> dict[str, Function]:
    by_name: dict[str, list[Overload]] = {}
    for each in overloads:
        by_name.setdefault(each.function, []).append(each)
    return {name: Function(name, found) for name, found in by_name.items()}


FUNCTIONS: Final = _functions(
    each for module in (general, numbers, strings, formatting, lists, times, json_text) for each in module.OVERLOADS
)

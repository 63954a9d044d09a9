"""What can be wrong with the declarations of a workflow's parameters."""

from collections.abc import Iterator, Mapping
from typing import Final

from perdure.core.model.params import Parameter, read_pattern
from perdure.primitives.problems import Problem
from perdure.primitives.values import BadValueError

_NUMBERS: Final = ("integer", "number")
_TYPES_WITH: Final = {"enum": ("string", *_NUMBERS), "pattern": ("string",), "minimum": _NUMBERS, "maximum": _NUMBERS}


def check_params(declared: Mapping[str, Parameter]) -> Iterator[Problem]:
    for name, param in declared.items():
        if name in ("true", "false"):
            why = f'kubectl makes "{name}" of an unquoted name such as y, n, on or off'
            yield Problem(("params", name), f"{why}. If this was one, quote it.", is_warning=True)
        problems = [*_check_constraints(name, param)] or _check_values(name, param)
        yield from (problem.under("params", name) for problem in problems)


def _check_constraints(name: str, param: Parameter) -> Iterator[Problem]:
    for field, types in _TYPES_WITH.items():
        if getattr(param, field) is not None and param.type not in types:
            fix = f'Remove it, or set "type" to {" or ".join(types)}.'
            yield Problem((field,), f'"{name}" is of type {param.type}, so it cannot have "{field}". {fix}')
    if param.minimum is not None and param.maximum is not None and param.minimum > param.maximum:
        yield Problem(("minimum",), f'the minimum of "{name}" is more than its maximum.')
    try:
        if param.pattern is not None:
            read_pattern(param.pattern)
    except BadValueError as error:
        yield Problem(("pattern",), f'the pattern of "{name}" {error}.')


def _check_values(name: str, param: Parameter) -> Iterator[Problem]:
    without_choices = param.model_copy(update={"enum": None})
    for index, choice in enumerate(param.enum or ()):
        try:
            without_choices.accept(choice)
        except BadValueError as error:
            yield Problem(("enum", index), f'each choice for "{name}" {error}.')
    try:
        if param.default is not None:
            param.accept(param.default)
    except BadValueError as error:
        yield Problem(("default",), f'the default of "{name}" {error}.')

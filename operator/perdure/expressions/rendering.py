"""Fills in the expressions of a JSON value. What comes out is data, and is never evaluated again."""

from collections.abc import Mapping
from typing import Final

from perdure.expressions import threads
from perdure.expressions.cel import syntax
from perdure.expressions.cel.access import AccessError
from perdure.expressions.cel.budget import Budget, LimitError
from perdure.expressions.cel.datatypes import CelError
from perdure.expressions.cel.library.results import JsonWriter
from perdure.expressions.templates import OPEN, Expression, ExpressionError, parse_template, sole_expression
from perdure.primitives import values
from perdure.primitives.values import BadValueError, Json, Path

_WHY_NULL: Final = (
    ". An output is null when its step was skipped or is dead, is a wait whose time ran out, "
    "or is a script that neither writes $PERDURE_OUTPUT nor sets output: stdout"
)
# What it costs to start on an expression, and to check its result.
_EXPRESSION_STEPS: Final = 30
# For parsing. It is charged even if that is done already, so that meeting a limit does not depend on what ran before.
_STEPS_PER_CHARACTER: Final = 3


async def render(fields: Mapping[str, Json], variables: Mapping[str, Json]) -> dict[str, Json]:
    """Each field with its expressions replaced by their results. Errors name the field."""
    return await threads.run(lambda budget: render_within(budget, fields, variables))


def render_within(budget: Budget, fields: Mapping[str, Json], variables: Mapping[str, Json]) -> dict[str, Json]:
    rendered = {}
    for name, template in fields.items():
        try:
            rendered[name] = _Renderer(variables, budget).value(template, (name,))
            values.check(rendered[name])
        except BadValueError as error:
            raise ExpressionError(f"{name} {error}") from None
        except LimitError as error:
            raise ExpressionError(f"{name}: {error}") from None
    return rendered


class _Renderer:
    def __init__(self, variables: Mapping[str, Json], budget: Budget) -> None:
        self._variables = variables
        self._budget = budget
        self._writer = JsonWriter(budget)

    def value(self, template: Json, path: Path) -> Json:
        if isinstance(template, dict):
            return {key: self.value(item, (*path, key)) for key, item in template.items()}
        if isinstance(template, list):
            return [self.value(item, (*path, index)) for index, item in enumerate(template)]
        if not isinstance(template, str):
            return template
        self._budget.spend(len(template) // 4 if OPEN in template else 0)
        parts = parse_template(template)
        if expression := sole_expression(parts):
            return self._result(expression, path)
        return "".join([part if isinstance(part, str) else values.as_text(self._result(part, path)) for part in parts])

    def _result(self, expression: Expression, path: Path) -> Json:
        try:
            self._budget.spend(_EXPRESSION_STEPS + _STEPS_PER_CHARACTER * len(expression.source))
            return self._writer.write(expression.program.evaluate(self._variables, self._budget))
        except BadValueError as error:
            reason = f"the result {error}"
        except (CelError, LimitError) as error:
            reason = f"{error}{_WHY_NULL * _reads_into_null_output(error)}"
        raise ExpressionError(f"{values.format_path(path)}: {expression}: {reason}")


def _reads_into_null_output(error: Exception) -> bool:
    if not isinstance(error, AccessError) or error.container is not None:
        return False
    path = syntax.path_of(error.node.operand) or ()
    return path[:1] == ("steps",) and path[2:] == ("output",)

"""Conditions over `object`, which a `kubernetes` step asks about each time its object changes.

Whatever else such a condition reads is captured when its task starts, as the results of ordinary templates.
"""

import json
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Final

from perdure.expressions import threads
from perdure.expressions.cel import checker, syntax
from perdure.expressions.cel.access import AccessError
from perdure.expressions.cel.budget import Budget, LimitError
from perdure.expressions.cel.datatypes import CelError, type_name
from perdure.expressions.templates import OPEN, VARIABLES, Expression, ExpressionError, parse_template, sole_expression
from perdure.primitives.values import Json

_SUBJECT: Final = "object"
# How many names of a path are captured. What lies further down may be absent, which the condition may test.
_DEPTHS: Final = {"params": 2, "steps": 3, "loops": 3, "run": 2}


@dataclass(frozen=True, slots=True)
class Verdict:
    holds: bool
    missing: str | None = None
    """What the condition reads, and the object does not have yet."""


def check(condition: str) -> Iterator[str]:
    """What is wrong with it, apart from what it captures."""
    try:
        expression = _expression(condition)
        checker.check(expression.tree, (_SUBJECT, *VARIABLES))
        if not any(path[0] == _SUBJECT for path in syntax.paths(expression.tree, through_optionals=True)):
            yield f'does not read "{_SUBJECT}", so its result never changes.'
    except (CelError, ExpressionError) as error:
        yield f"is not valid: {error}" + ("" if str(error).endswith("?") else ".")


def captures(*conditions: str) -> dict[str, Json]:
    """Templates whose results are the variables that the conditions read beside `object`."""
    paths = set()
    for condition in conditions:
        try:
            paths |= {path[: _DEPTHS.get(str(path[0]), 1)] for path in _expression(condition).reads}
        except ExpressionError:  # `check` reports it.
            continue
    templates: dict[str, Json] = {}
    for path in sorted(paths, key=str):
        if not any(path[:length] in paths for length in range(1, len(path))):
            place = templates
            for name in path[:-1]:
                place = place.setdefault(str(name), {})
            keys = "".join(f"[{json.dumps(key)}]" for key in path[1:])
            place[str(path[-1])] = f"{OPEN} {path[0]}{keys} }}}}"
    return templates


async def evaluate(condition: str, subject: Json, captured: Mapping[str, Json]) -> Verdict:
    """A controller fills in a status bit by bit, so a condition that reads what is not there does not hold yet."""
    expression, variables = _expression(condition), {**captured, _SUBJECT: subject}

    def work(budget: Budget) -> Verdict:
        try:
            result = expression.program.evaluate(variables, budget)
        except (CelError, LimitError) as error:
            if isinstance(error, AccessError) and _may_appear(error):
                return Verdict(False, str(error).partition(" If it may be absent")[0].removesuffix("."))
            raise ExpressionError(f"{expression}: {error}") from None
        if not isinstance(result, bool):
            raise ExpressionError(f"{expression}: must come to true or false, but is of type {type_name(result)}")
        return Verdict(result)

    return await threads.run(work)


def _expression(condition: str) -> Expression:
    if expression := sole_expression(parse_template(condition)):
        return expression
    raise ExpressionError(f"it must be one whole expression, such as {OPEN} object.status.ready }}}}")


def _may_appear(error: AccessError) -> bool:
    is_captured = (syntax.path_of(error.node.operand) or (_SUBJECT,))[0] != _SUBJECT
    return not is_captured and (error.container is None or isinstance(error.container, dict | list))

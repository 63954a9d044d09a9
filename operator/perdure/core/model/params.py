"""A workflow's parameters, and how a run's values are checked against them."""

from collections.abc import Mapping
from typing import Any, Final

import re2

from perdure.core.model.records import Record
from perdure.expressions.templates import OPEN
from perdure.primitives import values
from perdure.primitives.files import as_file
from perdure.primitives.problems import InvalidError, Problem, suggest
from perdure.primitives.values import BadValueError, Json

# From here on, a float may be the rounding of another whole number.
_EXACT: Final = 2**53
_LISTED: Final = 20


class Parameter(Record):
    type: str
    default: Json
    """None if the parameter is required."""
    description: str | None
    enum: list[Json] | None = None
    pattern: str | None = None
    minimum: int | float | None = None
    maximum: int | float | None = None

    def accept(self, value: Json) -> Json:
        """The value as expressions will see it."""
        values.check(value)
        if self.type == "file":
            return _as_a_file(value)
        value = self._of_its_type(value)
        if self.enum is not None and value not in self.enum:
            allowed = ", ".join(map(values.brief, self.enum[:_LISTED])) + ", …" * (len(self.enum) > _LISTED)
            raise BadValueError(f"must be one of {allowed}, but is {values.brief(value)}")
        if self.pattern is not None and not read_pattern(self.pattern).fullmatch(value):
            raise BadValueError(f"must match {self.pattern} as a whole, but is {values.brief(value)}")
        if self.minimum is not None and value < self.minimum:
            raise BadValueError(f"must be at least {self.minimum}, but is {values.as_text(value)}")
        if self.maximum is not None and value > self.maximum:
            raise BadValueError(f"must be at most {self.maximum}, but is {values.as_text(value)}")
        return value

    def _of_its_type(self, value: Json) -> Json:
        expected, found = self.type, values.type_name(value)
        # JSON has one kind of number, and kubectl sends 2.0 as 2. CEL has two, and divides them differently.
        if (expected, found) == ("number", "integer") and abs(value) < 2**63:
            return float(value) if float(value) == value else value
        if (expected, found) == ("integer", "number") and value.is_integer() and abs(value) < _EXACT:
            return int(value)
        if found != expected:
            raise BadValueError(f"must be of type {expected}, but is {values.brief(value)}{_fix(expected, value)}")
        return value

    def read(self, text: str) -> Json:
        """A value typed on a command line or into a form. Text that does not parse is left for `accept` to refuse."""
        try:
            value = text if self.type == "string" else values.loads(text)
        except (ValueError, RecursionError):
            return text
        # Null would stand for the default.
        return text if value is None else value


def read_pattern(pattern: str) -> Any:
    """By RE2, as in an expression, so that no value takes long to check."""
    options = re2.Options()
    options.log_errors = False
    try:
        return re2.compile(pattern, options)
    except re2.error as error:
        raise BadValueError(f"is not a regular expression: {error.args[0].decode(errors='replace')}") from None


def _as_a_file(value: Json) -> Json:
    if file := as_file(value):
        return file.model_dump()
    fix = "Upload one with -p NAME=PATH, or give the reference of one that is stored"
    raise BadValueError(f"must be a file, but is {values.brief(value)}. {fix}")


def _fix(expected: str, value: Json) -> str:
    if expected == "string" and not isinstance(value, dict | list):
        return ". Quote it"
    if (expected, values.type_name(value)) == ("number", "integer"):
        return ". A number holds only about 15 digits"
    if expected in ("array", "object") and isinstance(value, str):
        try:
            values.parse(value)
        except BadValueError as error:
            return f". As text, it {error}"
    return ""


def misfits(declared: Mapping[str, Parameter], templates: Mapping[str, Json]) -> list[Problem]:
    """What `bind` is sure to refuse, whatever the expressions among these values come to."""
    try:
        bind(declared, templates)
    except InvalidError as error:
        unknowable = {path[0] for path, text in values.strings(dict(templates)) if OPEN in text} & declared.keys()
        return [problem for problem in error.problems if problem.path[-1] not in unknowable]
    return []


def bind(declared: Mapping[str, Parameter], given: Mapping[str, Json]) -> dict[str, Json]:
    """Every parameter's value for one run."""
    problems = [
        Problem(("params", name), f'the workflow has no parameter "{name}".{suggest(name, declared)}')
        for name in given
        if name not in declared
    ]
    bound = {}
    for name, param in declared.items():
        value = param.default if given.get(name) is None else given[name]
        try:
            if value is None:
                raise BadValueError("is required, because it has no default")
            bound[name] = param.accept(value)
        except BadValueError as error:
            problems.append(Problem(("params", name), f'parameter "{name}" {error}.'))
    if problems:
        raise InvalidError(problems)
    return bound

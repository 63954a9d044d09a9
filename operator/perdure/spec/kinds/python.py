"""The step kind `python`: a function, written in place or imported from the image."""

import ast
import re
import sys
import warnings
from collections.abc import Iterator

from pydantic import Field

from perdure.core.model.plan import Conversion
from perdure.expressions.templates import OPEN
from perdure.primitives.files import read_file
from perdure.primitives.problems import Problem
from perdure.primitives.values import Json
from perdure.spec.fields.base import AnyJson
from perdure.spec.kinds.action import LOOKS_LIKE_AN_EXPRESSION, WorkerAction, check_literal


class PythonAction(WorkerAction):
    runs_user_code = True
    records_effects = True

    source: str | None = Field(None, description="A module that defines `main`. Never interpolated.")
    handler: str | None = Field(None, description="A function that the image can import, as `pkg.module:function`.")
    code: AnyJson = Field(
        None, description="A folder of modules, or one module, to import from: an expression that gives a file."
    )

    def conversions(self) -> dict[str, Conversion]:
        return {"code": "file"}

    def templates(self) -> Json:
        return self.written_among("code") or None

    def unseen_inputs(self) -> Iterator[str]:
        if self.handler and self.code is None:
            yield f'the code of "{self.handler}"'

    def check_input(self, template: Json) -> Iterator[Problem]:
        if not isinstance(template, dict) and OPEN not in str(template):
            yield Problem((), "the input of a python step becomes keyword arguments, so it must be a map.")

    def check(self) -> Iterator[Problem]:
        if (self.source is None) == (self.handler is None):
            yield Problem((), '"python" needs exactly one of "source" and "handler".')
        if self.handler is not None and not re.fullmatch(r"\w+(\.\w+)*:\w+(\.\w+)*", self.handler):
            yield Problem(("handler",), f'"{self.handler[:80]}" is not a handler. Write it as pkg.module:function.')
        yield from check_literal("code", self.code, read_file)
        if self.source is None:
            return
        yield from _check_syntax(self.source)
        if not re.search(r"\bmain\b", self.source):
            yield Problem(("source",), 'the source must define "main", as in: def main(ctx): …')
        if LOOKS_LIKE_AN_EXPRESSION.search(self.source):
            fix = 'Pass the value in "input", and take it as an argument of main.'
            yield Problem(("source",), f"source is never interpolated, so this stays text. {fix}", is_warning=True)


def _check_syntax(source: str) -> Iterator[Problem]:
    """Only a warning, because the step's image may have a newer Python than this one."""
    try:
        with warnings.catch_warnings(action="ignore"):
            ast.parse(source)
    except (SyntaxError, ValueError, RecursionError, MemoryError) as error:
        version = f"{sys.version_info.major}.{sys.version_info.minor}"
        told = str(error).replace("<unknown>, ", "its ")
        yield Problem(("source",), f"Python {version} cannot parse the source: {told}.", is_warning=True)

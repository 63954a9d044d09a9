"""Finds the `${{ }}` expressions in text, and what each one reads."""

import re
import threading
from collections.abc import Iterator
from typing import Final

from cachetools import LRUCache, cached

from perdure.expressions.cel import lexer, parser, syntax
from perdure.expressions.cel.datatypes import CelError
from perdure.expressions.cel.evaluator import Program
from perdure.primitives import limits, values
from perdure.primitives.values import Json, Path

OPEN: Final = "${{"
VARIABLES: Final = ("params", "steps", "run", "item", "index", "loops", "request", "error")

# A comment ends with its line, or with the expression.
_TOKEN: Final = re.compile(
    rf"{lexer.STRING}|{lexer.QUOTED_FIELD}|//(?:(?!}}}})[^\n])*+|\w+|(?P<brace>[{{}}])|(?P<quote>['\"])",
    re.DOTALL | re.ASCII,
)
_CACHED_CHARACTERS: Final = 2 * limits.MANIFEST_BYTES


class ExpressionError(Exception):
    """An expression that cannot be parsed, compiled or evaluated. Trying again would not help."""


class Expression:
    # Not `cached_property`, whose one lock in Python 3.11 would make the event loop wait for a thread that parses.
    __slots__ = ("_program", "_reads", "_tree", "source")

    def __init__(self, source: str) -> None:
        self.source = source
        self._tree: syntax.Node | None = None
        self._program: Program | None = None
        self._reads: tuple[Path, ...] | None = None

    @property
    def tree(self) -> syntax.Node:
        self._tree = self._tree or parser.parse(self.source)
        return self._tree

    @property
    def program(self) -> Program:
        self._program = self._program or Program(self.tree)
        return self._program

    @property
    def reads(self) -> tuple[Path, ...]:
        """Each use of a variable, as far as it is spelt out: `steps.a.output[i].x` reads `steps.a.output`.

        A path stands for all that is below it, so `params[name]` and `size(params)` read `params`, which is every one.
        An expression that cannot be parsed reads nothing. Validating or evaluating it says what is wrong.
        """
        if self._reads is None:
            try:
                paths = syntax.paths(self.tree, through_optionals=True)
                self._reads = tuple(path for path in paths if path[0] in VARIABLES)
            except CelError:
                self._reads = ()
        return self._reads

    @property
    def template(self) -> str:
        return f"{OPEN} {self.source}\n}}}}"

    def __str__(self) -> str:
        text = " ".join(self.source.split())
        return f"{OPEN} {text if len(text) <= 80 else text[:79] + '…'} }}}}"


Template = tuple[str | Expression, ...]


def parse_template(text: str) -> Template:
    """Split text into literal pieces and expressions."""
    return _parse(text) if OPEN in text else (text,)


def find_expressions(text: str) -> list[Expression]:
    return [part for part in parse_template(text) if isinstance(part, Expression)]


def holds_an_expression(value: Json) -> bool:
    return any(OPEN in text for _, text in values.strings(value))


def sole_expression(template: Template) -> Expression | None:
    """The expression that fills a whole value, which therefore keeps its type. A YAML block's last newline is fine."""
    first, *rest = template
    return first if isinstance(first, Expression) and rest in ([], ["\n"]) else None


def _weight(template: Template) -> int:
    return sum(len(part if isinstance(part, str) else part.source) + len(OPEN) for part in template)


# By size, because each expression keeps its tree and its program.
@cached(LRUCache(_CACHED_CHARACTERS, _weight), lock=threading.Lock())
def _parse(text: str) -> Template:
    parts: list[str | Expression] = []
    position = 0
    while (start := text.find(OPEN, position)) >= 0:
        parts.append(text[position:start])
        expression, position = _scan(text, start + len(OPEN))
        parts.append(expression)
    parts.append(text[position:])
    return tuple(part for part in parts if part != "")


def _scan(text: str, start: int) -> tuple[Expression, int]:
    """Read up to the `}}` that is in no string and closes no map."""
    depth = 0
    for token in _TOKEN.finditer(text, start):
        if token["quote"]:
            raise ExpressionError(f"a string in an expression has no closing {token['quote']}")
        if token["brace"] == "{":
            depth += 1
        elif token["brace"] and depth:
            depth -= 1
        elif token["brace"] and text.startswith("}}", token.start()):
            return Expression(text[start : token.start()].strip()), token.start() + 2
    raise ExpressionError('an expression has no closing }}. To write the text ${{ itself, use ${{ "${{" }}')


def paths_read(template: Json) -> Iterator[Path]:
    """Everything that the expressions in a JSON value read."""
    for _, text in values.strings(template):
        for expression in find_expressions(text):
            yield from expression.reads


def steps_read(template: Json) -> Iterator[str]:
    return (str(path[1]) for path in paths_read(template) if path[0] == "steps" and len(path) > 1)

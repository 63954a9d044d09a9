"""A script that has tags, as one that reads variables."""

import itertools
import re
from collections.abc import Sequence
from typing import Final

from perdure.argo.code import python, shell
from perdure.argo.code.edits import PYTHONS, SHELLS, Code, Variable
from perdure.argo.language import cel, expr
from perdure.argo.language.cel import Value
from perdure.argo.language.tags import Tag
from perdure.argo.source.nodes import Node
from perdure.primitives.values import Json

OTHER_INTERPRETERS: Final = re.compile(r"node|deno|bun|ruby|perl|php|Rscript|julia|pwsh|powershell|lua|groovy|psql")
RETRIES: Final = Value("retries")
"""It differs between attempts, so only a script can work it out."""

ITSELF: Final = "itself"
"""The source of a value that only a script can read, from the variable that has the name of its tag."""

_PREFIX: Final = "ARG_"
"""Without one, a parameter such as `version` or `debug` would mean something to the programs that a script runs."""


def without_tags(pieces: Sequence[str | Tag], program: str, at: Node, env: dict[str, Json]) -> str:
    """Adds the variables to `env`."""
    pieces = [each.value.constant if isinstance(each, Tag) and _is_a_path(each) else each for each in pieces]
    if not (tags := [each for each in pieces if isinstance(each, Tag)]):
        return "".join(map(str, pieces))
    if not (SHELLS.fullmatch(program) or PYTHONS.fullmatch(program)):
        raise at.refusal(f'tags become variables only in a shell or in Python. Pass "{tags[0].name}" in env.')
    taken = {*env, *re.findall(rf"{_PREFIX}\w+", "".join(each for each in pieces if isinstance(each, str)))}
    variables: dict[str, Variable] = {}
    # A variable has the first claim to its name, and an expression of it the second.
    for tag in sorted(tags, key=lambda tag: tag.name.startswith("=")):
        if (key := _identity(tag)) not in variables:
            name = tag.name if tag.value.source == ITSELF else _name_for(tag, taken)
            variables[key] = Variable(name, tag.name, tag.value)
            taken.add(name)
    placeholders = {key: expr.placeholder(number) for number, key in enumerate(variables)}
    source = "".join(placeholders[_identity(each)] if isinstance(each, Tag) else each for each in pieces)
    code = Code(source.encode(), {placeholders[key]: each for key, each in variables.items()}, at)
    prologue = {each.name: "PERDURE_ATTEMPT" for each in variables.values() if each.value is RETRIES}
    script = (shell.rewrite if SHELLS.fullmatch(program) else python.rewrite)(code, prologue)
    # Code that the caller has written out becomes part of the script, and the tags within it become variables.
    if written := [each.value for each in code.evaluated if each.value.is_known or each.value.parts]:
        return without_tags([part for piece in pieces for part in _spliced(piece, written)], program, at, env)
    for each in code.evaluated:
        at.note(f'"{each.tag}" is code, which the script now evaluates. Whoever sets it can run any.')
    for each in (*variables.values(), *code.derived):
        if each.name not in prologue and each.value.source != ITSELF and re.search(rf"{each.name}(?!\w)", script):
            env[each.name] = each.value.inserted
    return script


def _identity(tag: Tag) -> str:
    return f"{tag.name} {tag.value}"


def _is_a_path(tag: Tag) -> bool:
    return tag.name.endswith(".path") and bool(re.fullmatch(r"[\w./-]+", str(tag.value.constant or "")))


def _spliced(piece: str | Tag, written: list[Value]) -> list[str | Tag]:
    if isinstance(piece, str) or piece.value not in written:
        return [piece]
    parts = piece.value.parts or [piece.value]
    return [cel.text(part).constant if part.is_known else Tag(part.source, part) for part in parts]


def _name_for(tag: Tag, taken: set[str]) -> str:
    """After the last word of the tag. If that is taken, also after its first function, or its step or its scope."""
    words = re.findall(r"[A-Za-z][\w-]*", tag.name.replace(".outputs.result", "-result"), re.ASCII) or ["value"]
    found = re.search(r"(\w+)\(|(?:steps|tasks)\.([\w-]+)\.outputs\.\w+\.|^(\w+)\.", tag.name, re.ASCII)
    stems = [words[-1], *([f"{found[found.lastindex or 0]}-{words[-1]}"] if found else [])]
    first, *others = (_PREFIX + re.sub(r"(?<=[a-z])(?=[A-Z])|-", "_", stem).upper() for stem in stems)
    names = itertools.chain([first], others, (f"{first}_{number}" for number in itertools.count(2)))
    return next(name for name in names if name not in taken)

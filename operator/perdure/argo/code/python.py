"""Puts variables in place of the tags in Python."""

import ast
import re
from collections.abc import Iterator
from typing import Final

import tree_sitter
import tree_sitter_python

from perdure.argo.code.edits import Code, Use, Variable
from perdure.argo.language.expr import PLACEHOLDER

_NAMING_FIELDS: Final = ("name", "attribute", "function", "alias")
_BINDINGS: Final = ("assignment", "augmented_assignment", "for_statement", "for_in_clause")


def rewrite(code: Code, prologue: dict[str, str]) -> str:
    """`prologue` has variables that the script must first work out, each from another that is one higher."""
    root, uses = code.parse(tree_sitter_python.language())
    source = code.source.decode()
    environ, literal_eval = (
        "_" * bool(re.search(rf"(?<![.\w]){name}\b", source)) + name for name in ("environ", "literal_eval")
    )
    lines = [_import("os", environ)]
    for use in uses:
        if any(each.type == "case_pattern" for each in use.ancestors()):
            raise code.refusal(use, "in a pattern")
        if use.node.type == "comment":
            code.replace(use.start, use.end, use.variable.name)
        elif use.node.type == "string_content":
            _rewrite_a_string(code, use, environ)
        elif any(each.type == "string" for each in use.ancestors()):
            raise code.refusal(use, "within the braces of an f-string")
        elif use.node.type == "identifier" and use.fills(use.node) and not _is_a_name(use.node):
            function, text = _reader(code, use, literal_eval), f'{environ}["{use.variable.name}"]'
            lines += [_import("ast", literal_eval)] * (function == literal_eval)
            code.replace(
                use.start, use.end, f'*{function}("[" + {text} + "]")' if _is_several(use) else f"{function}({text})"
            )
        else:
            raise code.refusal(use, "a name in the script, or part of one")
    lines += [f'{environ}["{name}"] = str(int({environ}["{higher}"]) - 1)' for name, higher in prologue.items()]
    before = ("comment", "future_import_statement")
    futures = [index for index, node in enumerate(root.children) if node.type == "future_import_statement"]
    first = next((node for node in root.children[max(futures, default=0) :] if node.type not in before), root)
    code.replace(first.start_byte, first.start_byte, "".join(f"{line}\n" for line in dict.fromkeys(lines)))
    return str(code)


def _import(module: str, name: str) -> str:
    return f"from {module} import {name.lstrip('_')}" + f" as {name}" * name.startswith("_")


def _is_a_name(node: tree_sitter.Node) -> bool:
    parent = node.parent or node
    fields = (*_NAMING_FIELDS, *(["left"] if parent.type in _BINDINGS else []))
    return parent.type in ("dotted_name", "parameters") or node in map(parent.child_by_field_name, fields)


def _is_several(use: Use) -> bool:
    """Whether it may stand for any number of items, as `1, 2` does between brackets."""
    place = use.node.parent and use.node.parent.type
    return place in ("list", "set") or (place == "argument_list" and use.variable.value.may_match(r"^[^(\[{'\"]*,"))


def _reader(code: Code, use: Use, literal_eval: str) -> str:
    """Bare, it is a number or another literal, unless it is known to be more."""
    parent = use.node.parent or use.node
    is_a_statement = parent.type in ("expression_statement", "module", "block")
    if is_a_statement and any(each.type == "function_definition" for each in use.ancestors()):
        raise code.refusal(use, "a statement in a function")
    if not is_a_statement and all(_is_a_literal(each or "0") for each in use.variable.value.samples):
        return literal_eval
    code.evaluated.append(use.variable)
    return "exec" if is_a_statement else "eval"


def _is_a_literal(text: str) -> bool:
    try:
        ast.literal_eval(text)
    except (ValueError, SyntaxError, TypeError, MemoryError):
        return False
    return True


def _rewrite_a_string(code: Code, use: Use, environ: str) -> None:
    """It becomes a sum of its parts, as do the strings that are written next to it."""
    strings = [each for each in use.ancestors() if each.type == "string"]
    if len(strings) > 1:
        raise code.refusal(use, "in a string within an f-string")
    parent = strings[0].parent or strings[0]
    whole = parent if parent.type == "concatenated_string" else strings[0]
    if use.variable.value.may_match(r"\\") and "r" not in code.text_of(strings[0].children[0]).lower():
        code.at.note(f'the script now gets "{use.variable.tag}" as text, in which a backslash escapes nothing.')
    # The value must not be taken for a part of the format, unless it is all the format that there is.
    written = code.text_of(whole)
    after = code.text(whole.end_byte, whole.end_byte + 9).lstrip()
    escaping = '.replace("{", "{{").replace("}", "}}")' if after.startswith(".format(") and "{" in written else ""
    escaping = '.replace("%", "%%")' if after.startswith("%") and "%" in written else escaping

    def read(variable: Variable, opening: str) -> str:
        return f'{environ}["{variable.name}"]{escaping}' + ".encode()" * ("b" in opening.lower())

    def terms(string: tree_sitter.Node) -> Iterator[str]:
        opening, closing = code.text_of(string.children[0]), code.text_of(string.children[-1])
        for piece in filter(None, PLACEHOLDER.split(code.text_of(string)[len(opening) : -len(closing)])):
            if piece in code.variables:
                yield read(code.variables[piece], opening)
            elif (len(piece) - len(piece.rstrip("\\"))) % 2 or piece.endswith(closing[0]):
                yield f"{opening}{piece} {closing}[:-1]"
            else:
                yield f"{opening}{piece}{closing}"

    members = [each for each in whole.children if each.type == "string"] if whole != strings[0] else strings
    parts = [term for member in members for term in terms(member)]
    stands_alone = whole.parent and whole.parent.type in ("argument_list", "assignment", "keyword_argument", "list")
    code.replace(*whole.byte_range, " + ".join(parts) if len(parts) == 1 or stands_alone else f"({' + '.join(parts)})")

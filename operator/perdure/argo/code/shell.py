"""Puts variables in place of the tags in a shell script, each quoted as its place demands."""

import re
import shlex
from pathlib import PurePosixPath
from typing import Final

import tree_sitter
import tree_sitter_bash

from perdure.argo.code import python
from perdure.argo.code.edits import PYTHONS, SHELLS, Code, Use
from perdure.argo.language.expr import PLACEHOLDER
from perdure.argo.source.nodes import RefusalError

_NEW_CONTEXTS: Final = ("command_substitution", "process_substitution", "program")
_ARITHMETIC: Final = ("$((", "((", "$[")
_PRINTS: Final = ("echo", "cowsay", "test", "[")
_WRAPPERS: Final = ("exec", "time", "sudo", "nohup", "env", "command")
_INTERPRETER: Final = rf"(\S*/)?({SHELLS.pattern}|{PYTHONS.pattern})"
_RUNS_CODE: Final = re.compile(rf"^(eval|trap|ssh)\s|(^|\s){_INTERPRETER}\s+(-\w+\s+)*-\w*c\s")
_READS_CODE: Final = re.compile(
    rf"(^|\s){_INTERPRETER}(\s+-\w*)*(\s+-\s.*)?\s*<<|^ssh\s.*<<|\|\s*{_INTERPRETER}[\s-]*$"
)
_EXPANDS: Final = r"\$[\w({]|`|^~|\\|^(['\"]).*\1$"
_IN_A_NAME: Final = r"(?<!\\)(\\|\$(\{[#!]?)?([A-Za-z_]\w*)?)\Z"
_SYNTAX: Final = r"[|;&<>'\"]"
_PATTERN: Final = r"^[\w./-]*[*?][\w.*?/-]*$"
_LISTS_OPTIONS: Final = re.compile(r"(args|arguments|flags|opts|options)$", re.IGNORECASE)
_SEVERAL_WORDS: Final = r"^[^\n'\"$]* [^\n'\"$]*\n?$"
_ONE_WORD: Final = re.compile(r"^(retries|(pod|node)\.name|workflow\.(?!parameters|outputs|annotations).*)$|\.status$")
_RANGE: Final = re.compile(r"\{(\w+)\.\.(\w+)\}")


def rewrite(code: Code, prologue: dict[str, str]) -> str:
    """`prologue` has variables that the script must first work out, each from another that is one higher."""
    # The grammar takes a here-document's first line for more of its command, if that begins with a backslash.
    masked = re.sub(rb"(<<.*\n\s*)(\\[ -~]?)", lambda found: found[1] + b"_" * len(found[2]), code.source)
    _, uses = code.parse(tree_sitter_bash.language(), masked)
    ranges = [each for each in _RANGE.finditer(code.source.decode("latin-1")) if PLACEHOLDER.search(each[0])]
    for use in (use for use in uses if not _rewrite_an_inner_script(code, _context(code, use))):
        _rewrite(code, use, next((each for each in ranges if each.start() < use.start < each.end()), None))
    lines = "".join(f"export {name}=$(({higher} - 1))\n" for name, higher in prologue.items())
    return re.sub(r"\A(#!.*\n)?", lambda shebang: shebang[0] + lines, str(code))


def _rewrite_an_inner_script(code: Code, context: tree_sitter.Node) -> bool:
    """Text that the script gives to a shell or to Python reads the variables itself. False if it is no such text."""
    is_a_document, written = context.type == "heredoc_body", code.text_of(context)
    if context.type not in ("string", "raw_string", "heredoc_body") or not (program := _interpreter(code, context)):
        return False
    source = written if is_a_document else written[1:-1]
    start = _delimiter(context) if is_a_document else context
    is_verbatim = bool(re.search(r"['\"\\]", code.text_of(start))) if is_a_document else context.type == "raw_string"
    if PLACEHOLDER.fullmatch(source.strip()) or (not is_verbatim and re.search(r"[$`\\]", source)):
        return False
    try:
        script = (python.rewrite if PYTHONS.fullmatch(program) else rewrite)(code.within(source), {})
    except RefusalError:
        return False
    code.replace(*context.byte_range, script if is_a_document else shlex.quote(script))
    if is_a_document and not is_verbatim:
        code.replace(*start.byte_range, f"'{code.text_of(start)}'")
    return True


def _interpreter(code: Code, text: tree_sitter.Node) -> str | None:
    """The program that runs it as code, with the script's own variables. One behind ssh or sudo lacks those."""
    assert text.parent
    if text.type == "heredoc_body":
        command = text.parent.parent and text.parent.parent.child_by_field_name("body")
        words, options = code.text_of(command), r"(\s+-(?![cm])\w*)*(\s+-\s.*)?"
    else:
        words, options = code.text(text.parent.start_byte, text.start_byte), r"(\s+-\w+)*\s+-\w*c\s+"
        if text.parent.type != "command":
            return None
    if re.fullmatch(r"(trap|eval)\s+", words):
        return "sh"
    return PurePosixPath(words.split()[0]).name if re.fullmatch(_INTERPRETER + options, words) else None


def _delimiter(body: tree_sitter.Node) -> tree_sitter.Node:
    assert body.parent
    return next(child for child in body.parent.children if child.type == "heredoc_start")


def _rewrite(code: Code, use: Use, in_range: re.Match[str] | None) -> None:
    context = _context(code, use)
    use = code.unquoted(use) if context.type in ("string", *_NEW_CONTEXTS) else use
    name = use.variable.name
    is_literal = context.type in ("raw_string", "comment") or (
        context.type == "heredoc_body" and _unquote(code, context)
    )
    if not is_literal and re.search(_IN_A_NAME, code.text(max(use.start - 200, 0), use.start)):
        raise code.refusal(use, "in the name of a shell variable, or follows a backslash")
    if _is_misread(code, use, context, is_literal=is_literal):
        raise code.refusal(use, "within quotes that are nested too intricately")
    value, is_bare = use.variable.value, context.type in _NEW_CONTEXTS
    if not is_literal and (value.may_match(_EXPANDS) or (is_bare and value.may_match(_SYNTAX))):
        code.at.note(f'the script now gets "{use.variable.tag}" as text, and expands nothing in it.')
    if any(_runs_as_code(code, each, use) for each in use.ancestors()):
        code.at.note(f'the script runs "{use.variable.tag}" as code, so whoever sets it can run any.')
    match context.type:
        case "raw_string" | "ansi_c_string":
            opening = "'" if context.type == "raw_string" else "$'"
            is_first, is_last = use.start == context.start_byte + len(opening), use.end == context.end_byte - 1
            text = "'" * (not is_first) + f'"${name}"' + opening * (not is_last)
            code.replace(use.start - len(opening) * is_first, use.end + is_last, text)
        case "string" | "heredoc_body" | "comment":
            is_followed = re.match(r"[\w\[]", code.text(use.end, use.end + 1))
            code.replace(use.start, use.end, f"${{{name}}}" if is_followed else f"${name}")
        case kind if kind not in _NEW_CONTEXTS:
            code.replace(use.start, use.end, f"${{{name}}}")
        case _ if in_range:
            _rewrite_a_range(code, use, in_range)
        case _:
            code.replace(use.start, use.end, _unquoted(code, use))


def _is_misread(code: Code, use: Use, context: tree_sitter.Node, *, is_literal: bool) -> bool:
    """Whether the shell sees other quotes there than the grammar does."""
    before = code.text(context.start_byte, use.start)
    if context.type == "heredoc_body":
        return not is_literal and len(re.findall(r"(?<!\\)`", before)) % 2 == 1
    if context.type == "raw_string":
        outer = [each.type for each in use.ancestors() if each.type in ("string", "heredoc_body", *_NEW_CONTEXTS)]
        return outer[0] not in _NEW_CONTEXTS
    return before.startswith("`") and '\\"' in before


def _runs_as_code(code: Code, statement: tree_sitter.Node, use: Use) -> bool:
    before = code.text(statement.start_byte, use.start)
    if statement.type == "redirected_statement":
        return bool(_READS_CODE.search(before.partition("\n")[0]))
    return statement.type == "command" and bool(_RUNS_CODE.search(before))


def _context(code: Code, use: Use) -> tree_sitter.Node:
    """The nearest thing around it that decides how text is read."""
    quoting = ("string", "raw_string", "ansi_c_string", "heredoc_body", "comment", *_NEW_CONTEXTS)
    for node in use.ancestors():
        opener = next((child for child in node.children if child.type in _ARITHMETIC), None)
        is_past_it = node.type == "c_style_for_statement" and use.start > node.children[-1].start_byte
        if node.type in quoting or (opener and not is_past_it):
            return node
    raise code.refusal(use, "in a part of the script that cannot be parsed")


def _unquote(code: Code, body: tree_sitter.Node) -> bool:
    """A here-document with a quoted delimiter expands nothing. It gets a bare one, and escapes. False if it had one."""
    start = _delimiter(body)
    if (bare := re.sub(r"['\"\\]", "", written := code.text_of(start))) == written:
        return False
    if re.search(r"[\s|&;<>()$`]", bare):
        raise code.at.refusal(f"the here-document {written} holds a tag. Give it a plain word as its delimiter.")
    code.replace(*start.byte_range, bare)
    for special in re.finditer(rb"[\\$`]", code.source[body.start_byte : body.end_byte]):
        code.replace(body.start_byte + special.start(), body.start_byte + special.start(), "\\")
    return True


def _rewrite_a_range(code: Code, use: Use, written: re.Match[str]) -> None:
    """The shell expands `{1..9}` before it expands variables."""
    if code.text(max(written.start() - 1, 0), written.start()).strip() or code.text(
        written.end(), written.end() + 1
    ).strip("; \n"):
        raise code.refusal(use, "in a range within a word")
    ends = (f'"${code.variables[end].name}"' if end in code.variables else end for end in written.groups())
    code.replace(*written.span(), f"$(seq {' '.join(ends)})")


def _is_printed(code: Code, use: Use) -> bool:
    command = next((each for each in use.ancestors() if each.type == "command"), None)
    return bool(command and code.text_of(command.child_by_field_name("name")) in _PRINTS)


def _unquoted(code: Code, use: Use) -> str:
    variable, node, parent = use.variable, use.node, use.node.parent
    assert parent
    if node.type == "variable_name" or parent.type == "function_definition" or node.type.startswith("heredoc"):
        raise code.refusal(use, "a name in the script")
    if re.search(r"=~\s+\S*$", code.text(max(use.start - 200, 0), use.start)):
        return f"${{{variable.name}}}"
    is_assigned = any(each.type == "variable_assignment" for each in (parent, parent.parent) if each)
    if variable.value.may_match(_PATTERN) and not is_assigned and not _is_printed(code, use):
        code.at.note(f'the script reads "{variable.tag}" as a pattern, and splits it into words at its spaces.')
        return f"${variable.name}" if use.fills(node) and parent.type != "concatenation" else f"${{{variable.name}}}"
    if not use.fills(node):
        return f'"${variable.name}"'
    if parent.type == "command_name" and use.fills(parent.parent):
        code.evaluated.append(variable)
        return f'eval "${variable.name}"'
    is_an_argument = parent.type == "command" and not _is_printed(code, use)
    is_a_command = code.text(parent.start_byte, use.start).strip() in _WRAPPERS
    is_several = is_a_command or _LISTS_OPTIONS.search(variable.tag) or variable.value.may_match(_SEVERAL_WORDS)
    if parent.type in ("command_name", "for_statement", "array") or (is_an_argument and is_several):
        code.at.note(f'the script splits "{variable.tag}" into words at its spaces. Quotes in it are now text.')
        return f"${variable.name}"
    if (
        is_an_argument
        and not variable.value.samples
        and variable.value.kind in ("string", "dyn")
        and not _ONE_WORD.search(variable.tag)
    ):
        fix = f"If it may hold several, write ${variable.name} there without quotes"
        code.at.note(f'the script now passes "{variable.tag}" as one word. {fix}.')
    # Argo pastes no word for an empty value.
    is_optional = is_an_argument and (not variable.value.samples or variable.value.may_match("^(-|$)"))
    return f'${{{variable.name}:+"${variable.name}"}}' if is_optional else f'"${variable.name}"'

"""Reads YAML as kubectl does, remembering the line of every value.

kubectl follows YAML 1.1, more or less, and then converts to JSON. The library parses; the meaning of unquoted scalars
is decided here, so that a file means the same on a laptop and in a cluster.
"""

import codecs
import itertools
import json
import re
from collections.abc import Collection, Iterator
from dataclasses import dataclass, field
from typing import Final

from ruamel.yaml import YAML
from ruamel.yaml.composer import MaxDepthExceededError
from ruamel.yaml.error import MarkedYAMLError, YAMLError
from ruamel.yaml.nodes import MappingNode, Node, ScalarNode, SequenceNode

from perdure.primitives import limits, values
from perdure.primitives.problems import Problem
from perdure.primitives.values import Json, Path


def _spellings(*words: str) -> frozenset[str]:
    return frozenset(form for word in words for form in (word, word.capitalize(), word.upper()))


_NULL: Final = _spellings("", "~", "null")
_TRUE: Final = _spellings("true", "yes", "y", "on")
_FALSE: Final = _spellings("false", "no", "n", "off")
_INTEGER: Final = re.compile(r"[-+]?(0[xX][0-9a-fA-F]{1,16}|0[oO][0-7]{1,22}|0[bB][01]{1,64}|0|[1-9][0-9]{0,19})")
_OCTAL: Final = re.compile(r"[-+]?0[0-7]{1,22}")
_FLOAT: Final = re.compile(r"[-+]?(\.[0-9]+|[0-9]+(\.[0-9]*)?)([eE][-+]?[0-9]+)?")
_LEADING_ZERO: Final = re.compile(r"[-+]?0[0-9]")
# In UTF-8: the control characters that JSON allows in a string, and YAML's own line breaks.
_SPECIAL_IN_YAML: Final = re.compile(rb"\x7f|\xc2[\x80-\x9f]|\xe2\x80[\xa8\xa9]")
_LATER_BOM: Final = re.compile(rb"(?m)^(---\r?\n)\xef\xbb\xbf")
_MAPS_OF_TEXT: Final = ("env", "headers", "query")
_USERS_JSON: Final = frozenset({"input", "value", "json", "output", "params", "options", "over", "signals"})
_GROWTH: Final = 8
"""How many times its own size a file may expand to, beyond that of one manifest."""
NULL_IS_DROPPED: Final = "kubectl apply drops a key whose value is null. To keep it, write ${{ null }}."
_TOO_DEEP: Final = f"the manifest is nested deeper than the limit of {limits.JSON_DEPTH} levels."


class UnreadableError(Exception):
    """The file, from this line on, is not YAML that can be used."""

    def __init__(self, line: int, message: str) -> None:
        super().__init__(message)
        self.line = line


@dataclass
class Document:
    data: Json = None
    problems: list[Problem] = field(default_factory=list)
    lines: dict[Path, int] = field(default_factory=dict)

    def line_of(self, path: Path) -> int:
        """The line of a value, or of the nearest thing around it that was written."""
        return next(self.lines[path[:n]] for n in range(len(path), -1, -1) if path[:n] in self.lines)


def read(content: bytes, most_bytes: int = limits.MANIFEST_BYTES) -> Iterator[Document]:
    if len(content) > most_bytes:
        raise UnreadableError(1, f"the file is larger than the limit of {most_bytes // limits.MIB} MiB.")
    yaml = YAML(typ="base", pure=True)
    # Far enough past our own limit that the converter names the line, and near enough to be quick.
    yaml.max_depth = 2 * limits.JSON_DEPTH
    room = limit = min(most_bytes, limits.MANIFEST_BYTES * (1 + _GROWTH * len(content) // limits.MANIFEST_BYTES))
    try:
        for node in yaml.compose_all(_escaped(content)):
            room -= _measure(node, room, limit, {})
            document = Document(lines={(): node.start_mark.line + 1})
            document.data = _Converter(document).convert(node, ())
            if document.data is not None:
                yield document
    except MaxDepthExceededError:
        raise UnreadableError(1, _TOO_DEEP) from None
    except MarkedYAMLError as error:
        raise _explain(error, content) from None
    except YAMLError:
        raise UnreadableError(
            1, "the file is not UTF-8 text, or holds a control character. Save it as UTF-8."
        ) from None


def first_comment(content: bytes) -> int | None:
    """Its line, in a file that can be read."""
    is_wide = content.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    text, end = _escaped(content).decode("utf-16" if is_wide else "utf-8-sig"), 0
    for token in YAML(typ="base", pure=True).scan(text) if "#" in text else ():
        if (position := text.find("#", end, token.start_mark.index)) >= 0:
            return text.count("\n", 0, position) + 1
        end = max(end, token.end_mark.index)
    return None


def _escaped(content: bytes) -> bytes:
    """kubectl reads each document by itself, and JSON as JSON, which keeps characters that YAML folds or refuses."""
    try:
        json.loads(content.decode("utf-8-sig"))
    except (ValueError, RecursionError):
        return _LATER_BOM.sub(rb"\1", content)
    return _SPECIAL_IN_YAML.sub(lambda found: rb"\u%04x" % ord(found[0].decode()), content)


def _explain(error: MarkedYAMLError, content: bytes) -> UnreadableError:
    line = (error.problem_mark or error.context_mark).line
    text = b"".join(content.splitlines()[line : line + 1])
    if re.match(rb" *\t", text):
        return UnreadableError(line + 1, "a tab is used for indentation. YAML allows only spaces there.")
    if text.lstrip().startswith(b"```"):
        return UnreadableError(line + 1, "this is a Markdown fence, and not YAML. Remove the line.")
    if (found := re.search(rb"(?m)^ *\xc2\xa0", content)) and (above := content.count(b"\n", 0, found.start())) <= line:
        return UnreadableError(above + 1, "a no-break space is used for indentation. Type a plain one.")
    if "\N{NO-BREAK SPACE}".encode() in b"".join(content.splitlines()[max(line - 1, 0) : line + 1]):
        return UnreadableError(line + 1, "there is a no-break space in or just above this line. Type a plain one.")
    message = f"this is not valid YAML: {error.problem or error.context}"
    if error.problem and error.context_mark and error.context_mark.line != line:
        message += f" ({error.context} that begins on line {error.context_mark.line + 1})"
    fix = 'Quote an expression inside [ ] or { }, or one that holds ": ".' if b"${{" in text else ""
    return UnreadableError(line + 1, f"{message}. {fix or 'Check the indentation and the quotes.'}")


def _measure(node: Node, room: int, limit: int, sizes: dict[Node, int]) -> int:
    """Anchors can make a small file expand without bound, so it is measured first, and each node only once."""
    if isinstance(node, ScalarNode):
        return 1 + len(node.value)
    if node not in sizes:
        sizes[node] = room  # For one that contains itself.
        parts = node.value if isinstance(node, SequenceNode) else itertools.chain.from_iterable(node.value)
        sizes[node] = 1 + sum(_measure(part, room, limit, sizes) for part in parts)
    if sizes[node] > room:
        message = f"anchors expand this past the limit of {limit // limits.MIB} MiB."
        raise UnreadableError(node.start_mark.line + 1, message)
    return sizes[node]


@dataclass
class _Converter:
    document: Document

    def convert(self, node: Node, path: Path, siblings: Collection[str | int] = ()) -> Json:
        if len(path) > limits.JSON_DEPTH:
            raise UnreadableError(node.start_mark.line + 1, _TOO_DEEP)
        if isinstance(node, ScalarNode):
            return self._scalar(node, path, siblings)
        members = {} if isinstance(node, SequenceNode) else self._members(node, path, 0)
        children = enumerate(node.value) if isinstance(node, SequenceNode) else members.items()
        converted = {}
        for key, child in children:
            written, value = child if isinstance(child, tuple) else (child, child)
            self.document.lines[(*path, key)] = written.start_mark.line + 1
            converted[key] = self.convert(value, (*path, key), members)
        return list(converted.values()) if isinstance(node, SequenceNode) else converted

    def _members(self, node: Node, path: Path, depth: int) -> dict[str, tuple[Node, Node]]:
        """The key and value nodes of a map, after merge keys have been applied."""
        if not isinstance(node, MappingNode):
            raise UnreadableError(node.start_mark.line + 1, '"<<" merges maps, and this is not one.')
        if depth > limits.JSON_DEPTH:
            raise UnreadableError(node.start_mark.line + 1, _TOO_DEEP)
        members: dict[str, tuple[Node, Node]] = {}
        own: dict[str, int] = {}
        for key, value in node.value:
            if not isinstance(key, ScalarNode):
                raise UnreadableError(key.start_mark.line + 1, "a key must be text. Was this {{ }} meant as ${{ }}?")
            if key.value == "<<" and not key.style:
                for merged in reversed(value.value if isinstance(value, SequenceNode) else [value]):
                    inherited = self._members(merged, path, depth + 1)
                    # kubectl lets a merge override the keys above it, and YAML says the opposite.
                    for name in inherited.keys() & own.keys():
                        self._report((*path, name), f'"{name}" is set again by the "<<" below. Move the "<<" up.')
                    members |= inherited
                continue
            name = self._key(key, path)
            if name in own:
                fix = "Remove one of them" if path else "If another manifest begins, put a line with --- before it"
                self._report((*path, name), f'the key "{name}" is repeated from line {own[name]}. {fix}.')
            own[name] = key.start_mark.line + 1
            members[name] = (key, value)
        return members

    def _key(self, node: ScalarNode, path: Path) -> str:
        text = _text(node)
        if _is_plain(node) and (meaning := values.as_text(_meaning(text))) != text:
            self._report((*path, text), f'kubectl reads the key {text} as {meaning}. Quote it: "{text}".')
        return text

    def _scalar(self, node: ScalarNode, path: Path, siblings: Collection[str | int]) -> Json:
        text = _text(node)
        if not _is_plain(node):
            return text
        value = _meaning(text)
        # Kubernetes takes nothing but text there, so no cluster reads it in another way.
        if _is_data(path):
            return "" if value is None else text
        if value is None and path and isinstance(path[-1], str):
            self._report(path, NULL_IS_DROPPED, True)
        if value is None or (shown := values.as_text(value)) == text or _is_a_file_mode(path):
            return value
        is_untyped = path[-3:-2] == ("params",) and path[-1] == "default" and "type" not in siblings
        if _becomes_text(path) or (text.lower() != shown and (is_untyped or _may_be_text(text, path))):
            other = 'give the parameter a "type"' if is_untyped and not _LEADING_ZERO.match(text) else f"write {shown}"
            self._report(path, f"kubectl reads {text} as {shown}. Quote it to keep the text, or else {other}.")
        elif text.lower() not in (shown, f"{shown}.0"):
            self._report(path, f"kubectl reads {text} as {shown}, and so does Perdure. If it is text, quote it.", True)
        return value

    def _report(self, path: Path, message: str, is_warning: bool = False) -> None:
        self.document.problems.append(Problem(path, message, is_warning))


def _text(node: ScalarNode) -> str:
    """JSON escapes an emoji as a pair of surrogates, which the library leaves apart."""
    text: str = node.value
    try:
        return text.encode("utf-16-le", "surrogatepass").decode("utf-16-le")
    except UnicodeDecodeError:
        message = f"this value {values.NOT_UNICODE}: an escape in it is half of a surrogate pair."
        raise UnreadableError(node.start_mark.line + 1, message) from None


def _is_plain(node: ScalarNode) -> bool:
    # An explicit `!!str` has a handle; a tag that the library only inferred has none.
    return not node.style and not (node.ctag.handle and node.ctag.suffix == "str")


def is_text_when_plain(text: str) -> bool:
    return isinstance(_meaning(text), str)


def _meaning(text: str) -> Json:
    if text in _NULL:
        return None
    if text in _TRUE or text in _FALSE:
        return text in _TRUE
    digits = text if text.startswith("_") else text.replace("_", "")
    if _OCTAL.fullmatch(digits):
        return int(digits, 8)
    if _INTEGER.fullmatch(digits):
        return int(digits, 0)
    if _FLOAT.fullmatch(digits) and abs(number := float(digits)) != float("inf"):
        return int(number) if number.is_integer() and abs(number) < 2**63 else number
    return text


def _is_data(path: Path) -> bool:
    """Of a Secret or a ConfigMap, which may be in a List."""
    own = path[2:] if path[:1] == ("items",) else path
    return len(own) == 2 and own[0] in ("data", "stringData")


def _is_a_file_mode(path: Path) -> bool:
    return path[-1:] in (("defaultMode",), ("mode",)) and "pod" in path


def _becomes_text(path: Path) -> bool:
    fields = [part for part in path if isinstance(part, str)]
    return len(fields) > 1 and fields[-2] in _MAPS_OF_TEXT and _USERS_JSON.isdisjoint(fields[:-2])


def _may_be_text(text: str, path: Path) -> bool:
    """Where versions, codes and names are as likely as numbers, and no declared type would catch the change."""
    is_item = path[-2:-1] in (("over",), ("default",)) and isinstance(path[-1], int)
    return is_item or bool(_LEADING_ZERO.match(text))

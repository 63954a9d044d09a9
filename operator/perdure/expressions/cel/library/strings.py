"""Strings and bytes, with the extensions for strings and encoders. Positions count code points."""

import base64
import functools
import hashlib
import re
from typing import Any, Final

import re2

from perdure.expressions.cel.budget import ITEM_BYTES, Budget
from perdure.expressions.cel.datatypes import CelError, Value, type_name
from perdure.expressions.cel.library.overloads import constant, for_each, linear, overload
from perdure.primitives import values

# Unicode's White_Space. Python's own idea of it has four more characters.
_SPACE: Final = "\t\n\v\f\r \x85\xa0\u1680\u2028\u2029\u202f\u205f\u3000" + "".join(map(chr, range(0x2000, 0x200B)))
_QUOTED: Final = {"\\": "\\", '"': '"', "\a": "a", "\b": "b", "\f": "f", "\n": "n", "\r": "r", "\t": "t", "\v": "v"}
_BASE64: Final = re.compile(r"[A-Za-z0-9+/]*+")
_COUNTED: Final = re.compile(r"\{\d")
# A Unicode class or a counted repetition is short to write, and up to this large to compile.
_EXPANSION_BYTES: Final = 16 * 1024
_FAILED_PATTERN_STEPS: Final = 1_000_000


def unreadable(text: str, wanted: str) -> CelError:
    return CelError(f"{values.brief(text[:60])} is not {wanted}")


def _concatenate(budget: Budget, left: Value, right: Value) -> Value:
    budget.allocate_text(len(left) + len(right), is_ascii=type(left) is bytes or (left.isascii() and right.isascii()))
    return left + right


def _position(text: str, position: int) -> int:
    if not 0 <= position <= len(text):
        raise CelError(f"position {position} is outside a text of size {len(text)}")
    return position


def _substring(budget: Budget, text: str, start: int, end: int | None = None) -> str:
    end = len(text) if end is None else _position(text, end)
    if _position(text, start) > end:
        raise CelError(f"substring() starts at {start}, after its end at {end}")
    budget.allocate_text(end - start, is_ascii=text.isascii())
    return text[start:end]


def _char_at(budget: Budget, text: str, position: int) -> str:
    return _substring(budget, text, position, min(_position(text, position) + 1, len(text)))


def _index_of(text: str, part: str, start: int = 0) -> int:
    return text.find(part, _position(text, start))


def _last_index_of(text: str, part: str, start: int | None = None) -> int:
    searched = text if start is None else text[: _position(text, start) + len(part)]
    # Python's `rfind` can take quadratic time, and its `find` cannot.
    found = searched[::-1].find(part[::-1])
    return found if found < 0 else len(searched) - len(part) - found


def _has_affix(budget: Budget, text: str, part: str, *, is_prefix: bool) -> bool:
    budget.scan(len(part))
    return text.startswith(part) if is_prefix else text.endswith(part)


def _occurrences(budget: Budget, text: str, part: str, most: int) -> int:
    budget.scan(2 * len(text) + len(part))
    return text.count(part) if most < 0 else min(text.count(part), most)


def _replace(budget: Budget, text: str, old: str, new: str, most: int = -1) -> str:
    count = _occurrences(budget, text, old, most)
    budget.spend(count // 8)
    budget.allocate_text(len(text) + count * (len(new) - len(old)), is_ascii=text.isascii() and new.isascii())
    return text.replace(old, new, count)


def _split(budget: Budget, text: str, separator: str, most: int = -1) -> list[str]:
    if not most:
        return []
    cuts = _occurrences(budget, text, separator, most - 1)
    budget.allocate(3 * ITEM_BYTES * (cuts + 1))
    budget.allocate_text(len(text), is_ascii=text.isascii())
    if separator:
        return text.split(separator, cuts)
    cuts = max(0, min(cuts, len(text) - 1))
    return [*text[:cuts], text[cuts:]]


def join(budget: Budget, parts: list[Value], separator: str = "") -> str:
    budget.spend(2 * len(parts))
    for part in parts:
        if type(part) is not str:
            raise CelError(f"join() takes strings, not a value of type {type_name(part)}. Use .map(x, string(x))")
    length = sum(map(len, parts)) + len(separator) * max(0, len(parts) - 1)
    budget.allocate_text(length, is_ascii=separator.isascii() and all(map(str.isascii, parts)))
    return separator.join(parts)


def _trim(budget: Budget, text: str) -> str:
    budget.allocate_text(len(text), is_ascii=text.isascii())
    trimmed = text.strip(_SPACE)
    budget.spend((len(text) - len(trimmed)) // 8)
    return trimmed


def _quote(budget: Budget, text: str) -> str:
    for character, letter in _QUOTED.items():
        text = _replace(budget, text, character, f"\\{letter}")
    return f'"{text}"'


def decode(data: bytes) -> str:
    try:
        return data.decode()
    except UnicodeDecodeError:
        raise CelError("the bytes are not UTF-8, so they make no string. Use base64.encode()") from None


def _decode_base64(text: str) -> bytes:
    """White space is passed over, and the padding may be missing."""
    padded = text.encode().translate(None, b" \t\n\v\f\r").decode()
    digits = padded.rstrip("=")
    missing = -len(digits) % 4
    if not _BASE64.fullmatch(digits) or missing == 3 or len(padded) - len(digits) not in (0, missing):
        raise unreadable(text, "base64")
    return base64.b64decode(digits + "=" * missing)


def _pattern(budget: Budget, pattern: str, *, captures: bool) -> tuple[Any, int]:
    """Compiled, and with the most instructions that a search runs for each byte."""
    budget.scan(len(pattern))
    if (key := (pattern, captures)) not in budget.paid_for:
        expansions = sum(map(pattern.count, ("\\p", "\\P", "{")))
        budget.spend(500 + 20 * len(pattern))
        budget.allocate(64 * len(pattern) + _EXPANSION_BYTES * expansions)
        compiled = _compile(pattern, captures=captures)
        budget.spend(_FAILED_PATTERN_STEPS if isinstance(compiled, str) else 4 * compiled.programsize)
        budget.allocate(0 if isinstance(compiled, str) else 16 * compiled.programsize)
        budget.paid_for[key] = compiled
    if isinstance(compiled := budget.paid_for[key], str):
        raise CelError(f"the regular expression is invalid: {compiled}")
    # At worst, RE2 runs each instruction for each byte. A Unicode class has a thousand, of which few apply at a time.
    width = compiled.programsize if _COUNTED.search(pattern) else min(compiled.programsize, 8 * len(pattern))
    return compiled, width


def _matches(budget: Budget, text: str, pattern: str) -> bool:
    compiled, width = _pattern(budget, pattern, captures=False)
    data = text.encode()
    budget.spend(20)
    budget.scan(len(data) * width)
    return compiled.search(data) is not None


def _replace_matches(budget: Budget, text: str, pattern: str, replacement: str) -> str:
    """As in Go, an empty match directly after another match does not count."""
    compiled, width = _pattern(budget, pattern, captures=True)
    budget.spend(len(replacement))
    parts = _replacement(replacement, compiled.groups)
    data, result, position, copied = text.encode(), bytearray(), 0, 0
    while position <= len(data):
        # A search may read to the end, however early its match is.
        budget.spend(60 + 10 * len(parts) + compiled.groups)
        budget.scan((len(data) - position) * width * (1 + compiled.groups))
        if not (found := compiled.search(data, position)):
            break
        start, end = found.span()
        result += data[copied:start]
        for part in parts if end > copied or not position else ():
            piece = part if isinstance(part, bytes) else found[part] or b""
            budget.allocate(4 * len(piece))
            result += piece
        copied, position = end, max(end, position + 1)
        while position < len(data) and data[position] & 0xC0 == 0x80:  # Within a character.
            position += 1
    budget.allocate_text(len(data), is_ascii=text.isascii() and replacement.isascii())
    return decode(bytes(result + data[copied:]))


def _replacement(written: str, groups: int) -> list[bytes | int]:
    parts: list[bytes | int] = []
    for piece in filter(None, re.split(r"(\\.?)", written)):
        if piece[0] != "\\" or piece == "\\\\":
            parts.append(piece.removeprefix("\\").encode())
        elif re.fullmatch(r"\\[0-9]", piece) and int(piece[1]) <= groups:
            parts.append(int(piece[1]))
        else:
            raise CelError(f"the replacement has {piece}, which is no group of the regular expression")
    return parts


@functools.lru_cache(maxsize=16)
def _compile(pattern: str, *, captures: bool) -> Any:
    """The compiled pattern, or what is wrong with it."""
    options = re2.Options()
    options.log_errors, options.never_capture = False, not captures
    try:
        return re2.compile(pattern.encode(), options)
    except re2.error as error:
        return str(error.args[0][:200].decode(errors="replace"))
    finally:
        re2.purge()  # Its own cache keeps 128 patterns, of up to 8 MiB each.


OVERLOADS: Final = (
    *for_each("string bytes", "+($, $) -> $", _concatenate),
    overload("string(string) -> string", constant(str)),
    overload("string(bytes) -> string", linear(decode)),
    overload("bytes(bytes) -> bytes", constant(bytes)),
    overload("bytes(string) -> bytes", linear(str.encode)),
    overload(".contains(string, string) -> bool", linear(str.__contains__)),
    overload(".startsWith(string, string) -> bool", functools.partial(_has_affix, is_prefix=True)),
    overload(".endsWith(string, string) -> bool", functools.partial(_has_affix, is_prefix=False)),
    overload("matches(string, string) -> bool", _matches),
    overload(".matches(string, string) -> bool", _matches),
    overload("regex.replace(string, string, string) -> string", _replace_matches),
    overload(".charAt(string, int) -> string", _char_at),
    overload(".indexOf(string, string) -> int", linear(_index_of)),
    overload(".indexOf(string, string, int) -> int", linear(_index_of)),
    overload(".lastIndexOf(string, string) -> int", linear(_last_index_of)),
    overload(".lastIndexOf(string, string, int) -> int", linear(_last_index_of)),
    overload(".substring(string, int) -> string", _substring),
    overload(".substring(string, int, int) -> string", _substring),
    overload(".replace(string, string, string) -> string", _replace),
    overload(".replace(string, string, string, int) -> string", _replace),
    overload(".split(string, string) -> list<string>", _split),
    overload(".split(string, string, int) -> list<string>", _split),
    overload(".join(list<string>) -> string", join),
    overload(".join(list<string>, string) -> string", join),
    overload(".lowerAscii(string) -> string", linear(lambda text: text.encode().lower().decode())),
    overload(".upperAscii(string) -> string", linear(lambda text: text.encode().upper().decode())),
    overload(".trim(string) -> string", _trim),
    overload(".reverse(string) -> string", linear(lambda text: text[::-1])),
    overload("strings.quote(string) -> string", _quote),
    overload("hash.sha256(bytes) -> string", linear(lambda data: hashlib.sha256(data).hexdigest(), steps=10)),
    overload("base64.encode(bytes) -> string", linear(lambda data: base64.b64encode(data).decode())),
    overload("base64.decode(string) -> bytes", linear(_decode_base64, steps=10)),
)

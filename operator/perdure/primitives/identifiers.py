"""The names of steps, variables and Kubernetes objects. Those that Perdure makes up fit in the value of a label."""

import re
from typing import Annotated, Final

from pydantic import (
    BeforeValidator,
    Field,
    TypeAdapter,
    ValidationError,
)

_LABEL: Final = r"[a-z0-9](?:[-a-z0-9]*[a-z0-9])?"
PATTERN: Final = r"^[a-z0-9]([-.a-z0-9]{0,251}[a-z0-9])?$"
"""For a name that is only looked up. It keeps out whatever could change a path or a query."""
RESERVED_ENV_PREFIX: Final = "PERDURE_"
LABEL_CHARACTERS: Final = 63
RANDOM_CHARACTERS: Final = 5
"""As many as `generateName` adds."""


def _named(pattern: str, rule: str) -> BeforeValidator:
    def check(value: object) -> object:
        if isinstance(value, str) and not re.fullmatch(pattern, value):
            never = ". Expressions are never evaluated here" if "${{" in value else ""
            raise ValueError(f'cannot be "{value[:80]}": use {rule}{never}')
        return value

    return BeforeValidator(check)


Name = Annotated[str, Field(max_length=63), _named(r"[A-Za-z0-9_][A-Za-z0-9_-]*", "letters, digits, _ and -")]
ObjectName = Annotated[
    str,
    Field(max_length=253),
    _named(rf"{_LABEL}(?:\.{_LABEL})*", "lower-case letters and digits, with - and . between them"),
]
# It becomes the value of a label.
PoolName = Annotated[str, Field(max_length=63), _named(_LABEL, "lower-case letters and digits, with - between them")]
EnvName = Annotated[str, _named(r"[A-Za-z_][A-Za-z0-9_.-]*", "letters, digits and _, and no digit first")]
KeyName = Annotated[str, _named(r"[-._A-Za-z0-9]+", "letters, digits, -, _ and .")]

LABEL_NAME: Final = r"[A-Za-z0-9](?:[-\w.]{0,61}[A-Za-z0-9])?"
_LABEL_RULE: Final = "up to 63 letters, digits, -, _ and ., with a letter or digit at each end"
LabelKey = Annotated[
    str,
    _named(
        rf"(?a)(?!perdure\.dev/)(?:(?=.{{1,253}}/){_LABEL}(?:\.{_LABEL})*/)?{LABEL_NAME}",
        f"{_LABEL_RULE}, after an optional prefix other than perdure.dev/",
    ),
]
LabelValue = Annotated[str, _named(rf"(?a)(?:{LABEL_NAME})?", _LABEL_RULE)]

_OBJECT_NAME: Final[TypeAdapter[str]] = TypeAdapter(ObjectName)


def check_object_name(name: str) -> str | None:
    """What is wrong with it, if anything."""
    try:
        _OBJECT_NAME.validate_python(name)
    except ValidationError as error:
        return f"the name {error.errors()[0].get('ctx', {}).get('error', 'is longer than 253 characters')}."
    return None


def prefix(stem: str, room: int) -> str:
    """It leaves room for so many more characters."""
    return f"{stem[: LABEL_CHARACTERS - room - 1].rstrip('-.')}-"


def suffixed(stem: str, suffix: str) -> str:
    return prefix(stem, len(suffix)) + suffix


def is_pinned(image: str) -> bool:
    """Whether an image is named by its digest."""
    return "@sha256:" in image

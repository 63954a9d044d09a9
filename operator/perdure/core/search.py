"""What a person looks for among runs or dead letters, and how that is read from the text of a filter."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Final

from perdure.core.model.statuses import LetterStatus, RunPhase
from perdure.primitives.identifiers import LABEL_NAME
from perdure.primitives.values import BadValueError

EVERY_NAMESPACE: Final = "-"
"""In the place of a namespace, it stands for all that the caller may read."""

_KEY: Final = rf"(?:[-.a-z0-9]{{1,253}}/)?{LABEL_NAME}"
_REQUIREMENT: Final = re.compile(
    rf"""\s*(?:
        !\s*(?P<absent>{_KEY})
      | (?P<key>{_KEY})(?:
            \s*(?P<sign>==?|!=)\s*(?P<value>[-\w.]*)
          | \s+(?P<word>in|notin)\s*\((?P<values>[-\w.,\s]*)\)
        )?
    )\s*(?:,|$)""",
    re.ASCII | re.VERBOSE,
)


@dataclass(frozen=True, slots=True)
class Requirement:
    """One part of a label selector."""

    key: str
    values: Sequence[str] = ()
    """With none, any value will do."""
    is_negated: bool = False


@dataclass(frozen=True, slots=True)
class Search:
    """All of it must hold."""

    ids: Sequence[str] = ()
    name: str = ""
    """A part of it."""
    workflow: str | None = None
    phases: Sequence[RunPhase] = ()
    labels: Sequence[Requirement] = ()
    params: Sequence[tuple[str, str]] = ()
    """Each name with its value, as it would follow `-p NAME=`."""
    since: datetime | None = None
    until: datetime | None = None
    needs_attention: bool = False


@dataclass(frozen=True, slots=True)
class LetterSearch(Search):
    """`ids` and the times are those of the dead letter here, and the rest is still about its run."""

    status: LetterStatus | None = None
    cause: str | None = None
    run_uid: str | None = None
    below: str | None = None
    """A letter's ID. Only the pending letters of its child, and of that one's children."""


def read_selector(text: str) -> list[Requirement]:
    """In the syntax of `kubectl get -l`."""
    requirements, position = [], 0
    while text[position:].strip():
        if not (found := _REQUIREMENT.match(text, position)):
            fix = 'Write it like "team=billing", "tier!=test", "region in (eu,us)", "urgent" or "!urgent"'
            raise BadValueError(f'"{text[position:][:80].strip()}" is not a label selector. {fix}')
        listed = found["value"] if found["sign"] else found["values"]
        values = [] if listed is None else [each.strip() for each in listed.split(",")]
        is_negated = bool(found["absent"]) or found["sign"] == "!=" or found["word"] == "notin"
        requirements.append(Requirement(found["absent"] or found["key"], values, is_negated))
        position = found.end()
    return requirements


def read_params(assignments: Iterable[str]) -> list[tuple[str, str]]:
    params = []
    for assignment in assignments:
        name, equals, value = assignment.partition("=")
        if not (equals and name.strip()):
            raise BadValueError(f'a parameter is searched for as NAME=VALUE, and not as "{assignment[:80]}"')
        params.append((name.strip(), value))
    return params

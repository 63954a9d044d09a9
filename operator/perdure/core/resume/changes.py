"""How the work that a resume does again spreads to the tasks that depend on it."""

import enum
import functools
import operator
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import Final

from perdure.core.model.plan import Step
from perdure.core.resume.decisions import Decisions
from perdure.expressions.templates import paths_read, steps_read
from perdure.primitives.values import Json

PARAMS: Final = "${{ params }}"
"""Stands among the steps of a group for its parameters, by which they read the steps outside it."""


class Change(enum.Flag):
    """How a task's result is going to differ, as those that depend on it see it."""

    NONE = 0
    RETRIED = enum.auto()
    """It was named in `rerun`, and goes on with the work that it had begun."""
    RERUN = enum.auto()
    """Work that was done is done anew, because a person has asked for that."""
    UNDONE = enum.auto()
    """Work is done anew because it was undone. Nobody has asked for a side effect behind it to be repeated."""
    RENEWED = RERUN | UNDONE


def all_of(changes: Iterable[Change]) -> Change:
    return functools.reduce(operator.or_, changes, Change.NONE)


def sources(template: Json) -> Iterator[str]:
    """The steps that it reads, and `PARAMS` if it reads those."""
    yield from steps_read(template)
    yield from (PARAMS for variable, *_ in paths_read(template) if variable == "params")


@dataclass(frozen=True, slots=True)
class Place:
    name: str
    step: Step
    decisions: Decisions
    changes: Mapping[str, Change]
    """Of the steps that the task can see."""
    upstream: Change
    """Of all the steps that it needs."""

    @property
    def reads_what_is_redone(self) -> bool:
        return bool(self._of_what_it_reads & Change.RENEWED)

    @property
    def seen_by_its_body(self) -> Mapping[str, Change]:
        return {PARAMS: self._of_what_it_reads} if self.step.group else self.changes

    @property
    def _of_what_it_reads(self) -> Change:
        return all_of(self.changes.get(source, Change.NONE) for source in sources(self.step.templates))

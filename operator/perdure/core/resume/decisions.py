"""The entries of `skip`, `rerun` and `keep`, and which of them applies to a task.

An entry names a task as the journal does, such as `each[3].charge`. Without an index it stands for all iterations, and
it may go on into a child run, as in `ship.label`. Where several apply, the one that names the task most closely wins.
"""

import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Final

from perdure.core.model.names import UNDO, is_undo, task_name
from perdure.core.model.plan import Plan
from perdure.core.model.records import ChildResume, ResumeDecision, Verb
from perdure.primitives.problems import suggest

_PART: Final = rf"[\w-]+({UNDO}|\[(0|[1-9]\d{{0,8}})\])?"
_NAME: Final = re.compile(rf"{_PART}(\.{_PART})*", re.ASCII)
_HEAD: Final = re.compile(r"(\[\d+\]|[\w/-]+)\.?")


class _BadNameError(Exception):
    pass


def resolve(
    given: Iterable[ResumeDecision], plan: Plan
) -> tuple[list[ResumeDecision], list[tuple[ResumeDecision, str]]]:
    """The entries with the whole names of their steps, and those that are refused, each with the reason."""
    found: dict[str, ResumeDecision] = {}
    refused = []
    for each in given:
        try:
            whole = each.model_copy(update={"task": each.task and _whole_name(each.task, plan)})
        except _BadNameError as error:
            refused.append((each, str(error)))
            continue
        if (first := found.setdefault(whole.task, whole)) != whole:
            refused.append((each, f'it is already in "{first.verb}"'))
    return list(found.values()), refused


def merged(earlier: ChildResume | None, later: ChildResume) -> ChildResume:
    if earlier is None:
        return later
    return ChildResume(
        decisions=list({each.task: each for each in (*earlier.decisions, *later.decisions)}.values()),
        follows_a_rerun=earlier.follows_a_rerun or later.follows_a_rerun,
        follows_an_undo=earlier.follows_an_undo or later.follows_an_undo,
        outdates_signals=earlier.outdates_signals or later.outdates_signals,
        actor=later.actor or earlier.actor,
        changed=sorted({*earlier.changed, *later.changed}),
    )


def _whole_name(name: str, plan: Plan) -> str:
    """A step in a loop may be named without the loop. The part of a name that is within a child is left to that."""
    if not _NAME.fullmatch(name):
        raise _BadNameError('the run has no such task. A task is named like "charge" or "each[3].charge"')
    if len(meant := plan.meanings_of(name)) > 1:
        raise _BadNameError(f"several steps have that name. Choose from: {', '.join(meant)}")
    name, path = meant[0], ""
    for step, index, _ in (part.partition("[") for part in name.split(".")):
        if path and plan.steps[path].callees:
            break
        if (found := plan.steps.get(task_name(path, step))) is None:
            known = (other.rpartition(".")[2] for other in plan.steps if path in ("", other.rpartition(".")[0]))
            raise _BadNameError(f"the run has no such task.{suggest(step, known)}".removesuffix("."))
        path = task_name(path, step)
        if is_undo(path) and found.loop:
            raise _BadNameError("it is the undo of a loop or a group. Name that of a step in it")
        if index and not found.loop:
            raise _BadNameError(f'the run has no such task, as "{path}" is not a loop')
    return name


@dataclass(frozen=True, slots=True)
class _PartialMatch:
    """A decision whose task name is matched one level at a time. `rest` is the part not yet matched."""

    decision: ResumeDecision
    rest: str
    indices: int = 0
    is_exact: bool = True
    """Whether it has given the index of each iteration on the way."""


class Decisions:
    """The entries as seen from one task or iteration. `at` goes down a level."""

    def __init__(self, below: Iterable[_PartialMatch], inherited: ResumeDecision | None) -> None:
        self._below: dict[str, list[_PartialMatch]] = defaultdict(list)
        self._for_every_iteration: list[_PartialMatch] = []
        arrived = []
        for each in below:
            if head := _HEAD.match(each.rest):
                self._below[head[1]].append(replace(each, rest=each.rest[head.end() :]))
                if not head[1].startswith("["):
                    self._for_every_iteration.append(each)
            else:
                arrived.append(each)
        closest = max(arrived, key=lambda each: each.indices, default=None)
        self.arrived = [each.decision for each in arrived]
        self.chosen = closest.decision if closest else inherited
        self.is_exact = bool(closest and closest.is_exact and closest.decision.task)
        """Whether the chosen entry names this very task and no other."""

    @classmethod
    def of(cls, decisions: Iterable[ResumeDecision]) -> "Decisions":
        return cls((_PartialMatch(each, each.task) for each in decisions), None)

    @property
    def verb(self) -> Verb | None:
        return self.chosen.verb if self.chosen else None

    @property
    def is_a_fallback(self) -> bool:
        """Whether the chosen entry applies only to tasks that need a decision."""
        return self.chosen is not None and not self.chosen.task

    def at(self, step: str) -> "Decisions":
        return Decisions(self._below.get(step, ()), self._inherited)

    def at_task(self, name: str) -> "Decisions":
        found = self
        for part in _HEAD.findall(name):
            found = found.at_iteration(int(part[1:-1])) if part.startswith("[") else found.at(part)
        return found

    def at_iteration(self, index: int, *, is_a_try: bool = False) -> "Decisions":
        """Only the last try of a group counts, so a name needs no index to mean that one."""
        own = (replace(each, indices=each.indices + 1) for each in self._below.get(f"[{index}]", ()))
        every = (replace(each, is_exact=each.is_exact and is_a_try) for each in self._for_every_iteration)
        return Decisions((*own, *every), self._inherited)

    @property
    def below(self) -> Sequence[tuple[ResumeDecision, str]]:
        """The entries that name something within this task, each with the rest of its name."""
        found = ((each, head) for head, entries in self._below.items() for each in entries)
        return [(each.decision, _joined(head, each.rest)) for each, head in found]

    @property
    def _inherited(self) -> ResumeDecision | None:
        """An output is for one task, so a `skip` does not reach what is within that."""
        return None if self.verb == "skip" else self.chosen


def _joined(head: str, rest: str) -> str:
    return head + rest if not rest or rest.startswith("[") else f"{head}.{rest}"

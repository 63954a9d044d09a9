"""Names and hashes that every replica derives alike, so that creating something twice creates it once."""

import hashlib
import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Final

from perdure.core.model.projection import Run, Task
from perdure.core.model.records import Progress
from perdure.core.model.statuses import TaskStatus
from perdure.primitives import identifiers

TWIN: Final = "-twin"
"""Ends the name of the second worker that `duplicate-delivery` launches."""
AHEAD: Final = "-ahead"
"""Ends the name of a worker that starts ahead of its task. Should it be given up, the next has the plain name."""
UNDO: Final = "/undo"
"""Ends the name of the step or task that undoes another, as in `each[3].charge/undo`."""
FIRST_TRY: Final = -1
"""The index of a group's first try, which the names of its tasks leave out, as in `deploy.build`.

A group, which is what a `uses` step makes, is a loop whose iterations are its tries. The first is named `deploy[]`, and
each later one by its number, from `deploy[2]` on.
"""
_INDEX: Final = re.compile(r"\[\d*\]")
_END_OF_A_LOOP: Final = re.compile(r"\[(\d*)\]|(?<!\])\.")


@dataclass(frozen=True, slots=True)
class Span:
    """The tasks whose names sort from `first` to before `beyond`."""

    first: str = ""
    beyond: str = "~"

    def __contains__(self, task: str) -> bool:
        return self.first <= task < self.beyond


def task_name(scope: str, step: str) -> str:
    """The tasks of `each/undo[3]` are named like those of `each[3]`, so an undo has one name however it comes about."""
    return f"{forward(scope).removesuffix('[]')}.{step}" if scope else step


def scope_of(task: str) -> str:
    """The iteration that the task is in, or "" if there is none."""
    scope = task.rpartition(".")[0]
    return iteration_name(scope, FIRST_TRY) if scope and not scope.endswith("]") else scope


def is_undo(name: str) -> bool:
    return UNDO in name


def forward(name: str) -> str:
    """The step, task or iteration that this one undoes, or else this one."""
    return name.replace(UNDO, "")


def with_its_undo(scope: str) -> list[str]:
    """An iteration, and the one that undoes it."""
    loop, bracket, index = scope.rpartition("[")
    return [scope, f"{loop}{UNDO}[{index}"] if bracket else [scope]


def iteration_name(loop: str, index: int) -> str:
    return f"{loop}[]" if index == FIRST_TRY else f"{loop}[{index}]"


def next_index(cursor: Progress) -> int:
    if cursor.is_group:
        return index_of_try(cursor.begun + 1)
    return cursor.size - 1 - cursor.begun if cursor.is_reversed else cursor.begun


def index_of_try(number: int) -> int:
    return FIRST_TRY if number == 1 else number


def number_of_try(index: int) -> int:
    return 1 if index == FIRST_TRY else index


def step_path(task: str) -> str:
    """`each.charge` for `each[3].charge`."""
    return _INDEX.sub("", task)


def enclosing(task: str) -> Iterator[tuple[str, int]]:
    """Each loop around a task and the iteration that the task is in, the outermost first."""
    return ((task[: found.start()], int(found[1] or FIRST_TRY)) for found in _END_OF_A_LOOP.finditer(task))


def iterations_around(task: str) -> Iterator[str]:
    return (iteration_name(loop, index) for loop, index in enclosing(task))


def seen_from(task: Task) -> str:
    """The scope in which its expressions are evaluated, as `Evaluate` takes it."""
    return task.name if is_undo(task.name) else task.scope


def letter_id(uid: str, task: str) -> str:
    return hashlib.sha256(f"{uid}/{task}".encode()).hexdigest()[:16]


def launch_name(run: Run, task: Task) -> str:
    """The name of the Pod or process for the task's latest launch, or for the next of one that is pending.

    It is a DNS label, whatever the run and task are named.
    """
    number = task.launch + (task.status is TaskStatus.PENDING)
    digest = hashlib.sha256(f"{run.uid}/{task.name}/{number}".encode()).hexdigest()[:14]
    words = re.findall(r"[a-z0-9]+", f"{run.name[:26]}-{task.name[:20]}".lower())
    return "-".join([*words, digest])


def child_name(uid: str, task: str, call: str, workflow: str) -> str:
    digest = hashlib.sha256(f"{uid}/{task}/child/{call}".encode()).hexdigest()[:12]
    return identifiers.suffixed(workflow, digest)


def trace_id(uid: str) -> str:
    """The run's UID without its hyphens, so that either finds the other."""
    return uid.replace("-", "")


def span_id(uid: str, task: str = "", attempt: int = 0) -> str:
    """Of an attempt, or else of the whole run."""
    return hashlib.sha256(f"{uid}/{task}/span/{attempt}".encode()).hexdigest()[:16]


def fraction_of(seed: str) -> float:
    """Chance that gives the same answer every time. From 0 to just below 1, spread evenly over the seeds."""
    return int.from_bytes(hashlib.sha256(seed.encode()).digest()[:4]) / 2**32

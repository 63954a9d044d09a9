"""What stands in for the world around a run that is being tested. Its children and its resumes have it too."""

import functools
import itertools
from collections import defaultdict
from typing import Final

from perdure.core.model.names import step_path
from perdure.core.model.records import Failure, Record, SavedFiles
from perdure.primitives.values import Json

NOT_MOCKED: Final = 'it has a side effect, and no mock. Add one to "mocks", or list the step under "real"'


def within(scope: str, name: str) -> str:
    """The name of a child's task or step, as the run at the top knows it."""
    return f"{scope}.{name}" if scope else name


def is_named_by(step: str, path: str) -> bool:
    """A step's name may leave out the loops, groups and parents around it."""
    return f".{path}".endswith(f".{step}")


def _with_all_around(path: str) -> list[str]:
    return list(itertools.accumulate(path.split("."), "{}.{}".format))


class Mock(Record):
    step: str | None = None
    task: str | None = None
    attempt: list[int] | None = None
    takes: float = 0
    output: Json = None
    files: SavedFiles = None
    error: Failure | None = None

    def names(self, task: str) -> bool:
        return self.task == task if self.task else is_named_by(self.step or "", step_path(task))

    def replaces(self, path: str) -> bool:
        """Whether no task of the step ever runs, for its own sake or that of a loop, a group or a parent."""
        return not self.attempt and any(map(self.names, _with_all_around(path)))

    @property
    def closeness(self) -> tuple[bool, bool, int]:
        return self.task is not None, self.attempt is not None, len(self.step or "")


class Harness(Record):
    mocks: list[Mock]
    real: list[str] | None
    """The whole paths of the steps that may have a side effect, with all within them. None allows all."""
    signals: dict[str, Json]
    """Each is sent when a wait for it opens."""
    may_approve: bool
    skips_time: bool
    cancel_after: float | None
    clock_offset: float
    """By how many seconds the run's clock was ahead of the database's when it was created."""
    scope: str = ""
    """The tasks of its parents, with which the names in here begin."""

    def mock_for(self, task: str, attempt: int) -> Mock | None:
        """The one that names the attempt most closely, and of those the first."""
        name = within(self.scope, task)
        candidates = (*self._by_task.get(name, ()), *self._by_task.get(None, ()))
        fitting = (mock for mock in candidates if mock.names(name) and attempt in (mock.attempt or [attempt]))
        return max(fitting, key=lambda mock: mock.closeness, default=None)

    def replaces(self, path: str) -> bool:
        return any(mock.replaces(step_path(within(self.scope, path))) for mock in self.mocks)

    def forbids_effects_of(self, task: str) -> bool:
        around = _with_all_around(step_path(within(self.scope, task)))
        return self.real is not None and not any(each in self.real for each in around)

    def for_a_child(self, task: str, skipped: float = 0) -> "Harness":
        own = {"scope": within(self.scope, task), "cancel_after": None, "clock_offset": self.clock_offset + skipped}
        return self.model_copy(update=own)

    def for_a_resume(self) -> "Harness":
        """It keeps the mocks, or a retry would make the payment that one stood in for."""
        return self.model_copy(update={"cancel_after": None})

    @functools.cached_property
    def _by_task(self) -> dict[str | None, list[Mock]]:
        found = defaultdict(list)
        for mock in self.mocks:
            found[mock.task].append(mock)
        return found

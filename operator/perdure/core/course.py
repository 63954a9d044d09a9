"""A run in motion: its plan, its state, and an agenda of the tasks that may have something to do.

The agenda is what keeps the cost of an event from growing with the run. It is derived from the state, and is rebuilt
whenever the run is loaded.
"""

import heapq
from collections.abc import Iterable
from datetime import datetime

from perdure.core import reducer
from perdure.core.events import Entry, Event
from perdure.core.plan import Plan
from perdure.core.state import Run, State, Task
from perdure.core.statuses import FINISHED
from perdure.spec.steps import Step


class Course:
    def __init__(self, plan: Plan, state: State) -> None:
        self.plan = plan
        self.state = state
        self._agenda: list[tuple[int, str]] = []
        self._timers = {task.name: task.due_at for task in state.tasks.values() if task.due_at}
        self._review(state.tasks)

    @property
    def run(self) -> Run:
        return self.state.run

    @property
    def next_timer(self) -> datetime | None:
        return min(self._timers.values(), default=None)

    def step_of(self, task: Task) -> Step:
        return self.plan.steps[task.name]

    def needed_by(self, task: Task) -> list[Task]:
        return [self.state.tasks[name] for name in self.plan.needs[task.name]]

    def record(self, event: Event, time: datetime) -> tuple[Entry, State]:
        """Append an event. Returns it with its place, and what it changed."""
        entry = Entry(self.run.seq + 1, time, event)
        change = reducer.reduce(self.state, entry)
        began_ending = change.run.ending and not self.run.ending
        self.state.merge(change)
        self._review(self.state.tasks if began_ending else change.tasks)
        for task in change.tasks.values():
            self._timers.pop(task.name, None)
            if task.due_at:
                self._timers[task.name] = task.due_at
            if task.status in FINISHED:
                self._review(self.plan.dependants[task.name])
        return entry, change

    def next_to_review(self, now: datetime) -> Task | None:
        """Take the first task, depth first, whose circumstances have changed since it was last taken."""
        if not self._agenda:
            self._review(name for name, due in self._timers.items() if due <= now)
        return self.state.tasks[heapq.heappop(self._agenda)[1]] if self._agenda else None

    def _review(self, names: Iterable[str]) -> None:
        for name in names:
            heapq.heappush(self._agenda, (self.plan.rank[name], name))

"""Which tasks come next, so that their workers can start while the steps before them run.

It is a guess that no event records. A wrong one costs a worker that is never given a task.
"""

import itertools
from collections.abc import Collection, Iterator
from datetime import timedelta
from typing import Final

from perdure.core.decisions.run_state import RunState
from perdure.core.model.events import FORMAT
from perdure.core.model.names import task_name
from perdure.core.model.projection import Task
from perdure.core.model.statuses import FINISHED, TaskStatus

_MOST_AT_ONCE: Final = 8
# Steps that end sooner than a worker starts would catch up with their workers, so after one it looks further.
_BRIEF: Final = timedelta(seconds=1)
_FURTHEST: Final = 3
_INSTANT_KINDS: Final = ("value", "switch")


def after(state: RunState, changed: Collection[Task]) -> list[Task]:
    """Those that wait for nothing but work that is under way, some of it in the tasks that have just changed."""
    # A fault or a mock is aimed at the worker that its task is launched into.
    if not state.plan.has_workers_ahead or state.context.harness or state.run.ending or state.run.is_paused:
        return []
    # During an upgrade, a replica of the release before may make the task ready, and would not say so to its launch.
    if state.run.format < FORMAT:
        return []
    if not (under_way := [task for task in changed if _is_under_way(task)]):
        return []
    if held := state.next_to_get_room:
        return [held] if _starts_ahead(state, held, 1) else []
    found: dict[str, Task] = {}
    most, furthest = 1 if state.plan.parallelism else _MOST_AT_ONCE, _FURTHEST if any(map(_was_brief, changed)) else 1
    for distance in range(1, furthest + 1):
        following = _following(state, [*found.values(), *under_way], set(found))
        starting = (task for task in following if _starts_ahead(state, task, distance))
        found |= {task.name: task for task in itertools.islice(starting, most - len(found))}
    return [*found.values()]


def _starts_ahead(state: RunState, task: Task, distance: int) -> bool:
    """Whoever asks for it has vouched only for the steps just before. An earlier one may push its image."""
    worker = state.step_of(task).worker
    return bool(worker and worker.starts_ahead and (distance == 1 or not worker.asks_to_start_ahead))


def _asks_for_it(state: RunState, task: Task) -> bool:
    return bool((worker := state.step_of(task).worker) and worker.asks_to_start_ahead)


def _was_brief(task: Task) -> bool:
    return bool(task.attempt and task.started_at and task.finished_at and task.finished_at - task.started_at < _BRIEF)


def _is_under_way(task: Task) -> bool:
    """One that is queued for a pool or a slot may be so for long."""
    return task.is_launched or task.holds_a_lease


def _following(state: RunState, tasks: list[Task], imminent: set[str]) -> Iterator[Task]:
    """It counts on the `imminent` ones to end, and looks through the steps that the engine finishes at once."""
    seen = set(imminent)
    while tasks:
        before = tasks.pop()
        for step in state.step_of(before).dependants:
            task = state.tasks.get(task_name(before.scope, step))
            if task is None or task.status is not TaskStatus.PENDING or task.name in seen:
                continue
            if all(
                each.status in FINISHED or _may_overlap(state, each, task, imminent) for each in state.awaited_by(task)
            ):
                seen.add(task.name)
                if state.step_of(task).kind in _INSTANT_KINDS:
                    imminent.add(task.name)
                    tasks.append(task)
                yield task


def _may_overlap(state: RunState, before: Task, task: Task, imminent: set[str]) -> bool:
    """A step with rights in the cluster may need the room for a Pod of its own, or change what the next is given."""
    step = state.step_of(before)
    has_rights = step.kind == "kubernetes" or bool(step.worker and "serviceAccountName" in step.worker.pod)
    return (before.name in imminent or _is_under_way(before)) and (_asks_for_it(state, task) or not has_rights)

"""A run as decisions see it: its Plan, the live part of its projection, and its ready queue.

The live part is the tasks outside any loop, and those of the iterations under way. So its size does not depend on how
far a loop has come. All else here is derived from it, and is rebuilt whenever the run is loaded.
"""

import math
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from typing import Final, Self

from perdure.core.decisions import bounds
from perdure.core.decisions.ready_queue import Priority, ReadyQueue
from perdure.core.model import reducer
from perdure.core.model.chaos import Chaos
from perdure.core.model.entries import Entry
from perdure.core.model.events import Event, IterationEvent, IterationFailing, IterationInherited, RunCreated
from perdure.core.model.harness import Harness
from perdure.core.model.lineage import Lineage
from perdure.core.model.names import UNDO, forward, is_undo, iteration_name, task_name
from perdure.core.model.plan import Plan, Step, Worker
from perdure.core.model.projection import Iteration, Projection, Run, Task
from perdure.core.model.records import Cause, Ending, Limit, Parent, Resumption
from perdure.core.model.statuses import FINISHED, RunPhase, Stage, TaskStatus
from perdure.primitives.values import Json

# A failure spreads before anything else may begin. A long loop moves its cursor only when nothing else is due.
_URGENT, _ORDINARY, _IDLE = range(3)
_BUSY: Final = frozenset({TaskStatus.READY, TaskStatus.LEASED, TaskStatus.RUNNING, TaskStatus.RETRYING})


@dataclass(frozen=True, slots=True)
class RunContext:
    """What `RUN_CREATED` has fixed for the whole life of a run."""

    plan: Plan
    params: dict[str, Json]
    resumes: Resumption | None
    lineage: Lineage
    chaos: Chaos | None
    parent: Parent | None
    cause: Cause | None
    submitters: list[str]
    labels: dict[str, str]
    harness: Harness | None

    @classmethod
    def of(cls, created: RunCreated) -> Self:
        resumes = created.resumes
        lineage = Lineage(resumes.lineage, resumes.resets) if resumes else Lineage()
        origins = created.chaos, created.parent, created.cause, created.submitters, created.labels
        return cls(created.plan, created.params, resumes, lineage, *origins, created.harness)

    def started_at(self, run: Run) -> datetime:
        """As its expressions see it."""
        return run.created_at + timedelta(seconds=self.harness.clock_offset if self.harness else 0)

    @property
    def ending(self) -> Ending | None:
        """Of a run that only finishes the undos and `finally`."""
        return self.resumes.ending if self.resumes else None


@dataclass(frozen=True, slots=True)
class _Room:
    """A `parallelism`, such as that of one try of a group."""

    size: int
    busy: set[str] = field(default_factory=set)
    held: set[str] = field(default_factory=set)


class RunState:
    def __init__(self, context: RunContext, projection: Projection) -> None:
        self.context = context
        self.plan = context.plan
        self.lineage = context.lineage
        self.projection = projection
        self.tasks = projection.tasks
        self.iterations = projection.iterations
        self.effects = projection.effects
        self.signals = projection.signals
        self._queue = ReadyQueue()
        self._members: dict[str, list[str]] = {}
        self._unfinished: dict[str, set[str]] = {}
        self._busy: set[str] = set()
        self._rooms: dict[str, _Room] = {}
        self._behind_a_group: set[str] = set()
        self._listeners: dict[str, set[str]] = {}
        self._index_tasks(self.tasks.values(), new=set(self.tasks))

    @property
    def run(self) -> Run:
        return self.projection.run

    @property
    def next_timer(self) -> datetime | None:
        return min(filter(None, (self._queue.next_timer, self.run.deadline, self.cancel_at)), default=None)

    @property
    def cancel_at(self) -> datetime | None:
        """When its harness is going to cancel it."""
        run, harness = self.run, self.context.harness
        if harness is None or harness.cancel_after is None or run.interrupted or run.stage is not Stage.STEPS:
            return None
        return run.created_at + timedelta(seconds=harness.cancel_after - run.skipped)

    @property
    def clock_offset(self) -> timedelta:
        """By how much the times that its expressions speak of are ahead of the database's."""
        harness = self.context.harness
        return timedelta(seconds=harness.clock_offset + self.run.skipped if harness else 0)

    @property
    def next_to_get_room(self) -> Task | None:
        """Of those that wait only for the workflow's `parallelism`."""
        task = self.tasks.get(self._queue.first_held or "")
        return task if task and task.status is TaskStatus.PENDING else None

    @property
    def _has_room(self) -> bool:
        return len(self._busy) < (self.plan.parallelism or math.inf) and not self.run.is_paused

    def step_of(self, task: Task) -> Step:
        return self.plan.step_of(task.name)

    def worker_of(self, task: Task) -> Worker:
        worker = self.step_of(task).worker
        assert worker
        return worker

    def members(self, scope: str) -> list[Task]:
        """In the order written."""
        return [self.tasks[name] for name in self._members[scope]]

    def is_complete(self, iteration: Iteration) -> bool:
        return not self._unfinished[iteration.name]

    def around(self, scope: str) -> Iterator[tuple[Task, Iteration]]:
        """This iteration and those that it is in, each with its loop, the outermost first."""
        if scope:
            loop = self.tasks[(iteration := self.iterations[scope]).loop]
            yield from self.around(loop.scope)
            yield loop, iteration

    def find(self, scope: str, step: str) -> Task:
        """The task that a step's name means when it is read in this scope."""
        while (name := task_name(scope, step)) not in self.tasks and scope:
            scope = scope.rpartition(".")[0]
        return self.tasks[name]

    def awaited_by(self, task: Task) -> list[Task]:
        """The tasks beside it that must finish first."""
        if is_undo(task.name):
            return [self.tasks[name] for name in self._nearest_undos(task, lambda step: step.dependants)]
        direct = [self.find(task.scope, name) for name in self.step_of(task).waits_for]
        further = self._past_those_taken_over(task, lambda step: step.waits_for)
        # Where a failure stops nothing by itself, one further back must hold the task back too.
        return direct + [
            other for other in further if other.status not in FINISHED or not self.step_of(task).fails_fast
        ]

    def _past_those_taken_over(self, task: Task, links: Callable[[Step], list[str]]) -> Iterator[Task]:
        """Follows links, and goes on through the tasks that a resume has finished at its start.

        Otherwise a mail that is kept would let the order ship ahead of the charge that is done again.
        """
        remaining = [*links(self.step_of(task))]
        seen = set(remaining)
        while remaining:
            if (other := self.tasks.get(task_name(task.scope, remaining.pop()))) and self._is_taken_over(other):
                remaining += (further := [step for step in links(self.step_of(other)) if step not in seen])
                seen.update(further)
            elif other:
                yield other

    def _is_taken_over(self, task: Task) -> bool:
        resumes = self.context.resumes
        return resumes is not None and task.status in FINISHED and (bool(task.source) or task.name in resumes.skip)

    def _nearest_undos(self, undo: Task, links: Callable[[Step], list[str]]) -> Iterator[str]:
        """Follows links from the step that it undoes, and through those steps that have no undo task."""
        remaining = [*links(self.plan.step_of(forward(undo.name)))]
        seen = set(remaining)
        while remaining:
            if (name := task_name(undo.scope, remaining.pop())) + UNDO in self.tasks:
                yield name + UNDO
            else:
                remaining += (further := [step for step in links(self.plan.step_of(name)) if step not in seen])
                seen.update(further)

    def waiting_for(self, signal: str) -> Iterator[Task]:
        return (self.tasks[name] for name in self._listeners.get(signal, ()))

    def must_stop(self, task: Task) -> bool:
        """Whether it may not even finish its attempt. What stops the steps does not stop the undo of an iteration."""
        run = self.run
        is_spared = run.stage is Stage.STEPS and is_undo(task.name) and not run.is_deleted
        return task.is_interrupted or (run.interrupted and not is_spared)

    def must_start_by(self, task: Task) -> datetime | None:
        """Of the undo of an iteration, which neither a cancel nor the deadline of the steps would end."""
        if not (is_undo(task.name) and task.status is TaskStatus.READY and self.run.stage is Stage.STEPS):
            return None
        return task.ready_at and task.ready_at + timedelta(seconds=self.plan.stages[Stage.UNDO].timeout or 0)

    def is_winding_down(self, task: Task) -> bool:
        """Whether something around the task is ending badly, so that it may not begin or go on unless it is leased."""
        run = self.run
        if is_undo(task.name):
            # A loop of undos goes on until one of them has a dead letter, which says what is left.
            return self.must_stop(task) and not self.step_of(task).loop
        if run.interrupted or (run.ending and run.stage is Stage.STEPS):
            return True
        return any(loop.has_failed or iteration.error for loop, iteration in self.around(task.scope))

    def hold_for_room(self, task: Task) -> bool:
        """Whether a pause or a `parallelism` keeps it from beginning. If so, it is reviewed when that has changed."""
        if not self._has_room:
            self._queue.hold(task.name, self._priority(task))
            return True
        if full := next((room for room in self._rooms_around(task) if len(room.busy) >= room.size), None):
            full.held.add(task.name)
        return full is not None

    def hold_behind_a_group(self, task: Task, limit: Limit) -> bool:
        """Whether it may not ask for a slot yet. If so, it is reviewed when a task with a slot has finished.

        A task counts against `parallelism` while it waits for its slot. If such tasks took all the room, a group that
        has that slot could never finish.
        """
        rooms = [_Room(self.plan.parallelism, self._busy)] if self.plan.parallelism else []
        takes_the_last_place = any(
            sum(self.tasks[name].concurrency is not None for name in room.busy) + 1 >= room.size
            for room in (*rooms, *self._rooms_around(task))
        )
        of_groups = (other.concurrency for other in self.tasks.values() if other.is_looping and other.concurrency)
        if is_held := takes_the_last_place and any(its.key == limit.key and not its.is_of_runs for its in of_groups):
            self._behind_a_group.add(task.name)
        return is_held

    def _rooms_around(self, task: Task) -> Iterator[_Room]:
        for loop, iteration in self.around(task.scope):
            if loop.is_a_started_group and (size := bounds.parallelism_of(self.step_of(loop), loop)):
                yield self._rooms.setdefault(iteration.name, _Room(size))

    def next_to_review(self, now: datetime) -> Task | Iteration | None:
        """Take the first thing, depth first, whose circumstances have changed since it was last taken."""
        while name := self._queue.take(now, has_room=self._has_room):
            if found := self.tasks.get(name) or self.iterations.get(name):
                return found
        return None

    def record(self, event: Event, time: datetime) -> tuple[Entry, Projection]:
        """Append an event. Returns it with its place, and what it changed."""
        before, entry = self.run, Entry(self.run.seq + 1, time, event)
        change = reducer.reduce(self.projection, entry)
        new = {name for name in change.tasks if name not in self.tasks}
        self.projection.merge(change)
        self._index_tasks(change.tasks.values(), new)
        for name in change.signals:
            self._review(self._listeners.pop(name, ()))
        for iteration in change.iterations.values():
            if iteration.status is not RunPhase.RUNNING:
                self._forget(iteration)
        if isinstance(event, IterationFailing | IterationInherited) and event.error:
            self._review_failing(event)
        elif _circumstances(before) != _circumstances(self.run):
            self._review_within("")
        return entry, change

    def _index_tasks(self, tasks: Iterable[Task], new: set[str]) -> None:
        for task in tasks:
            name, step, priority = task.name, self.step_of(task), self._priority(task)
            unfinished = self._unfinished.setdefault(task.scope, set())
            if name in new:
                self._members.setdefault(task.scope, []).append(name)
            (unfinished.discard if task.status in FINISHED else unfinished.add)(name)
            if (is_busy := task.status in _BUSY and step.worker is not None) != (name in self._busy):
                self._count(task, is_busy=is_busy)
            if task.signal and task.status is TaskStatus.WAITING:
                self._listeners.setdefault(task.signal, set()).add(name)
            elif task.signal in self._listeners:
                self._listeners[task.signal].discard(name)
            self._queue.add(name, priority)
            self._queue.set_timer(name, priority, task.due_at or self.must_start_by(task))
            if task.status in FINISHED and step.stage is Stage.UNDO:
                self._review(self._nearest_undos(task, lambda step: step.waits_for))
            elif task.status in FINISHED and not (task.status is TaskStatus.SUCCEEDED and self._is_taken_over(task)):
                # A success is taken over while all that follows it is still in the queue, so the walk is spared.
                self._review(other.name for other in self._past_those_taken_over(task, lambda step: step.dependants))
            if task.status in FINISHED and task.concurrency:
                self._review(self._behind_a_group)
                self._behind_a_group.clear()
            if task.scope and not unfinished:
                self._review_iteration(task.scope)

    def _count(self, task: Task, *, is_busy: bool) -> None:
        (self._busy.add if is_busy else self._busy.remove)(task.name)
        for room in self._rooms_around(task):
            (room.busy.add if is_busy else room.busy.remove)(task.name)
            if not is_busy:
                self._review(room.held)
                room.held.clear()

    def _forget(self, iteration: Iteration) -> None:
        del self.iterations[iteration.name]
        self._rooms.pop(iteration.name, None)
        self._unfinished.pop(iteration.name, None)
        for name in self._members.pop(iteration.name, ()):
            del self.tasks[name]

    def _review(self, names: Iterable[str]) -> None:
        for name in names:
            if task := self.tasks.get(name):
                self._queue.add(name, self._priority(task))

    def _review_iteration(self, name: str) -> None:
        self._queue.add(name, (_ORDINARY, *self._place(name), math.inf))

    def _review_within(self, prefix: str) -> None:
        self._review(name for name in self.tasks if name.startswith(prefix))

    def _review_failing(self, event: IterationEvent) -> None:
        progress, scope = self.tasks[event.task].progress, iteration_name(event.task, event.index)
        assert progress
        if members := self._members.get(scope, ()):
            self._review_iteration(scope)
        if progress.failed == progress.max_failures + 1 and not progress.is_group:
            self._review_within(f"{event.task}[")
        elif any(self.tasks[name].is_looping for name in members):
            self._review_within(task_name(scope, ""))
        else:
            self._review(members)

    def _priority(self, task: Task) -> Priority:
        place = (*self._place(task.scope), self.step_of(task).rank)
        if task.has_failed:
            return (_URGENT, *place)
        if not (task.is_looping and task.progress and task.progress.has_more) or task.progress.is_group:
            return (_ORDINARY, *place)
        is_limited = self.plan.parallelism or any(self._rooms_around(task))
        return (_ORDINARY, *place, math.inf) if is_limited else (_IDLE, task.progress.begun)

    def _place(self, scope: str) -> Priority:
        if not scope:
            return ()
        loop = self.tasks[(iteration := self.iterations[scope]).loop]
        index = -iteration.index if is_undo(loop.name) else iteration.index
        return *self._place(loop.scope), self.step_of(loop).rank, index


def _circumstances(run: Run) -> tuple[object, ...]:
    return run.ending, run.interrupted, run.is_deleted, run.is_paused

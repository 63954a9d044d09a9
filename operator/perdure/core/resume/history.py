"""What a chain of runs has done, task by task. Each task is taken from the latest run that made progress on it."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field

from perdure.core.model.names import enclosing, forward, is_undo, iteration_name, iterations_around, scope_of
from perdure.core.model.plan import Plan, Step
from perdure.core.model.records import Ending
from perdure.core.model.statuses import LetterStatus, RunPhase, TaskStatus


@dataclass(frozen=True, slots=True)
class PastLetter:
    id: str
    run: str
    """The run's name."""
    status: LetterStatus
    requeued_as: str | None


@dataclass(slots=True)
class PastChild:
    uid: str
    """The UID of the child, or of the latest run that resumes it."""
    phase: RunPhase | None
    """None once its journal has been removed."""
    had_a_signal: bool = False
    has_a_doubt: bool = False
    """Whether a task in it or below it is in doubt, even one whose failure was tolerated."""
    has_steps_left: bool = False
    has_undone_work: bool = False
    """Whether it has ended badly, and an undo has succeeded in it or in such a child of its own."""
    had_a_side_effect: bool = False
    """Looked up only where it matters, since it takes the child's whole history."""

    @property
    def is_resumable(self) -> bool:
        return self.phase in (RunPhase.FAILED, RunPhase.CANCELLED)


@dataclass(slots=True)
class PastTask:
    name: str
    status: TaskStatus
    """`CANCELLED` for all that the next run does anyway, such as a task whose retry was decided and never began."""
    run: str
    """The run in which the task reached this status."""
    has_begun: bool
    is_a_started_loop: bool = False
    error: str | None = None
    signal: str | None = None
    has_effects: bool = False
    """Whether any of its effects is recorded."""
    is_in_doubt: bool = False
    lost_file: str | None = None
    """The name of a file in its result that is no longer stored."""
    letter: PastLetter | None = None
    child: PastChild | None = None
    """Of a `workflow` step, or the tool that has left an agent in doubt."""
    tools: list[PastChild] = field(default_factory=list)
    """The child runs of all the tools that an agent has called."""

    @property
    def children(self) -> list[PastChild]:
        return self.tools or ([self.child] if self.child else [])

    @property
    def has_a_result(self) -> bool:
        """Whether a new run would take it over, or its child's."""
        is_left_to_its_child = self.child is not None and not self.child.is_resumable
        return self.status in (TaskStatus.SUCCEEDED, TaskStatus.SKIPPED) or is_left_to_its_child

    @property
    def is_unreached(self) -> bool:
        return self.status is TaskStatus.CANCELLED and not self.has_begun

    @property
    def is_discarded(self) -> bool:
        return self.letter is not None and self.letter.status is LetterStatus.DISCARDED

    @property
    def has_a_pending_letter(self) -> bool:
        return self.letter is not None and self.letter.status is LetterStatus.PENDING

    @property
    def has_done_work(self) -> bool:
        return self.status is TaskStatus.SUCCEEDED or self.is_a_started_loop or self.has_effects or bool(self.child)


@dataclass
class History:
    plan: Plan
    """The latest run's Plan."""
    tasks: dict[str, PastTask]
    heads: list[str]
    """The runs whose pending dead letters a resume takes: the latest, and any that it only finished `finally` for."""
    ending: Ending | None = None
    """How `steps` ended, unless they succeeded."""
    signals: set[str] = field(default_factory=set)
    failed_runs: set[str] = field(default_factory=set)
    """The runs whose `finally` was told of a failure or a cancellation."""
    tolerated: dict[str, RunPhase] = field(default_factory=dict)
    """The iterations that ended badly in a run whose steps succeeded. Looked up only if the Plan has undos."""
    undos: dict[str, PastTask] = field(init=False)
    """By the name of the task that each is for. They are not among `tasks`."""

    def __post_init__(self) -> None:
        undos = (task for task in self.tasks.values() if is_undo(task.name) and not self.step_of(task).loop)
        self.undos = {forward(task.name): task for task in undos}
        self.tasks = self._without_earlier_tries([task for task in self.tasks.values() if not is_undo(task.name)])
        self._members: dict[str, list[PastTask]] = defaultdict(list)
        self._indices: dict[str, set[int]] = defaultdict(set)
        for task in self.tasks.values():
            self._members[scope_of(task.name)].append(task)
            for loop, index in enclosing(task.name):
                self._indices[loop].add(index)
        # A group whose parameters could not be evaluated anew still has the tasks that it had before.
        for task in filter(None, map(self.tasks.get, self._indices)):
            task.is_a_started_loop |= bool(self.step_of(task).group) and not task.has_a_result

    def _without_earlier_tries(self, tasks: list[PastTask]) -> dict[str, PastTask]:
        """A group goes on in its last try. Those before it had no side effect, and nothing has read them."""
        last: dict[str, int] = {}
        for loop, index in (each for task in tasks for each in enclosing(task.name)):
            if self.plan.step_of(loop).group:
                last[loop] = max(index, last.get(loop, index))
        current = (task for task in tasks if all(last.get(loop, at) == at for loop, at in enclosing(task.name)))
        return {task.name: task for task in (current if last else tasks)}

    def step_of(self, task: PastTask) -> Step:
        return self.plan.step_of(task.name)

    def members(self, scope: str) -> list[PastTask]:
        return self._members.get(scope, [])

    def indices(self, loop: str) -> list[int]:
        return sorted(self._indices.get(loop, ()))

    def within(self, task: PastTask) -> Iterator[PastTask]:
        """The task and, for a loop, those of its iterations."""
        yield task
        for index in self.indices(task.name):
            for member in self.members(iteration_name(task.name, index)):
                yield from self.within(member)

    def is_in_a_tolerated_iteration(self, task: str) -> bool:
        return any(name in self.tolerated for name in iterations_around(task))

    def is_undone(self, task: PastTask) -> bool:
        return task.name in self.undos and self.undos[task.name].status is TaskStatus.SUCCEEDED

    def had_a_side_effect(self, task: PastTask) -> bool:
        """Whether it has, or may have, changed the outside world by more than a message or a question to a model."""
        if self.is_undone(task):
            return False
        if any(child.had_a_side_effect for child in task.children):
            return True
        if not ((worker := self.step_of(task).worker) and worker.may_compensate):
            return False
        return task.has_effects or task.is_in_doubt or (worker.side_effects and task.status is TaskStatus.SUCCEEDED)

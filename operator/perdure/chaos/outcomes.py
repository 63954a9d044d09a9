"""What has come of a run and its children, as expectations see it. Values are read when asked for."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass

from perdure.core.model import events as e
from perdure.core.model.harness import NOT_MOCKED, is_named_by, within
from perdure.core.model.names import UNDO, enclosing, is_undo, step_path
from perdure.core.model.plan import Step
from perdure.core.model.projection import Task
from perdure.core.model.records import Payload
from perdure.core.model.statuses import RunPhase, Stage, TaskStatus
from perdure.core.views import RunView
from perdure.primitives.values import Json
from perdure.store import journal, projections, runs
from perdure.store.chaos import verdicts
from perdure.store.database import Database
from perdure.store.dispatch import child_requests


@dataclass(frozen=True, slots=True)
class TaskOutcome:
    name: str
    """That of a child's task begins with its parent's."""
    run: str
    task: Task
    step: Step
    effects: int
    """How many it has begun."""
    checkpoints: int
    is_in_doubt: bool
    child: "Outcome | None"

    @property
    def was_mocked(self) -> bool:
        return self.task.attempt > 0 and self.task.worker is None and self.step.worker is not None

    @property
    def was_refused(self) -> bool:
        return self.task.error == NOT_MOCKED

    @property
    def has_done_work(self) -> bool:
        """Whether it may have changed something that could be taken back, which a mail or a model's answer cannot."""
        if (worker := self.step.worker) is None:
            return self.child is not None and any(each.has_done_work for each in self.child.own)
        is_whole = self.task.status is TaskStatus.SUCCEEDED or self.is_in_doubt
        is_expected_to = worker.side_effects or (self.was_mocked and worker.calls_an_effect)
        return worker.may_compensate and ((is_whole and is_expected_to) or (worker.runs_user_code and self.effects > 0))


@dataclass(frozen=True, slots=True)
class Outcome:
    db: Database
    run: RunView
    created: e.RunCreated
    skipped: float
    own: list[TaskOutcome]
    every: list[TaskOutcome]
    """With the tasks of its children."""

    def named(self, name: str) -> list[TaskOutcome]:
        """By the name of a task, or of a step for all its tasks."""
        return [each for each in self.every if each.name == name or is_named_by(name, step_path(each.name))]

    async def output(self) -> Json:
        return await runs.output(self.db, self.run)

    async def payload_of(self, found: TaskOutcome) -> Payload:
        seq, run = found.task.payload_seq, found.task.source or found.run
        return (seq and (await journal.event_at(self.db, run, seq, e.TaskScheduled)).payload) or Payload()

    async def output_of(self, found: TaskOutcome) -> Json:
        task, run = found.task, found.task.source or found.run
        if task.output_seq is None:
            return None
        if task.is_a_started_loop:
            return (await journal.loop_output(self.db, run, task.name) or [None])[0]
        return (await journal.event_at(self.db, run, task.output_seq, e.HasOutput)).output

    def standing(self) -> Iterator[tuple[TaskOutcome, str]]:
        """The tasks whose work a run that has ended badly has not taken back, each with a sentence that says so."""
        tasks = {each.task.name: each for each in self.own}

        def is_undone(name: str) -> bool:
            undo = tasks.get(name + UNDO)
            return bool(undo and not undo.step.loop and undo.task.status in (TaskStatus.SUCCEEDED, TaskStatus.SKIPPED))

        if self.run.phase is RunPhase.SUCCEEDED:
            return
        for name, each in tasks.items():
            if each.step.stage is not Stage.STEPS or any(map(is_undone, (name, *dict(enclosing(name))))):
                continue
            if each.child and each.child.run.phase is not RunPhase.SUCCEEDED:
                yield from each.child.standing()
            elif each.has_done_work:
                verb = "may stand" if each.is_in_doubt else "stands"
                yield each, f"the side effect of {each.name} {verb}{self._why_not_undone(each)}"

    def _why_not_undone(self, found: TaskOutcome) -> str:
        if not self.created.plan.may_undo(found.task.name):
            return ", since it has no undo"
        dead = (each for each in self.own if each.task.status is TaskStatus.DEAD and not each.step.loop)
        if undo := next((each for each in dead if is_undo(each.task.name)), None):
            return f", since {undo.name} failed: {undo.task.error}"
        return "" if found.task.status is TaskStatus.SUCCEEDED else ", since its undo lacks evenIfFailed"


async def read(db: Database, uid: str, scope: str = "") -> Outcome:
    created = await journal.event_at(db, uid, 1, e.RunCreated)
    async with db.snapshot() as snapshot:
        state = await projections.load_whole(snapshot, uid)
    children = [
        (request.task, await read(db, request.child or "", within(scope, request.task)))
        for request in await child_requests.of_run(db, uid)
    ]
    effects, child_of = Counter(task for task, _ in state.effects), dict(children)
    checkpoints, in_doubt = await verdicts.checkpoints(db, uid), await verdicts.in_doubt(db, uid)
    own = [
        TaskOutcome(
            name=within(scope, name),
            run=uid,
            task=task,
            step=created.plan.step_of(name),
            effects=effects[name],
            checkpoints=checkpoints.get(name, 0),
            is_in_doubt=name in in_doubt,
            child=child_of.get(name),
        )
        for name, task in state.tasks.items()
    ]
    below = (each for _, child in children for each in child.every)
    return Outcome(db, await runs.summary(db, uid), created, state.run.skipped, own, [*own, *below])

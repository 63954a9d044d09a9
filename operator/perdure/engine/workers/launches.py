"""The worker that a ready task is launched into: what a launcher is asked for, and what it reports back.

Each report is safe to repeat, or to come late.
"""

from collections.abc import Callable

from perdure.core.decisions import attempts
from perdure.core.decisions.attempts import Loss
from perdure.core.decisions.queries import Decision
from perdure.core.model.names import TWIN
from perdure.core.model.projection import Task
from perdure.core.model.records import Failure, Payload
from perdure.core.model.statuses import TaskStatus, WorkerStatus
from perdure.engine.commit.committer import Committer
from perdure.engine.commit.unit_of_work import UnitOfWork
from perdure.engine.ports import Launch
from perdure.store.database import Database
from perdure.store.dispatch import launches, workers
from perdure.store.dispatch.launches import WantedLaunch


async def describe_launch(uow: UnitOfWork, task: Task, name: str) -> Launch:
    state, worker = uow.state, uow.state.worker_of(task)
    workspace = state.plan.workspace if worker.runs_user_code else None
    first_run = [uow.run.uid, *state.lineage.of_workspace()][-1]
    # A repair may have changed the image, and so the user, since the earlier runs left their files.
    is_repaired = first_run != uow.run.uid and state.context.resumes and state.context.resumes.reevaluates
    is_ready = task.status is not TaskStatus.PENDING
    return Launch(
        name,
        uow.run,
        task,
        worker,
        await uow.payload(task) if is_ready else Payload(image=state.step_of(task).templates.get("image")),
        workspace,
        first_run,
        shares_a_group=bool(workspace and (is_repaired or state.plan.has_several_images())),
        labels=state.context.labels,
        needs_its_entrypoint=state.step_of(task).runs_the_entrypoint,
        is_ready=is_ready,
        retention=state.plan.retention,
    )


class Launches:
    def __init__(self, db: Database, driver: str, committer: Committer, on_expired: Callable[[], None]) -> None:
        self._db = db
        self._driver = driver
        self._committer = committer
        self._on_expired = on_expired

    async def wanted(self, namespace: str, name: str) -> WantedLaunch | None:
        return await launches.by_name(self._db, self._driver, namespace, name)

    async def vanished(self, namespace: str, name: str, reason: str) -> None:
        """The worker may still be running, so this matters only if it has not claimed its task."""
        if wanted := await self.wanted(namespace, name):
            await self.replace(wanted, reason)

    async def ended(self, namespace: str, name: str, reason: str) -> None:
        """The worker's process is known to have ended, so there is no need to wait for its lease to run out."""
        await self.vanished(namespace, name, reason)
        # After the above, so that a claim which was still on its way is caught by one or the other.
        worker = await workers.latest_named(self._db, namespace, name)
        if worker and await workers.end(self._db, worker.id, WorkerStatus.LOST, reason):
            self._on_expired()

    async def replace(self, wanted: WantedLaunch, reason: str, *, backs_off: bool = False) -> None:
        """Give up on a worker that has not claimed its task. That spends a loss, unless it had started ahead."""

        def lose(uow: UnitOfWork, task: Task) -> Decision:
            if task.status is TaskStatus.READY:
                yield from attempts.on_loss(uow.state, task, Loss(reason, wanted.worker, backs_off=backs_off))

        await self._while_current(wanted, lose)

    async def fail(self, wanted: WantedLaunch, failure: Failure) -> None:
        """Fail the task for a cause that its worker could not report."""

        def fail(uow: UnitOfWork, task: Task) -> Decision:
            if failure.reason != "CannotStart" or task.status is TaskStatus.READY:
                yield from attempts.on_death(uow.state, task, failure, uow.commit.now)

        await self._while_current(wanted, fail)

    async def _while_current(self, wanted: WantedLaunch, decide: Callable[[UnitOfWork, Task], Decision]) -> None:
        async def if_current(uow: UnitOfWork) -> None:
            task = uow.launched(wanted.task, wanted.name)
            # Of two workers for one launch, the fate of the one that holds the task counts, or else that of the first.
            if task and (task.worker or wanted.name).endswith(TWIN) == wanted.is_twin:
                await self._committer.carry_out(uow, decide(uow, task))

        if wanted.is_ahead and wanted.is_unclaimed:
            # Whatever went wrong may be the fault of the early start. So the task gets the worker it would have had.
            await launches.postpone(self._db, wanted)
        else:
            await self._committer.apply(wanted.run, if_current)

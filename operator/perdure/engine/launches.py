"""What a launcher tells the engine about the workers it created. Each report is safe to repeat, or to come late."""

from collections.abc import Callable

from perdure.core import attempts
from perdure.core.attempts import Loss
from perdure.core.events import Event
from perdure.core.names import TWIN
from perdure.core.records import Failure
from perdure.core.state import Task
from perdure.core.statuses import TaskStatus, WorkerStatus
from perdure.engine.draft import Draft
from perdure.engine.transitions import Transitions
from perdure.store import launches, workers
from perdure.store.database import Database
from perdure.store.launches import Wanted


class Launches:
    def __init__(self, db: Database, driver: str, transitions: Transitions, on_condemned: Callable[[], None]) -> None:
        self._db = db
        self._driver = driver
        self._transitions = transitions
        self._on_condemned = on_condemned

    async def wanted(self, namespace: str, name: str) -> Wanted | None:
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
            self._on_condemned()

    async def replace(self, wanted: Wanted, reason: str) -> None:
        """Give up on a worker that has not claimed its task. That spends a loss."""

        def lose(draft: Draft, task: Task) -> list[Event]:
            if task.status is not TaskStatus.READY:
                return []
            return attempts.on_loss(draft.course, task, Loss(reason, wanted.name))

        await self._while_current(wanted, lose)

    async def fail(self, wanted: Wanted, failure: Failure) -> None:
        """Fail the task for a cause that its worker could not report."""

        def fail(draft: Draft, task: Task) -> list[Event]:
            if failure.reason == "CannotStart" and task.status is not TaskStatus.READY:
                return []
            return attempts.on_death(draft.course, task, failure)

        await self._while_current(wanted, fail)

    async def _while_current(self, wanted: Wanted, decide: Callable[[Draft, Task], list[Event]]) -> None:
        async def if_current(draft: Draft) -> None:
            task = draft.launched(wanted.task, wanted.name)
            # Of two workers for one launch, the fate of the one that holds the task counts, or else that of the first.
            if task and (task.worker or wanted.name).endswith(TWIN) == wanted.is_twin:
                draft.add(decide(draft, task))

        await self._transitions.apply(wanted.run, if_current)

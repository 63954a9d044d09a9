"""Launches a worker for each ready task, within the caps. With room to spare, it starts those of upcoming tasks too."""

import functools
from datetime import timedelta
from typing import Final

from perdure.core.decisions import mocks
from perdure.core.model.records import Failure
from perdure.core.model.statuses import TaskStatus
from perdure.engine.commit.unit_of_work import UnitOfWork
from perdure.engine.controller import Controller, Work
from perdure.engine.engine import Engine
from perdure.engine.errors import CannotStartError, NotYetError
from perdure.engine.ports import Launch, Launcher
from perdure.engine.workers.launches import describe_launch
from perdure.store.changes import Commit
from perdure.store.dispatch import launches
from perdure.store.dispatch.launches import Caps, WantedLaunch

_LAUNCHES_PER_POLL: Final = 16
_PAUSE_SECONDS: Final = 2.0


class Dispatcher(Controller):
    def __init__(self, engine: Engine, launcher: Launcher, caps: Caps, *, starts_ahead: bool = False) -> None:
        super().__init__("dispatcher", engine.metrics)
        self._engine = engine
        self._launcher = launcher
        self._caps = caps
        self._starts_ahead = starts_ahead
        engine.committer.listeners.append(self._on_commit)

    async def poll(self) -> Work:
        db, driver, limit = self._engine.db, self._engine.driver, self.fetch_limit(_LAUNCHES_PER_POLL)
        # Launches under way are not marked yet, so they come up again at the head of the list and use up its room.
        found = await launches.next_to_create(db, driver, self._caps, limit)
        if self._starts_ahead:
            age = timedelta() if any(wanted.needs_room for wanted in found) else launches.LONGEST_WAIT_AHEAD
            await launches.dismiss_ahead(db, driver, age=age)
            found = found or await launches.next_to_start_ahead(db, driver, self._caps, limit)
        return Work({wanted.name: functools.partial(self._create, wanted) for wanted in found})

    def _on_commit(self, commit: Commit) -> None:
        if commit.upcoming or any(not (task.holds_a_lease or task.pool) for task in commit.change.tasks.values()):
            self.wake()

    async def _create(self, wanted: WantedLaunch) -> None:
        async def describe(uow: UnitOfWork) -> Launch | None:
            task = uow.launched(wanted.task, wanted.name) if wanted.is_ready else uow.state.tasks.get(wanted.task)
            expected = TaskStatus.READY if wanted.is_ready else TaskStatus.PENDING
            if task is None or task.status is not expected or mocks.needs_no_worker(uow.state, task):
                return None
            return await describe_launch(uow, task, wanted.worker)

        engine = self._engine
        try:
            if launch := await engine.committer.apply(wanted.run, describe):
                await self._launcher.launch(launch)
            if launch or wanted.is_ready:
                await launches.mark_created(engine.db, wanted)
            else:
                await launches.postpone(engine.db, wanted)
        except NotYetError as error:
            why = str(error) if wanted.is_ready else None
            await launches.postpone(engine.db, wanted, waiting_for=why, pause=_PAUSE_SECONDS)
        except CannotStartError as error:
            await engine.launches.fail(wanted, Failure(reason="CannotStart", message=str(error)))

"""Writes each condemned lease into its run's journal, which requeues or parks the task."""

import functools

from perdure.core import attempts
from perdure.core.attempts import Loss
from perdure.engine.draft import Draft
from perdure.engine.engine import Engine
from perdure.engine.loops import MOST_JOBS, Loop, Work
from perdure.store import leases
from perdure.store.leases import Condemned


class Reaper(Loop):
    def __init__(self, engine: Engine) -> None:
        super().__init__("reaper", engine.metrics)
        self._engine = engine
        engine.condemnation_listeners.append(self.wake)

    async def look(self) -> Work:
        condemned = await leases.condemned(self._engine.db, self._engine.driver, self.and_the_failing(2 * MOST_JOBS))
        return Work({lease: functools.partial(self._reap, lease) for lease in condemned})

    async def _reap(self, lease: Condemned) -> None:
        async def decide(draft: Draft) -> None:
            # The worker's report may have come in since the verdict, and then it stands.
            if task := draft.leased(lease.task, lease.attempt):
                loss = Loss(lease.reason, lease.lost_worker, lease.last_heartbeat)
                draft.add(attempts.on_loss(draft.course, task, loss))

        await self._engine.transitions.apply(lease.run, decide)

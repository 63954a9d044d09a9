"""What a long step stores to go on from in its next attempt, also in a resumed run."""

import hashlib

from perdure.core.model.events import CheckpointSaved
from perdure.core.model.projection import Task
from perdure.engine import protocol
from perdure.engine.commit.unit_of_work import UnitOfWork
from perdure.engine.workers.attempts import Attempts, require_started, why_unstorable
from perdure.primitives import values
from perdure.primitives.values import BadValueError
from perdure.store import journal
from perdure.store.database import Database


class Checkpoints:
    def __init__(self, db: Database, attempts: Attempts) -> None:
        self._db = db
        self._attempts = attempts

    async def save(self, token: str, new: protocol.NewCheckpoint) -> None:
        async def decide(uow: UnitOfWork, task: Task) -> None:
            require_started(task)
            last = await journal.last_checkpoint(self._db, [uow.run.uid], task.name)
            if last is None or (last.attempt or 0, last.number) < (task.attempt, new.number):
                fingerprint = await _fingerprint(uow, task)
                uow.add([CheckpointSaved(task=task.name, attempt=task.attempt, fingerprint=fingerprint, **dict(new))])

        if problem := why_unstorable(new.value):
            raise BadValueError(f"the checkpoint {problem}")
        await self._attempts.fenced(token, decide)

    async def last(self, token: str) -> protocol.Checkpoint:
        async def decide(uow: UnitOfWork, task: Task) -> protocol.Checkpoint:
            runs = [uow.run.uid, *uow.state.lineage.of_task(task.name)]
            last = await journal.last_checkpoint(self._db, runs, task.name)
            holds = last and last.fingerprint == await _fingerprint(uow, task)
            return protocol.Checkpoint(value=last.value if last and holds else None)

        return await self._attempts.fenced(token, decide)


async def _fingerprint(uow: UnitOfWork, task: Task) -> str:
    """It leaves out resources and limits, so that a step which is resumed with more room goes on where it was."""
    worker = uow.state.worker_of(task)
    payload = (await uow.payload(task)).model_dump(mode="json", include={"input", "env", "image", "action", "load"})
    described = [worker.action, worker.references, worker.pod.get("envFrom"), worker.pool, payload]
    return hashlib.sha256(values.dumps(described).encode()).hexdigest()[:16]

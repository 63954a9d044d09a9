"""Hands out the slots of `concurrency` limits. A slot is taken first, and only then does the journal let its run in."""

import functools

from perdure.core.decisions import concurrency
from perdure.core.decisions.concurrency import Admission, Cancel
from perdure.core.model.events import RunAdmitted, TaskAdmitted
from perdure.core.model.statuses import ENDED
from perdure.engine.commit.unit_of_work import UnitOfWork
from perdure.engine.controller import Controller, Work
from perdure.engine.engine import Engine
from perdure.store.changes import Commit
from perdure.store.dispatch import tickets


class ConcurrencyController(Controller):
    pause = 0.005

    def __init__(self, engine: Engine) -> None:
        super().__init__("concurrency", engine.metrics)
        self._engine = engine
        engine.committer.listeners.append(self._on_commit)

    async def poll(self) -> Work:
        queues = await tickets.contested(self._engine.db, self._engine.driver)
        admissions = {queue[0].id: list(concurrency.admit(queue)) for queue in queues}
        return Work({key: functools.partial(self._carry_out, each) for key, each in admissions.items() if each})

    def _on_commit(self, commit: Commit) -> None:
        if commit.moves_tickets:
            self.wake()

    async def _carry_out(self, admissions: list[Admission]) -> None:
        engine = self._engine
        for admission in admissions:
            ticket = admission.ticket
            if isinstance(admission, Cancel):
                await engine.runs.cancel(ticket.run, admission.reason)
            elif ticket.slot is not None or await tickets.take(engine.db, ticket, admission.slot):
                await engine.committer.apply(ticket.run, functools.partial(_admit, ticket))
            else:  # Another has ruled meanwhile, so the rest is out of date.
                return


async def _admit(ticket: concurrency.Ticket, uow: UnitOfWork) -> None:
    task = uow.state.tasks.get(ticket.task)
    if not ticket.task and uow.run.is_held and uow.run.phase not in ENDED:
        uow.add([RunAdmitted()])
    elif task and task.lacks_a_slot and task.wants_its_slot and task.launch == ticket.launch:
        uow.add([TaskAdmitted(task=task.name)])

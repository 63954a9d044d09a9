"""Commands on a whole run."""

from perdure.core import reducer, scheduling
from perdure.core.events import Entry, RunCreated
from perdure.core.state import Run
from perdure.engine.metrics import Metrics
from perdure.engine.ports import Tenant
from perdure.engine.transitions import Draft, Transitions
from perdure.spec import params
from perdure.spec.resources import WorkflowSpec
from perdure.spec.values import Json
from perdure.store import journal, leases, runs
from perdure.store.database import Database


class Runs:
    def __init__(self, db: Database, driver: str, transitions: Transitions, metrics: Metrics) -> None:
        self._db = db
        self._driver = driver
        self._transitions = transitions
        self._metrics = metrics

    async def accept(
        self,
        uid: str,
        tenant: Tenant,
        name: str,
        *,
        workflow: str | None,
        definition: WorkflowSpec,
        arguments: dict[str, Json],
        origin: Json = None,
    ) -> None:
        """Begin the run's journal, unless it has one. Nothing executes until the first `advance`."""
        created = RunCreated(
            uid=uid,
            namespace=tenant.name,
            name=name,
            workflow=workflow,
            params=params.bind(definition.params, arguments),
            definition=definition.written(),
            tasks=[step.name for step in definition.steps],
        )
        entry = Entry(1, await runs.now(self._db), created)
        state = reducer.begin(entry)
        if await journal.create(self._db, entry, state, namespace_uid=tenant.uid, driver=self._driver, origin=origin):
            self._metrics.count(state, [entry])

    async def advance(self, uid: str) -> None:
        """Let the run do whatever is due."""

        async def nothing(_: Draft) -> None:
            pass

        await self._transitions.apply(uid, nothing)

    async def cancel(self, uid: str) -> Run:
        """Ask the run to stop. Returns it as it was when asked."""

        async def decide(draft: Draft) -> Run:
            before = draft.run
            draft.add(scheduling.on_cancel(draft.course, "cancelled on request"))
            return before

        return await self._transitions.apply(uid, decide)

    async def abandon(self, uid: str) -> None:
        """Seal a run whose Run object is gone."""

        async def decide(draft: Draft) -> None:
            draft.add(scheduling.on_delete(draft.course))

        await self._transitions.apply(uid, decide)

    async def take_over(self, uid: str) -> None:
        """Become the driver of a run whose last driver is known to have ended, along with all its workers."""
        await runs.set_driver(self._db, uid, self._driver)
        await leases.condemn_all_of_run(self._db, uid, "the command that ran it ended")
        await self.advance(uid)

    async def set_aside(self, uid: str) -> None:
        """Never move this run again, because its journal cannot be trusted."""
        await runs.set_driver(self._db, uid, None)

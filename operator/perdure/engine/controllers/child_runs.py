"""Creates the child runs that parents request, cancels those that are no longer wanted, and reports how each ended.

`engine/runs/children.py` works out what to create, and a `RunFactory` creates it. In a cluster that is
`ClusterCatalog.create_child`, in `kube/catalog.py`.
"""

import functools
from typing import Final

from perdure.core.decisions.children import ChildOutcome, on_end
from perdure.core.model.events import ChildDismissed, ChildRequested, IterationTimedOut, ToolEnded
from perdure.core.model.statuses import TaskStatus
from perdure.engine.commit.unit_of_work import UnitOfWork
from perdure.engine.controller import MAX_JOBS, Controller, Work
from perdure.engine.engine import Engine
from perdure.engine.errors import CannotStartError, ConflictError, NotFoundError, NotYetError
from perdure.engine.ports import NewRun, RunFactory, Tenant, WorkflowSource
from perdure.engine.runs.children import child_outcome, new_child_run
from perdure.primitives.problems import InvalidError
from perdure.store.changes import Commit
from perdure.store.dispatch import child_requests
from perdure.store.dispatch.child_requests import DueChildRequest

_DISMISSED: Final = "it is no longer wanted"
_POSTPONE_SECONDS: Final = 5


class ChildRunController(Controller):
    pause = 0.005

    def __init__(self, engine: Engine, workflows: WorkflowSource, factory: RunFactory) -> None:
        super().__init__("child-runs", engine.metrics)
        self._engine = engine
        self._workflows = workflows
        self._factory = factory
        engine.committer.listeners.append(self._on_commit)

    async def poll(self) -> Work:
        due = await child_requests.due(self._engine.db, self._engine.driver, self.fetch_limit(2 * MAX_JOBS))
        return Work({(request.run, request.name): functools.partial(self._reconcile, request) for request in due})

    def _on_commit(self, commit: Commit) -> None:
        run, kinds = commit.change.run, {type(entry.event) for entry in commit.entries}
        if (
            (run.parent and run.finished_at)
            or run.interrupted
            or kinds & {ChildRequested, ChildDismissed, IterationTimedOut}
        ):
            self.wake()

    async def _reconcile(self, request: DueChildRequest) -> None:
        engine = self._engine
        if outcome := await child_outcome(engine.db, request):
            await self._settle(request, outcome)
        elif request.child is None:
            await (
                child_requests.answer(engine.db, request, refusal=_DISMISSED)
                if request.is_unwanted
                else self._create(request)
            )
        elif request.is_ours:
            await engine.runs.cancel(request.child, "with its parent", lets_workers_finish=not request.is_urgent)
        else:
            await self._settle(request, ChildOutcome(error=_DISMISSED, is_cancelled=True))

    async def _create(self, request: DueChildRequest) -> None:
        db, tenant = self._engine.db, Tenant(request.namespace, request.namespace_uid)
        try:
            new_run = await new_child_run(db, request, self._workflows)
            if isinstance(new_run, NewRun):
                await self._factory.create_child(tenant, request.name, new_run)
            else:
                await child_requests.answer(db, request, child=new_run.uid)
        except NotYetError as error:
            await child_requests.postpone(db, request, str(error), _POSTPONE_SECONDS)
        except (CannotStartError, ConflictError, InvalidError, NotFoundError) as error:
            await child_requests.answer(db, request, refusal=f"its child cannot start: {error}")

    async def _settle(self, request: DueChildRequest, outcome: ChildOutcome) -> None:
        async def decide(uow: UnitOfWork) -> None:
            if request.name in uow.run.tool_runs and not uow.run.finished_at:
                uow.add([ToolEnded(name=request.name)])
            task = uow.state.tasks.get(request.task)
            if task and (task.status, task.child) == (TaskStatus.WAITING, request.name):
                uow.add(on_end(uow.state, task, outcome))

        await self._engine.committer.apply(request.run, decide)
        await child_requests.settle(self._engine.db, request)

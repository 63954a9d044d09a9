"""How a worker comes by a lease: on the task that it was launched for, or on the next in its pool's queue."""

import functools
import secrets
from typing import Final

from cachetools import LRUCache

from perdure.core.decisions import attempts, bounds, mocks
from perdure.core.model.events import TaskLeased
from perdure.core.model.names import span_id, trace_id
from perdure.core.model.projection import Task
from perdure.core.model.statuses import TaskStatus, WorkerStatus
from perdure.engine.commit.committer import Committer
from perdure.engine.commit.unit_of_work import UnitOfWork
from perdure.engine.protocol import Assignment
from perdure.engine.workers.pool_queues import PoolQueues
from perdure.engine.workers.registry import WorkerRegistry
from perdure.store.database import Database
from perdure.store.dispatch import launches, leases
from perdure.store.dispatch.leases import Grant, Lease
from perdure.store.dispatch.pools import Queue
from perdure.store.dispatch.workers import Worker

_REMEMBERED_WORKERS: Final = 4096


class Claims:
    def __init__(
        self, db: Database, driver: str, committer: Committer, workers: WorkerRegistry, queues: PoolQueues
    ) -> None:
        self.passes_traceparent = False
        self._db = db
        self._driver = driver
        self._committer = committer
        self._workers = workers
        self._queues = queues
        self._of_pools: LRUCache[str, Worker] = LRUCache(_REMEMBERED_WORKERS)

    async def claim(self, key: str, request: str) -> list[Assignment]:
        """At most one lease. The reply may be lost, so the same request gets the same answer."""
        worker = await self._workers.identify(key)
        if worker.pool is None:
            return await self._of_its_launch(worker, request)
        self._of_pools[worker.id] = worker
        if lease := await leases.by_request(self._db, worker.id, request):
            return await self._committer.apply(lease.run, lambda uow: self._assign(uow, lease))
        return [] if worker.status is WorkerStatus.STOPPED else await self._of_its_pool(worker, request)

    async def grant_next(self, uow: UnitOfWork, worker_id: str, request: str) -> list[Assignment]:
        """Give a pool worker a task that its report has made ready, in the report's own commit."""
        if worker := self._of_pools.get(worker_id):
            await self._committer.add_consequences(uow)
            for task in uow.commit.change.tasks.values():
                if task.awaits_its_pool and task.pool == worker.pool:
                    return await self._grant(uow, task, worker, request)
        return []

    async def after_a_report(self, worker_id: str, request: str) -> list[Assignment]:
        """The report was no repeat, so neither is the request that came with it."""
        return await self._of_its_pool(worker, request) if (worker := self._of_pools.get(worker_id)) else []

    async def _of_its_launch(self, worker: Worker, request: str) -> list[Assignment]:
        if (wanted := await launches.of_worker(self._db, self._driver, worker)) is None:
            return []

        async def decide(uow: UnitOfWork) -> list[Assignment]:
            task = uow.launched(wanted.task, wanted.name)
            # A worker that has started ahead may be given up at any moment until its launch is ready.
            if task and task.status is TaskStatus.READY and wanted.is_ready:
                return await self._grant(uow, task, worker, request)
            lease = await leases.by_request(self._db, worker.id, request)
            return await self._assign(uow, lease) if lease else []

        return await self._committer.apply(wanted.run, decide)

    async def _of_its_pool(self, worker: Worker, request: str) -> list[Assignment]:
        async def decide(name: str, uow: UnitOfWork) -> list[Assignment]:
            task = uow.state.tasks.get(name)
            return await self._grant(uow, task, worker, request) if task and task.awaits_its_pool else []

        queue = Queue(worker.namespace_uid, worker.pool or "")
        while queued := await self._queues.next(queue):
            with self._queues.taking(queued):
                if granted := await self._committer.apply(queued.run, functools.partial(decide, queued.task)):
                    return granted
            self._queues.distrust(queue)
        return []

    async def _grant(self, uow: UnitOfWork, task: Task, worker: Worker, request: str) -> list[Assignment]:
        # A run with many ready tasks takes several commits to withdraw them all.
        if uow.run.is_paused or uow.state.is_winding_down(task) or mocks.needs_no_worker(uow.state, task):
            return []
        grant = Grant(secrets.token_urlsafe(24), task.name, task.attempt + 1, worker.id, request)
        uow.add([TaskLeased(task=task.name, attempt=grant.attempt, worker=worker.name)])
        uow.commit.grants.append(grant)
        # An attempt that is too late makes a `start` call, which fails its task.
        if (
            task.pool
            and uow.state.worker_of(task).starts_with_claim
            and not bounds.is_out_of_time(task, uow.commit.now)
        ):
            uow.add(attempts.starting(uow.run, task.name, grant.attempt))
        return await self._assign(uow, grant)

    async def _assign(self, uow: UnitOfWork, lease: Grant | Lease) -> list[Assignment]:
        if (task := uow.leased(lease.task, lease.attempt)) is None:
            return []
        run, worker, payload = uow.run, uow.state.worker_of(task), await uow.payload(task)
        first_run = [run.uid, *uow.state.lineage.of_task(task.name)][-1]
        env = payload.env
        if self.passes_traceparent:
            env = {"TRACEPARENT": f"00-{trace_id(run.uid)}-{span_id(run.uid, task.name, task.attempt)}-01"} | env
        assignment = Assignment(
            token=lease.token,
            run=run.name,
            task=task.name,
            attempt=task.attempt,
            idempotency_seed=f"{first_run}/{task.name}",
            is_resumed=first_run != run.uid,
            retry_key=f"{run.uid}/{task.failures}",
            kind=uow.state.step_of(task).kind,
            action=worker.action | payload.action,
            side_effects=worker.side_effects,
            input=payload.input,
            env=env,
            load=payload.load,
            save=payload.save,
            optional_saves=uow.state.step_of(task).optional_saves,
            secret_env=[name for name, reference in worker.references.items() if "secretKeyRef" in reference],
            timeout=bounds.timeout_of(uow.state.step_of(task), task, uow.commit.now),
            grace_period=worker.grace_period,
            is_started=task.status is TaskStatus.RUNNING,
            has_chaos=run.scenario is not None,
        )
        return [assignment]

"""Lists everything now and then and compares it with Postgres, so that nothing depends on the watches."""

import asyncio
import contextlib
import time
from collections import Counter
from collections.abc import Sequence

import structlog

from perdure.engine.controller import Controller, Work
from perdure.engine.engine import Engine
from perdure.engine.errors import NotFoundError
from perdure.kube import identities, statuses
from perdure.kube.client import (
    CLUSTER_WORKFLOWS,
    NAMESPACES,
    PODS,
    POOLS,
    RUNS,
    SCENARIOS,
    WORKFLOWS,
    ApiError,
    Client,
    stub,
)
from perdure.kube.reconcilers.run_status import is_without_journal
from perdure.kube.reconcilers.runs import RunReconciler
from perdure.kube.reconcilers.watches import Watch
from perdure.kube.reconcilers.work_queues import WorkQueues
from perdure.kube.reconcilers.workflows import key_of
from perdure.store import dead_letters, runs
from perdure.store.dispatch import pools
from perdure.store.files import holds
from perdure.store.runs import RunRef

_log = structlog.get_logger("perdure")


class Resync(Controller):
    interval = 15.0

    def __init__(
        self, cluster: Client, engine: Engine, runs: RunReconciler, queues: WorkQueues, watches: Sequence[Watch]
    ) -> None:
        super().__init__("resync", engine.metrics)
        self.has_synced = asyncio.Event()
        """From here on, every run whose journal has lost events is set aside."""
        self.without_journal: Counter[str] = Counter()
        """How many Runs have stalled for that in each namespace."""
        self.invalid: list[tuple[str, str]] = []
        """The namespace and name of each Workflow that starts no runs."""
        self.gone: set[str] = set()
        """The UIDs of namespaces that have pending dead letters, and are deleted or no longer served."""
        self._cluster = cluster
        self._engine = engine
        self._runs = runs
        self._queues = queues
        self._watches = watches
        self._synced_at = 0.0

    async def run(self) -> None:
        self._synced_at = time.monotonic()
        await super().run()

    def keeps_failing(self) -> bool:
        return self.has_failed and time.monotonic() - self._synced_at > 4 * self.interval

    async def poll(self) -> Work:
        unfinished = await runs.unfinished(self._engine.db, self._engine.driver)
        without_journal: Counter[str] = Counter()
        invalid = []
        self._queues.awaiting.clear()
        definitions = set()
        async for body in self._watches[0].items(CLUSTER_WORKFLOWS):
            self._queues.handlers[CLUSTER_WORKFLOWS].call(body, False)
            definitions.add(key_of(body))
        for watch in self._watches:
            try:
                here = {run.uid: run for run in unfinished if watch.namespace in (None, run.namespace)}
                without_journal += await self._compare_runs(watch, here)
                async for body in watch.items(WORKFLOWS):
                    self._queues.handlers[WORKFLOWS].call(body, False)
                    definitions.add(key_of(body))
                    if statuses.problem_of(body):
                        invalid.append(key_of(body))
                for resource in (SCENARIOS, POOLS, PODS):
                    async for body in watch.items(resource):
                        self._queues.handlers[resource].call(body, False)
                for namespace, name in await pools.every(self._engine.db):
                    if watch.namespace in (None, namespace):
                        self._queues.put_pool(namespace, name)
            except ApiError as error:
                # A namespace that was deleted takes our Role with it, and must not stop the others.
                if not (watch.namespace and error.status == 403):
                    raise
                _log.warning("a listed namespace is out of reach", namespace=watch.namespace, error=str(error))
        self._queues.on_all_definitions(definitions)
        self.without_journal, self.invalid, self._synced_at = without_journal, invalid, time.monotonic()
        self.has_synced.set()
        with_files = await holds.namespaces_in_postgres(self._engine.db)
        known = await dead_letters.namespaces(self._engine.db) | with_files
        self.gone = {uid for uid, name in known.items() if await self._uid_of(name) != uid}
        if orphaned := [uid for uid in self.gone & with_files.keys() if await self._is_deleted(with_files[uid], uid)]:
            await holds.release_in_postgres(self._engine.db, orphaned)
        return Work()

    async def _is_deleted(self, namespace: str, uid: str) -> bool:
        """One that we may no longer read could still be there."""
        with contextlib.suppress(ApiError):
            found = await self._cluster.get(NAMESPACES.path(None, namespace))
            return found is None or bool(found["metadata"]["uid"] != uid)
        return False

    async def _uid_of(self, namespace: str) -> str | None:
        try:
            return (await identities.tenant(self._cluster, namespace)).uid
        except NotFoundError:
            return None

    async def _compare_runs(self, watch: Watch, unfinished: dict[str, RunRef]) -> Counter[str]:
        without_journal: Counter[str] = Counter()
        async for body in watch.items(RUNS):
            run, seq = unfinished.pop(body["metadata"]["uid"], None), body.get("status", {}).get("seq", 0)
            if has_stalled := is_without_journal(body):
                without_journal[body["metadata"]["namespace"]] += 1
            if run and (run.seq < seq or statuses.is_finished(body)):
                await self._runs.reconcile(body)
            elif has_stalled or (run.seq > seq if run else not statuses.is_finished(body)):
                self._queues.runs.put(body)
            self._queues.handlers[RUNS].call(body, False)
        for run in unfinished.values():
            self._queues.runs.put(stub(run.namespace, run.name, run.uid))
        return without_journal

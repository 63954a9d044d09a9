"""Lists what is not over now and then, and compares it with Postgres, so that nothing depends on the watches."""

import asyncio
import contextlib
import time
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Final

import structlog

from perdure.engine.controller import MAX_JOBS, Controller, Work
from perdure.engine.engine import Engine
from perdure.engine.errors import NotFoundError
from perdure.engine.ports import Tenant
from perdure.kube import identities, statuses
from perdure.kube.client import CLUSTER_WORKFLOWS, PODS, POOLS, RUNS, SCENARIOS, WORKFLOWS, ApiError, Client, stub
from perdure.kube.objectless import ObjectlessRuns
from perdure.kube.pods.workspaces import Workspaces
from perdure.kube.reconcilers.run_status import is_without_journal
from perdure.kube.reconcilers.runs import RunReconciler
from perdure.kube.reconcilers.watches import Watch
from perdure.kube.reconcilers.work_queues import WorkQueues
from perdure.kube.reconcilers.workflows import key_of
from perdure.store import dead_letters, objectless, runs
from perdure.store.dispatch import pools
from perdure.store.files import holds
from perdure.store.runs import RunRef

_SHORTEST_SECONDS: Final = 15.0
_LONGEST_SECONDS: Final = 120.0
# With many Runs that wait, it comes more seldom, so as to take no more than this share of the time.
_SHARE: Final = 1 / 20
_log = structlog.get_logger("perdure")


class Resync(Controller):
    interval = _SHORTEST_SECONDS

    def __init__(
        self,
        cluster: Client,
        engine: Engine,
        runs: RunReconciler,
        objectless_runs: ObjectlessRuns,
        workspaces: Workspaces,
        queues: WorkQueues,
        watches: Sequence[Watch],
    ) -> None:
        super().__init__("resync", engine.metrics)
        self.has_compared_runs = asyncio.Event()
        """From here on, every Run whose journal has lost events is set aside."""
        self.without_journal: Counter[str] = Counter()
        """How many runs have stalled for that in each namespace."""
        self.invalid: list[tuple[str, str]] = []
        """The namespace and name of each Workflow that starts no runs."""
        self.gone: set[str] = set()
        """The UIDs of namespaces that have pending dead letters, and are deleted or no longer served."""
        self._cluster = cluster
        self._engine = engine
        self._runs = runs
        self._objectless_runs = objectless_runs
        self._workspaces = workspaces
        self._queues = queues
        self._watches = watches
        self._synced_at = 0.0

    async def run(self) -> None:
        self._synced_at = time.monotonic()
        await super().run()

    def keeps_failing(self) -> bool:
        return self.has_failed and time.monotonic() - self._synced_at > self.interval + 3 * _SHORTEST_SECONDS

    async def poll(self) -> Work:
        began, db = time.monotonic(), self._engine.db
        self._queues.awaiting.clear()
        unfinished, without_journal = await runs.unfinished(db, self._engine.driver), await objectless.stalled(db)
        for watch in self._watches:
            with _unless_out_of_reach(watch):
                here = {run.uid: run for run in unfinished if watch.namespace in (None, run.namespace)}
                without_journal += await self._compare_runs(watch, here)
        self.without_journal = without_journal
        self.has_compared_runs.set()
        await self._list_the_definitions()
        for watch in self._watches:
            with _unless_out_of_reach(watch):
                await self._list_the_rest(watch)
        self._synced_at = time.monotonic()
        self.interval = min(max(_SHORTEST_SECONDS, (self._synced_at - began) / _SHARE), _LONGEST_SECONDS)
        await self._follow_the_namespaces()
        return Work()

    async def _compare_runs(self, watch: Watch, unfinished: dict[str, RunRef]) -> Counter[str]:
        without_journal: Counter[str] = Counter()
        async for body in watch.items(RUNS):
            run, seq = unfinished.pop(body["metadata"]["uid"], None), body.get("status", {}).get("seq", 0)
            if has_stalled := is_without_journal(body):
                without_journal[body["metadata"]["namespace"]] += 1
            if run and run.seq < seq:
                await self._runs.reconcile(body)
            elif has_stalled or run is None or run.seq > seq:
                self._queues.runs.put(body)
            self._queues.handlers[RUNS].call(body, False)
        # Each of these has been deleted, or has ended: a moment ago, or in events that the database has lost.
        absent = [stub(run.namespace, run.name, run.uid) for run in unfinished.values()]
        for start in range(0, len(absent), MAX_JOBS):
            await asyncio.gather(*map(self._runs.reconcile_unless_ended, absent[start : start + MAX_JOBS]))
        return without_journal

    async def _list_the_definitions(self) -> None:
        invalid, listed = [], set()
        lists = [(self._watches[0], CLUSTER_WORKFLOWS), *((watch, WORKFLOWS) for watch in self._watches)]
        for watch, resource in lists:
            with _unless_out_of_reach(watch):
                async for body in watch.items(resource):
                    self._queues.handlers[resource].call(body, False)
                    listed.add(key_of(body))
                    if resource.is_namespaced and statuses.problem_of(body):
                        invalid.append(key_of(body))
        self._queues.on_all_definitions(listed)
        self.invalid = invalid

    async def _list_the_rest(self, watch: Watch) -> None:
        for resource in (SCENARIOS, POOLS, PODS):
            async for body in watch.items(resource):
                self._queues.handlers[resource].call(body, False)
        for namespace, name in await pools.every(self._engine.db):
            if watch.namespace in (None, namespace):
                self._queues.put_pool(namespace, name)
        await self._workspaces.delete_the_ownerless(watch.namespace)

    async def _follow_the_namespaces(self) -> None:
        await self._objectless_runs.end_those_of_deleted_namespaces()
        with_files = await holds.namespaces_in_postgres(self._engine.db)
        known = await dead_letters.namespaces(self._engine.db) | with_files
        self.gone = {uid for uid, name in known.items() if await self._uid_of(name) != uid}
        suspects = [Tenant(with_files[uid], uid) for uid in self.gone & with_files.keys()]
        if orphaned := [each.uid for each in suspects if await identities.is_deleted(self._cluster, each)]:
            await holds.release_in_postgres(self._engine.db, orphaned)

    async def _uid_of(self, namespace: str) -> str | None:
        try:
            return (await identities.tenant(self._cluster, namespace)).uid
        except NotFoundError:
            return None


@contextlib.contextmanager
def _unless_out_of_reach(watch: Watch) -> Iterator[None]:
    """A namespace that was deleted takes our Role with it, and must not stop the others."""
    try:
        yield
    except ApiError as error:
        if not (watch.namespace and error.status == 403):
            raise
        _log.warning("a listed namespace is out of reach", namespace=watch.namespace, error=str(error))

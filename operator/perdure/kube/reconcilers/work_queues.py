"""One work queue for each kind of object. The watches and the resync fill them, and the reconcilers empty them."""

import functools
import itertools
from collections.abc import Awaitable, Callable, Collection

from perdure.engine.controller import MAX_JOBS, OUTAGES, Controller, Work
from perdure.engine.engine import Engine
from perdure.engine.metrics import Metrics
from perdure.kube import statuses
from perdure.kube.client import CLUSTER_WORKFLOWS, PODS, POOLS, RUNS, SCENARIOS, WORKFLOWS, Object, controller_of, stub
from perdure.kube.reconcilers.cron import CronScheduler
from perdure.kube.reconcilers.pods import PodReconciler
from perdure.kube.reconcilers.pools import PoolReconciler
from perdure.kube.reconcilers.runs import RunReconciler, is_settled
from perdure.kube.reconcilers.scenarios import ScenarioReconciler, has_its_verdict
from perdure.kube.reconcilers.watches import Handler
from perdure.kube.reconcilers.workflows import Key, WorkflowReconciler, key_of


class WorkQueue(Controller):
    """Objects that are to be reconciled. Only the latest body of each is kept, and one that fails holds up no other."""

    def __init__(self, name: str, metrics: Metrics, handle: Callable[[Object], Awaitable[None]]) -> None:
        super().__init__(name, metrics)
        self._handle = handle
        self._waiting: dict[str, Object] = {}

    def put(self, body: Object) -> None:
        self._waiting[body["metadata"]["uid"]] = body
        self.wake()

    def discard(self, body: Object) -> None:
        self._waiting.pop(body["metadata"]["uid"], None)

    async def poll(self) -> Work:
        first = itertools.islice(self._waiting, self.fetch_limit(2 * MAX_JOBS))
        return Work({uid: functools.partial(self._take, uid) for uid in first})

    async def _take(self, uid: str) -> None:
        if (body := self._waiting.pop(uid, None)) is None:
            return
        try:
            await self._handle(body)
        except OUTAGES:
            self._waiting.setdefault(uid, body)
            raise


class WorkQueues:
    def __init__(
        self,
        engine: Engine,
        workflows: WorkflowReconciler,
        runs: RunReconciler,
        scenarios: ScenarioReconciler,
        pools: PoolReconciler,
        pods: PodReconciler,
    ) -> None:
        self._runs = runs
        self._dependencies = workflows.dependencies
        self.workflows = WorkQueue("workflows", engine.metrics, workflows.reconcile)
        self.runs = WorkQueue("runs", engine.metrics, runs.reconcile_unless_begun)
        self._departed = WorkQueue("departed-runs", engine.metrics, runs.reconcile_unless_ended)
        self.scenarios = WorkQueue("scenarios", engine.metrics, scenarios.reconcile)
        self.pods = WorkQueue("pods", engine.metrics, pods.reconcile)
        self.pools = WorkQueue("pools", engine.metrics, functools.partial(self._follow_pool, pools))
        self.pools.rest = 1.0
        self._cron = CronScheduler(engine.metrics, self.workflows.put)
        self.controllers = (
            *(self._cron, self.workflows, self.runs, self._departed),
            *(self.scenarios, self.pools, self.pods),
        )
        self.handlers = {
            WORKFLOWS: Handler(self._on_workflow),
            CLUSTER_WORKFLOWS: Handler(self._on_definition),
            RUNS: Handler(self._on_run, when=lambda run: not is_settled(run)),
            SCENARIOS: Handler(self._on_scenario, when=lambda scenario: not has_its_verdict(scenario)),
            POOLS: Handler(self._on_pool),
            PODS: Handler(self._on_pod),
        }
        self.awaiting: dict[tuple[str, str], dict[str, tuple[WorkQueue, Object]]] = {}
        """The objects that may be waiting for each Workflow."""

    def _on_workflow(self, body: Object, is_deleted: bool) -> None:
        self._cron.observe(body, is_deleted)
        self._on_definition(body, is_deleted)
        for queue, waiting in self.awaiting.get(key_of(body), {}).values():
            queue.put(waiting)

    def _on_definition(self, body: Object, is_deleted: bool) -> None:
        if not is_deleted and (not statuses.is_current(body) or self._dependencies.are_unknown(body)):
            self.workflows.put(body)
        for user in self._dependencies.outdated_by(key_of(body), None if is_deleted else body):
            self.workflows.put(user)

    def on_all_definitions(self, listed: Collection[Key]) -> None:
        """For the deletions that a watch has missed."""
        for key in self._dependencies.absent_from(listed):
            for user in self._dependencies.outdated_by(key, None):
                self.workflows.put(user)

    def _on_run(self, body: Object, is_deleted: bool) -> None:
        self._runs.observe(body, is_deleted)
        if is_deleted:
            self.runs.discard(body)
            self._departed.put(body)
        elif not is_settled(body):
            self._put_awaiting(self.runs, body)
        # A Run that has no journal is not published, so its Scenario would not hear of it.
        if "seq" not in body.get("status", {}) and (owner := controller_of(body, "Scenario")):
            self.scenarios.put(stub(body["metadata"]["namespace"], owner["name"], owner["uid"]))

    def _on_scenario(self, body: Object, is_deleted: bool) -> None:
        if not (is_deleted or has_its_verdict(body)):
            self._put_awaiting(self.scenarios, body)

    def _on_pool(self, body: Object, is_deleted: bool) -> None:
        self.put_pool(body["metadata"]["namespace"], body["metadata"]["name"])

    def put_pool(self, namespace: str, name: str) -> None:
        """Tasks know a pool by its name, whichever object has that now."""
        self.pools.put(stub(namespace, name, uid=f"{namespace}/{name}"))

    async def _follow_pool(self, pools: PoolReconciler, body: Object) -> None:
        if await pools.reconcile(body):
            self.pools.put(body)

    def _on_pod(self, body: Object, is_deleted: bool) -> None:
        self.pods.put(body)

    def _put_awaiting(self, queue: WorkQueue, body: Object) -> None:
        namespace, name, uid = (body["metadata"][key] for key in ("namespace", "name", "uid"))
        waiting = stub(namespace, name, uid)
        queue.put({"metadata": waiting["metadata"] | {"generation": body["metadata"]["generation"]}})
        if workflow := body["spec"].get("workflow"):
            self.awaiting.setdefault((namespace, workflow), {})[uid] = queue, waiting

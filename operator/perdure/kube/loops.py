"""The background loops that compare the cluster with Postgres."""

import asyncio
import functools
import itertools
from collections.abc import Awaitable, Callable
from typing import Final

from perdure.engine.engine import Engine
from perdure.engine.loops import MOST_JOBS, OUTAGES, Loop, Work
from perdure.kube import statuses
from perdure.kube.client import PODS, RUNS, SCENARIOS, WORKFLOWS, Client, Object, controller_of
from perdure.kube.pod_spec import RUN_UID_LABEL
from perdure.kube.pods import Pods
from perdure.kube.runs import Runs, is_settled
from perdure.kube.scenarios import Scenarios, has_its_verdict
from perdure.kube.workflows import Workflows
from perdure.store import launches, runs

_PROMPT_START_SECONDS: Final = 1.5


class Backlog(Loop):
    """Objects that want a look. Only the latest body of each is kept, and one that fails holds up no other."""

    def __init__(self, name: str, engine: Engine, handle: Callable[[Object], Awaitable[None]]) -> None:
        super().__init__(name, engine.metrics)
        self._handle = handle
        self._waiting: dict[str, Object] = {}

    def put(self, body: Object) -> None:
        self._waiting[body["metadata"]["uid"]] = body
        self.wake()

    async def look(self) -> Work:
        return Work(
            {
                uid: functools.partial(self._take, uid)
                for uid in itertools.islice(self._waiting, self.and_the_failing(2 * MOST_JOBS))
            }
        )

    async def _take(self, uid: str) -> None:
        body = self._waiting.pop(uid)
        try:
            await self._handle(body)
        except OUTAGES:
            self._waiting.setdefault(uid, body)
            raise


class Stragglers(Loop):
    """Looks into each Pod that is slow to claim its task, again and again until it does."""

    interval = 0.5
    rest = 1.0

    def __init__(self, engine: Engine, pods: Pods) -> None:
        super().__init__("stragglers", engine.metrics)
        self._engine = engine
        self._pods = pods

    async def look(self) -> Work:
        db, driver = self._engine.db, self._engine.driver
        slow = await launches.unclaimed(
            db, driver, untouched_for=_PROMPT_START_SECONDS, limit=self.and_the_failing(MOST_JOBS)
        )
        return Work({wanted.name: functools.partial(self._pods.look_into, wanted) for wanted in slow})


class Sweep(Loop):
    """Takes hints from the watches, and lists everything now and then, so that nothing depends on those hints."""

    interval = 15.0

    def __init__(
        self, cluster: Client, engine: Engine, workflows: Workflows, runs: Runs, scenarios: Scenarios, pods: Pods
    ) -> None:
        super().__init__("sweep", engine.metrics)
        self.has_swept = asyncio.Event()
        """From here on, every run whose journal has lost events is set aside."""
        self._cluster = cluster
        self._engine = engine
        self._refresh = runs.refresh
        self._workflows = Backlog("workflows", engine, workflows.reconcile)
        self._runs = Backlog("runs", engine, runs.refresh)
        self._pods = Backlog("pods", engine, pods.reconcile)
        self._scenarios = Backlog("scenarios", engine, scenarios.refresh)
        self.backlogs = (self._workflows, self._runs, self._scenarios, self._pods)
        self._awaiting: dict[tuple[str, str], dict[str, tuple[Backlog, Object]]] = {}
        """The objects that may be waiting for each Workflow."""

    def saw_workflow(self, body: Object, is_deleted: bool = False) -> None:
        if not is_deleted and not statuses.is_current(body):
            self._workflows.put(body)
        for backlog, stub in self._awaiting.get((body["metadata"]["namespace"], body["metadata"]["name"]), {}).values():
            backlog.put(stub)

    def saw_run(self, body: Object, is_deleted: bool = False) -> None:
        if is_deleted or not is_settled(body):
            self._take_up(self._runs, body)
        # A Run that has no journal is not published, so its Scenario would not hear of it.
        if "seq" not in body.get("status", {}) and (owner := controller_of(body, "Scenario")):
            self._scenarios.put(_stub(body["metadata"]["namespace"], owner["name"], owner["uid"]))

    def saw_scenario(self, body: Object, is_deleted: bool = False) -> None:
        if not (is_deleted or has_its_verdict(body)):
            self._take_up(self._scenarios, body)

    def _take_up(self, backlog: Backlog, body: Object) -> None:
        namespace, name, uid = (body["metadata"][key] for key in ("namespace", "name", "uid"))
        backlog.put(stub := _stub(namespace, name, uid))
        if workflow := body["spec"].get("workflow"):
            self._awaiting.setdefault((namespace, workflow), {})[uid] = backlog, stub

    def saw_pod(self, body: Object, is_deleted: bool = False) -> None:
        self._pods.put(body)

    async def look(self) -> Work:
        unfinished = {run.uid: run for run in await runs.unfinished(self._engine.db, self._engine.driver)}
        self._awaiting.clear()
        async for body in self._cluster.items(RUNS.path()):
            run, seq = unfinished.pop(body["metadata"]["uid"], None), body.get("status", {}).get("seq", 0)
            if run and run.seq < seq:
                await self._refresh(body)
            elif run.seq > seq if run else not statuses.is_finished(body):
                self._runs.put(body)
            self.saw_run(body)
        for run in unfinished.values():
            self._runs.put(_stub(run.namespace, run.name, run.uid))
        self.has_swept.set()
        async for body in self._cluster.items(WORKFLOWS.path()):
            if not statuses.is_current(body):
                self.saw_workflow(body)
        async for body in self._cluster.items(SCENARIOS.path()):
            self.saw_scenario(body)
        async for body in self._cluster.items(PODS.path(), labelSelector=RUN_UID_LABEL):
            self.saw_pod(body)
        return Work()


def _stub(namespace: str, name: str, uid: str) -> Object:
    return {"metadata": {"namespace": namespace, "name": name, "uid": uid}}

"""One replica of the operator: which parts it has, which of them run only while it leads, and in what order."""

import contextlib
import functools
from collections.abc import AsyncIterator

import httpx

from perdure.api import probe
from perdure.api.access import Backend
from perdure.api.certificate import Certificate
from perdure.api.ports import compiled_workflows
from perdure.api.server import api, listen, serving
from perdure.app.settings import OperatorSettings
from perdure.chaos.controller import FaultController
from perdure.chaos.evaluator import ScenarioEvaluator
from perdure.core.model.projection import Run
from perdure.engine.controller import Controller, running
from perdure.engine.controllers.child_runs import ChildRunController
from perdure.engine.controllers.concurrency import ConcurrencyController
from perdure.engine.controllers.dispatcher import Dispatcher
from perdure.engine.controllers.file_cleaner import FileCleaner
from perdure.engine.controllers.journal_cleaner import JournalCleaner
from perdure.engine.controllers.leader_election import LeaderElection, LeaderNotifier, NotificationListener
from perdure.engine.controllers.lease_expiry import LeaseMonitor, LeaseReaper
from perdure.engine.controllers.rate_limits import RateLimiter
from perdure.engine.controllers.status_publisher import StatusPublisher
from perdure.engine.controllers.timers import TimerController
from perdure.engine.engine import Engine
from perdure.engine.event_log import log_events
from perdure.kube.catalog import ClusterCatalog
from perdure.kube.client import Client
from perdure.kube.events import EventRecorder
from perdure.kube.identities import Identities
from perdure.kube.injector import ClusterInjector
from perdure.kube.objectless import ObjectlessRuns
from perdure.kube.pods.launcher import PodLauncher
from perdure.kube.pods.template import Installation
from perdure.kube.pods.workspaces import Workspaces
from perdure.kube.progress_mark import ProgressMark
from perdure.kube.reconcilers.acceptance import Acceptance
from perdure.kube.reconcilers.metrics_cleaner import MetricsCleaner
from perdure.kube.reconcilers.pods import PendingPodMonitor, PodReconciler
from perdure.kube.reconcilers.pools import PoolReconciler
from perdure.kube.reconcilers.resync import Resync
from perdure.kube.reconcilers.run_cleaner import RunCleaner
from perdure.kube.reconcilers.run_status import RunStatusWriter
from perdure.kube.reconcilers.runs import RunReconciler
from perdure.kube.reconcilers.scenarios import ScenarioReconciler
from perdure.kube.reconcilers.watches import watches_of
from perdure.kube.reconcilers.work_queues import WorkQueues
from perdure.kube.reconcilers.workflows import WorkflowReconciler
from perdure.spec.fields.pod import Pod
from perdure.store import gauges
from perdure.store.dispatch.launches import Caps
from perdure.store.gauges import Reading
from perdure.store.retention import Lifetimes
from perdure.web.app import beside
from perdure.web.auth import Proxy


class Replica:
    def __init__(self, settings: OperatorSettings, engine: Engine, cluster: Client) -> None:
        self.engine = engine
        engine.committer.listeners.append(log_events)
        self._certificate = Certificate(settings.tls_folder, engine.metrics)
        given = settings.api_tls_folder
        self._api_certificate = Certificate(given, engine.metrics) if given else None
        self._probes = [
            _probe(settings.server, self._certificate, settings.heartbeat),
            # The workers of 0.1 send their heartbeats here, until their steps end.
            _probe(settings.api_server, self._api_certificate, settings.heartbeat),
        ]
        self.lease_monitor = LeaseMonitor(engine, functools.partial(probe.reach, *self._probes))
        self._gauges = gauges.Reader(engine.db, engine.driver)
        self._recorder = EventRecorder(cluster, engine)

        barred = None if settings.runs_in_own_namespace else settings.namespace
        objectless = ObjectlessRuns(cluster, engine, barred)
        self._progress_mark = ProgressMark(cluster, engine, settings.namespace, self.lease_monitor.is_rewound)
        workflows = WorkflowReconciler(cluster, engine, objectless)
        scenarios = ScenarioReconciler(cluster, engine, workflows, may_hit_the_engine=settings.engine_faults)
        run_status = RunStatusWriter(cluster, engine)
        runs = RunReconciler(
            cluster, engine, Acceptance(cluster, engine, workflows, scenarios, barred), run_status, self._recorder
        )
        catalog = ClusterCatalog(cluster, engine.db, workflows, runs, scenarios, objectless, barred)
        self._proxy = Proxy(settings.sso_header, settings.sso_sign_out_url) if settings.sso_header else None
        self._backend = Backend(engine, Identities(cluster), catalog)

        installation = _installation(settings)
        pools = PoolReconciler(cluster, engine, installation, barred)
        lifetimes = Lifetimes(settings.keep_runs, settings.keep_journals, settings.keep_files)
        workspaces = Workspaces(cluster, engine.db, lifetimes)

        async def may_execute(run: Run) -> bool:
            if run.has_object:
                return await runs.may_execute(run)
            return await self.lease_monitor.check_continuity() and await objectless.may_execute(run)

        launcher = PodLauncher(cluster, engine, may_execute, workspaces, installation, self._recorder)
        caps = Caps(settings.max_pods, settings.max_pods_per_namespace)
        dispatcher = Dispatcher(engine, launcher, caps, starts_ahead=True)
        pods = PodReconciler(cluster, engine, self.lease_monitor, launcher, self._recorder, dispatcher.wake)
        queues = WorkQueues(engine, workflows, runs, scenarios, pools, pods)
        watches = watches_of(cluster, engine.metrics, settings.namespaces, queues.handlers)
        self._resync = Resync(cluster, engine, runs, objectless, workspaces, queues, watches)
        final_statuses = StatusPublisher(engine, workspaces, run_status, scenarios, of_ended_runs=True)
        after_a_commit = [
            LeaseReaper(engine, pods.explain_loss),
            TimerController(engine, yields_to=final_statuses),
            dispatcher,
            ConcurrencyController(engine),
            RateLimiter(engine),
            ChildRunController(engine, compiled_workflows(catalog), catalog),
            final_statuses,
            StatusPublisher(engine, run_status, scenarios, of_ended_runs=False),
            FaultController(engine, ClusterInjector(cluster, launcher), may_hit_the_engine=settings.engine_faults),
            ScenarioEvaluator(engine),
        ]
        led = [
            *after_a_commit,
            *watches,
            self._resync,
            *queues.controllers,
            PendingPodMonitor(engine, pods),
            RunCleaner(cluster, engine, lifetimes, settings.namespaces),
            JournalCleaner(engine, lifetimes),
            FileCleaner(engine, lifetimes),
        ]
        # A pooler gives each statement another session, so nothing can listen through it.
        if not settings.pgbouncer:
            led.append(NotificationListener(engine, after_a_commit))
        # One that is cut off from the API server lets another try.
        self._election = LeaderElection(engine, settings.replica, led, is_unfit=self._resync.keeps_failing)
        # The lease monitor is among these so that a lease expires on time although the leader was lost with it.
        self._everywhere: list[Controller] = [
            self.lease_monitor,
            self._election,
            engine.idle_workers,
            MetricsCleaner(cluster, engine.metrics),
        ]
        if not settings.pgbouncer:
            self._everywhere.append(LeaderNotifier(engine, self._election))

    @contextlib.asynccontextmanager
    async def serving(self, api_port: int, tls_port: int) -> AsyncIterator[None]:
        """At the end the lead is handed over first, and then the requests that are under way are answered."""
        async with contextlib.AsyncExitStack() as stack:
            enter = stack.enter_async_context
            certificates = {api_port: self._api_certificate, tls_port: self._certificate}
            for client in self._probes:
                await enter(client)
            await enter(running(self._recorder, *filter(None, certificates.values())))
            # Nothing may move before we know which journals can be trusted.
            await enter(running(self._progress_mark))
            await self._progress_mark.has_checked.wait()
            async with running(self._resync):
                await self._resync.has_compared_runs.wait()
            app = beside(api(self._backend), self._proxy)
            for port, certificate in certificates.items():
                await enter(serving(app, listen("", port), certificate.for_servers if certificate else None))
            stack.push_async_callback(self._election.resign)
            await enter(running(*self._everywhere))
            yield

    async def read_gauges(self) -> list[Reading]:
        """Only the leader has any, so that a sum over the replicas is right."""
        if not self._election.is_held:
            return []
        stalled = [
            Reading("runs_without_journal", [name], count) for name, count in self._resync.without_journal.items()
        ]
        invalid = [Reading("workflows_invalid", list(labels), 1) for labels in self._resync.invalid]
        caps = self.engine.files.settings.caps
        limits = [Reading("file_bytes_limit", *each) for each in ((["all"], caps.total), (["namespace"], caps.share))]
        return [*await self._gauges.read(self._resync.gone), *stalled, *invalid, *limits]


def _probe(server: str, certificate: Certificate | None, timeout: float) -> httpx.AsyncClient:
    verify = certificate.for_clients if certificate else False
    return httpx.AsyncClient(base_url=server, verify=verify, timeout=timeout, trust_env=False)


def _installation(settings: OperatorSettings) -> Installation:
    return Installation(
        settings.server,
        settings.worker_image,
        settings.worker_pull_policy,
        settings.worker_pull_secrets,
        settings.worker_resources,
        settings.tls_folder / "ca.crt",
        Pod.model_validate(settings.pod_defaults),
        settings.fixed_user_ids,
        settings.images,
        settings.registries,
        settings.propagate_labels,
    )

"""The operator's process: `python -m perdure.app.operator`."""

import asyncio
import contextlib
from typing import Final

import httpx
import structlog
from kubernetes.aio.client.configuration import Configuration
from kubernetes.aio.config import load_incluster_config

from perdure import __version__
from perdure.api import apps
from perdure.api.access import Backend
from perdure.app import logging
from perdure.app.settings import OperatorSettings
from perdure.chaos.judge import Judge
from perdure.chaos.saboteur import Saboteur
from perdure.engine.dispatcher import Dispatcher
from perdure.engine.engine import Engine, open_engine
from perdure.engine.loops import running
from perdure.engine.publisher import Publisher
from perdure.engine.reaper import Reaper
from perdure.engine.timers import Timers
from perdure.engine.watchman import Watchman
from perdure.kube.catalog import ClusterCatalog
from perdure.kube.client import PODS, RUNS, SCENARIOS, WORKFLOWS, Client
from perdure.kube.identities import Identities
from perdure.kube.injector import ClusterInjector
from perdure.kube.launcher import PodLauncher
from perdure.kube.loops import Stragglers, Sweep
from perdure.kube.pod_spec import Installation
from perdure.kube.pods import Pods
from perdure.kube.runs import Runs
from perdure.kube.scenarios import Scenarios
from perdure.kube.watches import watch
from perdure.kube.workflows import Workflows
from perdure.spec.sandbox import Sandbox
from perdure.store.database import UnavailableError
from perdure.store.launches import Caps

_API_PORT: Final = 8080
_MONITORING_PORT: Final = 9090
_log = structlog.get_logger("perdure")


async def operate(settings: OperatorSettings) -> None:
    started: Engine | None = None
    async with contextlib.AsyncExitStack() as stack:
        enter = stack.enter_async_context
        await enter(apps.serving(apps.monitoring(lambda: started), apps.listen("", _MONITORING_PORT)))
        engine = await _wait_for_postgres(settings, await enter(contextlib.aclosing(Sandbox())), stack)
        load_incluster_config(configuration := Configuration())
        cluster = await enter(Client(configuration))

        probe = await enter(httpx.AsyncClient(base_url=settings.server, timeout=settings.heartbeat, trust_env=False))
        watchman = Watchman(engine, probe)
        workflows = Workflows(cluster, engine.sandbox)
        scenarios = Scenarios(cluster, engine, workflows, may_hit_the_engine=settings.engine_faults)
        runs = Runs(cluster, engine, workflows, scenarios, settings.namespace)
        pods = Pods(cluster, engine, watchman)
        sweep = Sweep(cluster, engine, workflows, runs, scenarios, pods)
        # Nothing may move before we know which journals can be trusted.
        await enter(running(sweep))
        await sweep.has_swept.wait()

        backend = Backend(engine, Identities(cluster), ClusterCatalog(cluster, engine.db, workflows, runs, scenarios))
        await enter(apps.serving(apps.api(backend), apps.listen("", _API_PORT)))
        launcher = PodLauncher(
            cluster, engine, Installation(settings.server, settings.worker_image, settings.worker_pull_policy)
        )
        dispatcher = Dispatcher(engine, launcher, Caps(settings.max_pods, settings.max_pods_per_namespace))
        await enter(running(watchman, Reaper(engine), Timers(engine), dispatcher, Publisher(engine, runs, scenarios)))
        saboteur = Saboteur(engine, ClusterInjector(cluster, launcher), may_hit_the_engine=settings.engine_faults)
        await enter(running(*sweep.backlogs, Stragglers(engine, pods), saboteur, Judge(engine)))
        started = engine
        _log.info("the operator is ready", version=__version__)
        # Starting afresh is what migrates an emptied database, and finds the journals that have lost events.
        hints = {WORKFLOWS: sweep.saw_workflow, RUNS: sweep.saw_run, SCENARIOS: sweep.saw_scenario, PODS: sweep.saw_pod}
        await watch(hints, until=watchman.is_rewound)
        _log.info("the operator is shutting down", database_was_emptied_or_restored=watchman.is_rewound.is_set())


async def _wait_for_postgres(settings: OperatorSettings, sandbox: Sandbox, stack: contextlib.AsyncExitStack) -> Engine:
    while True:
        try:
            opening = open_engine(settings.database_url, sandbox, driver="operator", heartbeat=settings.heartbeat)
            return await stack.enter_async_context(opening)
        except UnavailableError as error:
            _log.warning("waiting for Postgres", error=str(error))
            await asyncio.sleep(1)


if __name__ == "__main__":
    chosen = OperatorSettings()
    logging.as_json(chosen.log_level)
    asyncio.run(operate(chosen))

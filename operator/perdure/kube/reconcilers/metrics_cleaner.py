"""Drops the series of deleted Workflows, which would otherwise add up where each pull request gets a namespace."""

import functools
import itertools
from typing import Final

from perdure.engine.controller import Controller, Work
from perdure.engine.metrics import Metrics, WorkflowLabels
from perdure.kube.client import NAMESPACES, WORKFLOWS, Client, unless_no_longer_served

_CHECKS_PER_POLL: Final = 4


class MetricsCleaner(Controller):
    """It runs on every replica. The series of a Workflow that exists stay, since `increase` misses a first value."""

    interval = 60.0

    def __init__(self, cluster: Client, metrics: Metrics) -> None:
        super().__init__("metrics-cleaner", metrics)
        self._cluster = cluster
        self._metrics = metrics

    async def poll(self) -> Work:
        idle = itertools.islice(self._metrics.idle_workflows(), self.fetch_limit(_CHECKS_PER_POLL))
        return Work({labels: functools.partial(self._check, labels) for labels in idle})

    async def _check(self, labels: WorkflowLabels) -> None:
        if await self._exists(*labels):
            self._metrics.keep(labels)
        else:
            self._metrics.drop_if_idle(labels)

    async def _exists(self, namespace: str, workflow: str) -> bool:
        """Runs with their steps inline have no Workflow, so their series last as long as the namespace."""
        path = WORKFLOWS.path(namespace, workflow) if workflow else NAMESPACES.path(None, namespace)
        with unless_no_longer_served():
            return await self._cluster.get(path) is not None
        return False

"""Keeps a process going for each replica of some pools, where a cluster would have a Deployment."""

import functools
import secrets
from collections.abc import Mapping
from typing import Final

from perdure.engine.controller import Controller, Work
from perdure.engine.metrics import Metrics
from perdure.local import pod_variables
from perdure.local.cluster import LocalCluster
from perdure.local.processes import Processes
from perdure.local.references import References
from perdure.spec.fields.env import secret_flags
from perdure.spec.resources.pool import WorkerPoolSpec

_MAX_SLOTS: Final = 64


class LocalPools(Controller):
    rest = 0.5

    def __init__(
        self,
        metrics: Metrics,
        cluster: LocalCluster,
        processes: Processes,
        references: References,
        namespace: str,
        pools: Mapping[str, WorkerPoolSpec],
    ) -> None:
        super().__init__("pools", metrics)
        self._cluster = cluster
        self._processes = processes
        self._references = references
        self._namespace = namespace
        self._pools = pools
        # Nothing scales a pool here, so one with no replicas would keep its steps waiting for ever.
        self._vacant = {
            (name, replica)
            for name, pool in pools.items()
            for replica in range(max(1, min(pool.replicas, _MAX_SLOTS // pool.slots)))
        }

    async def poll(self) -> Work:
        return Work({place: functools.partial(self._fill, *place) for place in self._vacant})

    async def _fill(self, name: str, replica: int) -> None:
        async def vacate(_: int) -> None:
            self._vacant.add((name, replica))
            self.wake()

        pool, worker = self._pools[name], f"pool-{name}-{secrets.token_hex(4)}"
        token = self._cluster.token_for(self._namespace, worker, name)
        references = self._references.env_from(pool.pod) | pool.references
        env = self._references.environment(references) | pool.variables
        env |= pod_variables.of(pool.pod, self._namespace, worker, references)
        await self._processes.start(worker, token, pool.flags(name) + secret_flags(references), env, vacate)
        self._vacant.remove((name, replica))

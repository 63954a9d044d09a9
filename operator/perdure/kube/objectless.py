"""Runs that exist in Postgres only. This does for them what Kubernetes does for the runs that have an object.

`progress_mark.py` keeps them from going on after a restore.
"""

import uuid
from dataclasses import replace

from perdure.core.model.projection import Run
from perdure.engine.engine import Engine
from perdure.engine.errors import ConflictError, ForbiddenError
from perdure.engine.ports import NewRun, Tenant
from perdure.kube import identities
from perdure.kube.client import Client
from perdure.kube.run_objects import IN_OWN_NAMESPACE
from perdure.store import objectless, runs


class ObjectlessRuns:
    def __init__(self, cluster: Client, engine: Engine, barred_namespace: str | None) -> None:
        self._cluster = cluster
        self._engine = engine
        self._barred_namespace = barred_namespace

    async def start(self, tenant: Tenant, name: str, new_run: NewRun) -> str:
        """Returns its UID."""
        if tenant.name == self._barred_namespace:
            raise ForbiddenError(IN_OWN_NAMESPACE)
        uid, commands = str(uuid.uuid4()), self._engine.runs
        try:
            await commands.accept(uid, tenant, name, replace(new_run, has_object=False), is_due=True)
        except ConflictError:
            await self.check_the_name(tenant, name)
            raise
        await commands.advance(uid)
        return uid

    async def check_the_name(self, tenant: Tenant, name: str) -> None:
        if await objectless.is_named(self._engine.db, tenant.uid, name):
            raise ConflictError(f'there is already a run "{name}"')

    async def may_execute(self, run: Run) -> bool:
        """Asked before each Pod, since a new namespace of the same name may belong to someone else."""
        name, uid = await runs.namespace_of(self._engine.db, run.uid)
        if is_deleted := await identities.is_deleted(self._cluster, Tenant(name, uid)):
            await self._engine.runs.abandon(run.uid)
        return not is_deleted

    async def end_those_of_deleted_namespaces(self) -> None:
        db, driver = self._engine.db, self._engine.driver
        for namespace_uid, name in (await objectless.namespaces(db, driver)).items():
            if await identities.is_deleted(self._cluster, Tenant(name, namespace_uid)):
                for uid in await objectless.unfinished(db, driver, namespace_uid):
                    await self._engine.runs.abandon(uid)

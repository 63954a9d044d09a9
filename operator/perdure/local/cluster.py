"""Stands in for a cluster's identities and objects. On a laptop there is one user, and no object outlives its file."""

import getpass
import hmac
import os
import uuid
from collections.abc import Mapping
from dataclasses import replace
from datetime import datetime
from typing import Final

from perdure.api.ports import Access, Created, RunRequest
from perdure.core.model.projection import Run
from perdure.core.model.records import Caller
from perdure.core.views import Page, WorkflowBrief
from perdure.engine.engine import Engine
from perdure.engine.errors import NotFoundError, UnauthenticatedError
from perdure.engine.ports import NewRun, Tenant
from perdure.primitives.values import Json
from perdure.spec.resources.scenario import ScenarioSpec
from perdure.spec.resources.workflow import WorkflowSpec
from perdure.store import runs
from perdure.store.dispatch.workers import Identity

_NO_OBJECTS: Final = "the local store keeps no Workflows. Use `perdure run FILE` or `perdure chaos FILE`"


def tenant(namespace: str) -> Tenant:
    return Tenant(namespace, uid=f"local/{namespace}")


def user() -> Caller:
    try:
        return Caller(name=getpass.getuser(), is_local=True)
    except (KeyError, OSError):  # In a container, a user may have no name.
        return Caller(name=f"user {os.getuid()}", is_local=True)


class LocalCluster:
    def __init__(self, secret: str, workflows: Mapping[str, WorkflowSpec] = {}) -> None:
        self.workflows_in_files = workflows
        self._secret = secret
        """The user's token, which also signs those of the workers."""

    def token_for(self, namespace: str, name: str, pool: str | None) -> str:
        bearer = f"{namespace}/{name}"
        signature = hmac.digest(self._secret.encode(), f"{bearer}/{pool or ''}".encode(), "sha256")
        return f"{signature.hex()}/{bearer}"

    async def worker(self, token: str, pool: str | None) -> Identity:
        namespace, _, name = token.partition("/")[2].partition("/")
        if not hmac.compare_digest(token.encode(), self.token_for(namespace, name, pool).encode()):
            raise UnauthenticatedError("no worker was launched with this token")
        return Identity(namespace, tenant(namespace).uid, name, node=None, pool=pool)

    async def tenant(self, namespace: str) -> Tenant:
        return tenant(namespace)

    async def caller(self, token: str | None) -> Caller:
        # The port is open to every user of this machine.
        if not hmac.compare_digest((token or "").encode(), self._secret.encode()):
            raise UnauthenticatedError("this server answers only the command that started it")
        return user()

    async def user(self, token: str | None, namespace: str, access: Access) -> Tenant:
        await self.caller(token)
        return tenant(namespace)

    async def workflows(self, tenant: Tenant, cursor: str | None, limit: int) -> Page[WorkflowBrief]:
        return Page(items=[])

    async def workflow(self, tenant: Tenant, name: str, like: str | None = None) -> WorkflowSpec:
        if name in self.workflows_in_files:
            return self.workflows_in_files[name]
        raise NotFoundError(f'the files have no Workflow "{name}"' if self.workflows_in_files else _NO_OBJECTS)

    async def trigger(self, tenant: Tenant, request: RunRequest) -> str:
        raise NotFoundError("triggers work only in a cluster")

    async def secret(self, tenant: Tenant, name: str, key: str) -> bytes:
        raise NotFoundError("triggers work only in a cluster")

    async def show_a_pause(self, run: Run, *, is_paused: bool) -> None:
        """There is no object to show it."""

    async def next_tick(self, tenant: Tenant, workflow: str) -> datetime | None:
        return None

    async def create_run(self, tenant: Tenant, request: RunRequest) -> str:
        raise NotFoundError(_NO_OBJECTS)

    async def create_scenario(
        self, tenant: Tenant, spec: ScenarioSpec, prefix: str, key: str | None, fingerprint: str, like: str | None
    ) -> str:
        raise NotFoundError(_NO_OBJECTS)

    async def find_scenario(self, tenant: Tenant, key: str) -> Created | None:
        return None

    async def cancel_unaccepted(self, tenant: Tenant, name: str) -> bool:
        return False

    async def signal_unaccepted(self, tenant: Tenant, name: str, signal: str, payload: Json) -> bool:
        return False

    async def why_unaccepted(self, tenant: Tenant, name: str) -> str | None:
        return None


class LocalRunFactory:
    """Creates child runs on a laptop. The command that drives the parent drives them too."""

    def __init__(self, engine: Engine, workflow_labels: Mapping[str, Mapping[str, str]] = {}) -> None:
        self._engine = engine
        self._workflow_labels = workflow_labels

    async def create_child(self, tenant: Tenant, name: str, new_run: NewRun) -> None:
        assert new_run.parent
        origin = await runs.origin(self._engine.db, new_run.parent.uid)
        new_run = replace(new_run, labels={**self._workflow_labels.get(new_run.workflow or "", {}), **new_run.labels})
        await self._engine.runs.accept(uid := str(uuid.uuid4()), tenant, name, new_run, origin, is_due=True)
        await self._engine.runs.advance(uid)

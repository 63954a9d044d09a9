"""Stands in for a cluster's identities and objects. On a laptop there is one user, and no object outlives its file."""

import secrets

from perdure.engine.ports import Access, NotFoundError, Tenant, UnauthenticatedError
from perdure.spec.resources import RunSpec, WorkflowSpec
from perdure.spec.values import Json
from perdure.store.workers import Identity


def tenant(namespace: str) -> Tenant:
    return Tenant(namespace, uid=f"local/{namespace}")


class LocalSite:
    def __init__(self, user_token: str) -> None:
        self._user_token = user_token
        self._workers: dict[str, Identity] = {}

    def expect(self, token: str, namespace: str, name: str) -> None:
        self._workers[token] = Identity(namespace, tenant(namespace).uid, name, node=None)

    async def worker(self, token: str) -> Identity:
        if token not in self._workers:
            raise UnauthenticatedError("no worker was launched with this token")
        return self._workers[token]

    async def user(self, token: str | None, namespace: str, access: Access) -> Tenant:
        # The port is open to every user of this machine.
        if not secrets.compare_digest((token or "").encode(), self._user_token.encode()):
            raise UnauthenticatedError("this server answers only the command that started it")
        return tenant(namespace)

    async def workflow(self, tenant: Tenant, name: str) -> WorkflowSpec:
        raise NotFoundError("the local store keeps no Workflows. Use `perdure run FILE`")

    async def create_run(self, tenant: Tenant, spec: RunSpec, name: str | None) -> str:
        raise NotFoundError("the local store keeps no Workflows. Use `perdure run FILE`")

    async def cancel_unaccepted(self, tenant: Tenant, name: str) -> bool:
        return False

    async def signal_unaccepted(self, tenant: Tenant, name: str, signal: str, payload: Json) -> bool:
        return False

    async def why_unaccepted(self, tenant: Tenant, name: str) -> str | None:
        return None

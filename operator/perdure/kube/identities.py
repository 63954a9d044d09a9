"""Who a token belongs to and what they may do. Kubernetes decides both, so there are no accounts of our own."""

import contextlib
from typing import Final

from cachetools import TTLCache

from perdure.api.ports import Access
from perdure.core.model.records import Caller
from perdure.engine.errors import ForbiddenError, NotFoundError, UnauthenticatedError
from perdure.engine.ports import Tenant
from perdure.kube.client import NAMESPACES, PODS, ApiError, Client, Object, Resource
from perdure.spec.fields.base import GROUP
from perdure.store.dispatch.workers import Identity

WORKER_AUDIENCE: Final = "perdure"
POOL_LABEL: Final = f"{GROUP}/pool"

_TOKEN_REVIEWS: Final = Resource("authentication.k8s.io/v1", "tokenreviews")
_ACCESS_REVIEWS: Final = Resource("authorization.k8s.io/v1", "subjectaccessreviews")
# A page of the dashboard makes several requests each second, and each check is three to the API server.
_TRUSTED_SECONDS: Final = 5
_EXTRA: Final = "authentication.kubernetes.io/"


async def tenant(cluster: Client, namespace: str) -> Tenant:
    try:
        found = await cluster.get(NAMESPACES.path(None, namespace))
    except ApiError as error:
        if error.status != 403:
            raise
        raise NotFoundError(f'this installation of Perdure does not serve namespace "{namespace}"') from None
    if found is None:
        raise NotFoundError(f'there is no namespace "{namespace}"')
    return Tenant(namespace, found["metadata"]["uid"])


async def is_deleted(cluster: Client, tenant: Tenant) -> bool:
    """Or being deleted. One that we may no longer read could still be there."""
    with contextlib.suppress(ApiError):
        found = await cluster.get(NAMESPACES.path(None, tenant.name))
        return found is None or found["metadata"]["uid"] != tenant.uid or "deletionTimestamp" in found["metadata"]
    return False


class Identities:
    def __init__(self, cluster: Client) -> None:
        self._cluster = cluster
        self._allowed: TTLCache[tuple[str | None, str, Access], Tenant] = TTLCache(10_000, _TRUSTED_SECONDS)
        self._users: TTLCache[str | None, Object] = TTLCache(10_000, _TRUSTED_SECONDS)

    async def worker(self, token: str, pool: str | None) -> Identity:
        """The token is bound to a Pod, and stops being valid when that Pod is deleted."""
        user = await self._review(token, audiences=[WORKER_AUDIENCE])
        extra = {key.removeprefix(_EXTRA): values[0] for key, values in user.get("extra", {}).items() if values}
        if not user["username"].startswith("system:serviceaccount:") or "pod-name" not in extra:
            raise UnauthenticatedError("the token is not bound to a Pod")
        home = await tenant(self._cluster, user["username"].split(":")[2])
        if pool:
            # No step may set this label, so the Pod of an attempt cannot pass itself off as a pool's.
            pod = await self._cluster.get(PODS.path(home.name, extra["pod-name"]))
            if pod is None or pod["metadata"].get("labels", {}).get(POOL_LABEL) != pool:
                raise ForbiddenError(f'this Pod is not one of WorkerPool "{pool}"')
        return Identity(home.name, home.uid, extra["pod-name"], extra.get("node-name"), pool=pool)

    async def tenant(self, namespace: str) -> Tenant:
        return await tenant(self._cluster, namespace)

    async def caller(self, token: str | None) -> Caller:
        user = await self._user_of(token)
        return Caller(name=user["username"], groups=user.get("groups", []))

    async def _user_of(self, token: str | None) -> Object:
        if not (user := self._users.get(token)):
            user = self._users[token] = await self._review(token, audiences=[])
        return user

    async def user(self, token: str | None, namespace: str, access: Access) -> Tenant:
        if not (found := self._allowed.get(request := (token, namespace, access))):
            found = self._allowed[request] = await self._check(*request)
        return found

    async def _check(self, token: str | None, namespace: str, access: Access) -> Tenant:
        user = self._users[token] = await self._review(token, audiences=[])
        request = {"namespace": namespace, "group": GROUP, "resource": access.resource, "verb": access.verb}
        spec = {"user": user["username"], **{key: user.get(key) for key in ("uid", "groups", "extra")}}
        review = await self._cluster.send(
            "POST", _ACCESS_REVIEWS.path(), {"spec": spec | {"resourceAttributes": request}}
        )
        if not review["status"].get("allowed"):
            raise ForbiddenError(
                f'{user["username"]} may not {access.verb} {access.resource} in namespace "{namespace}"'
            )
        return await tenant(self._cluster, namespace)

    async def _review(self, token: str | None, audiences: list[str]) -> Object:
        if not token:
            raise UnauthenticatedError("the request needs a Kubernetes token, as a bearer or in X-Perdure-Token")
        spec = {"token": token, "audiences": audiences}
        status = (await self._cluster.send("POST", _TOKEN_REVIEWS.path(), {"spec": spec}))["status"]
        if not status.get("authenticated") or not set(audiences) <= set(status.get("audiences", ())):
            raise UnauthenticatedError("Kubernetes does not accept this token")
        return dict(status["user"])

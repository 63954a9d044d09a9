"""WorkerPool objects. Each gets a Deployment, and tells its status and the tasks that wait for it how that fares."""

from dataclasses import dataclass
from datetime import UTC, datetime

from perdure.engine.engine import Engine
from perdure.kube import certificates, identities, statuses
from perdure.kube.client import DEPLOYMENTS, PODS, POOLS, ApiError, Client, Object, controller_of
from perdure.kube.identities import POOL_LABEL
from perdure.kube.pods import admission, holdups, pool_deployment, users
from perdure.kube.pods.template import AUTHORITY, Installation
from perdure.primitives.problems import InvalidError
from perdure.spec.resources.pool import WorkerPoolSpec
from perdure.spec.resources.status import WorkerPoolStatus
from perdure.spec.validation.resources import validate_pool
from perdure.store.dispatch import pools


@dataclass(frozen=True, slots=True)
class _Verdict:
    reason: str
    message: str = ""
    is_ready: bool = False
    is_stalled: bool = False


async def definition(cluster: Client, namespace: str, name: str) -> WorkerPoolSpec | None:
    """None unless it exists and is valid."""
    body = await cluster.get(POOLS.path(namespace, name))
    try:
        return validate_pool(name, body["spec"]).valid() if body else None
    except InvalidError:
        return None


class PoolReconciler:
    def __init__(
        self, cluster: Client, engine: Engine, installation: Installation, barred_namespace: str | None
    ) -> None:
        self._cluster = cluster
        self._engine = engine
        self._installation = installation
        self._barred_namespace = barred_namespace

    async def reconcile(self, ref: Object) -> bool:
        """True when it wants another look soon. That stands in for a watch on Deployments and on their Pods."""
        namespace, name = ref["metadata"]["namespace"], ref["metadata"]["name"]
        body = await self._cluster.get(POOLS.path(namespace, name))
        if body is None or "deletionTimestamp" in body["metadata"]:
            await pools.forget(self._engine.db, namespace, name)
            return False
        deployment, verdict = await self._deploy(body)
        counts = deployment.get("status", {})
        status = WorkerPoolStatus(
            replicas=counts.get("replicas", 0),
            ready_replicas=counts.get("readyReplicas", 0),
            selector=f"{POOL_LABEL}={name}",
            conditions=statuses.deployment_conditions(
                verdict.reason, verdict.message, is_ready=verdict.is_ready, is_stalled=verdict.is_stalled
            ),
        )
        tenant = await identities.tenant(self._cluster, namespace)
        await pools.record(
            self._engine.db, namespace, tenant.uid, name, None if status.ready_replicas else _holdup(verdict)
        )
        is_written = await statuses.write(self._cluster, POOLS, body, status)
        return not (is_written and (verdict.is_ready or verdict.is_stalled))

    async def _deploy(self, body: Object) -> tuple[Object, _Verdict]:
        """After a change that cannot be made, the workers that there are go on."""
        namespace, name = body["metadata"]["namespace"], body["metadata"]["name"]
        if namespace == self._barred_namespace:
            why = "a pool in the operator's own namespace could read its credentials. Use another namespace"
            return {}, _Verdict("Forbidden", why, is_stalled=True)
        path = DEPLOYMENTS.path(namespace, pool_deployment.deployment_name(name))
        deployment = await self._cluster.get(path) or {}
        if deployment and not controller_of(deployment, "WorkerPool"):
            why = f'there is already a Deployment "{deployment["metadata"]["name"]}". Rename the pool'
            return {}, _Verdict("NameTaken", why, is_stalled=True)
        pods = [pod async for pod in self._cluster.items(PODS.path(namespace), labelSelector=f"{POOL_LABEL}={name}")]
        # From the pool itself, so that a new leader does not roll its Pods.
        root_images = users.root_images_of(deployment["spec"]["template"]) if deployment else set()
        root_images.update(*map(users.refused_images, pods))
        try:
            spec = validate_pool(name, body["spec"]).valid()
            installation = await admission.for_namespace(self._cluster, self._installation, namespace)
            wanted = pool_deployment.build_deployment(body["metadata"], spec, installation, root_images)
            if deployment and await self._keeps_its_authority(deployment, wanted, name):
                _annotations(wanted)[AUTHORITY] = _annotations(deployment)[AUTHORITY]
            if not deployment.get("status", {}).get("availableReplicas"):
                pool_deployment.replace_at_once(wanted)
            deployment = await self._cluster.apply(path, wanted)
        except InvalidError as error:
            return deployment, _Verdict("Invalid", str(error), is_stalled=True)
        except ApiError as error:
            return deployment, _Verdict("Refused", f"Kubernetes refused its Deployment: {error}", is_stalled=True)
        return deployment, await self._assess(deployment, pods, spec.replicas)

    async def _keeps_its_authority(self, deployment: Object, wanted: Object, name: str) -> bool:
        """A new authority rolls the Pods, which may cut a long step short. So it waits until the pool is idle."""
        trusted, current = _annotations(deployment).get(AUTHORITY, ""), _annotations(wanted)[AUTHORITY]
        return (
            trusted != current
            and certificates.will_do(trusted, current, datetime.now(UTC))
            and await pools.is_busy(self._engine.db, deployment["metadata"]["namespace"], name)
        )

    async def _assess(self, deployment: Object, pods: list[Object], wanted: int) -> _Verdict:
        status = deployment.get("status", {})
        counts = {status.get(field, 0) for field in ("replicas", "updatedReplicas", "availableReplicas")}
        if counts == {wanted} and status.get("observedGeneration") == deployment["metadata"]["generation"]:
            return _Verdict("Available" if wanted else "ScaledToZero", is_ready=True)
        conditions = {each["type"]: each for each in status.get("conditions", ())}
        why = conditions.get("ReplicaFailure", {}).get("message")
        namespace = deployment["metadata"]["namespace"]
        await admission.free_quota(self._cluster, self._engine, namespace, why or "")
        for pod in pods:
            why = why or await holdups.why_not_running(self._cluster, pod)
        await admission.make_room(self._cluster, self._engine, namespace, why or "")
        has_given_up = conditions.get("Progressing", {}).get("reason") == "ProgressDeadlineExceeded"
        return _Verdict("Progressing", why or "its Pods are starting or stopping", is_stalled=has_given_up)


def _annotations(deployment: Object) -> Object:
    annotations: Object = deployment["spec"]["template"]["metadata"].get("annotations", {})
    return annotations


def _holdup(verdict: _Verdict) -> str:
    if verdict.is_ready:
        return "is scaled to zero"
    return f"has no worker: {statuses.clip(verdict.message, statuses.MESSAGE_BYTES)}"

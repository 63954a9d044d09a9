"""What a namespace's LimitRanges and ResourceQuotas mean for our Pods."""

import dataclasses
import re
from collections.abc import Sequence
from typing import Final

from perdure.engine.engine import Engine
from perdure.kube.client import PODS, Client, Object, Resource
from perdure.kube.pods.attempt_pod import RUN_UID_LABEL
from perdure.kube.pods.template import Installation
from perdure.spec.fields.pod_merging import amount
from perdure.store.dispatch import launches

_LIMIT_RANGES: Final = Resource("v1", "limitranges")
_FULL_NODE: Final = re.compile(r"Insufficient |Too many pods|anti-affinity|topology spread")


async def for_namespace(cluster: Client, installation: Installation, namespace: str) -> Installation:
    """Read afresh each time, since a LimitRange may be applied together with a Run."""
    limits = [
        limit async for each in cluster.items(_LIMIT_RANGES.path(namespace)) for limit in each["spec"]["limits"] or ()
    ]
    return dataclasses.replace(installation, worker_resources=within(limits, installation.worker_resources))


def within(limits: Sequence[Object], resources: Object) -> Object:
    """A request of ours with no limit beside it is only a last resort, and gives way to the namespace's default."""
    requests = dict(resources.get("requests") or {})
    for name in requests.keys() - set(resources.get("limits") or ()):
        if _has_a_default_request(limits, name):
            del requests[name]
        else:
            requests[name] = max(
                requests[name], *(limit.get("min", {}).get(name, 0) for limit in limits), 0, key=amount
            )
    return resources | {"requests": requests} if "requests" in resources else resources


def _has_a_default_request(limits: Sequence[Object], name: str) -> bool:
    """Where there is none, the API server copies the default limit or the maximum, which no node may have free.

    Such a copy counts only if a smaller request might be too far below its limit.
    """
    has_a_ratio = any(name in limit.get("maxLimitRequestRatio", ()) for limit in limits)
    return any(
        has_a_ratio or limit["defaultRequest"][name] != limit.get("default", {}).get(name)
        for limit in limits
        if name in limit.get("defaultRequest", ())
    )


async def make_room(cluster: Client, engine: Engine, namespace: str, holdup: str) -> bool:
    """Delete the Pods that have started ahead and still wait, if they may be in another's way. False if none is."""
    is_for_a_node = bool(_FULL_NODE.search(holdup))
    if not (is_for_a_node or "quota" in holdup):
        return False
    dismissed = await launches.dismiss_ahead(engine.db, engine.driver, namespace=None if is_for_a_node else namespace)
    for pod in dismissed:
        await cluster.change("DELETE", PODS.path(*pod), {"gracePeriodSeconds": 0})
    return bool(dismissed)


async def free_quota(cluster: Client, engine: Engine, namespace: str, refusal: str) -> None:
    """Failed Pods are kept for people to look at. Only a quota on the number of Pod objects counts them."""
    if "count/pods" not in refusal:
        return
    async for pod in cluster.items(
        PODS.path(namespace), labelSelector=RUN_UID_LABEL, fieldSelector="status.phase=Failed"
    ):
        # Until then the journal has yet to learn why it failed.
        if not await engine.launches.wanted(namespace, pod["metadata"]["name"]):
            await cluster.delete(PODS, pod)

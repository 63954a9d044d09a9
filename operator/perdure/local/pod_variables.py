"""The variables that a process gets in place of what its Pod would have given it: its own fields, and its rights."""

import math
import os
import shutil
import socket
import tempfile
import uuid
from collections.abc import Callable, Mapping
from typing import Final

from perdure.spec.fields.env import POD_MAP_ENTRY, EnvRef, ResourceFieldRef
from perdure.spec.fields.pod import Pod
from perdure.spec.fields.pod_merging import amount

# With no kubeconfig, a client that is itself in a Pod would fall back on that Pod's token.
_NO_CLUSTER: Final = {"KUBECONFIG": os.devnull, "KUBERNETES_SERVICE_HOST": None}
_CAPACITY: Final[Mapping[str, Callable[[], float]]] = {
    "cpu": lambda: os.cpu_count() or 1,
    "memory": lambda: os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE"),
    "ephemeral-storage": lambda: shutil.disk_usage(tempfile.gettempdir()).total,
}


def of(pod: Pod, namespace: str, name: str, references: Mapping[str, EnvRef]) -> dict[str, str | None]:
    """None marks one that is to be unset. A process that asks for a ServiceAccount must not act as the user."""
    found: dict[str, str | None] = {}
    for variable, source in references.items():
        if source.field_ref:
            found[variable] = _field(source.field_ref.field_path, pod, namespace, name)
        elif source.resource_field_ref:
            found[variable] = _resource(source.resource_field_ref, pod)
    return found | (_NO_CLUSTER if pod.service_account_name else {})


def _field(path: str, pod: Pod, namespace: str, name: str) -> str:
    if entry := POD_MAP_ENTRY.fullmatch(path):
        return (pod.labels if entry[1] == "labels" else pod.annotations).get(entry[2], "")
    if path.startswith("status."):
        return "127.0.0.1"
    return {
        "metadata.name": name,
        "metadata.namespace": namespace,
        "metadata.uid": str(uuid.uuid5(uuid.NAMESPACE_URL, f"{namespace}/{name}")),
        "spec.nodeName": socket.gethostname(),
        "spec.serviceAccountName": pod.service_account_name or "default",
    }[path]


def _resource(source: ResourceFieldRef, pod: Pod) -> str:
    """As in Kubernetes, a missing request is the limit, a missing limit is what the node has, and it is rounded up."""
    side, _, name = source.resource.partition(".")
    resources = pod.resources or {}
    written = (resources.get(side) or {}).get(name, (resources.get("limits") or {}).get(name))
    quantity = amount(written) or (_CAPACITY[name]() if side == "limits" else 0)
    # Or a float would make 701 of 700m.
    return str(math.ceil(round(quantity / amount(source.divisor), 9)))

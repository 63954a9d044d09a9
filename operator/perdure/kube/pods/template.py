"""What the Pod of an attempt and the Pods of a pool have in common: the agent, its identity, and its confinement."""

import math
from collections.abc import Container, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Final

from perdure.kube.client import MANAGED, Object
from perdure.kube.identities import WORKER_AUDIENCE
from perdure.kube.pods import secrets
from perdure.kube.pods.users import USER_NAME, Users
from perdure.spec.fields import pod_merging
from perdure.spec.fields.base import GROUP
from perdure.spec.fields.env import EnvRef, secret_flags
from perdure.spec.fields.pod import Pod

STEP_CONTAINER: Final = "step"
SCRATCH: Final = "/perdure/scratch"
AUTHORITY: Final = f"{GROUP}/api-authority"
"""It comes by way of an annotation, since the operator may create nothing else in a tenant's namespace."""

_DEFAULT_CONTAINER: Final = "kubectl.kubernetes.io/default-container"
_HOME: Final = "/perdure/home"
# The agent allows ten seconds for effects under way before the step's own grace period, and must still say goodbye.
_AGENT_SECONDS: Final = 20
_RUNTIME: Final = "/perdure/runtime"
OWN_PYTHON: Final = ("/usr/local/bin/python3", "-I")
_PORTABLE_PYTHON: Final = (
    *(f"{_RUNTIME}/lib/ld.so", "--library-path", f"{_RUNTIME}/lib"),
    *(f"{_RUNTIME}/bin/python", "-I", "-S"),
)
_TOKEN: Final[Object] = {"serviceAccountToken": {"audience": WORKER_AUDIENCE, "path": "token"}}
_AUTHORITY_FILE: Final[Object] = {
    "downwardAPI": {"items": [{"path": "ca.crt", "fieldRef": {"fieldPath": f"metadata.annotations['{AUTHORITY}']"}}]}
}
# By the agent's flag. These include what a LimitRange gave the container. With no limit, it is what its node has.
_OWN_RESOURCES: Final[Mapping[str, tuple[str, Object]]] = {
    "--memory-bytes": ("PERDURE_MEMORY_BYTES", {"resource": "limits.memory"}),
    "--memory-request": ("PERDURE_MEMORY_REQUEST", {"resource": "requests.memory"}),
    "--cpu-request": ("PERDURE_CPU_REQUEST", {"resource": "requests.cpu", "divisor": "1m"}),
}
_AS_WRITTEN: Final[Sequence[str]] = (
    *("nodeSelector", "tolerations", "topologySpreadConstraints", "priorityClassName", "runtimeClassName"),
    *("affinity", "serviceAccountName", "schedulerName", "resourceClaims", "hostAliases", "dnsPolicy", "dnsConfig"),
)


@dataclass(frozen=True, slots=True)
class Installation:
    server: str
    worker_image: str
    worker_pull_policy: str
    worker_pull_secrets: Sequence[str]
    worker_resources: Object
    """For a step that sets none."""
    authority: Path
    """The certificates by which a worker knows the API."""
    pod_defaults: Pod = field(default_factory=Pod)
    has_fixed_ids: bool = True
    images: Mapping[str, Object] = field(default_factory=dict)
    """The `command` and `args` of those whose entrypoint is not looked up."""
    registries: Mapping[str, Object] = field(default_factory=dict)
    """By host, the `url` at which a Pod reaches it and its `ca`."""
    propagated_labels: Sequence[str] = ()


@dataclass(frozen=True, slots=True)
class PodOptions:
    """What tells the Pod of an attempt from that of a pool."""

    image: str | None
    pod: Pod
    flags: Sequence[str]
    variables: Mapping[str, str]
    references: Mapping[str, EnvRef]
    labels: Mapping[str, str]
    annotations: Mapping[str, str]
    grace_period: float = 0
    shares_a_group: bool = False


def pod_template(options: PodOptions, installation: Installation, root_images: Container[str] = ()) -> Object:
    pod = pod_merging.merged(installation.pod_defaults, options.pod)
    written = pod.written()
    image = installation.worker_image if options.image is None else options.image
    context = written.get("securityContext", {})
    may_be_root = pod.run_as_image_user and not context.get("runAsNonRoot") and "runAsUser" not in context
    users = Users(image, context, installation.has_fixed_ids, root_images, options.shares_a_group, may_be_root)
    is_foreign = image != installation.worker_image
    folders = ["home", "scratch", *(["runtime"] if is_foreign else [])]
    resources = _resources(pod.resources, installation.worker_resources)
    setup = [_runtime_copier(installation, resources)] if is_foreign else []
    companions = [
        *written.get("initContainers", ()),
        *(each.written() | {"restartPolicy": "Always"} for each in pod.sidecars),
    ]
    copies = secrets.copies_for(pod)
    falls_back = users.falls_back({"image": image})
    keeps_its_home = is_foreign and not falls_back and "runAsUser" not in users.own
    flags = list(options.flags)
    if keeps_its_home and "HOME" not in {*options.variables, *options.references}:
        flags.append(f"--home={_HOME}")
    if falls_back:
        flags.append(f"--user-name={USER_NAME}")
    if options.shares_a_group:
        flags.append("--group-writable")
    flags += [f"{flag}=$({variable})" for flag, (variable, _) in _OWN_RESOURCES.items()]
    flags += [*copies.flags, *secret_flags(options.references)]
    step = {
        "name": STEP_CONTAINER,
        "image": image,
        "imagePullPolicy": pod.image_pull_policy or (None if is_foreign else installation.worker_pull_policy),
        "command": _command(_PORTABLE_PYTHON if is_foreign else OWN_PYTHON, installation, flags),
        "env": _env(options, home=None if keeps_its_home else _HOME),
        "envFrom": [*map(secrets.without_mask, pod.env_from), *copies.env_from],
        "resources": resources,
        "volumeMounts": [*map(mount_of, [*folders, "identity"]), *pod.volume_mounts, *copies.mounts],
        "terminationMessagePolicy": "FallbackToLogsOnError",
    }
    pull_secrets, ours = pod.image_pull_secrets or [], [{"name": name} for name in installation.worker_pull_secrets]
    spec: Object = {
        **{name: written[name] for name in _AS_WRITTEN if name in written},
        "imagePullSecrets": [*pull_secrets, *(each for each in ours if each not in pull_secrets)],
        "terminationGracePeriodSeconds": _AGENT_SECONDS + math.ceil(options.grace_period),
        "automountServiceAccountToken": pod.service_account_name is not None,
        "enableServiceLinks": False,
        "securityContext": users.of_pod(),
        "initContainers": [each | {"securityContext": users.of_container(each)} for each in (*setup, *companions)],
        "containers": [step | {"securityContext": users.of_container(step)}],
        "volumes": [
            *({"name": f"perdure-{folder}", "emptyDir": {}} for folder in folders),
            {
                "name": "perdure-identity",
                "projected": {"sources": [_TOKEN, _AUTHORITY_FILE]},
            },
            *map(secrets.without_mask, written.get("volumes", ())),
            *copies.volumes,
        ],
    }
    notes = {AUTHORITY: installation.authority.read_text(encoding="utf-8")} | users.annotation([*companions, step])
    metadata = {
        "labels": {**MANAGED, **pod.labels, **options.labels},
        "annotations": {_DEFAULT_CONTAINER: STEP_CONTAINER, **pod.annotations, **options.annotations, **notes},
    }
    return {"metadata": metadata, "spec": spec}


def annotate_unless_set(template: Object, annotations: Mapping[str, str]) -> None:
    template["metadata"]["annotations"] = {**annotations, **template["metadata"]["annotations"]}


def _resources(own: Object | None, ours: Object) -> Object:
    """A step that sets only its memory still needs processor time for its heartbeats.

    So it keeps each request of ours that has no limit beside it, unless it names that resource itself.
    """
    if own is None:
        return ours
    requests, limits = own.get("requests") or {}, own.get("limits") or {}
    if not (own and isinstance(requests, dict) and isinstance(limits, dict)):
        return own
    taken = {*limits, *(ours.get("limits") or ())}
    kept = {name: amount for name, amount in (ours.get("requests") or {}).items() if name not in taken}
    return own | {"requests": kept | requests} if kept else own


def _env(options: PodOptions, home: str | None) -> list[Object]:
    sources: dict[str, Object] = {
        **({"HOME": {"value": home}} if home else {}),
        # Kubernetes would expand $(NAME).
        **{name: {"value": text.replace("$", "$$")} for name, text in options.variables.items()},
        **{name: {"valueFrom": secrets.without_mask(each.written())} for name, each in options.references.items()},
        **{variable: {"valueFrom": {"resourceFieldRef": source}} for variable, source in _OWN_RESOURCES.values()},
    }
    return [{"name": name, **source} for name, source in sources.items()]


def _command(python: Sequence[str], installation: Installation, flags: Sequence[str]) -> list[str]:
    paths = ("--token-file=/perdure/identity/token", f"--scratch={SCRATCH}", "--ca-file=/perdure/identity/ca.crt")
    return [*python, "-m", "perdure_worker", f"--server={installation.server}", *paths, *flags]


def mount_of(folder: str) -> Object:
    return {"name": f"perdure-{folder}", "mountPath": f"/perdure/{folder}"}


def _runtime_copier(installation: Installation, resources: Object) -> Object:
    return {
        "name": "perdure-runtime",
        "image": installation.worker_image,
        "imagePullPolicy": installation.worker_pull_policy,
        "command": ["cp", "-R", "/opt/perdure/runtime/.", _RUNTIME],
        # A quota may demand them of every container. They cost nothing, since this one has ended when the step begins.
        "resources": resources,
        "volumeMounts": [mount_of("runtime")],
    }

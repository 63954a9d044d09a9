"""The Pod for one attempt.

Of what expressions produce, it has only the image and the fields of `pod`. Inputs, arguments and plain variables reach
the agent with its lease, because Kubernetes would expand `$(NAME)` in them and show them to whoever may list Pods.
"""

import hashlib
import math
import re
from collections.abc import Container, Mapping, Sequence
from typing import Final

from perdure.core.model.plan import Workspace
from perdure.engine.errors import CannotStartError
from perdure.engine.ports import Launch
from perdure.kube.client import Object, owned_by
from perdure.kube.pods import entrypoints, loads
from perdure.kube.pods.template import Installation, PodOptions, annotate_unless_set, mount_of, pod_template
from perdure.kube.pods.workspaces import claim_name
from perdure.primitives.identifiers import LABEL_CHARACTERS
from perdure.primitives.values import BadValueError
from perdure.spec.fields import pod_merging
from perdure.spec.fields.base import GROUP
from perdure.spec.fields.env import read_references
from perdure.spec.fields.pod import Pod

RUN_LABEL: Final = f"{GROUP}/run"
RUN_UID_LABEL: Final = f"{GROUP}/run-uid"
_WORKFLOW_LABEL: Final = f"{GROUP}/workflow"
_STEP_LABEL: Final = f"{GROUP}/step"
OWNERLESS: Final = f"{GROUP}/pod-of-a-run-without-object"
"""An annotation with the Pod's own name."""
START_TIMEOUT: Final = f"{GROUP}/start-timeout"
WAITING_TIMEOUT: Final = f"{GROUP}/waiting-timeout"
_WORKSPACE_LABEL: Final = f"{GROUP}/workspace"
# An autoscaler would otherwise evict a running step to save a node.
_STAYS: Final = {"karpenter.sh/do-not-disrupt": "true", "cluster-autoscaler.kubernetes.io/safe-to-evict": "false"}
_SUSPICION_HALVES_IN_SECONDS: Final = 10


def build_pod(
    launch: Launch, installation: Installation, suspect_nodes: Mapping[str, float], root_images: Container[str] = ()
) -> Object:
    run, worker, pod = launch.run, launch.worker, _pod_of(launch)
    timeouts = {START_TIMEOUT: pod.start_timeout, WAITING_TIMEOUT: worker.waiting_timeout or math.inf}
    if not (launch.is_ready or _may_start_ahead(pod_merging.merged(installation.pod_defaults, pod))):
        raise CannotStartError("the installation's podDefaults keep it from starting ahead")
    names = {RUN_LABEL: run.name, _WORKFLOW_LABEL: run.workflow, _STEP_LABEL: launch.task.step}
    options = PodOptions(
        launch.payload.image,
        pod,
        flags=["--chaos"] * bool(run.scenario),
        variables={},
        references=read_references(worker.references),
        labels={label: _label_value(name) for label, name in names.items() if name} | {RUN_UID_LABEL: run.uid},
        annotations={f"{GROUP}/task": launch.task.name} | {name: str(seconds) for name, seconds in timeouts.items()},
        grace_period=worker.grace_period,
        shares_a_group=launch.shares_a_group,
    )
    body, owner = pod_template(options, installation, root_images), owned_by("Run", {"name": run.name, "uid": run.uid})
    annotate_unless_set(body, _STAYS)
    # Only those that the installation lists, since a label can put a Pod behind a Service.
    copied = {key: launch.labels[key] for key in installation.propagated_labels if key in launch.labels}
    body["metadata"]["labels"] = copied | body["metadata"]["labels"]
    body["metadata"] |= {"name": launch.name, "namespace": run.namespace}
    if run.has_object:
        body["metadata"]["ownerReferences"] = [owner]
    else:
        body["metadata"]["annotations"][OWNERLESS] = launch.name
    body["spec"] |= {"restartPolicy": "Never", "affinity": _avoiding(suspect_nodes, body["spec"].get("affinity", {}))}
    if launch.workspace:
        _add_the_workspace(body, launch, launch.workspace)
    _mount_the_workspace(body["spec"], has_one=bool(launch.workspace))
    loads.make_room(body, launch.payload.load, installation)
    if launch.needs_its_entrypoint:
        entrypoints.provide(body, installation)
    return {"apiVersion": "v1", "kind": "Pod", **body}


def _may_start_ahead(pod: Pod) -> bool:
    return pod.is_self_contained if pod.start_ahead is None else pod.start_ahead


def _pod_of(launch: Launch) -> Pod:
    try:
        return pod_merging.for_an_attempt(launch.worker.pod, launch.payload.pod)
    except BadValueError as error:
        raise CannotStartError(str(error)) from None


def _add_the_workspace(body: Object, launch: Launch, workspace: Workspace) -> None:
    spec, label = body["spec"], {_WORKSPACE_LABEL: launch.first_run}
    [step], mount = spec["containers"], mount_of("workspace")
    spec["volumes"].append(
        {"name": mount["name"], "persistentVolumeClaim": {"claimName": claim_name(launch.first_run)}}
    )
    step["volumeMounts"].append(mount)
    step["env"].append({"name": "PERDURE_WORKSPACE", "value": mount["mountPath"]})
    body["metadata"]["labels"] |= label
    if "ReadWriteMany" not in workspace.access_modes:
        # On another node it waits for the volume. It is no requirement, or a Pod on a dead node would bind all others.
        beside = {"labelSelector": {"matchLabels": label}, "topologyKey": "kubernetes.io/hostname"}
        spec["affinity"] = _preferring(spec["affinity"], "podAffinity", [{"weight": 100, "podAffinityTerm": beside}])


def _mount_the_workspace(spec: Object, *, has_one: bool) -> None:
    """Each volume of that kind becomes the one of its claim, since a kubelet cannot mount a claim as two."""
    folders = {each["name"]: each["workspace"].get("subPath") or "" for each in spec["volumes"] if "workspace" in each}
    spec["volumes"] = [each for each in spec["volumes"] if each["name"] not in folders]
    for container in (*spec["initContainers"], *spec["containers"]):
        for index, mount in enumerate(container.get("volumeMounts", ())):
            if (name := mount.get("name")) in [*folders]:
                if not has_one:
                    raise CannotStartError(f'the volume "{name}" is the workspace, and this run has none')
                path = "/".join(filter(None, (folders[name], str(mount.get("subPath") or ""))))
                container["volumeMounts"][index] = mount | {"name": mount_of("workspace")["name"], "subPath": path}


def _label_value(name: str) -> str:
    """An undo's `charge/undo` becomes `charge.undo`. Any other name that a label cannot hold ends in a digest."""
    text = name.replace("/", ".")
    if len(text) <= LABEL_CHARACTERS and re.fullmatch(r"[^-_.](.*[^-_.])?", text):
        return text
    return f"{text[: LABEL_CHARACTERS - 11]}-{hashlib.sha256(name.encode()).hexdigest()[:10]}".lstrip("-_.")


def _avoiding(seconds_since: Mapping[str, float], affinity: Object) -> Object:
    """A node that is dead or refuses Pods looks Ready for a while. It is only a preference, as there may be no other.

    A worker may also go silent on a good node, so all may be suspected. The latest trouble then counts for most.
    """
    if not seconds_since:
        return affinity
    latest = min(seconds_since.values())
    elsewhere = [
        {
            "weight": math.ceil(100 / 2 ** ((seconds - latest) / _SUSPICION_HALVES_IN_SECONDS)),
            "preference": {"matchFields": [{"key": "metadata.name", "operator": "NotIn", "values": [node]}]},
        }
        for node, seconds in seconds_since.items()
    ]
    return _preferring(affinity, "nodeAffinity", elsewhere)


def _preferring(affinity: Object, kind: str, more: Sequence[Object]) -> Object:
    preferred = "preferredDuringSchedulingIgnoredDuringExecution"
    match affinity.get(kind, {}):
        case dict(own) if isinstance(terms := own.get(preferred, []), list):
            return affinity | {kind: own | {preferred: [*terms, *more]}}
    return affinity

"""A step's whole `pod`, from the workflow's settings, the template's and their patches."""

from collections.abc import Iterable
from typing import Final

from perdure.argo.language import tags
from perdure.argo.scopes import Scope, Settings, present
from perdure.argo.source import labels
from perdure.argo.source.nodes import Node, merged
from perdure.argo.templates.policies import FOR_EVER
from perdure.primitives.values import Json
from perdure.spec.fields.pod import SecurityContext, Volume
from perdure.spec.yaml_writer import Commented

AS_IN_ARGO: Final[dict[str, Json]] = {
    Commented(
        "serviceAccountName",
        "As in Argo: an API token, and the image's user even if that is root. Remove what the steps do not need.",
    ): "default",
    "runAsImageUser": True,
}
INHERITED: Final = ("nodeSelector", "tolerations", "affinity")
"""A group's apply to the Pods directly within it. It has no use for any other."""
REPLACED: Final = (*INHERITED, "securityContext")
"""A template's take the place of the workflow's, where Perdure would merge them."""

_EVALUATED: Final = ("nodeSelector", "affinity", "tolerations", "priorityClassName")
_LITERAL: Final = ("serviceAccountName", "schedulerName", "resourceClaims")
_OF_BOTH: Final = (
    *_EVALUATED,
    *_LITERAL,
    "hostAliases",
    "securityContext",
    "automountServiceAccountToken",
    "podSpecPatch",
    "podResources",
)
_OF_THE_WORKFLOW: Final = ("imagePullSecrets", "dnsConfig", "dnsPolicy")
TEMPLATE_FIELDS: Final = (*_OF_BOTH, "metadata", "volumes", "sidecars", "initContainers")
WORKFLOW_FIELDS: Final = (*_OF_BOTH, *_OF_THE_WORKFLOW, "podMetadata", "podPriorityClassName", "volumes")
CONTAINER_FIELDS: Final = ("resources", "volumeMounts", "envFrom", "imagePullPolicy", "securityContext")

_UNCONFINED: Final = "a step cannot be Unconfined. Use a Localhost profile, or start a Job from a kubernetes step."
_PATCHED: Final = (
    *_EVALUATED,
    *_LITERAL,
    *_OF_THE_WORKFLOW,
    "hostAliases",
    "topologySpreadConstraints",
    "runtimeClassName",
)
_VOLUME_KINDS: Final = [field.alias or name for name, field in Volume.model_fields.items()]
_USER_FIELDS: Final = [field.alias or name for name, field in SecurityContext.model_fields.items()]


def of_the_workflow(scope: Scope) -> dict[str, Json]:
    """What any Pod of the workflow has."""
    return _combined(scope, None, None)


def of_a_step(scope: Scope, container: Node | None = None) -> dict[str, Json]:
    template = scope.template.node
    scope.unit.pod_fields.update(field for field in (*REPLACED, "hostAliases") if template[field].value)
    pod = _combined(scope, template, container)
    for field in ("initContainers", "sidecars"):
        pod |= present({field: [_companion(each, scope, pod.get("volumeMounts", [])) for each in template[field]]})
    if "initContainers" in pod:
        pod[Commented("startTimeout", "As in Argo, an init container may take any time.")] = FOR_EVER
    containers = [pod, *pod.get("initContainers", ()), *pod.get("sidecars", ())]
    mounted = (mount["name"] for each in containers for mount in each.get("volumeMounts", ()))
    return pod | present({"volumes": volumes(mounted, scope, template["volumes"].by_name())})


def volumes(names: Iterable[str], scope: Scope, own: dict[str, Node]) -> list[Json]:
    settings, found = scope.unit.settings, []
    declared = settings.named("volumes") | own
    claims = [claim["metadata"]["name"].text for claim in settings["volumeClaimTemplates"]]
    for name in dict.fromkeys(names):
        if name in declared:
            found.append(scope.literal(declared[name].only(*_VOLUME_KINDS)))
        elif name in claims:
            scope.unit.has_the_workspace = True
            found.append({"name": name, "workspace": {"subPath": name} if len(claims) > 1 else {}})
        else:
            scope.unit.volumes.add(name)
    return found


def _combined(scope: Scope, template: Node | None, container: Node | None) -> dict[str, Json]:
    settings = scope.unit.settings
    layers: list[Settings | Node] = [settings, *filter(None, [template])]
    pod: dict[str, Json] = dict(AS_IN_ARGO) if scope.unit.root else {}
    pod |= present({field: scope.literal(settings[field]) for field in _OF_THE_WORKFLOW})
    pod |= present({"priorityClassName": scope.evaluated(settings["podPriorityClassName"])})
    for layer, about in zip(layers, ("podMetadata", "metadata"), strict=False):
        pod |= present({field: scope.literal(layer[field]) or None for field in _LITERAL})
        pod |= present({field: scope.evaluated(layer[field]) or None for field in _EVALUATED})
        pod |= present({"securityContext": scope.literal(layer["securityContext"].only(*_USER_FIELDS))})
        pod = merged(pod, _metadata(layer[about].only("labels", "annotations"), scope))
        if "Unconfined" in str(pod.get("securityContext")):
            raise layer["securityContext"].refusal(_UNCONFINED)
        if "windows" in (each.value for each in layer["nodeSelector"].entries().values()):
            raise layer["nodeSelector"].refusal("a step cannot run on Windows. Start a Job from a kubernetes step.")
    pod |= present({"hostAliases": [scope.literal(each) for layer in layers for each in layer["hostAliases"]]})
    pod = merged(pod, _of_a_container(container, scope) if container else {})
    if budget := next(filter(None, (layer["podResources"] for layer in reversed(layers))), None):
        budget.note('"podResources" now applies to the container of the step, and not to its sidecars.')
        pod["resources"] = merged(scope.evaluated(budget), pod.get("resources"))
    for patch in filter(None, (layer["podSpecPatch"] for layer in layers)):
        pod = merged(pod, _patch(patch.holding(tags.document(patch, scope))) if patch.text.strip() else {})
    token = next(filter(None, (layer["automountServiceAccountToken"] for layer in reversed(layers))), None)
    if token and not token.is_true and pod.pop("serviceAccountName", None) != "default":
        raise token.refusal('a step that has a ServiceAccount gets its token. Remove this, or "serviceAccountName".')
    return present(pod)


def _metadata(about: Node, scope: Scope) -> dict[str, Json]:
    texts = {each: scope.text(each) for each in about["labels"].entries().values()}
    fields = {
        "labels": {each.field: text.field for each, text in texts.items() if labels.is_kept(each, text.constant)},
        "annotations": {key: scope.text(each).field for key, each in about["annotations"].entries().items()},
    }
    return present(fields)


def _of_a_container(container: Node, scope: Scope) -> dict[str, Json]:
    container["volumeMounts"].require("name")
    fields = {field: scope.literal(container[field]) for field in ("volumeMounts", "envFrom", "imagePullPolicy")}
    user = _user(container["securityContext"], _USER_FIELDS)
    return present(
        {"resources": scope.evaluated(container["resources"]), **fields, "securityContext": scope.literal(user)}
    )


def _user(context: Node, fields: list[str]) -> Node:
    if "Unconfined" in str(context.value):
        raise context.refusal(_UNCONFINED)
    context.only(*fields, "capabilities")["capabilities"].only("drop")
    return context.holding({key: each.value for key, each in context.entries().items() if key in fields})


def _companion(container: Node, scope: Scope, mounts_of_the_step: list[Json]) -> dict[str, Json]:
    kept = ("name", "image", "imagePullPolicy", "command", "args", "env", "envFrom", "resources", "volumeMounts")
    container.only(*kept, "securityContext", "mirrorVolumeMounts")
    container["volumeMounts"].require("name")
    fields = {field: scope.literal(container[field]) for field in kept}
    fields["securityContext"] = _user(container["securityContext"], ["runAsUser", "runAsGroup", "runAsNonRoot"]).value
    fields["securityContext"].pop("runAsNonRoot", None)
    if container["mirrorVolumeMounts"].is_true:
        fields["volumeMounts"] = [*(fields["volumeMounts"] or ()), *mounts_of_the_step]
    return present(fields)


def _patch(patch: Node) -> dict[str, Json]:
    """Its tags are expressions already."""
    patch.only(*_PATCHED, "containers", "initContainers", "securityContext")
    pod = {field: patch[field].value for field in _PATCHED}
    pod["securityContext"] = patch["securityContext"].only(*_USER_FIELDS).value
    for container in (*patch["containers"], *patch["initContainers"]):
        if (name := container["name"].text) in ("init", "wait"):
            patch.note(f'the patch of "{name}" is dropped, since that container is Argo\'s own.')
        elif name == "main":
            container.only("name", "resources", "imagePullPolicy", "securityContext")
            own = {field: container[field].value for field in ("resources", "imagePullPolicy")}
            pod = merged(pod, own | {"securityContext": _user(container["securityContext"], _USER_FIELDS).value})
        else:
            raise patch.refusal(f'a patch of the container "{name}" cannot be converted. Write it in that container.')
    return present(pod)

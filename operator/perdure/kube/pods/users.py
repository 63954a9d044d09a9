"""Which user each container runs as: the one that the step names, else its image's, else 65532.

The operator cannot look into an image. So a container first gets no user, and the kubelet refuses to start it if the
image's own is root, or a name that could be. The Pod is then created again with 65532, and the image is remembered.

A container that a webhook injects can be given a user only through the whole Pod. If one is refused, what is remembered
is the Pod of that step's image.
"""

import json
from collections.abc import Container, Iterator
from dataclasses import dataclass
from typing import Final

from cachetools import LRUCache

from perdure.kube.client import Object
from perdure.spec.fields.base import GROUP

USER: Final = 65532
USER_NAME: Final = "perdure"
IMAGES: Final = f"{GROUP}/images"
"""The containers whose user depends on their image. Admission may rewrite the images in the Pod's own spec."""

_WHOLE_POD: Final = "*"
_REFUSAL: Final = "container has runAsNonRoot and image"
_MAX_REMEMBERED: Final = 1_000


@dataclass(frozen=True, slots=True)
class Users:
    """The rules for one Pod."""

    image: str
    """That of the step."""
    own: Object
    """The `securityContext` that the step sets."""
    has_fixed_ids: bool
    """False where the platform assigns them, and refuses a Pod that sets any."""
    root_images: Container[str]
    shares_a_group: bool
    may_be_root: bool = False
    """Whether each container is to have its image's user, whoever that is."""

    def of_pod(self) -> Object:
        context: Object = {"seccompProfile": {"type": "RuntimeDefault"}}
        context |= {"fsGroup": USER, "fsGroupChangePolicy": "OnRootMismatch"} if self.has_fixed_ids else {}
        if "runAsUser" in self.own:
            return context | {"runAsNonRoot": self.own["runAsUser"] != 0} | self.own
        context |= {"runAsUser": USER} if self.falls_back(self._whole_pod) else {}
        # containerd refuses a Pod that has a group and no user. And `runAsNonRoot: false` alone does not ask for root.
        own = {name: each for name, each in self.own.items() if name != "runAsGroup"}
        return context | own | {"runAsNonRoot": not self.may_be_root}

    def of_container(self, container: Object) -> Object:
        own, falls_back = container.get("securityContext", {}), self.falls_back(container)
        context: Object = {"allowPrivilegeEscalation": False} | ({"runAsUser": USER} if falls_back else {})
        if "runAsGroup" in self.own:
            context["runAsGroup"] = self.own["runAsGroup"]
        elif self.has_fixed_ids and (falls_back or self.shares_a_group or "runAsUser" in self.own):
            context["runAsGroup"] = USER
        context |= own
        # Whoever asks for root wants to install packages or change owners, and keeps the usual capabilities.
        if (self.own | own).get("runAsUser", 0 if self.may_be_root else None) == 0:
            return context | {"runAsNonRoot": False}
        return context | {"capabilities": {"drop": ["ALL"]}}

    def depends_on_the_image(self, container: Object) -> bool:
        is_named = "runAsUser" in self.own | container.get("securityContext", {})
        return self.has_fixed_ids and not (is_named or self.may_be_root)

    def falls_back(self, container: Object) -> bool:
        images = (container["image"], self._whole_pod["image"])
        return self.depends_on_the_image(container) and any(each in self.root_images for each in images)

    def annotation(self, containers: list[Object]) -> dict[str, str]:
        noted = {
            each["name"]: {"image": each["image"], "isRoot": self.falls_back(each)}
            for each in (*containers, self._whole_pod)
            if self.depends_on_the_image(each)
        }
        return {IMAGES: json.dumps(noted)}

    @property
    def _whole_pod(self) -> Object:
        return {"name": _WHOLE_POD, "image": f"the Pod of {self.image}"}


class RootImages:
    """Those that a kubelet has refused, for each namespace apart, since a tenant can forge what its own Pods say.

    A tag is tried afresh once it is seen to mean another image.
    """

    def __init__(self) -> None:
        self._digests: LRUCache[str, LRUCache[str, str | None]] = LRUCache(_MAX_REMEMBERED)

    def of(self, namespace: str) -> Container[str]:
        return self._digests.get(namespace, ())

    def observe(self, pod: Object) -> None:
        if (namespace := pod["metadata"]["namespace"]) not in self._digests:
            self._digests[namespace] = LRUCache(_MAX_REMEMBERED)
        digests = self._digests[namespace]
        for image, is_root, status in _noted(pod):
            if _is_refused(status) and not is_root:
                digests.setdefault(image, None)
            elif (digest := status.get("imageID")) and image in digests:
                if digests[image] in (None, digest):
                    digests[image] = digest
                else:
                    del digests[image]


def refused_images(pod: Object) -> set[str]:
    """Those that would start as 65532."""
    return {image for image, is_root, status in _noted(pod) if _is_refused(status) and not is_root}


def is_kept_from_starting(pod: Object) -> bool:
    """Not by a container that was injected beside the step. The step starts without it, and must not be cut short."""
    injected = {each["name"] for each in pod["spec"]["containers"]} - _notes(pod).keys()
    return any(
        _is_refused(status) and not is_root and status["name"] not in injected for _, is_root, status in _noted(pod)
    )


def root_images_of(template: Object) -> set[str]:
    return {image for image, is_root, _ in _noted(template) if is_root}


def container_statuses(pod: Object) -> list[Object]:
    status = pod.get("status", {})
    return [*status.get("initContainerStatuses", ()), *status.get("containerStatuses", ())]


def _notes(pod: Object) -> Object:
    notes: Object = json.loads(pod["metadata"].get("annotations", {}).get(IMAGES, "{}"))
    return notes


def _noted(pod: Object) -> Iterator[tuple[str, bool, Object]]:
    notes = _notes(pod)
    statuses = {each["name"]: each for each in container_statuses(pod)}
    statuses[_WHOLE_POD] = next(
        (each for name, each in statuses.items() if name not in notes and _is_refused(each)), {}
    )
    for name, note in notes.items():
        yield note["image"], note["isRoot"], statuses.get(name, {})


def _is_refused(status: Object) -> bool:
    return _REFUSAL in status.get("state", {}).get("waiting", {}).get("message", "")

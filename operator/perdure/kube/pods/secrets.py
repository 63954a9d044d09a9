"""Lets the agent of a Pod know the Secrets of `envFrom` and of volumes, so that it can mask them.

The operator may not read a Secret, and so does not know its keys. The Pod therefore takes each Secret a second time,
under a prefix or in a folder where the agent finds nothing else.
"""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Final

from perdure.kube.client import Object
from perdure.primitives.values import Json
from perdure.spec.fields.env import secret_flag
from perdure.spec.fields.pod import Pod, Volume

LOOKUP_CONTAINER: Final = "perdure-entrypoint"
"""It has the pull secrets, and shares no volume with a sidecar."""

# The Pod may have no fsGroup. Only the step's container mounts the copies.
_READABLE: Final = 0o444
_CONFIDENTIAL_SOURCES: Final = frozenset({"secret", "csi", "secretKeyRef", "secretRef"})


@dataclass(frozen=True, slots=True)
class SecretCopies:
    """What to add to the Pod, and to its step's container."""

    flags: list[str] = field(default_factory=list)
    env_from: list[Object] = field(default_factory=list)
    volumes: list[Object] = field(default_factory=list)
    mounts: list[Object] = field(default_factory=list)


def copies_for(pod: Pod) -> SecretCopies:
    copies = SecretCopies()
    for number, entry in enumerate(pod.env_from):
        if "secretRef" in entry:
            prefix, own_prefix = f"PERDURE_SECRET_{number}_", str(entry.get("prefix") or "")
            copies.env_from.append({"secretRef": entry["secretRef"], "prefix": prefix})
            # Kubernetes would expand $(NAME) in the command.
            copies.flags.append(secret_flag(entry.get("mask"), copies=prefix, prefix=own_prefix.replace("$", "$$")))
    for number, (volume, secret) in enumerate(_mounted_secrets(pod)):
        name, folder = f"perdure-secret-{number}", f"/perdure/secrets/{number}"
        copies.volumes.append({"name": name, "secret": secret})
        copies.mounts.append({"name": name, "mountPath": folder, "readOnly": True})
        copies.flags.append(secret_flag(volume.mask, folder=folder, volume=volume.name))
    return copies


def without_mask(entry: Object) -> Object:
    """`mask` is Perdure's own field, which Kubernetes does not know."""
    return {name: value for name, value in entry.items() if name != "mask"}


def _mounted_secrets(pod: Pod) -> Iterator[tuple[Volume, Object]]:
    """Each with the keys that the step can read and no others, in files that are named after those keys."""
    for volume in (volume for volume in pod.volumes if volume.mask is not False):
        paths = [mount.get("subPath") for mount in pod.volume_mounts if mount.get("name") == volume.name]
        for name, items in _sources(volume) if paths else ():
            secret = {"secretName": name, "optional": True, "defaultMode": _READABLE}
            if not (items or all(paths)):
                yield volume, secret
            elif keys := _keys_within(items or [{"key": path, "path": path} for path in paths], paths):
                yield volume, secret | {"items": [{"key": key, "path": key} for key in keys]}


def _sources(volume: Volume) -> Iterator[tuple[object, list[Object]]]:
    """The name and the `items` of each Secret. What is malformed is left for the API server to refuse."""
    secrets: list[Json] = [volume.secret | {"name": volume.secret.get("secretName")}] if volume.secret else []
    match volume.projected:
        case {"sources": list(sources)}:
            secrets += (source.get("secret") for source in sources if isinstance(source, dict))
    for secret in secrets:
        match secret:
            case {"name": name, "items": list(items)}:
                yield name, [item for item in items if isinstance(item, dict)]
            case {"name": name}:
                yield name, []


def _keys_within(items: list[Object], sub_paths: list[object]) -> list[str]:
    def is_mounted(item: Object) -> bool:
        return any(not path or f"{item.get('path')}/".startswith(f"{str(path).rstrip('/')}/") for path in sub_paths)

    return sorted({str(item.get("key")) for item in items if is_mounted(item)})


def is_any_given_to_a_sidecar(pod: Object) -> bool:
    """Sidecars have no agent to mask what they print, and one may pass a Secret to another through a volume."""
    sidecars = [each for each in pod["spec"]["initContainers"] if each["name"] != LOOKUP_CONTAINER]
    mounted = {mount["name"] for each in sidecars for mount in each.get("volumeMounts", ())}
    volumes = [each for each in pod["spec"]["volumes"] if each["name"] in mounted]
    sources = [
        *volumes,
        *(source for each in volumes for source in each.get("projected", {}).get("sources") or ()),
        *(variable.get("valueFrom", {}) for each in sidecars for variable in each.get("env", ())),
        *(source for each in sidecars for source in each.get("envFrom", ())),
    ]
    return any(source.keys() & _CONFIDENTIAL_SOURCES for source in sources)

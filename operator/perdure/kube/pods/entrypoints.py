"""Tells the agent the entrypoint of its image, for a `run` step that has neither a script nor a command.

Kubernetes shows no image's entrypoint. Unless the installation knows it, an init container asks the image's registry,
and leaves the answer in a volume. Only that container mounts the pull secrets, and it runs none of the step's code.
"""

import json
import re
from collections.abc import Mapping
from typing import Final

from perdure.kube.client import Object
from perdure.kube.pods.secrets import LOOKUP_CONTAINER
from perdure.kube.pods.template import OWN_PYTHON, Installation, mount_of
from perdure.primitives.identifiers import is_pinned
from perdure.primitives.values import Json

_ANSWER: Final = "/perdure/entrypoint/answer.json"
_PULL_SECRETS: Final = "/perdure/pull-secrets"
_READABLE: Final = 0o444


def provide(pod: Object, installation: Installation) -> None:
    spec = pod["spec"]
    [step] = spec["containers"]
    known = _known(step["image"], installation.images)
    step["command"].append(f"--entrypoint={_argument({'file': _ANSWER} if known is None else known)}")
    if known is not None:
        return
    # A node may have an older image under this tag than the one that the registry describes.
    if not is_pinned(step["image"]):
        step["imagePullPolicy"] = "Always"
    mount = mount_of("entrypoint")
    spec["volumes"].append({"name": mount["name"], "emptyDir": {}})
    step["volumeMounts"].append(mount | {"readOnly": True})
    request = {"image": step["image"], "registries": installation.registries, "pullSecrets": _PULL_SECRETS}
    lookup = {
        "name": LOOKUP_CONTAINER,
        "image": installation.worker_image,
        "imagePullPolicy": installation.worker_pull_policy,
        "command": [*OWN_PYTHON, "-m", "perdure_worker._registry", _argument(request), _ANSWER],
        # For the proxy.
        "env": [each for each in step["env"] if each["name"].lower().endswith("_proxy")],
        "envFrom": step["envFrom"],
        "resources": step["resources"],
        "securityContext": step["securityContext"],
        "volumeMounts": [mount],
    }
    # After the sidecars, one of which may be the proxy.
    spec["initContainers"].append(lookup)


def lookup_of(pod: Object) -> Object | None:
    return next((each for each in pod["spec"]["initContainers"] if each["name"] == LOOKUP_CONTAINER), None)


def mount_pull_secrets(pod: Object, lookup: Object, admitted: Object) -> None:
    """Those of the Pod as it would be admitted, which may be its ServiceAccount's or come from a webhook."""
    for number, secret in enumerate(each for each in admitted["spec"].get("imagePullSecrets", ()) if each.get("name")):
        name = f"perdure-pull-secret-{number}"
        # The kubelet passes over one that is missing, too.
        source = {"secretName": secret["name"], "optional": True, "defaultMode": _READABLE}
        pod["spec"]["volumes"].append({"name": name, "secret": source})
        lookup["volumeMounts"].append({"name": name, "mountPath": f"{_PULL_SECRETS}/{number:03}", "readOnly": True})


def _known(image: str, images: Mapping[str, Json]) -> Json:
    """Under the image's name as it is written, or that without its digest, or without its tag too."""
    tagged = image.partition("@")[0]
    return next((images[name] for name in (image, tagged, re.sub(r":[^/]*$", "", tagged)) if name in images), None)


def _argument(value: Json) -> str:
    """Kubernetes would expand $(NAME)."""
    return json.dumps(value).replace("$", "$$")

"""Mounts for the paths in a step's `load`, since an image seldom lets its user write anywhere but /tmp."""

import posixpath
from collections.abc import Mapping
from pathlib import PurePosixPath
from typing import Final

from perdure.kube.client import Object
from perdure.kube.pods.template import Installation, mount_of
from perdure.primitives.files import File, Load, TextFile

_WRITABLE: Final = ("/tmp", "/var/tmp", "/dev/shm", "/perdure")
# A subPath that does not exist becomes a folder. Any user may write these, whoever the step's turns out to be.
_MAKE_FILES: Final = 'for each; do install -m "${each#*:}" /dev/null "/perdure/loads/${each%:*}"; done'


def make_room(pod: Object, loads: Mapping[str, Load], installation: Installation) -> None:
    spec, volume = pod["spec"], mount_of("loads")
    [step] = spec["containers"]
    writable = [*_WRITABLE, *(mount.get("mountPath") or "" for mount in step["volumeMounts"])]
    paths = {posixpath.normpath(written): value for written, value in loads.items() if written.startswith("/")}
    needy = {path: value for path, value in paths.items() if not any(map(PurePosixPath(path).is_relative_to, writable))}
    if not needy or spec["securityContext"].get("runAsUser") == 0:
        return
    spec["volumes"].append({"name": volume["name"], "emptyDir": {}})
    files = []
    for number, (path, value) in enumerate(needy.items()):
        step["volumeMounts"].append({"name": volume["name"], "mountPath": path, "subPath": str(number)})
        if isinstance(value, TextFile) or (isinstance(value, File) and not value.folder):
            files.append(f"{number}:{777 if value.executable else 666}")
    if files:
        maker = {
            "name": "perdure-loads",
            "image": installation.worker_image,
            "imagePullPolicy": installation.worker_pull_policy,
            "command": ["sh", "-ec", _MAKE_FILES, "sh", *files],
            "resources": step["resources"],
            "securityContext": step["securityContext"],
            "volumeMounts": [volume],
        }
        spec["initContainers"].insert(0, maker)

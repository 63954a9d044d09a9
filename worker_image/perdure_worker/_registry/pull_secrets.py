"""Which logins of the Pod's pull secrets are for an image, by the kubelet's rules. Each secret is a folder."""

from __future__ import annotations

import base64
import contextlib
import fnmatch
import json
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

from perdure_worker._registry.references import DOCKER_HUB


class Login(NamedTuple):
    user: str
    password: str

    @property
    def encoded(self) -> str:
        return base64.b64encode(f"{self.user}:{self.password}".encode()).decode()


def logins_for(folder: Path, *repositories: str) -> list[Login]:
    """For repositories written as HOST/PATH. The more specific entries come first."""
    entries = sorted(_entries(folder), key=lambda entry: entry[0], reverse=True)
    logins = []
    for repository in repositories:
        logins += [login for pattern, login in entries if _matches(pattern, repository)]
        if repository.startswith(f"{DOCKER_HUB}/"):
            logins += [login for pattern, login in entries if pattern == f"index.{DOCKER_HUB}"]
    return list(dict.fromkeys(logins))


def authorities(folder: Path) -> list[str]:
    return [file.read_text(encoding="ascii", errors="ignore") for file in sorted(folder.glob("*/ca.crt"))]


def _entries(folder: Path) -> Iterator[tuple[str, Login]]:
    """What is malformed is passed over, as the kubelet does."""
    for file in sorted([*folder.glob("*/.dockerconfigjson"), *folder.glob("*/.dockercfg")]):
        with contextlib.suppress(ValueError, LookupError, TypeError, AttributeError):
            content = json.loads(file.read_bytes())
            for place, entry in (content if file.name == ".dockercfg" else content["auths"]).items():
                if (login := _login(entry)).password:
                    yield _pattern(place), login


def _login(entry: dict[str, Any]) -> Login:
    if encoded := entry.get("auth"):
        user, _, password = base64.b64decode(f"{encoded.strip()}==").decode().partition(":")
        return Login(user, password)
    return Login(str(entry.get("username", "")), str(entry.get("password", "")))


def _pattern(place: str) -> str:
    """Docker writes some entries as URLs of the API, such as https://index.docker.io/v1/."""
    host, slash, path = re.sub(r"^https?://", "", place).partition("/")
    path = re.sub(r"^/v[12]/", "/", slash + path)
    return host if path == "/" else host + path


def _matches(pattern: str, repository: str) -> bool:
    """A wildcard stands for one label of the host at most. The ports must be the same, and the path a prefix."""
    (labels, port, path), (its_labels, its_port, its_path) = _split(pattern), _split(repository)
    if port != its_port or len(labels) != len(its_labels) or not its_path.startswith(path):
        return False
    return labels == its_labels or all(map(fnmatch.fnmatchcase, its_labels, labels))


def _split(place: str) -> tuple[list[str], str, str]:
    authority, _, path = place.partition("/")
    host = re.sub(r":[0-9]+$", "", authority)
    return host.split("."), authority[len(host) :], path

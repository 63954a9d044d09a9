"""The parts of an image's name, with Docker's defaults."""

from __future__ import annotations

import re
from typing import NamedTuple

DOCKER_HUB = "docker.io"

_HOST = r"(?:[A-Za-z0-9](?:[-.A-Za-z0-9]*[A-Za-z0-9])?|\[[0-9A-Fa-f:]+\])(?::[0-9]{1,5})?"
_COMPONENT = r"[a-z0-9]+(?:(?:[._]|__|-+)[a-z0-9]+)*"
_REST = (
    rf"({_COMPONENT}(?:/{_COMPONENT})*)(?::(\w[-.\w]{{0,127}}))?(?:@(sha256:[0-9a-f]{{64}}|sha512:[0-9a-f]{{128}}))?"
)


class Reference(NamedTuple):
    registry: str
    repository: str
    version: str
    """A digest, or else a tag."""

    @classmethod
    def parse(cls, image: str) -> Reference:
        registry, slash, rest = image.partition("/")
        # Nothing else tells a host from the first part of a path.
        if not (slash and (re.search(r"[.:A-Z]", registry) or registry == "localhost")):
            registry, rest = DOCKER_HUB, image
        if not (re.fullmatch(_HOST, registry) and (parts := re.fullmatch(_REST, rest, re.ASCII))):
            raise ValueError("that is not the name of an image")
        repository, tag, digest = parts.groups()
        if registry in (DOCKER_HUB, f"index.{DOCKER_HUB}"):
            registry, repository = DOCKER_HUB, repository if "/" in repository else f"library/{repository}"
        return cls(registry, repository, digest or tag or "latest")

    @property
    def usual_url(self) -> str:
        return f"https://registry-1.{DOCKER_HUB}" if self.registry == DOCKER_HUB else f"https://{self.registry}"

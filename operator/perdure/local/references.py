"""Secrets and ConfigMaps for a local run, from manifests in the same files."""

import base64
from collections.abc import Iterable

from perdure.engine.ports import CannotStartError
from perdure.spec import values
from perdure.spec.env import KeyRef
from perdure.spec.steps import Step
from perdure.spec.values import Json


class References:
    def __init__(self, manifests: Iterable[dict[str, Json]]) -> None:
        self._objects = {(str(each.get("kind")), str(_map(each, "metadata").get("name"))): each for each in manifests}

    def environment(self, step: Step) -> dict[str, str | None]:
        """The variables that a kubelet would resolve. None marks an optional one that is missing."""
        resolved = {}
        for name, source in step.references.items():
            if source.secret_key_ref:
                resolved[name] = self._read("Secret", source.secret_key_ref)
            elif source.config_map_key_ref:
                resolved[name] = self._read("ConfigMap", source.config_map_key_ref)
        return resolved

    def _read(self, kind: str, ref: KeyRef) -> str | None:
        found = self._objects.get((kind, ref.name), {})
        plain, encoded = ("stringData", "data") if kind == "Secret" else ("data", "binaryData")
        if ref.key in _map(found, plain):
            return values.as_text(found[plain][ref.key])
        if ref.key in _map(found, encoded):
            try:
                return base64.b64decode("".join(str(found[encoded][ref.key]).split()), validate=True).decode()
            except ValueError:
                raise CannotStartError(f'key "{ref.key}" of {kind} "{ref.name}" is not text in base64') from None
        if ref.optional:
            return None
        if found:
            raise CannotStartError(f'{kind} "{ref.name}" has no key "{ref.key}"')
        raise CannotStartError(f'{kind} "{ref.name}" not found. Locally, it must be in the files that are run')


def _map(manifest: dict[str, Json], field: str) -> dict[str, Json]:
    found = manifest.get(field)
    return found if isinstance(found, dict) else {}

"""Where the object of a manifest is in the API, and what of an object may leave the step."""

from __future__ import annotations

import dataclasses
import difflib
import re
import time
from typing import Any
from urllib.parse import quote

from perdure_worker._agent.stops import StepFailedError
from perdure_worker._kinds.kubernetes.api import Api, Object

# The step before may have applied the definition of the kind a moment ago.
_DISCOVERY_SECONDS = 5.0
_LAST_APPLIED = "kubectl.kubernetes.io/last-applied-configuration"


@dataclasses.dataclass(frozen=True)
class Target:
    kind: str
    collection: str
    name: str

    @property
    def path(self) -> str:
        return f"{self.collection}/{quote(self.name, safe='')}"

    def __str__(self) -> str:
        return f'{self.kind} "{self.name}"'


def check(step: dict[str, Any]) -> None:
    """Any part of the manifest may have come from an expression."""
    manifest, operations = step["manifest"], step.get("operations", [])
    if not (isinstance(manifest, dict) and isinstance(metadata := manifest.get("metadata"), dict)):
        raise _invalid('must be one object with its "metadata". A step that computes it must give JSON')
    if not re.fullmatch(r"(?:[a-z0-9][-.a-z0-9]*/)?[a-z0-9][-a-z0-9]*", _text(manifest, "apiVersion")):
        raise _invalid('needs an "apiVersion" such as v1 or apps/v1')
    _text(manifest, "kind")
    # Each becomes part of a path. With no name, a request would be about every object of the kind.
    is_generated = step["action"] == "create" and "name" not in metadata
    for field in ("generateName" if is_generated else "name", *metadata.keys() & {"namespace"}):
        if re.search(r"^\.\.?$|[/%]", text := _text(metadata, field)):
            raise _invalid(f'cannot have "{text[:80]}" as its "{field}"')
    if not isinstance(metadata.get("annotations") or {}, dict):
        raise _invalid('needs a map as its "annotations"')
    if not (isinstance(operations, list) and all(isinstance(each, dict) for each in operations)):
        raise StepFailedError("NonRetryable", '"operations" must be a list of {op, path, value}')
    paths = (str(each.get(side, "/")) for each in operations for side in ("path", "from"))
    touches_values = any(re.match(r"/data|/stringData|$", path) for path in paths)
    if _is_a_secret(manifest) and (touches_values or manifest.get("data") or manifest.get("stringData")):
        raise _invalid('is a Secret, whose values do not belong in the journal. Change them from a "run" step')


def locate(api: Api, manifest: Object) -> Target:
    version, kind, metadata = manifest["apiVersion"], manifest["kind"], manifest["metadata"]
    root = f"/apis/{version}" if "/" in version else f"/api/{version}"
    deadline = time.monotonic() + _DISCOVERY_SECONDS
    while kind not in (served := _resources(api, root)):
        if time.monotonic() > deadline:
            hint = "".join(f'. Did you mean "{each}"?' for each in difflib.get_close_matches(kind, served, 1))
            fix = hint or '. Check "apiVersion" and "kind", and that its CustomResourceDefinition is installed'
            raise StepFailedError("NonRetryable", f'the cluster has no kind "{kind}" in {version}{fix}')
        time.sleep(0.5)
    if served[kind]["namespaced"]:
        root += f"/namespaces/{quote(metadata.get('namespace', api.namespace), safe='')}"
    return Target(kind, f"{root}/{served[kind]['name']}", metadata.get("name", ""))


def as_an_output(found: Object) -> Object:
    shown = _without_bookkeeping(found)
    return {field: value for field, value in shown.items() if not (_is_a_secret(found) and field == "data")}


def for_conditions(found: Object) -> Object | None:
    """None while its status is about an earlier spec. A Secret keeps its keys, so that a step can wait for one."""
    shown, generation = _without_bookkeeping(found), found["metadata"].get("generation", 0)
    if _is_a_secret(found) and "data" in found:
        shown["data"] = dict.fromkeys(found["data"])
    if not isinstance(status := found.get("status"), dict):
        return shown
    # The controllers of this group always say what they have seen, so a status without it is not theirs yet.
    unless_given = 0 if found["apiVersion"].startswith("apps/") else generation
    if _observed(status, unless_given) < generation:
        return None
    if isinstance(listed := status.get("conditions"), list):
        shown["status"] = status | {
            "conditions": [each for each in listed if _observed(each, generation) >= generation]
        }
    return shown


def summary(found: Object) -> str:
    """Its status in a line, for people."""
    status = found["status"] if isinstance(found.get("status"), dict) else {}
    listed = status["conditions"] if isinstance(status.get("conditions"), list) else []
    parts = [f"{field}={value}" for field, value in status.items() if field == "phase" or type(value) is int]
    for each in (each for each in listed if isinstance(each, dict)):
        why = ": ".join(str(each[field]) for field in ("reason", "message") if each.get(field))
        parts.append(f"{each.get('type')}={each.get('status')}" + (f" ({why})" if why else ""))
    return ", ".join(parts)[:1_000] or "no status"


def _observed(part: Any, unless_given: int) -> int:
    """Some controllers write the number as text."""
    written = str(part.get("observedGeneration")) if isinstance(part, dict) else ""
    return int(written) if re.fullmatch(r"-?[0-9]+", written) else unless_given


def _without_bookkeeping(found: Object) -> Object:
    """kubectl's annotation is a copy of the manifest, and so of a Secret's values."""
    metadata = {field: value for field, value in found["metadata"].items() if field != "managedFields"}
    if notes := metadata.get("annotations"):
        is_a_copy = _is_a_secret(found)
        metadata["annotations"] = {
            key: text for key, text in notes.items() if key != _LAST_APPLIED and not (is_a_copy and '"data"' in text)
        }
    return found | {"metadata": metadata}


def _resources(api: Api, root: str) -> dict[str, Object]:
    """By kind. One with a slash in its name is a subresource."""
    listed = (api.get(root) or {}).get("resources") or ()
    return {each["kind"]: each for each in listed if "/" not in each["name"]}


def _is_a_secret(manifest: Object) -> bool:
    return (manifest.get("apiVersion"), manifest.get("kind")) == ("v1", "Secret")


def _text(fields: Object, name: str) -> str:
    if not (isinstance(value := fields.get(name), str) and value):
        raise _invalid(f'needs text that is not empty as its "{name}"')
    return value


def _invalid(problem: str) -> StepFailedError:
    return StepFailedError("NonRetryable", f"the manifest {problem}")

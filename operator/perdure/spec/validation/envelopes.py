"""What can be wrong with a resource outside its `spec`. In a cluster, the API server sees to this."""

import re
from collections.abc import Iterator
from typing import Final

from perdure.primitives import identifiers
from perdure.primitives.problems import Problem, suggest
from perdure.primitives.values import Json
from perdure.spec.fields.base import API_VERSION, GROUP
from perdure.spec.resources.crds import structural
from perdure.spec.resources.json_schema import SPECS

_TOP_LEVEL: Final = ("apiVersion", "kind", "metadata", "spec", "status")
_METADATA: Final = (
    *("name", "generateName", "namespace", "labels", "annotations", "ownerReferences", "finalizers", "uid"),
    *("resourceVersion", "generation", "creationTimestamp", "deletionTimestamp", "deletionGracePeriodSeconds"),
    *("managedFields", "selfLink"),
)


def is_ours(body: dict[str, Json]) -> bool:
    """Also true of a near miss, which would otherwise pass unchecked as somebody else's resource."""
    group = str(body.get("apiVersion") or "").rpartition("/")[0]
    return GROUP[:4] in group.lower() or (str(body.get("kind")) in SPECS and "." not in group)


def name_of(body: dict[str, Json]) -> str:
    metadata = body.get("metadata")
    metadata = metadata if isinstance(metadata, dict) else {}
    return str(metadata.get("name") or re.sub(r"[-.]$", "", str(metadata.get("generateName") or "")))


def check_envelope(body: dict[str, Json]) -> Iterator[Problem]:
    if body.get("apiVersion") != API_VERSION:
        yield Problem(("apiVersion",), f"apiVersion must be {API_VERSION}.")
    if str(body.get("kind")) not in SPECS:
        yield Problem(("kind",), f'unknown kind "{body.get("kind") or ""}".{suggest(str(body.get("kind")), SPECS)}')
    for key in body.keys() - _TOP_LEVEL:
        in_spec = any(key in structural(model)["properties"] for model in SPECS.values())
        fix = ' Indent it under "spec".' if in_spec else suggest(key, _TOP_LEVEL)
        yield Problem((key,), f'unknown field "{key}".{fix}')
    if not name_of(body):
        yield Problem(("metadata",), '"metadata.name" is required. Add it.')
        return
    for key in body["metadata"].keys() - _METADATA:
        yield Problem(("metadata", key), f'unknown field "{key}".{suggest(key, _METADATA)}')
    if not isinstance(body["metadata"].get("labels") or {}, dict):
        yield Problem(("metadata", "labels"), '"labels" must be a map, as in {team: billing}.')
    if not isinstance(body["metadata"].get("name") or "", str):
        yield Problem(("metadata", "name"), '"name" must be text. Quote it.')
    elif complaint := identifiers.check_object_name(name_of(body)):
        yield Problem(("metadata", "name"), complaint)

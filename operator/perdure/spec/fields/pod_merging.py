"""How a step's `pod` adds to that of `defaults`."""

import re
from collections.abc import Callable, Mapping
from typing import Final

from pydantic import ValidationError

from perdure.expressions.templates import holds_an_expression
from perdure.primitives.values import BadValueError, Json, format_path
from perdure.spec.fields.pod import ORDINARY_RESOURCES, Pod

# An item of these lists takes the place of the default's that has the same value under this key.
_ITEM_KEYS: Final = {
    "volumes": "name",
    "initContainers": "name",
    "sidecars": "name",
    "resourceClaims": "name",
    "volumeMounts": "mountPath",
    "topologySpreadConstraints": "topologyKey",
}
_UNMERGED: Final = "defaultAndOwn"
_SUFFIXES: Final = {
    "n": 1e-9,
    "u": 1e-6,
    "m": 1e-3,
    "": 1.0,
    "k": 1e3,
    **{letter: 1000.0**power for power, letter in enumerate("MGTPE", start=2)},
    **{f"{letter}i": 1024.0**power for power, letter in enumerate("KMGTPE", start=1)},
}


def merged(defaults: Pod, own: Pod) -> Pod:
    """Maps merge, and lists add up. An empty map or list in the step clears the default's."""
    if not (defaults.model_fields_set and own.model_fields_set):
        return own if own.model_fields_set else defaults
    fields = defaults.written()
    for name, value in own.written().items():
        if value and isinstance(value, list) and name in fields:
            fields[name] = _added(fields[name], value, _ITEM_KEYS.get(name))
        elif value and isinstance(value, dict) and name in fields:
            fields[name] = _MAPS.get(name, _deep_merge)(fields[name], value)
        else:
            fields[name] = value
    return Pod.model_validate(fields)


def _added(defaults: list[Json], own: list[Json], key: str | None) -> list[Json]:
    taken = [item.get(key) if key else item for item in own]
    return [*(item for item in defaults if (item.get(key) if key else item) not in taken), *own]


def _deep_merge(default: Json, own: Json) -> Json:
    """A list further down, such as the terms of an affinity, is one rule and is replaced whole."""
    if not (own and isinstance(default, dict) and isinstance(own, dict)):
        return own
    return default | {key: _deep_merge(default.get(key), value) for key, value in own.items()}


def _security_context(default: Json, own: Json) -> Json:
    """A profile is replaced whole. A step that asks for root is not held to a default that forbids it."""
    dropped = "runAsNonRoot" if own.get("runAsUser") == 0 else None
    return {name: value for name, value in default.items() if name != dropped} | own


def _resources(default: Json, own: Json) -> Json:
    """Kubernetes refuses a request above its limit, so a default that contradicts the step's own amount is dropped."""
    result = _deep_merge(default, own)
    if holds_an_expression(result):
        # That cannot be told until the amounts are known.
        return {_UNMERGED: [default, own]}
    requests, limits = result.get("requests"), result.get("limits")
    if not (isinstance(requests, dict) and isinstance(limits, dict)):
        return result
    for name in requests.keys() & limits.keys():
        request, limit = amount(requests[name]), amount(limits[name])
        # Of any other resource, such as a GPU, the two must be equal.
        if request > limit if name in ORDINARY_RESOURCES else request != limit:
            set_here = [side for side in ("requests", "limits") if name in (own.get(side) or ())]
            if len(set_here) == 1:
                del (limits if set_here == ["requests"] else requests)[name]
    return result


def completed(pod: Pod) -> Pod:
    """Of a Pod whose expressions have been evaluated: with the resources merged that had to wait for that."""
    layers = (pod.resources or {}).get(_UNMERGED)
    return pod.model_copy(update={"resources": _resources(*layers)}) if layers else pod


def for_an_attempt(written: dict[str, Json], results: dict[str, Json]) -> Pod:
    """With the results of its expressions."""
    try:
        return completed(Pod.evaluated(written, results))
    except ValidationError as error:
        fault = error.errors()[0]
        raise BadValueError(f"{format_path(('pod', *fault['loc']))}: {fault['msg']}") from None


def amount(quantity: Json) -> float:
    """Zero for what is no quantity, which validation reports."""
    found = re.fullmatch(r"(\+?(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?)([A-Za-z]*)", str(quantity))
    return float(found[1]) * _SUFFIXES.get(found[2], 0) if found else 0


_MAPS: Final[Mapping[str, Callable[[Json, Json], Json]]] = {
    "resources": _resources,
    "securityContext": _security_context,
}

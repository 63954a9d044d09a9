"""The labels that a run gets from its Run and its Workflow."""

from typing import Final

from perdure.primitives.values import Json, as_text
from perdure.spec.fields.base import GROUP

_CLAIMING_DOMAINS: Final = (
    *(GROUP, "helm.sh", "fluxcd.io", "argoproj.io", "applyset.kubernetes.io", "k14s.io", "carvel.dev", "cattle.io"),
    *("gke.io", "config.k8s.io", "kluctl.io", "tanka.dev", "skaffold.dev"),
)
_CLAIMING_LABELS: Final = ("app.kubernetes.io/managed-by", "app.kubernetes.io/instance", "heritage", "release")


def own_labels(resource: dict[str, Json]) -> dict[str, str]:
    """Without those that Perdure has put there."""
    labels = resource["metadata"].get("labels") or {}
    return {key: as_text(text) for key, text in labels.items() if not key.startswith(f"{GROUP}/")}


def inherited_labels(workflow: dict[str, Json]) -> dict[str, str]:
    """Those of a Workflow that its Runs get too."""
    return {key: text for key, text in own_labels(workflow).items() if not _is_a_claim(key)}


def _is_a_claim(label: str) -> bool:
    """A tool that deploys objects would prune a Run that had a label by which it knows its own."""
    domain = "." + label.rpartition("/")[0]
    return label in _CLAIMING_LABELS or any(domain.endswith(f".{each}") for each in _CLAIMING_DOMAINS)

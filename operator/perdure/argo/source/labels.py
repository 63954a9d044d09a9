"""Labels, of which Kubernetes refuses some, and with them the whole object."""

from typing import Final

from pydantic import TypeAdapter, ValidationError

from perdure.argo.source.nodes import Node
from perdure.primitives.identifiers import LabelKey, LabelValue

_LABELS: Final = TypeAdapter(dict[LabelKey, LabelValue])


def is_kept(label: Node, value: str | None) -> bool:
    """One that is not gets a note. `value` is None if only a run knows it."""
    try:
        _LABELS.validate_python({label.field: value or ""})
    except ValidationError as error:
        fault = error.errors()[0]
        part = "key" if "[key]" in fault["loc"][1:] else "value"
        label.note(f'the label "{label.field}" is dropped, since its {part} {fault["ctx"]["error"]}.')
        return False
    return True

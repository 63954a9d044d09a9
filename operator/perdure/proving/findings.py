"""What exploring can find, and how each kind is repaired."""

import enum
from dataclasses import dataclass

from perdure.primitives.values import Json


class Flaw(enum.Enum):
    REPEATED_EFFECT = (
        'Add on_doubt="park" to the effect. Or hand the other system its idempotency key, and add idempotent=True. '
        "In a script, those are --on-doubt park and --idempotent."
    )
    CHANGED_OUTPUT = (
        "Make the output depend only on the step's input and on the results of its effects. "
        "Take an ID from the idempotency key, or record it as an effect."
    )
    FAILED_RETRY = "Let the step accept the work that an earlier attempt has left, or do that work in an effect."
    STANDING_EFFECT = (
        "Give the step an undo that works, or move it after the steps that can fail. "
        "If its work may stand, say so with undo: {if: false}."
    )
    BROKEN_GUARANTEE = "This is a fault of Perdure's. Please report it, with the Scenario."


@dataclass(frozen=True, slots=True)
class Finding:
    flaw: Flaw
    task: str
    """The one to repair."""
    at: str
    outcome: str
    scenario: dict[str, Json]
    """A manifest that fails for as long as the flaw is there."""

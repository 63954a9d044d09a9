"""Which faults fire. It depends on the seed, the fault, the task and the attempt, and so never on timing."""

from collections.abc import Sequence
from typing import Final

from perdure.core.decisions.run_state import RunState
from perdure.core.model import names
from perdure.core.model.chaos import FATAL, LASTING
from perdure.core.model.events import FaultInjected
from perdure.core.model.projection import Task
from perdure.core.model.statuses import BEATS_TO_LOST
from perdure.engine.protocol import PointReached
from perdure.engine.workers.attempts import why_unstorable

_DEFAULT_BEATS: Final = BEATS_TO_LOST + 2


def on_reach(
    state: RunState, task: Task, reached: PointReached, worker: str, earlier: Sequence[FaultInjected], heartbeat: float
) -> list[FaultInjected]:
    """The faults that newly fire now that a worker is at this point. `earlier` are those that this task has had."""
    point, has_an_output = reached.point, "output" in reached.model_fields_set and not why_unstorable(reached.output)
    chaos, attempt = state.context.chaos, task.attempt if task.holds_a_lease else None
    if chaos is None or (point == "before-claim" and task.launch > 1):
        return []
    # An evicted worker may still report, but holds for nothing more.
    if any(event.attempt == attempt and event.kind in FATAL for event in earlier):
        return []
    fired = []
    for position, fault in enumerate(chaos.faults):
        if fault.at != point or fault.task not in (None, task.name) or fault.nth not in (None, reached.nth):
            continue
        before = [event.attempt for event in earlier if event.fault == position]
        is_new = (
            attempt not in before
            and len(before) != fault.limit
            and fault.aims_at(names.step_path(task.name), state.step_of(task).kind)
            and fault.covers(attempt or 1)
            and names.fraction_of(f"{chaos.seed}/{position}/{task.name}/{attempt or 1}") < fault.probability
        )
        if is_new:
            duration = (fault.duration or round(_DEFAULT_BEATS * heartbeat, 3)) if fault.type in LASTING else None
            where = {
                "task": task.name,
                "attempt": attempt,
                "at": point,
                "worker": worker,
                "output": [reached.output] * has_an_output,
            }
            fired.append(
                FaultInjected.model_validate(where | {"fault": position, "type": fault.type, "duration": duration})
            )
            if fault.type in FATAL:
                break
    return fired

"""What expressions see. Outputs are fetched from the journal, and only those that are read."""

from collections.abc import Awaitable, Callable, Mapping
from typing import Final

from perdure.core.course import Course
from perdure.core.events import TaskSucceeded
from perdure.core.records import spell_time
from perdure.spec import graph
from perdure.spec.values import Json

_WITH_OUTPUT: Final = ((), ("output",))


async def variables(
    template: Json,
    course: Course,
    params: Mapping[str, Json],
    event_at: Callable[[int, type[TaskSucceeded]], Awaitable[TaskSucceeded]],
) -> dict[str, Json]:
    run = course.run
    steps: dict[str, dict[str, Json]] = {}
    for path in graph.reads(template):
        if path[0] != "steps":
            continue
        task = course.state.tasks[str(path[1])]
        seen = steps.setdefault(task.name, {"status": task.status.value, "error": task.error})
        if path[2:3] in _WITH_OUTPUT and "output" not in seen:
            seen["output"] = (await event_at(task.output_seq, TaskSucceeded)).output if task.output_seq else None
    return {
        "params": params,
        "steps": steps,
        "run": {"name": run.name, "namespace": run.namespace, "startedAt": spell_time(run.created_at)},
    }

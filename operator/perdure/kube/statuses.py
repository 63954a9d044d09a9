"""The `status` of a Run or a Workflow, and the conditions of the other kinds: what it says, and how it is written."""

import json
import re
from collections.abc import Mapping, Sequence
from datetime import UTC, datetime
from typing import Final

from perdure.core.model.statuses import ENDED, RunPhase
from perdure.core.views import RunView, TaskState
from perdure.kube.client import Client, Object, Resource
from perdure.primitives.times import format_time
from perdure.primitives.values import Json
from perdure.spec.resources.status import (
    Condition,
    RunStatus,
    ScenarioStatus,
    Schedule,
    TaskBrief,
    WorkerPoolStatus,
    WorkflowStatus,
)

MAX_TASKS: Final = 10

# With these, a Run's status stays under 16 KiB as the API server writes it.
_OUTPUT_BYTES: Final = 4096
MESSAGE_BYTES: Final = 1000
_TASK_MESSAGE_BYTES: Final = 170
_PROBLEMS_BYTES: Final = 6000
_IDENTITY: Final = ("namespace", "name", "uid", "resourceVersion")


def of_run(run: RunView, tasks: Sequence[TaskState], output: Json) -> RunStatus:
    return _in_phase(run.phase, run.phase.title(), run.message).model_copy(
        update={
            "workflow": run.workflow,
            "seq": run.seq,
            "last_event_at": format_time(run.last_event_at),
            "started_at": format_stamp(run.started_at),
            "finished_at": format_stamp(run.finished_at),
            "progress": f"{run.finished_tasks}/{run.all_tasks}",
            "task_counts": {status.value: count for status, count in run.counts.items()},
            "tasks": [_brief(task) for task in tasks[:MAX_TASKS]] or None,
            "output": output if _fits(output) else None,
        }
    )


def of_waiting_run(reason: str, message: str) -> RunStatus:
    return _in_phase(RunPhase.CREATED, reason, message)


def of_unaccepted_run(phase: RunPhase, reason: str, message: str) -> RunStatus:
    """The end of a Run that has no journal."""
    return _in_phase(phase, reason, message).model_copy(update={"finished_at": format_stamp(datetime.now(UTC))})


def of_stalled_run(last: Object, reason: str, message: str) -> RunStatus:
    """What was last known stays, as it may be all that is left."""
    conditions = _conditions(
        {"Finished": False, "Ready": False, "Reconciling": False, "Stalled": True}, reason, message
    )
    return RunStatus.model_validate(last).model_copy(update={"message": message, "conditions": conditions})


def of_workflow(steps: int | None, problems: str, schedules: list[Schedule]) -> WorkflowStatus:
    """Only a valid one has its steps counted."""
    holds = {"Ready": bool(steps), "Stalled": not steps}
    message = clip(problems, _PROBLEMS_BYTES)
    return WorkflowStatus(
        steps=steps,
        next_tick=min(filter(None, (each.next_tick for each in schedules)), default=None),
        schedules=schedules or None,
        conditions=_conditions(holds, "Valid" if steps else "Invalid", message),
    )


def problem_of(workflow: Object) -> str | None:
    conditions = workflow.get("status", {}).get("conditions", ())
    return next((each["message"] for each in conditions if (each["type"], each["status"]) == ("Stalled", "True")), None)


def next_tick(body: Object) -> datetime | None:
    ticks = (each["nextTick"] for each in body.get("status", {}).get("schedules", ()) if "nextTick" in each)
    return min(map(datetime.fromisoformat, ticks), default=None)


def is_finished(run: Object) -> bool:
    return run.get("status", {}).get("phase") in ENDED


def is_current(body: Object) -> bool:
    return bool(body.get("status", {}).get("observedGeneration") == body["metadata"]["generation"])


async def write(
    cluster: Client,
    resource: Resource,
    body: Object,
    status: RunStatus | ScenarioStatus | WorkerPoolStatus | WorkflowStatus,
    *,
    has_read_the_spec: bool = True,
) -> Object | None:
    """The object with it. None if that has changed since it was read, so that no older status replaces a newer one.

    `observedGeneration` moves only for a caller that has acted on the spec, or a cancel in it could go unseen. A
    Run that has ended has none. It is no longer watched, and tools would wait for ever for a later edit to be observed.
    """
    old, new = body.get("status", {}), status.model_dump(mode="json", exclude_none=True)
    since = {(each["type"], each["status"]): each.get("lastTransitionTime") for each in old.get("conditions", ())}
    observed = body["metadata"]["generation"] if has_read_the_spec else old.get("observedGeneration")
    if observed and not (isinstance(status, RunStatus) and status.phase in ENDED):
        for part in (new, *new["conditions"]):
            part["observedGeneration"] = observed
    for each in new["conditions"]:
        each["lastTransitionTime"] = since.get((each["type"], each["status"])) or format_stamp(datetime.now(UTC))
    if new == old:
        return body
    metadata = {key: each for key, each in body["metadata"].items() if key in _IDENTITY}
    update = {"apiVersion": body["apiVersion"], "kind": body["kind"], "metadata": metadata, "status": new}
    return await cluster.change("PUT", resource.path_of(body, "status"), update)


def _in_phase(phase: RunPhase, reason: str, message: str | None) -> RunStatus:
    message = clip(message or "", MESSAGE_BYTES)
    went_well = phase is RunPhase.SUCCEEDED if phase in ENDED else None
    conditions = job_conditions(reason, message, went_well=went_well, has_failed=phase is RunPhase.FAILED)
    return RunStatus(phase=phase.value, message=message or None, conditions=conditions)


def job_conditions(reason: str, message: str, *, went_well: bool | None, has_failed: bool) -> list[Condition]:
    """The conditions of something that ends. `went_well` is None until it has."""
    holds = {
        "Finished": went_well is not None,
        "Complete": went_well is True,
        "Failed": has_failed,
        "Ready": went_well is True,
        "Reconciling": went_well is None,
        "Stalled": went_well is False,
    }
    return _conditions(holds, reason, message)


def deployment_conditions(reason: str, message: str, *, is_ready: bool, is_stalled: bool) -> list[Condition]:
    holds = {"Ready": is_ready, "Reconciling": not (is_ready or is_stalled), "Stalled": is_stalled}
    return _conditions(holds, reason, clip(message, _PROBLEMS_BYTES))


def _conditions(holds: Mapping[str, bool], reason: str, message: str) -> list[Condition]:
    """The message goes where tools look for it."""
    return [
        Condition(
            type=kind,
            status="True" if is_true else "False",
            reason=reason,
            message=message if kind == "Ready" or (is_true and kind != "Finished") else "",
        )
        for kind, is_true in holds.items()
    ]


def _brief(task: TaskState) -> TaskBrief:
    message = clip(task.message or "", _TASK_MESSAGE_BYTES)
    return TaskBrief(name=task.name, status=task.status.value, attempt=task.attempts, message=message or None)


def format_stamp(time: datetime | None) -> str | None:
    return time.astimezone(UTC).strftime("%Y-%m-%dT%H:%M:%SZ") if time else None


def _fits(output: Json) -> bool:
    """The API server rounds an integer that is beyond 64 bits, or refuses it."""
    integers: list[int] = []
    if is_small := _size(output) < _OUTPUT_BYTES:
        json.loads(json.dumps(output), parse_int=lambda text: integers.append(int(text)))
    return is_small and all(abs(integer) < 2**63 for integer in integers)


def _size(value: Json) -> int:
    """At worst. Go writes each of <, > and & as six bytes."""
    text = json.dumps(value, separators=(",", ":"))
    return len(text) + 5 * sum(map(text.count, "<>&"))


def clip(text: str, most: int) -> str:
    # kubectl would take a tab for the end of a column, and a terminal would obey the others.
    text = re.sub(r"[\x00-\x09\x0b-\x1f\x7f]", " ", text)
    while _size(text) > most:
        text = text[: min(len(text) * 9 // 10, most - 9)] + "…"
    return text

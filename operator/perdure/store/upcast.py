"""Reads the journals of every format as today's. Stored events are never rewritten.

Format 1 differs in `RUN_CREATED` alone. It had no Plan, so one is compiled from its definition, under the defaults that
the run was accepted with.
"""

from collections.abc import Mapping
from typing import Final

from perdure.compiler import compile_workflow
from perdure.core.model.entries import Entry, JournalError
from perdure.core.model.events import RunCreated
from perdure.core.model.names import task_name
from perdure.primitives.values import Json
from perdure.spec.resources.workflow import WorkflowSpec

_RETRY: Final = {"maxAttempts": 4, "delay": 1, "factor": 2, "maxDelay": 300, "jitter": 0, "maxLosses": 5, "failOn": []}
_POD: Final = {"startTimeout": 300}
_WORKFLOW: Final = {
    "failFast": True,
    "finallyTimeout": 3600,
    "defaults": {"retry": _RETRY, "pod": _POD},
    "retention": {"allRuns": False},
}
_STEP: Final = {"join": "all", "if": True, "continueOnFailure": False}
# Each of these applies where a workflow or a step has the field at all.
_PARTS_OF_A_WORKFLOW: Final = {
    "concurrency": {"limit": 1, "policy": "Queue"},
    "workspace": {"size": "1Gi", "accessModes": ["ReadWriteOnce"]},
}
_PARTS_OF_A_STEP: Final = {
    "concurrency": {"limit": 1},
    "loop": {"parallelism": 1, "maxFailures": 0},
    "http": {"method": "GET"},
    "ai": {"maxTurns": 10},
}
_REQUEST_TIMEOUT: Final = 300
_SAFE_METHODS: Final = ("GET", "HEAD", "OPTIONS")


def read_entry(exported: Json) -> Entry:
    """From a row of `events`, or a line of an exported journal."""
    match exported:
        case {"type": RunCreated.type, "data": {"format": 1, "definition": dict()} as data} if "plan" not in data:
            try:
                exported = exported | {"data": _run_created(data)}
            except (LookupError, TypeError, ValueError) as error:
                raise JournalError(f"the first event has no valid definition: {str(error)[:200]}") from error
    return Entry.parse(exported)


def _run_created(data: dict[str, Json]) -> dict[str, Json]:
    spec = WorkflowSpec.model_validate(_with_its_defaults(data["definition"]))
    compiled = compile_workflow(spec, is_under_chaos=bool(data.get("chaos")))
    data = data | {"plan": _without_later_defaults(compiled.plan.model_dump(mode="json"), compiled.definition)}
    if parent := data.get("parent"):
        data["parent"] = parent | {"holders": dict.fromkeys(parent["keys"], parent["uid"])}
    if resumes := data.get("resumes"):
        # A resume set aside nothing but `finally`, and named the runs that still counted for that.
        restarts, ages = [step.name for step in spec.finally_], range(len(resumes["lineage"]))
        resets = [{"restarts": restarts} if age == len(resumes["finallyLineage"]) else {} for age in ages]
        data["resumes"] = resumes | {"resets": resets}
    return data


def _with_its_defaults(workflow: dict[str, Json]) -> dict[str, Json]:
    workflow = _fill_defaults(_WORKFLOW | _parts(_PARTS_OF_A_WORKFLOW, workflow), workflow)

    def fill_in(step: dict[str, Json]) -> dict[str, Json]:
        step = _fill_defaults(_STEP | _parts(_PARTS_OF_A_STEP, step), step)
        is_unsafe_request = "http" in step and step["http"]["method"].upper() not in _SAFE_METHODS
        step.setdefault("sideEffects", is_unsafe_request or "notify" in step)
        if step.keys() & {"http", "notify"}:
            step.setdefault("timeout", workflow["defaults"].get("timeout", _REQUEST_TIMEOUT))
        if "loop" in step:
            step["loop"]["steps"] = list(map(fill_in, step["loop"]["steps"]))
        return step

    return workflow | {stage: list(map(fill_in, workflow.get(stage, ()))) for stage in ("steps", "finally")}


def _without_later_defaults(plan: dict[str, Json], workflow: dict[str, Json]) -> dict[str, Json]:
    """A manifest can say "no timeout" only by leaving the field out, so such defaults are restored in the Plan."""

    def restore(loop: str, steps: list[Json]) -> None:
        for step in steps:
            compiled = plan["steps"][path := task_name(loop, step["name"])]
            if worker := compiled["worker"]:
                written = step[compiled["kind"]]
                worker["action"] = {name: value for name, value in worker["action"].items() if name in written}
                worker["timeout"] = step.get("timeout", workflow["defaults"].get("timeout"))
                compiled["templates"].pop("pod", None)
                worker["pod"] |= _POD if worker["pool"] else {}
                worker["cache"] = worker["cache"] and worker["cache"] | {"ttl": step["cache"].get("ttl")}
            restore(path, step.get("loop", {}).get("steps", []))

    restore("", [*workflow["steps"], *workflow["finally"]])
    plan["stages"]["steps"]["timeout"] = workflow.get("timeout")
    plan["retention"] |= {name: workflow["retention"].get(name) for name in ("run", "journal", "files")}
    return plan | {"parallelism": workflow.get("parallelism")}


def _parts(defaults: Mapping[str, Json], written: dict[str, Json]) -> dict[str, Json]:
    return {name: part for name, part in defaults.items() if name in written}


def _fill_defaults(defaults: dict[str, Json], written: dict[str, Json]) -> dict[str, Json]:
    """What was written, with a default for each field that it lacks."""
    nested = {
        name: _fill_defaults(part, written.get(name, {})) for name, part in defaults.items() if isinstance(part, dict)
    }
    return defaults | written | nested

"""The `spec` of a finished Workflow, with what its steps have in common moved to `defaults`."""

from collections.abc import Iterator, Sequence
from typing import Final

from perdure.argo.language.cel import TRUE
from perdure.argo.scopes import Step, Unit, present
from perdure.argo.templates import pods, policies
from perdure.expressions.templates import paths_read, steps_read
from perdure.primitives.values import Json
from perdure.spec.fields.pod import EVALUATED
from perdure.spec.yaml_writer import Commented

_FIRST: Final = ("name", "needs", "join", "if", "continueOnFailure")
_WORKER_KINDS: Final = {"run", "http", "kubernetes", "copy"}
_DESPITE_SKIPS: Final = Commented("join", "As in Argo, a step that is skipped does not skip those after it.")


def spec_of(unit: Unit) -> dict[str, Json]:
    fields = dict(unit.fields)
    steps, last = _tidied(unit.steps, set(), [_DESPITE_SKIPS]), _tidied(fields.pop("finally", []), set(), ["join"])
    workers = [step for step in _within([*steps, *last]) if _WORKER_KINDS & step.keys()]
    # A caller's `pod` must not override what a shared template sets itself.
    common = _hoisted(workers) if unit.root else pods.AS_IN_ARGO
    defaults = present(policies.NO_RETRY | {"pod": common}) if workers else None
    head = {"description": fields.pop("description", None), "params": unit.params}
    tail = {"steps": steps, "finally": last, "output": fields.pop("output", None)}
    return present(head | fields | {"defaults": defaults} | tail)


def _tidied(steps: Sequence[Step], skippable: set[str], join_keys: list[str]) -> list[Step]:
    """Only the first `join` has a comment, which is taken from `join_keys`."""
    skippable = skippable | {step["name"] for step in steps if step.get("if", TRUE).constant is not True}
    result = []
    for written in steps:
        step: Step = written | {"if": None if (gate := written.get("if", TRUE)).constant is True else gate.field}
        step |= {kind: present(step[kind]) for kind in ("uses", "workflow") if kind in step}
        if "loop" in step:
            step["loop"] = step["loop"] | {"steps": _tidied(step["loop"]["steps"], skippable, join_keys)}
        read = {*step.get("needs", ()), *steps_read(_evaluated(step))}
        own = {inner["name"] for inner in step.get("loop", {}).get("steps", ())}
        if "join" not in step and (read - own) & skippable:
            step[join_keys.pop() if join_keys else "join"] = "noneFailed"
        order = sorted(step, key=lambda key: _FIRST.index(key) if key in _FIRST else len(_FIRST))
        result.append({key: step[key] for key in order if key == "run" or step[key] not in (None, [], {})})
    return result


def _evaluated(step: Step) -> Step:
    """Without the fields in which no expression is evaluated."""
    run = {key: each for key, each in step.get("run", {}).items() if key not in ("script", "command")}
    pod = {key: each for key, each in step.get("pod", {}).items() if key in EVALUATED}
    loop = step.get("loop", {})
    return step | {"run": run, "pod": pod, "loop": loop | {"steps": [*map(_evaluated, loop.get("steps", ()))]}}


def _within(steps: Sequence[Step]) -> Iterator[Step]:
    for step in steps:
        yield step
        yield from _within(step.get("loop", {}).get("steps", ()))


def _hoisted(workers: Sequence[Step]) -> dict[str, Json]:
    """Takes them out of the steps."""
    first = workers[0].get("pod", {}) if workers else {}
    common = {
        key: value
        for key, value in first.items()
        if all(step.get("pod", {}).get(key) == value for step in workers)
        and all(path[0] in ("params", "run") for path in paths_read(_evaluated({"pod": {key: value}})))
        and (len(workers) > 1 or key in pods.AS_IN_ARGO)
    }
    for step in workers:
        if rest := {key: value for key, value in step.pop("pod", {}).items() if key not in common}:
            step["pod"] = rest
    return common

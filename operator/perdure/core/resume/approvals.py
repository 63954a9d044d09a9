"""Which approvals a resume would get round, so that only their approvers may ask for it.

A `skip` or a `keep` does that when its task is an approval, holds one, or follows one that is yet to be given. So does
one ahead of an approval that was given, since it spares the approval from being asked for again, and one whose output
decides whether the approval is called for at all.
"""

import functools
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

from perdure.core.model.lineage import Lineage
from perdure.core.model.names import step_path
from perdure.core.model.plan import Plan
from perdure.core.model.records import Approvers, Verb
from perdure.core.model.statuses import TaskStatus
from perdure.core.resume.history import History, PastTask
from perdure.core.resume.requests import Review
from perdure.expressions.templates import steps_read
from perdure.primitives.values import Json


@dataclass(frozen=True, slots=True)
class Bypass:
    verb: Verb
    task: str
    step: str
    """The approval, or the step whose child has it."""
    approvers: Approvers


def bypasses(
    history: History, plan: Plan, review: Review, in_workflows: Mapping[str, Sequence[Approvers]]
) -> Iterator[Bypass]:
    """`in_workflows` has the approvers in each Workflow that the Plan calls, and in those below it."""
    follows = functools.cache(functools.partial(_steps_ahead, plan))
    deciders = functools.cache(functools.partial(_steps_that_decide, plan))
    reset = Lineage([""], [review.reset])

    def is_redone(task: str) -> bool:
        return reset.is_restarted(task) or reset.was_ever_reopened(task)

    @functools.cache
    def holds(gate: str, unit: str) -> bool:
        if (whole := history.tasks.get(unit)) is None or not whole.has_a_result:
            return False
        tasks = (task for task in history.within(whole) if step_path(task.name) == gate)
        return all(_was_given(history, task) and not is_redone(task.name) for task in tasks)

    for gate, step in plan.steps.items():
        lists = [step.approvers] if step.approvers else [each for name in step.callees for each in in_workflows[name]]
        for task, verb in review.vouched_for.items() if lists else ():
            if (path := step_path(task)) not in plan.steps:
                continue
            if _is_within(gate, path):
                is_bypassed = True
            elif any(_is_within(gate, other) for other in follows(path)):
                is_bypassed = not holds(gate, _as_seen_from(task, gate))
            elif any(_is_within(path, other) for other in deciders(gate)):
                is_bypassed = True
            else:
                is_ahead = any(_is_within(path, other) for other in follows(gate))
                is_bypassed = is_ahead and holds(gate, _as_seen_from(task, gate))
            yield from (Bypass(verb, task, gate, approvers) for approvers in lists if is_bypassed)


def _was_given(history: History, task: PastTask) -> bool:
    """A wait whose time ran out has succeeded too, and one that was skipped by its `if` was not called for."""
    has_timed_out = task.signal is not None and task.signal not in history.signals
    return task.status is TaskStatus.SKIPPED or (task.status is TaskStatus.SUCCEEDED and not has_timed_out)


def _steps_ahead(plan: Plan, path: str) -> set[str]:
    """The paths of all that the step, or a loop around it, waits for, however indirectly."""
    found: set[str] = set()
    remaining = _with_its_loops(path)
    while remaining:
        scope = (each := remaining.pop()).rpartition(".")[0]
        remaining += (new := {plan.find(scope, name) for name in plan.steps[each].mentions} - found)
        found |= new
    return found


def _steps_that_decide(plan: Plan, gate: str) -> set[str]:
    """The paths of all whose outputs bear on whether the step is reached, and on the parameters of its child."""

    def read_by(path: str, fields: Json) -> set[str]:
        return {plan.find(path.rpartition(".")[0], name) for name in steps_read(fields)}

    around = _with_its_loops(gate)
    found = read_by(gate, plan.steps[gate].templates.get("workflow"))
    for path in (*around, *_steps_ahead(plan, gate)):
        step = plan.steps[path]
        found |= read_by(
            path, [step.condition, step.templates.get(step.kind) if step.loop and path in around else None]
        )
        found |= {plan.find(path.rpartition(".")[0], need.step) for need in step.needs if need.case}
    remaining = [*found]
    while remaining:
        step = plan.steps[path := remaining.pop()]
        read = read_by(path, [step.condition, step.templates, step.switch and step.switch.cases])
        remaining += (new := (read | _steps_ahead(plan, path) if step.loop else read) - found)
        found |= new
    return found


def _with_its_loops(path: str) -> list[str]:
    return [".".join(path.split(".")[:depth]) for depth in range(1, path.count(".") + 2)]


def _is_within(path: str, other: str) -> bool:
    return f"{path}.".startswith(f"{other}.")


def _as_seen_from(task: str, path: str) -> str:
    """The step's task in the iterations that it shares with this task, or else the loop that holds it."""
    parts: list[str] = []
    for own, step in zip(task.split(".")[:-1], path.split(".")[:-1], strict=False):
        if step_path(own) != step:
            break
        parts.append(own)
    return ".".join([*parts, path.split(".")[len(parts)]])

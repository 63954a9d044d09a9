"""What a resume with `latest` must look out for when the Workflow has gained or lost steps."""

from collections.abc import Iterable, Iterator, Sequence

from perdure.core.model.names import is_undo, step_path
from perdure.core.model.plan import Plan
from perdure.core.model.statuses import Stage, TaskStatus
from perdure.core.resume.history import History, PastTask


def new_steps(old: Plan, new: Plan) -> list[str]:
    """Their paths. A new loop stands for its body."""
    gained = (path for path in new.steps if path not in old.steps and not is_undo(path))
    return [path for path in gained if path.rpartition(".")[0] in ("", *old.steps)]


def lost_steps(old: Plan, new: Plan) -> set[str]:
    """Their paths. A `workflow` step that calls another Workflow is among them, since its child cannot go on."""
    return {
        path
        for path, step in old.steps.items()
        if path not in new.steps or (step.kind == "workflow" and step.callees != new.steps[path].callees)
    }


def _gained_work(old: Plan, new: Plan) -> dict[Stage, str]:
    """For each stage, the first step that could do a lost step's work. So could one that takes the place of a loop."""
    were_loops = (
        path for path, step in new.steps.items() if not step.loop and path in old.steps and old.steps[path].loop
    )
    steps = [new.steps[path] for path in (*new_steps(old, new), *were_loops)]
    return {step.stage: step.name for step in reversed(steps) if step.worker or step.callees or step.loop}


def check_repair(history: History, new: Plan, standing: Sequence[PastTask]) -> Iterator[str]:
    """Why the resume is refused. `standing` are the tasks that nobody has asked to be done again."""
    for task in (task for task in standing if task.is_a_started_loop):
        old, step = history.step_of(task), new.steps.get(path := step_path(task.name))
        if step and step.loop and step.kind != old.kind:
            why = f'"{path}" has begun as a "{old.kind}" step, and its tasks have other names in a "{step.kind}" step'
            yield f'{why}. Put that back, or rerun "{path}"'
    yield from _check_renames(history, new, standing)


def _check_renames(history: History, new: Plan, standing: Iterable[PastTask]) -> Iterator[str]:
    """A step that has had a side effect may have come back under another name."""
    lost, gained = lost_steps(history.plan, new), _gained_work(history.plan, new)
    for task in standing if lost else ():
        if (path := step_path(task.name)) not in lost or not history.had_a_side_effect(task):
            continue
        if path not in new.steps:
            if name := gained.get(history.step_of(task).stage):
                why = f'the Workflow no longer has "{path}", whose side effect stands, and has gained "{name}"'
                yield f'{why}. If that is its new name, put the old one back. To go on as it is, rerun "{path}"'
        elif task.status is not TaskStatus.SUCCEEDED:
            [callee] = history.step_of(task).callees
            yield f'"{path}" no longer calls "{callee}", whose side effect stands. Put that back, or rerun "{path}"'

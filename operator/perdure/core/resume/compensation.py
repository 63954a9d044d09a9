"""What `finally` means for a resume: whose work it may have taken back, and when it is all that goes on."""

from collections.abc import Iterator, Sequence

from perdure.core.model.lineage import Lineage
from perdure.core.model.plan import Plan, Step
from perdure.core.model.records import ResumeDecision
from perdure.core.model.statuses import LetterStatus, TaskStatus
from perdure.core.resume.history import History
from perdure.expressions.templates import paths_read


def is_only_about_finally(history: History, decisions: Sequence[ResumeDecision], letter: str | None) -> bool:
    """Whoever retries a refund must not ship the order. Going forward would do that, and then skip the refund."""
    plan = history.plan
    named = [(each.verb, _outermost(plan, each.task)) for each in decisions if each.task]
    retried = next((task for task in history.tasks.values() if task.letter and task.letter.id == letter), None)
    if any(not step.is_in_finally and not (retried and verb == "keep") for verb, step in named):
        return False
    if retried:
        return history.step_of(retried).is_in_finally
    return any(verb == "rerun" and _may_be_skipped(plan, step) for verb, step in named)


def check_unfinished(
    history: History, decisions: Sequence[ResumeDecision], letter: str | None, lineage: Lineage
) -> Iterator[str]:
    """Why a resume that goes forward is refused: it names a failed refund, and also does the charge again."""
    plan = history.plan
    rerun = {_outermost(plan, each.task).name for each in decisions if each.verb == "rerun" and each.task}
    for final in history.members(""):
        if not ((step := history.step_of(final)).is_in_finally and _may_be_skipped(plan, step)):
            continue
        letters = (task.letter for task in history.within(final) if task.letter)
        pending = [each.id for each in letters if each.status is LetterStatus.PENDING]
        if not (pending and (final.name in rerun or letter in pending)):
            continue
        undone = filter(None, map(history.tasks.get, may_take_back(history, final.name)))
        tasks = (each.name for task in undone for each in history.within(task))
        if again := next(filter(lineage.is_restarted, tasks), None):
            why = f'if "{again}" is done again and the run succeeds, "{final.name}" never runs for the first one'
            yield f"{why}. Retry dead letter {pending[0]} first, which only finishes finally"


def compensations(history: History) -> dict[str, str]:
    """The steps whose work `finally` may have taken back, each with a task that may have done so."""
    found: dict[str, str] = {}
    for task in history.members(""):
        culprits = filter(history.had_a_side_effect, history.within(task))
        if history.step_of(task).is_in_finally and (culprit := next(culprits, None)):
            found = dict.fromkeys(may_take_back(history, task.name), culprit.name) | found
    return found


def may_take_back(history: History, final: str) -> list[str]:
    """The steps that a step of `finally` reads or needs.

    One that depends on how the run went, and names no step with a side effect, could be the answer to any of those.
    A step that has failed does not count as named, since it may be no more than the reason.
    """
    plan, read = history.plan, _steps_behind(history.plan, final)
    named = [step.name for step in read if not step.is_in_finally]
    deciding = (step for step in read if step.is_in_finally or step.kind == "value")
    if not any(_depends_on_an_outcome(each) for step in deciding for each in _with_its_body(plan, step)):
        return named
    tasks = (task for task in history.members("") if not plan.step_of(task.name).is_in_finally)
    acted = [task for task in tasks if any(map(history.had_a_side_effect, history.within(task)))]
    if any(task.name in named and task.status is TaskStatus.SUCCEEDED for task in acted):
        return named
    return [*named, *(task.name for task in acted)]


def _steps_behind(plan: Plan, final: str) -> list[Step]:
    """The step and what it reads or needs, also by way of other steps of `finally` and of `value` steps."""
    found, seen = [plan.steps[final]], {final}
    for step in found:
        if step.is_in_finally or step.kind == "value":
            found += (plan.steps[name] for name in step.mentions if name not in seen)
            seen.update(step.mentions)
    return found


def _outermost(plan: Plan, task: str) -> Step:
    return plan.step_of(task.partition(".")[0])


def _with_its_body(plan: Plan, outermost: Step) -> list[Step]:
    return [step for path, step in plan.steps.items() if path.partition(".")[0] == outermost.name]


def _may_be_skipped(plan: Plan, outermost: Step) -> bool:
    """A loop may also be skipped in effect: by the conditions in its body, or by having no items after a success."""
    steps = _with_its_body(plan, outermost)
    return any(step.condition is not True or step.needs or _depends_on_an_outcome(step) for step in steps)


def _depends_on_an_outcome(step: Step) -> bool:
    deciding = [
        step.condition,
        step.switch and step.switch.cases,
        step.templates.get("value"),
        step.templates.get("loop"),
        step.templates.get("uses"),
    ]
    fields = (
        path[1:2] if path[0] == "run" else path[2:3] for path in paths_read(deciding) if path[0] in ("run", "steps")
    )
    return any(field in ((), ("status",), ("error",)) for field in fields)

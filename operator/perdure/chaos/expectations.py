"""Holds a run that has ended against what a Test or a Scenario expects of it."""

from collections.abc import AsyncIterator, Iterable

from perdure.chaos.differences import differences
from perdure.chaos.outcomes import Outcome, TaskOutcome
from perdure.core.formatting import counted
from perdure.core.model.chaos import ANY, RunExpectations, StepExpectations
from perdure.core.model.events import FaultInjected
from perdure.core.model.statuses import TaskStatus


async def unmet(expect: RunExpectations, outcome: Outcome) -> dict[str, list[str]]:
    """For each field that is expected, the ways in which it does not hold."""
    run, found = outcome.run, dict[str, list[str]]()
    cause = f": {run.error}" if run.error else ""
    surprise = f"the run ended as {run.phase}, and {expect.phase} was expected{cause}"
    found["phase"] = [] if expect.phase in ("any", run.phase) else [surprise]
    if expect.error is not None:
        found["error"] = (
            [] if expect.error in (run.error or "") else [f'the run\'s error lacks "{expect.error}"{cause}']
        )
    if expect.output != ANY:
        found["output"] = list(differences(expect.output, await outcome.output(), ("output",)))
    if expect.steps:
        found["steps"] = [why for name, each in expect.steps.items() async for why in _of_a_step(name, each, outcome)]
    if expect.undone:
        found["undone"] = [why for _, why in outcome.standing()]
    return found


async def unstable_outputs(faults: Iterable[FaultInjected], outcome: Outcome) -> list[str]:
    """Where a task's output differs from the one that a broken attempt was about to report."""
    succeeded = {each.task.name: each for each in outcome.own if each.task.status is TaskStatus.SUCCEEDED}
    return [
        f"the retry of {fault.task} differs from the attempt before: {why}"
        for fault in faults
        if fault.output and fault.task in succeeded
        for why in differences(fault.output[0], await outcome.output_of(succeeded[fault.task]), ("output",))
    ]


async def _of_a_step(name: str, expect: StepExpectations, outcome: Outcome) -> AsyncIterator[str]:
    is_only_about_attempts = not (expect.status or expect.env or expect.error) and expect.input == expect.output == ANY
    if not (tasks := outcome.named(name)) and not (expect.attempts == 0 and is_only_about_attempts):
        yield f"{name}: the run has had no such task"
    for found in tasks:
        async for why in _of_a_task(expect, found, outcome):
            yield f"{found.name}: {why}"


async def _of_a_task(expect: StepExpectations, found: TaskOutcome, outcome: Outcome) -> AsyncIterator[str]:
    task, reasons = found.task, list[str]()
    cause = f": {task.error}" if task.error else ""
    if expect.status not in (None, task.status):
        reasons.append(f"it is {task.status}, and {expect.status} was expected{cause}")
    if expect.attempts not in (None, task.attempt):
        reasons.append(f"it has had {counted(task.attempt, 'attempt')}, and not {expect.attempts}")
    if expect.error is not None and expect.error not in (task.error or ""):
        reasons.append(f'its error lacks "{expect.error}"{cause}')
    if expect.input != ANY:
        reasons += differences(
            expect.input, (await outcome.payload_of(found)).given("input" in found.step.templates), ("input",)
        )
    if expect.env:
        env = (await outcome.payload_of(found)).env
        reasons += differences(expect.env, {name: env[name] for name in expect.env if name in env}, ("env",))
    if expect.output != ANY:
        reasons += differences(expect.output, await outcome.output_of(found), ("output",))
    for why in reasons:
        yield why

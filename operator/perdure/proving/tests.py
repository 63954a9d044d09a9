"""Runs a Test, and says what is not as it expects."""

from collections.abc import Iterator
from dataclasses import dataclass

from perdure.chaos import expectations
from perdure.chaos.outcomes import Outcome
from perdure.core.model.chaos import RunExpectations
from perdure.core.model.harness import NOT_MOCKED
from perdure.core.model.statuses import Stage
from perdure.proving.runner import Runner
from perdure.spec.resources.test import TestSpec


@dataclass(frozen=True, slots=True)
class Result:
    name: str
    run: str
    seconds: float
    problems: list[str]


async def run_test(runner: Runner, name: str, spec: TestSpec) -> Result:
    ending = await runner.run(name, spec)
    outcome = ending.outcome
    # Whatever the Test expects, a run that has failed for this reason proves nothing.
    refused = [each for each in outcome.every if each.was_refused]
    problems = [f"{each.name} was refused: {NOT_MOCKED}" for each in refused]
    if problems and outcome.run.error and not any(each.step.stage is Stage.STEPS for each in refused):
        problems.append(f"before that, the run had failed: {outcome.run.error}")
    problems += filter(None, [ending.why_stuck])
    if not problems:
        unmet = await expectations.unmet(RunExpectations.model_validate(spec.expect.model_dump()), outcome)
        problems = [why for each in unmet.values() for why in each] or [*_idle_errors(spec, outcome)]
    if problems:
        runner.kept.append(outcome.run.uid)
    return Result(name, outcome.run.name, ending.seconds, problems)


def _idle_errors(spec: TestSpec, outcome: Outcome) -> Iterator[str]:
    """A Test of a failure that never came has tested nothing."""
    for mock in (mock.compile() for mock in spec.mocks if mock.error):
        tasks = outcome.named(mock.task or mock.step or "")
        if not any(each.task.attempt >= min(mock.attempt or [1]) for each in tasks):
            yield f"{mock.task or mock.step}: the run never got to the mock that has its error"

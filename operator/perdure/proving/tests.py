"""Runs a Test, and says what is not as it expects."""

from dataclasses import dataclass

from perdure.chaos import expectations
from perdure.core.model.chaos import RunExpectations
from perdure.core.model.harness import NOT_MOCKED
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
    problems = [f"{each.name} was refused: {NOT_MOCKED}" for each in outcome.every if each.was_refused]
    problems += filter(None, [ending.why_stuck])
    if not problems:
        unmet = await expectations.unmet(RunExpectations.model_validate(spec.expect.model_dump()), outcome)
        problems = [why for each in unmet.values() for why in each]
    if problems:
        runner.kept.append(outcome.run.uid)
    return Result(name, outcome.run.name, ending.seconds, problems)

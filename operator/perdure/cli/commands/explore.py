"""`perdure chaos --explore`: what is explored, the question before it, and the report."""

import contextlib
import sys
import textwrap
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from perdure.cli import junit, parameters, screen, selection, tables, terminal
from perdure.cli.client import Api
from perdure.cli.errors import BadInputError, CommandError
from perdure.cli.options import Format
from perdure.core.formatting import counted
from perdure.core.model.names import step_path
from perdure.primitives.problems import suggest
from perdure.proving.explorer import CannotExploreError, Explorer, Tried, UnaskedEffectError
from perdure.proving.findings import Finding
from perdure.proving.runner import Runner, open_runner
from perdure.proving.subjects import Subject, unmocked_side_effects
from perdure.spec import yaml_writer
from perdure.spec.manifests import Manifests
from perdure.spec.resources.scenario import ScenarioSpec
from perdure.spec.resources.test import TestSpec
from perdure.spec.resources.trial import Trial


@dataclass(frozen=True, slots=True)
class Request:
    files: list[Path]
    like: str | None
    """A Test or a Scenario, whose parameters, signals and mocks every run gets."""
    workflow: str | None
    params: list[str]
    budget: int | None
    seed: int
    heartbeat: str
    junit: Path | None
    namespace: str | None
    is_confirmed: bool


async def explore(request: Request, output: Format) -> None:
    heartbeat = parameters.read_heartbeat(request.heartbeat)
    found, tried = await selection.load(request.files, request.namespace), list[Tried]()
    name, trial = _chosen(found, request)
    selection.check_trial(found, name, Subject(name, trial).spec_for(None))
    _write_junit(request.junit, name, tried, is_complete=False)
    async with open_runner(found, request.files, heartbeat) as runner:
        subject = await _subject(runner, name, trial, request.params)
        steps = unmocked_side_effects(trial, runner.definition_of(trial), found.workflows)
        await _confirm(steps, is_confirmed=request.is_confirmed)
        subject = replace(subject, real=None if request.is_confirmed else steps)
        explorer = Explorer(runner, request.seed if request.budget else None)
        try:
            await explorer.begin(subject, trial.expect.phase if isinstance(trial, TestSpec) else "SUCCEEDED")
            await _work_off(explorer, request.budget, tried)
        except CannotExploreError as error:
            raise CommandError(f"there is nothing to compare with: {error}") from None
        except UnaskedEffectError as error:
            fix = "Mock it, or add --yes to let it really run, many times"
            raise CommandError(f"{error} was stopped as it began an effect. {fix}") from None
        finally:
            _write_junit(request.junit, name, tried, is_complete=False)
    if not tried:
        raise CommandError("there is nothing to break, since no step succeeded in the unbroken run")
    _write_junit(request.junit, name, tried, is_complete=True)
    _report(explorer, tried, output)


def _chosen(found: Manifests, request: Request) -> tuple[str, Trial]:
    """The one that is named, or the only one, or else the Run or the Workflow. Mocks are never left out unasked."""
    trials: dict[str, Trial] = {name: _unbroken(each) for name, each in found.scenarios.items()} | found.tests
    if request.like and request.like not in trials:
        raise BadInputError(f'there is no Test or Scenario "{request.like}".{suggest(request.like, trials)}')
    fitting = {name: each for name, each in trials.items() if request.workflow in (None, each.workflow)}
    mocking = {name: each for name, each in fitting.items() if each.mocks}
    best = {name: each for name, each in mocking.items() if name in found.tests} or mocking or fitting
    if request.like or (best and all(each == next(iter(best.values())) for each in best.values())):
        trial = trials[name := request.like or next(iter(best))]
        terminal.note(f'taking the parameters, signals and mocks of "{name}"')
        return trial.workflow or name, trial
    if mocking:
        raise BadInputError(f"there are several sets of mocks. Pick one with --like: {', '.join(fitting)}")
    runs = {
        name: run for name, run in found.runs.items() if not run.resume and request.workflow in (None, run.workflow)
    }
    if len(runs) == 1:
        [(name, run)] = runs.items()
        given = {field: getattr(run, field) for field in run.model_fields_set & Trial.model_fields.keys()}
        return run.workflow or name, Trial().model_copy(update=given)
    selection.definition(found, workflow := request.workflow or selection.only_workflow(found))
    return workflow, Trial(workflow=workflow)


def _unbroken(scenario: ScenarioSpec) -> Trial:
    """Its faults, the errors of its mocks and its cancel are how it breaks the run."""
    fields = scenario.model_fields_set & Trial.model_fields.keys() - {"cancel_after"}
    mocks = [mock for mock in scenario.mocks if not mock.error]
    return Trial().model_copy(update={field: getattr(scenario, field) for field in fields} | {"mocks": mocks})


async def _subject(runner: Runner, name: str, trial: Trial, assignments: Sequence[str]) -> Subject:
    api, definition = Api(runner.local.http, runner.namespace), runner.definition_of(trial)
    uploaded = await parameters.with_uploads(api, trial, definition)
    arguments = await parameters.read(api, assignments, definition.parameters, uploaded.params)
    typed = trial.params | dict(each.split("=", 1) for each in assignments)
    paths = {key: typed[key] for key in arguments if definition.params[key].type == "file"}
    as_typed = {"params": arguments | paths, "mocks": [mock.written() for mock in trial.mocks]}
    return Subject(name, uploaded.model_copy(update={"params": arguments}), as_typed)


async def _confirm(steps: Sequence[str], *, is_confirmed: bool) -> None:
    if not steps:
        return
    terminal.note(f"These may have side effects, have no mock, and will really run, many times: {', '.join(steps)}")
    if not (is_confirmed or await terminal.confirm("Go on?")):
        raise CommandError("nothing was run" + ("" if sys.stdin.isatty() else ". To go on unasked, add --yes"))


async def _work_off(explorer: Explorer, budget: int | None, tried: list[Tried]) -> None:
    with screen.Bar(min(explorer.pending, budget or sys.maxsize), "") as bar:
        async with contextlib.aclosing(explorer.explore()) as every:
            async for each in every:
                tried.append(each)
                bar.label(f"{counted(len(explorer.findings), 'finding')}, {each.task}")
                bar.advance(total=min(len(tried) + explorer.pending, budget or sys.maxsize))
                if len(tried) == budget:
                    return


def _report(explorer: Explorer, tried: Sequence[Tried], output: Format) -> None:
    findings = list(explorer.findings.values())
    if output is Format.json:
        fields = ("task", "at", "outcome", "scenario")
        terminal.emit(
            {"points": len(tried), "findings": [{key: getattr(each, key) for key in fields} for each in findings]}
        )
    else:
        _print_the_steps(tried)
        for finding in findings:
            terminal.say(f"\n{_described(finding)}")
        terminal.say("")
    terminal.note("It cannot see:" + "".join(f"\n- {each}" for each in _blind_spots(explorer, tried)))
    summary = f"{counted(len(findings), 'finding') if findings else 'no finding'} at {counted(len(tried), 'point')}"
    if findings:
        raise CommandError(summary)
    terminal.note(summary)


def _print_the_steps(tried: Sequence[Tried]) -> None:
    fates: dict[str, Counter[str]] = defaultdict(Counter)
    for each in tried:
        fates[step_path(each.task)][each.fate] += 1
    rows = (
        (step, its.total(), its["held"], its["parked"], its["missed"], its["finding"]) for step, its in fates.items()
    )
    tables.table(("STEP", "POINTS", "HELD", "PARKED", "MISSED", "FLAWED"), rows)


def _described(finding: Finding) -> str:
    scenario = textwrap.indent(yaml_writer.dump([finding.scenario]).rstrip(), "    ")
    return (
        f"FINDING  {finding.task}: {finding.outcome}\n  {finding.flaw.value}\n  This Scenario shows it:\n\n{scenario}"
    )


def _blind_spots(explorer: Explorer, tried: Sequence[Tried]) -> list[str]:
    spots = ["what a step does outside an effect, unless that changes an output or fails a retry"]
    spots += ["steps that are mocked, and branches that these parameters do not take", *explorer.unexplored]
    if explorer.varying:
        spots.append(
            f"changes in what varies from run to run anyway, in the outputs of {', '.join(sorted(explorer.varying))}"
        )
    if missed := sum(each.fate == "missed" for each in tried):
        spots.append(f"{counted(missed, 'point')} that the run did not get to or past")
    if explorer.pending:
        spots.append(f"{counted(explorer.pending, 'further point')} at least, which --budget has left out")
    return spots


def _write_junit(file: Path | None, name: str, tried: Sequence[Tried], *, is_complete: bool) -> None:
    cases = [
        junit.Case(
            f"{name}.{step_path(each.task)}",
            f"{each.task} at {each.point}",
            each.seconds,
            "; ".join(finding.outcome for finding in each.findings),
            "\n\n".join(map(_described, each.findings)) or each.fate,
        )
        for each in tried
    ]
    if file:
        junit.write(file, "perdure chaos --explore", cases, {} if is_complete else {name: "it did not get to the end"})

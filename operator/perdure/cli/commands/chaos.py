"""`perdure chaos`: a fresh run for each Scenario and seed, here or in a cluster, and a report of their verdicts."""

import contextlib
import functools
import re
import shlex
from collections import Counter
from collections.abc import AsyncIterator, Awaitable, Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, TypeAlias

from perdure.cli import follow, junit, parameters, screen, selection, terminal
from perdure.cli.client import Api, connect, named, run_named
from perdure.cli.errors import BadInputError, CommandError
from perdure.cli.options import Format
from perdure.cli.target import Target
from perdure.core.formatting import counted
from perdure.core.model.statuses import ScenarioPhase
from perdure.core.views import Page, Recovery, Verdict, WorkflowView
from perdure.primitives import limits
from perdure.primitives.problems import suggest
from perdure.primitives.times import format_duration
from perdure.primitives.values import Json
from perdure.spec.kinds.uses import Reference
from perdure.spec.manifests import Manifests, fresh_name
from perdure.spec.resources.scenario import ScenarioSpec
from perdure.spec.resources.workflow import WorkflowSpec
from perdure.spec.validation.groups import uses_in

if TYPE_CHECKING:
    from perdure.app.local import Local


@dataclass(frozen=True, slots=True)
class Trial:
    verdict: Verdict
    recoveries: Sequence[Recovery]
    seconds: float
    command: str
    """The one that repeats it."""

    @property
    def has_passed(self) -> bool:
        return self.verdict.phase is ScenarioPhase.PASSED


def describe_trial(trial: Trial, *, in_full: bool) -> str:
    verdict, faults = trial.verdict, counted(len(trial.verdict.faults), "fault")
    lines = [f"{verdict.phase}  {verdict.name}, seed {verdict.seed}: {faults} in run {verdict.run}"]
    for fault in verdict.faults if in_full else ():
        where = f"{fault.at} of {fault.task}#{fault.attempt}"
        lines.append(f"  fault   {fault.type:<18}  {where}, held up for {format_duration(fault.recovery)}")
    for told in (told for told in trial.recoveries if in_full or told.repeats):
        lines.append(f"  {'task' if told.outcome == 'recovered' else 'WARN':<6}  {told.headline}")
    for check in (check for check in verdict.checks if in_full or check.is_notable):
        mark = "FAILED" if not check.passed else "note" if check.is_notable else "ok"
        lines.append(f"  {mark:<6}  {check.name:<18}  {' '.join(check.evidence.split())}")
    return "\n".join(lines + [f"To reproduce: {trial.command}"] * (not trial.has_passed))


def write_junit(file: Path, trials: Sequence[Trial], planned: Mapping[str, int]) -> None:
    """`planned` has the number of seeds for each Scenario."""
    cases = [
        junit.Case(
            trial.verdict.name,
            f"seed {trial.verdict.seed}",
            trial.seconds,
            "; ".join(f"{check.name}: {check.evidence}" for check in trial.verdict.checks if not check.passed),
            describe_trial(trial, in_full=True),
        )
        for trial in trials
    ]
    missing = Counter(planned) - Counter(case.suite for case in cases)
    unfinished = {
        name: f"the command ended with {count:,} of {planned[name]:,} seeds to go" for name, count in missing.items()
    }
    junit.write(file, "perdure chaos", cases, unfinished)


_Start: TypeAlias = Callable[[str, ScenarioSpec], contextlib.AbstractAsyncContextManager[str]]
"""Starts a Scenario, and gives its run's UID. The run moves for as long as the block lasts."""


@dataclass(frozen=True, slots=True)
class Request:
    files: list[Path]
    scenario: str | None
    seed: int | None
    seeds: str | None
    heartbeat: str | None
    junit: Path | None
    target: Target

    def command_for(self, scenario: str, seed: int) -> str:
        target = self.target
        options = {"--scenario": scenario, "--seed": str(seed), "--heartbeat": self.heartbeat}
        options |= {"-n": target.namespace, "--context": target.context, "--server": target.server}
        given = (word for option in options.items() if option[1] for word in map(str, option))
        return shlex.join(["perdure", "chaos", *map(str, self.files), *given, *["--cluster"] * (not target.is_local)])


async def chaos(request: Request, output: Format) -> None:
    seeds, trials = _seeds(request), list[Trial]()
    async with contextlib.AsyncExitStack() as stack:
        found = await selection.load(
            request.files, request.target.namespace, may_use_others=not request.target.is_local
        )
        scenarios = _chosen(found, request)
        planned = dict.fromkeys(scenarios, len(seeds or [None]))
        if request.junit:
            write_junit(request.junit, trials, planned)
            # Also after an interruption, with what there is.
            stack.callback(write_junit, request.junit, trials, planned)
        api, start = await stack.enter_async_context(_opened(request, found))
        total = sum(planned.values())
        with screen.Bar(total, "") as bar:
            for name, spec in scenarios.items():
                for seed in seeds or [spec.seed]:
                    bar.label(f"{name}, seed {seed}")
                    async with start(name, spec.model_copy(update={"seed": seed})) as uid:
                        trials.append(
                            await _judge(api, uid, name, request.command_for(name, seed), is_verbose=total == 1)
                        )
                    _tell(trials[-1], output, in_full=total == 1)
                    bar.advance()
    _conclude(trials, output)


async def repeat(target: Target, run: str, output: Format) -> None:
    async with connect(target, reads_workflows=True) as api:
        old = await api.get(Verdict, f"runs/{run_named(run)}/verdict")
        uid = (await api.post(f"runs/{old.run_uid}/again"))["uid"]
        _tell(trial := await _judge(api, uid, old.name, old.command, is_verbose=True), output, in_full=True)
    _conclude([trial], output)


async def _judge(api: Api, uid: str, name: str, command: str, *, is_verbose: bool) -> Trial:
    verdict = (await _await_verdict(api, uid, is_verbose=is_verbose)).model_copy(update={"name": name})
    run, told = await api.summary(uid), [each async for each in api.all(Page[Recovery], f"runs/{uid}/recoveries")]
    return Trial(verdict, told, ((run.finished_at or run.created_at) - run.created_at).total_seconds(), command)


def _tell(trial: Trial, output: Format, *, in_full: bool) -> None:
    write = terminal.note if output is Format.json else terminal.say
    write(describe_trial(trial, in_full=in_full or not trial.has_passed))


def _conclude(trials: Sequence[Trial], output: Format) -> None:
    if output is Format.json:
        fields = {"name", "seed", "phase", "run", "faults", "checks"}
        terminal.emit(
            [
                trial.verdict.model_dump(mode="json", include=fields)
                | {"recoveries": [each.model_dump(mode="json") for each in trial.recoveries]}
                for trial in trials
            ]
        )
    if failed := sum(not trial.has_passed for trial in trials):
        raise CommandError(f"{failed} of {len(trials)} failed" if trials[1:] else "")
    if trials[1:]:
        terminal.note(f"all {len(trials)} passed")


def _seeds(request: Request) -> Sequence[int]:
    """Empty when each Scenario is to keep its own."""
    if request.seeds is None:
        return [] if request.seed is None else [request.seed]
    if request.seed is not None:
        raise BadInputError("give either --seed or --seeds")
    found = re.fullmatch(r"(\d{1,16})-(\d{1,16})", request.seeds, re.ASCII)
    if not (found and int(found[1]) <= int(found[2]) <= limits.SEED):
        raise BadInputError(
            f'--seeds takes a rising range such as 1-20, up to {limits.SEED}, and not "{request.seeds}"'
        )
    return range(int(found[1]), int(found[2]) + 1)


def _chosen(found: Manifests, request: Request) -> dict[str, ScenarioSpec]:
    if not found.scenarios:
        raise BadInputError("there is no Scenario in the files. To try every crash without one, add --explore")
    if request.scenario and request.scenario not in found.scenarios:
        raise BadInputError(f'there is no Scenario "{request.scenario}".{suggest(request.scenario, found.scenarios)}')
    chosen = {name: spec for name, spec in found.scenarios.items() if request.scenario in (None, name)}
    for name, spec in chosen.items() if request.target.is_local else ():
        selection.check_trial(found, name, spec)
    return chosen


@contextlib.asynccontextmanager
async def _opened(request: Request, found: Manifests) -> AsyncIterator[tuple[Api, _Start]]:
    target = request.target
    if not target.is_local:
        if request.heartbeat:
            raise BadInputError("a cluster's heartbeat is a Helm value. Leave out --heartbeat")
        async with connect(target) as api:
            yield api, functools.partial(_in_the_cluster, api, found)
        return
    if target.context:
        raise BadInputError("--context names a cluster. Add --cluster to run there")
    from perdure.app.local import open_local

    namespace = named("namespace", target.namespace or "default")
    async with open_local(parameters.read_heartbeat(request.heartbeat or "3s")) as local:
        yield Api(local.http, namespace), functools.partial(_start_locally, local, namespace, request.files, found)


@contextlib.asynccontextmanager
async def _in_the_cluster(api: Api, found: Manifests, name: str, spec: ScenarioSpec) -> AsyncIterator[str]:
    definition = spec.workflow_spec or found.workflows.get(spec.workflow or "")
    written = await with_the_files(api, found, await parameters.with_uploads(api, spec, definition))
    yield Verdict.model_validate(await api.post("scenarios", {"name": name, "spec": written})).run_uid


async def with_the_files(api: Api, found: Manifests, spec: ScenarioSpec) -> dict[str, Json]:
    """Workflows in the files go along, so that the test is of the files and changes nothing in the cluster."""
    written, definition = spec.written(), spec.workflow_spec or found.workflows.get(spec.workflow or "")
    if definition is None and found.library:
        its = WorkflowSpec.model_validate((await api.get(WorkflowView, f"workflows/{spec.workflow}")).definition)
        definition = its if any(uses_in(its)) else None
    if definition is None:
        return written
    if any(uses_in(definition)):
        copies = [
            {"name": reference.name, "cluster": reference.is_of_the_cluster, "spec": each.written()}
            for reference, each in found.library.items()
            if each and reference != Reference(spec.workflow or "")
        ]
        # Its own come last, since those count.
        written["library"] = [*copies, *written.get("library", ())]
    return written | {"workflow": None, "workflowSpec": definition.written()}


@contextlib.asynccontextmanager
async def _start_locally(
    local: "Local", namespace: str, files: list[Path], found: Manifests, name: str, spec: ScenarioSpec
) -> AsyncIterator[str]:
    from perdure.api.trials import new_trial_run
    from perdure.app.local import Origin
    from perdure.local.references import References

    definition = spec.workflow_spec or selection.definition(found, spec.workflow or "")
    spec = await parameters.with_uploads(Api(local.http, namespace), spec, definition)
    new_run = new_trial_run(name, spec, definition, is_local=True)
    uid, _ = await local.begin(namespace, fresh_name(name), new_run, Origin.here(files), may_exist=False)
    async with local.driving(uid, References.among(found)):
        yield uid


async def _await_verdict(api: Api, uid: str, *, is_verbose: bool) -> Verdict:
    read: Callable[[], Awaitable[Verdict]] = functools.partial(api.get, Verdict, f"runs/{uid}/verdict")

    said: set[str] = set()

    async def refresh() -> bool | None:
        if (await read()).phase is not ScenarioPhase.RUNNING:
            return None
        run = await follow.summary_unless_set_aside(api, uid)
        # Or the command would sit in silence for a signal that nobody is going to send.
        if "for signal" in (message := run.message or "") and message not in said:
            terminal.note(f'run "{run.name}": {message}')
            said.add(message)
        return False

    if is_verbose:
        await follow.follow(api, await api.run(uid), from_the_start=True)
    await follow.poll(refresh)
    return await read()

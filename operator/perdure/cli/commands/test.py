"""`perdure test`."""

import contextlib
import dataclasses
from collections.abc import Sequence
from pathlib import Path
from typing import Final

from perdure.cli import junit, parameters, screen, selection, terminal
from perdure.cli.client import Api, connect
from perdure.cli.errors import BadInputError, CommandError
from perdure.cli.options import Format
from perdure.cli.target import Target
from perdure.core.formatting import counted
from perdure.core.model.events import RunCreated
from perdure.core.views import EventView, Page, TaskView
from perdure.primitives import limits
from perdure.primitives.problems import suggest
from perdure.primitives.times import format_duration
from perdure.proving.recording import Recording
from perdure.proving.runner import open_runner
from perdure.proving.tests import Result, run_test
from perdure.spec import yaml_writer
from perdure.spec.manifests import Manifests
from perdure.spec.resources.test import TestSpec
from perdure.store.upcast import read_entry

_MOST_PROBLEMS: Final = 20


async def test(files: list[Path], names: Sequence[str], report: Path | None, output: Format) -> None:
    found, results = await selection.load(files, None), list[Result]()
    tests = _chosen(found, names)
    write = terminal.note if output is Format.json else terminal.say
    async with contextlib.AsyncExitStack() as stack:
        if report:
            _write_junit(report, results, len(tests))
            stack.callback(_write_junit, report, results, len(tests))
        runner = await stack.enter_async_context(open_runner(found, files))
        api, bar = Api(runner.local.http, runner.namespace), stack.enter_context(screen.Bar(len(tests), ""))
        for name, spec in tests.items():
            bar.label(name)
            uploaded = await parameters.with_uploads(api, spec, runner.definition_of(spec))
            results.append(result := await run_test(runner, name, uploaded))
            look = f"\n  To look into it: perdure journal {result.run} --local -n {runner.namespace}"
            write(_described(result) + (look if result.problems else ""))
            bar.advance()
    if output is Format.json:
        terminal.emit([{"phase": _phase_of(each)} | dataclasses.asdict(each) for each in results])
    if failed := sum(bool(each.problems) for each in results):
        raise CommandError(f"{failed:,} of {counted(len(results), 'Test')} failed")
    terminal.note(f"{counted(len(results), 'Test')} passed")


def _chosen(found: Manifests, names: Sequence[str]) -> dict[str, TestSpec]:
    if not found.tests:
        raise BadInputError("there is no Test in the files")
    if unknown := next((name for name in names if name not in found.tests), None):
        raise BadInputError(f'there is no Test "{unknown}".{suggest(unknown, found.tests)}')
    chosen = {name: spec for name, spec in found.tests.items() if not names or name in names}
    for name, spec in chosen.items():
        selection.check_trial(found, name, spec)
    return chosen


def _phase_of(result: Result) -> str:
    return "FAILED" if result.problems else "PASSED"


def _described(result: Result) -> str:
    more = [f"and {rest:,} more"] if (rest := len(result.problems) - _MOST_PROBLEMS) > 0 else []
    headline = f"{_phase_of(result)}  {result.name} ({format_duration(result.seconds)})"
    return "\n  ".join([headline, *result.problems[:_MOST_PROBLEMS], *more])


def _write_junit(file: Path, results: Sequence[Result], planned: int) -> None:
    cases = [
        junit.Case("Tests", each.name, each.seconds, "; ".join(each.problems[:1]), _described(each)) for each in results
    ]
    unfinished = {"Tests": f"the command ended with {planned - len(results):,} of {planned:,} Tests to go"}
    junit.write(file, "perdure test", cases, unfinished if len(results) < planned else {})


async def record(target: Target, name: str, output: Format) -> None:
    async with connect(target) as api:
        if not (run := await api.run(name)).finished_at:
            raise CommandError(f'run "{run.name}" has not ended yet')
        recording = None
        async for event in api.all(Page[EventView], f"runs/{run.uid}/journal"):
            entry = read_entry(event.model_dump(mode="json"))
            recording = Recording(run, entry.event) if isinstance(entry.event, RunCreated) else recording
            assert recording
            recording.add(entry)
        assert recording
        written = recording.test([task async for task in api.all(Page[TaskView], f"runs/{run.uid}/tasks")])
    if len((text := yaml_writer.dump([written])).encode()) > limits.MANIFEST_BYTES:
        most = limits.MANIFEST_BYTES // limits.MIB
        terminal.note(
            f"warning: this is past the limit of {most} MiB for a manifest. Shorten its values before you run it"
        )
    if output is Format.json:
        terminal.emit(written)
    else:
        print(text, end="")

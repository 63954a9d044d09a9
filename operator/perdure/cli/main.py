"""The commands and their options. Each imports what it needs only when it is run, so that `--help` is quick."""

import atexit
import gc
import io
import sys
from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from perdure import __version__
from perdure.cli import dead_letters_group
from perdure.cli.completion import run_names
from perdure.cli.errors import BadInputError, CommandError
from perdure.cli.options import (
    Cursor,
    Format,
    Limit,
    Output,
    Params,
    Repairs,
    RunName,
    RunNames,
    SearchOptions,
    Wait,
    WorkflowName,
    Yes,
    grouped,
)
from perdure.cli.process import pass_options_down, run_command
from perdure.cli.target import Context, Local, Namespace, Server, Target

app = typer.Typer(
    no_args_is_help=True,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)
app.add_typer(dead_letters_group.app, name="dead-letters")
importers = typer.Typer(no_args_is_help=True, help="Convert the manifests of another engine.")
app.add_typer(importers, name="import")

Files = Annotated[
    list[Path], Argument(metavar="FILE...", help="Manifests in YAML or JSON, folders of them, or - for standard input.")
]
_ALLOCATIONS_BETWEEN_COLLECTIONS = 50_000


def _print_version(is_asked: bool) -> None:
    if is_asked:
        print(f"perdure {__version__}")
        raise typer.Exit


@app.callback()
def perdure(
    invocation: typer.Context,
    namespace: Namespace = None,
    context: Context = None,
    is_local: Local = False,
    _: Annotated[bool, Option("--version", callback=_print_version, is_eager=True, help="Print the version.")] = False,
) -> None:
    """Runs workflows, and proves what happened to them.

    Exit codes: 0 success, 1 the run or the check failed, 2 bad input.
    """
    pass_options_down(invocation, namespace=namespace, context=context, is_local=is_local)


@app.command()
def validate(files: Files, output: Output = Format.text) -> None:
    """Check manifests, and list every error with its file and line."""
    from perdure.cli.commands.validate import validate

    run_command(validate(files, output))


@importers.command()
def argo(
    paths: Annotated[list[Path], Argument(metavar="PATH...", help="Files, folders of them, or - for standard input.")],
    to: Annotated[Path | None, Option(metavar="FOLDER", help="Write each file here, in place of printing it.")] = None,
    output: Output = Format.text,
) -> None:
    """Convert Argo's Workflows, WorkflowTemplates, ClusterWorkflowTemplates and CronWorkflows."""
    from perdure.cli.commands.import_argo import import_argo

    run_command(import_argo(paths, to, output))


@app.command()
def schema() -> None:
    """Print the JSON Schema of the manifests, for an editor."""
    from perdure.cli import terminal
    from perdure.spec.resources.json_schema import json_schema

    terminal.emit(json_schema())


@app.command()
def run(
    files: Files,
    params: Params = None,
    name: Annotated[str | None, Option(metavar="RUN", help="The same name again continues an interrupted run.")] = None,
    workflow: Annotated[str | None, Option(help="By default the file's Run, or else its only Workflow.")] = None,
    heartbeat: Annotated[str, Option(metavar="DURATION", help="A worker that misses five is lost.")] = "3s",
    namespace: Annotated[str, Option("--namespace", "-n", help="Where `--local` commands find the run.")] = "default",
    output: Output = Format.text,
) -> None:
    """Run a workflow on this machine."""
    from perdure.cli import selection
    from perdure.cli.commands.run import run

    run_command(run(selection.Request(files, params or [], name, workflow, heartbeat, namespace), output))


@app.command()
def chaos(
    files: Annotated[list[Path] | None, Argument(metavar="FILE", help="Manifests, or folders of them.")] = None,
    explore: Annotated[bool, Option("--explore", help="Needs no Scenario: break the workflow at every point.")] = False,
    like: Annotated[
        str | None, Option(metavar="NAME", help="Explore with the parameters and mocks of this Test or Scenario.")
    ] = None,
    workflow: Annotated[str | None, Option(help="The one to explore, if the files have several.")] = None,
    params: Params = None,
    budget: Annotated[int | None, Option(min=1, metavar="N", help="Explore a sample of N points, by --seed.")] = None,
    yes: Yes = False,
    again: Annotated[
        str | None, Option(metavar="RUN", help="Instead of files: the faults and the seed of an earlier run.")
    ] = None,
    scenario: Annotated[str | None, Option(metavar="NAME", help="Only this one. By default all in the files.")] = None,
    seed: Annotated[int | None, Option(min=0, max=2**53, metavar="N", help="Instead of the Scenario's own.")] = None,
    seeds: Annotated[str | None, Option(metavar="A-B", help="One run for each seed in this range.")] = None,
    junit: Annotated[Path | None, Option(metavar="FILE", help="Write a report for CI.")] = None,
    heartbeat: Annotated[str | None, Option(metavar="DURATION", help="As for `run`, and 3s by default.")] = None,
    cluster: Annotated[bool, Option("--cluster", help="Run in the cluster, and not on this machine.")] = False,
    namespace: Namespace = None,
    context: Context = None,
    server: Server = None,
    output: Output = Format.text,
) -> None:
    """Break a workflow on purpose, and judge its recovery."""
    if explore:
        from perdure.cli.commands import explore as command

        if not files or again or seeds or cluster or context or server:
            raise BadInputError("--explore takes files, and runs on this machine with at most one --seed")
        chosen = like or scenario, workflow, params or [], budget, seed or 0
        run_command(command.explore(command.Request(files, *chosen, heartbeat or "3s", junit, namespace, yes), output))
        return
    if like or workflow or params or budget:
        raise BadInputError("--like, --workflow, -p and --budget are for --explore")
    from perdure.cli.commands.chaos import Request, chaos, repeat

    target = Target(namespace, context, server, is_local=not cluster)
    if again and not (files or scenario or seed is not None or seeds or junit or heartbeat):
        run_command(repeat(target, again, output))
    elif files and not again:
        run_command(chaos(Request(files, scenario, seed, seeds, heartbeat, junit, target), output))
    else:
        raise BadInputError("chaos needs either files, or --again RUN with no option that chooses Scenarios")


@app.command("test")
@grouped
def run_tests(
    target: Target,
    files: Annotated[list[Path] | None, Argument(metavar="FILE", help="Tests and their Workflows, or folders.")] = None,
    only: Annotated[list[str] | None, Option("--test", metavar="NAME", help="Only this one. Repeatable.")] = None,
    junit: Annotated[Path | None, Option(metavar="FILE", help="Write a report for CI.")] = None,
    source: Annotated[
        str | None, Option("--from", metavar="RUN", help="Print a Test made from this run.", autocompletion=run_names)
    ] = None,
    output: Output = Format.text,
) -> None:
    """Run Tests on this machine, with mocks and with no waiting."""
    from perdure.cli.commands.test import record, test

    if source and not (files or only or junit):
        run_command(record(target, source, output))
    elif files and not source:
        run_command(test(files, only or [], junit, output))
    else:
        raise BadInputError("test needs either files, or --from RUN")


@app.command()
def submit(
    workflow: WorkflowName,
    params: Params = None,
    name: Annotated[str | None, Option(metavar="RUN", help="By default the Workflow's, with a suffix.")] = None,
    wait: Wait = False,
    namespace: Namespace = None,
    context: Context = None,
    server: Server = None,
    output: Output = Format.text,
) -> None:
    """Start a run in the cluster."""
    from perdure.cli.commands import control

    run_command(control.submit(Target(namespace, context, server), workflow, params or [], name, wait, output))


@app.command()
@grouped
def runs(
    target: Target, search: SearchOptions, limit: Limit = 50, cursor: Cursor = None, output: Output = Format.text
) -> None:
    """List or search runs, newest first."""
    from perdure.cli.commands import lists

    run_command(lists.runs(target, search, {"limit": limit, "cursor": cursor}, output))


@app.command()
@grouped
def status(
    target: Target,
    run: RunName,
    output: Output = Format.text,
) -> None:
    """Show a run and its tasks."""
    from perdure.cli.commands.status import status

    run_command(status(target, run, output))


@app.command()
@grouped
def logs(
    target: Target,
    run: RunName,
    task: Annotated[str | None, Argument(metavar="[TASK]", help="By default every task.")] = None,
    attempt: Annotated[int | None, Option(min=1, help="By default every attempt.")] = None,
    grep: Annotated[
        str, Option(metavar="TEXT", help="Only the lines with this, in any case.", show_default=False)
    ] = "",
    follow: Annotated[bool, Option("--follow", "-f", help="Go on until the run ends.")] = False,
    output: Output = Format.text,
) -> None:
    """Print what a run's steps printed."""
    from perdure.cli.commands.logs import logs

    run_command(logs(target, run, task, attempt, grep, follow, output))


@app.command()
@grouped
def files(
    target: Target,
    run: RunName,
    task: Annotated[str | None, Argument(metavar="[TASK]", help="A task, or a step for all its tasks.")] = None,
    to: Annotated[Path | None, Option(metavar="FOLDER", help="Download them into this folder.")] = None,
    delete: Annotated[bool, Option("--delete", help="Delete them all, to free room. The run must have ended.")] = False,
    yes: Annotated[bool, Option("--yes", "-y", help="Do not ask before deleting.")] = False,
    output: Output = Format.text,
) -> None:
    """List, download or delete a run's files."""
    from perdure.cli.commands import files

    if delete and (task or to):
        raise BadInputError("--delete is for all the files of a run, so it takes neither a task nor --to")
    run_command(files.delete(target, run, is_confirmed=yes) if delete else files.files(target, run, task, to, output))


@app.command()
@grouped
def workers(
    target: Target,
    limit: Limit = 50,
    cursor: Cursor = None,
    output: Output = Format.text,
) -> None:
    """List the workers of the last hour, with their leases."""
    from perdure.cli.commands import lists

    run_command(lists.workers(target, {"limit": limit, "cursor": cursor}, output))


@app.command()
@grouped
def journal(
    target: Target,
    run: RunName,
    output: Output = Format.text,
) -> None:
    """Print a run's events. With -o json, one on each line."""
    from perdure.cli.commands.journal import journal

    run_command(journal(target, run, output))


@app.command()
@grouped
def replay(
    target: Target,
    run: Annotated[str | None, Argument(metavar="[RUN]", help="A run's name or UID.", autocompletion=run_names)] = None,
    file: Annotated[Path | None, Option(help="A journal from `journal -o json`, instead of RUN.")] = None,
    output: Output = Format.text,
) -> None:
    """Check a run's stored state against its journal."""
    from perdure.cli.commands.journal import replay, replay_file

    if run and not file:
        run_command(replay(target, run, output))
    elif file and not run:
        replay_file(file, output)
    else:
        raise BadInputError("replay needs either a run or --file")


@app.command()
@grouped
def pause(
    target: Target, search: SearchOptions, runs: RunNames = None, yes: Yes = False, output: Output = Format.text
) -> None:
    """Start no further task of a run, or of all that match. Those under way finish."""
    from perdure.cli.commands import control

    run_command(control.act("pause", target, runs or [], search, output, is_confirmed=yes))


@app.command()
@grouped
def unpause(
    target: Target, search: SearchOptions, runs: RunNames = None, yes: Yes = False, output: Output = Format.text
) -> None:
    """Let paused runs go on."""
    from perdure.cli.commands import control

    run_command(control.act("unpause", target, runs or [], search, output, is_confirmed=yes))


@app.command()
@grouped
def cancel(
    target: Target, search: SearchOptions, runs: RunNames = None, yes: Yes = False, output: Output = Format.text
) -> None:
    """Stop a run, or all that match. Their steps get SIGTERM, and then their undos and `finally` run."""
    from perdure.cli.commands import control

    run_command(control.act("cancel", target, runs or [], search, output, is_confirmed=yes))


@app.command()
@grouped
def dismiss(
    target: Target, search: SearchOptions, runs: RunNames = None, yes: Yes = False, output: Output = Format.text
) -> None:
    """Say that a failed run, or all that match, no longer need attention."""
    from perdure.cli.commands import control

    run_command(control.act("dismiss", target, runs or [], search, output, is_confirmed=yes))


@app.command()
@grouped
def resume(
    target: Target,
    search: SearchOptions,
    repairs: Repairs,
    runs: RunNames = None,
    yes: Yes = False,
    wait: Wait = False,
    output: Output = Format.text,
) -> None:
    """Go on from a run that has ended, or from all that match, in a new run. With --local, run that here."""
    from perdure.cli.commands.resume import Flags, resume_runs

    run_command(resume_runs(target, runs or [], search, Flags(repairs, yes, wait), output))


@app.command()
@grouped
def backfill(
    target: Target,
    workflow: WorkflowName,
    start: Annotated[str, Option("--from", metavar="TIME", help="Such as 2030-01-31, in the zone of the schedule.")],
    end: Annotated[str, Option("--to", metavar="TIME", help="Included. A date includes its whole day.")],
    parallelism: Annotated[int, Option(min=1, max=1_000, help="The most runs at a time.")] = 4,
    redo: Annotated[
        str, Option(metavar="NAME", help="Names a new round, to run ticks that have run.", show_default=False)
    ] = "",
    params: Params = None,
    dry_run: Annotated[bool, Option("--dry-run", help="Only list the ticks.")] = False,
    yes: Yes = False,
    output: Output = Format.text,
) -> None:
    """Run the past ticks of a Workflow's schedule that have no run. The same command goes on where it stopped."""
    from perdure.cli.commands.backfill import backfill
    from perdure.client.backfill import Backfill

    wanted = Backfill(workflow, start, end, redo, {}, parallelism)
    run_command(backfill(target, wanted, params or [], output, is_dry=dry_run, is_confirmed=yes))


@app.command()
@grouped
def signal(
    target: Target,
    run: RunName,
    name: Annotated[str, Argument(metavar="NAME", help="The signal that a `wait` step names.")],
    payload: Annotated[str, Argument(metavar="[JSON]", help="That step's output.")] = "{}",
) -> None:
    """Send a signal to a run. One that comes early is kept."""
    from perdure.cli.commands import control

    run_command(control.signal(target, run, name, payload))


@app.command()
@grouped
def ui(
    target: Target,
    port: Annotated[int, Option(min=0, max=65_535, help="By default any that is free.", show_default=False)] = 0,
    browser: Annotated[bool, Option(help="Open it in your browser.")] = True,
) -> None:
    """Serve the dashboard on this machine."""
    from perdure.cli.commands.ui import ui

    run_command(ui(target, port, browser))


def main() -> None:
    assert isinstance(sys.stdout, io.TextIOWrapper)
    sys.stdout.reconfigure(encoding="utf-8")
    # Collecting during the imports and again at the exit would take a fifth of a short command.
    gc.set_threshold(_ALLOCATIONS_BETWEEN_COLLECTIONS)
    atexit.register(gc.freeze)
    try:
        app()
    except CommandError as error:
        from perdure.cli import terminal

        if str(error):
            terminal.note(f"error: {error}")
        sys.exit(error.exit_code)

"""The commands and their options. Each imports what it needs only when it is run, so that `--help` is quick."""

import io
import os
import signal
import sys
from collections.abc import Coroutine
from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from perdure import __version__
from perdure.cli.errors import BadInputError, CommandError
from perdure.cli.options import (
    Context,
    Cursor,
    Format,
    Limit,
    Local,
    Namespace,
    Output,
    Params,
    RunName,
    Server,
    Target,
)

app = typer.Typer(
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)

Files = Annotated[list[Path], Argument(metavar="FILE...", help="Manifests, in YAML or JSON.")]


def _print_version(is_asked: bool) -> None:
    if is_asked:
        print(f"perdure {__version__}")
        raise typer.Exit


@app.callback()
def perdure(
    invocation: typer.Context,
    namespace: Namespace = None,
    context: Context = None,
    local: Local = False,
    _: Annotated[bool, Option("--version", callback=_print_version, is_eager=True, help="Print the version.")] = False,
) -> None:
    """Runs workflows, and proves what happened to them.

    Exit codes: 0 success, 1 the run or the check failed, 2 bad input.
    """
    # As with kubectl, these may come before the command or after it.
    given = {
        name: value for name, value in {"namespace": namespace, "context": context, "local": local}.items() if value
    }
    invocation.default_map = {invocation.invoked_subcommand or "": given}


@app.command()
def validate(files: Files, output: Output = Format.text) -> None:
    """Check manifests, and list every error with its file and line."""
    from perdure.cli import validating

    _finish(validating.validate(files, output))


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
    from perdure.cli import running

    _finish(running.run(running.Request(files, params or [], name, workflow, heartbeat, namespace), output))


@app.command()
def submit(
    workflow: Annotated[str, Argument(metavar="WORKFLOW", help="A Workflow in the cluster.")],
    params: Params = None,
    name: Annotated[str | None, Option(metavar="RUN", help="By default the Workflow's, with a suffix.")] = None,
    wait: Annotated[bool, Option("--wait", help="Follow the run to its end, and print as `run` does.")] = False,
    namespace: Namespace = None,
    context: Context = None,
    server: Server = None,
    output: Output = Format.text,
) -> None:
    """Create a Run in the cluster."""
    from perdure.cli import acting

    _finish(acting.submit(Target(namespace, context, server), workflow, params or [], name, wait, output))


@app.command()
def runs(
    phase: Annotated[str | None, Option(help="Only runs in this phase, such as FAILED.")] = None,
    workflow: Annotated[str | None, Option(help="Only runs of this Workflow.")] = None,
    limit: Limit = 50,
    cursor: Cursor = None,
    namespace: Namespace = None,
    context: Context = None,
    server: Server = None,
    local: Local = False,
    output: Output = Format.text,
) -> None:
    """List runs, newest first."""
    from perdure.cli import looking

    query = {"phase": phase and phase.upper(), "workflow": workflow, "limit": limit, "cursor": cursor}
    _finish(looking.runs(Target(namespace, context, server, local), query, output))


@app.command()
def status(
    run: RunName,
    namespace: Namespace = None,
    context: Context = None,
    server: Server = None,
    local: Local = False,
    output: Output = Format.text,
) -> None:
    """Show a run and its tasks."""
    from perdure.cli import looking

    _finish(looking.status(Target(namespace, context, server, local), run, output))


@app.command()
def logs(
    run: RunName,
    task: Annotated[str | None, Argument(metavar="[TASK]", help="By default every task.")] = None,
    attempt: Annotated[int | None, Option(min=1, help="By default every attempt.")] = None,
    follow: Annotated[bool, Option("--follow", "-f", help="Go on until the run ends.")] = False,
    namespace: Namespace = None,
    context: Context = None,
    server: Server = None,
    local: Local = False,
    output: Output = Format.text,
) -> None:
    """Print what a run's steps printed."""
    from perdure.cli import looking

    _finish(looking.logs(Target(namespace, context, server, local), run, task, attempt, follow, output))


@app.command()
def workers(
    limit: Limit = 50,
    cursor: Cursor = None,
    namespace: Namespace = None,
    context: Context = None,
    server: Server = None,
    local: Local = False,
    output: Output = Format.text,
) -> None:
    """List the workers of the last hour, with their leases."""
    from perdure.cli import looking

    _finish(looking.workers(Target(namespace, context, server, local), {"limit": limit, "cursor": cursor}, output))


@app.command()
def journal(
    run: RunName,
    namespace: Namespace = None,
    context: Context = None,
    server: Server = None,
    local: Local = False,
    output: Output = Format.text,
) -> None:
    """Print a run's events. With -o json, one on each line."""
    from perdure.cli import proving

    _finish(proving.journal(Target(namespace, context, server, local), run, output))


@app.command()
def replay(
    run: Annotated[str | None, Argument(metavar="[RUN]", help="A run's name or UID.")] = None,
    file: Annotated[Path | None, Option(help="A journal from `journal -o json`, instead of RUN.")] = None,
    namespace: Namespace = None,
    context: Context = None,
    server: Server = None,
    local: Local = False,
    output: Output = Format.text,
) -> None:
    """Check a run's stored state against its journal."""
    from perdure.cli import proving

    if run and not file:
        _finish(proving.replay(Target(namespace, context, server, local), run, output))
    elif file and not run:
        proving.replay_file(file, output)
    else:
        raise BadInputError("replay needs either a run or --file")


@app.command()
def cancel(
    run: RunName, namespace: Namespace = None, context: Context = None, server: Server = None, local: Local = False
) -> None:
    """Stop a run. Its steps get SIGTERM, and no other begins."""
    from perdure.cli import acting

    _finish(acting.cancel(Target(namespace, context, server, local), run))


def _finish(command: Coroutine[object, object, None]) -> None:
    """A signal cancels the command, which then clears up. A second one cuts that short."""
    import asyncio

    received: list[int] = []

    async def until_signalled() -> None:
        task = asyncio.ensure_future(command)

        def interrupt(number: int) -> None:
            received.append(number)
            task.cancel()

        for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
            if number != signal.SIGHUP or signal.getsignal(number) != signal.SIG_IGN:  # Under nohup it stays ignored.
                asyncio.get_running_loop().add_signal_handler(number, interrupt, number)
        await task

    try:
        asyncio.run(until_signalled())
    except asyncio.CancelledError:
        raise typer.Exit(128 + received[0]) from None
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        raise typer.Exit(128 + signal.SIGPIPE) from None
    except ConnectionError as error:
        raise CommandError(str(error)) from None


def main() -> None:
    assert isinstance(sys.stdout, io.TextIOWrapper)
    sys.stdout.reconfigure(encoding="utf-8")
    try:
        app()
    except CommandError as error:
        from perdure.cli import terminal

        if str(error):
            terminal.note(f"error: {error}")
        sys.exit(error.exit_code)

"""The options of `perdure dead-letters`. As in `main`, each command imports what it needs when it is run."""

from typing import Annotated

import typer
from typer import Argument, Option

from perdure.cli.options import Cursor, Format, LetterSearchOptions, Limit, Output, Repairs, Wait, Yes, grouped
from perdure.cli.process import pass_options_down, run_command
from perdure.cli.target import Context, Local, Namespace, Target

app = typer.Typer(no_args_is_help=True)

LetterId = Annotated[str, Argument(metavar="ID", help="As `dead-letters list` shows it.")]
LetterIds = Annotated[list[str] | None, Argument(metavar="ID", help="As `list` shows it. Or give filters.")]


@app.callback()
def dead_letters(
    invocation: typer.Context, namespace: Namespace = None, context: Context = None, is_local: Local = False
) -> None:
    """Inspect, retry or discard tasks that failed for good."""
    pass_options_down(invocation, namespace=namespace, context=context, is_local=is_local)


@app.command("list")
@grouped
def list_letters(
    target: Target,
    search: LetterSearchOptions,
    status: Annotated[str | None, Option(help="Only those that are PENDING, REQUEUED or DISCARDED.")] = None,
    limit: Limit = 50,
    cursor: Cursor = None,
    output: Output = Format.text,
) -> None:
    """List or search dead letters, newest first."""
    from perdure.cli.commands.dead_letters import list_letters

    run_command(list_letters(target, search, {"status": status, "limit": limit, "cursor": cursor}, output))


@app.command()
@grouped
def causes(
    target: Target, search: LetterSearchOptions, limit: Limit = 50, cursor: Cursor = None, output: Output = Format.text
) -> None:
    """Group the pending ones by their errors, the commonest first."""
    from perdure.cli.commands.dead_letters import causes

    run_command(causes(target, search, {"limit": limit, "cursor": cursor}, output))


@app.command()
@grouped
def count(target: Target, search: LetterSearchOptions, _: Output = Format.text) -> None:
    """Print how many are pending."""
    from perdure.cli.commands.dead_letters import count

    run_command(count(target, search))


@app.command()
@grouped
def show(target: Target, letter: LetterId, output: Output = Format.text) -> None:
    """Show one, with its attempts, stack and payload."""
    from perdure.cli.commands.dead_letters import show

    run_command(show(target, letter, output))


@app.command()
@grouped
def retry(
    target: Target,
    search: LetterSearchOptions,
    repairs: Repairs,
    letters: LetterIds = None,
    yes: Yes = False,
    wait: Wait = False,
    output: Output = Format.text,
) -> None:
    """Go on from one, or from all that match, in a new Run. With --local, run that here."""
    from perdure.cli.commands.dead_letters import retry
    from perdure.cli.commands.resume import Flags

    run_command(retry(target, letters or [], search, Flags(repairs, yes, wait), output))


@app.command()
@grouped
def discard(
    target: Target,
    search: LetterSearchOptions,
    letters: LetterIds = None,
    yes: Yes = False,
    output: Output = Format.text,
) -> None:
    """Give up for good on the task of one, or of all that match, and on those of their children."""
    from perdure.cli.commands.dead_letters import discard

    run_command(discard(target, letters or [], search, output, is_confirmed=yes))

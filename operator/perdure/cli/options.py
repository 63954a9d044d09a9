"""Arguments and options that several commands share."""

import dataclasses
import enum
import functools
import inspect
from collections.abc import Callable
from dataclasses import dataclass
from typing import Annotated, Any

from typer import Argument, Option

from perdure.cli.completion import run_names, workflow_names


class Format(enum.StrEnum):
    text = "text"
    json = "json"


_A_RUN = "A run's UID, or a name, which means its latest run."
_A_TIME = 'Such as 2030-01-31, "2030-01-31 22:00", yesterday, or 12h for 12 hours ago.'

RunName = Annotated[str, Argument(metavar="RUN", help=_A_RUN, autocompletion=run_names)]
RunNames = Annotated[
    list[str] | None, Argument(metavar="RUN", help=f"{_A_RUN} Or give filters.", autocompletion=run_names)
]
WorkflowName = Annotated[str, Argument(metavar="WORKFLOW", help="A Workflow's name.", autocompletion=workflow_names)]
Output = Annotated[Format, Option("--output", "-o", help="How to print the data.")]
Params = Annotated[list[str] | None, Option("--param", "-p", metavar="NAME=VALUE", help="A parameter. Repeatable.")]
Limit = Annotated[int, Option(min=1, max=1_000, help="The most items to list.")]
Cursor = Annotated[str | None, Option(help="Go on from where an earlier list ended.")]
Wait = Annotated[bool, Option("--wait", help="Follow the run to its end, and print as `run` does.")]
Yes = Annotated[bool, Option("--yes", "-y", help="Do not ask.")]


@dataclass(frozen=True, slots=True)
class SearchOptions:
    name: Annotated[str | None, Option(metavar="TEXT", help="Only runs with this in their name.")] = None
    workflow: Annotated[str | None, Option(help="Only runs of this Workflow.", autocompletion=workflow_names)] = None
    phase: Annotated[
        list[str] | None, Option(metavar="PHASE", help="Only runs in this phase, such as FAILED. Repeatable.")
    ] = None
    selector: Annotated[
        list[str] | None, Option("--selector", "-l", metavar="SELECTOR", help="Only runs with these labels.")
    ] = None
    with_param: Annotated[
        list[str] | None, Option(metavar="NAME=VALUE", help="Only runs with this parameter. Repeatable.")
    ] = None
    since: Annotated[str | None, Option(metavar="TIME", help=f"Only those from then on. {_A_TIME}")] = None
    until: Annotated[str | None, Option(metavar="TIME", help="Only those up to then. A date includes its day.")] = None
    attention: Annotated[bool, Option("--attention", help="Only runs that need attention.")] = False
    all_namespaces: Annotated[bool, Option("--all-namespaces", "-A", help="In all that you may read.")] = False


@dataclass(frozen=True, slots=True)
class LetterSearchOptions(SearchOptions):
    cause: Annotated[str | None, Option(metavar="ID", help="Only those with this cause, as `causes` shows it.")] = None


@dataclass(frozen=True, slots=True)
class Repairs:
    """How a resume differs from the run that it goes on from."""

    skip: Annotated[
        list[str] | None,
        Option(metavar="TASK=JSON", help="It did happen, with this output. A dead letter's own TASK may be left out."),
    ] = None
    rerun: Annotated[list[str] | None, Option(metavar="TASK", help="Do it again, with all that depends on it.")] = None
    keep: Annotated[list[str] | None, Option(metavar="TASK", help="Its result still stands, though stale.")] = None
    params: Params = None
    latest: Annotated[bool, Option("--latest", help="Take the Workflow as it is now.")] = False


def grouped(command: Callable[..., None]) -> Callable[..., None]:
    """Lets a command take several options as one dataclass, such as those above."""
    own = inspect.signature(command).parameters
    groups = {name: each.annotation for name, each in own.items() if hasattr(each.annotation, "__dataclass_fields__")}
    fields = (field for group in groups.values() for field in inspect.signature(group).parameters.values())

    @functools.wraps(command)
    def with_its_groups(**given: Any) -> None:
        for name, group in groups.items():
            given[name] = group(**{field.name: given.pop(field.name) for field in dataclasses.fields(group)})
        command(**given)

    flat = [*(each for name, each in own.items() if name not in groups), *fields]
    vars(with_its_groups)["__signature__"] = inspect.Signature([each.replace(kind=each.KEYWORD_ONLY) for each in flat])
    with_its_groups.__annotations__ = {each.name: each.annotation for each in flat}
    return with_its_groups

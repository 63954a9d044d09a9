"""The options of a search, as the API takes them."""

from dataclasses import replace
from datetime import UTC, datetime

from perdure.cli.errors import BadInputError
from perdure.cli.options import LetterSearchOptions, SearchOptions
from perdure.cli.target import Target
from perdure.client.api import Filters
from perdure.core.search import EVERY_NAMESPACE
from perdure.primitives.times import format_time, parse_time


def filters_of(search: SearchOptions) -> Filters:
    texts = {"name": search.name, "workflow": search.workflow, "since": search.since, "until": search.until}
    texts |= {"cause": search.cause} if isinstance(search, LetterSearchOptions) else {}
    lists = {"selector": search.selector, "phase": search.phase}
    given = [*texts.items(), *((option, text) for option, each in lists.items() for text in each or ())]
    # As from a variable that is not set. Passing over it would widen a cancel to every run.
    for option in (option for option, text in given if text is not None and not text.strip()):
        raise BadInputError(f"--{option} is empty. Give it a value, or leave it out")
    return texts | {
        "phase": [phase for each in search.phase or () for phase in each.split(",")],
        "label": search.selector,
        "param": search.with_param,
        "since": search.since and _time("--since", search.since, is_an_end=False),
        "until": search.until and _time("--until", search.until, is_an_end=True),
        "attention": search.attention or None,
    }


def scope_of(target: Target, search: SearchOptions) -> Target:
    return replace(target, namespace=EVERY_NAMESPACE) if search.all_namespaces else target


def is_given(search: SearchOptions) -> bool:
    return search != type(search)()


def _time(option: str, text: str, *, is_an_end: bool) -> str:
    """In the zone of this machine, as the commands print times."""
    try:
        return format_time(parse_time(text, datetime.now(UTC), None, is_an_end=is_an_end))
    except ValueError as error:
        raise BadInputError(f'{option} "{text}" {error}') from None

"""How a decision gets what it cannot know, without doing any I/O.

A decision is a generator. It yields events, each of which is recorded before the decision goes on, and queries, to
which the engine sends the answer. A decision is committed whole.
"""

from collections.abc import Callable, Generator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Generic, TypeAlias, TypeVar

from perdure.core.model.events import Event, SignalReceived
from perdure.core.model.projection import Iteration, Task
from perdure.expressions.templates import ExpressionError
from perdure.primitives import values
from perdure.primitives.files import File
from perdure.primitives.values import BadValueError, Json

_T = TypeVar("_T")
_E = TypeVar("_E", bound=Event)
_Part = TypeVar("_Part", Task, Iteration)


@dataclass(frozen=True, slots=True)
class Evaluate:
    """The engine throws an `ExpressionError` into the decision if this fails."""

    fields: Mapping[str, Json]
    scope: str
    """For an undo, its own name. The tasks that it reads may have left the run's live state."""
    params: Mapping[str, Json] | None = None
    """In place of the scope's, for a group that has yet to store its own."""
    error: Json = None
    """For a `retry.if`."""


@dataclass(frozen=True, slots=True)
class ReadEvent:
    source: str | None
    """Another run's UID, or None for this one."""
    seq: int


@dataclass(frozen=True, slots=True)
class FindEarlierTasks:
    lineage: Sequence[str]
    tasks: Sequence[str]


@dataclass(frozen=True, slots=True)
class FindOutcome:
    task: str


@dataclass(frozen=True, slots=True)
class FindIteration:
    lineage: Sequence[str]
    loop: str
    index: int


@dataclass(frozen=True, slots=True)
class FindLastTry:
    lineage: Sequence[str]
    group: str


@dataclass(frozen=True, slots=True)
class FindEffect:
    """For a task with a name that begins with `prefix`, of one of these steps, that has begun an effect."""

    runs: Sequence[str]
    prefix: str
    paths: Sequence[str]


@dataclass(frozen=True, slots=True)
class FindSignal:
    lineage: Sequence[str]
    name: str


@dataclass(frozen=True, slots=True)
class FindCached:
    key: str
    ttl: float | None


@dataclass(frozen=True, slots=True)
class Cached:
    run: str
    output: Json
    files: dict[str, File] | None = None


@dataclass(frozen=True, slots=True)
class Earlier(Generic[_Part]):
    """The latest that earlier runs know of a task or an iteration."""

    part: _Part
    run: str
    run_succeeded: bool
    """Of the run in which it ended, even if a later one has inherited it."""
    is_retried: bool
    """Whether this chain of runs has taken on its dead letter, or one within it."""


@dataclass(frozen=True, slots=True)
class Outcome:
    """A task as it was left by the latest run that did work on it. If that is an earlier run, it is the `source`."""

    task: Task
    run_succeeded: bool = False
    """Whether that run has, or one that resumed it."""
    is_settled: bool = False
    """Whether that success includes the task, which it does not in an iteration whose failure was tolerated."""
    is_in_this_run: bool = True
    """Whether this run has the task at all, if only as one that it has inherited or cancelled."""


Query: TypeAlias = (
    Evaluate
    | ReadEvent
    | FindEarlierTasks
    | FindOutcome
    | FindIteration
    | FindLastTry
    | FindEffect
    | FindSignal
    | FindCached
)
Querying: TypeAlias = Generator[Event | Query, Any, _T]
Decision: TypeAlias = Querying[None]


def emit(*events: Event) -> Decision:
    yield from events


def evaluate(
    fields: Mapping[str, Json], scope: str, params: Mapping[str, Json] | None = None
) -> Querying[dict[str, Json]]:
    return dict((yield Evaluate(fields, scope, params)))


def is_true(field: str, condition: bool | str, scope: str, error: Json = None) -> Querying[bool]:
    verdict = (
        condition if isinstance(condition, bool) else (yield Evaluate({field: condition}, scope, error=error))[field]
    )
    if not isinstance(verdict, bool):
        raise ExpressionError(f"{field}: must come to true or false, but is of type {values.type_name(verdict)}")
    return verdict


def read_field(kind: str, name: str, fields: Mapping[str, Json], read: Callable[[Json], _T]) -> _T | None:
    """What an evaluated field means, or None if the step does not have it."""
    try:
        return read(fields[name]) if name in fields else None
    except BadValueError as error:
        raise ExpressionError(f"{kind}.{name} {error}") from None


def read_event(source: str | None, seq: int, expected: type[_E]) -> Querying[_E]:
    event = yield ReadEvent(source, seq)
    assert isinstance(event, expected)
    return event


def find_earlier_tasks(lineage: Sequence[str], tasks: Sequence[str]) -> Querying[list[Earlier[Task]]]:
    return list((yield FindEarlierTasks(lineage, tasks))) if lineage else []


def find_outcome(task: str) -> Querying[Outcome | None]:
    found: Outcome | None = yield FindOutcome(task)
    return found


def find_iteration(lineage: Sequence[str], loop: str, index: int) -> Querying[Earlier[Iteration] | None]:
    found: Earlier[Iteration] | None = (yield FindIteration(lineage, loop, index)) if lineage else None
    return found


def find_last_try(lineage: Sequence[str], group: str) -> Querying[int | None]:
    """Its index."""
    found: int | None = (yield FindLastTry(lineage, group)) if lineage else None
    return found


def find_effect(runs: Sequence[str], prefix: str, paths: Sequence[str]) -> Querying[str | None]:
    found: str | None = (yield FindEffect(runs, prefix, paths)) if paths else None
    return found


def find_signal(lineage: Sequence[str], name: str) -> Querying[SignalReceived | None]:
    found: SignalReceived | None = (yield FindSignal(lineage, name)) if lineage else None
    return found


def find_cached(key: str, ttl: float | None) -> Querying[Cached | None]:
    found: Cached | None = yield FindCached(key, ttl)
    return found

"""One action on many runs or dead letters: first what it would touch, and then doing it, a few at a time.

No request that is sent from here decides a task that is in doubt. Each may be sent again after an interruption.
"""

import asyncio
import contextlib
import enum
from collections import defaultdict
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Annotated, Final, TypeVar

from pydantic import BaseModel, Field

from perdure.client.api import Api, Filters
from perdure.core.formatting import counted
from perdure.core.model.records import Record
from perdure.core.model.statuses import ENDED, LetterStatus, RunPhase, Stage
from perdure.core.views import Count, DeadLetterFamily, DeadLetterView, ListedRun, Page
from perdure.primitives import identifiers, limits
from perdure.primitives.values import Json

_Item = TypeVar("_Item", bound=BaseModel)
_Named = Annotated[str, Field(pattern=identifiers.PATTERN)]

_AT_ONCE: Final = 4
_PAGE: Final = 500
_UNDER_WAY: Final = [phase for phase in RunPhase if phase not in ENDED]
# A run goes forward only once its undos are done, and then does its `finally` anyway.
_ORDER_OF_RETRIES: Final = (Stage.UNDO, Stage.STEPS, Stage.FINALLY)


class _RefusedError(Exception):
    pass


class Action(enum.StrEnum):
    CANCEL = "cancel"
    PAUSE = "pause"
    UNPAUSE = "unpause"
    RESUME = "resume"
    DISMISS = "dismiss"
    RETRY = "retry"
    DISCARD = "discard"

    @property
    def is_on_letters(self) -> bool:
        return self in (Action.RETRY, Action.DISCARD)

    @property
    def noun(self) -> str:
        return "dead letter" if self.is_on_letters else "run"


PAST_TENSES: Final = {
    Action.CANCEL: "cancelled",
    Action.PAUSE: "paused",
    Action.UNPAUSE: "unpaused",
    Action.RESUME: "resumed",
    Action.DISMISS: "dismissed",
    Action.RETRY: "retried",
    Action.DISCARD: "discarded",
}
CONSEQUENCES: Final = {
    Action.CANCEL: "Their running steps are told to stop, and then their undos and finally steps run.",
    Action.PAUSE: "No further task of theirs starts. Those under way finish.",
    Action.UNPAUSE: "Their tasks start again.",
    Action.RESUME: "Each goes on in a new run. What had succeeded there does not run again, unless it was undone.",
    Action.DISMISS: "They no longer need attention. Nothing else changes.",
    Action.RETRY: "Each run goes on in a new one, and one that has failed retries all its dead tasks. "
    "What had succeeded does not run again, unless it was undone.",
    Action.DISCARD: "Their tasks never run again, nor do the failed tasks of their children. This cannot be undone.",
}
_UNLESS_GIVEN: Final[Mapping[Action, Filters]] = {
    **{action: {"phase": _UNDER_WAY} for action in (Action.CANCEL, Action.PAUSE, Action.UNPAUSE)},
    Action.RESUME: {"phase": [RunPhase.FAILED]},
    Action.DISMISS: {"attention": True},
}


class Target(Record):
    """A run, or some of its dead letters."""

    namespace: _Named
    run: str
    run_uid: _Named
    about: str
    count: int = 1
    """For how many runs or letters it stands."""
    letters: list[_Named] = []
    """One request is made for each, or with none one for the run."""


class Result(Record):
    target: Target
    problem: str | None = None
    new_runs: list[str] = []
    """Their UIDs."""


@dataclass
class Selection:
    targets: list[Target] = field(default_factory=list)
    left: list[Result] = field(default_factory=list)
    """What matches and is not touched, although someone has to deal with it."""
    passed_over: int = 0
    """How many match that have no need of the action."""
    is_cut: bool = False

    def summary(self, action: Action) -> str:
        things, runs = counted(total(self.targets), action.noun), len({each.run_uid for each in self.targets})
        return f"{things} of {counted(runs, 'run')}" if action.is_on_letters else things


def total(targets: Sequence[Target]) -> int:
    return sum(target.count for target in targets)


async def select(api: Api, action: Action, filters: Filters) -> Selection:
    selection = Selection()
    if action.is_on_letters:
        families = await _first(
            selection, api.all(Page[DeadLetterFamily], "dead-letters/families", limit=_PAGE, **filters)
        )
        await _select_letters(api, action, families[::-1], selection)
    else:
        given = {name: value for name, value in filters.items() if value}
        wanted = given if "id" in given else {**_UNLESS_GIVEN[action], **given}
        _select_runs(
            action, await _first(selection, api.all(Page[ListedRun], "runs", limit=_PAGE, **wanted)), selection
        )
    return selection


async def _first(selection: Selection, items: AsyncIterator[_Item]) -> list[_Item]:
    found: list[_Item] = []
    async for item in items:
        if len(found) == limits.BULK_ITEMS:
            selection.is_cut = True
            break
        found.append(item)
    return found


def _select_runs(action: Action, runs: Sequence[ListedRun], selection: Selection) -> None:
    chosen = {run.uid: run for run in runs if _has_need_of(action, run)}
    # A parent cancels and resumes its children itself.
    own = [run for run in chosen.values() if action not in (Action.CANCEL, Action.RESUME) or run.parent not in chosen]
    # Or a run that is cancelled would give its slot to a queued one, which is about to be cancelled too.
    for run in sorted(own, key=lambda run: (run.phase is not RunPhase.CREATED, run.created_at)):
        about = f"{run.phase}: {run.message}" if run.message else run.phase
        selection.targets.append(Target(namespace=run.namespace, run=run.name, run_uid=run.uid, about=about))
    selection.passed_over = len(runs) - len(own)


def _has_need_of(action: Action, run: ListedRun) -> bool:
    match action:
        case Action.RESUME:
            # Neither holds after a `fail` step, or once someone has given up on the run.
            is_open = run.needs_attention or run.has_pending_letters or run.phase is RunPhase.CANCELLED
            return run.phase in ENDED and is_open and not run.resumed_by
        case Action.DISMISS:
            return run.needs_attention
        case Action.CANCEL:
            return run.phase not in ENDED
    return run.phase not in ENDED and run.is_paused == (action is Action.UNPAUSE)


async def _select_letters(api: Api, action: Action, families: Sequence[DeadLetterFamily], selection: Selection) -> None:
    by_run = defaultdict(list)
    for family in families:
        if family.outcome_unknown:
            problem = "its outcome is unknown, so it needs a decision of its own"
            selection.left.append(Result(target=_target([family], [family.id]), problem=problem))
        elif action is Action.RETRY and family.run_phase not in ENDED:
            selection.left.append(Result(target=_target([family], [family.id]), problem="its run has not ended yet"))
        else:
            by_run[family.run_uid].append(family)
    for own in by_run.values():
        if action is Action.RETRY and own[0].run_phase is not RunPhase.SUCCEEDED:
            firsts = {each.stage: each.id for each in reversed(own)}
            selection.targets.append(_target(own, [firsts[stage] for stage in _ORDER_OF_RETRIES if stage in firsts]))
        elif action is Action.RETRY and await _can_be_resumed_as_one(api, own):
            selection.targets.append(_target(own, []))
        else:
            selection.targets += (_target([each], [each.id]) for each in own)


async def _can_be_resumed_as_one(api: Api, tolerated: Sequence[DeadLetterFamily]) -> bool:
    """One resume takes on all the letters of a run, and its output then has every repair."""
    if len(tolerated) == 1 or any(each.stage is not Stage.STEPS for each in tolerated):
        return False
    pending = await api.get(Count, "dead-letters/count", run=tolerated[0].run_uid)
    return pending.count == len(tolerated)


def _target(families: Sequence[DeadLetterFamily], letters: list[str]) -> Target:
    first, count = families[0], sum(1 + each.below_count for each in families)
    about = f"{first.task}{f' and {count - 1:,} more' * (count > 1)}: {first.error[:200]}"
    return Target(
        namespace=first.namespace, run=first.run, run_uid=first.run_uid, about=about, count=count, letters=letters
    )


async def work_off(targets: Iterator[Target], work: Callable[[Target], Awaitable[None]]) -> None:
    """It takes each target only when there is room for it, so the iterator can end the work early."""

    async def take_turns() -> None:
        for target in targets:
            await work(target)

    await asyncio.gather(*(take_turns() for _ in range(_AT_ONCE)))


async def carry_out(api: Api, action: Action, target: Target, options: Mapping[str, Json]) -> Result:
    """`options` are for a resume or a retry, and must have no `skip` or `rerun`."""
    api, body = (
        api.within(target.namespace, lambda _, reason: _RefusedError(reason)),
        options if action in (Action.RESUME, Action.RETRY) else None,
    )
    of_the_run = f"runs/{target.run_uid}/{Action.RESUME if action is Action.RETRY else action}"
    problems, new_runs = [], []
    for letter in target.letters or [""]:
        try:
            answer = await api.post(f"dead-letters/{letter}/{action}" if letter else of_the_run, body)
        except _RefusedError as refusal:
            if not (letter and await _is_done(api, action, letter)):
                problems.append(str(refusal))
        else:
            new_runs += [answer["uid"]] if body is not None else []
    return Result(target=target, problem=next(iter(problems), None), new_runs=new_runs)


async def _is_done(api: Api, action: Action, letter: str) -> bool:
    """As when it has gone along with another, or the answer was lost."""
    with contextlib.suppress(_RefusedError):
        found = await api.get(DeadLetterView, f"dead-letters/{letter}")
        return found.status is (LetterStatus.REQUEUED if action is Action.RETRY else LetterStatus.DISCARDED)
    return False

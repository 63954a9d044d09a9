"""One action on many runs or dead letters: first what it would touch, and then doing it, a few at a time.

No request that is sent from here decides a task that is in doubt. Each may be sent again after an interruption.
"""

import asyncio
import contextlib
import enum
from collections import defaultdict
from collections.abc import Awaitable, Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Annotated, Final

from pydantic import Field

from perdure.client.api import Api, Filter, Filters
from perdure.core.formatting import counted
from perdure.core.model.records import Record
from perdure.core.model.statuses import ENDED, UNDER_WAY, LetterStatus, RunPhase, Stage
from perdure.core.views import Count, DeadLetterFamily, DeadLetterView, ListedRun, Page, RunDetail
from perdure.primitives import identifiers, limits
from perdure.primitives.values import Json

_Named = Annotated[str, Field(pattern=identifiers.PATTERN)]

_AT_ONCE: Final = 4
_PAGE: Final = 500
_IN_DOUBT: Final = "its outcome is unknown, so it needs a decision of its own"


class _RefusedError(Exception):
    pass


class BulkAction(enum.StrEnum):
    CANCEL = "cancel"
    PAUSE = "pause"
    UNPAUSE = "unpause"
    RESUME = "resume"
    DISMISS = "dismiss"
    RETRY = "retry"
    DISCARD = "discard"

    @property
    def is_on_letters(self) -> bool:
        return self in (BulkAction.RETRY, BulkAction.DISCARD)

    @property
    def noun(self) -> str:
        return "dead letter" if self.is_on_letters else "run"


PAST_TENSES: Final = {
    BulkAction.CANCEL: "cancelled",
    BulkAction.PAUSE: "paused",
    BulkAction.UNPAUSE: "unpaused",
    BulkAction.RESUME: "resumed",
    BulkAction.DISMISS: "dismissed",
    BulkAction.RETRY: "retried",
    BulkAction.DISCARD: "discarded",
}
CONSEQUENCES: Final = {
    BulkAction.CANCEL: "Their running steps are told to stop, and then their undos and finally steps run.",
    BulkAction.PAUSE: "No further task of theirs starts. Those under way finish.",
    BulkAction.UNPAUSE: "Their tasks start again.",
    BulkAction.RESUME: "Each goes on in a new run. What had succeeded there does not run again, unless it was undone.",
    BulkAction.DISMISS: "They no longer need attention. Nothing else changes.",
    BulkAction.RETRY: "Each run goes on in a new one, and one that has failed retries all its dead tasks. "
    "What had succeeded does not run again, unless it was undone.",
    BulkAction.DISCARD: "Their tasks never run again, nor do their children's failed tasks. This cannot be undone.",
}
_DEFAULT_FILTERS: Final[Mapping[BulkAction, Filters]] = {
    **{action: {"phase": UNDER_WAY} for action in (BulkAction.CANCEL, BulkAction.PAUSE, BulkAction.UNPAUSE)},
    BulkAction.RESUME: {"phase": [RunPhase.FAILED]},
    BulkAction.DISMISS: {"attention": True},
}


class BulkItem(Record):
    """A run, or some of its dead letters."""

    namespace: _Named
    run: str
    run_uid: _Named
    about: str
    count: int = 1
    """For how many runs or letters it stands."""
    letters: list[_Named] = []
    """One request is made for each, or with none one for the run."""
    has_children: bool = Field(False, exclude=True)


class Result(Record):
    target: BulkItem
    problem: str | None = None
    new_runs: list[str] = []
    """Their UIDs."""


@dataclass
class Selection:
    targets: list[BulkItem] = field(default_factory=list)
    untouched: list[Result] = field(default_factory=list)
    """What matches and is left as it is, although someone has to deal with it."""
    passed_over: int = 0
    """How many match that have no need of the action."""
    is_cut: bool = False

    def leave(self, target: BulkItem, problem: str) -> None:
        self.untouched.append(Result(target=target, problem=problem))

    def summary(self, action: BulkAction) -> str:
        things, runs = counted(total(self.targets), action.noun), len({each.run_uid for each in self.targets})
        children = " and their children" * any(each.has_children for each in self.targets)
        return f"{things} of {counted(runs, 'run')}{children}" if action.is_on_letters else things


def total(targets: Sequence[BulkItem]) -> int:
    return sum(target.count for target in targets)


async def select(api: Api, action: BulkAction, filters: Filters) -> Selection:
    selection = Selection()
    await (_select_letters if action.is_on_letters else _select_runs)(api, action, filters, selection)
    return selection


async def _select_runs(api: Api, action: BulkAction, filters: Filters, selection: Selection) -> None:
    given = {name: value for name, value in filters.items() if value}
    chosen: dict[str, ListedRun] = {}
    async for run in api.all(Page[ListedRun], "runs", limit=_PAGE, **_with_defaults(action, given)):
        if not _has_need_of(action, run):
            selection.passed_over += 1
        elif len(chosen) == limits.BULK_ITEMS:
            selection.is_cut = True
            break
        else:
            chosen[run.uid] = run
    # Or a run that is cancelled would give its slot to a queued one, which is about to be cancelled too.
    for run in sorted(chosen.values(), key=lambda run: (run.phase is not RunPhase.CREATED, run.created_at)):
        about = f"{run.phase}: {run.message}" if run.message else run.phase
        target = BulkItem(namespace=run.namespace, run=run.name, run_uid=run.uid, about=about)
        # A parent cancels and resumes its children itself.
        if action in (BulkAction.CANCEL, BulkAction.RESUME) and run.parent in chosen:
            selection.passed_over += 1
        elif action is not BulkAction.RESUME or run.parent is None or "id" in given:
            selection.targets.append(target)
        elif (parent := await api.within(run.namespace).get(RunDetail, f"runs/{run.parent}")).resumed_by:
            selection.passed_over += 1
        else:
            selection.leave(target, f'it is a child of run "{parent.name}". Resume that, or retry its dead letters')


def _with_defaults(action: BulkAction, given: Filters) -> Filters:
    return given if "id" in given else {**_DEFAULT_FILTERS[action], **given}


def _has_need_of(action: BulkAction, run: ListedRun) -> bool:
    match action:
        case BulkAction.RESUME:
            # Neither holds after a `fail` step, or once someone has given up on the run.
            is_open = run.needs_attention or run.has_pending_letters or run.phase is RunPhase.CANCELLED
            return run.phase in ENDED and is_open and not run.resumed_by
        case BulkAction.DISMISS:
            return run.needs_attention
        case BulkAction.CANCEL:
            return run.phase not in ENDED
    return run.phase not in ENDED and run.is_paused == (action is BulkAction.UNPAUSE)


async def _select_letters(api: Api, action: BulkAction, filters: Filters, selection: Selection) -> None:
    chosen: list[DeadLetterFamily] = []
    async for family in api.all(Page[DeadLetterFamily], "dead-letters/families", limit=_PAGE, **filters):
        if problem := _IN_DOUBT if family.outcome_unknown else action is BulkAction.RETRY and _why_not(family, filters):
            selection.leave(_target([family]), problem)
        elif len(chosen) == limits.BULK_ITEMS:
            selection.is_cut = True
            break
        else:
            chosen.append(family)
    by_run = defaultdict(list)
    for family in reversed(chosen):
        by_run[family.run_uid].append(family)
    for own in by_run.values():
        its = api.within(own[0].namespace)
        await (
            _select_retries(its, own, selection)
            if action is BulkAction.RETRY
            else _select_discards(its, own, filters, selection)
        )


def _why_not(letter: DeadLetterView, filters: Filters) -> str | None:
    """Why it is not to be retried among many."""
    if letter.run_phase not in ENDED:
        return "its run has not ended yet"
    if letter.run_phase is RunPhase.CANCELLED and letter.stage is Stage.STEPS and not filters.get("phase"):
        return "its run was cancelled, and a retry would go on with all of it. Ask for the phase CANCELLED to do that"
    return None


async def _select_retries(api: Api, of_a_run: Sequence[DeadLetterFamily], selection: Selection) -> None:
    if of_a_run[0].run_phase is RunPhase.SUCCEEDED:
        is_as_one = await _can_be_resumed_as_one(api, of_a_run)
        selection.targets += [_target(of_a_run, [])] if is_as_one else (_target([each]) for each in of_a_run)
        return
    steps, undos, last = ([each for each in of_a_run if each.stage is stage] for stage in Stage)
    # Either retry takes on all the letters of its stage, and then goes through `finally` anyway.
    selection.targets.append(_target([*(undos or steps), *last], [own[0].id for own in (undos or steps, last) if own]))
    if undos and steps:
        selection.leave(_target(steps), "the undos of its run come first. Retry it once they have ended")


async def _select_discards(
    api: Api, families: Sequence[DeadLetterFamily], filters: Filters, selection: Selection
) -> None:
    """A parent's letter takes along its children's work, but not their cleaning up, or what is in doubt."""

    async def pending(**wanted: Filter) -> list[DeadLetterView]:
        found = api.all(Page[DeadLetterView], "dead-letters", status=LetterStatus.PENDING, limit=_PAGE, **wanted)
        return [each async for each in found]

    for family in families:
        below = family.below if family.below_count == len(family.below) else await pending(below=family.id)
        apart = {each.id for each in below if each.outcome_unknown or each.stage is not Stage.STEPS}
        matching = await pending(**{**filters, "below": family.id}) if apart else []
        is_wanted = not matching or not apart.issuperset(each.id for each in matching)
        if is_wanted or family.id in (each.id for each in await pending(**{**filters, "run": family.run_uid})):
            selection.targets.append(_target([family], count=1 + len(below) - len(apart)))
        for letter in (each for each in matching if each.id in apart):
            if letter.outcome_unknown:
                selection.leave(_target([letter]), _IN_DOUBT)
            else:
                selection.targets.append(_target([letter]))


async def _can_be_resumed_as_one(api: Api, tolerated: Sequence[DeadLetterFamily]) -> bool:
    """One resume takes on all the letters of a run, and its output then has every repair."""
    if len(tolerated) == 1 or any(each.stage is not Stage.STEPS for each in tolerated):
        return False
    pending = await api.get(Count, "dead-letters/count", run=tolerated[0].run_uid)
    return pending.count == len(tolerated)


def _target(letters: Sequence[DeadLetterView], requests: list[str] | None = None, *, count: int = 0) -> BulkItem:
    """By default one request is made, for the first."""
    first = letters[0]
    count = count or sum(1 + (each.below_count if isinstance(each, DeadLetterFamily) else 0) for each in letters)
    about = f"{first.task}{f' and {count - 1:,} more' * (count > 1)}: {first.error[:200]}"
    place = {"namespace": first.namespace, "run": first.run, "run_uid": first.run_uid}
    ids = [first.id] if requests is None else requests
    return BulkItem(**place, about=about, count=count, letters=ids, has_children=count > len(letters))


async def work_off(targets: Iterator[BulkItem], work: Callable[[BulkItem], Awaitable[None]]) -> None:
    """It takes each target only when there is room for it, so the iterator can end the work early."""

    async def take_turns() -> None:
        for target in targets:
            await work(target)

    await asyncio.gather(*(take_turns() for _ in range(_AT_ONCE)))


async def carry_out(api: Api, action: BulkAction, target: BulkItem, options: Mapping[str, Json]) -> Result:
    """`options` are for a resume or a retry, and must have no `skip` or `rerun`."""
    api, body = (
        api.within(target.namespace, lambda _, reason: _RefusedError(reason)),
        options if action in (BulkAction.RESUME, BulkAction.RETRY) else None,
    )
    of_the_run = f"runs/{target.run_uid}/{BulkAction.RESUME if action is BulkAction.RETRY else action}"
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


async def _is_done(api: Api, action: BulkAction, letter: str) -> bool:
    """As when it has gone along with another, or the answer was lost."""
    with contextlib.suppress(_RefusedError):
        found = await api.get(DeadLetterView, f"dead-letters/{letter}")
        return found.status is (LetterStatus.REQUEUED if action is BulkAction.RETRY else LetterStatus.DISCARDED)
    return False

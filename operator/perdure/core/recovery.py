"""The account of what broke a task and what came of it. The dashboard, a verdict and the CLI all tell it from here."""

import itertools
import textwrap
from collections.abc import Iterator, Sequence
from datetime import datetime, timedelta
from typing import Final

from perdure.core.formatting import counted
from perdure.core.model import events as e
from perdure.core.model.chaos import FATAL, LASTING, OF_THE_ENGINE, SILENCING
from perdure.core.model.entries import Entry
from perdure.core.model.statuses import TaskStatus
from perdure.core.views import Disruption, Outcome, Recovery, Repeat
from perdure.primitives.times import format_duration

_ENDINGS: Final[dict[type[e.Event], TaskStatus]] = {
    e.TaskSucceeded: TaskStatus.SUCCEEDED,
    e.TaskCancelled: TaskStatus.CANCELLED,
    e.TaskDeadLettered: TaskStatus.DEAD,
}
_OUTCOMES: Final[dict[TaskStatus | None, Outcome]] = {TaskStatus.SUCCEEDED: "recovered", None: "unfinished"}
_SILENCE: Final = "it missed"
_MAX_TOLD: Final = 3


def account(task: str, entries: Sequence[Entry]) -> Recovery | None:
    """From the task's own events, oldest first. None if nothing broke it and it repeated nothing."""
    disruptions, repeats = list(_disruptions(entries)), list(_repeats(entries))
    if not (disruptions or repeats):
        return None
    ending = next(filter(None, (_ENDINGS.get(type(entry.event)) for entry in entries)), None)
    skipped = sum(isinstance(entry.event, e.SideEffectSkipped) for entry in entries)
    details = [*map(_told, disruptions[:_MAX_TOLD])]
    details += [f"It was broken {counted(more, 'more time')}."] if (more := len(disruptions) - _MAX_TOLD) > 0 else []
    details += [f"It skipped {counted(skipped, 'recorded effect')}."] if skipped else []
    return Recovery(
        task=task,
        outcome="repeated" if repeats else _OUTCOMES.get(ending, "failed"),
        headline=f"{task} {_headline(ending, disruptions, repeats)}.",
        details=" ".join(details),
        disruptions=disruptions,
        repeats=repeats,
    )


def _disruptions(entries: Sequence[Entry]) -> Iterator[Disruption]:
    """Each loss of a worker or a lease, and each failure that a fault has caused."""
    suspects: list[Entry] = []
    for index, entry in enumerate(entries):
        event = entry.event
        if isinstance(event, e.FaultInjected) and event.at != "after-report":
            suspects.append(entry)
        if isinstance(event, e.TaskFailed):
            reason, since, culprit = event.error.message, entry.time, _cause_of_a_failure(suspects, event)
        elif loss := _loss(entries, index):
            reason, since = loss
            culprit = _cause_of_a_loss(suspects, reason, since)
        else:
            continue
        suspects = []
        if culprit or not isinstance(event, e.TaskFailed):
            yield _disruption(entries, index, reason, culprit.time if culprit else since, culprit)


def _loss(entries: Sequence[Entry], index: int) -> tuple[str, datetime] | None:
    """Why, and the last sign of life. One loss is a `WORKER_LOST`, a `TASK_LEASE_EXPIRED`, or the two in a row."""
    before, entry = entries[max(index - 1, 0)], entries[index]
    match entry.event, entries[min(index + 1, len(entries) - 1)].event:
        case e.WorkerLost(reason=reason, attempt=attempt), e.TaskLeaseExpired() as expiry if attempt:
            return reason, max(expiry.last_heartbeat, before.time)
        case e.WorkerLost(reason=reason), _:
            return reason, entry.time
        case e.TaskLeaseExpired() as expiry, _ if not isinstance(before.event, e.WorkerLost):
            return f"{_SILENCE} the heartbeats for its lease", max(expiry.last_heartbeat, before.time)
    return None


def _cause_of_a_loss(suspects: Sequence[Entry], reason: str, last_heard: datetime) -> Entry | None:
    """The likeliest first. A fault that only slows things down explains a silence, and nothing else."""
    mild = {"latency", *OF_THE_ENGINE} if reason.startswith(_SILENCE) else set()
    for kinds, entry in itertools.product((FATAL, SILENCING, mild), reversed(suspects)):
        fault = _fault(entry)
        was_over = fault.duration and entry.time + timedelta(seconds=fault.duration) < last_heard
        if fault.kind in kinds and not (fault.kind in LASTING and was_over):
            return entry
    return None


def _cause_of_a_failure(suspects: Sequence[Entry], failure: e.TaskFailed) -> Entry | None:
    kinds = {"http-error", *(LASTING if failure.error.reason == "Timeout" else ())}
    return next((each for each in reversed(suspects) if _fault(each).kind in kinds), None)


def _fault(entry: Entry) -> e.FaultInjected:
    assert isinstance(entry.event, e.FaultInjected)
    return entry.event


def _disruption(
    entries: Sequence[Entry], index: int, reason: str, since: datetime, culprit: Entry | None
) -> Disruption:
    event = entries[index].event
    assert isinstance(event, e.TaskEvent)
    later = (entries[n] for n in range(index + 1, len(entries)))
    end = next((each for each in later if isinstance(each.event, (e.TaskStarted, *_ENDINGS))), None)
    return Disruption(
        attempt=event.attempt,
        reason=reason,
        is_a_loss=not isinstance(event, e.TaskFailed),
        fault=culprit and _fault(culprit).kind,
        fault_seq=culprit and culprit.seq,
        since=since,
        until=end and end.time,
        next_attempt=end.event.attempt if end and isinstance(end.event, e.TaskStarted) else None,
    )


def _repeats(entries: Sequence[Entry]) -> Iterator[Repeat]:
    begun, is_in_doubt = set(), False
    for entry in entries:
        match event := entry.event:
            case e.SideEffectStarted():
                if event.in_doubt or event.key in begun:
                    yield Repeat(
                        effect=event.key, attempt=event.attempt, seq=entry.seq, is_idempotent=event.is_idempotent
                    )
                begun.add(event.key)
            case e.TaskFailed():
                is_in_doubt |= event.outcome_unknown
            case e.TaskStarted() if is_in_doubt:
                yield Repeat(effect=None, attempt=event.attempt, seq=entry.seq)


def _headline(ending: TaskStatus | None, disruptions: Sequence[Disruption], repeats: Sequence[Repeat]) -> str:
    state = f"is {ending.lower()}" if ending else "has not finished yet"
    if repeats:
        effects = [*dict.fromkeys(f'effect "{each.effect}"' if each.effect else "its side effect" for each in repeats)]
        rest = [counted(more, "other")] if (more := len(effects) - _MAX_TOLD) > 0 else []
        state = "has succeeded" if ending is TaskStatus.SUCCEEDED else state
        return f"may have performed {', '.join(effects[:_MAX_TOLD] + rest)} more than once, and {state}"
    if ending is not TaskStatus.SUCCEEDED:
        return f"did not recover, and {state}" if ending else f"was broken, and {state}"
    # Of several losses before one start, the first says how long the task stood still.
    stalls = {each.until: each.seconds for each in reversed(disruptions)}
    return f"recovered in {format_duration(sum(filter(None, stalls.values())))}"


def _told(disruption: Disruption) -> str:
    subject = f"attempt {disruption.attempt}" if disruption.attempt else "a worker before its claim"
    what = f"A {disruption.fault} fault hit {subject}" if disruption.fault else f"It lost {subject}"
    after = format_duration(disruption.seconds or 0)
    then = f", and attempt {disruption.next_attempt} took over after {after}" if disruption.next_attempt else ""
    return f"{what} ({textwrap.shorten(disruption.reason, 200)}){then}."

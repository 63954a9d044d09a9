"""Whether a step may perform a side effect."""

from typing import Literal

from perdure.core.model import events as e
from perdure.core.model.events import Event
from perdure.core.model.projection import Effect, Task
from perdure.core.model.records import OnDoubt, Usage

Verdict = Literal["perform", "skip", "park"]


def on_begin(
    task: Task, known: Effect | None, key: str, call: str, on_doubt: OnDoubt, *, is_idempotent: bool = False
) -> tuple[Verdict, list[Event]]:
    if known and known.call == call:
        return "skip" if known.result_seq else "perform", []
    if known and known.result_seq:
        skipped = e.SideEffectSkipped(
            task=task.name, attempt=task.attempt, key=key, call=call, source=known.source, result_seq=known.result_seq
        )
        return "skip", [skipped]
    # The doubt of an earlier run was decided by whoever resumed it.
    if known and known.source is None and "park" in (on_doubt, known.on_doubt):
        return "park", []
    started = e.SideEffectStarted(
        task=task.name,
        attempt=task.attempt,
        key=key,
        call=call,
        in_doubt=known is not None,
        on_doubt=on_doubt,
        is_idempotent=is_idempotent,
    )
    return "perform", [started]


def on_record(task: Task, known: Effect, call: str, result: object, usage: Usage | None) -> list[Event]:
    if known.result_seq is not None:
        return []
    return [
        e.SideEffectRecorded(task=task.name, attempt=task.attempt, key=known.key, call=call, result=result, usage=usage)
    ]


def on_unstorable(task: Task, known: Effect, call: str, problem: str) -> list[Event]:
    if known.result_seq is not None:
        return []
    return [e.SideEffectUnstorable(task=task.name, attempt=task.attempt, key=known.key, call=call, problem=problem)]

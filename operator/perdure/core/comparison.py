"""Where a replayed state and a stored one differ."""

from collections.abc import Iterator, Mapping
from dataclasses import fields
from typing import TypeVar

from perdure.core.state import Effect, Iteration, Run, State, Task

_Key = TypeVar("_Key")
_Part = Run | Task | Iteration | Effect


def differences(replayed: State, stored: State) -> Iterator[str]:
    yield from _compare("run", {stored.run.name: replayed.run}, {stored.run.name: stored.run})
    yield from _compare("task", replayed.tasks, stored.tasks)
    yield from _compare("iteration", replayed.iterations, stored.iterations)
    yield from _compare("effect", replayed.effects, stored.effects)
    for name in sorted({name for name, _ in replayed.signals.items() ^ stored.signals.items()}):
        yield f"signal {name} is not the same in the journal and in the database"


def _compare(noun: str, replayed: Mapping[_Key, _Part], stored: Mapping[_Key, _Part]) -> Iterator[str]:
    for key in {**replayed, **stored}:
        if key not in replayed or key not in stored:
            yield f"{noun} {key} is only in the {'journal' if key in replayed else 'database'}"
        elif replayed[key] != stored[key]:
            for field in fields(stored[key]):
                ours, theirs = getattr(replayed[key], field.name), getattr(stored[key], field.name)
                if ours != theirs:
                    yield f"{noun} {key}: {field.name} is {ours} in the journal and {theirs} in the database"

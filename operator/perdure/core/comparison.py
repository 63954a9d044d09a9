"""Where a replayed state and a stored one differ."""

from collections.abc import Iterator, Mapping
from dataclasses import fields
from typing import TypeVar

from perdure.core.state import Effect, Run, State, Task

_Key = TypeVar("_Key")


def differences(replayed: State, stored: State) -> Iterator[str]:
    yield from _compare("run", {stored.run.name: replayed.run}, {stored.run.name: stored.run})
    yield from _compare("task", replayed.tasks, stored.tasks)
    yield from _compare("effect", replayed.effects, stored.effects)


def _compare(
    noun: str, replayed: Mapping[_Key, Run | Task | Effect], stored: Mapping[_Key, Run | Task | Effect]
) -> Iterator[str]:
    for key in {**replayed, **stored}:
        if key not in replayed or key not in stored:
            yield f"{noun} {key} is only in the {'journal' if key in replayed else 'database'}"
        elif replayed[key] != stored[key]:
            for field in fields(stored[key]):
                ours, theirs = getattr(replayed[key], field.name), getattr(stored[key], field.name)
                if ours != theirs:
                    yield f"{noun} {key}: {field.name} is {ours} in the journal and {theirs} in the database"

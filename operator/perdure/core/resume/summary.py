"""What a person is told about a resume, at a length that does not grow with the run's loops."""

from collections.abc import Callable, Hashable, Iterable, Sequence
from typing import Final, TypeVar

from perdure.core.model.names import step_path
from perdure.core.model.statuses import Stage
from perdure.core.views import Consequence, Gap, OpenDecision, ResumePreview, RunView

_Item = TypeVar("_Item", Consequence, OpenDecision)

_MAX_LISTED: Final = 100
_MAX_ITERATIONS: Final = 5
_MAX_IN_A_MESSAGE: Final = 12


def summarise(
    old: RunView,
    undecided: Sequence[OpenDecision],
    consequences: Sequence[Consequence],
    gaps: list[Gap],
    *,
    finishes: Stage | None,
) -> ResumePreview:
    """Each doubt is listed by itself, since each has an outcome of its own."""
    stale = _by_step((each for each in undecided if each.kind == "stale"), lambda each: each.why, most=1)
    listed = [*(each for each in undecided if each.kind == "doubt"), *stale]
    return ResumePreview(
        run=old.name,
        phase=old.phase,
        undecided=listed[:_MAX_LISTED],
        undecided_count=len(listed),
        consequences=_by_step(consequences, lambda each: each.action, most=_MAX_ITERATIONS),
        gaps=gaps,
        finishes=finishes,
    )


def refusal(preview: ResumePreview) -> str:
    """In one line, as for a Run's status."""
    named: dict[str, list[str]] = {}
    for each in preview.undecided[:_MAX_IN_A_MESSAGE]:
        state = "is in doubt, its outcome unknown" if each.kind == "doubt" else f"is stale, as {each.why}"
        named.setdefault(f"{state}: {' or '.join(each.choices)} it", []).append(f'"{each.task}"')
    parts = [f"{'each of ' * (len(tasks) > 1)}{', '.join(tasks)} {what}" for what, tasks in named.items()]
    more = preview.undecided_count - _MAX_IN_A_MESSAGE
    parts += [f"{more:,} more need a decision too"] * (more > 0)
    return ". ".join([f'run "{preview.run}" cannot be resumed until some tasks are decided', *map(_capitalised, parts)])


def _by_step(items: Iterable[_Item], kind: Callable[[_Item], Hashable], most: int) -> list[_Item]:
    """More than `most` iterations of a step become one item, under the step's name."""
    groups: dict[tuple[str, Hashable], list[_Item]] = {}
    for each in items:
        groups.setdefault((step_path(each.task), kind(each)), []).append(each)
    return [
        item
        for (path, _), group in groups.items()
        for item in (group if len(group) <= most else [group[0].model_copy(update={"task": path, "count": len(group)})])
    ]


def _capitalised(sentence: str) -> str:
    return sentence[0].upper() + sentence[1:]

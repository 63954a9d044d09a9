"""Lays steps out from left to right, each in a column after all that it waits for."""

import statistics
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Final

from perdure.core.model.names import UNDO, is_undo, task_name
from perdure.core.model.plan import Plan, Step

NODE_WIDTH: Final = 172
NODE_HEIGHT: Final = 56

_COLUMN: Final = NODE_WIDTH + 48
_GAP: Final = 18
_MARGIN: Final = 6
# With more, the lines would tell nobody anything, and the steps are set in rows.
_MAX_WITH_EDGES: Final = 150
_NODES_PER_ROW: Final = 5


@dataclass(frozen=True, slots=True)
class Node:
    step: Step
    x: float
    y: float


@dataclass(frozen=True, slots=True)
class Edge:
    source: str
    target: str
    path: str


@dataclass(frozen=True, slots=True)
class Graph:
    nodes: list[Node]
    edges: list[Edge]
    width: float
    height: float


class Graphs:
    """Those of one Plan: its own, and one for the body of each loop or group."""

    def __init__(self, plan: Plan) -> None:
        self.plan = plan
        self._drawn: dict[str, Graph] = {}

    def of(self, loop: str) -> Graph:
        """With no loop, that of the workflow itself."""
        if loop not in self._drawn:
            self._drawn[loop] = _lay_out(self._steps_in(loop))
        return self._drawn[loop]

    def of_undos(self, loop: str) -> Graph | None:
        if (key := loop + UNDO) not in self._drawn and (undos := self._undos_in(loop)):
            self._drawn[key] = _lay_out(undos)
        return self._drawn.get(key)

    def _steps_in(self, loop: str) -> list[Step]:
        steps = (step for path, step in self.plan.steps.items() if path == task_name(loop, step.name))
        return [step for step in steps if not is_undo(step.name)]

    def _undos_in(self, loop: str) -> list[Step]:
        """Each waits for the nearest undos among the steps that follow its own."""
        nearest: dict[str, list[str]] = {}
        undos = []
        for step in sorted(self._steps_in(loop), key=lambda step: -step.rank):
            ahead = [*dict.fromkeys(name for other in step.dependants for name in nearest[other])]
            undo = self.plan.undo_of(task_name(loop, step.name))
            nearest[step.name] = [undo.name] if undo else ahead
            undos += [undo.model_copy(update={"waits_for": ahead})] if undo else []
        return undos

    def all(self) -> Iterator[tuple[str, Graph]]:
        """Each with its title."""
        loops = (path for path, step in self.plan.steps.items() if step.loop and not is_undo(path))
        for loop in ("", *loops):
            yield f"Body of {loop}" if loop else "Steps", self.of(loop)
            if undos := self.of_undos(loop):
                yield f"Undos in {loop}" if loop else "Undos", undos


def _lay_out(steps: Sequence[Step]) -> Graph:
    if len(steps) > _MAX_WITH_EDGES:
        places = [
            (n % _NODES_PER_ROW * (NODE_WIDTH + _GAP), n // _NODES_PER_ROW * (NODE_HEIGHT + _GAP))
            for n in range(len(steps))
        ]
        nodes = [Node(step, x + _MARGIN, y + _MARGIN) for step, (x, y) in zip(steps, places, strict=True)]
        return Graph(nodes, [], _NODES_PER_ROW * (NODE_WIDTH + _GAP), nodes[-1].y + NODE_HEIGHT + _MARGIN)
    parents = _nearest(sorted(steps, key=lambda step: (step.is_in_finally, step.rank)))
    column = _columns(parents, {step.name for step in steps if step.is_in_finally})
    middle = _vertical_centres(parents, column)

    def left(index: int) -> float:
        return _MARGIN + index * _COLUMN

    def path(source: str, target: str) -> str:
        y, words = middle[source, column[source]], []
        for index in range(column[source] + 1, column[target] + 1):
            x, bend = left(index), left(index) - (_COLUMN - NODE_WIDTH) / 2
            to = middle[target if index == column[target] else source, index]
            words.append(f"H{left(index - 1) + NODE_WIDTH} C{bend} {y:.0f} {bend} {to:.0f} {x} {to:.0f}")
            y = to
        return f"M{left(column[source]) + NODE_WIDTH} {middle[source, column[source]]:.0f} {' '.join(words)}"

    nodes = [
        Node(
            step,
            left(column[step.name]),
            round(middle[step.name, column[step.name]] - NODE_HEIGHT / 2),
        )
        for step in sorted(steps, key=lambda step: column[step.name])
    ]
    edges = [Edge(source, target, path(source, target)) for target, sources in parents.items() for source in sources]
    return Graph(
        nodes, edges, nodes[-1].x + NODE_WIDTH + _MARGIN, round(max(middle.values()) + NODE_HEIGHT / 2 + _MARGIN)
    )


def _nearest(steps: Sequence[Step]) -> dict[str, list[str]]:
    """What each waits for, without the edges that others imply. Each must come after all that it waits for."""
    ancestors: dict[str, set[str]] = {}
    parents = {}
    for step in steps:
        implied = set[str]().union(*(ancestors[each] for each in step.waits_for))
        parents[step.name] = [each for each in step.waits_for if each not in implied]
        ancestors[step.name] = {*implied, *step.waits_for}
    return parents


def _columns(parents: Mapping[str, Sequence[str]], final: set[str]) -> dict[str, int]:
    column: dict[str, int] = {}
    for name in parents:
        column[name] = max((column[each] + 1 for each in parents[name]), default=0)
    after_the_rest = 1 + max(index for name, index in column.items() if name not in final)
    return {name: index + after_the_rest * (name in final) for name, index in column.items()}


def _vertical_centres(parents: Mapping[str, Sequence[str]], column: Mapping[str, int]) -> dict[tuple[str, int], float]:
    """The height of each step in its column, and of its edges in each column that they pass through."""
    follows: defaultdict[int, dict[str, Sequence[str]]] = defaultdict(dict)
    for name, sources in parents.items():
        follows[column[name]][name] = sources
        for source in sources:
            for index in range(column[source] + 1, column[name]):
                follows[index][source] = [source]
    middle: dict[tuple[str, int], float] = {}
    for index, members in sorted(follows.items()):
        wanted = {
            name: statistics.fmean([middle[each, index - 1] for each in sources] or [0])
            for name, sources in members.items()
        }
        placed, floor = {}, -float("inf")
        for name in sorted(members, key=wanted.__getitem__):
            half = (NODE_HEIGHT * (column[name] == index) + _GAP) / 2
            placed[name] = max(wanted[name], floor + half)
            floor = placed[name] + half
        drift = statistics.fmean(placed[name] - wanted[name] for name in placed)
        middle |= {(name, index): y - drift for name, y in placed.items()}
    top = min(y - NODE_HEIGHT / 2 * (column[name] == index) for (name, index), y in middle.items()) - _MARGIN
    return {place: y - top for place, y in middle.items()}

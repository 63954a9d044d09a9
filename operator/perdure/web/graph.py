"""Lays steps out from left to right, each in a column after all that it waits for."""

import statistics
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Final

from perdure.spec import graph
from perdure.spec.resources import WorkflowSpec
from perdure.spec.steps import Step

NODE_WIDTH: Final = 172
NODE_HEIGHT: Final = 56

_COLUMN: Final = NODE_WIDTH + 48
_GAP: Final = 18
_MARGIN: Final = 6
# With more, the lines would tell nobody anything, and the steps are set in rows.
_MOST_WITH_EDGES: Final = 150
_IN_A_ROW: Final = 5


@dataclass(frozen=True, slots=True)
class Node:
    step: Step
    x: float
    y: float
    is_final: bool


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
    """Those of one definition: its own, and one for the body of each loop."""

    def __init__(self, definition: WorkflowSpec) -> None:
        self.definition = definition
        self._drawn: dict[str, Graph] = {}

    def step(self, path: str) -> Step | None:
        """`path` is like `each.charge`."""
        around, _, name = path.rpartition(".")
        return next((step for step in self._steps_in(around) if step.name == name), None)

    def of(self, loop: str) -> Graph:
        """With no loop, that of the workflow itself."""
        if loop not in self._drawn:
            final = set() if loop else {step.name for step in self.definition.finally_}
            steps = self._steps_in(loop)
            self._drawn[loop] = _lay_out(steps, graph.waits_for(steps, self.definition.defaults), final)
        return self._drawn[loop]

    def all(self, loop: str = "") -> Iterator[tuple[str, Graph]]:
        yield loop, self.of(loop)
        for step in self._steps_in(loop):
            yield from self.all(f"{loop}.{step.name}".lstrip(".")) if step.loop else ()

    def _steps_in(self, loop: str) -> list[Step]:
        if not loop:
            return [*self.definition.steps, *self.definition.finally_]
        return step.loop.steps if (step := self.step(loop)) and step.loop else []


def _lay_out(steps: Sequence[Step], waits_for: Mapping[str, Sequence[str]], final: set[str]) -> Graph:
    if len(steps) > _MOST_WITH_EDGES:
        places = [
            (n % _IN_A_ROW * (NODE_WIDTH + _GAP), n // _IN_A_ROW * (NODE_HEIGHT + _GAP)) for n in range(len(steps))
        ]
        nodes = [
            Node(step, x + _MARGIN, y + _MARGIN, step.name in final) for step, (x, y) in zip(steps, places, strict=True)
        ]
        return Graph(nodes, [], _IN_A_ROW * (NODE_WIDTH + _GAP), nodes[-1].y + NODE_HEIGHT + _MARGIN)
    parents = _nearest(
        {name: [each for each in waited if (each in final) == (name in final)] for name, waited in waits_for.items()}
    )
    column = _columns(parents, final)
    middle = _middles(parents, column)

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
            step.name in final,
        )
        for step in sorted(steps, key=lambda step: column[step.name])
    ]
    edges = [Edge(source, target, path(source, target)) for target, sources in parents.items() for source in sources]
    return Graph(
        nodes, edges, nodes[-1].x + NODE_WIDTH + _MARGIN, round(max(middle.values()) + NODE_HEIGHT / 2 + _MARGIN)
    )


def _nearest(waits_for: Mapping[str, Sequence[str]]) -> dict[str, list[str]]:
    """Without the edges that others imply, and with each step after its parents."""
    ancestors: dict[str, set[str]] = {}
    parents = {}
    for name in graph.depth_first(waits_for):
        implied = set[str]().union(*(ancestors[each] for each in waits_for[name]))
        parents[name], ancestors[name] = (
            [each for each in waits_for[name] if each not in implied],
            {*implied, *waits_for[name]},
        )
    return parents


def _columns(parents: Mapping[str, Sequence[str]], final: set[str]) -> dict[str, int]:
    column: dict[str, int] = {}
    for name in parents:
        column[name] = max((column[each] + 1 for each in parents[name]), default=0)
    after_the_rest = 1 + max(index for name, index in column.items() if name not in final)
    return {name: index + after_the_rest * (name in final) for name, index in column.items()}


def _middles(parents: Mapping[str, Sequence[str]], column: Mapping[str, int]) -> dict[tuple[str, int], float]:
    """The height of each step in its column, and of its edges in each column that they pass through."""
    follows: defaultdict[int, dict[str, Sequence[str]]] = defaultdict(dict)
    for name, sources in parents.items():
        follows[column[name]][name] = sources
        for source in sources:
            for index in range(column[source] + 1, column[name]):
                follows[index][source] = [source]
    middle: dict[tuple[str, int], float] = {}
    for index, members in sorted(follows.items()):
        wish = {
            name: statistics.fmean([middle[each, index - 1] for each in sources] or [0])
            for name, sources in members.items()
        }
        placed, floor = {}, -float("inf")
        for name in sorted(members, key=wish.__getitem__):
            half = (NODE_HEIGHT * (column[name] == index) + _GAP) / 2
            placed[name] = max(wish[name], floor + half)
            floor = placed[name] + half
        drift = statistics.fmean(placed[name] - wish[name] for name in placed)
        middle |= {(name, index): y - drift for name, y in placed.items()}
    top = min(y - NODE_HEIGHT / 2 * (column[name] == index) for (name, index), y in middle.items()) - _MARGIN
    return {place: y - top for place, y in middle.items()}

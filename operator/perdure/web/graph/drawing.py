"""The shapes of a graph: a node for each step, with room for all of its name, and the edges, cases and frames."""

import itertools
import math
import re
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Final

from perdure.core.model.names import UNDO
from perdure.core.model.plan import Step
from perdure.web.graph.blocks import Block, blocks_of, columns_of
from perdure.web.graph.layout import Box, Link, lay_out

MAX_EDGES: Final = 3_000

# These agree with graph.html and graph.css. Names are in a monospaced font, so that their width is known here.
_CHARACTER: Final = 7.9
_LINE: Final = 17
_BESIDE_TEXT: Final = 48
_BESIDE_LINES: Final = 37
_DETAIL_CHARACTER: Final = 6.6
_LINE_CHARACTERS: Final = 26
_CASE_PADDING: Final = 20
_STACK_GAP: Final = 22
_GRID_GAP: Final = 12
_CAPTION: Final = 30


@dataclass(frozen=True, slots=True)
class Node:
    step: Step
    lines: list[str]
    box: Box


@dataclass(frozen=True, slots=True)
class Case:
    switch: str
    lines: list[str]
    box: Box
    exclusive: list[str]
    """The steps that run in no other case. That one of them was reached shows which case the switch chose."""


@dataclass(frozen=True, slots=True)
class Frame:
    caption: str
    box: Box


@dataclass(frozen=True, slots=True)
class Edge:
    """An end at a frame has each step in it. An end at a case has the switch, or the steps that need the case."""

    sources: list[str]
    targets: list[str]
    path: str
    arrow: str | None
    case: Case | None = None


@dataclass(frozen=True, slots=True)
class Graph:
    nodes: list[Node]
    edges: list[Edge]
    cases: list[Case]
    frames: list[Frame]
    omitted_edges: int
    bounds: Box


def draw(steps: Sequence[Step]) -> Graph:
    blocks = {block.name: block for block in blocks_of(steps)}
    column = columns_of(list(blocks.values()))
    links = _shortest_links(blocks, column)
    sizes = _sizes(blocks, column)
    # Links that are not drawn keep `finally` level with the end of the rest.
    last = max((name for name in blocks if not blocks[name].is_in_finally), key=column.__getitem__)
    unseen = [(last, name) for name, block in blocks.items() if block.is_in_finally and not block.parents]
    layout = lay_out(sizes, column, links + unseen)
    boxes = {name: replace(box, width=sizes[name][0]) for name, box in layout.boxes.items()}
    nodes = {name: _nodes(block, boxes[name]) for name, block in blocks.items()}

    cases = _cases(blocks, boxes)
    sources, targets = _ends(blocks)
    edges = [edge for name, block in blocks.items() if block.kind == "series" for edge in _downwards(nodes[name])]
    for source, target in links:
        start = nodes[source][-1].box if blocks[source].kind == "series" else boxes[source]
        end = nodes[target][0].box if blocks[target].kind == "series" else boxes[target]
        route = [replace(start, width=layout.boxes[source].width), *layout.routes[source, target], end]
        arrow = None if target in cases else f"M{end.x} {end.middle} l-7 -4 v8 z"
        case = cases.get(source) or cases.get(target)
        edges.append(Edge(sources[source], targets[target], _path(start, route), arrow, case))

    final = [boxes[name] for name, block in blocks.items() if block.is_in_finally]
    frames = [Frame("Finally", _around(final, _GRID_GAP, _CAPTION))] if final else []
    frames += [
        Frame(f"{len(block.steps)} steps in parallel", boxes[name])
        for name, block in blocks.items()
        if block.kind == "parallel"
    ]
    everything = [*boxes.values(), *(frame.box for frame in frames), *itertools.chain(*layout.routes.values())]
    return Graph(
        nodes=[node for name in sorted(blocks, key=lambda name: (column[name], boxes[name].y)) for node in nodes[name]],
        edges=edges,
        cases=list(cases.values()),
        frames=frames,
        omitted_edges=sum(len(block.parents) for block in blocks.values()) - len(links),
        bounds=_around(everything, 8, 8),
    )


def _shortest_links(blocks: Mapping[str, Block], column: Mapping[str, int]) -> list[Link]:
    """All, up to the limit. Beyond it each block keeps the same number of parents, the nearest first."""
    nearest = (
        [(parent, name) for parent in sorted(block.parents, key=lambda parent: -column[parent])]
        for name, block in blocks.items()
    )
    links = (link for tier in itertools.zip_longest(*nearest) for link in tier if link)
    return list(itertools.islice(links, MAX_EDGES))


def _cases(blocks: Mapping[str, Block], boxes: Mapping[str, Box]) -> dict[str, Case]:
    cases = {
        name: Case(block.parents[0], _lines(name), boxes[name], [])
        for name, block in blocks.items()
        if block.kind == "case"
    }
    for step in (step for block in blocks.values() for step in block.steps if step.join == "all"):
        needed = Counter(need.step for need in step.needs if need.case)
        for need in step.needs:
            if needed[need.step] == 1 and (case := cases.get(f"{need.step}.{need.case}")):
                case.exclusive.append(step.name)
    return cases


def _ends(blocks: Mapping[str, Block]) -> tuple[dict[str, list[str]], dict[str, list[str]]]:
    """For each block, the steps that an edge from it comes from, and those that an edge to it leads to."""
    sources, targets = dict[str, list[str]](), dict[str, list[str]]()
    for name, block in blocks.items():
        names = [step.name for step in block.steps]
        if block.kind == "case":
            sources[name] = sources[block.parents[0]]
        else:
            sources[name] = names[-1:] if block.kind == "series" else names
        targets[name] = names[:1] if block.kind == "series" else list(names)
        for case in (parent for parent in block.parents if blocks[parent].kind == "case"):
            targets[case] += targets[name]
    return sources, targets


def _lines(name: str) -> list[str]:
    """Of a step or a case. A line ends after a `-` or `_` where it can."""
    lines = [""]
    for word in re.findall(rf"[^-_]{{0,{_LINE_CHARACTERS - 1}}}.", name.removesuffix(UNDO).rpartition(".")[2]):
        if len(lines[-1] + word) > _LINE_CHARACTERS:
            lines.append("")
        lines[-1] += word
    return lines


def _size_of_node(step: Step) -> tuple[int, int]:
    lines = _lines(step.name)
    longest_detail = "Succeeded · 100,000/100,000" if step.loop and not step.group else f"Succeeded · {step.kind:8}"
    text = max(_CHARACTER * max(map(len, lines)), _DETAIL_CHARACTER * len(longest_detail))
    return math.ceil(text) + _BESIDE_TEXT, len(lines) * _LINE + _BESIDE_LINES


def _cell(block: Block) -> tuple[int, int]:
    """The size that suits each of its steps."""
    widths, heights = zip(*map(_size_of_node, block.steps), strict=True)
    return max(widths), max(heights)


def _rows(block: Block) -> int:
    """Of the grid in a frame, which is about square."""
    width, height = _cell(block)
    return math.ceil(len(block.steps) / max(2, round(math.sqrt(len(block.steps) * height / width))))


def _size(block: Block) -> tuple[int, int]:
    if block.kind == "case":
        lines = _lines(block.name)
        return math.ceil(_CHARACTER * max(map(len, lines))) + _CASE_PADDING, len(lines) * _LINE + 7
    width, height = _cell(block)
    if block.kind == "parallel":
        across = math.ceil(len(block.steps) / (rows := _rows(block)))
        return across * (width + _GRID_GAP) + _GRID_GAP, rows * (height + _GRID_GAP) + _CAPTION
    return width, len(block.steps) * (height + _STACK_GAP) - _STACK_GAP


def _sizes(blocks: Mapping[str, Block], column: Mapping[str, int]) -> dict[str, tuple[int, int]]:
    """The nodes of one column are equally wide, apart from those in frames."""
    sizes = {name: _size(block) for name, block in blocks.items()}
    aligned = sorted((name for name in blocks if blocks[name].kind in ("step", "series")), key=sizes.__getitem__)
    widest = {column[name]: sizes[name][0] for name in aligned}
    return sizes | {name: (widest[column[name]], sizes[name][1]) for name in aligned}


def _nodes(block: Block, box: Box) -> list[Node]:
    if block.kind == "case":
        return []
    (width, height), count = _cell(block), len(block.steps)
    if block.kind == "parallel":
        rows, left, top = _rows(block), box.x + _GRID_GAP, box.y + _CAPTION
        cells = (divmod(n, rows) for n in range(count))
        boxes = [Box(left + x * (width + _GRID_GAP), top + y * (height + _GRID_GAP), width, height) for x, y in cells]
    else:
        boxes = [Box(box.x, box.y + n * (height + _STACK_GAP), box.width, height) for n in range(count)]
    return [Node(step, _lines(step.name), each) for step, each in zip(block.steps, boxes, strict=True)]


def _downwards(stack: Sequence[Node]) -> list[Edge]:
    x = stack[0].box.x + stack[0].box.width // 2
    return [
        Edge(
            [above.step.name],
            [below.step.name],
            f"M{x} {above.box.bottom} V{below.box.y}",
            f"M{x} {below.box.y} l-4 -7 h8 z",
        )
        for above, below in itertools.pairwise(stack)
    ]


def _path(start: Box, route: Sequence[Box]) -> str:
    """It is level within each column, and bends only in the gaps between them. It ends level, for its arrow."""
    words = [f"M{start.right} {start.middle}"]
    for left, right in itertools.pairwise(route):
        if left.middle != right.middle:
            end = right.x - 8
            bend = (left.right + end) // 2
            words.append(f"H{left.right} C{bend} {left.middle} {bend} {right.middle} {end} {right.middle}")
    return " ".join([*words, f"H{route[-1].x}"])


def _around(boxes: Sequence[Box], margin: int, above: int) -> Box:
    left, top = min(box.x for box in boxes) - margin, min(box.y for box in boxes) - above
    right, bottom = max(box.right for box in boxes) + margin, max(box.bottom for box in boxes) + margin
    return Box(left, top, right - left, bottom - top)

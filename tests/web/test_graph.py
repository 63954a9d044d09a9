import itertools
import random
import re
import time

import pytest
from hypothesis import given
from hypothesis import strategies as st

from perdure.primitives import limits
from perdure.web.graph import Graphs
from perdure.web.graph.drawing import MAX_EDGES
from tests.support.builders import finally_, flow, job, loop, switch, undo, value
from tests.support.decisions import compiled
from tests.support.graphs import chain, warehouse


def drawn(spec):
    return Graphs(compiled(spec).plan).of("")


def boxes(graph):
    return {node.step.name: node.box for node in graph.nodes}


def pairs(graph):
    return {pair for edge in graph.edges for pair in itertools.product(edge.sources, edge.targets)}


def overlap(a, b):
    return a.x <= b.right and b.x <= a.right and a.y <= b.bottom and b.y <= a.bottom


def holds(outer, inner):
    return outer.x <= inner.x and outer.y <= inner.y and inner.right <= outer.right and inner.bottom <= outer.bottom


def lines(edge):
    """Its straight pieces, with each curve as its chord."""
    points = []
    for command, written in re.findall(r"([MHVC])([-\d ]+)", edge.path):
        numbers = [int(each) for each in written.split()]
        x, y = points[-1] if points else (0, 0)
        points.append({"H": (numbers[0], y), "V": (x, numbers[0])}.get(command, tuple(numbers[-2:])))
    return list(itertools.pairwise(points))


def crossings(graph):
    def side(line, point):
        (x0, y0), (x1, y1) = line
        return (x1 - x0) * (point[1] - y0) - (y1 - y0) * (point[0] - x0)

    def parts(line, other):
        return side(line, other[0]) * side(line, other[1]) < 0

    every = {line for edge in graph.edges for line in lines(edge)}
    return sum(parts(a, b) and parts(b, a) for a, b in itertools.combinations(every, 2))


def assert_it_is_sound(graph):
    at = boxes(graph)
    shapes = [*at.values(), *(case.box for case in graph.cases)]
    assert not any(overlap(a, b) for a, b in itertools.combinations(shapes, 2))
    assert all(holds(graph.bounds, box) for box in [*shapes, *(frame.box for frame in graph.frames)])
    for (x0, y0), (x1, y1) in (line for edge in graph.edges for line in lines(edge)):
        assert not any(b.x < x1 and x0 < b.right and b.y < max(y0, y1) and min(y0, y1) < b.bottom for b in shapes)
    reached, edges = {}, pairs(graph)
    for node in graph.nodes:
        name, box = node.step.name, node.box
        reached[name] = {each for source, target in edges if target == name for each in (source, *reached[source])}
        assert reached[name] >= set(node.step.waits_for)
        for before in map(at.get, node.step.waits_for):
            assert before.right < box.x or (before.x == box.x and before.bottom < box.y)


@given(st.lists(st.sets(st.integers(0, 30), max_size=3), min_size=1, max_size=20))
def test_steps_never_overlap_and_each_stands_after_what_it_needs(needs):
    steps = [job(f"s{n}", needs=[f"s{each}" for each in wanted if each < n]) for n, wanted in enumerate(needs)]
    graph = drawn(flow(*reversed(steps), **finally_(job("last"))))
    assert_it_is_sound(graph)
    assert all(boxes(graph)[step["name"]].right < boxes(graph)["last"].x for step in steps)


@pytest.mark.parametrize("size", [60, 300])
def test_a_large_workflow_has_all_its_edges_and_none_cross(size):
    graph = drawn(warehouse(size))
    assert_it_is_sound(graph)
    assert (len(graph.nodes), graph.omitted_edges, crossings(graph)) == (size, 0, 0)


def test_steps_are_reordered_so_that_their_edges_do_not_cross():
    ends = [job(f"end{n}", needs=[f"start{n}", f"start{n + 1}"]) for n in (3, 0, 4, 2, 1)]
    assert crossings(drawn(flow(*(job(f"start{n}") for n in (5, 1, 3, 0, 2, 4)), *ends))) == 0


def test_an_edge_that_others_imply_is_not_drawn():
    spec = flow(job("a"), job("b", needs=["a"]), job("c", needs=["a", "b"]))
    assert [each.sources + each.targets for each in drawn(spec).edges] == [["a", "b"], ["b", "c"]]


@given(st.from_regex(r"[a-zW][-_aW]{0,62}", fullmatch=True))
def test_a_name_is_wrapped_and_never_cut(name):
    [node] = drawn(flow(job(name))).nodes
    assert "".join(node.lines) == name
    assert all(0 < len(line) <= 26 for line in node.lines)


def test_each_case_is_named_once_between_its_switch_and_the_steps_that_need_it():
    graph = drawn(
        flow(
            switch("size", "small", large="${{ true }}"),
            job("ask", needs=["size.large"]),
            job("warn", needs=["size.large"]),
            job("pay", needs=["ask", "size.small"], join="any"),
        )
    )
    assert sorted(case.lines for case in graph.cases) == [["large"], ["small"]]
    assert sorted(edge.case.lines + edge.targets for edge in graph.edges if edge.case and edge.arrow) == [
        ["large", "ask"],
        ["large", "warn"],
        ["small", "pay"],
    ]
    assert all(boxes(graph)["size"].right < case.box.x < boxes(graph)["ask"].x for case in graph.cases)


def test_a_short_chain_is_a_row_and_a_long_one_is_folded():
    short, long = (drawn(flow(*chain([f"s{n}" for n in range(length)]))) for length in (6, 100))
    assert len({node.box.y for node in short.nodes}) == 1
    assert 1 < long.bounds.width / long.bounds.height < 3
    assert_it_is_sound(long)


def test_a_wide_fan_out_is_one_frame_with_one_edge_in_and_one_out():
    fan = [job(f"s{n}", needs=["first"]) for n in range(40)]
    graph = drawn(flow(job("first"), *fan, job("last", needs=[step["name"] for step in fan])))
    [frame] = graph.frames
    assert (frame.caption, len(graph.edges)) == ("40 steps in parallel", 2)
    assert [name for name, box in boxes(graph).items() if holds(frame.box, box)] == [step["name"] for step in fan]


def test_undos_and_the_bodies_of_loops_are_drawn_too():
    steps = [job(f"s{n}", needs=[f"s{n - 1}"] * bool(n), **undo()) for n in range(9)]
    graphs = dict(Graphs(compiled(flow(*steps, **finally_(loop("each", job("a"), count=2)))).plan).all())
    assert {title: [frame.caption for frame in graph.frames] for title, graph in graphs.items()} == {
        "Steps": ["Finally"],
        "Undos": [],
        "Body of each": [],
    }
    assert [node.lines for node in graphs["Undos"].nodes] == [[f"s{n}"] for n in reversed(range(9))]
    for graph in graphs.values():
        assert_it_is_sound(graph)


_HALF = limits.STEPS // 2
_SHAPES = {
    "chain": lambda n, _: [n - 1] if n else [],
    "independent": lambda *_: [],
    "tangle": lambda n, dice: dice.sample(range(n), min(n, 3)),
    "long edges": lambda n, _: [] if n == 0 else [n - 1] if n < _HALF else [_HALF - 1] if n % 2 else [n - 1, n - _HALF],
    "ladder": lambda n, _: [n - 2] * (n > 1) + [n // 4 * 2] * (n % 2),
    "dense": lambda n, dice: dice.sample(range(_HALF), 40) if n >= _HALF else [],
}


@pytest.mark.parametrize("shape", _SHAPES)
def test_the_largest_workflow_is_laid_out_quickly_whatever_its_shape(shape):
    dice = random.Random(1)
    steps = [value(f"s{n}", 1, needs=[f"s{each}" for each in _SHAPES[shape](n, dice)]) for n in range(limits.STEPS)]
    graphs = Graphs(compiled(flow(*steps)).plan)
    began = time.process_time()
    graph = graphs.of("")
    assert time.process_time() - began < 2
    assert len(graph.nodes) == limits.STEPS
    assert graph.omitted_edges == (40 * _HALF - MAX_EDGES if shape == "dense" else 0)

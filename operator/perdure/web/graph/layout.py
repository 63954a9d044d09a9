"""Places boxes in their columns so that the links between them are level and seldom cross.

This is Sugiyama's method. A link gets a waypoint in each column that it passes, the columns are sorted by where each
member's neighbours are, and each member then moves as near to its neighbours as that order allows.
"""

import bisect
import itertools
import statistics
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Final

_MIN_ROW_GAP: Final = 16
_MAX_ROW_GAP: Final = 56
_MIN_COLUMN_GAP: Final = 44
_MAX_COLUMN_GAP: Final = 150
_SWEEPS: Final = 3
# Beyond it the longest links get no waypoints, and pass behind the boxes.
_MAX_WAYPOINTS: Final = 6_000

Link = tuple[str, str]


@dataclass(frozen=True, slots=True)
class Box:
    x: int
    y: int
    width: int
    height: int

    @property
    def right(self) -> int:
        return self.x + self.width

    @property
    def bottom(self) -> int:
        return self.y + self.height

    @property
    def middle(self) -> int:
        return self.y + self.height // 2


@dataclass(frozen=True, slots=True)
class Layout:
    boxes: dict[str, Box]
    """Each is as wide as its column."""
    routes: dict[Link, list[Box]]
    """The waypoints of each link."""


@dataclass(eq=False, slots=True)
class _Member:
    """Of a column: a box, or with no size a waypoint."""

    width: int = 0
    height: int = 0
    place: float = 0
    """While the columns are sorted, its position in the order. Afterwards, the height of its middle."""


_Neighbours = defaultdict[_Member, list[_Member]]


def lay_out(sizes: Mapping[str, tuple[int, int]], column: Mapping[str, int], links: Sequence[Link]) -> Layout:
    """Each link leads to a later column. Columns with nothing in them are left out, and the top left is at 0, 0."""
    index = {number: n for n, number in enumerate(sorted(set(column.values())))}
    column = {name: index[number] for name, number in column.items()}
    members = {name: _Member(*size) for name, size in sizes.items()}
    columns: list[list[_Member]] = [[] for _ in index]
    for name, member in members.items():
        columns[column[name]].append(member)
    routes = _add_waypoints(columns, column, links)
    before, after = _Neighbours(list), _Neighbours(list)
    paths = ([members[source], *route, members[target]] for (source, target), route in routes.items())
    for left, right in dict.fromkeys(pair for path in paths for pair in itertools.pairwise(path)):
        before[right].append(left)
        after[left].append(right)
    # Sweeps can get stuck, so they start from two orders. That in which the boxes were given wins a tie.
    orders = (each for start in (columns, _as_walked(columns, before, after)) for each in _sweeps(start, before, after))
    columns = min(orders, key=lambda order: _crossings(order, after))
    _align(columns, before, after)
    boxes = _boxes(columns, before)
    return Layout(
        {name: boxes[member] for name, member in members.items()},
        {link: [boxes[each] for each in routes.get(link, ())] for link in links},
    )


def _add_waypoints(
    columns: list[list[_Member]], column: Mapping[str, int], links: Sequence[Link]
) -> dict[Link, list[_Member]]:
    """Long links from one box, or else to one, share their waypoints, and so are drawn as one line that forks."""
    passed = {link: range(column[link[0]] + 1, column[link[1]]) for link in links}
    ends = Counter(end for link in links if passed[link] for end in enumerate(link))
    waypoints: dict[tuple[tuple[int, str], int], _Member] = {}
    routes, spent = {}, 0
    for link in sorted(links, key=lambda link: len(passed[link])):
        if (spent := spent + len(passed[link])) > _MAX_WAYPOINTS:
            break
        end = max(enumerate(link), key=ends.__getitem__)
        routes[link] = [waypoints.setdefault((end, number), _Member()) for number in passed[link]]
    for (_, number), waypoint in waypoints.items():
        columns[number].append(waypoint)
    return routes


def _as_walked(columns: list[list[_Member]], before: _Neighbours, after: _Neighbours) -> list[list[_Member]]:
    """In the order of a depth-first walk that follows links both ways, from a member that has the fewest."""
    seen: dict[_Member, int] = {}
    stack = sorted(itertools.chain(*columns), key=lambda each: -len(before[each] + after[each]))
    while stack:
        if (member := stack.pop()) not in seen:
            seen[member] = len(seen)
            stack += before[member] + after[member]
    return [sorted(members, key=seen.__getitem__) for members in columns]


def _sweeps(columns: list[list[_Member]], before: _Neighbours, after: _Neighbours) -> Iterator[list[list[_Member]]]:
    """The order after each sweep, to the right and to the left in turn."""
    for members in columns:
        _number(members)
    for sweep, neighbours in [(columns, before), (columns[::-1], after)] * _SWEEPS:
        for members in sweep:
            wanted = {
                each: statistics.fmean([it.place for it in neighbours[each]]) for each in members if neighbours[each]
            }
            # One with no neighbours on this side stays where it is.
            moved = iter(sorted(wanted, key=wanted.__getitem__))
            members[:] = [next(moved) if each in wanted else each for each in members]
            _number(members)
        yield [list(members) for members in columns]


def _number(members: Sequence[_Member]) -> None:
    for place, member in enumerate(members):
        member.place = place


def _crossings(columns: Sequence[Sequence[_Member]], after: _Neighbours) -> int:
    count = 0
    for left, right in itertools.pairwise(columns):
        place, ends = {member: n for n, member in enumerate(right)}, list[int]()
        for end in (end for member in left for end in sorted(map(place.__getitem__, after[member]))):
            count += len(ends) - bisect.bisect_right(ends, end)
            bisect.insort(ends, end)
    return count


def _align(columns: Sequence[Sequence[_Member]], before: _Neighbours, after: _Neighbours) -> None:
    for members in columns:
        _pack(members, [(0, 1)] * len(members))
    for sweep, neighbours in [(columns, before), *[(columns[::-1], after), (columns, before)] * 2]:
        for members in sweep:
            _pack(members, [_pull(each, neighbours[each]) for each in members])


def _pull(member: _Member, neighbours: Sequence[_Member]) -> tuple[float, float]:
    """Where it would be level with its neighbours, and how much that counts. A bend in a long link shows the most."""
    if not neighbours:
        return member.place, 0.001
    return statistics.median([each.place for each in neighbours]), 1 if member.height else 2


def _distance(above: _Member, below: _Member) -> float:
    """Between their middles. Tall boxes keep further apart, so that it is clear where each ends."""
    gap = min(max(_MIN_ROW_GAP, above.height / 6, below.height / 6), _MAX_ROW_GAP)
    return (above.height + below.height) / 2 + gap


def _pack(members: Sequence[_Member], pulls: Sequence[tuple[float, float]]) -> None:
    """Members that would overlap move as one run, to the weighted mean of where they are pulled."""
    distances = itertools.starmap(_distance, itertools.pairwise(members))
    offsets = list(itertools.accumulate(distances, initial=0.0))
    runs: list[tuple[float, float, int]] = []
    for (place, pull), offset in zip(pulls, offsets, strict=True):
        start, weight, count = place - offset, pull, 1
        while runs and runs[-1][0] > start:
            other, its_weight, its_count = runs.pop()
            start = (start * weight + other * its_weight) / (weight + its_weight)
            weight, count = weight + its_weight, count + its_count
        runs.append((start, weight, count))
    starts = (start for start, _, count in runs for _ in range(count))
    for member, start, offset in zip(members, starts, offsets, strict=True):
        member.place = start + offset


def _boxes(columns: Sequence[Sequence[_Member]], before: _Neighbours) -> dict[_Member, Box]:
    top = min(members[0].place - members[0].height / 2 for members in columns)
    boxes, right = dict[_Member, Box](), -_MIN_COLUMN_GAP
    for members in columns:
        # Steep links need more room to be told apart.
        climb = max((abs(each.place - it.place) for each in members for it in before[each]), default=0)
        left = right + min(_MIN_COLUMN_GAP + int(climb / 12), _MAX_COLUMN_GAP)
        width = max(each.width for each in members)
        boxes |= {each: Box(left, round(each.place - top - each.height / 2), width, each.height) for each in members}
        right = left + width
    return boxes

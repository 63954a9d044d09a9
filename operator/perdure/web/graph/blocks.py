"""Groups steps into the blocks of a graph, and gives each block a column after all that it waits for.

With a column for each step of a long chain, or a row for each step of a wide fan-out, a graph would be a thin strip
that fits no screen. So a chain is folded into stacks, and steps that have the same neighbours share one frame.
"""

import math
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from typing import Final, Literal

from perdure.core.model.plan import Step

_MIN_PARALLEL: Final = 7
_MAX_UNFOLDED_COLUMNS: Final = 6
_MIN_STACK: Final = 4
_USUAL_STACK: Final = 6

Kind = Literal["step", "case", "series", "parallel"]


@dataclass(frozen=True, slots=True)
class Block:
    name: str
    """That of its first step, or for a case `switch.case`."""
    kind: Kind
    parents: list[str]
    is_in_finally: bool
    steps: list[Step] = field(default_factory=list)


def blocks_of(steps: Sequence[Step]) -> list[Block]:
    """Each comes after its parents."""
    blocks = _without_implied_parents(_steps_and_cases(steps))
    blocks = _merged(blocks, "parallel", _fans(blocks, {step.name: n for n, step in enumerate(steps)}))
    return _merged(blocks, "series", _stacks(blocks))


def columns_of(blocks: Sequence[Block]) -> dict[str, int]:
    """Steps are in even columns, and the cases of a switch in the odd one after it."""
    column: dict[str, int] = {}
    for is_in_finally in (False, True):
        before = max(column.values(), default=-2)
        for block in (block for block in blocks if block.is_in_finally == is_in_finally):
            last = max([before, *(column[each] for each in block.parents)])
            column[block.name] = last + 1 if block.kind == "case" else last // 2 * 2 + 2
    children = _children(blocks)
    # A step that waits for nothing stands just before its first use, which spares a long edge.
    for block in blocks:
        if not block.parents and children[block.name] and not block.is_in_finally:
            column[block.name] = (min(column[each] for each in children[block.name]) - 1) // 2 * 2
    return column


def _steps_and_cases(steps: Sequence[Step]) -> list[Block]:
    """A case stands between its switch and the steps that need it."""
    blocks: dict[str, Block] = {}
    names = {step.name for step in steps}
    # In the body of a loop that is in `finally`, there is nothing to set it apart from.
    has_others = not all(step.is_in_finally for step in steps)
    for step in sorted(steps, key=lambda step: (step.is_in_finally, step.rank)):
        is_in_finally = step.is_in_finally and has_others
        cases = {f"{need.step}.{need.case}": need.step for need in step.needs if need.case and need.step in names}
        for case, switch in cases.items():
            blocks.setdefault(case, Block(case, "case", [switch], is_in_finally))
        blocks[step.name] = Block(step.name, "step", [*cases, *step.waits_for], is_in_finally, [step])
    return list(blocks.values())


def _without_implied_parents(blocks: Sequence[Block]) -> list[Block]:
    bit = {block.name: 1 << n for n, block in enumerate(blocks)}
    ancestors: dict[str, int] = {}
    reduced = []
    for block in blocks:
        implied = 0
        for each in block.parents:
            implied |= ancestors[each]
        parents = [each for each in block.parents if not implied & bit[each]]
        ancestors[block.name] = implied | sum(bit[each] for each in parents)
        reduced.append(replace(block, parents=parents))
    return reduced


def _children(blocks: Sequence[Block]) -> dict[str, list[str]]:
    children: dict[str, list[str]] = {block.name: [] for block in blocks}
    for block in blocks:
        for each in block.parents:
            children[each].append(block.name)
    return children


def _fans(blocks: Sequence[Block], written: dict[str, int]) -> list[list[Block]]:
    children = _children(blocks)
    alike: defaultdict[object, list[Block]] = defaultdict(list)
    for block in sorted((block for block in blocks if block.steps), key=lambda block: written[block.name]):
        alike[frozenset(block.parents), frozenset(children[block.name]), block.is_in_finally].append(block)
    return [fan for fan in alike.values() if len(fan) >= _MIN_PARALLEL]


def _stacks(blocks: Sequence[Block]) -> list[list[Block]]:
    column, children = columns_of(blocks), _children(blocks)
    if max(column.values()) // 2 < _MAX_UNFOLDED_COLUMNS:
        return []
    chain_ending_in: dict[str, list[Block]] = {}
    for block in blocks:
        if block.kind == "step":
            is_next = len(block.parents) == 1 and len(children[block.parents[0]]) == 1
            chain = chain_ending_in.pop(block.parents[0], []) if is_next else []
            chain_ending_in[block.name] = [*chain, block]
    chains = [chain for chain in chain_ending_in.values() if len(chain) >= _MIN_STACK]
    abreast = Counter(column[chain[0].name] for chain in chains)
    stacks = []
    # Many short chains side by side read best as rows.
    for chain in (chain for chain in chains if len(chain) >= 3 * abreast[column[chain[0].name]]):
        count = math.ceil(len(chain) / max(_USUAL_STACK, math.sqrt(2 * len(chain))))
        height = math.ceil(len(chain) / count)
        stacks += [chain[start : start + height] for start in range(0, len(chain), height)]
    return stacks


def _merged(blocks: Sequence[Block], kind: Kind, groups: Iterable[list[Block]]) -> list[Block]:
    """Each group becomes one block, with the name and the parents of its first member."""
    whole = {block.name: block for block in blocks}
    for group in groups:
        steps = [step for block in group for step in block.steps]
        whole |= dict.fromkeys((block.name for block in group), replace(group[0], kind=kind, steps=steps))
    return [
        replace(whole[block.name], parents=[*dict.fromkeys(whole[each].name for each in block.parents)])
        for block in blocks
        if whole[block.name].name == block.name
    ]

"""Which step waits for which."""

from collections.abc import Iterator, Mapping, Sequence

from perdure.spec import expressions, values
from perdure.spec.steps import Step
from perdure.spec.values import Json, Path


def reads(template: Json) -> Iterator[Path]:
    """Everything that the expressions in a JSON value read."""
    for _, text in values.strings(template):
        for expression in expressions.find(text):
            yield from expression.reads


def needs_of(step: Step) -> tuple[str, ...]:
    """The steps that it lists, and those that it reads."""
    read = (str(path[1]) for path in reads([step.if_, step.templates()]) if path[0] == "steps" and len(path) > 1)
    return tuple(dict.fromkeys([*step.needs, *read]))


def dependants(needs: Mapping[str, Sequence[str]]) -> dict[str, list[str]]:
    found: dict[str, list[str]] = {name: [] for name in needs}
    for name, needed in needs.items():
        for other in needed:
            found[other].append(name)
    return found


def depth_first(needs: Mapping[str, Sequence[str]]) -> list[str]:
    """Steps in the order written, each followed at once by those it unblocks. Steps behind a cycle are left out."""
    unblocks = dependants(needs)
    blockers = {name: len(needed) for name, needed in needs.items()}
    stack = [name for name in reversed(list(needs)) if not blockers[name]]
    order = []
    while stack:
        order.append(stack.pop())
        for name in reversed(unblocks[order[-1]]):
            blockers[name] -= 1
            if not blockers[name]:
                stack.append(name)
    return order


def cycles(needs: Mapping[str, Sequence[str]]) -> Iterator[list[str]]:
    """Cycles that share no step, each with its first step repeated at the end."""
    stuck = needs.keys() - set(depth_first(needs))
    seen: set[str] = set()
    for name in (name for name in needs if name in stuck):
        trail = []
        while name not in seen:
            seen.add(name)
            trail.append(name)
            name = next(other for other in needs[name] if other in stuck)
        if name in trail:
            yield [*trail[trail.index(name) :], name]

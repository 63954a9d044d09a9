"""Which step waits for which."""

from collections.abc import Iterator, Mapping, Sequence

from perdure.core.model.plan import Need
from perdure.expressions.templates import steps_read
from perdure.spec.fields.settings import WorkerSettings
from perdure.spec.kinds.step import Step


def parse_need(text: str) -> Need:
    step, dot, case = text.partition(".")
    return Need(step=step, case=case if dot else None)


def needs_of(step: Step) -> list[Need]:
    """The steps that it lists, and those that it reads. These decide whether it is skipped."""
    listed = [parse_need(text) for text in step.needs]
    names = {need.step for need in listed}
    expressions = [step.conditions(), step.templates(), step.bounds(), step.retry.if_]
    read = (Need(step=name, case=None) for name in steps_read(expressions) if name not in names)
    return list(dict.fromkeys([*listed, *read]))


def mentions(step: Step, defaults: WorkerSettings) -> Iterator[str]:
    """The steps that must finish before it begins: for a loop, also those outside it that its body needs."""
    yield from (need.step for need in needs_of(step.with_defaults(defaults)))
    if step.loop:
        inside = {inner.name for inner in step.loop.steps}
        found = [name for inner in step.loop.steps for name in mentions(inner, defaults)]
        found += (name for inner in step.loop.steps for name in _read_by_its_undo(inner, defaults))
        yield from (name for name in (*found, *steps_read(step.loop.closing_templates())) if name not in inside)


def _read_by_its_undo(step: Step, defaults: WorkerSettings) -> Iterator[str]:
    """An iteration may be undone while the run goes on, so these must have finished before its loop begins."""
    if undo := step.undo_step:
        yield from (need.step for need in needs_of(undo.with_defaults(defaults)))


def waits_for(steps: Sequence[Step], defaults: WorkerSettings) -> dict[str, list[str]]:
    """For each of these steps, those among them that must finish first."""
    beside = {step.name for step in steps}
    return {step.name: [name for name in dict.fromkeys(mentions(step, defaults)) if name in beside] for step in steps}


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

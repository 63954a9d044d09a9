"""Finds the Workflows that a valid workflow inlines with `uses`, and those that they do. Only then can it be compiled.

Each is fetched and measured once, however often it is used. So a nest that would inline a billion steps is refused at
the first level that is past a limit.
"""

from collections.abc import Awaitable, Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import TypeAlias

from perdure.core.model.names import is_undo
from perdure.primitives import limits
from perdure.primitives.problems import InvalidError, Problem, suggest
from perdure.spec.kinds.step import Step
from perdure.spec.kinds.uses import Reference
from perdure.spec.resources.scenario import LibraryEntry
from perdure.spec.resources.workflow import WorkflowSpec
from perdure.spec.validation.groups import Use, check_signals, check_use, uses_in
from perdure.spec.validation.resources import validate_cluster_workflow, validate_workflow


class MissingError(Exception):
    """There is no such Workflow. The message ends a sentence about it, as "which does not exist." does."""


class IncompleteError(InvalidError):
    """A workflow that uses one that is missing, and may yet come."""


Finder: TypeAlias = Callable[[Reference], Awaitable[WorkflowSpec]]
"""Gives a valid workflow. It raises `MissingError` or `InvalidError`."""


async def link(spec: WorkflowSpec, find: Finder, own: Reference | None = None) -> WorkflowSpec:
    """Raises `InvalidError`. `own` is what names this workflow, unless it is inline."""
    if not any(uses_in(spec)):
        return spec
    return (await _Linker(find).link(spec, [own] if own else [], depth=0)).spec


def is_linked(spec: WorkflowSpec) -> bool:
    return all(use.action.reference in spec.used for use in uses_in(spec))


def among(library: Mapping[Reference, WorkflowSpec | None]) -> Finder:
    """For Workflows that have been read from files. None stands for one that is invalid."""

    async def find(reference: Reference) -> WorkflowSpec:
        if reference not in library:
            names = (each.name for each in library if each.kind == reference.kind)
            fix = suggest(reference.name, names) or " Add its file to the command."
            raise MissingError(f"which is not in the files.{fix}")
        if (found := library[reference]) is None:
            raise InvalidError([Problem((), "see its own errors.")])
        return found

    return find


def preferring(library: Sequence[LibraryEntry], otherwise: Finder) -> Finder:
    """For a Scenario that brings its own copies."""
    specs = {Reference(entry.name, entry.cluster): entry.spec for entry in library}

    async def find(reference: Reference) -> WorkflowSpec:
        if reference not in specs:
            return await otherwise(reference)
        validate = validate_cluster_workflow if reference.is_of_the_cluster else validate_workflow
        return (await validate(specs[reference])).valid()

    return find


@dataclass(slots=True)
class _Inlined:
    """A workflow, and how large it is with all that it uses."""

    spec: WorkflowSpec
    steps: int
    bytes: int
    loop_depth: int
    uses_depth: int = 0

    @classmethod
    def of(cls, spec: WorkflowSpec) -> "_Inlined":
        """Each step of a Plan has its own copy of the defaults."""
        steps = sum(not is_undo(step.name) for step in spec.every_step())
        own, defaults = (len(part.model_dump_json(exclude_unset=True)) for part in (spec, spec.defaults))
        return cls(spec, steps, own + steps * defaults, _loop_depth([*spec.steps, *spec.finally_]))

    def add(self, use: Use, used: "_Inlined") -> None:
        self.steps += used.steps
        self.bytes += used.bytes
        self.loop_depth = max(self.loop_depth, len(use.loops) + used.loop_depth)
        self.uses_depth = max(self.uses_depth, 1 + used.uses_depth)
        for size, limit, what in (
            (self.steps, limits.STEPS, "{:,} steps"),
            (self.bytes, limits.INLINED_BYTES, "{:,} bytes"),
            (self.loop_depth, limits.LOOP_DEPTH, "{} nested loops"),
            (self.uses_depth, limits.USES_DEPTH, '{} levels of "uses"'),
        ):
            if size > limit:
                raise InvalidError([_past_the_limit(use, what.format(limit))])


class _Linker:
    def __init__(self, find: Finder) -> None:
        self._find = find
        self._linked: dict[Reference, _Inlined] = {}

    async def link(self, spec: WorkflowSpec, trail: Sequence[Reference], depth: int) -> _Inlined:
        """`trail` has the Workflows that have led to this one, and this one."""
        whole, used, problems = _Inlined.of(spec.linked_to({})), {}, list[Problem]()
        for use in uses_in(spec):
            inlined = await self._follow(use, trail, depth + 1)
            whole.add(use, inlined)
            used[use.action.reference] = inlined.spec
            problems += check_use(use, spec, inlined.spec)
        whole.spec = spec.linked_to(used)
        if problems := problems or list(check_signals(whole.spec)):
            raise InvalidError(problems)
        return whole

    async def _follow(self, use: Use, trail: Sequence[Reference], depth: int) -> _Inlined:
        if (reference := use.action.reference) in trail:
            cycle = " uses ".join(each.name for each in (*trail[trail.index(reference) :], reference))
            fix = 'Remove one of these links, or make it a "workflow" step, which may recurse.'
            raise InvalidError([use.problem(f"in a cycle: {cycle}. {fix}", "uses")])
        if depth > limits.USES_DEPTH:
            raise InvalidError([_past_the_limit(use, f'{limits.USES_DEPTH} levels of "uses"')])
        try:
            if reference not in self._linked:
                self._linked[reference] = await self.link(await self._find(reference), [*trail, reference], depth)
        except MissingError as error:
            raise IncompleteError([use.problem(str(error), "uses")]) from None
        except InvalidError as error:
            raise type(error)([use.problem(f"which is invalid: {error.problems[0].message}", "uses")]) from None
        return self._linked[reference]


def _past_the_limit(use: Use, limit: str) -> Problem:
    return use.problem(f'and so goes past the limit of {limit}. Run a part with a "workflow" step instead.', "uses")


def _loop_depth(steps: Sequence[Step]) -> int:
    return max((1 + _loop_depth(step.loop.steps) for step in steps if step.loop), default=0)

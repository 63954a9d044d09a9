"""A run's frozen definition, arranged for the questions that scheduling asks. It lives as long as the run is cached."""

from collections.abc import Sequence
from dataclasses import dataclass

from perdure.core.events import RunCreated
from perdure.core.names import step_path
from perdure.spec import graph
from perdure.spec.graph import Need
from perdure.spec.resources import WorkflowSpec
from perdure.spec.steps import Step


@dataclass(frozen=True, slots=True)
class Node:
    """A step at its place in the workflow."""

    step: Step
    rank: int
    """Its turn among the steps beside it, depth first."""
    needs: list[Need]
    """What decides whether it is skipped. These may be outside its loop."""
    waits_for: list[str]
    dependants: list[str]
    is_final: bool


class Plan:
    def __init__(self, created: RunCreated) -> None:
        self.params = created.params
        self.resumes = created.resumes
        self.chaos = created.chaos
        self.definition = definition = WorkflowSpec.model_validate(created.definition)
        self._nodes: dict[str, Node] = {}
        self._add("", definition.steps, is_final=False)
        self._add("", definition.finally_, is_final=True)

    def node(self, task: str) -> Node:
        return self._nodes[step_path(task)]

    def lineage_of(self, task: str) -> list[str]:
        """The runs whose work on this task counts as its own, the latest first."""
        if self.resumes is None:
            return []
        return self.resumes.finally_lineage if self.node(task).is_final else self.resumes.lineage

    def _add(self, prefix: str, steps: Sequence[Step], *, is_final: bool) -> None:
        defaults = self.definition.defaults
        waits_for = graph.waits_for(steps, defaults)
        dependants = graph.dependants(waits_for)
        ranks = {name: rank for rank, name in enumerate(graph.depth_first(waits_for))}
        # Whatever became of these, `finally` runs.
        ignored = {step.name for step in self.definition.steps} if is_final else set()
        for step in (step.inheriting(defaults) for step in steps):
            name, needs = step.name, [need for need in graph.needs_of(step) if need.step not in ignored]
            self._nodes[prefix + name] = Node(step, ranks[name], needs, waits_for[name], dependants[name], is_final)
            if step.loop:
                self._add(f"{prefix}{name}.", step.loop.steps, is_final=is_final)

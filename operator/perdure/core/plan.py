"""A run's frozen definition, arranged for the questions that scheduling asks. It lives as long as the run is cached."""

from perdure.spec import graph
from perdure.spec.resources import WorkflowSpec


class Plan:
    def __init__(self, definition: WorkflowSpec) -> None:
        self.definition = definition
        self.steps = {step.name: step.inheriting(definition.defaults) for step in definition.steps}
        self.needs = {name: graph.needs_of(step) for name, step in self.steps.items()}
        self.dependants = graph.dependants(self.needs)
        self.rank = {name: rank for rank, name in enumerate(graph.depth_first(self.needs))}

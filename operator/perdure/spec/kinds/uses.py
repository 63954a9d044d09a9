"""The step kind `uses`: inlines another Workflow, as a group of tasks in the same run."""

from typing import NamedTuple

from pydantic import Field

from perdure.primitives.identifiers import ObjectName
from perdure.primitives.values import Json
from perdure.spec.fields.base import JsonObject
from perdure.spec.kinds.action import Action


class Reference(NamedTuple):
    """To a Workflow in the Run's namespace, or to a ClusterWorkflow."""

    name: str
    is_of_the_cluster: bool = False

    @property
    def kind(self) -> str:
        return "ClusterWorkflow" if self.is_of_the_cluster else "Workflow"

    def __str__(self) -> str:
        return f'{self.kind} "{self.name}"'


class UsesAction(Action):
    advice = {"*": "Set it in the Workflow that it uses.", "input": 'Pass values in "uses.params".'}
    settings = frozenset({"timeout", "retry", "concurrency", "pod"})

    name: ObjectName = Field(description="The Workflow, in the Run's namespace. Never interpolated.")
    cluster: bool = Field(False, description="Whether `name` is that of a ClusterWorkflow instead.")
    params: JsonObject = Field({}, description="Values for its parameters, which may hold expressions.")

    @property
    def reference(self) -> Reference:
        return Reference(self.name, self.cluster)

    def templates(self) -> Json:
        return {"params": self.params} if self.params else None

"""The graphs of a workflow. `blocks` groups the steps, `layout` places the groups, and `drawing` gives the shapes."""

from collections.abc import Iterator

from perdure.core.model.names import UNDO, is_undo, task_name
from perdure.core.model.plan import Plan, Step
from perdure.web.graph.drawing import Graph, draw

__all__ = ["Graph", "Graphs"]


class Graphs:
    """Those of one Plan: its own, and one for the body of each loop or group."""

    def __init__(self, plan: Plan) -> None:
        self.plan = plan
        self._drawn: dict[str, Graph] = {}

    def of(self, loop: str) -> Graph:
        """With no loop, that of the workflow itself."""
        if loop not in self._drawn:
            self._drawn[loop] = draw(self._steps_in(loop))
        return self._drawn[loop]

    def of_undos(self, loop: str) -> Graph | None:
        if (key := loop + UNDO) not in self._drawn and (undos := self._undos_in(loop)):
            self._drawn[key] = draw(undos)
        return self._drawn.get(key)

    def _steps_in(self, loop: str) -> list[Step]:
        steps = (step for path, step in self.plan.steps.items() if path == task_name(loop, step.name))
        return [step for step in steps if not is_undo(step.name)]

    def _undos_in(self, loop: str) -> list[Step]:
        """Each waits for the nearest undos among the steps that follow its own."""
        nearest: dict[str, list[str]] = {}
        undos = []
        for step in sorted(self._steps_in(loop), key=lambda step: -step.rank):
            ahead = [*dict.fromkeys(name for other in step.dependants for name in nearest[other])]
            undo = self.plan.undo_of(task_name(loop, step.name))
            nearest[step.name] = [undo.name] if undo else ahead
            undos += [undo.model_copy(update={"waits_for": ahead})] if undo else []
        return undos

    def all(self) -> Iterator[tuple[str, Graph]]:
        """Each with its title."""
        loops = (path for path, step in self.plan.steps.items() if step.loop and not is_undo(path))
        for loop in ("", *loops):
            yield f"Body of {loop}" if loop else "Steps", self.of(loop)
            if undos := self.of_undos(loop):
                yield f"Undos in {loop}" if loop else "Undos", undos

"""What other steps are going to miss in an output that a person gives with `skip`. A skip cannot be taken back."""

from collections.abc import Iterator, Mapping

from perdure.core.model.names import step_path
from perdure.core.model.plan import Plan
from perdure.core.views import Gap
from perdure.expressions.templates import paths_read
from perdure.primitives import values
from perdure.primitives.values import Json, Path


def gaps(plan: Plan, skip: Mapping[str, Json]) -> list[Gap]:
    """One for each step and field, however many iterations are skipped."""
    reads = list(_reads(plan)) if skip else []
    found = {
        (step, field): Gap(task=task, field=values.format_path(field), reader=reader)
        for task, output in skip.items()
        for reader, step, field in reads
        if step == step_path(task) and not _has(output, field)
    }
    return list(found.values())


def _reads(plan: Plan) -> Iterator[tuple[str, str, Path]]:
    """Who reads which field of which step's output."""
    readers: list[tuple[str, str, Json]] = [("the workflow's output", "", plan.output)]
    for path, step in plan.steps.items():
        cases = step.switch.cases if step.switch else None
        readers.append((path, path.rpartition(".")[0], [step.condition, step.templates, cases]))
        readers += [(path, path, [step.loop.until, step.loop.output])] if step.loop else []
    for reader, scope, templates in readers:
        for read in paths_read(templates):
            if read[0] == "steps" and read[2:3] == ("output",) and read[3:]:
                yield reader, plan.find(scope, str(read[1])), read[3:]


def _has(value: Json, field: Path) -> bool:
    try:
        for key in field:
            value = value[key]
    except (LookupError, TypeError):
        return False
    return True

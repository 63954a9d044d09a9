"""What can be wrong with a workflow whose fields have the right shape: its names, its graph and its expressions."""

from collections.abc import Iterator, Mapping
from typing import Final

from perdure.spec import expressions, graph, values
from perdure.spec.expressions import OPEN, Expression, ExpressionError
from perdure.spec.problems import Problem, suggest
from perdure.spec.resources import WorkflowSpec
from perdure.spec.sandbox import Sandbox
from perdure.spec.step_checks import check_settings, check_step
from perdure.spec.values import BadValueError, Json, Path

_STEP_FIELDS: Final = ("output", "status", "error")
_RUN_FIELDS: Final = ("name", "namespace", "startedAt")


async def check_workflow(spec: WorkflowSpec, sandbox: Sandbox) -> list[Problem]:
    problems = [*_check_params(spec), *(problem.under("defaults") for problem in check_settings(spec.defaults))]
    for index, step in enumerate(spec.steps):
        problems += (problem.under("steps", index) for problem in check_step(step))
    problems += _check_graph(spec)
    names = {"params": dict.fromkeys(spec.params), "steps": dict.fromkeys(step.name for step in spec.steps)}
    for path, text in _templates(spec):
        problems += [Problem(path, message) for message in await _check_template(text, names, sandbox)]
    problems += _check_conditions(spec)
    return problems


def _check_params(spec: WorkflowSpec) -> Iterator[Problem]:
    for name, param in spec.params.items():
        try:
            if param.default is not None:
                param.accept(param.default)
        except BadValueError as error:
            yield Problem(("params", name, "default"), f'the default of "{name}" {error}.')


def _check_conditions(spec: WorkflowSpec) -> Iterator[Problem]:
    for index, step in enumerate(spec.steps):
        if isinstance(step.if_, str) and not (step.if_.startswith(OPEN) and step.if_.endswith("}}")):
            fixed = step.if_.replace(OPEN, "").replace("}}", "").strip()
            yield Problem(("steps", index, "if"), f'"if" must be one whole expression. Write: {OPEN} {fixed} }}}}')


def _check_graph(spec: WorkflowSpec) -> Iterator[Problem]:
    positions: dict[str, int] = {}
    for index, step in enumerate(spec.steps):
        if positions.setdefault(step.name, index) != index:
            yield Problem(("steps", index, "name"), f'there is already a step "{step.name}". Rename one of them.')
    needs: dict[str, list[str]] = {}
    for index, step in enumerate(spec.steps):
        for position, name in enumerate(step.needs):
            if name not in positions:
                fix = suggest(name, (other for other in positions if other != step.name))
                message = f'step "{step.name}" needs "{name}", which does not exist.{fix}'
                yield Problem(("steps", index, "needs", position), message)
        try:
            needed = graph.needs_of(step.inheriting(spec.defaults))
        except ExpressionError:  # Reported with the expression.
            needed = tuple(step.needs)
        needs.setdefault(step.name, [name for name in dict.fromkeys(needed) if name in positions])
    for cycle in graph.cycles(needs):
        message = f"steps wait for each other in a cycle: {' needs '.join(cycle)}. Remove one of these links."
        yield Problem(("steps", positions[cycle[0]]), message)


def _templates(spec: WorkflowSpec) -> Iterator[tuple[Path, str]]:
    """Every piece of text in which expressions are evaluated."""
    fields: dict[str, Json] = {
        "defaults": {"image": spec.defaults.image, "env": spec.defaults.env},
        "steps": [{"if": step.if_, **step.templates()} for step in spec.steps],
        "output": spec.output,
    }
    return values.strings(fields)


async def _check_template(text: str, names: Mapping[str, Mapping[str, None]], sandbox: Sandbox) -> list[str]:
    try:
        found = expressions.find(text)
    except ExpressionError as error:
        return [f"{error}."]
    messages = []
    for expression in found:
        complaints = [message for path in expression.reads if (message := _check_read(expression, path, names))]
        try:
            if not complaints and not expression.is_path:
                await sandbox.compile(expression)
        except ExpressionError as error:
            complaints.append(f"{error}.")
        messages += [f"{expression}: {complaint}" for complaint in dict.fromkeys(complaints)]
    return messages


def _check_read(expression: Expression, path: Path, names: Mapping[str, Mapping[str, None]]) -> str | None:
    variable, *rest = map(str, path)
    if not rest:
        # Dependencies come from what is spelt out, so a step cannot be chosen at run time.
        return 'name the step, as in steps.NAME.output or steps["NAME"].output.' if variable == "steps" else None
    name = rest[0]
    if variable == "run":
        return None if name in _RUN_FIELDS else f'run has no field "{name}".{suggest(name, _RUN_FIELDS)}'
    if f"{variable}.{name}-" in expression.source:
        for known in names[variable]:
            if "-" in known and f"{variable}.{known}" in expression.source:
                return f'a hyphen means "minus" here. Write {variable}["{known}"].'
    if name not in names[variable]:
        noun = "step" if variable == "steps" else "parameter"
        return f'there is no {noun} "{name}".{suggest(name, names[variable])}'
    if variable == "steps" and rest[1:] and rest[1] not in _STEP_FIELDS:
        return f'a step has no field "{rest[1]}".{suggest(rest[1], _STEP_FIELDS)}'
    return None

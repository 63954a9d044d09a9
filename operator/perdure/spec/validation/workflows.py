"""What can be wrong with a workflow as a whole: its names, its graph, its expressions and what it refers to."""

import itertools
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import replace

from perdure.core.model import params
from perdure.core.model.plan import Need
from perdure.expressions import threads
from perdure.expressions.templates import ExpressionError
from perdure.primitives import limits, values
from perdure.primitives.conversions import read_key
from perdure.primitives.problems import Problem, suggest
from perdure.primitives.values import Json, Path
from perdure.spec import dependencies
from perdure.spec.kinds.action import check_literal
from perdure.spec.kinds.step import Step
from perdure.spec.resources.workflow import WorkflowSpec
from perdure.spec.validation import sagas
from perdure.spec.validation.cache import check_cache
from perdure.spec.validation.expressions import Scope, check_template
from perdure.spec.validation.params import check_params
from perdure.spec.validation.pools import check_pooling
from perdure.spec.validation.steps import check_quantity, check_settings, check_step
from perdure.spec.validation.triggers import check_triggers


async def check_workflow(spec: WorkflowSpec) -> list[Problem]:
    size = len(spec.model_dump_json(exclude_unset=True, warnings=False))
    return await threads.run_on_manifest(size, lambda: _check_workflow(spec))


def _check_workflow(spec: WorkflowSpec) -> list[Problem]:
    problems = [
        *check_params(spec.parameters),
        *(problem.under("defaults") for problem in check_settings(spec.defaults)),
    ]
    outermost = Scope.of(spec)
    defaults: dict[str, Json] = {
        "image": spec.defaults.image,
        "env": spec.defaults.env,
        "pod": spec.defaults.pod.templates(),
    }
    defaults |= {"timeout": spec.defaults.timeout, "retry": spec.defaults.retry.bounds()}
    templates: list[tuple[Path, Json, Scope]] = [((), {"defaults": defaults, "output": spec.output}, outermost)]
    templates.append((("defaults", "retry", "if"), spec.defaults.retry.if_, outermost.after_a_failure()))
    templates.append(((), spec.bounds(), replace(outermost, only=("params",))))
    problems += (*check_triggers(spec), *_check_sharing(spec), *_check_size(spec))
    if spec.concurrency:
        templates.append((("concurrency", "key"), spec.concurrency.key, replace(outermost, only=("params", "run"))))
    for index, trigger in (each for each in enumerate(spec.triggers) if each[1].webhook):
        fields = {"if": trigger.if_, **trigger.templates()}
        templates.append((("triggers", index), fields, replace(outermost, only=("request",))))
    lists = [
        *_lists(("steps",), spec.steps, outermost, taken={}),
        *_lists(("finally",), spec.finally_, outermost.in_finally(spec.finally_), taken=outermost.steps),
    ]
    for where, steps, scope, taken in lists:
        problems += (problem.under(*where) for problem in _check_list(spec, steps, scope, taken))
        for index, step in enumerate(steps):
            templates += _templates_of((*where, index), step, scope)
            if undo := step.undo_step:
                templates += _templates_of((*where, index, "undo"), undo, scope.in_an_undo())
            if step.loop:
                templates.append(((*where, index, "loop"), step.loop.closing_templates(), scope.inside(step)))
    in_expressions = (
        Problem(path, message)
        for where, template, scope in templates
        for path, text in values.strings(template, where)
        for message in check_template(text, scope)
    )
    # Each suggestion compares a name with every step's.
    return [*problems, *itertools.islice(in_expressions, limits.EXPRESSION_PROBLEMS)]


def _templates_of(where: Path, step: Step, scope: Scope) -> Iterator[tuple[Path, Json, Scope]]:
    yield from ((where, each, scope) for each in (step.conditions(), step.templates(), step.bounds()))
    yield (*where, "retry", "if"), step.retry.if_, scope.after_a_failure(is_of_a_group=bool(step.uses))


def _lists(
    where: Path, steps: Sequence[Step], scope: Scope, taken: dict[str, Step]
) -> Iterator[tuple[Path, Sequence[Step], Scope, dict[str, Step]]]:
    """This list of steps and every body within it, each with what it sees and the names that it may not use again."""
    yield where, steps, scope, taken
    for index, step in enumerate(steps):
        if step.loop:
            yield from _lists((*where, index, "loop", "steps"), step.loop.steps, scope.inside(step), scope.steps)


def _check_sharing(spec: WorkflowSpec) -> Iterator[Problem]:
    if spec.concurrency:
        yield from (each.under("concurrency") for each in check_literal("key", spec.concurrency.key, read_key))
    if spec.workspace:
        yield from check_quantity(("workspace", "size"), spec.workspace.size)
    elif any(step.reads_the_workspace for step in spec.every_step()):
        yield Problem(
            ("steps",), "a step reads PERDURE_WORKSPACE, which is not set. Add workspace: {}.", is_warning=True
        )


def _check_size(spec: WorkflowSpec) -> Iterator[Problem]:
    """Each step of a Plan has its own copy of the defaults, and each run stores its Plan."""
    size = len(spec.defaults.model_dump_json(exclude_unset=True, warnings=False))
    if size * (steps := sum(1 for _ in spec.every_step())) > limits.DEFAULTS_BYTES:
        most = limits.DEFAULTS_BYTES // limits.MIB
        why = f"{size:,} bytes for each of {steps:,} steps is past the limit of {most} MiB in all"
        yield Problem(("defaults",), f"{why}. Move what is large to a ConfigMap, or to the steps that need it.")


def _check_list(spec: WorkflowSpec, steps: Sequence[Step], scope: Scope, taken: dict[str, Step]) -> Iterator[Problem]:
    positions: dict[str, int] = {}
    for index, step in enumerate(steps):
        found = (*check_step(step), *check_pooling(step, spec.defaults), *_check_needs(step, scope))
        found += (*check_cache(step.with_defaults(spec.defaults), spec),)
        found += (*sagas.check_undo(step, scope, spec), *sagas.check_approval(step, scope, spec))
        if undo := step.undo_step:
            found += (*(each.under("undo") for each in (*check_step(undo), *check_pooling(undo, spec.defaults))),)
        yield from (problem.under(index) for problem in found)
        if positions.setdefault(step.name, index) != index or step.name in taken:
            yield Problem((index, "name"), f'there is already a step "{step.name}". Rename one of them.')
        if step.loop and len(scope.loops) == limits.LOOP_DEPTH:
            yield Problem((index, "loop"), f"loops are nested deeper than the limit of {limits.LOOP_DEPTH}.")
    waits: dict[str, list[str]] = {}
    for step in steps:
        try:
            mentioned = list(dependencies.mentions(step, spec.defaults))
        except ExpressionError:  # Reported with the expression.
            mentioned = step.needs
        waits.setdefault(step.name, [name for name in dict.fromkeys(mentioned) if name in positions])
    for cycle in dependencies.cycles(waits):
        message = f"steps wait for each other in a cycle: {' needs '.join(cycle)}. Remove one of these links."
        yield Problem((positions[cycle[0]],), message)


def _check_needs(step: Step, scope: Scope) -> Iterator[Problem]:
    cases: dict[str, str] = {}
    for position, need in enumerate(map(dependencies.parse_need, step.needs)):
        if complaint := _check_need(step, need, scope):
            yield Problem(("needs", position), f'step "{step.name}" needs "{step.needs[position]}", {complaint}')
        elif need.case and step.join in ("noneFailed", "always"):
            runs = f'step "{step.name}" runs whichever case is taken'
            message = f'with join: {step.join}, {runs}. Write only "{need.step}".'
            yield Problem(("needs", position), message)
        elif need.case and cases.setdefault(need.step, need.case) != need.case and step.join == "all":
            message = f'step "{step.name}" needs two cases of "{need.step}", and only one is taken. Add join: any.'
            yield Problem(("needs", position), message)


def _check_need(step: Step, need: Need, scope: Scope) -> str | None:
    if need.step not in scope.steps:
        others = (name for name in scope.steps if name != step.name)
        return f"which {scope.out_of_scope.get(need.step) or f'does not exist.{suggest(need.step, others)}'}"
    if need.step in scope.finished:
        return 'but "finally" runs whatever became of that. Remove it, or test its status with "if".'
    if need.case is None:
        return None
    if (switch := scope.steps[need.step].switch) is None:
        return f'but "{need.step}" is not a switch. Write only its name.'
    return None if need.case in switch.names else f"but there is no such case.{suggest(need.case, switch.names)}"


def check_references(
    spec: WorkflowSpec, workflows: Mapping[str, WorkflowSpec], pools: Collection[str]
) -> Iterator[Problem]:
    for step in spec.every_step():
        yield from _check_spelling(step, "WorkerPool", [step.pool] if step.pool else [], pools)
        yield from _check_spelling(step, "Workflow", step.callees, workflows)
        yield from sagas.check_child(step, spec, workflows)
        for name in (name for name in step.callees if name in workflows):
            runs = f'step "{step.name}" runs Workflow "{name}"'
            for problem in params.misfits(workflows[name].parameters, step.workflow.params) if step.workflow else ():
                yield Problem((), f"{runs}: {problem.message}")
            if step.pool in workflows[name].pools():
                why = f'which uses pool "{step.pool}" too. Once agents fill that, they wait for ever. Use another pool.'
                yield Problem((), f"{runs}, {why}", is_warning=True)


def _check_spelling(step: Step, kind: str, names: list[str], known: Collection[str]) -> Iterator[Problem]:
    for name in names:
        if name not in known and (hint := suggest(name, known)):
            yield Problem(
                (), f'step "{step.name}" names {kind} "{name}", which is not in the files.{hint}', is_warning=True
            )

"""What can be wrong with a Scenario whose fields have the right shape. Above all, a fault that could never fire."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Final

from perdure.core.model.chaos import AT_AN_EFFECT, LASTING
from perdure.primitives.problems import Problem, suggest
from perdure.spec.kinds.step import Step
from perdure.spec.resources.pool import WorkerPoolSpec
from perdure.spec.resources.scenario import Fault, ScenarioSpec
from perdure.spec.resources.trial import Mock
from perdure.spec.resources.workflow import WorkflowSpec
from perdure.spec.validation.trials import check_trial, is_replaced, why_no_task

_FIELD_OWNERS: Final[Mapping[str, Sequence[str]]] = {
    "duration": sorted(LASTING),
    "delay": ["latency"],
    "status": ["http-error"],
}


def check_scenario(spec: ScenarioSpec) -> Iterator[Problem]:
    yield from check_trial("Scenario", spec, spec.expect)
    if not (
        spec.expect.undone or spec.faults or spec.cancel_after is not None or any(mock.error for mock in spec.mocks)
    ):
        yield Problem(("faults",), 'a Scenario must break something. Give it "faults", or a mock with an "error".')
    if spec.library and spec.workflow:
        yield Problem(("library",), '"library" is only for a definition in place. Write that under "workflowSpec".')
    for index, fault in enumerate(spec.faults):
        yield from (problem.under("faults", index) for problem in _check_fault(fault))
    expect = spec.expect
    if expect.max_retries is not None and (expect.min_retries or 0) > expect.max_retries:
        yield Problem(("expect", "minRetries"), '"minRetries" is above "maxRetries", so no run could pass.')


def check_aim(spec: ScenarioSpec, definition: WorkflowSpec, pools: Mapping[str, WorkerPoolSpec]) -> Iterator[Problem]:
    for index, fault in enumerate(spec.faults):
        if problem := _check_aim(fault, definition, pools, spec.mocks):
            yield problem.under("faults", index)


def _check_fault(fault: Fault) -> Iterator[Problem]:
    if fault.step and fault.task:
        yield Problem(("task",), 'a task already names its step. Remove "step" or "task".')
    for field, owners in _FIELD_OWNERS.items():
        if field in fault.model_fields_set and fault.type not in owners:
            yield Problem((field,), f'"{field}" has no meaning for {fault.type}. It is for {", ".join(owners)}.')
    if fault.nth and fault.at not in (*AT_AN_EFFECT, "after-checkpoint"):
        yield Problem(("nth",), '"nth" is for a fault at an effect or a checkpoint.')
    if fault.type == "http-error" and fault.at != "after-start":
        yield Problem(("at",), 'http-error fires when the request is made. Remove "at".')
    if fault.type == "duplicate-delivery" and fault.at == "after-report":
        yield Problem(("at",), "after the report there is nothing left to deliver twice. Choose an earlier point.")
    if fault.at == "before-claim" and not fault.compile().covers(1):
        yield Problem(("attempt",), "a before-claim fault hits only the first launch, so this one can never fire.")


def _check_aim(
    fault: Fault, definition: WorkflowSpec, pools: Mapping[str, WorkerPoolSpec], mocks: Sequence[Mock]
) -> Problem | None:
    every, compiled = dict(definition.steps_by_path()), fault.compile()
    if fault.task is not None and (complaint := why_no_task(fault.task, every)):
        return Problem(("task",), f'there can be no task "{fault.task}": {complaint}')
    if not (named := {path: step for path, step in every.items() if compiled.names(path)}):
        names = [step.name for step in every.values() if step.worker_action]
        return Problem(("step",), f'the workflow has no step "{fault.step}".{suggest(fault.step or "", names)}')
    subject = f'step "{next(iter(named.values())).name}"' if fault.step or fault.task else "every step"
    if not (named := {path: step for path, step in named.items() if step.worker_action}):
        why = "runs in the engine, and has no worker to break"
    elif not (named := {path: step for path, step in named.items() if not is_replaced(path, mocks)}):
        why = "is mocked, and has no worker to break"
    elif not (steps := [step for path, step in named.items() if compiled.aims_at(path, step.kind)]):
        why = "is of another kind than http"
    elif fault.at in AT_AN_EFFECT and not any(
        step.worker_action and step.worker_action.records_effects for step in steps
    ):
        why = "is of a kind that records no effect. Use before-report"
    elif fault.at == "after-checkpoint" and not any(step.python for step in steps):
        why = "is of another kind than python, and so has no checkpoint"
    elif fault.at != "before-claim":
        return _check_consent(fault, steps, pools)
    elif all(step.pool for step in steps):
        why = "runs in a pool, whose workers belong to no task before they claim one. Use after-lease"
    else:
        return None
    return Problem((), f"this {fault.type} can never fire: {subject} {why}.")


def _check_consent(fault: Fault, steps: Sequence[Step], pools: Mapping[str, WorkerPoolSpec]) -> Problem | None:
    for step in steps:
        if (pool := pools.get(step.pool or "")) and not pool.allow_chaos:
            aim = f'this {fault.type} can hit step "{step.name}" in WorkerPool "{step.pool}", which other runs share'
            return Problem((), f"{aim}. Set allowChaos: true on the pool, or aim at another step.")
    return None

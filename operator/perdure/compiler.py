"""Turns a valid manifest into the Plan that the engine executes."""

import functools
import hashlib
import json
from collections.abc import Iterator, Sequence

from perdure.core.model import plan
from perdure.core.model.chaos import Chaos
from perdure.core.model.names import UNDO, task_name
from perdure.core.model.plan import CompiledWorkflow, Plan, StagePlan
from perdure.core.model.records import Approvers
from perdure.core.model.statuses import Stage
from perdure.expressions import urls
from perdure.primitives import values
from perdure.primitives.values import Json
from perdure.spec import dependencies
from perdure.spec.kinds.action import WorkerAction
from perdure.spec.kinds.step import LoopAction, Step
from perdure.spec.kinds.switch import SwitchAction
from perdure.spec.resources.scenario import ScenarioSpec
from perdure.spec.resources.workflow import WorkflowSpec
from perdure.spec.validation.cache import check_cache


def compile_workflow(spec: WorkflowSpec, *, is_under_chaos: bool = False) -> CompiledWorkflow:
    """A Scenario is there to see each step run and to break it at every point, so under chaos no call is saved."""
    return _compile(values.dumps(spec.written()), is_under_chaos)


def compile_chaos(scenario: str, spec: ScenarioSpec) -> Chaos:
    return Chaos.model_validate({"scenario": scenario, **spec.model_dump(include={"seed", "faults", "expect"})})


@functools.lru_cache(maxsize=32)
def _compile(written: str, is_under_chaos: bool) -> CompiledWorkflow:
    definition = json.loads(written)
    return CompiledWorkflow(_Compiler(WorkflowSpec.model_validate(definition), is_under_chaos).compile(), definition)


class _Compiler:
    def __init__(self, spec: WorkflowSpec, is_under_chaos: bool) -> None:
        self._spec = spec
        self._is_under_chaos = is_under_chaos

    def compile(self) -> Plan:
        spec = self._spec
        steps = dict([*self._steps("", spec.steps, Stage.STEPS), *self._steps("", spec.finally_, Stage.FINALLY)])
        timeouts = {Stage.STEPS: spec.timeout, Stage.UNDO: spec.undo_timeout, Stage.FINALLY: spec.finally_timeout}
        outermost = [step for path, step in steps.items() if path == step.name]
        return Plan(
            params=spec.parameters,
            stages={
                stage: StagePlan(steps=names, timeout=timeout)
                for stage, timeout in timeouts.items()
                if (names := [step.name for step in outermost if step.stage is stage])
            },
            steps=steps,
            **spec.model_dump(
                include={"description", "output", "parallelism", "concurrency", "workspace", "retention"}
            ),
        )

    def _steps(self, loop: str, steps: Sequence[Step], stage: Stage) -> Iterator[tuple[str, plan.Step]]:
        """These steps and those in their bodies, each with its path."""
        defaults = self._spec.defaults
        waits_for = dependencies.waits_for(steps, defaults)
        dependants = dependencies.dependants(waits_for)
        ranks = {name: rank for rank, name in enumerate(dependencies.depth_first(waits_for))}
        # A later stage runs whatever became of these.
        earlier = set() if stage is Stage.STEPS else {step.name for step in self._spec.steps}
        for written in steps:
            step, name = written.with_defaults(defaults), written.name
            links = {
                "needs": [need for need in dependencies.needs_of(step) if need.step not in earlier],
                "waits_for": waits_for[name],
                "dependants": dependants[name],
                "mentions": sorted(set(dependencies.mentions(written, defaults))),
            }
            yield (path := task_name(loop, name)), self._step(step, stage, ranks[name]).model_copy(update=links)
            if written.has_undos:
                yield path + UNDO, self._undo(written, rank=2 * len(steps) - ranks[name])
            yield from self._steps(path, step.loop.steps, stage) if step.loop else ()

    def _undo(self, step: Step, rank: int) -> plan.Step:
        if step.undo and (undo := step.undo_step):
            undo = undo.with_defaults(self._spec.defaults)
            # The undo of a tolerated iteration has no deadline, and no cancel stops it.
            bounded = undo.model_copy(update={"timeout": undo.timeout or self._spec.undo_timeout})
            return self._step(bounded, Stage.UNDO, rank).model_copy(update={"even_if_failed": step.undo.even_if_failed})
        assert step.loop
        body = [inner.name + UNDO for inner in step.loop.steps if inner.has_undos]
        loop = plan.Loop(steps=body, parallelism=step.loop.parallelism, max_failures=0, until=None, output=None)
        bare = self._step(Step(name=step.name, loop=step.loop), Stage.UNDO, rank)
        return bare.model_copy(update={"name": step.name + UNDO, "templates": {}, "loop": loop})

    def _step(self, step: Step, stage: Stage, rank: int) -> plan.Step:
        """With no links to others."""
        action, approvers = step.worker_action, step.wait and step.wait.approvers
        return plan.Step(
            name=step.name,
            kind=step.kind,
            stage=stage,
            rank=rank,
            needs=[],
            join=step.join,
            condition=step.if_,
            continue_on_failure=step.continue_on_failure,
            waits_for=[],
            dependants=[],
            mentions=[],
            templates=_templates(step),
            callees=step.callees,
            worker=self._worker(step, action) if action else None,
            switch=_switch(step.switch) if step.switch else None,
            loop=_loop(step.loop) if step.loop else None,
            approvers=Approvers.model_validate(approvers.model_dump()) if approvers else None,
            even_if_failed=False,
        )

    def _worker(self, step: Step, action: WorkerAction) -> plan.Worker:
        side_effects = bool(step.side_effects)
        return plan.Worker(
            action=action.compile(),
            conversions=dict(action.conversions),
            runs_user_code=action.runs_user_code,
            side_effects=side_effects,
            reattaches=action.reattaches,
            may_compensate=action.may_compensate(side_effects),
            # Were the claim's reply lost with its worker, a side effect would be in doubt although it never began.
            starts_with_claim=not (side_effects or self._is_under_chaos),
            timeout=step.timeout,
            grace_period=step.grace_period,
            retry=plan.Retry.model_validate(step.retry.model_dump()),
            pool=step.pool,
            pod=step.pod.written() | {"startTimeout": step.pod.start_timeout},
            waiting_timeout=step.pod.start_timeout if "start_timeout" in step.pod.model_fields_set else None,
            references={name: reference.written() for name, reference in step.references.items()},
            concurrency_limit=step.concurrency.limit if step.concurrency else None,
            rate_limit=step.rate_limit and plan.RateLimit(limit=step.rate_limit.limit, per=step.rate_limit.per),
            cache=self._cache(step),
        )

    def _cache(self, step: Step) -> plan.Cache | None:
        # Format 1 accepted steps whose cache could give a wrong result. Those always run.
        if step.cache is None or self._is_under_chaos or any(check_cache(step, self._spec)):
            return None
        fields = {"input", "env", "image", "pod", "pool"}
        # Keys are not sorted, since a script can see their order.
        described = step.kind + step.model_dump_json(
            include=fields, exclude={"pod": {"start_timeout"}}, exclude_unset=True
        )
        return plan.Cache(ttl=step.cache.ttl, fingerprint=hashlib.sha256(described.encode()).hexdigest())


def _templates(step: Step) -> dict[str, Json]:
    templates, action = step.templates(), step.worker_action
    for field, conversion in action.conversions.items() if action else ():
        if conversion == "url":
            templates[step.kind][field] = urls.split(templates[step.kind][field])
    return templates


def _switch(switch: SwitchAction) -> plan.Switch:
    return plan.Switch(cases={case.name: case.if_ for case in switch.cases}, default=switch.default)


def _loop(loop: LoopAction) -> plan.Loop:
    fields = loop.model_dump(include={"parallelism", "max_failures", "until", "output"})
    return plan.Loop(steps=[step.name for step in loop.steps], **fields)

"""Turns a valid manifest into the Plan that the engine executes."""

import hashlib
import threading
from collections.abc import Iterator, Sequence
from datetime import datetime
from typing import TypeVar

from cachetools import LRUCache, cached

from perdure.core.model import plan
from perdure.core.model.chaos import Chaos
from perdure.core.model.harness import Harness
from perdure.core.model.names import UNDO, task_name
from perdure.core.model.plan import CompiledWorkflow, Plan, StagePlan
from perdure.core.model.records import Approvers
from perdure.core.model.statuses import Stage
from perdure.expressions import urls
from perdure.expressions.templates import holds_an_expression
from perdure.primitives import identifiers, values
from perdure.primitives.values import Json
from perdure.spec import dependencies
from perdure.spec.kinds.action import WorkerAction
from perdure.spec.kinds.step import Step
from perdure.spec.kinds.switch import SwitchAction
from perdure.spec.kinds.uses import Reference
from perdure.spec.resources.scenario import ScenarioSpec
from perdure.spec.resources.test import TestSpec
from perdure.spec.resources.workflow import WorkflowSpec
from perdure.spec.validation.cache import check_cache

_Number = TypeVar("_Number", int, float)


def _key(spec: WorkflowSpec, *, is_under_chaos: bool = False) -> tuple[object, ...]:
    return is_under_chaos, values.dumps(spec.written()), *map(_key, spec.used.values())


@cached(LRUCache(32), _key, threading.Lock())
def compile_workflow(spec: WorkflowSpec, *, is_under_chaos: bool = False) -> CompiledWorkflow:
    """`spec` is linked to what it uses.

    A Scenario is there to see each step run and to break it at every point, so under chaos no call is saved.
    """
    return CompiledWorkflow(_Compiler(spec, spec, is_under_chaos).compile(), spec.written())


def compile_chaos(scenario: str, spec: ScenarioSpec) -> Chaos:
    return Chaos.model_validate({"scenario": scenario, **spec.model_dump(include=set(Chaos.model_fields))})


def compile_harness(spec: ScenarioSpec | TestSpec, now: datetime, *, is_local: bool) -> Harness:
    """In a cluster, the signals come through the Run."""
    skips_time = isinstance(spec, TestSpec) or spec.skip_time
    return Harness(
        mocks=[mock.compile() for mock in spec.mocks],
        real=spec.real if isinstance(spec, TestSpec) else None,
        signals=spec.signals if is_local else {},
        may_approve=is_local,
        skips_time=skips_time,
        cancel_after=spec.cancel_after,
        clock_offset=((spec.scheduled_time or now) - now).total_seconds() if skips_time else 0,
    )


class _Compiler:
    def __init__(self, spec: WorkflowSpec, outermost: WorkflowSpec, is_under_chaos: bool) -> None:
        """For the steps of `spec`, which is the run's own workflow or one that is inlined in that."""
        self._spec = spec
        self._outermost = outermost
        self._is_under_chaos = is_under_chaos

    def compile(self) -> Plan:
        spec = self._spec
        steps = dict([*self.steps("", spec.steps, Stage.STEPS), *self.steps("", spec.finally_, Stage.FINALLY)])
        timeouts = {
            Stage.STEPS: _literal(spec.timeout),
            Stage.UNDO: spec.undo_timeout,
            Stage.FINALLY: spec.finally_timeout,
        }
        outermost = [step for path, step in steps.items() if path == step.name]
        return Plan(
            params=spec.parameters,
            stages={
                stage: StagePlan(steps=names, timeout=timeout)
                for stage, timeout in timeouts.items()
                if (names := [step.name for step in outermost if step.stage is stage])
            },
            steps=steps,
            parallelism=_literal(spec.parallelism),
            bounds=spec.bounds(),
            **spec.model_dump(
                include={"description", "output", "concurrency", "workspace", "retention", "run_objects"}
            ),
        )

    def steps(self, loop: str, steps: Sequence[Step], stage: Stage) -> Iterator[tuple[str, plan.Step]]:
        """These steps and those in their bodies, each with its path."""
        defaults = self._spec.defaults
        waits_for = dependencies.waits_for(steps, defaults)
        dependants = dependencies.dependants(waits_for)
        ranks = {name: rank for rank, name in enumerate(dependencies.depth_first(waits_for))}
        # A later stage runs whatever became of these.
        is_later = stage is not Stage.STEPS and self._spec is self._outermost
        earlier = {step.name for step in self._spec.steps} if is_later else set()
        for written in steps:
            step, name = written.with_defaults(defaults), written.name
            links = {
                "needs": [need for need in dependencies.needs_of(step) if need.step not in earlier],
                # No failure stops the outermost steps of `finally`, and a `fail` is there to stop the others.
                "fails_fast": self._spec.fail_fast or (is_later and not loop) or step.kind == "fail",
                "waits_for": waits_for[name],
                "dependants": dependants[name],
                "mentions": sorted(set(dependencies.mentions(written, defaults))),
            }
            yield (path := task_name(loop, name)), self._step(step, stage, ranks[name]).model_copy(update=links)
            if self._spec.has_undos_in(written):
                yield path + UNDO, self._undo(written, rank=2 * len(steps) - ranks[name])
            home, body = self._spec.body_of(step)
            yield from _Compiler(home, self._outermost, self._is_under_chaos).steps(path, body, stage) if body else ()

    def _undo(self, step: Step, rank: int) -> plan.Step:
        if step.undo and (undo := step.undo_step):
            undo = undo.with_defaults(self._spec.defaults)
            # The undo of a tolerated iteration has no deadline, and no cancel stops it.
            bounded = undo.model_copy(update={"timeout": undo.timeout or self._spec.undo_timeout})
            return self._step(bounded, Stage.UNDO, rank).model_copy(update={"even_if_failed": step.undo.even_if_failed})
        home, body = self._spec.body_of(step)
        bare = self._step(
            Step(name=step.name).model_copy(update={step.kind: step.actions[step.kind]}), Stage.UNDO, rank
        )
        forward = self._loop(step)
        assert forward
        # The undos have a deadline of their own, and take no slot.
        unbound: dict[str, Json] = dict.fromkeys(("timeout", "concurrency_limit", "run_concurrency")) | {"bounds": {}}
        # What an expression allowed the steps is not known here, and one at a time is within any limit.
        at_most = {"parallelism": 1} if "parallelism" in step.bounds() | home.bounds() and step.uses else {}
        loop = plan.Loop(
            steps=[inner.name + UNDO for inner in body if home.has_undos_in(inner)],
            parallelism=forward.parallelism,
            max_failures=0,
            until=None,
            output=None,
            group=forward.group and forward.group.model_copy(update=unbound | at_most),
        )
        return bare.model_copy(update={"name": step.name + UNDO, "templates": {}, "bounds": {}, "loop": loop})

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
            fails_fast=True,
            waits_for=[],
            dependants=[],
            mentions=[],
            templates=_templates(step),
            bounds=step.bounds(),
            callees=step.callees,
            worker=self._worker(step, action) if action else None,
            switch=_switch(step.switch) if step.switch else None,
            loop=self._loop(step),
            approvers=Approvers.model_validate(approvers.model_dump()) if approvers else None,
            even_if_failed=False,
        )

    def _loop(self, step: Step) -> plan.Loop | None:
        if step.loop:
            fields = step.loop.model_dump(include={"max_failures", "until", "output"})
            fields["parallelism"] = _literal(step.loop.parallelism) or 1
            fields["is_patient"] = not step.loop.fail_fast
            return plan.Loop(steps=[inner.name for inner in step.loop.steps], group=None, **fields)
        if step.uses is None:
            return None
        used = self._spec.used[step.uses.reference]
        body, group = [inner.name for inner in used.steps], _group(step, step.uses.reference, used)
        return plan.Loop(steps=body, parallelism=1, max_failures=0, until=None, output=used.output, group=group)

    def _worker(self, step: Step, action: WorkerAction) -> plan.Worker:
        side_effects = bool(step.side_effects)
        return plan.Worker(
            action=action.compile(),
            conversions=action.conversions(),
            runs_user_code=action.runs_user_code,
            side_effects=side_effects,
            overwrites=action.overwrites,
            reattaches=action.reattaches,
            may_compensate=action.may_compensate(side_effects),
            # Were the claim's reply lost with its worker, a side effect would be in doubt although it never began.
            starts_with_claim=not (side_effects or self._is_under_chaos),
            timeout=_literal(step.timeout),
            grace_period=step.grace_period,
            retry=step.retry.compile(),
            pool=step.pool,
            pod=step.pod.written() | {"startTimeout": step.pod.start_timeout},
            starts_ahead=self._starts_ahead(step, action),
            waiting_timeout=step.pod.start_timeout if "start_timeout" in step.pod.model_fields_set else None,
            references={name: reference.written() for name, reference in step.references.items()},
            concurrency_limit=step.concurrency.limit if step.concurrency else None,
            rate_limit=step.rate_limit and plan.RateLimit(limit=step.rate_limit.limit, per=step.rate_limit.per),
            cache=self._cache(step),
        )

    def _starts_ahead(self, step: Step, action: WorkerAction) -> bool:
        is_unknown = holds_an_expression(step.image) or step.pod.templates() or step.load
        if is_unknown or step.pool or step.concurrency or step.rate_limit:
            return False
        if step.pod.start_ahead is not None:
            return step.pod.start_ahead
        # An earlier step may push that tag, write that Secret, or need that volume on another node.
        has_a_tag = step.image and not identifiers.is_pinned(step.image)
        has_a_workspace = self._outermost.workspace and action.runs_user_code
        reads_an_object = any(each.secret_key_ref or each.config_map_key_ref for each in step.references.values())
        return step.pod.is_self_contained and not (has_a_tag or has_a_workspace or reads_an_object)

    def _cache(self, step: Step) -> plan.Cache | None:
        # A step whose cache could give a wrong result always runs. It is from format 1, or is inlined in a workspace.
        if step.cache is None or self._is_under_chaos or any(check_cache(step, self._outermost)):
            return None
        fields = {"input", "env", "image", "pod", "pool", "load", "save"}
        # Keys are not sorted, since a script can see their order.
        described = step.kind + step.model_dump_json(
            include=fields, exclude={"pod": {"start_timeout", "start_ahead"}}, exclude_unset=True
        )
        return plan.Cache(ttl=step.cache.ttl, fingerprint=hashlib.sha256(described.encode()).hexdigest())


def _literal(bound: _Number | str | None) -> _Number | None:
    return None if isinstance(bound, str) else bound


def _templates(step: Step) -> dict[str, Json]:
    templates, action = step.templates(), step.worker_action
    for field, conversion in action.conversions().items() if action else ():
        if conversion == "url":
            templates[step.kind][field] = urls.split(templates[step.kind][field])
    return templates


def _switch(switch: SwitchAction) -> plan.Switch:
    return plan.Switch(cases={case.name: case.if_ for case in switch.cases}, default=switch.default)


def _group(step: Step, reference: Reference, used: WorkflowSpec) -> plan.Group:
    """Where both the step and the inlined Workflow set a bound, the tighter one holds."""
    return plan.Group(
        workflow=f"{reference.kind}/{reference.name}" if reference.is_of_the_cluster else reference.name,
        params=used.parameters,
        timeout=min(filter(None, map(_literal, (step.timeout, used.timeout))), default=None),
        retry=step.retry.compile() if "retry" in step.model_fields_set else None,
        parallelism=min(filter(None, map(_literal, (step.parallelism, used.parallelism))), default=None),
        bounds=used.bounds(),
        concurrency_limit=step.concurrency.limit if step.concurrency else None,
        run_concurrency=plan.Concurrency.model_validate(used.concurrency.model_dump()) if used.concurrency else None,
    )

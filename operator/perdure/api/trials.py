"""The run that a Test or a Scenario asks for."""

from datetime import UTC, datetime

from perdure.compiler import compile_chaos, compile_harness, compile_workflow
from perdure.core.model.records import Cause
from perdure.engine.ports import NewRun
from perdure.spec.resources.scenario import ScenarioSpec
from perdure.spec.resources.test import TestSpec
from perdure.spec.resources.workflow import WorkflowSpec


def new_trial_run(name: str, spec: ScenarioSpec | TestSpec, definition: WorkflowSpec, *, is_local: bool) -> NewRun:
    chaos = compile_chaos(name, spec) if isinstance(spec, ScenarioSpec) else None
    return NewRun(
        spec.workflow,
        compile_workflow(definition, is_under_chaos=chaos is not None),
        spec.params,
        chaos=chaos,
        harness=compile_harness(spec, datetime.now(UTC), is_local=is_local),
        cause=Cause(scheduled_at=spec.scheduled_time) if spec.scheduled_at else None,
    )

"""Takes the runs of Tests and Scenarios to their end, one after the other.

They have a namespace of their own, so that they share no slot with any other run, and are removed afterwards.
"""

import asyncio
import contextlib
import secrets
import time
from collections.abc import AsyncIterator, Iterable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Final

from perdure.api.trials import new_trial_run
from perdure.app.local import Local, Origin, open_local
from perdure.chaos import outcomes
from perdure.chaos.outcomes import Outcome
from perdure.core.model.statuses import ScenarioPhase, TaskStatus
from perdure.core.views import Verdict
from perdure.local import checks
from perdure.local.references import References
from perdure.spec.manifests import Manifests, fresh_name
from perdure.spec.resources.scenario import ScenarioSpec
from perdure.spec.resources.test import TestSpec
from perdure.spec.resources.trial import Trial
from perdure.spec.resources.workflow import WorkflowSpec
from perdure.store.chaos import verdicts
from perdure.store.dispatch import child_requests

_NAMESPACES: Final = "perdure-test-"
_KEEP_SECONDS: Final = 86_400
_POLL_SECONDS: Final = 0.01


@dataclass(frozen=True, slots=True)
class Ending:
    outcome: Outcome
    verdict: Verdict | None
    seconds: float

    @property
    def why_stuck(self) -> str | None:
        if self.outcome.run.finished_at:
            return None
        waits = (each for each in self.outcome.every if each.task.status is TaskStatus.WAITING and each.task.signal)
        if wait := next(waits, None):
            return (
                f'{wait.name} waits for ever for signal "{wait.task.signal}". Send that in "signals", or mock the step'
            )
        return f"the run waits for ever: {self.outcome.run.message}"


class Runner:
    def __init__(self, local: Local, found: Manifests, files: Iterable[Path]) -> None:
        self.local = local
        self.namespace = _NAMESPACES + secrets.token_hex(4)
        self.kept: list[str] = []
        """The runs that are not to be removed before a day has passed."""
        self.found = found
        self._origin = Origin.here(files)

    def definition_of(self, spec: Trial) -> WorkflowSpec:
        return spec.workflow_spec or self.found.workflows[spec.workflow or ""]

    async def run(self, name: str, spec: ScenarioSpec | TestSpec, real: list[str] | None = None) -> Ending:
        """With `real`, a Scenario is held to those side effects, as a Test is to its own."""
        local, engine, began = self.local, self.local.engine, time.monotonic()
        new_run = new_trial_run(name, spec, self.definition_of(spec), is_local=True)
        if new_run.harness and real is not None:
            new_run = replace(new_run, harness=new_run.harness.model_copy(update={"real": real}))
        checks.check_run(self.found, new_run.compiled.plan, new_run.harness)
        uid, _ = await local.begin(self.namespace, fresh_name(name), new_run, self._origin, may_exist=False)
        verdict, has_ended = None, asyncio.Event()
        with engine.temporary_listeners():
            engine.committer.listeners.append(
                lambda commit: (
                    has_ended.set() if commit.change.run.uid == uid and commit.change.run.finished_at else None
                )
            )
            async with local.driving(uid, References.among(self.found), on_stuck=has_ended.set):
                await has_ended.wait()
                outcome = await outcomes.read(engine.db, uid)
                while new_run.chaos and outcome.run.finished_at and verdict is None:
                    verdict = await self._verdict_of(uid)
                if not outcome.run.finished_at:
                    for each in await child_requests.unfinished_below(engine.db, uid):
                        await engine.runs.abandon(each)
        return Ending(outcome, verdict, time.monotonic() - began)

    async def _verdict_of(self, uid: str) -> Verdict | None:
        await asyncio.sleep(_POLL_SECONDS)
        verdict = await verdicts.of_run(self.local.engine.db, uid)
        return None if verdict is None or verdict.phase is ScenarioPhase.RUNNING else verdict


@contextlib.asynccontextmanager
async def open_runner(found: Manifests, files: Iterable[Path], heartbeat: float = 3) -> AsyncIterator[Runner]:
    async with open_local(heartbeat) as local:
        await local.remove_runs(_NAMESPACES + "[0-9a-f]{8}", older_than=_KEEP_SECONDS)
        runner = Runner(local, found, files)
        try:
            async with local.serving():
                yield runner
        finally:
            await local.remove_runs(runner.namespace, but=runner.kept)

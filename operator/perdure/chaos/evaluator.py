"""Gives each Scenario's run its verdict, once the run has ended and its faults have played out."""

import functools
from datetime import datetime, timedelta

from perdure.chaos import checks, expectations, outcomes
from perdure.chaos.audit import JournalAudit
from perdure.core.model.chaos import SILENCING
from perdure.core.model.events import RunCreated
from perdure.core.model.statuses import BEATS_TO_LOST
from perdure.core.views import FaultView
from perdure.engine.controller import MAX_JOBS, Controller, Work
from perdure.engine.engine import Engine
from perdure.engine.runs.replay import replay
from perdure.store import journal, recoveries, runs
from perdure.store.chaos import faults, verdicts
from perdure.store.chaos.faults import Injection


class ScenarioEvaluator(Controller):
    rest = 0.2
    # It replays a journal of any length.
    has_lasting_jobs = True

    def __init__(self, engine: Engine) -> None:
        super().__init__("scenario-evaluator", engine.metrics)
        self._engine = engine
        self._heartbeat = timedelta(seconds=engine.workers.heartbeat)
        engine.committer.listeners.append(
            lambda commit: self.wake() if commit.change.run.scenario and commit.change.run.finished_at else None
        )

    async def poll(self) -> Work:
        due = await verdicts.due(self._engine.db, self._engine.driver, self.fetch_limit(4 * MAX_JOBS))
        return Work({uid: functools.partial(self._evaluate, uid) for uid in due})

    async def _evaluate(self, uid: str) -> None:
        db = self._engine.db
        run, injections, now = await runs.view(db, uid), await faults.of_run(db, uid), await runs.now(db)
        assert run
        if not all(self._is_fault_over(injection, run.last_event_at, now) for injection in injections):
            return
        chaos = (await journal.event_at(db, uid, 1, RunCreated)).chaos
        assert chaos
        found = JournalAudit()
        async for page in journal.pages(db, uid):
            for entry in page:
                found.add(entry)
        told = (await recoveries.of_run(db, uid, at=None, offset=0, limit=run.all_tasks)).items
        delays = {each.fault_seq: each.seconds for recovery in told for each in recovery.disruptions}
        fired = [_described(injection, delays.get(injection.seq)) for injection in injections]
        unmet = await expectations.unmet(chaos.expect, outcome := await outcomes.read(db, uid))
        if chaos.expect.stable_outputs:
            unmet["stableOutputs"] = await expectations.unstable_outputs((each.event for each in injections), outcome)
        results = [
            *checks.of_the_guarantees(found, await replay(db, uid), told),
            *checks.of_the_faults(chaos, injections),
            *checks.of_the_expectations(chaos.expect, unmet, run, found, fired, told),
        ]
        await verdicts.give(db, uid, results, fired)

    def _is_fault_over(self, injection: Injection, ended_at: datetime, now: datetime) -> bool:
        landing = injection.landing
        if landing.requested_at is None:
            return now > injection.time + BEATS_TO_LOST * self._heartbeat
        if landing.landed_at is None:
            return landing.error is not None
        # Wait until a silenced worker has had time to reconnect and send a stale report. One that was cut off until
        # its lease expired can reconnect by the end of the run.
        silence = _silence(injection)
        return not silence or now > max(landing.landed_at + silence, ended_at) + self._heartbeat


def _silence(injection: Injection) -> timedelta:
    return timedelta(seconds=(injection.event.duration or 0) if injection.event.kind in SILENCING else 0)


def _described(injection: Injection, delay: float | None) -> FaultView:
    """`delay` is for a fault that has cost its task a worker or an attempt."""
    event, released_at = injection.event, injection.landing.released_at
    went_on_at = released_at + _silence(injection) if released_at and event.at != "after-report" else injection.time
    return FaultView(
        fault=event.fault,
        type=event.kind,
        at=event.at,
        task=event.task,
        attempt=event.attempt or 1,
        seq=injection.seq,
        recovery=round((went_on_at - injection.time).total_seconds(), 3) if delay is None else delay,
    )

"""A worker's own life: it registers, claims, beats and says goodbye. Every call is safe to repeat."""

import hashlib
import secrets
from collections.abc import Callable, Sequence

from perdure.core.events import TaskLeased
from perdure.core.names import span_id, trace_id
from perdure.core.state import Task
from perdure.core.statuses import TaskStatus, WorkerStatus
from perdure.engine.draft import Draft
from perdure.engine.ports import UnauthenticatedError
from perdure.engine.protocol import Assignment, HeartbeatReply
from perdure.engine.transitions import Transitions
from perdure.store import launches, leases, runs, workers
from perdure.store.database import Database
from perdure.store.leases import Grant, Lease
from perdure.store.workers import Identity, Worker


class Workers:
    def __init__(
        self,
        db: Database,
        beats: Database,
        driver: str,
        heartbeat: float,
        transitions: Transitions,
        on_condemned: Callable[[], None],
    ) -> None:
        self.heartbeat = heartbeat
        self.passes_traceparent = False
        self._db = db
        self._beats = beats
        self._driver = driver
        self._transitions = transitions
        self._on_condemned = on_condemned

    async def register(self, key: str, identity: Identity) -> None:
        await workers.register(self._db, _id_of(key), self._driver, identity, WorkerStatus.HEALTHY)

    async def never_came(self, identity: Identity) -> None:
        """List as lost a worker that was given a node and never started there."""
        await workers.register(self._db, secrets.token_hex(16), self._driver, identity, WorkerStatus.LOST)

    async def identify(self, key: str) -> Worker:
        if worker := await workers.by_id(self._db, _id_of(key)):
            return worker
        raise UnauthenticatedError("this worker is not registered")

    async def claim(self, key: str, request: str) -> list[Assignment]:
        """Lease the task that this worker was launched for, if that still wants a worker."""
        worker = await self.identify(key)
        if (wanted := await launches.of_worker(self._db, self._driver, worker)) is None:
            return []

        async def decide(draft: Draft) -> list[Assignment]:
            task = draft.launched(wanted.task, wanted.name)
            if task and task.status is TaskStatus.READY and not draft.course.is_winding_down(task):
                grant = Grant(secrets.token_urlsafe(24), task.name, task.attempt + 1, worker.id, request)
                draft.add([TaskLeased(task=task.name, attempt=grant.attempt, worker=worker.name)])
                draft.commit.grants.append(grant)
                granted: Sequence[Grant | Lease] = [grant]
            else:
                # The reply to this same request may have been lost, and then it gets the same answer.
                granted = await leases.by_request(self._db, worker.id, request)
            held = ((draft.leased(lease.task, lease.attempt), lease.token) for lease in granted)
            return [await _assignment(draft, task, token, self.passes_traceparent) for task, token in held if task]

        return await self._transitions.apply(wanted.run, decide)

    async def beat(self, key: str, tokens: list[str]) -> HeartbeatReply:
        renewed = await workers.beat(self._beats, _id_of(key), tokens)
        return HeartbeatReply(
            heartbeat=self.heartbeat,
            gone=[token for token in tokens if token not in renewed],
            cancel=[token for token, interrupted in renewed.items() if interrupted],
        )

    async def ping(self) -> None:
        """Succeeds when a heartbeat would."""
        await runs.now(self._beats)

    async def goodbye(self, key: str, reason: str) -> None:
        if await workers.end(self._db, _id_of(key), WorkerStatus.STOPPED, reason):
            self._on_condemned()


def _id_of(key: str) -> str:
    return hashlib.sha256(key.encode()).hexdigest()[:32]


async def _assignment(draft: Draft, task: Task, token: str, is_traced: bool) -> Assignment:
    step, payload = draft.course.step_of(task), await draft.payload(task)
    first_run = [draft.run.uid, *draft.course.plan.lineage_of(task.name)][-1]
    traceparent = f"00-{trace_id(draft.run.uid)}-{span_id(draft.run.uid, task.name, task.attempt)}-01"
    return Assignment(
        token=token,
        run=draft.run.name,
        task=task.name,
        attempt=task.attempt,
        idempotency_seed=f"{first_run}/{task.name}",
        kind=step.kind,
        action=step.action_with(payload.action),
        side_effects=bool(step.side_effects),
        input=payload.input,
        env=({"TRACEPARENT": traceparent} if is_traced else {}) | payload.env,
        secret_env=[name for name, reference in step.references.items() if reference.secret_key_ref],
        timeout=step.timeout,
    )

"""What a worker does under a lease. Every call is fenced, and safe to repeat."""

from collections.abc import Awaitable, Callable
from typing import Final, TypeVar

from cachetools import LRUCache

from perdure.core.decisions import attempts, effects, mocks
from perdure.core.decisions.queries import Decision, emit
from perdure.core.model.events import SideEffectRecorded, TaskLeaseExpired, TaskSucceeded
from perdure.core.model.plan import Step
from perdure.core.model.projection import Effect, Task
from perdure.core.model.records import Failure, Resources, Response, Usage
from perdure.core.model.statuses import TaskStatus
from perdure.engine import protocol
from perdure.engine.commit.committer import Committer
from perdure.engine.commit.unit_of_work import OvertakenError, UnitOfWork
from perdure.engine.errors import ConflictError, LeaseGoneError
from perdure.engine.ports import ChaosHooks
from perdure.engine.workers.claims import Claims
from perdure.engine.workers.transfers import Transfers
from perdure.primitives import values
from perdure.primitives.values import BadValueError, Json
from perdure.store import logs, projections
from perdure.store.changes import Commit
from perdure.store.database import Database, Throttled
from perdure.store.dispatch import leases
from perdure.store.dispatch.leases import Lease
from perdure.store.files.stores import StoreError

_T = TypeVar("_T")

_REMEMBERED_LEASES: Final = 4096
_LOG_CONNECTIONS: Final = 3


class Attempts:
    def __init__(
        self, db: Database, committer: Committer, claims: Claims, transfers: Transfers, chaos: ChaosHooks
    ) -> None:
        self._transfers = transfers
        self._claims = claims
        self._db = db
        self._log_db = Throttled(db, _LOG_CONNECTIONS)
        self._chaos = chaos
        self._committer = committer
        self._granted: LRUCache[str, Lease] = LRUCache(_REMEMBERED_LEASES)
        committer.listeners.append(self._remember_grants)

    def clear_cache(self) -> None:
        self._granted.clear()

    async def start(self, token: str) -> None:
        async def decide(uow: UnitOfWork, task: Task) -> bool:
            uow.add(attempts.on_start(uow.state, task, uow.commit.now))
            return uow.leased(task.name, task.attempt) is not None

        if not await self.fenced(token, decide):
            raise LeaseGoneError

    async def begin_effect(self, token: str, request: protocol.EffectBegin) -> protocol.EffectVerdict:
        async def decide(uow: UnitOfWork, task: Task) -> protocol.EffectVerdict | None:
            if mocks.are_effects_forbidden(uow.state, task):
                uow.add(mocks.refuse(uow.state, task))
                return None
            known = await self._effect(uow, task, request)
            key = known.key if known else request.key
            verdict, events = effects.on_begin(
                task, known, key, request.call, request.on_doubt, is_idempotent=request.is_idempotent
            )
            uow.add(events)
            if known is None or known.result_seq is None:
                # A repeat of a call cannot tell what the first found, so after a loss it assumes the worst.
                was_begun = bool(known and not known.source and (known.call != request.call or task.losses))
                return protocol.EffectVerdict(verdict=verdict, was_begun=was_begun)
            recorded = await uow.event_at(known.source, known.result_seq, SideEffectRecorded)
            return protocol.EffectVerdict(verdict=verdict, result=recorded.result)

        if (verdict := await self.fenced(token, decide)) is None:
            raise LeaseGoneError
        return verdict

    async def record_effect(self, token: str, request: protocol.EffectRecord) -> None:
        async def decide(uow: UnitOfWork, task: Task) -> None:
            known = uow.state.effects.get((task.name, request.key)) or await self._effect(uow, task, request)
            if known is None or (known.source and not known.result_seq):
                raise ConflictError(f'effect "{request.key}" was never begun')
            if problem := request.problem or refusal:
                uow.add(effects.on_unstorable(task, known, request.call, problem))
            else:
                usage = None if uow.state.worker_of(task).runs_user_code else _usage_in(request.result)
                uow.add(effects.on_record(task, known, request.call, request.result, usage))

        refusal = why_unstorable(request.result)
        await self.fenced(token, decide)
        if refusal:
            raise BadValueError(f'the result of effect "{request.key}" {refusal}')

    async def log(self, token: str, chunk: protocol.Log) -> None:
        """Not fenced: what a lost attempt printed is worth having."""
        await logs.append(self._log_db, await self._lease(token), chunk.position, chunk.text)

    async def report(self, token: str, report: protocol.Report) -> list[protocol.Assignment]:
        """Returns the lease that was asked for with the report, if there is one to be had."""
        request, keeps_its_turn, used = report.then_claim, report.keeps_its_turn, report.resources
        report = _storable(report)

        async def decide(uow: UnitOfWork, task: Task) -> list[protocol.Assignment]:
            await self._chaos.before_report(uow, task)
            await self._committer.carry_out(uow, _outcome(uow, task, report, used))
            return await self._claims.grant_next(uow, worker, request) if request and keeps_its_turn else []

        worker = (await self._lease(token)).worker
        try:
            report = await self._with_its_files_stored(token, report)
            granted = await self.fenced(token, decide)
        except LeaseGoneError:
            # Anything but an expiry means that this is a repeat, or that nobody wants the result any more.
            if (await self._lease(token, is_fresh=True)).ended_by == TaskLeaseExpired.type:
                await leases.keep_late_report(self._db, token, report.model_dump(mode="json"))
                raise
            return []
        return await self._claims.after_a_report(worker, request) if request and not granted else granted

    async def _with_its_files_stored(self, token: str, report: protocol.Report) -> protocol.Report:
        try:
            if isinstance(report, protocol.Succeeded) and report.files:
                await self._transfers.publish(token, report.files)
        except StoreError as error:
            failure = Failure(reason="NoAnswer", message=f"cannot save its files: {error}")
            return protocol.Failed(outcome="failed", error=failure)
        return report

    async def _lease(self, token: str, *, is_fresh: bool = False) -> Lease:
        """What a token stands for never changes. Only whether it has ended may be stale, and the fence tells that."""
        if lease := (not is_fresh and self._granted.get(token)) or await leases.by_token(self._db, token):
            return lease
        raise LeaseGoneError

    def _remember_grants(self, commit: Commit) -> None:
        for grant in commit.grants:
            self._granted[grant.token] = Lease(
                grant.token, commit.change.run.uid, grant.task, grant.attempt, grant.worker
            )

    async def fenced(self, token: str, decide: Callable[[UnitOfWork, Task], Awaitable[_T]]) -> _T:
        lease = await self._lease(token)

        async def behind_the_fence(uow: UnitOfWork) -> _T:
            if not (task := uow.leased(lease.task, lease.attempt)):
                raise LeaseGoneError
            return await decide(uow, task)

        if lease.ended_by:
            raise LeaseGoneError
        return await self._committer.apply(lease.run, behind_the_fence)

    async def _effect(self, uow: UnitOfWork, task: Task, request: protocol.EffectCall) -> Effect | None:
        require_started(task)
        lineage = uow.state.lineage.of_task(task.name)
        for key in filter(None, (request.key, request.alias)):
            if known := await projections.effect(self._db, uow.run.uid, lineage, task.name, key):
                if known.source is None and (known.result_seq or 0) > uow.commit.after:
                    raise OvertakenError
                uow.state.effects[task.name, key] = known
                return known
        return None


def require_started(task: Task) -> None:
    if task.status is not TaskStatus.RUNNING:
        raise ConflictError("the attempt has not been started")


def _usage_in(result: Json) -> Usage | None:
    try:
        return Usage.model_validate(result["usage"])
    except (LookupError, TypeError, ValueError):
        return None


def why_unstorable(value: Json) -> str | None:
    try:
        values.check(value)
    except BadValueError as error:
        return str(error)
    return None


def _storable(report: protocol.Report) -> protocol.Report:
    if isinstance(report, protocol.Succeeded) and (problem := why_unstorable(report.output)):
        return protocol.Failed(outcome="failed", error=Failure(reason="BadOutput", message=f"the output {problem}"))
    if isinstance(report, protocol.Failed) and (response := report.error.response) and why_unstorable(response.body):
        error = report.error.model_copy(update={"response": Response(status=response.status, body=None)})
        return report.model_copy(update={"error": error})
    return report


def _ignored_by_an_old_worker(step: Step, report: protocol.Succeeded) -> str | None:
    """One of 0.1 passes over the fields that it does not know, and its report has no `files`."""
    is_old, saves = "files" not in report.model_fields_set, step.templates.get("save", {})
    if (is_old and saves) or saves.keys() - {*report.files, *step.optional_saves}:
        return "save files"
    action = step.worker.action if is_old and step.worker and step.kind == "run" else {}
    if isinstance(action.get("output"), dict):
        return "give several outputs"
    return "run a script with a command" if action.keys() >= {"command", "script"} else None


def _outcome(uow: UnitOfWork, task: Task, report: protocol.Report, used: Resources | None) -> Decision:
    match report:
        case protocol.Succeeded():
            require_started(task)
            if ignored := _ignored_by_an_old_worker(uow.state.step_of(task), report):
                message = f"its worker is too old to {ignored}. Run it again once the upgrade is complete"
                return attempts.on_failure(
                    uow.state, task, Failure(reason="BadOutput", message=message), uow.commit.now, used
                )
            files = {key: saved.file for key, saved in report.files.items()} or None
            return emit(
                TaskSucceeded(task=task.name, attempt=task.attempt, output=report.output, files=files, resources=used)
            )
        case protocol.Failed():
            return attempts.on_failure(uow.state, task, report.error, uow.commit.now, used)
        case protocol.Cancelled():
            if not uow.state.must_stop(task):
                raise ConflictError("nobody asked for this attempt to be cancelled")
            return emit(*attempts.on_cancel(uow.state, task, used))

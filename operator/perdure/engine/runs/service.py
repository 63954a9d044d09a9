"""Commands on a whole run."""

from collections.abc import Awaitable, Callable, Collection, Mapping

from perdure.core.decisions import bounds, scheduling, waits
from perdure.core.model import params, reducer
from perdure.core.model.entries import Entry
from perdure.core.model.events import LateSignalReceived, RunCancelRequested, RunCreated, SignalReceived, TimeSkipped
from perdure.core.model.plan import Plan
from perdure.core.model.projection import Run
from perdure.core.model.records import THROUGH_THE_OBJECT, Bounds, Caller
from perdure.core.model.statuses import ENDED, Stage
from perdure.engine.commit.committer import Committer
from perdure.engine.commit.unit_of_work import UnitOfWork
from perdure.engine.errors import ConflictError, ForbiddenError
from perdure.engine.metrics import Metrics
from perdure.engine.ports import NewRun, Tenant
from perdure.expressions import rendering
from perdure.expressions.templates import ExpressionError
from perdure.primitives import limits, values
from perdure.primitives.problems import InvalidError, Problem
from perdure.primitives.values import Json
from perdure.store import journal, projections, runs
from perdure.store.database import Database
from perdure.store.dispatch import child_requests, leases
from perdure.store.files import holds


class RunService:
    def __init__(self, db: Database, driver: str, committer: Committer, metrics: Metrics) -> None:
        self._db = db
        self._driver = driver
        self._committer = committer
        self._metrics = metrics

    async def accept(
        self, uid: str, tenant: Tenant, name: str, new_run: NewRun, origin: Json = None, *, is_due: bool = False
    ) -> None:
        """Begin the run's journal, unless it has one. Nothing executes until the first `advance`.

        With `is_due`, the timers see to that should the caller fail to.
        """
        arguments = params.bind(new_run.compiled.plan.params, new_run.arguments)
        plan = await _within_its_bounds(new_run.compiled.plan, arguments)
        created = RunCreated(
            uid=uid,
            namespace=tenant.name,
            name=name,
            workflow=new_run.workflow,
            params=arguments,
            definition=new_run.compiled.definition,
            plan=plan,
            tasks=plan.stages[Stage.STEPS].steps,
            resumes=new_run.resumes,
            chaos=new_run.chaos,
            harness=new_run.harness,
            parent=new_run.parent,
            cause=new_run.cause,
            actor=new_run.actor,
            submitters=[*new_run.submitters],
            labels=dict(new_run.labels),
            has_object=new_run.has_object,
        )
        # A mocked step loads no file.
        if not (new_run.resumes or new_run.parent or (new_run.harness and new_run.harness.mocks)):
            await self._check_its_files(created, tenant)
        db, entry = self._db, Entry(1, self._committer.clock.estimate() or await runs.now(self._db), created)
        state = reducer.begin(entry)
        if await journal.create(
            db,
            entry,
            state,
            namespace_uid=tenant.uid,
            driver=self._driver,
            origin=origin,
            origin_key=new_run.origin_key,
            claim=new_run.claim,
            is_disposable=new_run.is_disposable,
            is_due=is_due,
        ):
            self._metrics.count(state, [entry])
            self._committer.begin(created, state)
        elif await journal.head(db, uid):
            return
        elif new_run.resumes:
            or_else = "discarded its dead letter or deleted its files"
            raise ConflictError(f'someone else has just resumed run "{new_run.resumes.run}", {or_else}')
        else:
            raise ConflictError("what this Run was made for has already had a run")

    async def _check_its_files(self, created: RunCreated, tenant: Tenant) -> None:
        given = {name: created.params[name] for name, param in created.plan.params.items() if param.type == "file"}
        found = await holds.find(self._db, tenant.uid, [each["sha256"] for each in given.values()]) if given else {}
        for name in (name for name, file in given.items() if file["sha256"] not in found):
            why = f'is a file that namespace "{tenant.name}" does not have. Upload it with -p {name}=PATH'
            raise InvalidError([Problem(("params", name), f'parameter "{name}" {why}.')])

    async def advance(self, uid: str) -> None:
        """Let the run do whatever is due. The first call starts it."""

        async def decide(_: UnitOfWork) -> None:
            """Nothing has come from outside."""

        await self._committer.apply(uid, decide)

    async def cancel(
        self, uid: str, reason: str = "on request", *, actor: str | None = None, lets_workers_finish: bool = False
    ) -> Run:
        """Ask the run to stop. Returns it as it was when asked."""
        request = RunCancelRequested(reason=reason, actor=actor, lets_workers_finish=lets_workers_finish)

        async def decide(uow: UnitOfWork) -> Run:
            before = uow.run
            uow.add(scheduling.on_cancel(uow.state, request))
            return before

        return await self._committer.apply(uid, decide)

    async def pause(self, uid: str, actor: str, *, is_paused: bool) -> Run:
        """Or unpause it. Returns it as it was when asked."""

        async def decide(uow: UnitOfWork) -> Run:
            before = uow.run
            uow.add(scheduling.on_pause(uow.state, actor, is_paused=is_paused))
            return before

        return await self._committer.apply(uid, decide)

    async def deliver(self, uid: str, signals: Mapping[str, Json], actor: str = THROUGH_THE_OBJECT) -> list[str]:
        """Give the run those of these signals that it has not had. Returns why, for each that is refused."""

        async def decide(uow: UnitOfWork) -> list[str]:
            refusals = []
            for name, payload in signals.items():
                if name in uow.state.signals or uow.run.phase in ENDED:
                    continue
                if why := waits.why_refused(uow.state, name, None):
                    refusals.append(why)
                else:
                    kind = LateSignalReceived if await self._is_too_late(uow, name) else SignalReceived
                    uow.add([kind(name=name, payload=payload, at=uow.commit.now, actor=actor)])
            return refusals

        return await self._committer.apply(uid, decide) if signals else []

    async def signal(
        self, uid: str, name: str, payload: Json, caller: Caller, *, unless_it_approves: Exception | None = None
    ) -> bool:
        """Like `deliver`, for a sender who is told when the signal can do nothing. False if the run had it already.

        `unless_it_approves` is raised for any other signal than an approval, whose wait says by itself who may send it.
        """

        async def decide(uow: UnitOfWork) -> bool:
            if unless_it_approves and not waits.is_an_approval(uow.state, name):
                raise unless_it_approves
            run, known = uow.run, uow.state.signals
            too_late = ConflictError(f'signal "{name}" is too late: its wait in run "{run.name}" has already ended')
            if name in known:
                if isinstance(first := await uow.event_at(None, known[name], SignalReceived), LateSignalReceived):
                    raise too_late
                if first.payload != payload:
                    had = values.brief(first.payload)
                    raise ConflictError(f'run "{run.name}" already has signal "{name}", with {had}')
                if first.actor != caller.name and waits.is_an_approval(uow.state, name):
                    raise ConflictError(f'run "{run.name}" already has signal "{name}", from {first.actor}')
                return False
            if run.phase in ENDED:
                raise ConflictError(f'run "{run.name}" has already ended as {run.phase}')
            if len(known) >= limits.SIGNALS:
                raise ConflictError(f'run "{run.name}" has reached the limit of {limits.SIGNALS:,} signals')
            if await self._is_too_late(uow, name):
                raise too_late
            waits.check_signal(uow.state.plan, name)
            if why := waits.why_refused(uow.state, name, caller):
                raise (ForbiddenError if any(uow.state.waiting_for(name)) else ConflictError)(why)
            uow.add([SignalReceived(name=name, payload=payload, at=uow.commit.now, actor=caller.name)])
            return True

        return await self._committer.apply(uid, decide)

    async def _is_too_late(self, uow: UnitOfWork, signal: str) -> bool:
        earlier = uow.state.lineage.of_signal(signal)
        ended = await projections.ended_wait(self._db, [uow.run.uid, *earlier], signal)
        return waits.is_too_late(uow.state, signal, ended, uow.commit.now)

    async def skip_time(self, uids: Collection[str], how_long: Callable[[], Awaitable[float | None]]) -> None:
        """For all these runs at one moment, so that none can act on another whose clock is still behind.

        `how_long` is asked once nothing else in this process can change them.
        """

        async def decide(uow: UnitOfWork) -> None:
            uow.add([TimeSkipped(seconds=seconds)] if seconds and uow.run.phase not in ENDED else [])

        async with self._committer.holding(uids):
            seconds = await how_long()
            for uid in uids:
                await self._committer.apply_to_held(uid, decide)

    async def abandon(self, uid: str) -> None:
        """Seal a run whose Run object is gone."""

        async def decide(uow: UnitOfWork) -> None:
            uow.add(scheduling.on_delete(uow.state))

        await self._committer.apply(uid, decide)

    async def take_over(self, uid: str) -> None:
        """Become the driver of a run and its children, whose last driver and its workers are known to have ended."""
        for each in await child_requests.unfinished_below(self._db, uid):
            await runs.set_driver(self._db, each, self._driver)
            await leases.expire_all_of_run(self._db, each, "the command that ran it ended")

    async def set_aside(self, uid: str) -> None:
        """Never move this run again, because its journal cannot be trusted."""
        await runs.set_driver(self._db, uid, None)
        await child_requests.touch_parents(self._db, uid)


async def _within_its_bounds(plan: Plan, arguments: dict[str, Json]) -> Plan:
    if not plan.bounds:
        return plan
    try:
        return plan.within(
            Bounds.model_validate(bounds.read(await rendering.render(plan.bounds, {"params": arguments})))
        )
    except ExpressionError as error:
        raise InvalidError([Problem((), f"{error}.")]) from None

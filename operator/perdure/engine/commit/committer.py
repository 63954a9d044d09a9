"""The one way that a run changes: load it, decide, add what follows, and append all of that in one statement.

Runs are cached between changes. The lock on a run only spares this process from racing itself. Between processes the
append is conditional, and the loser reads the run afresh and starts again.
"""

import asyncio
import contextlib
import time
import weakref
from collections.abc import AsyncIterator, Awaitable, Callable, Iterable
from typing import Final, TypeVar

from perdure.core.decisions import scheduling, upcoming
from perdure.core.decisions.queries import (
    Decision,
    Evaluate,
    FindCached,
    FindEarlierTasks,
    FindEffect,
    FindIteration,
    FindLastTry,
    FindOutcome,
    FindSignal,
    Query,
    ReadEvent,
)
from perdure.core.decisions.run_state import RunContext, RunState
from perdure.core.model.events import FORMAT, Event, GroupRetryScheduled, RunCreated, TaskSucceeded
from perdure.core.model.projection import Projection
from perdure.core.model.statuses import ENDED
from perdure.engine.commit.appender import Appender
from perdure.engine.commit.clock import SLACK_SECONDS, Clock
from perdure.engine.commit.event_cache import EventCache
from perdure.engine.commit.outcomes import find_outcome
from perdure.engine.commit.run_cache import RunCache
from perdure.engine.commit.unit_of_work import OvertakenError, UnitOfWork
from perdure.engine.commit.variables import Variables
from perdure.engine.errors import NotFoundError, NotOursError
from perdure.expressions import rendering
from perdure.expressions.templates import ExpressionError
from perdure.store import changes, journal, projections, resume, runs
from perdure.store.changes import Commit
from perdure.store.database import Database

_T = TypeVar("_T")

# A run with more to do than this is committed as it stands, and the timers take it from there.
_BATCH_EVENTS: Final = 500
# It is well within the slack of an estimated time, or each full batch would be refused.
_BATCH_SECONDS: Final = 0.4 * SLACK_SECONDS
_PAUSE_EVERY_SECONDS: Final = 0.002


async def load_context(db: Database, uid: str) -> RunContext:
    return RunContext.of(await journal.event_at(db, uid, 1, RunCreated))


class Committer:
    def __init__(self, db: Database) -> None:
        self.listeners: list[Callable[[Commit], None]] = []
        self._db = db
        self._event_cache = EventCache(db)
        self.clock = Clock()
        self._appender = Appender(db, self.clock)
        self._cache = RunCache()
        self._locks: weakref.WeakValueDictionary[str, asyncio.Lock] = weakref.WeakValueDictionary()

    def begin(self, created: RunCreated, projection: Projection) -> None:
        """Of a journal that has just been created, and need not be read back."""
        self._cache.put(self._cache.take(created.uid) or RunState(RunContext.of(created), projection))

    def clear_caches(self) -> None:
        self._cache.clear()
        self._event_cache.clear()

    async def apply(self, uid: str, decide: Callable[[UnitOfWork], Awaitable[_T]]) -> _T:
        """Commit the events that `decide` adds, and all that follows from them. It may be called more than once."""
        async with self._locks.setdefault(uid, asyncio.Lock()):
            return await self.apply_to_held(uid, decide)

    @contextlib.asynccontextmanager
    async def holding(self, uids: Iterable[str]) -> AsyncIterator[None]:
        """Keeps every `apply` to these runs waiting."""
        async with contextlib.AsyncExitStack() as stack:
            for uid in sorted(uids):
                await stack.enter_async_context(self._locks.setdefault(uid, asyncio.Lock()))
            yield

    async def apply_to_held(self, uid: str, decide: Callable[[UnitOfWork], Awaitable[_T]]) -> _T:
        if outcome := await self._try_from_the_cache(uid, decide):
            return outcome[0]
        while True:
            # Out of the cache while it changes, so that no failure can leave uncommitted events in there.
            state, head = await self._take(uid)
            uow = UnitOfWork(self._event_cache, state, head.now)
            try:
                result = await decide(uow)
            except OvertakenError:
                continue
            await self.add_consequences(uow)
            if await (self._append(uow) if uow.commit.entries else self._set_timer(uow, head)):
                return result

    async def _try_from_the_cache(self, uid: str, decide: Callable[[UnitOfWork], Awaitable[_T]]) -> tuple[_T] | None:
        """From the cache and by an estimate of the time. The append checks both, so no other outcome counts."""
        if (now := self.clock.estimate()) is None or (state := self._cache.take(uid)) is None:
            return None
        uow = UnitOfWork(self._event_cache, state, now)
        uow.commit.slack = SLACK_SECONDS
        try:
            result = await decide(uow)
            await self.add_consequences(uow)
        except Exception:  # noqa: BLE001
            return None
        if uow.commit.entries:
            return (result,) if await self._append(uow) else None
        self._put_back(state)
        return None

    async def _take(self, uid: str) -> tuple[RunState, journal.Head]:
        state, asked_at = self._cache.take(uid), self.clock.stopwatch()
        head = await journal.head(self._db, uid)
        if head is None:
            raise NotFoundError(f"run {uid} has no journal")
        self.clock.observe(head.now, asked_at)
        if head.format > FORMAT or head.driver is None:
            raise NotOursError(f"run {uid} is left alone: it is from a newer release, or has been set aside")
        if state is None or state.run.seq != head.seq:
            async with self._db.snapshot() as snapshot:
                projection = await projections.load(snapshot, uid)
            state = RunState(state.context if state else await load_context(self._db, uid), projection)
        return state, head

    def _put_back(self, state: RunState) -> None:
        state.effects.clear()
        if state.run.phase not in ENDED:
            self._cache.put(state)

    async def add_consequences(self, uow: UnitOfWork) -> None:
        """Add what follows from the events so far. `apply` ends with this, but a decision may want to build on it."""
        commit, deadline = uow.commit, time.monotonic() + _BATCH_SECONDS
        if commit.wake_at == commit.now:
            return
        pause_at = time.monotonic() + _PAUSE_EVERY_SECONDS
        while decision := scheduling.next_decision(uow.state, commit.now):
            await self.carry_out(uow, decision)
            is_full = len(commit.entries) >= _BATCH_EVENTS or time.monotonic() > deadline
            if (is_full or _must_be_written(commit)) and uow.run.phase not in ENDED:
                commit.wake_at = commit.now
                return
            # Most decisions wait for nothing, and a long batch of them would keep heartbeats waiting.
            if time.monotonic() > pause_at:
                await asyncio.sleep(0)
                pause_at = time.monotonic() + _PAUSE_EVERY_SECONDS
        commit.wake_at = None if uow.run.phase in ENDED else uow.state.next_timer

    async def carry_out(self, uow: UnitOfWork, decision: Decision) -> None:
        answer: object = None
        try:
            while True:
                asked = decision.throw(answer) if isinstance(answer, ExpressionError) else decision.send(answer)
                answer = None
                if isinstance(asked, Event):
                    uow.add([asked])
                else:
                    answer = await self._answer(uow, asked)
        except StopIteration:
            pass

    async def _answer(self, uow: UnitOfWork, query: Query) -> object:
        match query:
            case ReadEvent(source, seq):
                return await uow.event_at(source, seq, Event)
            case FindEarlierTasks(lineage, tasks):
                return await resume.earlier_tasks(self._db, uow.run.uid, lineage, tasks)
            case FindOutcome(task):
                return await find_outcome(self._db, uow, task)
            case FindIteration(lineage, loop, index):
                return await resume.earlier_iteration(self._db, uow.run.uid, lineage, loop, index)
            case FindLastTry(lineage, group):
                return await resume.last_try(self._db, lineage, group)
            case FindEffect(among, prefix, paths):
                return await projections.task_with_an_effect(self._db, among, prefix, paths)
            case FindSignal(lineage, name):
                return await resume.earlier_signal(self._db, lineage, name)
            case FindCached(key, ttl):
                return await runs.cached(self._db, uow.run.uid, key, ttl)
            case Evaluate(fields, scope, params, error):
                try:
                    variables = await Variables(self._db, uow, scope).read_by(fields, params)
                    return await rendering.render(fields, variables | {"error": error})
                except ExpressionError as problem:
                    return problem

    async def _append(self, uow: UnitOfWork) -> bool:
        uow.commit.upcoming = upcoming.after(uow.state, uow.commit.change.tasks.values())
        if is_written := await self._appender.append(packed := changes.pack(uow.commit)):
            self._put_back(uow.state)
            # The next change is likely to record the effect that this one has begun.
            uow.state.effects.update(uow.commit.change.effects)
            if uow.run.phase in ENDED:
                self._event_cache.forget(packed.uid)
            else:
                self._event_cache.remember(packed.uid, uow.commit.entries, len(packed.json))
            for listener in self.listeners:
                listener(uow.commit)
        return is_written

    async def _set_timer(self, uow: UnitOfWork, head: journal.Head) -> bool:
        if is_set := uow.commit.wake_at == head.wake_at or await journal.set_timer(self._db, uow.commit):
            self._put_back(uow.state)
        return is_set


def _must_be_written(commit: Commit) -> bool:
    """Whether what follows needs its rows: a loop's output is read from them, and a new try discards dead letters."""
    last = commit.entries[-1].event if commit.entries else None
    if isinstance(last, TaskSucceeded):
        return commit.change.tasks[last.task].is_a_started_loop
    return isinstance(last, GroupRetryScheduled)

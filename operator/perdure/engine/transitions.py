"""The one way that a run changes: load it, decide, let it move on, and append all of that in one statement.

Runs are cached between changes, and checked against the journal's head before each. The lock on a run only spares this
process from racing itself. Between processes the append is conditional, and the loser starts again.
"""

import asyncio
import time
import weakref
from collections.abc import Awaitable, Callable
from typing import Final, TypeVar

from cachetools import LRUCache

from perdure.core import scheduling
from perdure.core.course import Course
from perdure.core.events import FORMAT, Event, RunCreated, TaskSucceeded
from perdure.core.moves import Evaluate, FindHeritage, FindIteration, FindSignal, Move, Question, Recall
from perdure.core.plan import Plan
from perdure.core.statuses import ENDED
from perdure.engine.archive import Archive
from perdure.engine.draft import Draft, OvertakenError
from perdure.engine.ports import NotFoundError
from perdure.engine.variables import variables
from perdure.spec import rendering
from perdure.spec.expressions import ExpressionError
from perdure.spec.sandbox import Sandbox
from perdure.store import heritage, journal, states
from perdure.store.database import Database
from perdure.store.journal import Commit

_T = TypeVar("_T")

_CACHED_RUNS: Final = 512
# A run with more to do than this is committed as it stands, and the timers take it from there.
_BATCH_EVENTS: Final = 500
_BATCH_SECONDS: Final = 0.25


class NotOursError(Exception):
    """The run belongs to a newer release, or has been set aside."""


class Transitions:
    def __init__(self, db: Database, sandbox: Sandbox) -> None:
        self.listeners: list[Callable[[Commit], None]] = []
        self._db = db
        self._sandbox = sandbox
        self._archive = Archive(db)
        self._cache: LRUCache[str, Course] = LRUCache(_CACHED_RUNS)
        self._locks: weakref.WeakValueDictionary[str, asyncio.Lock] = weakref.WeakValueDictionary()

    async def apply(self, uid: str, decide: Callable[[Draft], Awaitable[_T]]) -> _T:
        """Commit the events that `decide` adds, and all that follows from them. It may be called more than once."""
        async with self._locks.setdefault(uid, asyncio.Lock()):
            while True:
                # Out of the cache while it changes, so that no failure can leave uncommitted events in there.
                course, head = await self._take(uid)
                draft = Draft(self._archive, course, head.now)
                try:
                    result = await decide(draft)
                except OvertakenError:
                    continue
                await self._move_on(draft)
                if await self._commit(draft.commit, head):
                    self._put_back(course)
                    return result

    async def _take(self, uid: str) -> tuple[Course, journal.Head]:
        course = self._cache.pop(uid, None)
        head = await journal.head(self._db, uid)
        if head is None:
            raise NotFoundError(f"run {uid} has no journal")
        if head.format > FORMAT or head.driver is None:
            raise NotOursError(f"run {uid} is left alone: it is from a newer release, or has been set aside")
        if course is None or course.run.seq != head.seq:
            async with self._db.snapshot() as snapshot:
                state = await states.load(snapshot, uid)
            course = Course(
                course.plan if course else Plan(await journal.event_at(self._db, uid, 1, RunCreated)), state
            )
        return course, head

    def _put_back(self, course: Course) -> None:
        course.state.effects.clear()
        if course.run.phase not in ENDED:
            self._cache[course.run.uid] = course

    async def _move_on(self, draft: Draft) -> None:
        commit, deadline = draft.commit, time.monotonic() + _BATCH_SECONDS
        while move := scheduling.next_move(draft.course, commit.now):
            await self._play(draft, move)
            is_full = len(commit.entries) >= _BATCH_EVENTS or time.monotonic() > deadline
            # A loop's output is read from its rows, so those are written before anything can ask for it.
            if (is_full or _has_just_ended_a_loop(commit)) and draft.run.phase not in ENDED:
                commit.wake_at = commit.now
                return
            # Most moves wait for nothing, and a long batch of them would keep heartbeats waiting.
            await asyncio.sleep(0)
        commit.wake_at = None if draft.run.phase in ENDED else draft.course.next_alarm

    async def _play(self, draft: Draft, move: Move) -> None:
        answer: object = None
        try:
            while True:
                asked = move.throw(answer) if isinstance(answer, ExpressionError) else move.send(answer)
                answer = None
                if isinstance(asked, Event):
                    draft.add([asked])
                else:
                    answer = await self._answer(draft, asked)
        except StopIteration:
            pass

    async def _answer(self, draft: Draft, question: Question) -> object:
        match question:
            case Recall(source, seq):
                return await draft.event_at(source, seq, Event)
            case FindHeritage(lineage, tasks):
                return await heritage.of_tasks(self._db, draft.run.uid, lineage, tasks)
            case FindIteration(lineage, loop, index):
                return await heritage.of_iteration(self._db, draft.run.uid, lineage, loop, index)
            case FindSignal(lineage, name):
                return await heritage.signal(self._db, lineage, name)
            case Evaluate(fields, scope):
                try:
                    return await rendering.render(fields, await variables(draft, fields, scope), self._sandbox)
                except ExpressionError as error:
                    return error

    async def _commit(self, commit: Commit, head: journal.Head) -> bool:
        if not commit.entries:
            return commit.wake_at == head.wake_at or await journal.set_alarm(self._db, commit)
        if not await journal.append(self._db, commit):
            return False
        for listener in self.listeners:
            listener(commit)
        return True


def _has_just_ended_a_loop(commit: Commit) -> bool:
    last = commit.entries[-1].event
    return isinstance(last, TaskSucceeded) and commit.change.tasks[last.task].progress is not None

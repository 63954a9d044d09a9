"""The one way that a run changes: load it, decide, let it move on, and append all of that in one statement.

Runs are cached between changes, and checked against the journal's head before each. The lock on a run only spares this
process from racing itself. Between processes the append is conditional, and the loser starts again.
"""

import asyncio
import time
import weakref
from collections import OrderedDict
from collections.abc import Awaitable, Callable, Iterable
from dataclasses import dataclass
from typing import Final, TypeVar

from perdure.core import scheduling
from perdure.core.course import Course
from perdure.core.events import FORMAT, Event, RunCreated, TaskScheduled
from perdure.core.plan import Plan
from perdure.core.records import Payload
from perdure.core.scheduling import Evaluate, Move
from perdure.core.state import Run, State, Task
from perdure.core.statuses import ENDED
from perdure.engine.ports import NotFoundError
from perdure.engine.variables import variables
from perdure.spec import rendering
from perdure.spec.expressions import ExpressionError
from perdure.spec.resources import WorkflowSpec
from perdure.spec.sandbox import Sandbox
from perdure.spec.values import Json
from perdure.store import journal, states
from perdure.store.database import Database
from perdure.store.journal import Commit

_T = TypeVar("_T")
_E = TypeVar("_E", bound=Event)

_CACHED_RUNS: Final = 512
# A run with more to do than this is committed as it stands, and the timers take it from there.
_BATCH_EVENTS: Final = 500
_BATCH_SECONDS: Final = 0.25


class NotOursError(Exception):
    """The run belongs to a newer release, or has been set aside."""


@dataclass(frozen=True, slots=True)
class _Loaded:
    course: Course
    params: dict[str, Json]


class Draft:
    """A change in the making. Events that are added take effect here at once, and elsewhere when it is committed."""

    def __init__(self, db: Database, loaded: _Loaded, head: journal.Head) -> None:
        self._db = db
        self.course = loaded.course
        self.params = loaded.params
        self.commit = Commit(after=self.run.seq, now=head.now, change=State(self.run))

    @property
    def run(self) -> Run:
        return self.course.run

    def task(self, name: str) -> Task:
        return self.course.state.tasks[name]

    def add(self, events: Iterable[Event]) -> None:
        for event in events:
            entry, change = self.course.record(event, self.commit.now)
            self.commit.entries.append(entry)
            self.commit.change.merge(change)

    async def event_at(self, seq: int, expected: type[_E]) -> _E:
        if seq <= self.commit.after:
            return await journal.event_at(self._db, self.run.uid, seq, expected)
        event = self.commit.entries[seq - self.commit.after - 1].event
        assert isinstance(event, expected)
        return event

    async def payload(self, task: Task) -> Payload:
        assert task.payload_seq
        return (await self.event_at(task.payload_seq, TaskScheduled)).payload or Payload()


class Transitions:
    def __init__(self, db: Database, sandbox: Sandbox) -> None:
        self.listeners: list[Callable[[Commit], None]] = []
        self._db = db
        self._sandbox = sandbox
        self._cache: OrderedDict[str, _Loaded] = OrderedDict()
        self._locks: weakref.WeakValueDictionary[str, asyncio.Lock] = weakref.WeakValueDictionary()

    async def apply(self, uid: str, decide: Callable[[Draft], Awaitable[_T]]) -> _T:
        """Commit the events that `decide` adds, and all that follows from them. It may be called more than once."""
        async with self._locks.setdefault(uid, asyncio.Lock()):
            while True:
                # Out of the cache while it changes, so that no failure can leave uncommitted events in there.
                loaded, head = await self._take(uid)
                draft = Draft(self._db, loaded, head)
                result = await decide(draft)
                await self._move_on(draft)
                if not draft.commit.entries or await self._commit(draft.commit):
                    self._put_back(loaded)
                    return result

    async def _take(self, uid: str) -> tuple[_Loaded, journal.Head]:
        loaded = self._cache.pop(uid, None)
        head = await journal.head(self._db, uid)
        if head is None:
            raise NotFoundError(f"run {uid} has no journal")
        if head.format > FORMAT or head.driver is None:
            raise NotOursError(f"run {uid} is left alone: it is from a newer release, or has been set aside")
        if loaded is None or loaded.course.run.seq != head.seq:
            async with self._db.snapshot() as snapshot:
                state = await states.load(snapshot, uid)
            if loaded:
                return _Loaded(Course(loaded.course.plan, state), loaded.params), head
            created = await journal.event_at(self._db, uid, 1, RunCreated)
            loaded = _Loaded(Course(Plan(WorkflowSpec.model_validate(created.definition)), state), created.params)
        return loaded, head

    def _put_back(self, loaded: _Loaded) -> None:
        loaded.course.state.effects.clear()
        if loaded.course.run.phase not in ENDED:
            self._cache[loaded.course.run.uid] = loaded
        if len(self._cache) > _CACHED_RUNS:
            self._cache.popitem(last=False)

    async def _move_on(self, draft: Draft) -> None:
        commit, deadline = draft.commit, time.monotonic() + _BATCH_SECONDS
        while move := scheduling.next_move(draft.course, commit.now):
            await self._play(draft, move)
            if (len(commit.entries) >= _BATCH_EVENTS or time.monotonic() > deadline) and draft.run.phase not in ENDED:
                commit.wake_at = commit.now
                return
        commit.wake_at = draft.course.next_timer

    async def _play(self, draft: Draft, move: Move) -> None:
        answer: Json = None
        try:
            while True:
                request = move.throw(answer) if isinstance(answer, ExpressionError) else move.send(answer)
                answer = None
                if isinstance(request, Evaluate):
                    answer = await self._evaluate(draft, request)
                else:
                    draft.add([request])
        except StopIteration:
            pass

    async def _evaluate(self, draft: Draft, request: Evaluate) -> Json:
        try:
            scope = await variables(request.fields, draft.course, draft.params, draft.event_at)
            return await rendering.render(request.fields, scope, self._sandbox)
        except ExpressionError as error:
            return error

    async def _commit(self, commit: Commit) -> bool:
        if not await journal.append(self._db, commit):
            return False
        for listener in self.listeners:
            listener(commit)
        return True

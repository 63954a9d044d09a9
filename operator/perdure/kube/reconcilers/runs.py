"""Reconciles a Run object, in three steps: accept it, start it, and write its status.

Each step is decided from what is so, never from what changed, so a missed, stale or repeated event is harmless.
"""

import asyncio
import contextlib
import functools
from typing import Final
from weakref import WeakValueDictionary

import structlog
from cachetools import TTLCache

from perdure.core.model.projection import Run
from perdure.core.model.records import THROUGH_THE_OBJECT
from perdure.core.model.statuses import ENDED, RunPhase
from perdure.core.views import RunView
from perdure.engine.commit.committer import load_context
from perdure.engine.engine import Engine
from perdure.engine.errors import NotFoundError, NotOursError
from perdure.engine.ports import NewRun
from perdure.kube import run_objects, statuses
from perdure.kube.client import RUNS, Client, Object, stub
from perdure.kube.events import EventRecorder
from perdure.kube.reconcilers.acceptance import Acceptance, PendingRuns
from perdure.kube.reconcilers.run_status import RunStatusWriter, is_without_journal, without_journal
from perdure.primitives.conversions import storable_signals
from perdure.spec.resources.status import RunStatus
from perdure.store import runs

# For so long a watch event is taken for the echo of our own writes, unless the spec has changed.
_ECHO_SECONDS: Final = 2
_MAX_REMEMBERED: Final = 10_000
_log = structlog.get_logger("perdure")


def is_settled(body: Object) -> bool:
    """Whether the object asks for nothing. Its status may still lag behind the journal."""
    has_begun = run_objects.is_marked(body) and "seq" in body.get("status", {})
    return has_begun and statuses.is_current(body) and "deletionTimestamp" not in body["metadata"]


class RunReconciler:
    def __init__(
        self, cluster: Client, engine: Engine, acceptance: Acceptance, status: RunStatusWriter, recorder: EventRecorder
    ) -> None:
        self._cluster = cluster
        self._engine = engine
        self._acceptance = acceptance
        self._status = status
        self._recorder = recorder
        self._pending = PendingRuns(functools.partial(self._reconcile, pending=None))
        self._locks: WeakValueDictionary[str, asyncio.Lock] = WeakValueDictionary()
        self._begun: TTLCache[tuple[str, int | None], None] = TTLCache(_MAX_REMEMBERED, _ECHO_SECONDS)
        """The UID and the generation of each Run that has just been given its mark and its first status."""

    def observe(self, body: Object, is_deleted: bool) -> None:
        if is_deleted or run_objects.is_accepted(body):
            self._pending.remove(body["metadata"]["namespace"], body["metadata"]["uid"])
        else:
            self._pending.add(body)

    async def reconcile(self, ref: Object) -> None:
        await self._reconcile(ref, self._pending)

    async def reconcile_unless_begun(self, ref: Object, child: NewRun | None = None, *, is_fresh: bool = False) -> None:
        """The request that creates a Run and the watch that sees it would otherwise both do all the work.

        `child` is what the Run is to do, if it has just been created for a parent.
        """
        about = ref["metadata"]
        async with self._locks.setdefault(about["uid"], asyncio.Lock()):
            if (about["uid"], about.get("generation")) not in self._begun:
                is_whole = is_fresh and "deletionTimestamp" not in about
                await self._reconcile(ref, self._pending, child, ref if is_whole else None)

    async def reconcile_unless_ended(self, ref: Object) -> None:
        """For a Run that has left the watch, as it does both when it ends and when it is deleted."""
        if not await runs.has_ended(self._engine.db, ref["metadata"]["uid"]):
            await self.reconcile(ref)

    async def may_execute(self, run: Run) -> bool:
        """Asked before each Pod, since the database may have been restored a moment ago."""
        body = await run_objects.fetch(self._cluster, ref := stub(run.namespace, run.name, run.uid))
        if body and run_objects.is_accepted(body) and not await self._status.set_aside_if_lost(body):
            return True
        await self.reconcile(ref)
        return False

    async def _reconcile(
        self, ref: Object, pending: PendingRuns | None, child: NewRun | None = None, body: Object | None = None
    ) -> None:
        """From a fresh read, which alone can prove that the Run was deleted, and again if the object has changed."""
        with contextlib.suppress(NotOursError):
            while body := body or await run_objects.fetch(self._cluster, ref):
                if await self._take_the_steps(body, pending, child):
                    return
                body = None
            with contextlib.suppress(NotFoundError):
                await self._engine.runs.abandon(ref["metadata"]["uid"])

    async def _take_the_steps(self, body: Object, pending: PendingRuns | None, child: NewRun | None) -> bool:
        """False when the object changed meanwhile."""
        db, uid = self._engine.db, body["metadata"]["uid"]
        if await self._status.set_aside_if_lost(body):
            return await self._explain(body, without_journal(body))

        if (run := await runs.view(db, uid)) is None:
            if statuses.is_finished(body):
                return await self._explain(body, RunStatus.model_validate(body["status"]))
            if refusal := await self._acceptance.accept(body, pending, child):
                return await self._explain(body, refusal.model_copy(update={"workflow": body["spec"].get("workflow")}))
            if (run := await runs.view(db, uid)) is None:  # A child, for which its parent has yet to come.
                return True

        started = await self._start(body, run)
        is_written = started is not None and await self._status.write(started, has_read_the_spec=True)
        if is_written and run.phase is RunPhase.CREATED:
            self._begun[uid, body["metadata"]["generation"]] = None
        return is_written

    async def _start(self, body: Object, run: RunView) -> Object | None:
        """Mark the object as accepted, pass on what its spec asks for, and let the run begin. Returns the object."""
        commands = self._engine.runs
        if (marked := body if run_objects.is_marked(body) else await self._mark(body)) is None:
            return None
        is_new, has_news = run.phase is RunPhase.CREATED, not statuses.is_current(marked) or is_without_journal(marked)
        if run.phase in ENDED:
            return marked
        if (is_new or has_news) and marked["spec"].get("cancel"):
            await commands.cancel(run.uid, actor=THROUGH_THE_OBJECT)
        await self._pass_on_a_pause(marked)
        if is_new or has_news:
            for refusal in await commands.deliver(run.uid, storable_signals(marked["spec"].get("signals", {}))):
                self._recorder.record(marked, "SignalRefused", refusal, is_warning=True)
            await commands.advance(run.uid)
        return marked

    async def _pass_on_a_pause(self, body: Object) -> None:
        """Only a change counts. The API tells the journal first, and until it has told the object, the two differ."""
        db, uid = self._engine.db, body["metadata"]["uid"]
        is_paused = body["spec"].get("paused", False)
        # A spec that has never been changed can have said nothing else before.
        if (is_paused or body["metadata"]["generation"] > 1) and is_paused != await runs.is_paused_in_spec(db, uid):
            await self._engine.runs.pause(uid, THROUGH_THE_OBJECT, is_paused=is_paused)
            await runs.note_a_pause_in_spec(db, uid, is_paused=is_paused)

    async def _mark(self, body: Object) -> Object | None:
        """Before anything executes. It is how we know, should the journal be lost, that the Run is not new.

        It also gets the labels that its run has from its Workflow.
        """
        about = body["metadata"]
        mark = {"resourceVersion": about["resourceVersion"], "annotations": {run_objects.ACCEPTED: about["uid"]}}
        labels = {**(await load_context(self._engine.db, about["uid"])).labels, **about.get("labels", {})}
        return await self._cluster.change("PATCH", RUNS.path_of(body), {"metadata": mark | {"labels": labels}})

    async def _explain(self, body: Object, status: RunStatus) -> bool:
        """Write the status of a Run that has no journal to speak for it, with an Event and a log line if it is news."""
        is_written = bool(await statuses.write(self._cluster, RUNS, body, status))
        if is_written and status.message and status.message != body.get("status", {}).get("message"):
            reason, about = status.conditions[0].reason, body["metadata"]
            self._recorder.record(body, reason, status.message, is_warning=status.phase != RunPhase.CANCELLED)
            _log.warning(
                status.message, reason=reason, namespace=about["namespace"], run=about["name"], run_uid=about["uid"]
            )
        return is_written

"""Someone who wants a workflow done. They meddle with its run, and resume it until it succeeds."""

import asyncio
import contextlib
from dataclasses import replace

from perdure.compiler import compile_workflow
from perdure.core.model.statuses import RunPhase
from perdure.engine.errors import ConflictError
from perdure.engine.ports import NewRun
from perdure.engine.runs.resume import new_resumed_run, preview_of_resume
from perdure.spec.resources.run import Resume
from perdure.spec.resources.workflow import WorkflowSpec
from perdure.store import runs
from tests.simulation.workflows import some_workflow
from tests.support.builders import call, flow
from tests.support.rig import SHOP

_FAILED_UNDOS = (
    "SELECT id, run FROM perdure.dead_letters WHERE status = 'PENDING' AND right(task, 5) = '/undo' ORDER BY number"
)
_UNFINISHED = "SELECT FROM perdure.runs WHERE finished_at IS NULL"
_HAS_SUCCEEDED = """
SELECT status = 'SUCCEEDED' AS is_so FROM perdure.tasks JOIN perdure.runs ON uid = run
WHERE tasks.name = %s AND status <> 'CANCELLED' ORDER BY runs.id DESC LIMIT 1
"""
_FINALLY_AFTER_A_SUCCESS = """
SELECT FROM perdure.events began WHERE type = 'FINALLY_STARTED' AND NOT EXISTS (
    SELECT FROM perdure.events WHERE run = began.run AND seq < began.seq
    AND type IN ('RUN_FAILING', 'RUN_CANCEL_REQUESTED', 'RUN_TIMED_OUT', 'UNDO_STARTED')
)
"""
_STANDING = """
SELECT task FROM perdure.events done
WHERE type = 'TASK_SUCCEEDED' AND task ~ '(plain|effect|park|long|pay)[0-9]$' AND NOT EXISTS (
    SELECT FROM perdure.events WHERE type = 'TASK_SUCCEEDED' AND task = done.task || '/undo' AND time >= done.time
)
"""


class User:
    def __init__(self, world, replicas, postgres):
        self._pools = world.chance.choice([[None], [None], ["warm"], ["warm", "warm", None]])
        self.has_a_pool = any(self._pools)
        self._is_patient = world.chance.random() < 0.5
        self._world = world
        self._call = replicas.call
        self._postgres = postgres

    async def get_it_done(self):
        workflow = some_workflow(self._world.chance, self._pools)
        definition = workflow.definition
        self._has_undos = any(map(definition.has_undos_in, definition.steps))
        if self._world.chance.random() < 0.3 and not any(step.wait for step in definition.steps):
            self._world.workflows["child"] = definition
            definition = WorkflowSpec.model_validate(flow(call("c", "child"), output="${{ steps.c.output }}"))
        uid = await self._create(NewRun("flow", compile_workflow(definition), {}))
        while (run := await self._see_through(uid)).phase is not RunPhase.SUCCEEDED:
            # The child of a deleted run may still be winding down. Some users wait for it, and some resume at once.
            while self._postgres.rows(_UNFINISHED) and self._is_patient:
                await asyncio.sleep(2)
            uid = await self._finish_the_undos(uid)
            self._check_that_nothing_stands()
            uid = await self._resume(uid)
        assert await runs.output(self._postgres, run) == self._expected(workflow)

    def _expected(self, workflow):
        if not workflow.tolerated:
            return workflow.output
        have_succeeded = [self._postgres.rows(_HAS_SUCCEEDED, [task])[0]["is_so"] for task in workflow.tolerated]
        self._world.reached["a failure is tolerated"] += not all(have_succeeded)
        return [item if is_so else None for item, is_so in zip(workflow.output, have_succeeded, strict=True)]

    async def _finish_the_undos(self, root):
        while letters := self._postgres.rows(_FAILED_UNDOS):
            again = await self._resume(letters[0]["run"], deadLetter=letters[0]["id"])
            await self._see_through(again)
            root = again if letters[0]["run"] == root else root
        return root

    def _check_that_nothing_stands(self):
        """Among the steps that have an undo. Work stands once a child has succeeded, or `finally` has been told so."""
        if not any(map(self._postgres.rows, [f"{_UNFINISHED} OR phase = 'SUCCEEDED'", _FINALLY_AFTER_A_SUCCESS])):
            standing = self._postgres.rows(_STANDING) if self._has_undos else []
            assert not standing, f"{standing} succeeded, and was never undone"

    async def _resume(self, uid, **fields):
        told = await preview_of_resume(self._postgres, SHOP, Resume(run=uid, **fields).compile(), {}, self._latest)
        resume = Resume(run=uid, rerun=[each.task for each in told.undecided], **fields)
        new_run = await new_resumed_run(self._postgres, SHOP, resume.compile(), {}, self._latest)
        [uid] = filter(None, await asyncio.gather(self._create(new_run), self._create(new_run)))
        return uid

    async def _latest(self, _, name):
        return compile_workflow(self._world.workflows[name])

    async def _create(self, new_run):
        uid, new_run = self._world.token(), replace(new_run, has_object=self._world.has_objects)
        with contextlib.suppress(ConflictError):
            await self._call(lambda engine: engine.runs.accept(uid, SHOP, uid, new_run))
            return uid
        return None

    async def _see_through(self, uid):
        world = self._world
        await self._call(lambda engine: engine.runs.advance(uid))
        if any(task["name"] == "pause" for task in self._postgres.rows("SELECT name FROM perdure.tasks")):
            world.spawn(self._soon(lambda engine: engine.runs.deliver(uid, {"go": {}})))
        if world.strikes("user cancels"):
            world.spawn(self._soon(lambda engine: engine.runs.cancel(uid)))
        if world.strikes("user pauses"):
            world.spawn(self._soon(lambda engine: engine.runs.pause(uid, "ann", is_paused=True)))
        if world.strikes("user deletes"):
            world.spawn(self._soon(lambda engine: engine.runs.abandon(uid)))
        while not self._postgres.rows("SELECT FROM perdure.runs WHERE uid = %s AND finished_at IS NOT NULL", [uid]):
            await asyncio.sleep(2)
            if self._postgres.rows("SELECT FROM perdure.runs WHERE uid = %s AND is_paused", [uid]):
                await self._soon(lambda engine: engine.runs.pause(uid, "ann", is_paused=False))
        return await runs.view(self._postgres, uid)

    async def _soon(self, request):
        await asyncio.sleep(self._world.chance.expovariate(1 / 4))
        await self._call(request)

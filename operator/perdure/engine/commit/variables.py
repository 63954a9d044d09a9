"""What expressions see. Outputs and items are fetched from the journal, and only those that are read."""

from collections.abc import Mapping
from typing import Final

from perdure.core.decisions import groups
from perdure.core.decisions.run_state import RunContext
from perdure.core.model.events import TaskFailed
from perdure.core.model.names import UNDO, enclosing, is_undo, iterations_around, scope_of
from perdure.core.model.plan import Group
from perdure.core.model.projection import Run, Task
from perdure.core.model.records import scheduled_at
from perdure.core.model.statuses import RunPhase, Stage, TaskStatus
from perdure.engine.commit.outcomes import find_outcome
from perdure.engine.commit.unit_of_work import UnitOfWork
from perdure.expressions import rendering
from perdure.expressions.templates import paths_read
from perdure.primitives.times import format_time
from perdure.primitives.values import Json
from perdure.store import resume
from perdure.store.database import Database

_FETCHED: Final = ("output", "exitCode", "response", "files")


class Variables:
    def __init__(self, db: Database, uow: UnitOfWork, scope: str) -> None:
        """`scope` is as in `Evaluate`."""
        self._db = db
        self._uow = uow
        self._is_for_an_undo = is_undo(scope)
        self._scope = scope_of(scope) if self._is_for_an_undo else scope

    async def read_by(self, template: Json, params: Mapping[str, Json] | None) -> dict[str, Json]:
        state = self._uow.state
        found: dict[str, Json] = {"steps": {}, "loops": {}}
        for variable, *rest in paths_read(template):
            if variable == "params" and variable not in found:
                found["params"] = await self._params() if params is None else params
            elif variable == "steps":
                await self._add_step(found["steps"], str(rest[0]), rest[1:2] or [*_FETCHED])
            elif variable == "loops":
                around = {loop.rpartition(".")[2]: (loop, index) for loop, index in enclosing(self._scope)}
                found["loops"][rest[0]] = await self._position(*around[str(rest[0])])
            elif variable == "run":
                found["run"] = _facts_of(state.run, state.context) | self._ending()
            elif variable in ("item", "index") and self._scope:
                found |= await self._position(*[*enclosing(self._scope)][-1])
        return found

    async def _params(self) -> dict[str, Json]:
        uow = self._uow
        if (around := uow.state.plan.group_around(self._scope)) is None:
            return uow.state.context.params
        name, group = around
        # An undo may be for work of an earlier run, in a group that has not begun in this one.
        task, earlier = await self._task(name), iter(uow.state.lineage.of_task(name))
        while task.payload_seq is None and (run := next(earlier, None)):
            task = found.task if (found := await resume.outcome(self._db, uow.run.uid, [run], name)) else task
        # A repair may have added a parameter since the payload was stored.
        defaults = {key: param.default for key, param in group.params.items() if param.default is not None}
        stored = defaults | dict((await uow.payload(task)).action["params"])
        resumes = uow.state.context.resumes
        if not (resumes and resumes.ending and resumes.reevaluates and self._is_for_an_undo):
            return stored
        return await self._params_anew(name, group, stored)

    async def _params_anew(self, name: str, group: Group, stored: Mapping[str, Json]) -> dict[str, Json]:
        """A resume that only finishes the undos does not begin the group, and its changes are meant for those.

        A value that comes from `run` alone stays, since it may name what the earlier run has made.
        """
        given = self._uow.state.plan.step_of(name).templates.get("uses", {}).get("params", {})
        reads = {key: {path[0] for path in paths_read(template)} for key, template in given.items()}
        kept = {key: stored[key] for key in stored.keys() & reads if "run" in reads[key] and "params" not in reads[key]}
        fields = {"uses": {"params": {key: template for key, template in given.items() if key not in kept}}}
        variables = await Variables(self._db, self._uow, name + UNDO).read_by(fields, None)
        return groups.bind(group, (await rendering.render(fields, variables))["uses"]["params"] | kept)

    def _ending(self) -> dict[str, Json]:
        """An undo of an inlined Workflow may read it while the run goes on, and is then told what has called for it."""
        state, run = self._uow.state, self._uow.run
        if run.stage is not Stage.STEPS:
            return {"status": (run.ending or RunPhase.SUCCEEDED).value, "error": run.error}
        if not self._is_for_an_undo:
            return {}
        around = filter(None, map(state.iterations.get, iterations_around(self._scope)))
        error = next((iteration.error for iteration in around if iteration.error), None)
        return {"status": (RunPhase.FAILED if error else RunPhase.CANCELLED).value, "error": error}

    async def _add_step(self, steps: dict[str, Json], step: str, fields: list[str | int]) -> None:
        state = self._uow.state
        task = (
            await self._task(state.plan.find(self._scope, step))
            if self._is_for_an_undo
            else state.find(self._scope, step)
        )
        seen = steps.setdefault(step, {"status": task.status.value, "error": task.error, "actor": task.actor})
        for field in fields:
            if field in _FETCHED and field not in seen:
                seen[field] = await self._fetch(task, str(field))

    async def _task(self, name: str) -> Task:
        if not self._is_for_an_undo:
            return self._uow.state.tasks[name]
        outcome = await find_outcome(self._db, self._uow, name)
        return outcome.task if outcome else Task(name, position=0, status=TaskStatus.CANCELLED)

    async def _fetch(self, task: Task, field: str) -> Json:
        uow, resumes = self._uow, self._uow.state.context.resumes
        if field == "files":
            keys = uow.state.step_of(task).templates.get("save", ())
            return {key: task.files[key].model_dump() if task.files and key in task.files else None for key in keys}
        if field in ("response", "exitCode") and task.failure_seq:
            error = (await uow.event_at(task.source, task.failure_seq, TaskFailed)).error
            return error.exit_code if field == "exitCode" else error.response and error.response.model_dump()
        if field == "exitCode":
            return 0 if task.status is TaskStatus.SUCCEEDED and uow.state.step_of(task).kind == "run" else None
        if field == "response" and uow.state.step_of(task).kind != "http":
            return None
        if resumes and task.status is TaskStatus.SUCCEEDED and task.output_seq is None:
            return resumes.skip[task.name]
        return await uow.output(task)

    async def _position(self, loop: str, index: int) -> dict[str, Json]:
        items = (await self._uow.payload(await self._task(loop))).action.get("over")
        return {"item": index if items is None else items[index], "index": index}


def _facts_of(run: Run, context: RunContext) -> dict[str, Json]:
    started_at = context.started_at(run)
    facts = {"name": run.name, "namespace": run.namespace, "uid": run.uid, "startedAt": format_time(started_at)}
    return facts | {"scheduledAt": format_time(scheduled_at(context.cause, started_at))}

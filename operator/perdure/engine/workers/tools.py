"""What an agent's worker asks about its tools. Each call of a tool is a child run, which outlives a lost worker."""

import functools

from perdure.core.decisions.children import ChildOutcome, on_end, request_child
from perdure.core.model.names import child_name
from perdure.core.model.params import Parameter
from perdure.core.model.projection import Task
from perdure.engine import protocol
from perdure.engine.commit.unit_of_work import UnitOfWork
from perdure.engine.errors import ConflictError, LeaseGoneError
from perdure.engine.ports import Tenant, WorkflowSource
from perdure.engine.runs.children import child_outcome
from perdure.engine.workers.attempts import Attempts
from perdure.primitives import values
from perdure.primitives.values import Json
from perdure.store import runs
from perdure.store.database import Database
from perdure.store.dispatch import child_requests


class Tools:
    def __init__(self, db: Database, attempts: Attempts, workflows: WorkflowSource) -> None:
        self._db = db
        self._attempts = attempts
        self._workflows = workflows

    async def describe(self, token: str) -> protocol.Tools:
        async def read(uow: UnitOfWork, task: Task) -> tuple[str, list[str]]:
            return uow.run.uid, uow.state.step_of(task).callees

        uid, names = await self._attempts.fenced(token, read)
        tenant = Tenant(*await runs.namespace_of(self._db, uid))
        return protocol.Tools(tools=[await self._described(tenant, name) for name in names])

    async def call(self, token: str, call: protocol.ToolCall) -> protocol.ToolResult:
        """Asked again and again, until the child has ended."""

        async def decide(uow: UnitOfWork, task: Task) -> child_requests.ChildRequest | None:
            if call.workflow not in uow.state.step_of(task).callees:
                raise ConflictError(f'"{call.workflow}" is not among the tools of this step')
            name = child_name(uow.run.uid, task.name, call.key, call.workflow)
            if (request := await child_requests.by_name(self._db, uow.run.uid, name)) is None:
                uow.add([request_child(uow.run, task, call.workflow, call.params, call.key)])
            return request

        values.check(call.params)
        request = await self._attempts.fenced(token, decide)
        if not (request and (outcome := await child_outcome(self._db, request))):
            return protocol.ToolResult(has_ended=False)
        if outcome.is_in_doubt:
            await self._attempts.fenced(token, functools.partial(_park, outcome))
            raise LeaseGoneError
        return protocol.ToolResult(has_ended=True, output=outcome.output, error=outcome.error)

    async def _described(self, tenant: Tenant, name: str) -> protocol.Tool:
        plan = (await self._workflows(tenant, name)).plan
        properties = {name: _schema_of(param) for name, param in plan.params.items()}
        required = [name for name, param in plan.params.items() if param.default is None]
        parameters = {"type": "object", "properties": properties, "required": required}
        return protocol.Tool(workflow=name, description=plan.description or name, parameters=parameters)


def _schema_of(param: Parameter) -> dict[str, Json]:
    schema: dict[str, Json] = param.model_dump(exclude_none=True) | ({"items": {}} if param.type == "array" else {})
    return schema | {"type": "object"} if param.type == "file" else schema


async def _park(outcome: ChildOutcome, uow: UnitOfWork, agent: Task) -> None:
    """A model that was told of the failure might well call the tool again."""
    uow.add(on_end(uow.state, agent, outcome))

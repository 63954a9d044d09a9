"""Evaluates the conditions of a `kubernetes` step for its worker, which has no evaluator. The object is not stored."""

from perdure.core.model.projection import Task
from perdure.engine import protocol
from perdure.engine.commit.unit_of_work import UnitOfWork
from perdure.engine.errors import ConflictError
from perdure.engine.workers.attempts import Attempts
from perdure.expressions import conditions
from perdure.expressions.templates import ExpressionError
from perdure.primitives import values
from perdure.primitives.values import Json


async def evaluate(attempts: Attempts, token: str, seen: protocol.Observation) -> protocol.Verdicts:
    async def read(uow: UnitOfWork, task: Task) -> tuple[dict[str, Json], dict[str, Json]]:
        if uow.state.step_of(task).kind != "kubernetes":
            raise ConflictError("this step has no conditions over an object")
        return uow.state.worker_of(task).action, (await uow.payload(task)).action.get("variables", {})

    values.check(seen.object)
    action, captured = await attempts.fenced(token, read)
    missing = []
    for field in (field for field in ("failIf", "until") if field in action):
        try:
            verdict = await conditions.evaluate(action[field], seen.object, captured)
        except ExpressionError as error:
            raise ConflictError(f"kubernetes.{field}: {error}") from None
        if verdict.holds:
            return protocol.Verdicts(holds=field)
        missing += [f"{field}: {verdict.missing}"] if verdict.missing else []
    return protocol.Verdicts(missing="; ".join(missing) or None)

"""Finding, describing and discarding dead letters."""

from perdure.core.model.events import RunCreated, TaskScheduled
from perdure.core.model.plan import Step
from perdure.core.model.records import Payload
from perdure.core.model.statuses import LetterStatus
from perdure.core.views import DeadLetterDetail, DeadLetterView, DiscardedLetter
from perdure.engine.errors import NotFoundError
from perdure.engine.ports import Tenant
from perdure.engine.runs import resume
from perdure.primitives.identifiers import RESERVED_ENV_PREFIX
from perdure.primitives.values import Json
from perdure.store import dead_letters, journal, projections
from perdure.store.database import Database, RunRemovedError


async def find_letter(db: Database, tenant: Tenant, letter_id: str) -> DeadLetterView:
    if letter := await dead_letters.by_id(db, tenant.uid, letter_id):
        return letter
    raise NotFoundError(f'there is no dead letter "{letter_id}" in namespace "{tenant.name}"')


async def describe_letter(db: Database, letter: DeadLetterView) -> DeadLetterDetail:
    uid = letter.run_uid
    if (task := await projections.task(db, uid, letter.task)) is None:
        raise RunRemovedError
    plan, payload = (await journal.event_at(db, uid, 1, RunCreated)).plan, None
    if task.payload_seq:
        scheduled = await journal.event_at(db, task.source or uid, task.payload_seq, TaskScheduled)
        payload = _resolved(plan.step_of(task.name), scheduled.payload or Payload())
    return DeadLetterDetail(
        **dict(letter),
        stack=(await dead_letters.death(db, letter.id)).error.stack,
        payload=payload,
        history=await dead_letters.history(db, letter.id),
        late_report=await dead_letters.late_report(db, uid, letter.task),
    )


async def discard_letter(db: Database, tenant: Tenant, letter_id: str, actor: str) -> DiscardedLetter:
    discarded = await dead_letters.discard(db, tenant.uid, letter_id, actor)
    if (letter := await find_letter(db, tenant, letter_id)).status is not LetterStatus.DISCARDED:
        raise resume.not_pending(letter)
    return DiscardedLetter(**dict(letter), along_with=discarded[1:])


def _resolved(step: Step, payload: Payload) -> dict[str, Json]:
    written = step.worker.action if step.worker else {"name": step.callees[0]} if step.callees else {}
    references = step.worker.references if step.worker else {}
    own = {name: each for name, each in references.items() if not name.startswith(RESERVED_ENV_PREFIX)}
    fields = {
        step.kind: written | payload.action,
        "input": payload.input,
        "env": payload.env | own or None,
        "image": payload.image,
    }
    return {name: value for name, value in fields.items() if value is not None}

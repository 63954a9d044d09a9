"""What a Run with `resume` is to be: its definition, its parameters, and the dead letters that it takes on."""

from collections.abc import Awaitable, Callable
from typing import TypeAlias

from perdure.core.events import RunCreated
from perdure.core.records import Resumption
from perdure.core.statuses import ENDED, LetterStatus, RunPhase, TaskStatus
from perdure.core.views import DeadLetterView, RunView
from perdure.engine.ports import ConflictError, NotFoundError, Order, Tenant
from perdure.spec import params
from perdure.spec.problems import InvalidError, Problem
from perdure.spec.resources import Resume, WorkflowSpec
from perdure.spec.values import Json
from perdure.store import dead_letters, journal, runs, states
from perdure.store.database import Database
from perdure.store.journal import Claim, Span

Definitions: TypeAlias = Callable[[str], Awaitable[WorkflowSpec]]


async def order(db: Database, tenant: Tenant, resume: Resume, given: dict[str, Json], latest: Definitions) -> Order:
    uid = await runs.resolve(db, tenant.uid, resume.run)
    if uid is None or (old := await runs.view(db, uid)) is None:
        raise NotFoundError(f'there is no run "{resume.run}" to resume in namespace "{tenant.name}"')
    claim = await _claim(db, tenant, old, resume.dead_letter)
    await _check_skips(db, old, resume, claim)
    created = await journal.event_at(db, uid, 1, RunCreated)
    if resume.latest and old.workflow is None:
        raise InvalidError([Problem((), f'run "{old.name}" had its definition inline, so there is no latest to take')])
    definition = (
        await latest(old.workflow)
        if resume.latest and old.workflow
        else WorkflowSpec.model_validate(created.definition)
    )
    kept = {name: value for name, value in created.params.items() if name in definition.params}
    before = created.resumes or Resumption(run="", lineage=[], finally_lineage=[], skip={}, reevaluates=False)
    resumption = Resumption(
        run=old.name,
        lineage=[uid, *before.lineage],
        finally_lineage=[] if claim.is_exclusive else [uid, *before.finally_lineage],
        skip=before.skip | {skip.task: skip.output for skip in resume.skip},
        reevaluates=before.reevaluates or resume.latest or bool(given),
    )
    return Order(old.workflow, definition, params.bind(definition.params, kept | given), resumption, claim)


async def covered_by(db: Database, old: RunView, letter: DeadLetterView) -> Span:
    """The tasks whose dead letters a retry of this one takes along."""
    if old.phase is RunPhase.SUCCEEDED:
        return await dead_letters.fate_shared_with(db, old.uid, letter.task)
    return Span()


async def _claim(db: Database, tenant: Tenant, old: RunView, letter_id: str | None) -> Claim:
    if old.phase not in ENDED:
        raise ConflictError(f'run "{old.name}" is still {old.phase}. It can be resumed once it has ended')
    tasks = Span()
    if letter_id:
        letter = await dead_letters.by_id(db, tenant.uid, letter_id)
        if letter is None or letter.run_uid != old.uid:
            raise NotFoundError(f'run "{old.name}" has no dead letter "{letter_id}"')
        if letter.status is not LetterStatus.PENDING:
            raise not_pending(letter)
        tasks = await covered_by(db, old, letter)
    if old.phase is RunPhase.SUCCEEDED:
        if not (await dead_letters.pending_in(db, old.uid, tasks, limit=1))[0]:
            raise ConflictError(f'run "{old.name}" succeeded and has no pending dead letter, so nothing is left to do')
    elif other := await runs.latest_to_resume(db, old.uid):
        raise ConflictError(f'run "{old.name}" was already resumed, as run "{other.name}". Resume that one instead')
    return Claim(old.uid, tasks, is_exclusive=old.phase is not RunPhase.SUCCEEDED)


def not_pending(letter: DeadLetterView) -> ConflictError:
    fate = f'retried, as run "{letter.requeued_as}"' if letter.status is LetterStatus.REQUEUED else "discarded"
    return ConflictError(f"dead letter {letter.id} was already {fate}")


async def _check_skips(db: Database, old: RunView, resume: Resume, claim: Claim) -> None:
    problems = []
    for index, skip in enumerate(resume.skip):
        task = await states.task(db, old.uid, skip.task) if skip.task.isprintable() else None
        if task is None:
            complaint = f'run "{old.name}" has no such task'
        elif task.status not in (TaskStatus.DEAD, TaskStatus.CANCELLED):
            complaint = f"it is {task.status} already"
        elif not claim.tasks.first <= task.name < claim.tasks.beyond:
            complaint = "this retry does not cover it"
        else:
            continue
        problems.append(Problem(("resume", "skip", index), f'cannot skip "{skip.task}": {complaint}.'))
    if problems:
        raise InvalidError(problems)

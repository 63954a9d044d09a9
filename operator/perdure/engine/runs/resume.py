"""What a Run with `resume` is to be, or why it is refused. `core.resume` has the rules, and this fetches the facts."""

import asyncio
import contextlib
import functools
import hashlib
import re
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field, replace
from typing import Final

from perdure.core.decisions.run_state import RunContext
from perdure.core.model import params
from perdure.core.model.events import RunCreated
from perdure.core.model.lineage import Lineage
from perdure.core.model.names import Span, is_undo, iterations_around, scope_of, step_path, task_name
from perdure.core.model.plan import CompiledWorkflow, Plan
from perdure.core.model.records import (
    Cause,
    ChildResume,
    Ending,
    Reset,
    ResumeRequest,
    Resumption,
    actor_of,
    scheduled_at,
)
from perdure.core.model.statuses import ENDED, LetterStatus, RunPhase, Stage, TaskStatus
from perdure.core.resume import compensation, decisions, repairs, summary
from perdure.core.resume.gaps import gaps
from perdure.core.resume.history import History
from perdure.core.resume.requests import Request, Review
from perdure.core.resume.review import review
from perdure.core.views import Consequence, DeadLetterView, Gap, OpenDecision, ResumePreview, RunView
from perdure.engine.commit.committer import load_context
from perdure.engine.errors import ConflictError, NotFoundError
from perdure.engine.ports import NewRun, Tenant, WorkflowSource
from perdure.engine.runs import approvals
from perdure.engine.runs.approvals import Vouched, Workflows
from perdure.primitives import identifiers, values
from perdure.primitives.problems import InvalidError, Problem
from perdure.primitives.values import Json
from perdure.store import dead_letters, journal, runs
from perdure.store.database import Database
from perdure.store.files import holds
from perdure.store.journal import ResumeClaim
from perdure.store.resume import load_history

_FIRST: Final = Resumption(run="", lineage=[], resets=[], skip={}, reevaluates=False, follows_a_success=False)


@dataclass
class _Findings:
    """From the reviews of a run and of the children that go on with it. Tasks are named as from that run."""

    undecided: list[OpenDecision] = field(default_factory=list)
    consequences: list[Consequence] = field(default_factory=list)
    gaps: list[Gap] = field(default_factory=list)
    problems: list[Problem] = field(default_factory=list)
    vouched_for: list[Vouched] = field(default_factory=list)


async def new_resumed_run(
    db: Database,
    tenant: Tenant,
    resume: ResumeRequest,
    given: dict[str, Json],
    latest: WorkflowSource,
    of_a_parent: ChildResume | None = None,
) -> NewRun:
    """`given` overrides parameters. `of_a_parent` holds the decisions when it is a parent that resumes its child."""
    new_run, preview = await _prepare(db, tenant, resume, given, latest, of_a_parent)
    if preview.undecided:
        raise ConflictError(summary.refusal(preview))
    return new_run


async def preview_of_resume(
    db: Database, tenant: Tenant, resume: ResumeRequest, given: dict[str, Json], latest: WorkflowSource
) -> ResumePreview:
    """Raises as `new_resumed_run` does, but not for what is undecided."""
    return (await _prepare(db, tenant, resume, given, latest, None))[1]


def name_of_resumed_run(old: str, resume: ResumeRequest, given: Mapping[str, Json]) -> str:
    """For a Run that resumes the run `old`. The same request gives the same name, so that it makes one object."""
    digest = hashlib.sha256(values.dumps([resume.model_dump(exclude={"caller"}), given]).encode()).hexdigest()[:8]
    return identifiers.suffixed(re.sub(r"-retry-[0-9a-f]{8}$", "", old), f"retry-{digest}")


def not_pending(letter: DeadLetterView) -> ConflictError:
    fate = f'retried, as run "{letter.requeued_as}"' if letter.status is LetterStatus.REQUEUED else "discarded"
    return ConflictError(f"dead letter {letter.id} was already {fate}")


async def _prepare(
    db: Database,
    tenant: Tenant,
    resume: ResumeRequest,
    given: dict[str, Json],
    latest: WorkflowSource,
    of_a_parent: ChildResume | None,
) -> tuple[NewRun, ResumePreview]:
    old = await _ended_run(db, tenant, resume.run)
    covered, has_succeeded = await _covered(db, tenant, old, resume.dead_letter), old.phase is RunPhase.SUCCEEDED
    if resume.dead_letter:
        old = _ended(await _past_the_clean_ups(db, old))
    if not has_succeeded:
        await _check_it_is_the_last(db, old)
    created = await journal.event_at(db, old.uid, 1, RunCreated)
    context, compiled = RunContext.of(created), CompiledWorkflow(created.plan, created.definition)
    if resume.latest and old.workflow is None:
        raise InvalidError([Problem((), f'run "{old.name}" had its definition inline, so there is no latest to take')])
    if resume.latest and old.workflow:
        compiled = await latest(tenant, old.workflow)
    kept = {name: value for name, value in context.params.items() if name in compiled.plan.params}
    arguments = params.bind(compiled.plan.params, kept | given)
    changed = [name for name in kept if values.canonical(kept[name]) != values.canonical(arguments[name])]
    # One that a repair has added changes too. For a child, the parent's decisions already say so.
    changed += [name for name in given if name not in kept and of_a_parent is None]
    choices = of_a_parent or ChildResume(decisions=resume.decisions, actor=actor_of(resume.caller))
    repaired, findings = compiled.plan if resume.latest else None, _Findings()
    request = Request(has_succeeded, choices, changed, repaired, resume.dead_letter, covered, of_a_parent is not None)
    submitter = [resume.caller.name] if resume.caller and (resume.latest or changed) else []
    # With other parameters a child is resumed with `latest` too, since its parent evaluates its own anew.
    is_repaired = resume.latest or bool(changed) or (context.resumes or _FIRST).reevaluates
    workflows = functools.partial(latest, tenant)
    # Before the review, so that the claim fails if one goes after that has seen it.
    results = await holds.results(db, [old.uid, *(context.resumes or _FIRST).lineage])
    own, children = await _review(db, old.uid, request, workflows if is_repaired else None, findings, prefix="")
    if of_a_parent is None:
        await approvals.check(findings.vouched_for, resume.caller, context.submitters + submitter, workflows)
    if of_a_parent is None and not own.ending:
        await _check_the_runs_above(db, old)
    if findings.problems:
        raise InvalidError(findings.problems)

    before, sets_aside = context.resumes or _FIRST, own.sets_aside
    if has_succeeded and sets_aside:
        await _check_it_is_the_last(db, old)
    elif has_succeeded and of_a_parent is None and not (own.letters or own.reset.reopens or findings.undecided):
        why = f'run "{old.name}" succeeded and has no pending dead letter'
        raise ConflictError(f'{why}, so nothing is left to do. To do a step again, name it in "rerun"')
    follows_a_success = (before.follows_a_success or has_succeeded) and not own.redoes_steps
    if resume.latest:
        await _check_repair(
            db,
            old,
            covered,
            [path for path in context.plan.steps.keys() - compiled.plan.steps.keys() if not is_undo(path)],
            follows_a_success,
        )
        findings.consequences += [] if follows_a_success else _new_steps(context.plan, compiled.plan, own.ending)
    resumption = Resumption(
        run=old.name,
        lineage=[old.uid, *before.lineage],
        resets=[own.reset, *before.resets],
        skip=_still_skipped(before.skip, own.reset) | own.skip,
        skipped_by=_still_skipped(before.skipped_by, own.reset) | dict.fromkeys(own.skip, choices.actor or ""),
        children=before.children | children,
        reevaluates=is_repaired,
        follows_a_success=follows_a_success,
        ending=own.ending,
    )
    letters = {*own.letters, *await dead_letters.pending_below(db, own.abandoned)}
    is_exclusive = not has_succeeded or sets_aside or own.ending is not None or not own.letters
    claim = ResumeClaim(old.uid, letters, is_exclusive, {each.file.sha256 for each in results if each.is_sound})
    cause = (context.cause or Cause()).model_copy(update={"scheduled_at": scheduled_at(context.cause, old.created_at)})
    # A `skip` counts only from here on, or no approver could skip an approval.
    supplier = [resume.caller.name] if resume.caller and any(each.verb == "skip" for each in resume.decisions) else []
    new_run = NewRun(
        old.workflow,
        compiled,
        arguments,
        resumption,
        claim,
        cause=cause,
        actor=choices.actor,
        submitters=sorted({*context.submitters, *submitter, *supplier}),
        labels=created.labels,
        harness=created.harness and created.harness.for_a_resume(),
    )
    return new_run, summary.summarise(
        old, findings.undecided, findings.consequences, findings.gaps, finishes=own.finishes
    )


async def _review(
    db: Database,
    uid: str,
    request: Request,
    workflows: Workflows | None,
    findings: _Findings,
    prefix: str,
) -> tuple[Review, dict[str, ChildResume]]:
    """Returns the run's own review, and the decisions for each of its children that goes on.

    `workflows` is given when the children are going to take their Workflows as those are now.
    """
    context = await load_context(db, uid)
    resolved, refused = decisions.resolve(request.choices.decisions, context.plan)
    request = replace(request, choices=request.choices.model_copy(update={"decisions": resolved}))
    has_lost_steps = bool(request.repaired and repairs.lost_steps(context.plan, request.repaired))
    # A large history takes long enough to keep heartbeats waiting.
    history = await _history(db, uid, context, looks_into_children=has_lost_steps)
    own = await asyncio.to_thread(review, history, request)
    if own.vouched_for:
        plans = filter(None, (context.plan, request.repaired))
        findings.vouched_for += (Vouched(prefix, history, plan, own, context.submitters) for plan in plans)
    for letter, task in (await dead_letters.pending_below(db, own.abandoned)).items():
        if is_undo(task):
            own.problems.append(f'in a child, "{task}" has not finished. Retry dead letter {letter} first')
    findings.undecided += (each.model_copy(update={"task": prefix + each.task}) for each in own.undecided)
    findings.consequences += (each.model_copy(update={"task": prefix + each.task}) for each in own.consequences)
    findings.gaps += (
        each.model_copy(update={"task": prefix + each.task})
        for each in gaps(request.repaired or context.plan, own.skip)
    )
    findings.problems += (
        Problem(("resume", each.verb), f'cannot {each.verb} "{prefix}{each.task}": {why}{"." * (why[-1] != "?")}')
        for each, why in (*refused, *own.refused)
    )
    where = f'in the child of "{prefix[:-1]}", ' if prefix else ""
    findings.problems += (Problem(("resume",), f"{where}{why}.") for why in own.problems)
    children = {}
    for visit in own.children:
        child = await runs.view(db, visit.uid)
        if child is None or child.phase not in ENDED:
            continue
        # A resume that never got as far as the child has left its decisions to this one.
        choices = decisions.merged((context.resumes or _FIRST).children.get(visit.uid), visit.choices)
        if choices.model_copy(update={"actor": None}) != ChildResume():
            children[visit.uid] = choices = choices.model_copy(update={"actor": request.choices.actor})
        if visit.is_put_off:
            continue
        repaired = None
        # A Workflow that is missing or invalid is reported when the parent gets there.
        with contextlib.suppress(InvalidError, NotFoundError):
            repaired = (await workflows(child.workflow)).plan if workflows and child.workflow else None
        below = Request(child.phase is RunPhase.SUCCEEDED, choices, choices.changed, repaired, is_for_a_parent=True)
        await _review(db, visit.uid, below, workflows, findings, f"{prefix}{visit.task}.")
    return own, children


async def _history(db: Database, uid: str, context: RunContext, *, looks_into_children: bool = False) -> History:
    before = context.resumes or _FIRST
    lineage = Lineage([uid, *before.lineage], [Reset(), *before.resets])
    found = await load_history(
        db, lineage, context.plan, before.skip, [uid, *(before.ending.runs if before.ending else ())]
    )
    for each in await holds.results(db, lineage.runs):
        past = found.tasks.get(each.task)
        if past and not each.is_sound and (past.run, past.status) == (each.run, TaskStatus.SUCCEEDED):
            past.lost_file = each.file.name
    # What the children of `steps` did matters only if a repair or a side effect of `finally` may bear on it.
    final = (task for task in found.tasks.values() if found.step_of(task).is_in_finally)
    looks_into_children |= any(task.children or found.had_a_side_effect(task) for task in final)
    for task in found.tasks.values() if looks_into_children else ():
        for child in task.children:
            if child.phase:
                its = await _history(db, child.uid, await load_context(db, child.uid), looks_into_children=True)
                child.had_a_side_effect = any(map(its.had_a_side_effect, its.tasks.values()))
    return found


async def _ended_run(db: Database, tenant: Tenant, name: str) -> RunView:
    uid = await runs.resolve(db, tenant.uid, name)
    if uid is None or (old := await runs.view(db, uid)) is None:
        raise NotFoundError(f'there is no run "{name}" to resume in namespace "{tenant.name}"')
    return _ended(old)


def _ended(old: RunView) -> RunView:
    if old.phase not in ENDED:
        raise ConflictError(f'run "{old.name}" is still {old.phase}. It can be resumed once it has ended')
    return old


async def _past_the_clean_ups(db: Database, old: RunView) -> RunView:
    """A run that only finished undos or `finally` leaves the other dead letters pending, to be retried from it."""
    while (later := await runs.successor(db, old.uid)) and (await load_context(db, later)).ending:
        old = await runs.summary(db, later)
    return old


async def _covered(db: Database, tenant: Tenant, old: RunView, chosen: str | None) -> Span:
    """The tasks whose dead letters are retried along with the chosen one."""
    if chosen is None:
        return Span()
    letter = await dead_letters.by_id(db, tenant.uid, chosen)
    if letter is None or letter.run_uid != old.uid:
        raise NotFoundError(f'run "{old.name}" has no dead letter "{chosen}"')
    if letter.status is not LetterStatus.PENDING:
        raise not_pending(letter)
    is_by_itself = old.phase is RunPhase.SUCCEEDED and not is_undo(letter.task)
    return await dead_letters.fate_shared_with(db, old.uid, letter.task) if is_by_itself else Span()


async def _check_it_is_the_last(db: Database, old: RunView) -> None:
    if other := await runs.latest_to_resume(db, old.uid):
        raise ConflictError(f'run "{old.name}" was already resumed, as run "{other.name}". Resume that one instead')


async def _check_the_runs_above(db: Database, old: RunView) -> None:
    """A child may build on work of its parent, and only a resume of the parent can decide whether that still stands."""
    above = (await load_context(db, old.uid)).parent if old.parent else None
    while above and not is_undo(above.task) and (first := await runs.view(db, above.uid)):
        parent, asker = await _past_the_clean_ups(db, first), above.task
        context, above = await load_context(db, parent.uid), (await load_context(db, first.uid)).parent
        if context.plan.stages.keys() == {Stage.STEPS}:
            continue
        history = await _history(db, parent.uid, context)
        if parent.phase not in ENDED and (
            parent.error or parent.uid != first.uid or _has_put_off_a_failure(history, asker)
        ):
            raise ConflictError(f'run "{parent.name}", which it is a child of, is ending. Try again once it has ended')
        if why := _why_work_may_not_stand(history, asker):
            raise ConflictError(
                f'run "{old.name}" cannot go on by itself: in run "{parent.name}", {why}. Resume that run instead'
            )


def _has_put_off_a_failure(history: History, asker: str) -> bool:
    """Under `failFast: false`, a run or an iteration that is bound to fail has no error yet."""
    beside = (task for scope in ("", *iterations_around(asker)) for task in history.members(scope))
    dead = (history.step_of(task) for task in beside if task.status is TaskStatus.DEAD)
    return any(not (step.fails_fast or step.continue_on_failure) for step in dead)


def _why_work_may_not_stand(history: History, asker: str) -> str | None:
    """`asker` is the task that has asked for the child."""
    for task, undo in history.undos.items():
        if undo.status is not TaskStatus.SKIPPED and (
            history.ending or asker.startswith(task_name(scope_of(task), ""))
        ):
            return f'"{task}" was to be undone'
    for step, culprit in compensation.compensations(history).items():
        if (found := history.tasks.get(step)) and found.has_done_work:
            return f'"{culprit}" in finally may have taken back the work of "{step}"'
    return None


async def _check_repair(db: Database, old: RunView, covered: Span, gone: Collection[str], succeeded: bool) -> None:
    """A run or an iteration that succeeded may not lose a step. Had it been renamed, its work would be repeated, or a
    dead letter spent on nothing."""
    for letter in await dead_letters.pending_in(db, old.uid, covered) if gone else ():
        scopes = [""] * succeeded + await dead_letters.loops_that_went_well(db, old.uid, letter.task)
        if lost := sorted(path for path in gone if path.rpartition(".")[0] in map(step_path, scopes)):
            why = f'the Workflow no longer has the step "{lost[0]}", which the retry of "{letter.task}" builds on'
            fix = f'Retry without "latest", or discard dead letter {letter.id}'
            raise InvalidError([Problem(("resume", "latest"), f"{why}. {fix}.")])


def _new_steps(old: Plan, new: Plan, ending: Ending | None) -> list[Consequence]:
    due = (path for path in repairs.new_steps(old, new) if not ending or new.steps[path].is_in_finally)
    return [Consequence(task=path, action="new", why="the Workflow has gained it") for path in due]


def _still_skipped(skip: Mapping[str, Json], reset: Reset) -> dict[str, Json]:
    lineage = Lineage([""], [reset])
    return {name: output for name, output in skip.items() if not lineage.is_restarted(name)}

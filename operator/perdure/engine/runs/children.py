"""Builds the run for a child request, and reads the outcome of a child run. `ChildRunController` calls both."""

from dataclasses import replace

from perdure.core.decisions import concurrency
from perdure.core.decisions.children import ChildOutcome
from perdure.core.decisions.run_state import RunContext
from perdure.core.model import params
from perdure.core.model.events import ChildRequested
from perdure.core.model.names import child_name, enclosing
from perdure.core.model.records import Cause, ChildResume, Parent, ResumeRequest, scheduled_at
from perdure.core.model.statuses import ENDED, RunPhase
from perdure.core.views import RunView
from perdure.engine.commit.committer import load_context
from perdure.engine.errors import ConflictError
from perdure.engine.ports import NewRun, Tenant, WorkflowSource
from perdure.engine.runs.resume import new_resumed_run
from perdure.primitives import limits
from perdure.store import dead_letters, journal, objectless, projections, runs
from perdure.store.database import Database
from perdure.store.dispatch import child_requests
from perdure.store.dispatch.child_requests import ChildRequest


async def new_child_run(db: Database, request: ChildRequest, workflows: WorkflowSource) -> NewRun | RunView:
    """The run to create, or an earlier parent's child to reuse if that child has succeeded or is still running."""
    requested = await journal.event_at(db, request.run, request.seq, ChildRequested)
    context, run = await load_context(db, request.run), await projections.run(db, request.run)
    depth = context.parent.depth + 1 if context.parent else 1
    if depth > limits.CHILD_DEPTH:
        raise ConflictError(f"child runs are nested deeper than the limit of {limits.CHILD_DEPTH}")
    around = (name for name, _ in enclosing(request.task) if context.plan.step_of(name).group)
    groups = [group for name in around if (group := await projections.task(db, run.uid, name))]
    holders, of_steps = (concurrency.holders(context.parent, run, groups, of_runs=each) for each in (True, False))
    parent = Parent(uid=run.uid, name=run.name, task=request.task, depth=depth, holders=holders, step_holders=of_steps)
    tenant = Tenant(request.namespace, request.namespace_uid)
    if (earlier := await _earlier_child(db, context, requested)) is None:
        compiled = await workflows(tenant, requested.workflow)
        arguments = params.bind(compiled.plan.params, requested.params)
        cause = Cause(scheduled_at=scheduled_at(context.cause, context.started_at(run)))
        harness = context.harness and context.harness.for_a_child(request.task, run.skipped)
        return NewRun(
            requested.workflow,
            compiled,
            arguments,
            parent=parent,
            cause=cause,
            submitters=context.submitters,
            harness=harness,
        )
    choices = context.resumes.children.get(earlier.uid) if context.resumes else None
    if earlier.phase not in ENDED or (earlier.phase is RunPhase.SUCCEEDED and choices is None):
        its = await projections.run(db, earlier.uid)
        if its.is_held and its.concurrency and its.concurrency.key in holders:
            raise ConflictError(
                f'its retry "{its.name}" waits for the slot that this run has. Resume once that has ended'
            )
        return earlier
    is_repaired, choices = bool(context.resumes and context.resumes.reevaluates), choices or ChildResume()
    resume = ResumeRequest(run=earlier.uid, latest=is_repaired)
    given = requested.params if is_repaired or choices.follows_a_rerun or choices.follows_an_undo else {}
    resumed = await new_resumed_run(db, tenant, resume, given, workflows, choices)
    return replace(resumed, parent=parent, submitters=sorted({*resumed.submitters, *context.submitters}))


async def child_outcome(db: Database, request: ChildRequest) -> ChildOutcome | None:
    """How the child ended, or why it was refused. None if it has not been created or has not ended."""
    if request.child is None:
        is_in_doubt = request.refusal == objectless.MAY_HAVE_RUN
        return (
            ChildOutcome(error=request.refusal, is_cancelled=True, is_in_doubt=is_in_doubt) if request.refusal else None
        )
    if (child := await runs.view(db, request.child)) is None:
        return ChildOutcome(error="its child's journal has been removed")
    if child.phase not in ENDED:
        return None
    if child.phase is RunPhase.SUCCEEDED:
        return ChildOutcome(await runs.output(db, child))
    is_in_doubt = await dead_letters.has_an_unknown_outcome(db, child.uid)
    error = f'run "{child.name}" ended as {child.phase}: {child.error}'
    return ChildOutcome(error=error, is_cancelled=child.phase is RunPhase.CANCELLED, is_in_doubt=is_in_doubt)


async def _earlier_child(db: Database, context: RunContext, requested: ChildRequested) -> RunView | None:
    """The child that the latest earlier run in the lineage created for this request, or the run that resumed it."""
    for uid in context.lineage.of_task(requested.task):
        request = await child_requests.by_name(
            db, uid, child_name(uid, requested.task, requested.call, requested.workflow)
        )
        if request is None or request.child is None:
            continue
        if (child := await runs.view(db, request.child)) is None:
            raise ConflictError(
                f'the journal of its earlier child, "{request.name}", has been removed, so it cannot go on'
            )
        while child.phase is not RunPhase.SUCCEEDED and (later := await runs.latest_to_resume(db, child.uid)):
            child = await runs.detail(db, later.uid)
        if (head := await journal.head(db, child.uid)) and head.driver is None:
            raise ConflictError(
                f'the journal of its earlier child, "{child.name}", has lost events, so it cannot go on'
            )
        return child
    return None

"""What a resumed run takes over from the runs before it.

Tasks are taken over in the decision that creates them, so none can begin before it is known what became of the others.
"""

from collections.abc import Sequence

from perdure.core.decisions.queries import Decision, Earlier, find_earlier_tasks
from perdure.core.decisions.run_state import RunState
from perdure.core.model import events as e
from perdure.core.model.plan import Step
from perdure.core.model.projection import Iteration, Task
from perdure.core.model.records import Progress
from perdure.core.model.statuses import FINISHED, RunPhase, Stage, TaskStatus


def inherit(state: RunState, tasks: Sequence[Task], *, had_succeeded: bool) -> Decision:
    """`had_succeeded` is about what the tasks make up: the run, or an iteration."""
    if (resumes := state.context.resumes) is None:
        return
    lineage, again = state.lineage, []
    has_ended = resumes.ending is not None and state.run.stage is Stage.STEPS
    found = yield from find_earlier_tasks(lineage.runs, [task.name for task in tasks])
    by_name = {
        each.part.name: each
        for each in found
        if each.run in lineage.of_task(each.part.name) and not each.part.is_passed_over
    }
    for task in tasks:
        earlier, is_loop = by_name.get(task.name), state.step_of(task).loop is not None
        is_reopened = earlier is not None and lineage.is_reopened(task.name, earlier.run)
        is_asked_again = is_reopened or (state.step_of(task).kind == "fail" and not has_ended and _is_dead(earlier))
        is_settled = (
            earlier is not None and not is_asked_again and _is_settled(earlier, may_go_on=is_loop and not has_ended)
        )
        if earlier and is_settled and not (task.name in resumes.skip and earlier.part.has_failed):
            yield _inherited(earlier, earlier.part.status)
        elif task.name in resumes.skip:
            yield e.TaskAssumed(task=task.name, output=resumes.skip[task.name], actor=resumes.skipped_by.get(task.name))
        elif has_ended:
            continue  # It is cancelled untouched, so that a later resume finds it as the earlier runs left it.
        elif earlier or lineage.is_restarted(task.name):
            again.append(task)
            if earlier and _keeps_its_payload(earlier.part, state.step_of(task), resumes.reevaluates or is_reopened):
                yield _inherited(earlier, TaskStatus.PENDING, is_rewound=lineage.is_rewound(task.name, earlier.run))
    if resumes.ending.phase is RunPhase.SUCCEEDED if resumes.ending and has_ended else had_succeeded:
        # Or each of many retries would run the new steps once more.
        needed = _with_what_they_wait_for(state, again)
        for task in tasks:
            if task.name not in needed and state.tasks[task.name].status is TaskStatus.PENDING:
                yield e.TaskSkipped(task=task.name, reason="it is new, and no retried task needs it", is_new=True)


def whole_iteration(state: RunState, earlier: Earlier[Iteration]) -> e.IterationInherited | None:
    """None when the iteration has to be gone through again."""
    old = earlier.part
    is_unsettled = earlier.is_retried or state.lineage.is_reopened(old.name, earlier.run)
    if is_unsettled or (old.status is RunPhase.FAILED and _may_have_failed_its_run(earlier)):
        return None
    return e.IterationInherited(
        task=old.loop,
        index=old.index,
        status=old.status,
        source=old.source or earlier.run,
        error=old.error,
        output_seq=old.output_seq,
        output_of=old.output_of,
    )


def _is_dead(earlier: Earlier[Task] | None) -> bool:
    return earlier is not None and earlier.part.has_failed


def _is_settled(earlier: Earlier[Task], *, may_go_on: bool) -> bool:
    """Whether nothing of the task is to run again. A loop may go on though none of its dead letters is retried."""
    old = earlier.part
    if old.status not in FINISHED - {TaskStatus.CANCELLED} or earlier.is_retried:
        return False
    return not (may_go_on and old.progress and old.has_failed and _may_have_failed_its_run(earlier))


def _may_have_failed_its_run(earlier: Earlier[Task] | Earlier[Iteration]) -> bool:
    """Such a loop or iteration goes on, though the cause may have left no dead letter or had its letter discarded."""
    return not earlier.run_succeeded


def _keeps_its_payload(old: Task, step: Step, is_outdated: bool) -> bool:
    """A loop that has started keeps its items in any case, since its finished iterations stand for those."""
    return old.payload_seq is not None and (step.kind == "loop" if old.is_a_started_loop else not is_outdated)


def _with_what_they_wait_for(state: RunState, tasks: Sequence[Task]) -> set[str]:
    found: set[str] = set()
    remaining = list(tasks)
    while remaining:
        if (task := remaining.pop()).name not in found and task.status is TaskStatus.PENDING:
            found.add(task.name)
            remaining += (state.find(task.scope, step) for step in state.step_of(task).waits_for)
    return found


def _inherited(earlier: Earlier[Task], status: TaskStatus, *, is_rewound: bool = False) -> e.TaskInherited:
    old, is_finished, progress = earlier.part, status in FINISHED, earlier.part.progress
    if progress and is_rewound:
        progress = Progress(size=progress.size, max_failures=progress.max_failures)
    return e.TaskInherited(
        task=old.name,
        status=status,
        source=old.source or earlier.run,
        payload_seq=old.payload_seq,
        output_seq=old.output_seq if is_finished else None,
        failure_seq=old.failure_seq if is_finished else None,
        error=old.error if is_finished else None,
        progress=progress,
        actor=old.actor if is_finished else None,
        files=old.files if is_finished else None,
    )

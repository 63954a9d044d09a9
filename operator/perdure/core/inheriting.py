"""What a resumed run takes over from the runs before it.

Tasks are taken over in the move that creates them, so none can begin before it is known what became of the others.
"""

from collections.abc import Sequence

from perdure.core import events as e
from perdure.core.course import Course
from perdure.core.moves import Heritage, Move, find_heritage
from perdure.core.state import Task
from perdure.core.statuses import FINISHED, TaskStatus


def inherit(course: Course, tasks: Sequence[Task]) -> Move:
    if (resumes := course.plan.resumes) is None:
        return
    found = yield from find_heritage(course.plan.lineage_of(tasks[0].name), [task.name for task in tasks])
    by_name = {heritage.task.name: heritage for heritage in found}
    for task in tasks:
        heritage, is_loop = by_name.get(task.name), course.step_of(task).loop is not None
        if heritage and _is_settled(heritage, is_loop) and not (task.name in resumes.skip and heritage.task.has_failed):
            yield _inherited(heritage, heritage.task.status)
        elif task.name in resumes.skip:
            yield e.TaskAssumed(task=task.name, output=resumes.skip[task.name])
        elif heritage and heritage.task.payload_seq and _keeps_its_payload(heritage, is_loop, resumes.reevaluates):
            yield _inherited(heritage, TaskStatus.PENDING)


def _is_settled(heritage: Heritage, is_loop: bool) -> bool:
    """Whether nothing of the task is to run again."""
    old = heritage.task
    if old.status not in FINISHED - {TaskStatus.CANCELLED} or heritage.is_retried:
        return False
    # A loop that failed its run goes on, though the cause may have left no dead letter or had its letter discarded.
    is_cut_short = is_loop and old.progress and old.has_failed and old.source is None and not heritage.run_succeeded
    return not is_cut_short


def _keeps_its_payload(heritage: Heritage, is_loop: bool, reevaluates: bool) -> bool:
    """A loop that has started keeps its items in any case, since its finished iterations stand for those."""
    return is_loop if heritage.task.progress else not reevaluates


def _inherited(heritage: Heritage, status: TaskStatus) -> e.TaskInherited:
    old, is_finished = heritage.task, status in FINISHED
    return e.TaskInherited(
        task=old.name,
        status=status,
        source=old.source or heritage.run,
        payload_seq=old.payload_seq,
        output_seq=old.output_seq if is_finished else None,
        error=old.error if is_finished else None,
        progress=old.progress,
    )

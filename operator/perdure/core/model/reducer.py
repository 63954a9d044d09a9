"""What each event does to the state. The engine and replay both come through here, and nothing else changes a run."""

from collections.abc import Iterable, Sequence
from datetime import datetime, timedelta
from typing import Final

from perdure.core.model import events as e
from perdure.core.model.entries import Entry, JournalError
from perdure.core.model.names import is_undo, iteration_name, next_index, task_name
from perdure.core.model.projection import Effect, Iteration, Projection, Run, Task, replace
from perdure.core.model.records import Progress
from perdure.core.model.statuses import ENDED, FINISHED, RunPhase, TaskStatus
from perdure.core.model.transitions import RUN_TRANSITIONS, TASK_TRANSITIONS

_ENDS_A_PAUSE: Final = (e.RunUnpaused, e.RunCancelRequested, e.RunTimedOut, e.RunDeleted)


def replay(entries: Iterable[Entry], state: Projection | None = None) -> Projection:
    """The state after these events. To go page by page, pass the result back in."""
    for entry in entries:
        if state is None:
            state = begin(entry)
        else:
            state.merge(reduce(state, entry))
    if state is None:
        raise JournalError("the journal is empty")
    return state


def begin(entry: Entry) -> Projection:
    """The state after a journal's first event."""
    _expect(1, entry)
    if not isinstance(created := entry.event, e.RunCreated):
        raise JournalError(f"a journal begins with {e.RunCreated.type}, not {created.type}")
    if created.format > e.FORMAT:
        raise JournalError(f"the journal has format {created.format}, which needs a newer Perdure")
    run = Run(created.uid, created.namespace, created.name, created.workflow, created.format, entry.time, seq=1)
    run = replace(run, scenario=created.chaos.scenario if created.chaos else None)
    run = replace(run, parent=created.parent.uid if created.parent else None, has_object=created.has_object)
    return _counted(Projection(run), Projection(run, _new_tasks(run, "", created.tasks)))


def reduce(state: Projection, entry: Entry) -> Projection:
    """The part of the state that one more event changes, as it is afterwards."""
    run, event = state.run, entry.event
    _expect(run.seq + 1, entry)
    if run.phase in ENDED:
        raise JournalError(f"event {entry.seq} follows the end of the run")
    change = Projection(replace(run, seq=entry.seq))
    if not isinstance(event, e.TaskEvent):
        change.run = _run_after(change.run, entry)
    elif event.task in state.tasks:
        change.tasks[event.task] = _task_after(state.tasks[event.task], event, entry)
    else:
        raise JournalError(f'event {entry.seq} is about the unknown task "{event.task}"')
    match event:
        case e.StageStarted():
            change.tasks = _new_tasks(run, "", event.tasks)
        case e.TimeSkipped(seconds=seconds):
            waiting = (task for task in state.tasks.values() if task.status not in FINISHED and task.ready_at)
            change.tasks = {task.name: _sooner(task, seconds) for task in waiting}
        case e.SignalReceived():
            _require(event.name not in state.signals, entry, f'signal "{event.name}" has already come')
            change.signals[event.name] = entry.seq
        case e.ChildRequested() if event.call:
            change.run = replace(change.run, tool_runs=(*run.tool_runs, event.name))
        case e.ToolEnded():
            change.run = replace(change.run, tool_runs=tuple(name for name in run.tool_runs if name != event.name))
        case e.IterationEvent():
            _iterate(state, change, event, entry)
        case e.EffectEvent():
            key, task = (event.task, event.key), change.tasks[event.task]
            after = change.effects[key] = _effect_after(before := state.effects.get(key), event, entry)
            parked = (after.on_doubt == "park") - (before is not None and before.on_doubt == "park")
            change.tasks[task.name] = replace(task, parked_effects=task.parked_effects + parked)
    return _counted(state, change)


def _expect(seq: int, entry: Entry) -> None:
    if entry.seq != seq:
        fault = "has a gap" if entry.seq > seq else "is out of order"
        raise JournalError(f"the journal {fault}: expected event {seq}, found {entry.seq}")


def _require(condition: object, entry: Entry, otherwise: str) -> None:
    if not condition:
        raise JournalError(f"event {entry.seq}: {entry.event.type} cannot come while {otherwise}")


def _new_tasks(run: Run, scope: str, steps: Sequence[str]) -> dict[str, Task]:
    names = (task_name(scope, step) for step in steps)
    return {name: Task(name, position, scope) for position, name in enumerate(names, start=sum(run.counts.values()))}


def _counted(before: Projection, change: Projection) -> Projection:
    counts = dict(before.run.counts)
    for name, task in change.tasks.items():
        counts[task.status] = counts.get(task.status, 0) + 1
        if name in before.tasks:
            counts[before.tasks[name].status] -= 1
    change.run = replace(change.run, counts={status: count for status, count in counts.items() if count})
    return change


def _run_after(run: Run, entry: Entry) -> Run:
    allowed, phase = RUN_TRANSITIONS.get(type(entry.event), ((), None))
    needs_quiet = phase in ENDED or isinstance(entry.event, e.StageStarted)
    _require(run.phase in allowed and not (needs_quiet and run.has_unfinished_tasks), entry, f"the run is {run.phase}")
    run = replace(run, phase=phase or run.phase)
    if phase in ENDED:
        run = replace(run, finished_at=entry.time, deadline=None)
    if phase in ENDED or isinstance(entry.event, _ENDS_A_PAUSE):
        run = replace(run, is_paused=False)
    match entry.event:
        case e.RunHeld(concurrency=concurrency):
            return replace(run, concurrency=concurrency, is_held=True)
        case e.RunAdmitted():
            return replace(run, is_held=False)
        case e.RunQueued(timeout=timeout):
            return replace(run, deadline=_after(entry.time, timeout))
        case e.RunStarted():
            return replace(run, started_at=entry.time)
        case e.RunPaused():
            return replace(run, is_paused=True)
        case e.TimeSkipped(seconds=seconds):
            return replace(run, skipped=run.skipped + seconds, deadline=run.deadline and _after(run.deadline, -seconds))
        case e.RunFailing(error=error) | e.RunFailed(error=error):
            return replace(run, ending=RunPhase.FAILED, error=error)
        case e.RunTimedOut(error=error):
            first_error = run.error if run.ending is RunPhase.FAILED else error
            return replace(run, ending=RunPhase.FAILED, error=first_error, interrupted=True, deadline=None)
        case e.RunCancelRequested(reason=reason, lets_workers_finish=True):
            return replace(run, ending=run.ending or RunPhase.CANCELLED, error=run.error or f"cancelled {reason}")
        case e.RunCancelRequested(reason=reason):
            return _cancelling(run, f"cancelled {reason}")
        case e.RunDeleted():
            return replace(_cancelling(run, "the Run was deleted"), is_deleted=True)
        case e.StageStarted(stage=stage, timeout=timeout):
            # A deleted Run can have no Pods, and one that was never queued may not have its slot.
            cannot_work = run.is_deleted or run.phase is RunPhase.CREATED
            return replace(run, stage=stage, interrupted=cannot_work, deadline=_after(entry.time, timeout))
    return run


def _cancelling(run: Run, why: str) -> Run:
    return replace(
        run, ending=run.ending or RunPhase.CANCELLED, error=run.error or why, interrupted=True, deadline=None
    )


def _after(time: datetime, seconds: float | None) -> datetime | None:
    return None if seconds is None else time + timedelta(seconds=seconds)


def _sooner(task: Task, seconds: float) -> Task:
    ready_at, due_at, give_up_at = (
        time and _after(time, -seconds) for time in (task.ready_at, task.due_at, task.give_up_at)
    )
    return replace(task, ready_at=ready_at, due_at=due_at, give_up_at=give_up_at)


def _task_after(task: Task, event: e.TaskEvent, entry: Entry) -> Task:
    allowed, status = TASK_TRANSITIONS[type(event)]
    _require(task.status in allowed, entry, f'"{task.name}" is {task.status}')
    status = event.status if isinstance(event, e.TaskInherited) else status
    # A step that the engine runs itself starts without being leased.
    attempt = task.attempt + (task.status is TaskStatus.READY and isinstance(event, e.TaskLeased | e.TaskStarted))
    _require(not (task.is_held and isinstance(event, e.TaskLeased)), entry, f'"{task.name}" has no slot')
    if event.attempt not in (None, attempt):
        raise JournalError(f'event {entry.seq} is from attempt {event.attempt}, but "{task.name}" is at {attempt}')
    task = replace(task, status=status or task.status, attempt=attempt)
    if status is TaskStatus.READY:
        limited = event if isinstance(event, e.TaskScheduled) else task
        task = replace(task, launch=task.launch + 1, ready_at=entry.time, due_at=None, worker=None)
        task = _held(task, for_a_slot=bool(limited.concurrency), for_its_turn=bool(limited.rate))
    elif status in FINISHED:
        task = replace(task, finished_at=entry.time, due_at=None)
    if isinstance(event, e.HasResources) and event.resources:
        task = replace(task, resources=event.resources)
    match event:
        case e.TaskScheduled():
            task = replace(task, pool=event.pool, concurrency=event.concurrency, cache_key=event.cache_key)
            return replace(task, rate=event.rate, bounds=event.bounds, source=None, payload_seq=entry.seq)
        case e.TaskAdmitted():
            return _held(replace(task, ready_at=entry.time), for_a_slot=False, for_its_turn=bool(task.rate))
        case e.TaskUnthrottled() | e.TaskPaused():
            return _held(replace(task, ready_at=entry.time), for_a_slot=False, for_its_turn=False)
        case e.TaskLeased():
            return replace(task, worker=event.worker, resources=None)
        case e.TaskStarted():
            return replace(task, started_at=entry.time, give_up_at=_give_up_at(task, entry))
        case e.TaskWaiting():
            return replace(task, due_at=event.until, signal=event.signal, child=event.child)
        case e.TaskMocked(until=until):
            return replace(task, due_at=until)
        case e.ChildDismissed():
            return replace(task, has_dismissed_its_child=True)
        case e.TaskCached():
            return replace(task, source=None, payload_seq=None, output_seq=entry.seq, files=event.files)
        case e.TaskSucceeded() | e.TaskAssumed():
            files = event.files if isinstance(event, e.TaskSucceeded) else None
            return replace(task, output_seq=entry.seq, failure_seq=None, error=None, actor=event.actor, files=files)
        case e.TaskFailed():
            is_in_doubt = task.is_in_doubt or event.outcome_unknown
            task = replace(task, failures=task.failures + 1, failure_seq=entry.seq)
            return replace(task, error=event.error.message, is_in_doubt=is_in_doubt)
        case e.TaskRetryScheduled():
            return replace(task, due_at=_after(entry.time, event.delay), silent_since=None)
        case e.TaskLeaseExpired():
            return replace(task, silent_since=event.last_heartbeat)
        case e.TaskRequeued(error=error, delay=delay):
            return replace(task, losses=task.losses + 1, error=error or task.error, ready_at=_after(entry.time, delay))
        case e.TaskDeadLettered():
            return replace(task, error=event.error.message)
        case e.TaskSkipped(is_new=True) | e.FailReached():
            return replace(task, error=event.reason)
        case e.TaskCancelled(outcome_unknown=True):
            return replace(task, error=event.describe())
        case e.TaskInherited(source=source, payload_seq=payload, output_seq=output, error=error, progress=progress):
            task = replace(task, source=source, payload_seq=payload, output_seq=output, failure_seq=event.failure_seq)
            return replace(task, error=error, progress=progress, actor=event.actor, files=event.files)
        case e.LoopStarted(size=size) if is_undo(task.name):
            return replace(task, progress=Progress(size=size, max_failures=0, is_reversed=True))
        case e.LoopStarted(size=size, max_failures=tolerated):
            old = task.progress or Progress(size=size, max_failures=tolerated)
            reach = max(old.reach, old.begun)
            progress = Progress(size=size, max_failures=tolerated, is_stopped=old.is_stopped, reach=reach)
            return replace(task, progress=progress.model_copy(update={"is_patient": event.is_patient}))
        case e.GroupStarted(tries=tries, first=first):
            cursor = Progress(size=first - 1 + tries, begun=first - 1, max_failures=tries - 1, is_group=True)
            cursor = cursor.model_copy(update={"is_reversed": is_undo(task.name)})
            # It may yet wait for a slot, so its `retry.within` counts from its first try.
            return replace(task, progress=cursor, give_up_at=None)
        case e.GroupRetryScheduled(delay=delay):
            return replace(task, due_at=_after(entry.time, delay))
        case e.LoopFailed(error=error):
            return replace(task, error=error or task.error)
    return task


def _give_up_at(task: Task, start: Entry) -> datetime | None:
    return task.give_up_at or _after(start.time, task.bounds.within if task.bounds else None)


def _held(task: Task, *, for_a_slot: bool, for_its_turn: bool) -> Task:
    return replace(task, is_held=for_a_slot or for_its_turn, is_throttled=for_its_turn and not for_a_slot)


def _iterate(state: Projection, change: Projection, event: e.IterationEvent, entry: Entry) -> None:
    loop, name = change.tasks[event.task], iteration_name(event.task, event.index)
    progress, before = loop.progress, state.iterations.get(name)
    _require(progress, entry, f'"{loop.name}" is not looping')
    assert progress
    if isinstance(event, e.IterationStarted | e.IterationInherited | e.IterationPassed):
        is_next = progress.has_more and event.index == next_index(progress)
        _require(is_next, entry, f"the cursor is at {next_index(progress)}")
    else:
        _require(before and before.status is RunPhase.RUNNING, entry, f'"{name}" is not under way')
    after = change.iterations[name] = _iteration_after(before or Iteration(name, loop.name, event.index), entry)
    is_failure = after.error is not None and not (before and before.error)
    if progress.is_group:
        loop = _group_after(loop, after, entry)
    elif is_failure and progress.failed == progress.max_failures:
        excess = f" (that is more failures than maxFailures, {progress.failed})" if progress.failed else ""
        loop = replace(loop, error=f"{after.error}{excess}")
    moved = {
        "begun": progress.begun + (before is None),
        "open": progress.open + (before is None) - (after.status is not RunPhase.RUNNING),
        "failed": progress.failed + is_failure,
        "is_stopped": progress.is_stopped or (isinstance(event, e.IterationFinished) and event.is_last),
    }
    change.tasks[loop.name] = replace(loop, progress=progress.model_copy(update=moved))
    if isinstance(event, e.IterationStarted | e.IterationUndoing):
        change.tasks |= _new_tasks(state.run, name, event.steps)
    elif isinstance(event, e.IterationTimedOut):
        within = (task for task in state.tasks.values() if task.name.startswith(task_name(name, "")))
        working = (task for task in within if task.status not in FINISHED and not is_undo(task.name))
        change.tasks |= {task.name: replace(task, is_interrupted=True) for task in working}


def _group_after(group: Task, its_try: Iteration, entry: Entry) -> Task:
    """Its timer is for the deadline of a try, which goes on counting while the workers of a failed one finish."""
    match entry.event:
        case e.IterationStarted(timeout=timeout):
            group, due_at = replace(group, give_up_at=_give_up_at(group, entry)), _after(entry.time, timeout)
        case e.IterationTimedOut() | e.IterationUndoing() | e.IterationFinished():
            due_at = None
        case _:
            due_at = group.due_at
    return replace(group, error=its_try.error, due_at=due_at)


def _iteration_after(iteration: Iteration, entry: Entry) -> Iteration:
    match entry.event:
        case e.IterationFailing(error=error):
            return replace(iteration, error=iteration.error or error)
        case e.IterationPassed(error=error):
            return replace(iteration, status=RunPhase.FAILED if error else RunPhase.SUCCEEDED, error=error)
        case e.IterationFinished(status=status, output_of=task):
            return replace(iteration, status=status, output_seq=None if task else entry.seq, output_of=task)
        case e.IterationInherited(status=status, source=source, error=error, output_seq=seq, output_of=task):
            return replace(iteration, status=status, source=source, error=error, output_seq=seq, output_of=task)
    return iteration


def _effect_after(effect: Effect | None, event: e.EffectEvent, entry: Entry) -> Effect:
    is_recorded = effect is not None and effect.result_seq is not None
    if isinstance(event, e.SideEffectSkipped):
        _require(is_recorded or event.source, entry, f'"{event.key}" is not recorded')
        return Effect(event.task, event.key, event.call, event.source, event.result_seq)
    _require(not is_recorded, entry, f'"{event.key}" is already recorded')
    if isinstance(event, e.SideEffectRecorded):
        return Effect(event.task, event.key, event.call, result_seq=entry.seq)
    on_doubt = event.on_doubt if isinstance(event, e.SideEffectStarted) else "park"
    return Effect(event.task, event.key, event.call, on_doubt=on_doubt)

"""What each event does to the state. The engine and replay both come through here, and nothing else changes a run."""

from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import replace
from datetime import timedelta
from typing import Final

from perdure.core import events as e
from perdure.core.events import Entry, Event, JournalError
from perdure.core.state import Effect, Run, State, Task
from perdure.core.statuses import ENDED, FINISHED, RunPhase, TaskStatus

_P, _T = RunPhase, TaskStatus
_LIVE: Final = {_P.CREATED, _P.QUEUED, _P.RUNNING}

# The statuses in which each event may come, and the status that it leads to. None leaves the status as it is.
RUN_TRANSITIONS: Final[Mapping[type[Event], tuple[set[RunPhase], RunPhase | None]]] = {
    e.RunQueued: ({_P.CREATED}, _P.QUEUED),
    e.RunStarted: ({_P.QUEUED}, _P.RUNNING),
    e.RunFailing: (_LIVE, None),
    e.RunCancelRequested: (_LIVE, None),
    e.RunSucceeded: ({_P.QUEUED, _P.RUNNING}, _P.SUCCEEDED),
    e.RunFailed: (_LIVE, _P.FAILED),
    e.RunCancelled: (_LIVE, _P.CANCELLED),
}
TASK_TRANSITIONS: Final[Mapping[type[Event], tuple[set[TaskStatus], TaskStatus | None]]] = {
    e.TaskScheduled: ({_T.PENDING}, _T.READY),
    e.TaskSkipped: ({_T.PENDING}, _T.SKIPPED),
    e.TaskLeased: ({_T.READY}, _T.LEASED),
    e.TaskStarted: ({_T.READY, _T.LEASED}, _T.RUNNING),
    e.TaskSucceeded: ({_T.RUNNING}, _T.SUCCEEDED),
    e.TaskFailed: ({_T.PENDING, _T.READY, _T.LEASED, _T.RUNNING}, _T.RETRYING),
    e.TaskRetryScheduled: ({_T.RETRYING}, None),
    e.TaskRetryDue: ({_T.RETRYING}, _T.READY),
    e.WorkerLost: ({_T.READY, _T.LEASED, _T.RUNNING}, None),
    e.TaskLeaseExpired: ({_T.LEASED, _T.RUNNING}, _T.RETRYING),
    e.TaskRequeued: ({_T.READY, _T.RETRYING}, _T.READY),
    e.TaskDeadLettered: ({_T.READY, _T.RETRYING}, _T.DEAD),
    e.TaskCancelled: (set(_T) - FINISHED, _T.CANCELLED),
    e.SideEffectStarted: ({_T.RUNNING}, None),
    e.SideEffectRecorded: ({_T.RUNNING}, None),
    e.SideEffectSkipped: ({_T.RUNNING}, None),
}


def replay(entries: Iterable[Entry], state: State | None = None) -> State:
    """The state after these events. To go page by page, pass the result back in."""
    for entry in entries:
        if state is None:
            state = begin(entry)
        else:
            state.merge(reduce(state, entry))
    if state is None:
        raise JournalError("the journal is empty")
    return state


def begin(entry: Entry) -> State:
    """The state after a journal's first event."""
    _expect(1, entry)
    if not isinstance(created := entry.event, e.RunCreated):
        raise JournalError(f"a journal begins with {e.RunCreated.type}, not {created.type}")
    if created.format > e.FORMAT:
        raise JournalError(f"the journal has format {created.format}, which needs a newer Perdure")
    tasks = {name: Task(name, position) for position, name in enumerate(created.tasks)}
    run = Run(created.uid, created.namespace, created.name, created.workflow, created.format, entry.time)
    return State(replace(run, seq=1, counts={_T.PENDING: len(tasks)}), tasks)


def reduce(state: State, entry: Entry) -> State:
    """The part of the state that one more event changes, as it is afterwards."""
    run, event = state.run, entry.event
    _expect(run.seq + 1, entry)
    if run.phase in ENDED:
        raise JournalError(f"event {entry.seq} follows the end of the run")
    if not isinstance(event, e.TaskEvent):
        return State(_run_after(run, entry))
    if event.task not in state.tasks:
        raise JournalError(f'event {entry.seq} is about the unknown task "{event.task}"')
    before = state.tasks[event.task]
    after = _task_after(before, event, entry)
    counts = Counter(run.counts) + Counter([after.status]) - Counter([before.status])
    change = State(replace(run, seq=entry.seq, counts=dict(counts)), {after.name: after})
    if isinstance(event, e.EffectEvent):
        change.effects[event.task, event.key] = _effect_after(state.effects.get((event.task, event.key)), event, entry)
    return change


def _expect(seq: int, entry: Entry) -> None:
    if entry.seq != seq:
        fault = "has a gap" if entry.seq > seq else "is out of order"
        raise JournalError(f"the journal {fault}: expected event {seq}, found {entry.seq}")


def _run_after(run: Run, entry: Entry) -> Run:
    allowed, phase = RUN_TRANSITIONS.get(type(entry.event), ((), None))
    if run.phase not in allowed or (phase in ENDED and run.has_unfinished_tasks):
        raise JournalError(f"event {entry.seq}: {entry.event.type} cannot come while the run is {run.phase}")
    run = replace(run, seq=entry.seq, phase=phase or run.phase, finished_at=entry.time if phase in ENDED else None)
    match entry.event:
        case e.RunStarted():
            return replace(run, started_at=entry.time)
        case e.RunFailing(error=error) | e.RunFailed(error=error):
            return replace(run, ending=_P.FAILED, error=error)
        case e.RunCancelRequested(reason=reason):
            return replace(run, ending=run.ending or _P.CANCELLED, error=run.error or reason, interrupted=True)
    return run


def _task_after(task: Task, event: e.TaskEvent, entry: Entry) -> Task:
    allowed, status = TASK_TRANSITIONS[type(event)]
    if task.status not in allowed:
        raise JournalError(f'event {entry.seq}: {event.type} cannot come while "{task.name}" is {task.status}')
    # A step that the engine runs itself starts without being leased.
    attempt = task.attempt + (task.status is _T.READY and isinstance(event, e.TaskLeased | e.TaskStarted))
    if event.attempt not in (None, attempt):
        raise JournalError(f'event {entry.seq} is from attempt {event.attempt}, but "{task.name}" is at {attempt}')
    task = replace(task, status=status or task.status, attempt=attempt)
    if status is _T.READY:
        task = replace(task, launch=task.launch + 1, ready_at=entry.time, due_at=None, worker=None)
    elif status in FINISHED:
        task = replace(task, finished_at=entry.time, due_at=None)
    match event:
        case e.TaskScheduled():
            return replace(task, payload_seq=entry.seq)
        case e.TaskLeased():
            return replace(task, worker=event.worker)
        case e.TaskStarted():
            return replace(task, started_at=entry.time)
        case e.TaskSucceeded():
            return replace(task, output_seq=entry.seq, error=None)
        case e.TaskFailed():
            return replace(task, failures=task.failures + 1, error=event.error.message)
        case e.TaskRetryScheduled():
            return replace(task, due_at=entry.time + timedelta(seconds=event.delay), silent_since=None)
        case e.TaskLeaseExpired():
            return replace(task, silent_since=event.last_heartbeat)
        case e.TaskRequeued():
            return replace(task, losses=task.losses + 1)
        case e.TaskDeadLettered():
            return replace(task, error=event.error.message)
    return task


def _effect_after(effect: Effect | None, event: e.EffectEvent, entry: Entry) -> Effect:
    result_seq = effect.result_seq if effect else None
    if (result_seq is not None) != isinstance(event, e.SideEffectSkipped):
        known = "already" if result_seq else "not"
        raise JournalError(f'event {entry.seq}: {event.type} cannot come when "{event.key}" is {known} recorded')
    return Effect(
        event.task, event.key, event.call, entry.seq if isinstance(event, e.SideEffectRecorded) else result_seq
    )

"""The statuses in which each event may come, and the status that it leads to. None leaves the status as it is."""

from collections.abc import Mapping
from typing import Final

from perdure.core.model import events as e
from perdure.core.model.events import Event
from perdure.core.model.statuses import FINISHED, RunPhase, TaskStatus

_P, _T = RunPhase, TaskStatus
_LIVE: Final = {_P.CREATED, _P.QUEUED, _P.RUNNING}

RUN_TRANSITIONS: Final[Mapping[type[Event], tuple[set[RunPhase], RunPhase | None]]] = {
    e.RunHeld: ({_P.CREATED}, None),
    e.RunAdmitted: ({_P.CREATED}, None),
    e.RunQueued: ({_P.CREATED}, _P.QUEUED),
    e.RunStarted: ({_P.QUEUED}, _P.RUNNING),
    e.RunFailing: (_LIVE, None),
    e.RunCancelRequested: (_LIVE, None),
    e.RunPaused: (_LIVE, None),
    e.RunUnpaused: (_LIVE, None),
    e.RunTimedOut: ({_P.QUEUED, _P.RUNNING}, None),
    e.TimeSkipped: (_LIVE, None),
    e.RunDeleted: (_LIVE, None),
    e.UndoStarted: (_LIVE, None),
    e.FinallyStarted: ({_P.QUEUED, _P.RUNNING}, None),
    e.SignalReceived: (_LIVE, None),
    e.LateSignalReceived: (_LIVE, None),
    e.ToolEnded: ({_P.RUNNING}, None),
    e.RunSucceeded: ({_P.QUEUED, _P.RUNNING}, _P.SUCCEEDED),
    e.RunFailed: (_LIVE, _P.FAILED),
    e.RunCancelled: (_LIVE, _P.CANCELLED),
}
TASK_TRANSITIONS: Final[Mapping[type[Event], tuple[set[TaskStatus], TaskStatus | None]]] = {
    e.TaskScheduled: ({_T.PENDING}, _T.READY),
    e.TaskSkipped: ({_T.PENDING}, _T.SKIPPED),
    e.TaskCached: ({_T.PENDING}, _T.SUCCEEDED),
    e.TaskAdmitted: ({_T.READY, _T.RUNNING}, None),
    e.TaskUnthrottled: ({_T.READY}, None),
    e.TaskPaused: ({_T.READY}, _T.PENDING),
    e.TaskLeased: ({_T.READY}, _T.LEASED),
    e.TaskStarted: ({_T.READY, _T.LEASED}, _T.RUNNING),
    e.TaskMocked: ({_T.RUNNING}, None),
    e.TaskWaiting: ({_T.RUNNING}, _T.WAITING),
    e.ChildRequested: ({_T.RUNNING}, None),
    e.ChildDismissed: ({_T.WAITING}, None),
    e.TaskSucceeded: ({_T.RUNNING, _T.WAITING}, _T.SUCCEEDED),
    e.TaskFailed: ({_T.PENDING, _T.READY, _T.LEASED, _T.RUNNING, _T.WAITING}, _T.RETRYING),
    e.FailReached: ({_T.PENDING}, _T.DEAD),
    e.TaskRetryScheduled: ({_T.RETRYING}, None),
    e.TaskRetryDue: ({_T.RETRYING}, _T.READY),
    e.WorkerLost: ({_T.READY, _T.LEASED, _T.RUNNING}, None),
    e.TaskLeaseExpired: ({_T.LEASED, _T.RUNNING}, _T.RETRYING),
    e.TaskRequeued: ({_T.READY, _T.RETRYING}, _T.READY),
    e.TaskDeadLettered: ({_T.READY, _T.RETRYING, _T.CANCELLED}, _T.DEAD),
    e.TaskCancelled: (set(_T) - FINISHED, _T.CANCELLED),
    e.TaskInherited: ({_T.PENDING}, None),  # It names the status itself.
    e.TaskAssumed: ({_T.PENDING}, _T.SUCCEEDED),
    e.LoopStarted: ({_T.RUNNING}, None),
    e.GroupStarted: ({_T.RUNNING}, None),
    e.GroupRetryScheduled: ({_T.RUNNING}, None),
    e.LoopFailed: ({_T.RUNNING}, _T.DEAD),
    e.IterationStarted: ({_T.RUNNING}, None),
    e.IterationFailing: ({_T.RUNNING}, None),
    e.IterationTimedOut: ({_T.RUNNING}, None),
    e.IterationUndoing: ({_T.RUNNING}, None),
    e.IterationPassed: ({_T.RUNNING}, None),
    e.IterationFinished: ({_T.RUNNING}, None),
    e.IterationInherited: ({_T.RUNNING}, None),
    e.SideEffectStarted: ({_T.RUNNING}, None),
    e.SideEffectRecorded: ({_T.RUNNING}, None),
    e.SideEffectUnstorable: ({_T.RUNNING}, None),
    e.SideEffectSkipped: ({_T.RUNNING}, None),
    e.CheckpointSaved: ({_T.RUNNING}, None),
    e.FaultInjected: ({_T.READY, _T.LEASED, _T.RUNNING}, None),
}

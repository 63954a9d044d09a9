"""What each of Perdure's words means. The dashboard and the manual both show this table."""

import inspect
from collections.abc import Mapping
from typing import Final

from perdure.core.model.events import TYPES
from perdure.core.model.statuses import LetterStatus, RunPhase, ScenarioPhase, TaskStatus, WorkerStatus

TERMS: Final = {
    "workflow": "A definition: steps, their order and their parameters. It never runs by itself.",
    "run": "One execution of a workflow. It keeps its own copy of the definition, and never changes once it has ended.",
    "run without an object": "A run that exists only in Postgres, as with `runObjects: false`. kubectl omits it.",
    "step": "One part of a workflow, such as a script, a request, a wait or a loop.",
    "task": "One step of one run, in one iteration, such as `each[3].charge`.",
    "iteration": "One pass through the body of a loop, counted from 0.",
    "group": "The tasks that a `uses` step inlines from another Workflow, such as `deploy.build`.",
    "attempt": "One try at a task. Each has a worker, a lease and a log of its own.",
    "worker": "What makes an attempt: a Pod, a slot of a pool, or on a laptop a process.",
    "starting ahead": "Starting a step's Pod while the steps before it run, so that the step need not wait for it.",
    "pool": "Long-lived workers that take on one task after another, so that no step waits for a Pod.",
    "slot": "Room for one: a worker of a pool, or a place under a `concurrency` limit.",
    "trigger": "A schedule or a webhook that starts runs of a workflow.",
    "child": "A run that a step of another run has started, and waits for.",
    "workspace": "A volume, or on a laptop a folder, that the steps of one run share.",
    "file": "What a step has saved or a user has uploaded, for other steps to load. It may be a whole folder.",
    "heartbeat": "A worker's sign of life, every three seconds by default.",
    "lease": "A worker's right to speak for a task. Heartbeats renew it, and five missed ones end it.",
    "silence": "The time from the last that was heard of a worker until its lease expired.",
    "recovery": "A task succeeding after its worker was lost, with no effect performed twice.",
    "cause": "An error, less its numbers and IDs. Failed jobs are grouped by it.",
    "tick": "One time at which a schedule starts a run.",
    "backfill": "Running the past ticks of a schedule that have no run.",
    "effect": "Something that a step does to the outside, under a key. Once recorded, it is never performed again.",
    "undo": "What reverses a step when its run ends badly. It is a task of its own, such as `charge/undo`.",
    "outcome unknown": "The task was cut short while its side effect may have been under way. Look before you retry.",
    "in doubt": "Of a task whose outcome is unknown. A resume must `skip` or `rerun` it.",
    "stale": "Of a task whose result may no longer hold, as after a refund. A resume must `rerun` or `keep` it.",
    "dead letter": "The record of a task that will not be tried again unasked. The dashboard calls it a failed job.",
    "resume": "To go on from a run that has ended, in a new one that inherits what had succeeded.",
    "signal": "A named message to a run, such as an approval, for which a step can wait.",
    "approval": "A signal that counts only from the `approvers` of its wait, and only while that is open.",
    "actor": "Who caused an event: the name that Kubernetes gives their token, or a mark in brackets.",
    "journal": "All events of a run, numbered from 1 with no gap. Nothing in it is ever changed.",
    "replay": "Rebuilding a run from its journal alone, to compare it with what the database holds.",
    "scenario": "A run that is broken on purpose, with what is expected of its recovery.",
    "fault": "One break that a scenario makes, such as deleting a worker's Pod.",
    "seed": "The number that decides which of a scenario's faults fire. The same seed gives the same faults.",
    "check": "One thing that a scenario's verdict looks at, with its evidence.",
}
STATUSES: Final[Mapping[str, Mapping[str, str]]] = {
    "run": {
        RunPhase.CREATED: "It is accepted, and no task is ready yet. It may be waiting for a slot.",
        RunPhase.QUEUED: "Its first tasks are ready, and none has started.",
        RunPhase.RUNNING: "A task has started, and the run has not ended.",
        RunPhase.SUCCEEDED: "It ended well.",
        RunPhase.FAILED: "It ended because a task was dead, it reached a `fail`, or its time was up.",
        RunPhase.CANCELLED: "It ended because someone cancelled or deleted it, or its parent or its `concurrency` did.",
    },
    "task": {
        TaskStatus.PENDING: "What it needs has not finished, or its run is paused.",
        TaskStatus.READY: "It waits for a worker, or first for room under its `concurrency` or `rateLimit`.",
        TaskStatus.LEASED: "A worker has claimed it, and is about to start.",
        TaskStatus.RUNNING: "Its step is running.",
        TaskStatus.WAITING: "It waits for a time, a signal or a child, and holds no worker.",
        TaskStatus.RETRYING: "An attempt failed, and the next is not due yet.",
        TaskStatus.SUCCEEDED: "It has its output, and never runs again unasked.",
        TaskStatus.SKIPPED: "Its condition was false, or something it needs was skipped.",
        TaskStatus.CANCELLED: "It was stopped, or never begun, because its run or iteration ended badly.",
        TaskStatus.DEAD: "It failed for good.",
    },
    "worker": {
        WorkerStatus.HEALTHY: "Its heartbeats arrive.",
        WorkerStatus.SUSPECT: "It has missed three heartbeats, and still holds its lease.",
        WorkerStatus.LOST: "It has missed five heartbeats, or was seen to die. Its lease is gone.",
        WorkerStatus.STOPPED: "It said goodbye.",
    },
    "dead letter": {
        LetterStatus.PENDING: "Nobody has dealt with it.",
        LetterStatus.REQUEUED: "A new run has taken it on.",
        LetterStatus.DISCARDED: "Someone gave up on its task.",
    },
    "scenario": {
        ScenarioPhase.RUNNING: "Its run has not ended, or a fault has not played out.",
        ScenarioPhase.PASSED: "Every check holds.",
        ScenarioPhase.FAILED: "A check does not hold.",
    },
}
EVENTS: Final = {name: " ".join(inspect.cleandoc(kind.__doc__ or "").split()) for name, kind in TYPES.items()}
# A colour and a shape for each status, so that none is told by its colour alone.
LOOKS: Final = {
    **dict.fromkeys(("SUCCEEDED", "PASSED", "HEALTHY"), ("good", "check")),
    **dict.fromkeys(("FAILED", "DEAD", "LOST"), ("bad", "cross")),
    **dict.fromkeys(("RUNNING", "LEASED"), ("busy", "spin")),
    **dict.fromkeys(("CREATED", "QUEUED", "READY"), ("busy", "clock")),
    **dict.fromkeys(("CANCELLED", "DISCARDED", "STOPPED"), ("idle", "stop")),
    "PENDING": ("idle", "ring"),
    "SKIPPED": ("idle", "skip"),
    "WAITING": ("wait", "pause"),
    "RETRYING": ("warn", "again"),
    "REQUEUED": ("busy", "again"),
    "SUSPECT": ("warn", "alert"),
}

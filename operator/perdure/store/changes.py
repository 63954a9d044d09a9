"""A change to one run, and the statement that writes the changes of several runs at once."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from typing import Final

from typing_extensions import TypedDict

from perdure.core.model import events as e
from perdure.core.model.entries import Entry
from perdure.core.model.names import FIRST_TRY, launch_name
from perdure.core.model.projection import Effect, Iteration, Projection, Run, Task
from perdure.core.model.records import Limit
from perdure.primitives.files import digests_in
from perdure.primitives.values import Json
from perdure.store.database import Session, adapter
from perdure.store.dispatch.leases import Grant

_ENDS_AN_ATTEMPT: Final = (e.TaskSucceeded, e.TaskFailed, e.TaskCancelled, e.TaskLeaseExpired)
_OF_A_RUNS_TICKET: Final = (e.RunHeld, e.RunAdmitted)
# The parts that only call a function, which Postgres would skip unless the result had a column for it.
_COLUMNS: Final = frozenset({"files"})


@dataclass(slots=True)
class Commit:
    """Events that are written together, and the state that they changed."""

    after: int
    now: datetime
    change: Projection
    slack: float | None = None
    """When `now` is an estimate: by how many seconds it may be behind the database's clock."""
    entries: list[Entry] = field(default_factory=list)
    tasks_before: dict[int, Task] = field(default_factory=dict)
    """By the number of each event of an attempt: its task as that event found it."""
    grants: list[Grant] = field(default_factory=list)
    upcoming: list[Task] = field(default_factory=list)
    """The tasks whose workers may start ahead of them."""
    wake_at: datetime | None = None

    @property
    def moves_tickets(self) -> bool:
        run = self.change.run
        is_a_turn = run.finished_at or any(type(entry.event) in _OF_A_RUNS_TICKET for entry in self.entries)
        return bool(run.concurrency and is_a_turn) or any(task.concurrency for task in self.change.tasks.values())


@dataclass(frozen=True, slots=True)
class Packed:
    uid: str
    parts: frozenset[str]
    json: str


class _Claimant(TypedDict):
    task: str
    launch: int
    concurrency: Limit
    is_wanted: bool
    is_held: bool


class _Change(TypedDict):
    after: int
    now: datetime
    slack: float | None
    wake_at: datetime | None
    run: Run
    events: list[dict[str, str | int | None]]
    tasks: list[Task]
    iterations: list[Iteration]
    signals: dict[str, int]
    effects: list[Effect]
    dead_letters: list[dict[str, Json]]
    retried_groups: list[str]
    launches: list[dict[str, str | datetime | bool | None]]
    leases: list[Grant]
    tickets: list[_Claimant]
    children: list[dict[str, object]]
    dismissals: list[str]
    files: list[str] | None


def pack(commit: Commit) -> Packed:
    state, tasks = commit.change, list(commit.change.tasks.values())
    events = [entry.row() for entry in commit.entries]
    dismissals = [task.name for task in tasks if task.has_given_up_its_child]
    change = _Change(
        after=commit.after,
        now=commit.now,
        slack=commit.slack,
        wake_at=commit.wake_at,
        run=state.run,
        events=events,
        tasks=tasks,
        iterations=list(state.iterations.values()),
        signals=state.signals,
        effects=list(state.effects.values()),
        dead_letters=[
            {"id": event.id, "task": event.task, "seq": entry.seq, "outcome_unknown": event.outcome_unknown}
            | {"error": {"reason": event.error.reason, "message": event.error.message}}
            for entry in commit.entries
            if type(event := entry.event) is e.TaskDeadLettered
        ],
        retried_groups=[
            event.task
            for entry in commit.entries
            if type(event := entry.event) is e.IterationStarted
            and state.tasks[event.task].is_a_started_group
            and event.index != FIRST_TRY
        ],
        launches=[
            *(_launch(state.run, task, is_ready=True) for task in tasks if task.is_launched),
            *(_launch(state.run, task, is_ready=False) for task in commit.upcoming),
        ],
        leases=commit.grants,
        tickets=list(_claimants(state)) if commit.moves_tickets else [],
        children=[
            {"name": event.name, "task": event.task, "seq": entry.seq}
            # Polled from the start if no dismissal will mark it: a tool call has none, nor has the release before.
            | {"is_watched": bool(event.call) or event.task in dismissals or state.run.format < e.FORMAT}
            for entry in commit.entries
            if type(event := entry.event) is e.ChildRequested
        ],
        dismissals=dismissals,
        files=[*{digest for event in events for digest in digests_in(str(event["data"]))}] or None,
    )
    needs = {
        "iterations": state.iterations,
        "signals": state.signals,
        "effects": state.effects,
        "dead_letters": change["dead_letters"],
        "old_dead_letters": change["retried_groups"],
        "launches": commit.upcoming or any((task.launch or task.finished_at) and not task.pool for task in tasks),
        "tickets": change["tickets"],
        "children": change["children"],
        "dismissals": dismissals,
        "files": change["files"],
        "new_leases": commit.grants,
        "old_leases": any(type(entry.event) in _ENDS_AN_ATTEMPT for entry in commit.entries),
    }
    parts = frozenset(part for part, is_needed in needs.items() if is_needed)
    return Packed(state.run.uid, parts, adapter(_Change).dump_json(change, exclude_none=True).decode())


def _launch(run: Run, task: Task, *, is_ready: bool) -> dict[str, str | datetime | bool | None]:
    return {"name": launch_name(run, task), "task": task.name, "ready_at": task.ready_at, "is_ready": is_ready}


def _claimants(state: Projection) -> Iterator[_Claimant]:
    if (run := state.run).concurrency:
        yield _Claimant(
            task="", launch=0, concurrency=run.concurrency, is_wanted=not run.finished_at, is_held=run.is_held
        )
    for task in state.tasks.values():
        if limit := task.concurrency:
            yield _Claimant(
                task=task.name,
                launch=task.launch,
                concurrency=limit,
                is_wanted=task.wants_its_slot,
                is_held=task.lacks_a_slot,
            )


async def append(db: Session, changes: Sequence[Packed]) -> tuple[set[str], datetime]:
    """The runs whose change was written, and the time. Each of the others no longer ends where its change began."""
    # In one order everywhere, or two replicas could each lock a run that the other's statement wants next.
    changes = sorted(changes, key=lambda change: change.uid)
    parts = frozenset().union(*(change.parts for change in changes))
    [row] = await db.execute(
        "+".join(["append.runs", *sorted(parts - _COLUMNS), "result", *(parts & _COLUMNS)]),
        uids=[change.uid for change in changes],
        changes=f"[{','.join(change.json for change in changes)}]",
    )
    return set(row["appended"]), row["now"]

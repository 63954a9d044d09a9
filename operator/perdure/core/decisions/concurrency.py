"""Who gets a slot under a `concurrency` limit, and who is turned away."""

import itertools
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import TypeAlias

from perdure.core.decisions.queries import Querying, evaluate, read_field
from perdure.core.decisions.run_state import RunState
from perdure.core.model import events as e
from perdure.core.model.events import Event
from perdure.core.model.names import span_id, step_path
from perdure.core.model.projection import Run, Task
from perdure.core.model.records import Limit, Parent
from perdure.expressions.templates import ExpressionError
from perdure.primitives import limits
from perdure.primitives.conversions import read_key
from perdure.primitives.values import Json


@dataclass(frozen=True, slots=True)
class Ticket:
    """The place of a run, or of one launch of a task, among those with the same key."""

    id: int
    run: str
    run_name: str
    task: str
    """Empty for a run."""
    launch: int
    concurrency: Limit
    slot: int | None
    is_admitted: bool
    is_ours: bool
    """Whether this driver may let it in."""
    is_leaving: bool
    """Whether its run can no longer be cancelled, or has been."""


@dataclass(frozen=True, slots=True)
class Admit:
    ticket: Ticket
    slot: int


@dataclass(frozen=True, slots=True)
class Cancel:
    ticket: Ticket
    reason: str


Admission: TypeAlias = Admit | Cancel


def admit(tickets: Sequence[Ticket]) -> Iterator[Admission]:
    """For the tickets of one key, oldest first.

    The slot is always the lowest free one, and so below the limit. The database lets one ticket have each slot, so the
    limit holds although two replicas admit at once, on views that are both out of date.
    """
    taken = {ticket.slot for ticket in tickets if ticket.slot is not None}
    ahead = [ticket for ticket in tickets if ticket.slot is not None]
    yield from (
        Admit(each, each.slot) for each in ahead if each.slot is not None and each.is_ours and not each.is_admitted
    )
    # Those who share a key may differ in their limits, and none of them is to be exceeded.
    lowest = min((each.concurrency.limit for each in ahead), default=limits.SLOTS)
    for ticket in (each for each in tickets if each.slot is None and each.is_ours):
        limit, policy = min(ticket.concurrency.limit, lowest), ticket.concurrency.policy
        if len(ahead) == len(taken) < limit:
            taken.add(slot := next(number for number in itertools.count() if number not in taken))
            lowest = limit
            yield Admit(ticket, slot)
        elif policy == "Skip":
            yield Cancel(ticket, f'by the policy Skip, as run "{ahead[0].run_name}" was under way')
            continue
        elif policy == "Replace":
            # One that queues, as a retry does, was promised its turn.
            surplus = [old for old in ahead if old.concurrency.policy != "Queue"][: max(0, len(ahead) + 1 - limit)]
            yield from (
                Cancel(old, f'to be replaced by run "{ticket.run_name}"') for old in surplus if not old.is_leaving
            )
        ahead.append(ticket)


def request_run_slot(state: RunState) -> Querying[Event | None]:
    """The event with which a run asks for its slot, or fails for a bad key. None if it needs no slot."""
    run, context, wanted = state.run, state.context, state.plan.concurrency
    if wanted is None:
        return None
    try:
        fields = yield from evaluate({"key": wanted.key} if wanted.key else {}, scope="")
        key = read_field("concurrency", "key", fields, read_key) or run.workflow or run.name
    except ExpressionError as error:
        return e.RunFailing(error=str(error))
    # Someone has asked for this very run, and for nothing to be thrown away.
    is_owed = context.resumes or (context.cause and context.cause.is_backfill)
    limit = Limit(key=key, limit=wanted.limit, policy="Queue" if is_owed else wanted.policy)
    return e.RunHeld(concurrency=_within(context.parent.holders if context.parent else {}, limit))


def nested(state: RunState, task: Task, limit: Limit | None) -> Limit | None:
    """What a task asks for, given the slots that are held around it."""
    if limit is None:
        return None
    loops = (loop for loop, _ in state.around(task.scope))
    return _within(holders(state.context.parent, state.run, loops, of_runs=limit.is_of_runs), limit)


def holders(parent: Parent | None, run: Run, loops: Iterable[Task], *, of_runs: bool) -> dict[str, str]:
    """The keys, of runs or of steps, that are held around a task in these loops. Each has an ID of its holder."""
    found = dict(parent.holders if of_runs else parent.step_holders) if parent else {}
    found |= {run.concurrency.key: run.uid} if run.concurrency and of_runs else {}
    held = ((loop.name, loop.concurrency) for loop in loops if loop.concurrency and loop.is_looping)
    return found | {limit.key: span_id(run.uid, name) for name, limit in held if limit.is_of_runs == of_runs}


def _within(holders: Mapping[str, str], wanted: Limit) -> Limit:
    """It would wait for ever for a slot that is freed only after it. So those inside take turns within that slot."""
    key = wanted.key
    while key in holders:
        key = f"{key}/{holders[key][:8]}"
    return wanted if key == wanted.key else Limit(key=key, limit=1, is_of_runs=wanted.is_of_runs)


def task_key(state: RunState, task: Task, field: str, fields: Mapping[str, Json]) -> str:
    """Of its `concurrency` or its `rateLimit`. `fields` are the step's evaluated templates."""
    path = step_path(task.name)
    # A step has one key, whoever inlines its Workflow.
    if around := state.plan.group_around(path):
        own = f"{around[1].workflow}/{path.removeprefix(f'{around[0]}.')}"
    else:
        own = f"{state.run.workflow or state.run.name}/{path}"
    return read_field(field, "key", fields.get(field, {}), read_key) or own

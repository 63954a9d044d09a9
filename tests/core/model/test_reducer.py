from datetime import UTC, datetime

import pytest

from perdure.core.model import events as e
from perdure.core.model.entries import Entry, JournalError
from perdure.core.model.reducer import replay
from perdure.core.model.transitions import RUN_TRANSITIONS, TASK_TRANSITIONS
from tests.support.builders import flow, job
from tests.support.decisions import run_created

TIME = datetime(2030, 1, 1, tzinfo=UTC)
CREATED = run_created(flow(job("a")))
UNTIL_STARTED = (
    *(CREATED, e.RunQueued(), e.TaskScheduled(task="a")),
    *(e.TaskLeased(task="a", attempt=1, worker="w"), e.RunStarted(), e.TaskStarted(task="a", attempt=1)),
)
SUCCEEDED = e.TaskSucceeded(task="a", attempt=1, output={"x": [1]})
WHOLE = (*UNTIL_STARTED, SUCCEEDED, e.RunSucceeded())
RECORDED = e.SideEffectRecorded(task="a", attempt=1, key="k", call="c")


def numbered(events):
    return [Entry(seq, TIME, event) for seq, event in enumerate(events, start=1)]


def test_a_journal_alone_rebuilds_the_run():
    state = replay(Entry.parse(entry.export()) for entry in numbered(WHOLE))
    assert (state.run.phase, state.run.seq, state.run.counts) == ("SUCCEEDED", 8, {"SUCCEEDED": 1})
    assert (state.tasks["a"].attempt, state.tasks["a"].output_seq) == (1, 7)


@pytest.mark.parametrize("missing", range(len(WHOLE) - 1))
def test_a_gap_is_refused_wherever_it_is(missing):
    entries = numbered(WHOLE)
    del entries[missing]
    with pytest.raises(JournalError, match="has a gap"):
        replay(entries)


@pytest.mark.parametrize(
    ("events", "said"),
    [
        ((), "is empty"),
        ((e.RunQueued(),), "begins with RUN_CREATED"),
        ((*WHOLE, e.RunCancelled()), "follows the end"),
        ((*UNTIL_STARTED, SUCCEEDED, SUCCEEDED), 'cannot come while "a" is SUCCEEDED'),
        ((*UNTIL_STARTED, e.TaskSucceeded(task="a", attempt=2)), "is from attempt 2"),
        ((*UNTIL_STARTED, e.RunSucceeded()), "cannot come while the run is RUNNING"),
        ((*UNTIL_STARTED, RECORDED, RECORDED), "already recorded"),
        ((CREATED, e.TaskScheduled(task="b")), "unknown task"),
        ((CREATED.model_copy(update={"format": e.FORMAT + 1}),), "needs a newer Perdure"),
    ],
)
def test_a_journal_that_cannot_have_happened_is_refused(events, said):
    with pytest.raises(JournalError, match=said):
        replay(numbered(events))


def test_an_unknown_type_is_refused():
    with pytest.raises(JournalError, match='unknown type "RUN_EXPLODED"'):
        Entry.parse(Entry(1, TIME, CREATED).export() | {"type": "RUN_EXPLODED"})


def test_every_type_of_event_has_a_rule():
    assert set(e.TYPES.values()) == {e.RunCreated, *RUN_TRANSITIONS, *TASK_TRANSITIONS}


LOOPING = (*UNTIL_STARTED, e.LoopStarted(task="a", size=2, max_failures=0))
SIGNAL = e.SignalReceived(name="go", payload=None, at=TIME)


def opened(index):
    return e.IterationStarted(task="a", index=index, steps=[])


def closed(index):
    return e.IterationFinished(task="a", index=index, status="SUCCEEDED")


@pytest.mark.parametrize(
    ("events", "said"),
    [
        ((CREATED, e.RunStarted()), "the run is CREATED"),
        ((*UNTIL_STARTED, e.FinallyStarted(tasks=[], timeout=1)), "the run is RUNNING"),
        ((*UNTIL_STARTED, SIGNAL, SIGNAL), "has already come"),
        ((CREATED, e.TaskScheduled(task="a", concurrency={"key": "k", "limit": 1}), UNTIL_STARTED[3]), "has no slot"),
        ((*UNTIL_STARTED, opened(0)), "is not looping"),
        ((*LOOPING, opened(1)), "the cursor is at 0"),
        ((*LOOPING, opened(0), opened(1), opened(2)), "the cursor is at 2"),
        ((*LOOPING, closed(0)), "is not under way"),
        ((*LOOPING, opened(0), closed(0), closed(0)), "is not under way"),
        (
            (*UNTIL_STARTED, e.SideEffectSkipped(task="a", attempt=1, key="k", call="c", result_seq=1)),
            "is not recorded",
        ),
    ],
)
def test_an_event_that_the_state_rules_out_is_refused(events, said):
    with pytest.raises(JournalError, match=said):
        replay(numbered(events))


def test_an_event_that_comes_twice_is_out_of_order():
    with pytest.raises(JournalError, match="is out of order"):
        replay([*(entries := numbered(UNTIL_STARTED)), entries[-1]])


def test_a_task_has_a_time_of_ending_only_once_it_has_ended():
    assert [replay(numbered(events)).tasks["a"].finished_at for events in (UNTIL_STARTED, WHOLE)] == [None, TIME]

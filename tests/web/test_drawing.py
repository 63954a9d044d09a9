from perdure.core import glossary
from perdure.core.model import statuses
from perdure.store import history
from perdure.web.run import timeline
from tests.support.builders import flow, job
from tests.support.rig import LEASE


async def test_events_are_sorted_into_the_attempts_that_they_belong_to(rig):
    run = await rig.begin(flow(job("a")))
    await rig.engine.launches.vanished("shop", run.launch_of("a"), "its Pod was deleted")
    lost = await run.start("a")
    await rig.let_pass(2)
    await lost.begin_effect("charge")
    await rig.let_pass(LEASE)
    await run.fail("a")
    await rig.let_pass(1)
    await run.claim("a")
    await rig.let_pass(LEASE)
    events = (
        await history.latest_events(rig.engine.db, run.uid, history.EventFilter(["a"]), before=99, limit=99)
    ).items
    [attempts] = timeline.attempts_in(reversed(events)).values()
    assert [(each.number, each.status) for each in attempts] == [
        (1, "LOST"),
        (1, "LOST"),
        (2, "FAILED"),
        (3, "LOST"),
        (4, "READY"),
    ]
    assert (attempts[2].start.time - attempts[1].silent_since).total_seconds() == LEASE


def test_every_status_and_event_is_explained_and_has_a_shape():
    kinds = statuses.RunPhase, statuses.TaskStatus, statuses.WorkerStatus, statuses.LetterStatus, statuses.ScenarioPhase
    assert [list(each) for each in glossary.STATUSES.values()] == [list(kind) for kind in kinds]
    assert (set(glossary.LOOKS), all(glossary.EVENTS.values())) == ({each for kind in kinds for each in kind}, True)

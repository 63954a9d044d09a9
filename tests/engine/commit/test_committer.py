import asyncio

import pytest

from perdure.chaos.hooks import FaultHooks
from perdure.engine.commit import clock, committer
from perdure.engine.engine import open_engine
from perdure.engine.errors import NotFoundError, NotOursError
from perdure.store import runs
from tests.support.builders import flow, job, loop, value, wait
from tests.support.postgres import sql
from tests.support.rig import HEARTBEAT, Rig

CHAIN = flow(
    job("a"), job("b", needs=["a"], input="${{ steps.a.output }}"), job("c", needs=["b"]), defaults={"pool": "warm"}
)


def spy_on(db, monkeypatch):
    """The names of the queries from now on."""
    asked, execute = [], db.execute

    async def noting(query, /, **params):
        asked.append(query.partition("+")[0])
        return await execute(query, **params)

    monkeypatch.setattr(db, "execute", noting)
    return asked


async def test_by_the_real_clock_a_step_in_a_chain_takes_one_statement(database, monkeypatch):
    # However slow this machine is.
    monkeypatch.setattr(clock, "_VALID_SECONDS", 3600)
    monkeypatch.setattr(clock, "_MAX_LAG", clock.timedelta(hours=1))
    monkeypatch.setattr(committer, "SLACK_SECONDS", 3600)
    monkeypatch.setattr(committer, "_BATCH_SECONDS", 3600)
    async with (
        open_engine(database, driver="operator", heartbeat=HEARTBEAT, chaos=FaultHooks) as engine,
        Rig(database, engine) as rig,
    ):
        await rig.begin(CHAIN)
        await (worker := await rig.pool_worker()).claim()
        asked, rig.settle = spy_on(engine.db, monkeypatch), lambda: asyncio.sleep(0)
        [lease] = await worker.succeed(7, then_claim="the-request-for-the-next-one", keeps_its_turn=True)
    assert (lease.input, lease.is_started, asked) == (7, True, ["append.runs"])


async def test_a_run_that_another_replica_has_changed_is_read_afresh(rig, replica):
    run = await rig.begin(flow(wait("w", signal="go"), wait("x", signal="on")))
    await run.through(replica).signal("go")
    await run.signal("on")
    assert await run.phase() == "SUCCEEDED"


async def test_a_run_without_a_journal_or_one_that_is_set_aside_cannot_be_changed(rig):
    await rig.engine.runs.set_aside((run := await rig.begin(CHAIN)).uid)
    for uid, error in (("unknown", NotFoundError), (run.uid, NotOursError)):
        with pytest.raises(error):
            await rig.engine.runs.advance(uid)


@pytest.mark.parametrize(
    "bound", [{"_BATCH_EVENTS": 10, "_BATCH_SECONDS": 3600}, {"_BATCH_EVENTS": 10_000, "_BATCH_SECONDS": -1}]
)
async def test_a_long_change_is_committed_in_parts_and_the_timers_go_on_with_it(rig, monkeypatch, bound):
    for name, limit in bound.items():
        monkeypatch.setattr(committer, name, limit)
    run = await rig.accept(flow(loop("each", value("v", 1), count=10)))
    await rig.engine.runs.advance(run.uid)
    assert len(await run.journal()) < 15
    await rig.settle()
    assert (await run.phase(), await runs.timers(rig.engine.db, "operator", 9)) == ("SUCCEEDED", [])


async def test_a_timer_that_was_lost_is_set_again_by_a_change_that_writes_no_event(rig):
    run = await rig.begin(flow(wait("w", "1m")))
    sql(rig.url, "UPDATE perdure.runs SET wake_at = NULL")
    await rig.engine.runs.advance(run.uid)
    assert [each.seconds for each in await runs.timers(rig.engine.db, "operator", 9)] == [60]


async def test_time_is_skipped_while_nothing_else_can_change_the_runs(rig):
    run = await rig.begin(flow(wait("w", "1m", signal="go")))

    async def how_long():
        signalling.append(asyncio.create_task(run.signal("go")))
        await runs.now(rig.engine.db)
        await asyncio.wait(signalling, timeout=0.1)
        return 10

    signalling = []
    await rig.engine.runs.skip_time([run.uid], how_long)
    await signalling[0]
    assert (await run.journal()).has_in_order("TIME_SKIPPED", "SIGNAL_RECEIVED")


async def test_after_a_failover_nothing_that_was_cached_is_trusted(rig, monkeypatch):
    worker = await (await rig.begin(flow(job("a", input=1), job("b")))).claim("a")
    await rig.engine.clear_caches()
    asked = spy_on(rig.engine.db, monkeypatch)
    await worker.start()
    await worker.claim()
    assert (asked[0], asked.count("journal.at")) == ("leases.by_token", 2)

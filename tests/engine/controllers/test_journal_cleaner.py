from datetime import timedelta

import pytest

from perdure.store import retention
from perdure.store.retention import Lifetimes
from tests.support.builders import call, flow, job, value
from tests.support.postgres import sql

DAY = 86_400
A_DAY = Lifetimes(journal=timedelta(days=1))


async def resync(rig, days, defaults=A_DAY, **bounds):
    """The names of the runs that are left."""
    rig.be_down_for(days * DAY)
    sql(rig.url, "UPDATE perdure.runs SET published = revision")
    await retention.remove_journals(rig.engine.db, defaults, **{"runs": 99, "events": 999} | bounds)
    return [name for [name] in sql(rig.url, "SELECT name FROM perdure.runs ORDER BY id")]


async def test_nothing_is_removed_until_a_workflow_or_the_installation_says_so(rig):
    for name, kept in (("unsaid", None), ("short", "1h"), ("long", "30d")):
        await rig.begin(flow(value("a", 1), retention={"journal": kept}), name=name)
    await rig.begin(flow(job("a")), name="unfinished")
    assert await resync(rig, 2, Lifetimes()) == ["unsaid", "long", "unfinished"]
    assert await resync(rig, 0) == ["long", "unfinished"]
    assert await resync(rig, 29) == ["unfinished"]


async def test_a_run_goes_whole_from_every_table_although_it_is_larger_than_a_batch(rig):
    for name in "ab":
        worker = await (await rig.begin(flow(job("a")), name=name)).start("a")
        await worker.begin_effect("k")
        await worker.print("text")
        await worker.succeed()
        rig.be_down_for(1)
    assert await resync(rig, 2, events=1) == ["b"]
    for table in ("events", "tasks", "effects", "leases", "logs"):
        assert sql(rig.url, f"SELECT count(DISTINCT run) FROM perdure.{table}") == [(1,)]


async def test_a_run_with_a_pending_dead_letter_stays(rig):
    await (run := await rig.begin(flow(job("a")))).work_off("a")
    assert await resync(rig, 2) == ["run"]
    await run.discard("a")
    assert await resync(rig, 0) == []


async def test_a_run_and_its_retries_go_together_when_the_last_one_s_time_is_up(rig):
    await (run := await rig.begin(flow(job("a")))).work_off("a")
    again = await run.resume()
    assert await resync(rig, 2) == ["run", "again"]
    await again.work_off()
    assert await resync(rig, 0.5) == ["run", "again"]
    assert await resync(rig, 1) == []


async def test_a_child_stays_while_its_parent_may_be_retried(rig):
    await rig.define("child", flow(job("a")))
    parent = await rig.begin(flow(call("c", "child"), retention={"journal": "9d"}))
    await parent.child("c").work_off("a")
    # As 0.1 has left it. Today the parent's letter would go along.
    rig.connection.execute("UPDATE perdure.dead_letters SET status = 'DISCARDED' WHERE task = 'a'")
    assert len(await resync(rig, 2)) == 2
    await parent.discard("c")
    assert await resync(rig, 0) == ["run"]


async def test_a_parent_whose_child_s_journal_is_gone_does_not_start_that_afresh(rig):
    await rig.define("child", flow(job("a")))
    await (parent := await rig.begin(flow(call("c", "child"), retention={"journal": "9d"}))).cancel()
    await resync(rig, 2)
    assert "has been removed" in (await (await parent.resume()).detail()).error


@pytest.mark.parametrize(("own", "days"), [({}, 7), ({"run": "2d"}, 2), ({"run": "30d", "journal": "3d"}, 3)])
async def test_a_run_object_goes_at_its_time_and_before_its_journal(rig, own, days):
    await rig.begin(flow(value("a", 1), retention=own), name="theirs")
    ours, defaults = await rig.begin(flow(value("a", 1), retention=own), name="ours"), Lifetimes(run=timedelta(days=7))
    sql(rig.url, "UPDATE perdure.runs SET is_disposable = name = 'ours'")
    for passing, expired in ((days - 0.1, []), (0.2, [ours.uid])):
        assert "ours" in await resync(rig, passing, defaults)
        assert [run.uid for run in await retention.expired_objects(rig.engine.db, defaults, 9)] == expired


async def test_nothing_that_a_retry_may_need_goes_once_the_dead_letter_has_passed_to_that(rig):
    await rig.define("child", flow(job("a")))
    parent = await rig.begin(flow(call("c", "child"), job("broken"), concurrency={}))
    await parent.work_off("broken")
    await rig.begin(flow(job("in-the-way"), concurrency={}))
    await parent.resume()
    sql(rig.url, "UPDATE perdure.runs SET is_disposable = true")
    assert (len(await resync(rig, 2)), await retention.expired_objects(rig.engine.db, A_DAY, 9)) == (4, [])


async def test_a_parent_stays_for_the_dead_letter_of_its_grandchild(rig):
    await rig.define("grandchild", flow(job("a", continueOnFailure=True)))
    await rig.define("child", flow(call("c", "grandchild")))
    await (grandchild := (await rig.begin(flow(call("c", "child")))).child("c").child("c")).work_off("a")
    assert len(await resync(rig, 2)) == 3
    await grandchild.discard("a")
    assert await resync(rig, 0) == []

import asyncio
from dataclasses import replace
from datetime import timedelta

import pytest

from perdure.engine.errors import ConflictError, NotOursError
from perdure.kube.progress_mark import ProgressMark
from perdure.store import objectless, retention, runs
from perdure.store.retention import Lifetimes
from tests.support.builders import call, flow, job, wait
from tests.support.objects import Leases
from tests.support.postgres import sql
from tests.support.rig import SHOP, turn

WAITS = flow(wait("gate", signal="go"), job("pay", needs=["gate"], pool="warm"))


@pytest.fixture
def leases():
    return Leases()


@pytest.fixture
def start(rig, leases):
    """A replica's mark, once it has checked the database."""

    async def start(is_rewound=None):
        await turn(mark := ProgressMark(leases, rig.engine, "system", is_rewound or asyncio.Event()))
        return mark

    return start


def back_up(rig):
    """Returns what puts the count back, as a restore does."""
    [(epoch, progress)] = sql(rig.url, "SELECT epoch, progress FROM perdure.drivers")
    return lambda: sql(rig.url, f"UPDATE perdure.drivers SET epoch = '{epoch}', progress = {progress}")


async def is_set_aside(run):
    return "set aside" in ((await run.detail()).message or "")


async def test_a_restart_sets_nothing_aside(rig, start):
    mark = await start()
    run = await rig.begin(WAITS, has_object=False)
    await turn(mark)
    await asyncio.gather(start(), start())
    assert not await is_set_aside(run)


async def test_after_a_restore_no_run_without_an_object_goes_on_and_each_needs_attention(rig, start):
    mark = await start()
    run, other = await rig.begin(WAITS, has_object=False), await rig.begin(WAITS, name="with-object")
    await run.signal("go")
    restore = back_up(rig)
    await turn(mark)
    restore()
    await start()
    assert (await is_set_aside(run), await is_set_aside(other), (await run.detail()).needs_attention) == (
        True,
        False,
        True,
    )
    assert (await (await rig.pool_worker()).claim(), await objectless.stalled(rig.engine.db)) == ([], {SHOP.name: 1})
    with pytest.raises(NotOursError):
        await run.cancel()
    later = await rig.begin(WAITS, name="later", has_object=False)
    await start()
    assert not await is_set_aside(later)


async def test_a_backup_that_lacks_only_the_progress_of_runs_with_objects_sets_nothing_aside(rig, start):
    mark = await start()
    run = await rig.begin(WAITS, has_object=False)
    await turn(mark)
    restore = back_up(rig)
    await rig.begin(WAITS, name="with-object")
    await turn(mark)
    restore()
    await start()
    assert not await is_set_aside(run)


async def test_a_replica_that_is_running_does_not_count_its_way_past_a_restore(rig, start):
    mark = await start(is_rewound := asyncio.Event())
    run = await rig.begin(WAITS, has_object=False)
    restore = back_up(rig)
    await turn(mark)
    restore()
    await run.signal("go")
    await turn(mark)
    await start()
    assert (is_rewound.is_set(), await is_set_aside(run)) == (True, True)


async def test_a_database_that_the_cluster_knows_nothing_of_is_taken_for_a_restored_one(rig, start, leases):
    await start()
    run = await rig.begin(WAITS, has_object=False)
    leases.lease = None
    await start()
    assert await is_set_aside(run)


async def test_a_running_replica_puts_back_a_lease_that_was_deleted(rig, start, leases):
    mark = await start()
    leases.lease = None
    run = await rig.begin(WAITS, has_object=False)
    await turn(mark)
    await start()
    assert not await is_set_aside(run)


async def test_the_right_database_is_trusted_again_after_a_wrong_one(rig, start):
    mark = await start()
    old = back_up(rig)
    await rig.begin(flow(wait("none", "0s")), name="over", has_object=False)
    await turn(mark)
    whole = back_up(rig)
    old()
    await start()
    whole()
    run = await rig.begin(WAITS, has_object=False)
    await start()
    assert not await is_set_aside(run)


@pytest.mark.parametrize(("has_had_any", "phase"), [(True, "FAILED"), (False, "RUNNING")])
async def test_a_child_that_may_have_run_without_an_object_is_not_made_again(rig, start, leases, has_had_any, phase):
    mark = await start()
    await rig.define("child", WAITS)
    parent = await rig.accept(flow(call("c", "child")))
    await rig.engine.runs.advance(parent.uid)
    restore = back_up(rig)
    if has_had_any:
        await rig.engine.runs.advance((await rig.accept(WAITS, name="child", has_object=False)).uid)
        await turn(mark)
    else:
        leases.lease = None
    restore()
    await start()
    await rig.settle()
    assert await parent.phase() == phase
    if has_had_any:
        assert list(await parent.undecided()) == ["c"]


async def test_two_runs_without_objects_cannot_have_one_name(rig):
    await rig.begin(WAITS, name="order-7", has_object=False)
    with pytest.raises(ConflictError):
        await rig.begin(WAITS, name="order-7", has_object=False)


@pytest.mark.parametrize("is_a_resume", [False, True])
async def test_the_journal_of_a_run_that_is_set_aside_expires_once_it_is_dismissed(rig, start, leases, is_a_resume):
    async def left_after(days):
        rig.be_down_for(timedelta(days=days).total_seconds())
        await retention.remove_journals(db, Lifetimes(journal=timedelta(days=7)), runs=10, events=1000)
        return sql(rig.url, "SELECT count(*) FROM perdure.runs")[0][0]

    await start()
    db, first = rig.engine.db, await rig.begin(flow(job("a")), has_object=False)
    uid, other = first.uid, await rig.begin(WAITS, name="other", has_object=False)
    if is_a_resume:
        await first.fail("a", reason="NonRetryable")
        resumed = replace(await first.new_resumed_run(), has_object=False, is_disposable=False)
        await rig.engine.runs.accept(uid := "second", SHOP, "again", resumed)
    leases.lease = None
    await start()
    await runs.dismiss(db, uid)
    assert (await left_after(6), await left_after(2), await is_set_aside(other)) == (2 + is_a_resume, 1, True)


async def test_a_resumed_run_that_is_set_aside_keeps_the_workspace_until_it_is_dismissed(rig, start, leases):
    await start()
    first = await rig.begin(flow(job("a"), workspace={}), has_object=False)
    await runs.note_a_workspace(db := rig.engine.db, first.uid)
    await first.fail("a", reason="NonRetryable")
    await rig.engine.runs.accept("second", SHOP, "again", replace(await first.new_resumed_run(), has_object=False))
    leases.lease = None
    await start()
    rig.be_down_for(timedelta(days=8).total_seconds())
    lifetimes = Lifetimes(timedelta(days=7), None, None)
    assert await objectless.needs_its_workspace(db, first.uid, lifetimes) is True
    await runs.dismiss(db, "second")
    assert await objectless.needs_its_workspace(db, first.uid, lifetimes) is False

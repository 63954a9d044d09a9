import asyncio

import pytest

from perdure.engine.controller import running
from perdure.engine.errors import LeaseGoneError
from perdure.engine.ports import Tenant
from perdure.store.dispatch import pools
from tests.support.builders import flow, job
from tests.support.postgres import sql
from tests.support.rig import LEASE, SHOP, open_rig

NEXT = "the-next-request-of-this-worker"


def pooled(*steps, **fields):
    return flow(*steps, defaults={"pool": "warm"}, **fields)


CHAIN = pooled(job("a"), job("b", needs=["a"]))


async def claimant(rig, *where):
    worker = await rig.pool_worker(*where)
    await worker.claim()
    return worker


async def test_a_pool_step_gets_no_pod_and_its_claim_starts_it(rig):
    run = await rig.begin(pooled(job("a"), job("own", image="busybox")))
    worker = await claimant(rig)
    assert [launch.task.name for launch in rig.launched] == ["own"]
    assert (worker.lease.task, worker.lease.is_started) == ("a", True)
    assert await run.statuses() == {"a": "RUNNING", "own": "READY"}


async def test_a_side_effecting_step_whose_claim_never_arrived_is_not_in_doubt(rig):
    run = await rig.begin(pooled(job("pay", sideEffects=True)))
    assert not (await claimant(rig)).lease.is_started
    await rig.let_pass(LEASE + 1)
    assert await run.statuses() == {"pay": "READY"}


async def test_a_worker_claims_only_within_its_pool_and_its_namespace(rig):
    await rig.begin(pooled(job("a")))
    for where in (("cold", SHOP), ("warm", Tenant("shop", "a-new-namespace-with-the-old-name"))):
        assert (await claimant(rig, *where)).lease is None
    assert (await claimant(rig)).lease


async def test_the_task_that_has_waited_longest_goes_first(rig):
    for name in "cab":
        await rig.begin(pooled(job("a")), name=name)
        rig.be_down_for(1)
    assert [(await claimant(rig)).lease.run for _ in range(3)] == list("cab")


async def test_each_task_has_one_winner_among_the_workers_of_two_replicas(rig):
    for _ in range(4):
        await rig.begin(pooled(*map(job, "abc")))
    async with open_rig(rig.url) as other:
        workers = await asyncio.gather(*(claimant(each) for each in (rig, other) * 8))
    assert sum(bool(worker.lease) for worker in workers) == 12
    assert sql(rig.url, "SELECT status, attempt, count(*) FROM perdure.tasks GROUP BY 1, 2") == [("RUNNING", 1, 12)]


async def test_a_repeated_claim_gets_the_same_lease_and_no_second_one(rig):
    run = await rig.begin(pooled(job("a"), job("b")))
    worker = await rig.pool_worker()
    assert await worker.claim() == await worker.claim()
    assert sorted((await run.statuses()).values()) == ["READY", "RUNNING"]


async def test_a_report_brings_the_next_lease_in_its_own_commit(rig):
    await rig.begin(CHAIN)
    worker, commits = await claimant(rig), []
    rig.engine.committer.listeners.append(commits.append)
    await worker.succeed(then_claim=NEXT, keeps_its_turn=True)
    assert (worker.lease.task, len(commits)) == ("b", 1)


async def test_a_worker_whose_turn_is_over_takes_the_run_that_has_waited(rig):
    await rig.begin(CHAIN, name="long")
    worker = await claimant(rig)
    await rig.begin(pooled(job("a")), name="patient")
    rig.be_down_for(1)
    await worker.succeed(then_claim=NEXT)
    assert worker.lease.run == "patient"


async def test_a_lease_that_was_lost_with_a_reports_answer_comes_with_the_next_claim(rig):
    await rig.begin(CHAIN)
    worker = await claimant(rig)
    first, lost = worker.lease, await worker.succeed(then_claim=NEXT, keeps_its_turn=True)
    worker.lease = first
    assert await worker.succeed(then_claim=NEXT, keeps_its_turn=True) == []
    assert await worker.claim(NEXT) == lost != []


async def test_a_silent_worker_loses_its_task_and_can_still_take_another(rig):
    run = await rig.begin(pooled(job("a")))
    zombie = await claimant(rig)
    await rig.let_pass(LEASE + 1)
    with pytest.raises(LeaseGoneError):
        await zombie.succeed("stale")
    await zombie.claim(NEXT)
    await rig.let_pass(LEASE + 1, beating=[zombie])
    await zombie.succeed("fresh")
    assert (await run.journal()).output_of("a") == "fresh"


async def test_a_worker_that_said_goodbye_gets_nothing_from_a_late_claim(rig):
    await rig.begin(pooled(job("a")))
    worker = await rig.pool_worker()
    await rig.engine.workers.goodbye(worker.key, "done")
    assert await worker.claim() == []


async def test_a_task_that_breaks_its_claim_holds_up_no_other(rig):
    broken = await rig.begin(pooled(job("a")), name="broken")
    rig.be_down_for(1)
    await rig.begin(pooled(job("a")), name="sound")
    sql(rig.url, f"ALTER TABLE perdure.leases ADD CHECK (run <> '{broken.uid}')")
    worker = await rig.pool_worker()
    with pytest.raises(Exception, match="violates check constraint"):
        await worker.claim()
    assert [lease.run for lease in await worker.claim()] == ["sound"]


async def test_a_change_that_the_database_refuses_fails_none_that_shared_its_statement(rig):
    runs = [await rig.accept(flow(job("a")), name=name) for name in ("one", "broken", "two", "three")]
    sql(rig.url, "ALTER TABLE perdure.runs ADD CHECK (name <> 'broken' OR seq = 1)")
    await asyncio.gather(*(rig.engine.runs.advance(run.uid) for run in runs), return_exceptions=True)
    assert [await run.phase() for run in runs] == ["QUEUED", "CREATED", "QUEUED", "QUEUED"]


async def test_no_task_is_handed_out_of_a_database_that_has_gone_back_in_time(rig):
    await rig.begin(pooled(job("a")))
    await rig.let_pass(3)
    [[rig.engine.workers.listened]] = sql(rig.url, "SELECT listened FROM perdure.drivers")
    sql(rig.url, "UPDATE perdure.drivers SET listened = '0'")
    assert (await claimant(rig)).lease is None


async def test_a_waiting_worker_is_called_for_a_task_that_another_replica_made_ready(rig, monkeypatch):
    monkeypatch.setattr("perdure.engine.workers.idle_workers._LONGEST_WAIT_SECONDS", None)
    worker = await rig.engine.workers.identify((await rig.pool_worker()).key)
    async with running(rig.engine.idle_workers), open_rig(rig.url) as other:
        waiting = asyncio.create_task(rig.engine.idle_workers.wait(worker))
        await other.begin(flow(job("elsewhere", pool="cold")))
        assert not waiting.done()
        await other.begin(pooled(job("a")))
        await asyncio.wait_for(waiting, 60)


async def test_the_worker_of_a_pod_may_not_wait_for_more(rig):
    worker = await (await rig.begin(flow(job("a")))).worker_for("a")
    assert await rig.engine.idle_workers.wait(await rig.engine.workers.identify(worker.key)) is False


async def test_a_replica_prefers_the_runs_in_its_cache_and_starves_no_other(rig, replica, monkeypatch):
    async def next_run():
        return (await claimant(rig)).lease.run

    monkeypatch.setattr("perdure.engine.workers.pool_queues._AFFINITY_SECONDS", 3600)
    for name, through in [("theirs", replica), ("ours", rig), ("theirs-too", replica)]:
        await through.begin(pooled(job("a")), name=name)
        rig.be_down_for(1)
    assert [await next_run(), await next_run()] == ["ours", "theirs"]
    await rig.begin(pooled(job("a")), name="later")
    monkeypatch.setattr("perdure.engine.workers.pool_queues._AFFINITY_SECONDS", 0)
    assert [await next_run(), await next_run()] == ["theirs-too", "later"]


async def test_a_run_says_why_its_pool_sends_no_worker(rig):
    run, db = await rig.begin(pooled(job("a"))), rig.engine.db
    assert (await run.detail()).message == 'task "a" cannot start yet: WorkerPool "warm" does not exist'
    await pools.record(db, SHOP.name, SHOP.uid, "warm", "is scaled to zero")
    assert (await run.detail()).message == 'task "a" cannot start yet: WorkerPool "warm" is scaled to zero'
    await pools.record(db, SHOP.name, SHOP.uid, "warm", None)
    assert (await run.detail()).message is None


async def test_a_cancelled_run_leaves_nothing_in_the_queue(rig):
    run = await rig.begin(CHAIN)
    await run.cancel()
    assert ((await claimant(rig)).lease, await run.phase()) == (None, "CANCELLED")


async def test_a_resumed_task_goes_where_the_repaired_workflow_says(rig):
    run = await rig.begin(flow(job("a")))
    await run.fail("a", reason="NonRetryable")
    again = await run.resume(repaired=pooled(job("a")))
    await (await claimant(rig)).succeed()
    assert await again.phase() == "SUCCEEDED"

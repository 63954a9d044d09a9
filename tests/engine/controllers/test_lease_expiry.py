import asyncio
import secrets
from types import SimpleNamespace

import psycopg
import pytest

from perdure.core.model.records import Failure
from perdure.engine.controllers import lease_expiry
from perdure.engine.controllers.lease_expiry import LeaseMonitor, LeaseReaper
from perdure.engine.errors import ConflictError, LeaseGoneError, NotOursError
from perdure.engine.ports import Tenant
from perdure.store import runs
from perdure.store.dispatch import workers
from perdure.store.dispatch.workers import Identity
from tests.support.builders import flow, from_secret, job
from tests.support.postgres import sql
from tests.support.rig import HEARTBEAT, LEASE, SHOP, PlayedWorker, open_rig
from tests.support.waiting import eventually

ONE_STEP = flow(job("a"), output="${{ steps.a.output }}")


def worker_statuses(rig):
    return [status for [status] in sql(rig.url, "SELECT status FROM perdure.workers ORDER BY registered_at")]


async def test_three_missed_beats_make_a_worker_suspect_and_five_make_it_lost(rig):
    run = await rig.begin(ONE_STEP)
    await run.start("a")
    await rig.let_pass(3 * HEARTBEAT - 0.1)
    assert worker_statuses(rig) == ["HEALTHY"]
    await rig.let_pass(0.1)
    assert worker_statuses(rig) == ["SUSPECT"]
    await rig.let_pass(2 * HEARTBEAT - 0.1)
    assert await run.statuses() == {"a": "RUNNING"}
    await rig.let_pass(0.1)
    assert worker_statuses(rig) == ["LOST"]
    assert (await run.journal()).types()[-3:] == ["WORKER_LOST", "TASK_LEASE_EXPIRED", "TASK_REQUEUED"]
    assert len({launch.name for launch in rig.launched}) == 2


async def test_a_suspect_worker_that_beats_again_keeps_its_task(rig):
    run = await rig.begin(ONE_STEP)
    worker = await run.start("a")
    await rig.let_pass(4 * HEARTBEAT)
    await rig.let_pass(2 * LEASE, beating=[worker])
    assert (worker_statuses(rig), await run.statuses()) == (["HEALTHY"], {"a": "RUNNING"})


async def test_a_task_that_waits_for_its_worker_burns_no_lease(rig):
    run = await rig.begin(ONE_STEP)
    await rig.let_pass(3 * LEASE)
    assert (await run.claim("a")).lease.attempt == 1


async def test_a_frozen_worker_that_wakes_up_cannot_overwrite_the_new_attempt(rig):
    run = await rig.begin(ONE_STEP)
    stale = await run.start("a")
    await rig.let_pass(LEASE)
    fresh = await run.start("a")
    assert (await stale.beat()).gone == [stale.lease.token]
    for call in (stale.start(), stale.begin_effect("charge"), stale.succeed("stale")):
        with pytest.raises(LeaseGoneError):
            await call
    await fresh.succeed("fresh")
    assert (await run.detail()).output == "fresh"
    assert sql(rig.url, "SELECT late_report FROM perdure.leases WHERE attempt = 1")[0][0]["output"] == "stale"


async def test_a_start_that_arrives_after_the_lease_expired_is_refused(rig):
    run = await rig.begin(flow(job("a", sideEffects=True)))
    cut_off = await run.claim("a")
    await rig.let_pass(LEASE)
    with pytest.raises(LeaseGoneError):
        await cut_off.start()


async def test_no_effect_or_result_comes_before_the_start(rig):
    worker = await (await rig.begin(ONE_STEP)).claim("a")
    for call in (worker.begin_effect("charge"), worker.succeed()):
        with pytest.raises(ConflictError):
            await call


async def test_every_call_is_safe_to_repeat(rig):
    run = await rig.begin(ONE_STEP)
    worker = await run.worker_for("a")
    assert await worker.claim() == await worker.claim()
    for _ in range(2):
        await worker.start()
        assert (await worker.begin_effect("charge", call="the-very-same-call")).verdict == "perform"
    for result in ("first", "second"):
        await worker.record_effect("charge", result)
    for output in ("first", "second"):
        await worker.succeed(output)
    journal = await run.journal()
    assert len(journal.types()) == len(set(journal.types()))
    assert journal.one("SIDE_EFFECT_RECORDED")["data"]["result"] == (await run.detail()).output == "first"


async def test_a_lease_that_its_worker_never_heard_of_expires_although_the_worker_beats(rig):
    run = await rig.begin(ONE_STEP)
    worker = await run.claim("a")
    worker.lease = None
    await rig.let_pass(LEASE, beating=[worker])
    assert (await run.journal()).types()[-3:] == ["TASK_LEASED", "TASK_LEASE_EXPIRED", "TASK_REQUEUED"]
    assert worker_statuses(rig) == ["HEALTHY"]


async def test_a_claim_has_one_winner_across_replicas(rig, replica):
    run = await rig.begin(ONE_STEP)
    rivals = [await run.through(each).worker_for("a") for each in (rig, replica) * 4]
    assert sum(map(len, await asyncio.gather(*(rival.claim() for rival in rivals)))) == 1


@pytest.mark.parametrize("wrong", ["name", "namespace", "namespace_uid"])
async def test_a_worker_claims_only_the_launch_recorded_for_it(rig, wrong):
    run = await rig.begin(ONE_STEP)
    identity = {"namespace": SHOP.name, "namespace_uid": SHOP.uid, "name": run.launch_of("a"), wrong: "another"}
    stranger = PlayedWorker(rig, identity["name"])
    await rig.engine.workers.register(stranger.key, Identity(**identity, node=None))
    assert await stranger.claim() == []


async def test_a_worker_cannot_renew_the_lease_of_another(rig):
    run = await rig.begin(flow(job("a"), job("b")))
    owner, other = await run.start("a"), await run.start("b")
    assert (await rig.engine.workers.beat(other.key, [owner.lease.token])).gone == [owner.lease.token]


async def test_an_unknown_token_is_a_lease_that_is_gone(rig):
    with pytest.raises(LeaseGoneError):
        await rig.engine.attempts.start(secrets.token_hex(16))


async def test_our_outage_is_not_the_workers_fault(rig):
    run = await rig.begin(ONE_STEP)
    worker = await run.start("a")
    rig.be_down_for(3600)
    await rig.let_pass(LEASE - HEARTBEAT)
    await worker.succeed()
    assert "WORKER_LOST" not in (await run.journal()).types()


async def test_an_operator_that_keeps_crashing_still_reaps(rig):
    run = await rig.begin(ONE_STEP)
    await run.start("a")
    for _ in range(5):
        rig.be_down_for(60)
        async with open_rig(rig.url) as restarted:
            await restarted.let_pass(HEARTBEAT + 1)
    assert (await run.journal()).has_in_order("WORKER_LOST", "TASK_REQUEUED")


async def test_a_heartbeat_that_lands_while_the_lease_is_being_expired_saves_it(rig):
    run = await rig.begin(ONE_STEP)
    await run.start("a")
    await rig.let_pass(LEASE - 1)
    rig.be_down_for(1)
    with psycopg.connect(rig.url) as heartbeat:
        heartbeat.execute("UPDATE perdure.leases SET heard = (SELECT perdure.listened(drivers) FROM perdure.drivers)")
        judging = asyncio.create_task(workers.expire_silent(rig.engine.db, "operator"))
        await eventually(lambda: sql(rig.url, "SELECT 1 FROM pg_stat_activity WHERE wait_event_type = 'Lock'"))
    assert await judging is False


async def test_a_report_that_beats_the_reaper_to_the_journal_stands(rig):
    run = await rig.begin(ONE_STEP)
    worker = await run.start("a")
    await workers.end(rig.engine.db, sql(rig.url, "SELECT id FROM perdure.workers")[0][0], "LOST", "it seemed gone")
    [reap] = (await rig.reaper.poll()).jobs.values()
    await worker.succeed("in time")
    await reap()
    assert (await run.detail()).output == "in time"


async def test_a_worker_that_says_goodbye_is_replaced_at_once(rig):
    run = await rig.begin(ONE_STEP)
    await rig.engine.workers.goodbye((await run.start("a")).key, "it was told to shut down")
    await rig.settle()
    assert (await run.journal()).one("WORKER_LOST")["data"]["reason"] == "it was told to shut down"
    assert await run.statuses() == {"a": "READY"}


@pytest.mark.parametrize("has_claimed", [False, True])
async def test_a_worker_that_is_known_to_have_ended_spends_one_loss_and_frees_a_new_name(rig, has_claimed):
    run = await rig.begin(ONE_STEP)
    name = run.launch_of("a")
    if has_claimed:
        await run.claim("a")
    for _ in range(2):
        await rig.engine.launches.ended(SHOP.name, name, "its container ended")
        await rig.settle()
    assert len((await run.journal()).all("TASK_REQUEUED")) == 1
    assert run.launch_of("a") != name


async def test_a_run_from_a_newer_release_is_left_alone(rig):
    run = await rig.begin(ONE_STEP)
    worker = await run.start("a")
    sql(rig.url, "UPDATE perdure.runs SET format = format + 1")
    await rig.let_pass(LEASE)
    with pytest.raises(NotOursError):
        await worker.succeed()
    assert await run.statuses() == {"a": "RUNNING"}
    sql(rig.url, "UPDATE perdure.runs SET format = format - 1")


async def test_a_node_is_avoided_from_when_a_worker_on_it_goes_silent_until_another_is_heard(rig):
    run = await rig.begin(flow(job("a"), job("b")))
    await run.start("a")
    await rig.let_pass(3 * HEARTBEAT)
    assert await workers.silent_nodes(rig.engine.db, rig.engine.driver, 120) == {"n": 3 * HEARTBEAT}
    await run.start("b")
    assert await workers.silent_nodes(rig.engine.db, rig.engine.driver, 120) == {}


async def test_a_node_is_suspected_for_a_worker_that_never_started_and_not_for_one_that_was_seen_to_end(rig):
    worker = await (await rig.begin(flow(job("a")))).start("a")
    await rig.engine.launches.ended("shop", worker.name, "its container ended")
    await rig.engine.workers.never_came(Identity("shop", "shop-uid", "pod", "dead"))
    await rig.let_pass(LEASE)
    assert await workers.silent_nodes(rig.engine.db, rig.engine.driver, 120) == {"dead": LEASE}


async def test_a_node_is_known_to_live_for_as_long_as_a_worker_on_it_beats(rig):
    worker = await (await rig.begin(flow(job("a")))).start("a")
    for beating in ([worker], []):
        await rig.let_pass(3 * HEARTBEAT, beating=beating)
        assert await workers.is_heard_on(rig.engine.db, rig.engine.driver, "n") == bool(beating)


async def test_a_namespace_that_is_made_again_inherits_neither_history_nor_work(rig):
    run, heir = await rig.begin(flow(job("a"))), Tenant(SHOP.name, "another-uid")
    worker = PlayedWorker(rig, run.launch_of("a"))
    await rig.engine.workers.register(worker.key, Identity(heir.name, heir.uid, worker.name, None))
    assert (await worker.claim(), await runs.resolve(rig.engine.db, heir.uid, run.uid)) == ([], None)


async def test_the_end_of_a_second_worker_costs_its_task_nothing(rig):
    run = await rig.begin(flow(job("a")))
    sql(rig.url, "UPDATE perdure.runs SET scenario = 'twins'")
    await rig.engine.launches.ended(run.tenant.name, f"{run.launch_of('a')}-twin", "its container ended")
    sql(rig.url, "UPDATE perdure.runs SET scenario = NULL")
    assert (await run.journal()).types("a") == ["TASK_SCHEDULED"]


async def test_a_lease_lists_the_variables_that_a_worker_of_the_last_release_must_mask(rig):
    env = {"KEY": from_secret("api", "token"), "PLAIN": "text"}
    lease = (await (await rig.begin(flow(job("a", env=env)))).claim("a")).lease
    assert lease.model_dump(by_alias=True)["secretEnv"] == ["KEY"]


async def test_a_loss_that_backs_off_delays_each_launch_longer_and_says_why(rig):
    run = await rig.begin(ONE_STEP)
    for pause in (2, 6):
        wanted = await rig.engine.launches.wanted(SHOP.name, run.launch_of("a"))
        await rig.engine.launches.replace(wanted, "its node is full", backs_off=True)
        launched = len(rig.launched)
        await rig.let_pass(pause - 0.1)
        assert len(rig.launched) == launched
        await rig.let_pass(0.1)
        assert len(rig.launched) == launched + 1
    assert (await run.detail()).message == 'task "a" is being retried after: lost its worker: its node is full'
    await run.succeed("a")
    assert (await run.detail()).message is None


@pytest.mark.parametrize(
    ("cause", "side_effects", "events"),
    [
        ("evicted", False, ["WORKER_LOST", "TASK_LEASE_EXPIRED", "TASK_REQUEUED"]),
        (Failure(reason="OutOfDisk", message="evicted"), False, ["TASK_FAILED", "TASK_RETRY_SCHEDULED"]),
        (Failure(reason="OutOfDisk", message="evicted"), True, ["TASK_FAILED", "TASK_DEAD_LETTERED"]),
    ],
)
async def test_what_the_cluster_knows_of_a_loss_takes_the_place_of_the_workers_goodbye(
    rig, cause, side_effects, events
):
    async def explain(_):
        return cause

    rig.reaper = LeaseReaper(rig.engine, explain)
    run = await rig.begin(flow(job("a", sideEffects=side_effects, retry={"maxAttempts": 2})))
    await rig.engine.workers.goodbye((await run.start("a")).key, "it was told to shut down")
    await rig.settle()
    journal = await run.journal()
    assert (journal.types("a")[3:], "evicted" in str(journal.one(events[0]))) == (events, True)
    assert ("outcome unknown" in (await run.detail()).message) == side_effects


async def test_the_monitor_ticks_expires_and_knows_for_how_long_workers_could_reach_it(rig, monkeypatch):
    run, now = await rig.begin(ONE_STEP), 1000
    await run.start("a")
    monkeypatch.setattr(lease_expiry, "time", SimpleNamespace(monotonic=lambda: now))
    monitor = LeaseMonitor(rig.engine, lambda: asyncio.sleep(0))
    rig.reaper.is_idle.set()
    for _ in range(LEASE + 1):
        now += 1
        await monitor.poll()
        rig.be_down_for(1)
    assert (monitor.listening_for, rig.reaper.is_idle.is_set(), monitor.is_rewound.is_set()) == (LEASE, False, False)
    now += 3600
    await rig.settle()
    rig.be_down_for(3600)
    await monitor.poll()
    assert (monitor.listening_for, worker_statuses(rig), monitor.interval) == (0, [], HEARTBEAT / 4)

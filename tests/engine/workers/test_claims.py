import pytest

from perdure.engine.errors import ConflictError, UnauthenticatedError
from perdure.engine.ports import Tenant
from perdure.store.dispatch import workers
from tests.support.builders import flow, job
from tests.support.postgres import sql
from tests.support.rig import LEASE, SHOP, PlayedWorker

NEXT = {"then_claim": "the-request-for-the-next-one", "keeps_its_turn": True}
OTHER = Tenant("other", "other-uid")


async def test_a_worker_that_has_not_registered_gets_nothing(rig):
    with pytest.raises(UnauthenticatedError):
        await PlayedWorker(rig, "stranger").claim()


async def test_a_lease_says_what_is_so_of_its_attempt_and_no_more(rig):
    env = {"MODE": {"configMapKeyRef": {"name": "c", "key": "k"}}}
    lease = (await (await rig.begin(flow(job("a", env=env)))).claim("a")).lease
    assert (lease.env, lease.secret_env, lease.is_resumed, lease.is_started, lease.has_chaos) == (
        {},
        [],
        False,
        False,
        False,
    )


async def test_a_report_brings_no_task_of_another_pool(rig):
    await rig.begin(flow(job("a", pool="warm"), job("b", needs=["a"], pool="cold")))
    await (worker := await rig.pool_worker()).claim()
    assert await worker.succeed(**NEXT) == []


async def test_a_report_to_a_replica_that_does_not_know_the_worker_stands_and_brings_nothing(rig, replica):
    run = await rig.begin(flow(job("a"), job("b"), defaults={"pool": "warm"}))
    await (worker := await rig.pool_worker()).claim()
    worker.rig = replica
    assert (await worker.succeed(**NEXT), run.ready()) == ([], ["b"])


@pytest.mark.parametrize("command", ["pause", "cancel"])
async def test_a_task_that_is_yet_to_be_withdrawn_cannot_be_claimed(rig, monkeypatch, command):
    run = await rig.begin(flow(job("a"), job("b"), job("c")))
    worker = await run.worker_for("c")
    monkeypatch.setattr("perdure.engine.commit.committer._BATCH_EVENTS", 1)
    await (
        rig.engine.runs.pause(run.uid, "ann", is_paused=True) if command == "pause" else rig.engine.runs.cancel(run.uid)
    )
    assert (run.ready(), await worker.claim()) == (["b", "c"], [])


async def test_what_is_heard_late_of_an_earlier_launch_does_not_touch_the_next(rig):
    run = await rig.begin(flow(job("a"), job("b")))
    first = await rig.engine.launches.wanted(SHOP.name, run.launch_of("a"))
    for _ in range(2):
        await rig.engine.launches.replace(first, "its Pod is gone")
    assert len((await run.journal()).all("WORKER_LOST")) == 1


async def test_a_worker_may_not_say_that_it_was_cancelled_unless_it_was(rig):
    with pytest.raises(ConflictError, match="nobody asked"):
        await (await (await rig.begin(flow(job("a")))).start("a")).stop()


async def test_a_goodbye_wakes_the_reaper_only_if_it_gives_up_a_lease(rig):
    run, woken = await rig.begin(flow(job("a"), job("b"))), []
    rig.engine.expiry_listeners.append(lambda: woken.append(1))
    for worker, times in ((await run.worker_for("a"), 0), (await run.start("b"), 1)):
        await rig.engine.workers.goodbye(worker.key, "it is done")
        assert len(woken) == times


async def test_taking_a_run_over_expires_the_leases_that_it_holds_and_no_other(rig):
    run, other = await rig.begin(flow(job("a"), job("done"))), await rig.begin(flow(job("b")))
    await run.succeed("done")
    await run.start("a")
    await other.start("b")
    await rig.engine.runs.take_over(run.uid)
    assert sql(rig.url, "SELECT task FROM perdure.leases WHERE lost_because IS NOT NULL") == [("a",)]


async def test_a_worker_is_given_up_once_it_is_lost_and_its_own_leases_have_ended(rig):
    run, db = await rig.begin(flow(job("a"), job("b"))), rig.engine.db
    lost, alive = [await rig.engine.workers.identify((await run.start(task)).key) for task in "ab"]
    await workers.end(db, lost.id, "LOST", "it is gone")
    assert not await workers.is_given_up(db, lost.id)
    await rig.settle()
    assert [await workers.is_given_up(db, each.id) for each in (lost, alive)] == [True, False]


async def test_the_list_of_workers_has_what_each_holds_and_has_lost_and_only_those_of_the_namespace(rig):
    run = await rig.begin(flow(job("a"), job("b"), job("c")))
    await rig.pool_worker(tenant=OTHER)
    names = {(await run.start("a")).name: "lost"}
    await rig.let_pass(LEASE)
    await run.succeed("b")
    names[(await run.start("c")).name] = "busy"
    listed = (await workers.page(rig.engine.db, SHOP.uid, after=None, limit=9)).items
    assert {
        names.get(each.name): ([lease.task for lease in each.leases], [lease.task for lease in each.lost_leases])
        for each in listed
    } == {"lost": ([], ["a"]), "busy": (["c"], []), None: ([], [])}
    assert (await workers.page(rig.engine.db, SHOP.uid, after=listed[0].id, limit=9)).items == listed[1:]


async def test_a_worker_is_forgotten_an_hour_after_it_has_gone_unless_it_still_holds_a_lease(rig):
    run = await rig.begin(flow(job("a"), job("b")))
    done, holding = await run.start("a"), await run.start("b")
    await done.succeed()
    for worker in (done, holding):
        await rig.engine.workers.goodbye(worker.key, "it is over")
    rig.be_down_for(3601)
    await workers.forget(rig.engine.db, "operator", 3600)
    assert sql(rig.url, "SELECT name FROM perdure.workers") == [(holding.name,)]


async def test_a_report_ends_its_lease_also_beside_other_events(rig):
    await (await rig.begin(flow(job("a"), job("b", needs=["a"])))).succeed("a")
    assert sql(rig.url, "SELECT ended_by FROM perdure.leases") == [("TASK_SUCCEEDED",)]


async def test_a_success_that_lacks_a_file_which_is_not_optional_is_a_failure(rig):
    run = await rig.begin(flow(job("a", save={"rows": "/tmp/a"})))
    await (await run.start("a")).succeed(files={})
    assert "too old to save files" in (await run.detail()).error

import asyncio
import itertools
from datetime import timedelta

import pytest

from perdure.core.decisions import upcoming
from perdure.core.model.events import FORMAT
from perdure.core.model.records import Failure
from perdure.engine.controller import running
from perdure.engine.errors import CannotStartError, NotYetError
from perdure.store.dispatch import launches
from perdure.store.dispatch.launches import Caps
from tests.support.builders import flow, job, loop, switch, value, wait, when
from tests.support.postgres import sql
from tests.support.rig import SHOP

DEPLOYER = job("a", pod={"serviceAccountName": "deployer"})
CHAIN = flow(job("a"), job("b", needs=["a"], input="${{ steps.a.output }}"), job("c", needs=["b"]))


@pytest.fixture(autouse=True)
def starting_ahead(rig):
    rig.limit_launches(Caps(100, 100), starts_ahead=True)


def launched(rig):
    return [launch.task.name + "?" * (not launch.is_ready) for launch in rig.launched]


async def is_wanted(rig, worker):
    return await rig.engine.launches.wanted(SHOP.name, worker.name) is not None


async def test_a_worker_that_has_started_ahead_gets_its_task_when_that_is_ready_and_not_before(rig):
    run = await rig.begin(CHAIN)
    early = await run.worker_for("b")
    assert (launched(rig), await early.claim()) == (["a", "b?"], [])
    async with running(rig.engine.idle_workers):
        waiting = asyncio.create_task(rig.engine.idle_workers.wait(await rig.engine.workers.identify(early.key)))
        first = await run.start("a")
        assert not waiting.done()
        await first.succeed(42)
        assert await waiting
    assert ([lease.input for lease in await early.claim()], launched(rig)) == ([42], ["a", "b?", "c?"])


@pytest.mark.parametrize(("seconds", "pod", "ahead"), [(0, {}, "cde"), (61, {}, "c"), (0, {"startAhead": True}, "c")])
async def test_after_a_brief_step_the_workers_of_three_steps_start_ahead(rig, monkeypatch, seconds, pod, ahead):
    monkeypatch.setattr(upcoming, "_BRIEF", timedelta(seconds=60))
    run = await rig.begin(
        flow(job("a"), *(job(name, needs=[before], pod=pod) for before, name in itertools.pairwise("abcdefg")))
    )
    first = await run.start("a")
    rig.be_down_for(seconds)
    await first.succeed()
    await run.worker_for("c")
    assert launched(rig) == ["a", "b?", *(f"{name}?" for name in ahead)]


async def test_nothing_starts_ahead_once_the_run_is_paused(rig):
    rig.limit_launches(Caps(100, 100))
    await (run := await rig.begin(CHAIN)).start("a")
    await run.pause()
    rig.limit_launches(Caps(100, 100), starts_ahead=True)
    await rig.settle()
    assert launched(rig) == ["a"]


async def test_the_journal_is_the_same_as_without(rig):
    journals = []
    for starts_ahead in (True, False):
        rig.limit_launches(Caps(100, 100), starts_ahead=starts_ahead)
        await (run := await rig.begin(CHAIN)).work_off()
        journals.append([(event["type"], event["task"], event["attempt"]) for event in await run.journal()])
    assert journals[0] == journals[1]


@pytest.mark.parametrize(
    ("steps", "fields", "expected"),
    [
        ([job("a"), value("v", 1, needs=["a"]), job("b", needs=["v"])], {}, ["a", "b?"]),
        ([job("a"), job("b"), job("c", needs=["a", "b"])], {}, ["a", "b", "c?"]),
        ([job("a"), wait("w", "1h"), job("c", needs=["a", "w"])], {}, ["a"]),
        ([job("a"), wait("w", "1h", needs=["a"]), job("c", needs=["w"])], {}, ["a"]),
        ([DEPLOYER, job("b", needs=["a"])], {}, ["a"]),
        ([DEPLOYER, value("v", 1, needs=["a"]), job("b", needs=["v"])], {}, ["a"]),
        ([DEPLOYER, job("b", needs=["a"], pod={"startAhead": True})], {}, ["a", "b?"]),
        ([job("a", pool="warm"), job("b", needs=["a"])], {}, []),
        ([job("a"), job("b"), job("c")], {"parallelism": 1}, ["a", "b?"]),
        ([loop("each", job("a"), job("b", needs=["a"]), count=2)], {}, ["each[0].a", "each[0].b?"]),
        ([job("a"), *(job(f"b{n}", needs=["a"]) for n in range(20))], {}, ["a", *(f"b{n}?" for n in range(8))]),
    ],
)
async def test_only_a_task_that_waits_for_nothing_but_work_under_way_starts_ahead(rig, steps, fields, expected):
    await rig.begin(flow(*steps, **fields))
    assert launched(rig) == expected


async def test_the_worker_of_a_branch_that_is_not_taken_is_sent_away(rig):
    way = switch("way", "right", left="${{ steps.a.output == 1 }}")
    branches = job("l", needs=["way.left"]), job("r", needs=["way.right"]), job("never", needs=["a"], **when("false"))
    run = await rig.begin(flow(job("a"), way, *branches))
    workers = [await run.worker_for(task) for task in ("l", "r", "never")]
    await run.succeed("a", 1)
    assert [await is_wanted(rig, worker) for worker in workers] == [True, False, False]
    assert [bool(await worker.claim()) for worker in workers] == [True, False, False]


@pytest.mark.parametrize("ending", ["fails", "is cancelled"])
async def test_no_worker_waits_for_a_run_that_has_ended(rig, ending):
    run = await rig.begin(CHAIN)
    early = await run.worker_for("b")
    await (run.fail("a", reason="NonRetryable") if ending == "fails" else run.cancel())
    assert not await is_wanted(rig, early)


@pytest.mark.parametrize("is_ready", [False, True])
@pytest.mark.parametrize("trouble", ["ends", "cannot start"])
async def test_trouble_with_a_worker_that_has_started_ahead_costs_its_task_nothing(rig, trouble, is_ready):
    run = await rig.begin(flow(job("a"), job("b", needs=["a"], retry={"maxLosses": 0, "maxAttempts": 1})))
    early = await run.worker_for("b")
    if is_ready:
        await run.succeed("a")
    if trouble == "ends":
        await rig.engine.launches.ended(SHOP.name, early.name, "it was evicted")
    else:
        wanted = await rig.engine.launches.wanted(SHOP.name, early.name)
        await rig.engine.launches.fail(wanted, Failure(reason="CannotStart", message="no such image"))
    await rig.settle()
    if not is_ready:
        await run.succeed("a")
    assert (await early.claim(), launched(rig)) == ([], ["a", "b?", "b"])
    await run.succeed("b")
    assert (await run.phase(), (await run.journal()).all("WORKER_LOST")) == ("SUCCEEDED", [])


async def test_once_it_has_its_lease_it_is_lost_as_any_other(rig):
    run = await rig.begin(CHAIN)
    await run.succeed("a")
    worker = await run.start("b")
    await rig.engine.launches.ended(SHOP.name, worker.name, "it was evicted")
    await rig.settle()
    assert (await run.journal()).one("WORKER_LOST")["data"]["worker"] == worker.name
    assert launched(rig) == ["a", "b?", "c?", "b"]


@pytest.mark.parametrize("refusal", [NotYetError("over quota"), CannotStartError("forbidden")])
async def test_a_refusal_to_start_ahead_is_not_shown_and_not_held_against_the_task(rig, refusal):
    rig.limit_launches(Caps(100, 100))
    run = await rig.begin(CHAIN)
    rig.limit_launches(Caps(100, 100), starts_ahead=True)
    rig.refusal = refusal
    await rig.settle()
    assert (await run.detail()).message is None
    rig.refusal = None
    await run.succeed("a")
    assert launched(rig) == ["a", "b", "c?"]


async def test_it_waits_for_a_bounded_time(rig):
    run = await rig.begin(CHAIN)
    early = await run.worker_for("b")
    await rig.let_pass(launches.LONGEST_WAIT_AHEAD.total_seconds() - 2)
    assert await is_wanted(rig, early)
    await rig.let_pass(2)
    assert (await is_wanted(rig, early), launched(rig)) == (False, ["a", "b?"])


@pytest.mark.parametrize("caps", [Caps(4, 100), Caps(100, 4)])
async def test_it_gives_way_to_a_ready_task_that_needs_its_room(rig, caps):
    rig.limit_launches(caps, starts_ahead=True)
    early = await (await rig.begin(CHAIN)).worker_for("b")
    await rig.begin(flow(job("x"), job("y")))
    assert await is_wanted(rig, early)
    await rig.begin(flow(job("z")))
    assert (await is_wanted(rig, early), launched(rig)) == (False, ["a", "b?", "x", "y", "z"])


@pytest.mark.parametrize("caps", [Caps(2, 100), Caps(100, 2)])
async def test_none_starts_ahead_while_half_of_the_room_is_taken(rig, caps):
    rig.limit_launches(caps, starts_ahead=True)
    await rig.begin(CHAIN)
    assert launched(rig) == ["a"]


async def test_a_worker_that_is_given_up_while_its_claim_waits_gets_no_lease(rig, monkeypatch):
    run = await rig.begin(CHAIN)
    first, early, look_up = await run.start("a"), await run.worker_for("b"), launches.of_worker

    async def overtaken(*arguments):
        monkeypatch.undo()
        wanted = await look_up(*arguments)
        assert await launches.dismiss_ahead(rig.engine.db, "operator") == [(SHOP.name, early.name)]
        await first.succeed()
        return wanted

    monkeypatch.setattr(launches, "of_worker", overtaken)
    assert (await early.claim(), launched(rig)[2]) == ([], "b")


async def test_nothing_starts_ahead_in_a_run_that_a_replica_of_the_release_before_may_change(rig):
    run = await rig.accept(CHAIN)
    sql(rig.url, "UPDATE perdure.runs SET format = 1")
    rig.engine.committer.clear_caches()
    await rig.engine.runs.advance(run.uid)
    await rig.settle()
    sql(rig.url, "UPDATE perdure.runs SET format = %s", FORMAT)
    assert launched(rig) == ["a"]

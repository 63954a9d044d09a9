"""Who can read a file and for how long, with the test as each worker and Postgres as the store."""

import asyncio
import os
import random
from datetime import timedelta

import pytest

from perdure.engine import protocol
from perdure.engine.controllers.file_cleaner import FileCleaner
from perdure.engine.controllers.journal_cleaner import JournalCleaner
from perdure.engine.errors import ConflictError, LeaseGoneError
from perdure.engine.files.listing import list_files
from perdure.engine.files.storage import FileSettings
from perdure.engine.ports import Tenant
from perdure.primitives.limits import MIB
from perdure.primitives.problems import InvalidError
from perdure.store.files import holds
from perdure.store.files.stores import StoreFullError
from perdure.store.files.uploads import Caps
from perdure.store.retention import Lifetimes
from tests.support.builders import call, flow, job, loop, undo, uses, value
from tests.support.postgres import sql
from tests.support.rig import LEASE, SHOP, file_of, open_rig

ROWS = os.urandom(2 * MIB + 5)
FILE = file_of(ROWS, "rows")
LAB = Tenant("lab", "lab-uid")
MAKE = job("make", save={"rows": "/tmp/rows"})
USE = job("use", load={"/tmp/in": "${{ steps.make.files.rows }}"})
AT_ONCE = {"retention": {"files": 0}}
DAY = 86_400


async def clean(rig):
    rig.be_down_for(1)
    sql(rig.url, "UPDATE perdure.runs SET published = revision")
    await JournalCleaner(rig.engine, Lifetimes()).poll()
    await FileCleaner(rig.engine, Lifetimes()).poll()


def stored_bytes(rig):
    return sql(rig.url, "SELECT coalesce(sum(octet_length(content)), 0) FROM perdure.file_parts")[0][0]


async def listed(run, task=None, limit=50):
    cursor, found = None, []
    while True:
        page = await list_files(run.rig.engine.db, run.uid, task, cursor, limit)
        found += [(each.task, each.key, each.is_stored) for each in page.items]
        if not (cursor := page.next and int(page.next)):
            return found


async def loaded_by(run, task="use"):
    worker = await run.start(task)
    return await worker.download(worker.lease.load["/tmp/in"])


async def uploaded(rig, content, tenant=SHOP):
    async def chunks():
        yield content

    await rig.engine.files.receive(tenant, chunks(), len(content))
    return file_of(content).model_dump()


async def test_content_is_stored_once_and_goes_with_the_last_journal_that_refers_to_it(rig):
    for name, keep in (("short", "1h"), ("long", "2h")):
        run = await rig.begin(flow(MAKE, retention={"journal": keep}), name=name)
        await (await run.start("make")).save(rows=ROWS)
    sizes = []
    for _ in range(3):
        await clean(rig)
        sizes.append(stored_bytes(rig))
        rig.be_down_for(3_600)
    assert sizes == [len(ROWS), len(ROWS), 0]
    assert sql(rig.url, "SELECT bytes FROM perdure.file_usage") == [(0,)]


async def test_what_a_lost_worker_had_uploaded_is_never_readable_and_is_collected(rig):
    run = await rig.begin(flow(MAKE, job("other")))
    lost, other = await run.start("make"), await run.start("other")
    saved = await lost.upload(ROWS)
    assert await other.download(FILE) is None
    assert await rig.engine.transfers.get(other.lease.token, protocol.Part(upload=saved.upload, number=0)) == b""
    await clean(rig)
    assert stored_bytes(rig) == len(ROWS)
    await rig.let_pass(LEASE + 1, beating=[other])
    with pytest.raises(LeaseGoneError):
        await lost.succeed(files={"rows": saved})
    await clean(rig)
    assert (await other.download(FILE), stored_bytes(rig), await listed(run)) == (None, 0, [])


async def test_no_other_attempt_and_no_later_call_can_change_a_file(rig):
    run = await rig.begin(flow(MAKE, USE, job("rogue", save={"rows": "x"})))
    stale, rogue = await run.start("make"), await run.start("rogue")
    old = await stale.upload(b"from the stale attempt")
    await rig.let_pass(LEASE + 1, beating=[rogue])
    fresh = await run.start("make")
    await fresh.succeed(files={"rows": (new := await fresh.upload(ROWS, "rows"))})
    for worker, refusal in ((stale, LeaseGoneError), (fresh, LeaseGoneError), (rogue, ConflictError)):
        with pytest.raises(refusal):
            await rig.engine.transfers.put(worker.lease.token, protocol.Part(upload=new.upload, number=0), b"bad")
    with pytest.raises(LeaseGoneError):
        await stale.succeed(files={"rows": old.model_copy(update={"file": FILE})})
    await rogue.succeed(files={"rows": (await rogue.upload(bytes(len(ROWS)))).model_copy(update={"file": FILE})})
    assert await loaded_by(run) == ROWS


async def test_a_report_that_comes_twice_stores_the_file_once(rig):
    run = await rig.begin(flow(MAKE, USE))
    saved = await (worker := await run.start("make")).upload(ROWS)
    await asyncio.gather(*(worker.succeed(files={"rows": saved}) for _ in range(2)))
    await clean(rig)
    assert (await loaded_by(run), stored_bytes(rig)) == (ROWS, len(ROWS))


async def test_a_success_without_all_its_bytes_or_all_its_files_is_a_failure(rig):
    run = await rig.begin(flow(MAKE, job("old", save={"rows": "x"})))
    old, worker = await run.start("old"), await run.start("make")
    await old.succeed()
    await worker.succeed(files={"rows": (await worker.upload(ROWS[:MIB])).model_copy(update={"file": FILE})})
    failures = [each["data"]["error"]["message"] for each in (await run.journal()).all("TASK_FAILED")]
    assert ["too old to save" in failures[0], "does not have all" in failures[1]] == [True, True]


@pytest.mark.parametrize(("has_side_effects", "ready"), [(False, ["make"]), (True, [])])
async def test_a_side_effect_that_has_succeeded_is_not_repeated_because_the_store_failed(rig, has_side_effects, ready):
    run = await rig.begin(flow(MAKE | {"sideEffects": has_side_effects, "retry": {"maxAttempts": 3, "delay": 0}}))
    worker = await run.start("make")
    await worker.succeed(files={"rows": (await worker.upload(ROWS[:MIB])).model_copy(update={"file": FILE})})
    assert (run.ready(), len(await run.letters())) == (ready, has_side_effects)


async def test_a_reference_is_worth_nothing_in_another_namespace(rig):
    await (await (await rig.begin(flow(MAKE))).start("make")).save(rows=ROWS)
    spy = await rig.begin(flow(value("known", FILE.model_dump()), job("use")), tenant=LAB)
    worker = await spy.start("use")
    [[upload]] = sql(rig.url, "SELECT upload FROM perdure.files")
    assert await worker.download(FILE) is None
    assert await rig.engine.transfers.get(worker.lease.token, protocol.Part(upload=upload, number=0)) == b""
    assert await holds.held_by(rig.engine.db, spy.uid, [FILE.sha256]) == set()
    refusals = []
    for file in (FILE, file_of(b"nobody has this", "rows")):
        with pytest.raises(InvalidError) as refused:
            await rig.begin(flow(job("a"), params={"data": {"type": "file"}}), tenant=LAB, data=file.model_dump())
        refusals.append(str(refused.value))
    assert refusals[0] == refusals[1]
    await uploaded(rig, ROWS, LAB)
    assert stored_bytes(rig) == 2 * len(ROWS)


async def test_an_upload_goes_after_a_day_unless_a_run_takes_it_up_and_then_goes_as_that_says(rig):
    spec = flow(job("use"), params={"data": {"type": "file"}}, **AT_ONCE)
    await uploaded(rig, b"unused")
    run = await rig.begin(spec, data=await uploaded(rig, ROWS))
    await clean(rig)
    assert (stored_bytes(rig), await listed(run)) == (len(ROWS) + 6, [(None, "params.data", True)])
    await run.succeed("use")
    await clean(rig)
    assert (stored_bytes(rig), await listed(run)) == (6, [(None, "params.data", False)])
    rig.be_down_for(DAY)
    await clean(rig)
    assert stored_bytes(rig) == 0


async def test_a_full_store_names_its_setting_and_takes_files_again_once_there_is_room(database):
    async with open_rig(database, files=FileSettings(caps=Caps(total=5 * MIB, share=3 * MIB))) as rig:
        first = await rig.begin(flow(MAKE))
        await (await first.start("make")).save(rows=ROWS)
        worker = await (second := await rig.begin(flow(MAKE))).start("make")
        with pytest.raises(StoreFullError, match=r'namespace "shop" .* 3 MiB.* files\.maxSizePerNamespace'):
            await worker.upload(ROWS[1:])
        await uploaded(rig, ROWS, LAB)
        with pytest.raises(StoreFullError, match=r"all namespaces .* 5 MiB.* files\.maxSize\."):
            await uploaded(rig, ROWS, Tenant("third", "third-uid"))
        assert await holds.release(rig.engine.db, first.uid) == 1
        await worker.save(rows=ROWS[1:])
        assert await second.phase() == "SUCCEEDED"


async def test_a_full_store_takes_what_the_namespace_has_and_tells_nothing_of_anothers(database):
    async with open_rig(database, files=FileSettings(caps=Caps(total=3 * MIB, share=3 * MIB))) as rig:
        assert await uploaded(rig, ROWS, LAB) == await uploaded(rig, ROWS, LAB)
        for content, tenant in ((ROWS[::-1], LAB), (ROWS, SHOP)):
            with pytest.raises(StoreFullError):
                await uploaded(rig, content, tenant)
        worker = await (await rig.begin(flow(MAKE))).start("make")
        reuse = await rig.engine.transfers.reuse(worker.lease.token, protocol.ReuseRequest(call="c" * 32, file=FILE))
        assert (reuse.is_stored, stored_bytes(rig)) == (False, len(ROWS))


async def test_the_table_stays_near_its_cap_however_many_files_pass_through(database):
    async with open_rig(database, files=FileSettings(caps=Caps(total=5 * MIB, share=5 * MIB))) as rig:
        for _ in range(8):
            await (await (run := await rig.begin(flow(MAKE))).start("make")).save(rows=os.urandom(2 * MIB))
            await holds.release(rig.engine.db, run.uid)
        assert sql(database, "SELECT pg_total_relation_size('perdure.file_parts')")[0][0] < 7 * MIB


async def test_the_files_of_a_deleted_namespace_give_up_their_room(rig):
    for tenant in (SHOP, LAB):
        await (await (await rig.begin(flow(MAKE), tenant=tenant)).start("make")).save(rows=ROWS)
    await holds.release_in_postgres(rig.engine.db, [LAB.uid])
    await clean(rig)
    assert await holds.namespaces_in_postgres(rig.engine.db) == {SHOP.uid: "shop"}


async def test_a_run_with_a_dead_letter_keeps_its_files_for_the_retry(rig):
    run = await rig.begin(flow(MAKE, USE, **AT_ONCE))
    await (await run.start("make")).save(rows=ROWS)
    await run.fail("use", reason="NonRetryable")
    await clean(rig)
    again = await run.retry("use")
    await holds.release(rig.engine.db, run.uid)
    await clean(rig)
    assert (await loaded_by(again), await listed(again)) == (ROWS, [("make", "rows", True)])


@pytest.mark.parametrize("maker", [MAKE, call("make", "maker")], ids=["a step", "a child"])
async def test_a_resume_asks_about_a_task_whose_file_is_gone_and_can_make_it_again(rig, maker):
    await rig.define("maker", flow(MAKE, output={"rows": "${{ steps.make.files.rows }}"}, **AT_ONCE))
    where = "output" if "workflow" in maker else "files"
    run = await rig.begin(flow(maker, job("use", load={"/tmp/in": f"${{{{ steps.make.{where}.rows }}}}"}), **AT_ONCE))
    await (await (run.child("make") if "workflow" in maker else run).start("make")).save(rows=ROWS)
    await run.cancel()
    assert await run.undecided() == {}
    await clean(rig)
    assert await run.undecided() == {"make": "stale"}
    again = await run.resume(rerun=["make"])
    await (await (again.child("make") if "workflow" in maker else again).start("make")).save(rows=b"new rows")
    assert await loaded_by(again) == b"new rows"


@pytest.mark.parametrize(
    ("edit", "undecided"),
    [
        ({"load": {"in": "${{ params.new }}"}}, {"make": "stale"}),
        ({"save": {"rows": "/tmp/other"}}, {"make": "stale"}),
        ({"timeout": 5}, {}),
    ],
)
async def test_a_repair_that_loads_or_saves_other_files_makes_a_task_stale(rig, edit, undecided):
    make, params = MAKE | {"load": {"in": "${{ params.old }}"}}, {"old": {"type": "file"}, "new": {"type": "file"}}
    given = {name: await uploaded(rig, name.encode()) for name in params}
    run = await rig.begin(flow(make, USE, params=params), **given)
    await (await run.start("make")).save(rows=ROWS)
    await run.fail("use", reason="NonRetryable")
    assert await run.undecided(repaired=flow(make | edit, USE, params=params)) == undecided


async def test_a_resume_whose_file_goes_just_after_its_review_is_refused(rig):
    run = await rig.begin(flow(MAKE, USE, **AT_ONCE))
    await (await run.start("make")).save(rows=ROWS)
    await run.cancel()
    reviewed = await run.new_resumed_run()
    await clean(rig)
    with pytest.raises(ConflictError, match="deleted its files"):
        await rig.engine.runs.accept("late", SHOP, "again", reviewed)


async def test_a_cache_hit_holds_its_files_and_one_without_them_is_a_miss(rig):
    spec = flow(MAKE | {"cache": {}}, USE, retention={"files": "1h"})
    first = await rig.begin(spec)
    await (await first.start("make")).save(rows=ROWS)
    await first.succeed("use")
    second = await rig.begin(spec)
    await holds.release(rig.engine.db, first.uid)
    await clean(rig)
    worker = await second.start("use")
    assert (await listed(second), await worker.download(FILE)) == ([("make", "rows", True)], ROWS)
    await worker.succeed()
    await holds.release(rig.engine.db, second.uid)
    await clean(rig)
    assert (await rig.begin(spec)).ready() == ["make"]


@pytest.mark.parametrize("cache", [{}, {"key": "v1"}])
async def test_what_a_step_loads_is_in_its_cache_key(rig, cache):
    spec = flow(job("use", load={"in": "${{ params.data }}"}, cache=cache), params={"data": {"type": "file"}})
    ran = [await (await rig.begin(spec, data=await uploaded(rig, each))).work_off() for each in (b"a", b"a", b"b")]
    assert ran == [["use"], [], ["use"]]


async def test_a_cache_hit_or_a_resume_that_races_with_retention_never_lacks_its_file(rig):
    spec, chance = flow(MAKE | {"cache": {}}, USE), random.Random(1)

    async def after_a_moment(work):
        await asyncio.sleep(chance.random() / 50)
        return await work

    async def delete(run):
        await holds.release(rig.engine.db, run.uid)
        await rig.engine.files.collect_all()

    async def resumed(run):
        try:
            return await run.resume(rerun=["use"])
        except ConflictError:
            return await run.resume(rerun=["make"])

    run = await rig.begin(spec)
    for round_ in range(30):
        if run.ready() == ["make"]:
            await (await run.start("make")).save(rows=b"rows")
        worker = await run.start("use")
        assert await worker.download(worker.lease.load["/tmp/in"]) == b"rows"
        await worker.succeed()
        following = resumed(run) if round_ % 2 else rig.begin(spec)
        run, _ = await asyncio.gather(after_a_moment(following), after_a_moment(delete(run)))


async def test_saving_corrupt_content_again_mends_it_for_every_run(rig):
    spec = flow(MAKE | {"cache": {}}, USE)
    first = await rig.begin(spec)
    await (await first.start("make")).save(rows=ROWS)
    sql(rig.url, "UPDATE perdure.file_parts SET content = overlay(content PLACING 'bad' FROM 1)")
    worker, [[upload]] = await first.start("use"), sql(rig.url, "SELECT upload FROM perdure.files")
    await rig.engine.transfers.mark_corrupt(worker.lease.token, protocol.UploadRef(upload=upload))
    await (await (await rig.begin(spec)).start("make")).save(rows=ROWS)
    await clean(rig)
    assert (await worker.download(FILE), stored_bytes(rig)) == (ROWS, len(ROWS))


async def test_a_file_from_a_child_outlasts_the_child_and_is_listed_with_the_output(rig):
    await rig.define("maker", flow(MAKE, output="${{ steps.make.files }}", retention={"journal": "1s"}))
    run = await rig.begin(flow(call("child", "maker"), output="${{ steps.child.output }}"))
    await (await run.child("child").start("make")).save(rows=ROWS)
    rig.be_down_for(10)
    await clean(rig)
    assert (len(sql(rig.url, "SELECT uid FROM perdure.runs")), stored_bytes(rig)) == (1, len(ROWS))
    assert await listed(run) == [(None, "output.rows", True)]


async def test_a_resumed_loop_lists_the_files_that_it_has_inherited_and_not_those_that_it_makes_anew(rig):
    each = loop("each", MAKE, count=3, output="${{ steps.make.files.rows }}")
    run = await rig.begin(flow(each, job("merge", load={"/tmp/in": "${{ steps.each.output }}"})))
    for index in range(2):
        await (await run.start(f"each[{index}].make")).save(rows=b"old %d" % index)
    await run.fail("each[2].make", reason="NonRetryable")
    again = await run.resume(rerun=["each[1].make"])
    assert await listed(again, limit=1) == [("each[0].make", "rows", True)]
    for index in (1, 2):
        await (await again.start(f"each[{index}].make")).save(rows=b"new %d" % index)
    worker = await again.start("merge")
    parts = {name: await worker.download(file) for name, file in worker.lease.load["/tmp/in"].items()}
    assert parts == {"rows-0": b"old 0", "rows-1": b"new 1", "rows-2": b"new 2"}
    assert [len(await listed(again, task, 1)) for task in (None, "each", "each.make", "each[1]", "eac")] == [
        3,
        3,
        3,
        1,
        0,
    ]


async def test_an_undo_loads_what_its_step_saved(rig):
    run = await rig.begin(flow(MAKE | undo(load=USE["load"]), job("bad", needs=["make"])))
    await (await run.start("make")).save(rows=ROWS)
    await run.fail("bad", reason="NonRetryable")
    assert await loaded_by(run, "make/undo") == ROWS


async def test_the_file_of_a_step_that_did_not_succeed_is_null_and_cannot_be_loaded(rig):
    seen = value("seen", "${{ steps.make.files }}")
    run = await rig.begin(flow(MAKE | {"continueOnFailure": True}, seen, USE | {"needs": ["seen"]}))
    await run.fail("make", reason="NonRetryable")
    assert (await run.journal()).output_of("seen") == {"rows": None}
    assert "has null in place of a file" in (await run.detail()).error


async def test_the_helm_value_applies_to_runs_with_no_retention_of_their_own(rig):
    await (await (await rig.begin(flow(MAKE))).start("make")).save(rows=b"default")
    await (await (await rig.begin(flow(MAKE, retention={"files": "2d"}))).start("make")).save(rows=b"own")
    rig.be_down_for(DAY + 1)
    await FileCleaner(rig.engine, Lifetimes(files=timedelta(days=1))).poll()
    assert stored_bytes(rig) == len(b"own")


async def test_files_go_into_a_group_and_come_out_of_it(rig):
    pack = job("pack", load={"/tmp/in": "${{ params.data }}"}, save={"rows": "/tmp/out"})
    await rig.define("used", flow(pack, params={"data": {"type": "file"}}, output="${{ steps.pack.files.rows }}"))
    group = uses("group", "used", {"data": "${{ steps.make.files.rows }}"})
    run = await rig.begin(flow(MAKE, group, job("use", load={"/tmp/in": "${{ steps.group.output }}"})))
    await (await run.start("make")).save(rows=ROWS)
    worker = await run.start("group.pack")
    await worker.save(rows=(await worker.download(worker.lease.load["/tmp/in"]))[:9])
    assert (await loaded_by(run), await listed(run, "group.pack")) == (ROWS[:9], [("group.pack", "rows", True)])


@pytest.mark.parametrize(
    "fields",
    [
        {"save": {"it": {"path": "out", "optional": True}}},
        {"run": {"script": "true", "output": {"said": "stdout"}}},
        {"run": {"script": "true", "command": ["sh"]}},
    ],
)
async def test_a_worker_that_does_not_know_a_field_cannot_succeed(rig, fields):
    run = await rig.begin(flow(job("a", **fields)))
    await run.succeed("a")
    assert "its worker is too old" in (await run.detail()).error

from datetime import UTC, datetime

import pytest

from perdure.cli.errors import BadInputError, CommandError
from perdure.client.backfill import Backfill, have_succeeded, local_time, tally
from tests.support.builders import fail, flow, job, value
from tests.support.catalog import SHOP
from tests.support.rig import PlayedRun

NIGHTLY = {"cron": "30 2 * * *", "timezone": "Europe/Berlin"}
DAY = value("day", "${{ run.scheduledAt }}")


def of(start, end, *, redo="", parallelism=100, **params):
    return Backfill("nightly", start, end, redo, params, parallelism)


def count_runs(rig):
    return rig.connection.execute("SELECT count(*) FROM perdure.runs").fetchone()[0]


@pytest.mark.parametrize(
    ("start", "end", "around_the_change"),
    [
        ("2029-03-11", "2029-04-09", ["2029-03-24 02:30 CET", "2029-03-25 03:00 CEST", "2029-03-26 02:30 CEST"]),
        ("2029-10-14", "2029-11-12", ["2029-10-27 02:30 CEST", "2029-10-28 02:30 CEST", "2029-10-29 02:30 CET"]),
    ],
)
async def test_each_day_across_a_clock_change_gets_one_run_with_its_own_time(rig, api, start, end, around_the_change):
    await rig.define("nightly", flow(DAY, output="${{ steps.day.output }}", triggers=[NIGHTLY]))
    ticks = await of(start, end).advance(api)
    assert (len(ticks), [*map(local_time, ticks[13:16])]) == (30, around_the_change)
    assert [datetime.fromisoformat((await api.run(each.run_uid)).output) for each in ticks] == [
        each.time for each in ticks
    ]
    assert (await of(start, end).advance(api), count_runs(rig)) == (ticks, 30)


@pytest.mark.parametrize("policy", ["Queue", "Skip", "Replace"])
async def test_no_more_than_so_many_are_under_way_and_the_workflows_policy_throws_none_away(rig, api, policy):
    await rig.define("nightly", flow(job("a"), triggers=[NIGHTLY], concurrency={"policy": policy}))
    for ended in range(5):
        # Each time as a command that begins afresh.
        ticks = await of("2029-01-01", "2029-01-05", parallelism=2).advance(api)
        await rig.settle()
        assert count_runs(rig) == min(ended + 2, 5)
        await PlayedRun(rig, ticks[ended].run_uid, SHOP).succeed("a")
    assert [each.phase for each in await of("2029-01-01", "2029-01-05").ticks(api)] == ["SUCCEEDED"] * 5


async def test_a_tick_that_is_set_aside_holds_up_no_other_and_is_not_run_again(rig, api):
    await rig.define("nightly", flow(job("a"), triggers=[NIGHTLY]))
    backfill = of("2029-01-01", "2029-01-02", parallelism=1)
    await rig.engine.runs.set_aside((await backfill.advance(api))[0].run_uid)
    await PlayedRun(rig, (await backfill.advance(api))[1].run_uid, SHOP).succeed("a")
    ticks = await backfill.advance(api)
    assert (backfill.is_over(ticks), tally(ticks), count_runs(rig)) == (True, "1 set aside, 1 succeeded", 2)


async def test_a_tick_that_has_run_is_left_alone_after_an_edit_and_runs_again_only_under_a_name(rig, api):
    params = {"region": {}, "dry": {"default": False}}
    await rig.define("nightly", flow(DAY, params=params, triggers=[NIGHTLY | {"params": {"region": "eu"}}]))
    first = await of("2029-01-01", "2029-01-02").advance(api)
    await rig.define("nightly", flow(DAY, params=params, triggers=[NIGHTLY | {"params": {"region": "us"}}]))
    assert [each.run for each in await of("2029-01-01", "2029-01-02").advance(api)] == [each.run for each in first]
    for _ in range(2):
        again = await of("2029-01-01", "2029-01-02", redo="fix", dry=True).advance(api)
    assert (count_runs(rig), (await api.run(again[0].run_uid)).params) == (4, {"region": "us", "dry": True})


async def test_a_run_that_retention_has_removed_is_not_started_again_by_the_backfill_that_made_it(rig, api):
    await rig.define("nightly", flow(DAY, triggers=[NIGHTLY]))
    backfill, started = of("2029-01-01", "2029-01-04", parallelism=1), 0
    while not backfill.is_over(await backfill.advance(api)) and started < 9:
        started += rig.connection.execute("DELETE FROM perdure.runs").rowcount
    assert started + count_runs(rig) == 4


async def test_what_is_no_past_tick_gets_no_run(rig, api):
    await rig.define("nightly", flow(DAY, triggers=[NIGHTLY]))
    *_, last = await of("2029-12-30", "2031-01-01").ticks(api)
    assert last.time == datetime(2029, 12, 31, 1, 30, tzinfo=UTC)
    for time in ("20300101-0130", "20291231-0131", "00000000-0000"):
        with pytest.raises(CommandError, match="has no past tick"):
            await api.post(f"workflows/nightly/ticks/{time}{last.id[-7:]}")
    with pytest.raises(BadInputError, match="limit of 10,000"):
        await of("1950-01-01", "now").ticks(api)
    await rig.define("nightly", flow(DAY))
    with pytest.raises(BadInputError, match="has no ticks"):
        await of("2029-12-30", "now").ticks(api)


async def test_a_failed_run_that_retention_has_removed_still_counts_as_failed(rig, api):
    await rig.define("nightly", flow(fail("no", "no"), triggers=[NIGHTLY]))
    backfill = of("2029-01-01", "2029-01-02")
    await backfill.advance(api)
    rig.connection.execute("DELETE FROM perdure.runs")
    ticks = await backfill.advance(api)
    assert ([each.phase for each in ticks], have_succeeded(ticks)) == (["FAILED"] * 2, False)

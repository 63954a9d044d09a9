from datetime import UTC, datetime, timedelta

import pytest

from perdure.engine.metrics import Metrics
from perdure.kube.reconcilers.cron import CronScheduler, _due
from perdure.primitives import limits
from perdure.spec.resources.triggers import Trigger
from tests.support.decisions import START


def due(hours, **fields):
    return list(_due(Trigger.model_validate(fields), START, START + timedelta(hours=hours)))


@pytest.mark.parametrize(("hours", "catch_up", "ticks"), [(0, False, [0]), (2.5, False, [2]), (2, True, [0, 1, 2])])
def test_after_an_outage_the_latest_tick_is_due_or_with_catch_up_each(hours, catch_up, ticks):
    assert [tick.hour for tick in due(hours, cron="@hourly", catchUp=catch_up)] == ticks


def test_of_too_many_missed_ticks_the_latest_are_kept():
    ticks = due(24, cron="* * * * *", catchUp=True)
    assert (len(ticks), ticks[-1]) == (limits.MISSED_TICKS, START + timedelta(hours=24))


def test_a_daily_tick_comes_once_on_the_days_when_the_clocks_change():
    ticks = due(365 * 24, cron="30 2 * * *", timezone="Europe/Berlin", catchUp=True)
    assert len(ticks) == len({tick.date() for tick in ticks}) == 365


async def test_a_workflow_is_reconciled_once_when_its_tick_has_come():
    reconciled, now = [], datetime.now(UTC)
    scheduler = CronScheduler(Metrics(), reconciled.append)
    for name, hours, is_deleted in [("due", -1, False), ("later", 1, False), ("gone", -1, False), ("gone", -1, True)]:
        status = {"schedules": [{"nextTick": (now + timedelta(hours=hours)).isoformat()}]}
        scheduler.observe({"metadata": {"namespace": "shop", "name": name, "uid": name}, "status": status}, is_deleted)
    await scheduler.poll()
    await scheduler.poll()
    assert [each["metadata"]["name"] for each in reconciled] == ["due"]


@pytest.mark.parametrize(("hours", "ticks"), [(3 + 4 / 60, [3]), (3 + 6 / 60, [])])
def test_a_tick_that_is_missed_by_more_than_the_starting_deadline_is_dropped(hours, ticks):
    assert [tick.hour for tick in due(hours, cron="@hourly", catchUp=True, startingDeadline="5m")] == ticks

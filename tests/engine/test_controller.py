import asyncio
import contextlib

import httpx
import pytest

from perdure.api import probe
from perdure.engine.controller import MAX_JOBS, Controller, Work, running
from perdure.engine.controllers.lease_expiry import LeaseMonitor
from perdure.engine.metrics import Metrics
from tests.support.builders import flow, job
from tests.support.postgres import sql
from tests.support.rig import HEARTBEAT
from tests.support.waiting import eventually


async def test_a_job_that_fails_or_hangs_holds_up_no_other():
    done, hanging = [], []

    async def fail():
        raise RuntimeError("a bug")

    async def hang():
        hanging.append(1)
        await asyncio.Event().wait()

    async def work():
        done.append(1)

    class Busy(Controller):
        async def poll(self):
            return Work({"fail": fail, "hang": hang, "work": work})

    metrics = Metrics()
    async with running(Busy("busy", metrics)):
        await eventually(lambda: len(done) > 3)
    assert hanging == [1]
    assert b'perdure_loop_errors_total{loop="busy"} 0' not in metrics.render([])


async def test_no_lease_expires_while_the_address_that_workers_use_is_broken(rig, unused_tcp_port):
    run = await rig.begin(flow(job("a")))
    await run.start("a")
    async with httpx.AsyncClient(base_url=f"http://127.0.0.1:{unused_tcp_port}", trust_env=False) as client:
        lease_monitor = LeaseMonitor(rig.engine, lambda: probe.reach(client))
        for _ in range(5):
            rig.be_down_for(4 * HEARTBEAT)
            with pytest.raises(ConnectionError, match="no lease can expire"):
                await lease_monitor.poll()
    await rig.let_pass(HEARTBEAT)
    assert await run.statuses() == {"a": "RUNNING"}


async def test_jobs_that_keep_failing_cannot_crowd_out_another():
    done = asyncio.Event()

    async def fail():
        raise RuntimeError("a bug")

    async def work():
        done.set()

    class Crowded(Controller):
        async def poll(self):
            jobs = [*enumerate([fail] * 2 * MAX_JOBS), ("last", work)]
            return Work(dict(jobs[: self.fetch_limit(MAX_JOBS)]))

    async with running(Crowded("crowded", Metrics())):
        await eventually(done.is_set)


@pytest.mark.parametrize(
    "loss", ["UPDATE perdure.drivers SET listened = '1 second'", "ALTER TABLE perdure.drivers RENAME TO gone"]
)
async def test_a_database_that_was_restored_or_emptied_is_noticed(rig, unused_tcp_port, loss):
    await rig.let_pass(HEARTBEAT)
    async with httpx.AsyncClient(base_url=f"http://127.0.0.1:{unused_tcp_port}", trust_env=False) as client:
        lease_monitor = LeaseMonitor(rig.engine, lambda: probe.reach(client))
        for statement, is_rewound in (("SELECT 1", False), (loss, True)):
            sql(rig.url, statement)
            with pytest.raises(ConnectionError):
                await lease_monitor.poll()
            assert lease_monitor.is_rewound.is_set() == is_rewound


async def test_a_loop_stops_although_its_first_cancellation_is_swallowed():
    is_waiting, is_swallowed = asyncio.Event(), asyncio.Event()

    class Deaf(Controller):
        async def poll(self):
            if not is_waiting.is_set():
                is_waiting.set()
                with contextlib.suppress(asyncio.CancelledError):
                    await asyncio.Future()
                is_swallowed.set()
            return Work()

    async with asyncio.timeout(30), running(Deaf("deaf", Metrics())):
        await is_waiting.wait()
    assert is_swallowed.is_set()


async def test_a_controller_is_idle_from_the_end_of_its_work_until_it_is_woken():
    finished = asyncio.Event()

    class Once(Controller):
        async def poll(self):
            return Work({} if finished.is_set() else {"job": self.work})

        async def work(self):
            assert not self.is_idle.is_set()
            finished.set()

    async with running(controller := Once("once", Metrics())):
        await controller.is_idle.wait()
        assert finished.is_set()
        controller.wake()
        assert not controller.is_idle.is_set()


async def test_a_job_that_ends_during_a_poll_which_still_found_it_is_not_done_again():
    done, may_end = [], asyncio.Event()

    async def work():
        await may_end.wait()
        done.append(1)

    class Slow(Controller):
        polls = 0

        async def poll(self):
            found = Work({} if done else {"work": work})
            self.polls += 1
            if self.polls == 1:
                self.wake()
            elif self.polls == 2:
                may_end.set()
                await self._woken.wait()
            return found

    async with running(slow := Slow("slow", Metrics())):
        await slow.is_idle.wait()
    assert done == [1]

import asyncio

import httpx
import pytest

from perdure.engine.loops import Loop, Work, running
from perdure.engine.metrics import Metrics
from perdure.engine.watchman import Watchman
from tests.support.builders import flow, job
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

    class Busy(Loop):
        async def look(self):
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
        watchman = Watchman(rig.engine, client)
        for _ in range(20):
            rig.be_down_for(HEARTBEAT)
            with pytest.raises(ConnectionError, match="no lease can expire"):
                await watchman.look()
    await rig.let_pass(HEARTBEAT)
    assert await run.statuses() == {"a": "RUNNING"}

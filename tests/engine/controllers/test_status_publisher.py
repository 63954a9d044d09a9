import asyncio

import pytest

from perdure.engine.controller import running
from perdure.engine.controllers.status_publisher import StatusPublisher
from tests.support.builders import flow, loop, value, wait
from tests.support.rig import turn
from tests.support.waiting import eventually

BUSY = flow(loop("again", wait("pause", "1s"), count=100))


class Sink(list):
    async def publish(self, run):
        self.append(run.name)


async def test_runs_that_keep_changing_take_turns_and_a_quiet_one_goes_first(rig):
    names, sink = [f"busy-{number}" for number in range(12)], Sink()
    publisher = StatusPublisher(rig.engine, sink, of_ended_runs=False)
    for name in names:
        await rig.begin(BUSY, name=name)
    await rig.let_pass(1)
    while len(sink) < 2 * len(names):
        await turn(publisher)
        await rig.let_pass(1)
    assert sink == 2 * names
    await rig.begin(flow(wait("gate", signal="go")), name="quiet")
    await rig.let_pass(1)
    await turn(publisher)
    assert sink[2 * len(names)] == "quiet"


async def test_a_stream_of_new_runs_does_not_keep_the_status_of_an_old_one_waiting(rig):
    publisher = StatusPublisher(rig.engine, sink := Sink(), of_ended_runs=False)
    await rig.begin(BUSY, name="old")
    await rig.let_pass(1)
    await turn(publisher)
    await rig.let_pass(11)
    for number in range(8):
        await rig.begin(BUSY, name=f"new-{number}")
    await rig.let_pass(1)
    await turn(publisher)
    assert sink[:2] == ["old", "old"]


async def test_a_run_that_has_ended_waits_for_none_that_has_not(rig):
    await rig.begin(BUSY, name="busy")
    await rig.begin(flow(value("a", 1)), name="short")
    publisher = StatusPublisher(rig.engine, sink := Sink(), of_ended_runs=True)
    while await turn(publisher):
        pass
    assert sink == ["short"]


async def refuse():
    raise ConnectionError("the namespace's admission webhook is down")


@pytest.mark.parametrize("of_ended_runs", [False, True])
@pytest.mark.parametrize(("trouble", "count"), [(refuse, 40), (asyncio.Future, 5)], ids=["refused", "hanging"])
async def test_runs_whose_status_cannot_be_written_hold_up_no_other(rig, trouble, count, of_ended_runs):
    class Picky(Sink):
        async def publish(self, run):
            await (super().publish(run) if run.name == "good" else trouble())

    for name in [*(f"bad-{number}" for number in range(count)), "good"]:
        await rig.begin(flow(value("a", 1) if of_ended_runs else wait("gate", signal="go")), name=name)
    await rig.let_pass(1)
    async with running(StatusPublisher(rig.engine, sink := Picky(), of_ended_runs=of_ended_runs)):
        await eventually(lambda: sink)
    assert sink == ["good"]

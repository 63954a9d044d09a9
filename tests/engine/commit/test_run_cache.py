import gc

import pytest

from perdure.engine.commit import run_cache
from perdure.primitives.limits import MIB
from perdure.store import projections
from tests.support.builders import flow, loop, wait
from tests.support.memory import traced
from tests.support.rig import open_rig

BUDGET = 2 * MIB
WITH_DATA = flow(wait("w", signal="go"), params={"data": {"type": "array"}})


@pytest.fixture
async def rig(database, monkeypatch):
    monkeypatch.setattr(run_cache, "_KEPT_BYTES", BUDGET)
    async with open_rig(database) as opened:
        yield opened


@pytest.mark.parametrize(
    ("spec", "params"),
    [
        (WITH_DATA, {"data": ["x" * 400_000]}),
        (WITH_DATA, {"data": [{"n": []}] * 1_200}),
        (flow(loop("each", wait("w", signal="go"), count=120, parallelism=120)), {}),
    ],
    ids=["text", "small values", "tasks"],
)
async def test_runs_that_wait_hold_no_more_memory_than_the_budget(rig, spec, params):
    runs = [await rig.begin(spec, **params) for _ in range(12)]
    await rig.engine.clear_caches()
    with traced() as memory:
        for run in runs:
            await rig.engine.runs.advance(run.uid)
        gc.collect()
        with_the_cache, _ = memory()
        await rig.engine.clear_caches()
        gc.collect()
        assert BUDGET / 4 < with_the_cache - memory()[0] < BUDGET


async def test_a_run_that_is_larger_than_the_budget_is_not_loaded_for_each_change(rig, monkeypatch):
    large, small = await rig.begin(WITH_DATA, data=["x" * (BUDGET + 1)]), await rig.begin(WITH_DATA, data=[])
    monkeypatch.delattr(projections, "load")
    for run in (small, large):
        await run.signal("go")
        assert await run.phase() == "SUCCEEDED"

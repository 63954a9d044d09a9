"""Feeds runs and faults to the plant until there were enough or the time is up, and then lets it settle."""

import asyncio
import contextlib
import itertools
import random
import time
from collections import Counter

from perdure.compiler import compile_workflow
from perdure.engine.ports import NewRun
from perdure.local.cluster import tenant
from perdure.spec.resources.workflow import WorkflowSpec
from perdure.store import objectless, runs
from perdure.store.database import UnavailableError
from tests.soak.audit import audit
from tests.soak.plant import open_plant
from tests.support.builders import flow, py, sh

FAULTS = {
    "kill_a_worker": 12,
    "stop_a_worker": 4,
    "freeze_a_worker": 4,
    "kill_the_engine": 1,
    "kill_postgres": 1,
    "fail_over": 1,
}

_IN_FLIGHT = 6
_SETTLING_SECONDS = 120
_FAILOVER_SECONDS = 15
_TELL = 'echo $PERDURE_RUN $PERDURE_TASK $PERDURE_ATTEMPT >> "$WITNESS"; sleep 0.1'
_EFFECT = f"perdure-effect work sh -c '{_TELL}; echo $PERDURE_ATTEMPT' > $PERDURE_OUTPUT; sleep 0.2"
_IN_PYTHON = """
import os, time
def main(ctx):
    def work():
        with open(os.environ["WITNESS"], "a") as witness:
            witness.write(f"{ctx.run} {ctx.task} {ctx.attempt}\\n")
        time.sleep(0.1)
        return ctx.attempt
    result = ctx.effect("work", work)
    time.sleep(0.2)
    return result
"""
_SHAPES = [
    *[[sh("a", _EFFECT)]] * 3,
    [py("a", _IN_PYTHON)],
    [py("a", _IN_PYTHON), py("b", _IN_PYTHON, needs=["a"])],
    [sh("a", _EFFECT), sh("b", _EFFECT, needs=["a"])],
    [sh("a", _EFFECT), sh("b", _EFFECT), sh("c", _EFFECT, needs=["a", "b"])],
    *[[sh("pay", _TELL, sideEffects=True, retry={"maxAttempts": 1, "maxLosses": 100})]] * 3,
]


async def soak(folder, *, seed, count, faults, seconds, kinds=tuple(FAULTS)):
    """What happened, and how often."""
    (witness := folder / "witness").touch()
    defaults = {"env": {"WITNESS": str(witness)}, "retry": {"maxLosses": 100}}
    definitions = [
        WorkflowSpec.model_validate(flow(*steps, defaults=defaults | {"pool": pool}))
        for steps in _SHAPES
        for pool in (None, "warm")
    ]
    deadline, chance, uids, landed = time.monotonic() + seconds, random.Random(seed), [], Counter()
    async with open_plant(folder) as plant:
        engine = plant.engine

        async def feed():
            while (len(uids) < count or landed.total() < faults) and time.monotonic() < deadline:
                await _until_fewer_than(_IN_FLIGHT, engine)
                await _begin(engine, uid := f"run-{len(uids)}", chance.choice(definitions))
                uids.append(uid)

        def is_due():
            return landed.total() < faults * len(uids) / count

        # The audit reports whatever is unfinished by then.
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(seconds + _SETTLING_SECONDS), asyncio.TaskGroup() as group:
                havoc = group.create_task(_wreak(plant, seed, kinds, landed, is_due))
                await feed()
                havoc.cancel()
                await _until_fewer_than(1, engine)
        found = Counter(runs=len(uids), faults=landed.total()) + landed
        found["milliseconds without work after the slowest failover"] = round(1000 * max(plant.gaps, default=0))
        found["failovers that stopped work for too long"] = sum(gap > _FAILOVER_SECONDS for gap in plant.gaps)
        found["failovers taken for a restore"] = plant.is_rewound.is_set()
        return found + await audit(engine.db, uids, witness)


async def _wreak(plant, seed, kinds, landed, is_due):
    """The seed fixes the order of the faults. Where each lands is up to real time."""
    order, aim = random.Random(seed), random.Random(seed)
    counts = [FAULTS[kind] for kind in kinds]
    decks = (order.sample(kinds, sum(counts), counts=counts) for _ in itertools.count())
    for fault in itertools.chain(kinds, itertools.chain.from_iterable(decks)):
        while True:
            await asyncio.sleep(aim.uniform(0, 0.4))
            if is_due() and await getattr(plant, fault)(aim):
                break
        landed[fault] += 1


async def _begin(engine, uid, definition):
    while True:
        with contextlib.suppress(UnavailableError):
            new_run = NewRun("soak", compile_workflow(definition), {}, has_object=uid[-1] in "02468")
            await engine.runs.accept(uid, tenant("soak"), uid, new_run)
            return await engine.runs.advance(uid)
        await asyncio.sleep(0.2)


async def _until_fewer_than(most, engine):
    while True:
        with contextlib.suppress(UnavailableError):
            with_objects = await runs.unfinished(engine.db, engine.driver)
            if len(with_objects + await objectless.unfinished(engine.db, engine.driver, tenant("soak").uid)) < most:
                return
        await asyncio.sleep(0.2)

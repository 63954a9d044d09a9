"""Generated workflows, with workers that take their turns in any order."""

import collections
import random
import zlib

from hypothesis import given, settings
from hypothesis import strategies as st

from perdure.core.model.statuses import ENDED
from perdure.engine.runs.replay import replay
from tests.support.interpreter import interpret, result_of
from tests.support.workflows import workflows

SEEDS = st.integers(0, 2**16)


async def play(run, rigs, chance, fails):
    """To the run's end, now through one replica and now through another. Returns the tasks that succeeded."""
    succeeded, working = [], []
    for _ in range(2000):
        run = run.through(chance.choice(rigs))
        if (ready := run.ready()) and (not working or chance.random() < 0.5):
            working.append(await run.start(chance.choice(ready)))
        elif working:
            worker = working.pop(chance.randrange(len(working)))
            if fails(task := worker.lease.task):
                await worker.fail("NonRetryable")
            else:
                await worker.succeed(result_of(task, worker.lease.input))
                succeeded.append(task)
        elif await run.phase() in ENDED:
            assert (await replay(run.rig.engine.db, run.uid)).differences == []
            return succeeded
        else:
            assert "WAITING" in (await run.statuses()).values(), "the run hangs"
            run.rig.be_down_for(60)
            await run.rig.engine.runs.deliver(run.uid, {"go": "signalled"})
            await run.rig.settle()
    raise AssertionError("the run does not end")


async def begin(rig, spec, library):
    for name, used in library.items():
        await rig.define(name, used)
    return await rig.begin(spec)


def unlucky(seed, task, odds):
    return zlib.crc32(f"{seed}/{task}".encode()) % odds == 0


@settings(max_examples=120)
@given(workflows(), SEEDS)
async def test_the_engine_agrees_with_the_interpreter(rig, replica, generated, seed):
    spec, library = generated

    def fails(task):
        return unlucky(seed, task, 6)

    run = await begin(rig, spec | {"finallyTimeout": "9d"}, library)
    await play(run, [rig, replica], random.Random(seed), fails)
    phase, output, statuses = interpret(spec, library, fails)
    detail = await run.detail()
    assert (detail.phase, detail.output) == (phase, output), detail.error
    assert statuses.items() <= (await run.statuses()).items()


@settings(max_examples=50)
@given(workflows(tolerant=False), SEEDS)
async def test_resuming_after_each_failure_ends_as_if_there_had_been_none(rig, replica, generated, seed):
    spec, library = generated
    tries, chance, spec = collections.Counter(), random.Random(seed), spec | {"finally": []}

    def fails(task):
        tries[task] += 1
        return tries[task] == 1 and unlucky(seed, task, 2)

    run = await begin(rig, spec, library)
    succeeded = await play(run, [rig, replica], chance, fails)
    while await run.phase() == "FAILED":
        run = await run.resume()
        succeeded += await play(run, [rig, replica], chance, fails)
    _, output, statuses = interpret(spec, library, lambda _: False)
    assert (await run.detail()).output == output
    assert len(set(succeeded)) == len(succeeded)
    assert {statuses[task] for task in succeeded} <= {"SUCCEEDED"}

import sys

from tests.support.builders import flow, job, loop, value, when
from tests.support.memory import traced

_BODY = job(
    "work",
    input={
        "next": "${{ params.rows[index + 1].price * 2 }}",
        "outer": "${{ steps.fetch.output[loops.outer.index].price + size(steps.fetch.output) }}",
        "looked up": "${{ params.table[params.rows[index].id] + 1 }}",
        "looped": "${{ steps.gather.output[0][index].price + 1 }}",
    },
    **when("has(params.rows[index].id) && params.rows[index].id in params.table && 'k1' in params.ids"),
)
_INNER = loop(
    "inner",
    _BODY,
    over="${{ params.rows }}",
    until="${{ params.rows[index].price == 3 }}",
    output="${{ params.rows[index].id + '!' }}",
)
_WORKFLOW = flow(
    value("fetch", "${{ params.rows }}"),
    loop("gather", value("all", "${{ params.rows }}"), count=1),
    loop("outer", _INNER, count=1),
    params={"rows": {"type": "array"}, "ids": {"type": "array"}, "table": {"type": "object"}},
)


async def cost_of_an_iteration(rig, size):
    """The calls that the interpreter makes, and the peak of memory, which shows copies that a library makes."""
    ids = [f"k{number}" for number in range(size)]
    rows = [{"id": each, "price": number} for number, each in enumerate(ids)]
    run = await rig.begin(_WORKFLOW, name=f"of-{size}", rows=rows, ids=ids, table=dict.fromkeys(ids, 1))
    await run.succeed(run.ready()[0])
    worker, calls = await run.start(run.ready()[0]), 0
    assert worker.lease.input == {"next": 4, "outer": size, "looked up": 2, "looped": 2}

    def count(*_):
        nonlocal calls
        calls += 1

    with traced() as memory:
        sys.setprofile(count)
        try:
            await worker.succeed()
            await run.start(run.ready()[0])
            return calls, memory()[1]
        finally:
            sys.setprofile(None)


async def test_an_iteration_costs_the_same_however_long_the_lists_that_it_indexes(rig):
    few_calls, little_memory = await cost_of_an_iteration(rig, 50)
    calls, memory = await cost_of_an_iteration(rig, 20_000)
    assert calls < 2 * few_calls
    assert memory < little_memory + 200_000

"""The same work for each engine: `python -m benchmarks.contenders.NAME STORE` prints one round as JSON."""

import json
import time
from collections.abc import Awaitable, Callable

RUNS, STEPS, CHAIN = 300, 4, 200


async def measure(
    run_chains: Callable[[int, int], Awaitable[None]], run_effects: Callable[[int], Awaitable[None]] | None = None
) -> None:
    """`run_chains(runs, steps)` starts that many runs at once, each a chain of empty steps, and waits for them all.

    `run_effects(count)` has one function record that many empty effects in turn.
    """
    await run_chains(RUNS // 6, STEPS)
    figures = {
        "throughput": RUNS * STEPS / await _seconds(run_chains(RUNS, STEPS)),
        "latency": await _seconds(run_chains(1, CHAIN)) / CHAIN * 1000,
    }
    if run_effects:
        await run_effects(STEPS)
        figures["effect"] = await _seconds(run_effects(CHAIN)) / CHAIN * 1000
    print(json.dumps(figures))


async def _seconds(work: Awaitable[None]) -> float:
    began = time.perf_counter()
    await work
    return time.perf_counter() - began

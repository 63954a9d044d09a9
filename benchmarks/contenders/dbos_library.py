"""DBOS with its default settings. Its steps run in the process that starts them, as they are meant to."""

import asyncio
import sys
from concurrent.futures import ThreadPoolExecutor
from functools import partial

from dbos import DBOS
from psycopg.conninfo import conninfo_to_dict

from benchmarks.contenders import measure

# Of 1, 8 and 32 threads, DBOS is fastest with these.
STARTERS = 8


@DBOS.step()
def empty() -> None:
    pass


@DBOS.workflow()
def chain(steps: int) -> None:
    for _ in range(steps):
        empty()


def run_chains(runs: int, steps: int) -> None:
    with ThreadPoolExecutor(STARTERS) as starters:
        for handle in list(starters.map(lambda _: DBOS.start_workflow(chain, steps), range(runs))):
            handle.get_result()


if __name__ == "__main__":
    url = "postgresql://{user}@/{dbname}?host={host}".format(**conninfo_to_dict(sys.argv[1]))
    DBOS(config={"name": "bench", "system_database_url": url, "log_level": "WARNING"})
    DBOS.launch()
    # A step of DBOS is a call within its workflow's function, and so is also what an effect compares with.
    asyncio.run(measure(partial(asyncio.to_thread, run_chains), partial(asyncio.to_thread, run_chains, 1)))
    DBOS.destroy()

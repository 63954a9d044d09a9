"""`python -m tests.simulation FIRST-LAST` plays those seeds. One seed alone also prints its journals."""

import contextlib
import sys
import tempfile
from collections import Counter
from pathlib import Path

from rich.progress import track

from tests.simulation.database import Postgres
from tests.simulation.schedule import RARE_PATHS, play
from tests.support import postgres as servers


def main(seeds):
    reached = Counter()
    with (
        tempfile.TemporaryDirectory() as folder,
        servers.embedded(Path(folder)) as url,
        servers.Server(url).database() as database,
        contextlib.closing(Postgres(database)) as postgres,
    ):
        for seed in track(seeds):
            try:
                reached += play(postgres, seed)[0]
            finally:
                if len(seeds) == 1:
                    _print_the_journals(postgres)
    for path in RARE_PATHS:
        print(f"{reached[path]:>9,}  {path}")
    print(f"{len(seeds):,} schedules passed")
    if len(seeds) >= 1000 and (missed := [path for path in RARE_PATHS if not reached[path]]):
        sys.exit(f"never reached: {', '.join(missed)}")


def _print_the_journals(postgres):
    for event in postgres.rows("SELECT * FROM perdure.events WHERE seq > 1 ORDER BY run, seq"):
        print(f"{event['time']:%M:%S.%f}", *(event[field] for field in ("seq", "type", "task", "attempt", "data")))


if __name__ == "__main__":
    first, _, last = sys.argv[1].partition("-")
    main(range(int(first), int(last or first) + 1))

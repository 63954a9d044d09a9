"""Empty Python steps in a pool, beside DBOS on the same Postgres, Restate, and Temporal's development server."""

import json
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

from psycopg.conninfo import make_conninfo

from benchmarks import history
from benchmarks.contenders import CHAIN, RUNS, STEPS
from benchmarks.figures import Comparison
from tests.support import postgres
from tests.support.postgres import sql

# The program that each needs on the PATH, and its module.
_SERVERS = {
    "Restate": ("restate-server", "restate_server"),
    "Temporal's development server": ("temporal", "temporal_dev"),
}


def compare(rounds: int) -> Iterator[Comparison]:
    throughput = Comparison(f"{RUNS} runs of {STEPS} steps", "steps a second")
    latency = Comparison(f"A chain of {CHAIN} steps", "ms a step")
    effect = Comparison(f"{CHAIN} effects in turn", "ms an effect")
    comparisons = {"throughput": throughput, "latency": latency, "effect": effect}
    with tempfile.TemporaryDirectory() as folder, postgres.embedded(Path(folder)) as server:
        assert sql(server, "SELECT current_setting('fsync'), current_setting('synchronous_commit')") == [("on", "on")]
        history.fill(crowded := _database(server, "crowded"))
        for number in range(rounds):
            turns = {
                "DBOS, in process": ("dbos_library", _database(server, f"dbos{number}")),
                "Perdure": ("perdure_pool", _database(server, f"perdure{number}")),
                f"Perdure, {history.FINISHED:,} runs stored, {history.WAITING:,} waiting": ("perdure_pool", crowded),
            }
            for name, (program, module) in _SERVERS.items():
                if shutil.which(program):
                    turns[name] = (module, f"{folder}/{module}{number}")
            for name, (module, store) in turns.items():
                command = [sys.executable, "-m", f"benchmarks.contenders.{module}", store]
                for kind, figure in json.loads(subprocess.check_output(command).splitlines()[-1]).items():
                    comparisons[kind].add(name, figure)
    for name, (program, _) in _SERVERS.items():
        if not shutil.which(program):
            print(f"{name} is left out, since there is no `{program}` on the PATH.\n")
    yield from comparisons.values()


def _database(server: str, name: str) -> str:
    sql(server, f"CREATE DATABASE {name}")
    return make_conninfo(server, dbname=name)

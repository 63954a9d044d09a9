"""Does a search take as long among a million runs as among a thousand? And what do its indexes cost a pool?

The stored runs are copies of a real one's row, each with a name, labels and parameters of its own. Each search finds
the same number of runs in both databases, and goes through the API.
"""

import asyncio
import contextlib
import json
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import AsyncIterator
from pathlib import Path

import httpx
from psycopg.conninfo import make_conninfo

from benchmarks.contenders import RUNS, STEPS, perdure_pool
from benchmarks.figures import Comparison
from perdure.api import server
from perdure.api.access import Backend
from perdure.app import logging
from perdure.chaos.hooks import FaultHooks
from perdure.engine.engine import open_engine
from perdure.local.cluster import LocalCluster
from tests.support import postgres
from tests.support.postgres import sql

SIZES = (1_000, 1_000_000)
ROUNDS, POOL_ROUNDS = 41, 15
SEARCHES = {
    "No filter": {},
    "A name that most have": {"name": "order"},
    "A name that one old run has": {"name": "r-0000124"},
    "The whole name of one old run": {"name": "order-0000124"},
    "A name that 50 scattered runs have": {"name": "refund"},
    "A name that none has": {"name": "nightly"},
    "A label that one in 16 has": {"label": "team=t3"},
    "A label that only the oldest tenth has": {"label": "legacy"},
    "A parameter that one old run has": {"param": "order=124"},
    "A parameter that 50 scattered runs have": {"param": "kind=refund"},
    "A time long ago": {"since": "2029-01-01", "until": "2029-01-01 01:00"},
    "A phase": {"phase": "FAILED"},
    "A workflow": {"workflow": "refund"},
    "A phase, a workflow and a label": {"phase": "FAILED", "workflow": "order", "label": "team=t3"},
    "Needs attention": {"attention": "true"},
    "A parameter, in all namespaces": {"param": "order=124", "namespace": "-"},
}

_KEYS = "perdure.run_index_by_key"
_FILL = """
SET session_replication_role = replica;
CREATE TEMP TABLE copies AS
SELECT n, gen_random_uuid()::text AS copy, CASE WHEN n % ({size} / 50) = 1 THEN 'refund' ELSE 'order' END AS kind,
       n % 16 = 3 AND n % 5 = 0 AND n < 1000 OR n % 16 = 4 AS has_failed,
       timestamptz '2029-01-01Z' + n * interval '20 s' AS at
FROM generate_series(1, {size}) n;
INSERT INTO perdure.runs OVERRIDING USER VALUE
SELECT copied.* FROM copies, perdure.runs, jsonb_populate_record(runs, jsonb_build_object(
    'uid', copy, 'name', format('%s-%s-%s', kind, lpad(n::text, 7, '0'), left(copy, 5)), 'workflow', kind, 'seq', 1,
    'created_at', at, 'published', revision, 'phase', CASE WHEN has_failed THEN 'FAILED' ELSE 'SUCCEEDED' END,
    'error', CASE WHEN has_failed THEN CASE WHEN n < 100 THEN 'the run timed out' ELSE 'task "s0" failed: no' END END
)) copied ORDER BY n;
INSERT INTO perdure.events (run, seq, time, type, data)
SELECT copy, 1, at, 'RUN_CREATED', json_build_object(
    'params', json_build_object('order', n, 'kind', kind, 'currency', 'EUR'),
    'labels', json_strip_nulls(json_build_object(
        'team', 't' || n % 16, 'legacy', CASE WHEN n < {size} / 10 THEN 'yes' END
    ))
) FROM copies;
RESET session_replication_role;
DELETE FROM perdure.runs WHERE workflow = 'chain';
SELECT count(perdure.index_run(runs.*)) FROM perdure.runs;
SELECT count(perdure.index_ending(runs.*, true)) FROM perdure.runs WHERE phase = 'FAILED';
"""
_SWITCH = "ALTER TABLE perdure.runs {0} TRIGGER index_a_new_run, {0} TRIGGER index_a_bad_ending"


def definition_of(url: str, index: str) -> str:
    return sql(url, f"SELECT pg_get_indexdef('{index}'::regclass)")[0][0].replace(" ON ONLY ", " ON ")


async def fill(url: str, size: int) -> None:
    async with perdure_pool.opened(url) as engine:
        await perdure_pool.Chains(engine).run(1, STEPS)
    keys, began = definition_of(url, _KEYS), time.monotonic()
    for statement in (f"DROP INDEX {_KEYS}", _FILL.format(size=size), keys, "VACUUM ANALYZE", "CHECKPOINT"):
        sql(url, statement)
    [[room]] = sql(url, "SELECT pg_size_pretty(pg_total_relation_size('perdure.run_index'))")
    print(f"{size:,} runs, stored in {time.monotonic() - began:.0f} s, with an index of {room}", flush=True)


@contextlib.asynccontextmanager
async def client(url: str) -> AsyncIterator[httpx.AsyncClient]:
    keys = LocalCluster("key")
    async with open_engine(url, driver="search", heartbeat=3, chaos=FaultHooks) as engine:
        transport = httpx.ASGITransport(server.api(Backend(engine, keys, keys)))
        async with httpx.AsyncClient(
            transport=transport, base_url="http://x", headers={"X-Perdure-Token": "key"}
        ) as http:
            yield http


async def timed(http: httpx.AsyncClient, namespace: str = "bench", **filters: str) -> tuple[float, int]:
    began = time.perf_counter()
    reply = (await http.get(f"/api/v1/namespaces/{namespace}/runs", params=filters)).raise_for_status()
    return (time.perf_counter() - began) * 1000, len(reply.json()["items"])


async def compare_searches(small: str, large: str) -> None:
    print("\n| Search | Found | Among 1,000, ms | Among 1,000,000, ms | Ratio |\n|---|---|---|---|---|")
    async with client(small) as few, client(large) as many:
        for name, filters in SEARCHES.items():
            rounds = [[await timed(http, **filters) for http in (few, many)] for _ in range(ROUNDS)]
            [found] = {count for pair in rounds for _, count in pair}
            quick, slow = (statistics.median(took for took, _ in own) for own in zip(*rounds, strict=True))
            print(f"| {name} | {found} | {quick:.1f} | {slow:.1f} | {slow / quick:.2f} |", flush=True)


def compare_pools(url: str) -> None:
    throughput = Comparison(f"{RUNS} runs of {STEPS} steps", "steps a second")
    setbacks = definition_of(url, "perdure.events_of_setbacks")
    turns = {
        "Without the indexes": ("DISABLE", "DROP INDEX IF EXISTS perdure.events_of_setbacks"),
        "With them": ("ENABLE", setbacks),
    }
    for _ in range(POOL_ROUNDS):
        for name, (switch, change) in turns.items():
            sql(url, f"{_SWITCH.format(switch)}; {change}")
            command = [sys.executable, "-m", "benchmarks.contenders.perdure_pool", url]
            throughput.add(name, json.loads(subprocess.check_output(command).splitlines()[-1])["throughput"])
    print(f"\n{throughput}")


def main() -> None:
    logging.for_a_terminal()
    with tempfile.TemporaryDirectory() as folder, postgres.embedded(Path(folder)) as url:
        small, large = (make_conninfo(url, dbname=f"of_{size}") for size in SIZES)
        for size, database in zip(SIZES, (small, large), strict=True):
            sql(url, f"CREATE DATABASE of_{size}")
            asyncio.run(fill(database, size))
        asyncio.run(compare_searches(small, large))
        compare_pools(large)


if __name__ == "__main__":
    main()

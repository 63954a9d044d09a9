"""A database that has been in use. The waiting runs are real, and the finished ones are copies of a real one."""

import asyncio

from benchmarks.contenders import STEPS, perdure_pool
from perdure.compiler import compile_workflow
from perdure.engine.ports import NewRun
from perdure.spec.resources.workflow import WorkflowSpec
from tests.support.builders import flow, wait
from tests.support.postgres import sql

FINISHED, WAITING = 100_000, 10_000

# Each copy has a random key, as a real run has, so that the indexes are as scattered.
_COPY = f"""
SET session_replication_role = replica;
CREATE TEMP TABLE copies AS SELECT gen_random_uuid()::text AS copy, n FROM generate_series(2, {FINISHED}) n;
INSERT INTO perdure.runs OVERRIDING USER VALUE
SELECT copied.* FROM copies, perdure.runs,
     jsonb_populate_record(runs, jsonb_build_object('uid', copy, 'name', copy, 'published', revision)) copied;
INSERT INTO perdure.events
SELECT copy, seq, time, type, task, attempt, data FROM copies, perdure.events ORDER BY n, seq;
SELECT count(perdure.index_run(runs.*)) FROM copies JOIN perdure.runs ON uid = copy;
INSERT INTO perdure.tasks
SELECT copied.* FROM copies, perdure.tasks, jsonb_populate_record(tasks, jsonb_build_object('run', copy)) copied;
INSERT INTO perdure.leases
SELECT copied.* FROM copies, perdure.leases,
     jsonb_populate_record(leases, jsonb_build_object('run', copy, 'token', md5(copy || task))) copied;
"""


def fill(url: str) -> None:
    asyncio.run(_fill(url))
    sql(url, "VACUUM ANALYZE")
    sql(url, "CHECKPOINT")
    phases = sql(url, "SELECT phase, count(*) FROM perdure.runs GROUP BY 1")
    assert dict(phases) == {"SUCCEEDED": FINISHED, "RUNNING": WAITING}


async def _fill(url: str) -> None:
    async with perdure_pool.opened(url) as engine:
        await (chains := perdure_pool.Chains(engine)).run(1, STEPS)
        await asyncio.to_thread(sql, url, _COPY)
        await chains.start(
            WAITING, NewRun("waiting", compile_workflow(WorkflowSpec.model_validate(flow(wait("pause", "1d")))), {})
        )

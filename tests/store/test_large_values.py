"""Reading a run costs what is read, however large the outputs that lie further on."""

import contextlib
import os
import random

import psycopg
import pytest

from perdure.cli import follow
from perdure.cli.client import connect
from perdure.cli.commands import status
from perdure.cli.options import Format
from perdure.cli.target import Target
from perdure.local.cluster import tenant
from perdure.store import journal, runs
from perdure.store.database import Session, connection_options, sql_of
from tests.support.builders import flow, job
from tests.support.memory import traced

OUTPUTS = 40
OUTPUT_BYTES = 250_000
TOTAL_BYTES = OUTPUTS * OUTPUT_BYTES
TARGET = Target(None, None, None, True)
_CHUNK_BYTES = 2_000


class Metered(Session):
    """Counts the bytes that Postgres reads of large values, which it stores in chunks."""

    def __init__(self, connection):
        self._held = connection

    async def execute(self, query, /, **params):
        return await (await self._held.execute(sql_of(query), params)).fetchall()

    async def bytes_read(self):
        query = "SELECT sum(idx_tup_fetch) AS chunks FROM pg_stat_xact_all_tables WHERE schemaname = 'pg_toast'"
        return (await (await self._held.execute(query)).fetchone())["chunks"] * _CHUNK_BYTES


@pytest.fixture
async def run(rig, monkeypatch, tmp_path):
    for module in (journal, runs):
        monkeypatch.setattr(module, "PAGE_BYTES", OUTPUT_BYTES)
    monkeypatch.setenv("PERDURE_DATABASE_URL", rig.url)
    monkeypatch.setenv("PERDURE_HOME", str(tmp_path))
    run, noise = (
        await rig.begin(flow(*(job(f"s{n}") for n in range(OUTPUTS))), tenant=tenant("default")),
        random.Random(1),
    )
    for number in range(OUTPUTS):
        await run.succeed(f"s{number}", noise.randbytes(OUTPUT_BYTES // 2).hex())
    return run


async def test_postgres_reads_each_output_a_few_times_and_not_once_for_each_page(rig, run):
    connection = await psycopg.AsyncConnection.connect(**connection_options(rig.url))
    async with connection, connection.transaction():
        db, cursor = Metered(connection), -1
        assert len([page async for page in journal.pages(db, run.uid)]) >= OUTPUTS
        for_the_journal = await db.bytes_read()
        while cursor is not None:
            cursor = (await runs.tasks(db, run.uid, after=int(cursor), limit=500)).next
        for_the_tasks = await db.bytes_read() - for_the_journal
    assert [1 <= each / TOTAL_BYTES < 3 for each in (for_the_journal, for_the_tasks)] == [True, True]


async def test_the_commands_hold_a_page_of_outputs_at_a_time(run):
    async def conclude():
        async with connect(TARGET) as api:
            await follow.print_result(api, run.uid, Format.json)

    async def peak_of(command):
        with traced() as memory:
            await command
            return memory()[1] / TOTAL_BYTES

    with open(os.devnull, "w") as nowhere, contextlib.redirect_stdout(nowhere):  # noqa: PTH123
        await conclude()  # So that what is imported or built on first use is not counted.
        peaks = [await peak_of(status.status(TARGET, "run", each)) for each in Format] + [await peak_of(conclude())]
    assert max(peaks) < 0.5, peaks

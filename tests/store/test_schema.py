import asyncio
import re
from importlib import resources

import psycopg
import pytest

from perdure.store import runs, schema
from perdure.store.database import BadAddressError, Database, UnavailableError
from perdure.store.dispatch import workers
from tests.support import ROOT
from tests.support.postgres import sql
from tests.support.waiting import eventually, until


async def test_many_processes_may_migrate_an_empty_database_at_once(server):
    with server.database(template="template0") as url:
        await asyncio.gather(*(schema.migrate(url) for _ in range(6)))
        applied = [name for [name] in sql(url, "SELECT name FROM perdure.migrations ORDER BY name")]
    assert applied == sorted(file.name for file in (resources.files("perdure.store") / "migrations").iterdir())


def test_every_named_query_is_used():
    store = ROOT / "operator" / "perdure" / "store"
    code = "".join(file.read_text() for file in store.rglob("*.py"))
    names = [
        name if file.stem == "append" and name != "runs" else f"{file.stem}.{name}"
        for file in store.glob("queries/*.sql")
        for name in re.findall(r"^-- name: (\w+)", file.read_text(), re.MULTILINE)
    ]
    assert names
    used = re.findall(r'"(\w+\.)?([\w+]+)"', code)
    assert set(names) - {file + part for file, parts in used for part in parts.split("+")} == set()


async def test_a_broken_connection_fails_one_query_and_no_more(database):
    async with Database(database, connections=4) as db:
        await asyncio.gather(*(runs.now(db) for _ in range(20)))
        others = "FROM pg_stat_activity WHERE datname = current_database() AND pid <> pg_backend_pid()"
        sql(database, f"SELECT pg_terminate_backend(pid, 5000) {others}")
        with pytest.raises(UnavailableError):
            await runs.now(db)
        assert all(await asyncio.gather(*(runs.now(db) for _ in range(20))))


async def test_a_query_that_is_cancelled_as_its_answer_arrives_fails_no_other(database):
    async with Database(database, connections=1) as db:
        with psycopg.connect(database) as blocker:
            blocker.execute("LOCK perdure.drivers")
            reading = asyncio.create_task(workers.has_ticked_lately(db, "operator"))
            [[pid]] = await eventually(lambda: sql(database, "SELECT pid FROM pg_locks WHERE NOT granted"))
        until(lambda: sql(database, "SELECT 1 FROM pg_stat_activity WHERE pid = %s AND wait_event = 'ClientRead'", pid))
        reading.cancel()
        await asyncio.wait([reading])
        assert await runs.now(db)


async def test_a_bad_address_is_not_quoted_since_it_may_hold_a_password():
    with pytest.raises(BadAddressError) as caught:
        await schema.migrate("postgres//me:hunter2@db")
    assert "hunter2" not in str(caught.value)

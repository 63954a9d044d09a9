"""Postgres as a replica sees it: any other statement may come before each of its own, and each may fail or stall.

All go down one real connection, so a statement is the smallest step. Races within one have tests of their own.
"""

import asyncio
import contextlib
import datetime
import itertools
from pathlib import Path

import psycopg
from psycopg.pq import TransactionStatus
from psycopg.rows import dict_row

from perdure.store.database import Session, UnavailableError, sql_of
from tests.simulation.clock import now

_EPOCH = datetime.datetime(2030, 1, 1, tzinfo=datetime.UTC)
_VACUUM_EVERY = 25
_INVARIANTS = f"""
SELECT * FROM ({Path(__file__).with_name("invariants.sql").read_text()}) found
WHERE NOT EXISTS (SELECT FROM perdure.runs WHERE uid = found.run AND driver IS NULL)
"""
_CHECKED = ("journal.create", "append.", "journal.set_timer", "workers.expire_leases", "workers.end")
_SET_UP = """
CREATE OR REPLACE FUNCTION perdure.now() RETURNS timestamptz LANGUAGE sql STABLE
    AS $$ SELECT current_setting('simulation.now')::timestamptz $$;
SET synchronous_commit = off;
SET plan_cache_mode = force_generic_plan;
"""


class Postgres(Session):
    """With no delay and no fault. It checks the invariants after each statement that changes a run or a lease."""

    def __init__(self, url):
        self._postgres = psycopg.connect(url, autocommit=True, row_factory=dict_row)
        self._postgres.execute(_SET_UP)
        self._cursor = self._postgres.cursor()
        self._emptied = itertools.count(1)

    def close(self):
        self._postgres.close()

    def empty(self):
        if next(self._emptied) % _VACUUM_EVERY == 0:
            self._postgres.execute("VACUUM")
        for table in ("runs", "file_holds", "files", "uploads", "turns", "workers", "drivers"):
            self._postgres.execute(f"DELETE FROM perdure.{table}")

    @contextlib.contextmanager
    def backed_up(self):
        """It is restored at the end of the block."""
        with self._postgres.transaction(force_rollback=True):
            yield

    def rows(self, statement, params=None):
        is_backed_up = self._postgres.info.transaction_status is not TransactionStatus.IDLE
        with self._postgres.transaction() if is_backed_up else contextlib.nullcontext():
            self._cursor.execute(statement, params, prepare=True)
        return self._cursor.fetchall() if self._cursor.rownumber is not None else []

    async def execute(self, query, /, **params):
        self._postgres.pgconn.exec_(f"SET simulation.now = '{_EPOCH + datetime.timedelta(seconds=now())}'".encode())
        rows = self.rows(sql_of(query), params)
        if rows and query.startswith(_CHECKED):
            assert (broken := self.rows(_INVARIANTS)) == [], f"after {query}: {broken}"
        return rows

    def snapshot(self):
        return contextlib.nullcontext(self)


class Unreliable(Session):
    def __init__(self, world, postgres):
        self._world = world
        self._postgres = postgres
        self._down_until = 0

    async def execute(self, query, /, **params):
        await self._be_reached()
        rows = await self._postgres.execute(query, **params)
        if query.startswith("append."):
            self._world.reached["an append loses its race"] += len(rows[0]["appended"]) < len(params["uids"])
            self._world.reached["a change is timed by an estimate"] += '"slack"' in params["changes"]
            if self._world.strikes("statement commits unseen"):
                raise UnavailableError
        if query == "leases.expired" and rows and self._world.strikes("reaper is slow"):
            await asyncio.sleep(self._world.chance.uniform(2, 10))
        return rows

    @contextlib.asynccontextmanager
    async def snapshot(self):
        await self._be_reached()
        yield self._postgres

    async def _be_reached(self):
        world = self._world
        await world.moment()
        if world.strikes("statement stalls"):
            await asyncio.sleep(world.chance.expovariate(1 / 3))
        if world.strikes("database is down"):
            self._down_until = now() + world.a_while()
        if now() < self._down_until or world.strikes("statement fails"):
            raise UnavailableError

"""Brings a database up to date with `migrations/`. Any number of processes may do so at once."""

from importlib import resources
from typing import Final

import psycopg

from perdure.store.database import UnavailableError, connection_options

_LOCK: Final = int.from_bytes(b"perdure")
# Checked first, because even with IF NOT EXISTS this needs the right to create schemas.
_LEDGER: Final = """
DO $$ BEGIN IF to_regnamespace('perdure') IS NULL THEN CREATE SCHEMA perdure; END IF; END $$;
CREATE TABLE IF NOT EXISTS perdure.migrations (name text PRIMARY KEY, applied_at timestamptz NOT NULL DEFAULT now());
"""


async def migrate(url: str) -> None:
    """Apply what is missing, all or nothing. Migrations from a newer release are left as they are."""
    files = sorted(resources.files(__package__).joinpath("migrations").iterdir(), key=lambda file: file.name)
    try:
        async with await psycopg.AsyncConnection.connect(**connection_options(url)) as db, db.transaction():
            await db.execute("SELECT pg_advisory_xact_lock(%s)", [_LOCK])
            await db.execute(_LEDGER)
            for file in files:
                claim = "INSERT INTO perdure.migrations (name) VALUES (%s) ON CONFLICT DO NOTHING"
                if (await db.execute(claim, [file.name])).rowcount:
                    await db.execute(file.read_bytes())
    except (psycopg.OperationalError, psycopg.errors.InsufficientPrivilege) as error:
        raise UnavailableError(f"Postgres is unavailable: {str(error).splitlines()[0]}") from error

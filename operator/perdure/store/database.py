"""Connections to Postgres, the named queries in `queries/`, and reading a list one page at a time."""

import abc
import asyncio
import contextlib
import functools
import os
import re
from collections.abc import AsyncIterator, Callable, Iterator, Sequence
from importlib import resources
from pathlib import Path
from typing import Any, Final, Self, TypeVar

import psycopg
from psycopg.conninfo import conninfo_to_dict, make_conninfo
from psycopg.rows import DictRow, dict_row
from psycopg_pool import AsyncConnectionPool, PoolTimeout
from pydantic import TypeAdapter

from perdure.core.views import Page
from perdure.primitives import limits
from perdure.store.primary import Connection, Primary

_T = TypeVar("_T")

# Without these, a server that lost power leaves its clients waiting for a quarter of an hour.
_DEFAULTS: Final = {
    "client_encoding": "utf8",
    "connect_timeout": 3,
    "keepalives_idle": 5,
    "keepalives_interval": 2,
    "tcp_user_timeout": 10_000,
}
PAGE_BYTES: Final = 4 * limits.MIB
"""A page of large values ends with the one that takes it past this."""
_POOL_TIMEOUT_SECONDS: Final = 5
_OUTAGES: Final = (
    psycopg.OperationalError,
    psycopg.errors.InsufficientPrivilege,
    psycopg.errors.ReadOnlySqlTransaction,
)
# psycopg counts this class of errors as operational, but the statement is at fault, and would fail again.
_LIMIT_EXCEEDED: Final = "54"
_MAX_CURSOR: Final = 2**62


class UnavailableError(Exception):
    """Postgres did not answer, or accepts no writes. A write may or may not have been committed."""


class EmptiedError(UnavailableError):
    """Perdure's tables are gone."""


class RunRemovedError(Exception):
    """A run was found by one query, and retention removed it before the next."""

    def __str__(self) -> str:
        return "the run has just been removed from the database"


class BadAddressError(Exception):
    """The connection string cannot be parsed. It may hold a password, so the message does not quote it."""


def connection_options(url: str) -> dict[str, Any]:
    return _DEFAULTS | _parameters(url) | {"autocommit": True, "row_factory": dict_row}


def with_tls(url: str, authority: Path | None) -> str:
    """With an authority, the server must prove its name whatever the address says.

    Without one, cleartext must be asked for. libpq's own default falls back to it in silence.
    """
    given = _parameters(url)
    if authority:
        # libpq would take GSSAPI's encryption in place of TLS.
        return make_conninfo(url, sslmode="verify-full", sslrootcert=str(authority), gssencmode="disable")
    return url if "sslmode" in given or "PGSSLMODE" in os.environ else make_conninfo(url, sslmode="require")


def _parameters(url: str) -> dict[str, Any]:
    try:
        return conninfo_to_dict(url)
    except psycopg.ProgrammingError:
        raise BadAddressError("the database address is not like postgresql://USER:PASSWORD@HOST/NAME") from None


@contextlib.contextmanager
def outages_explained() -> Iterator[None]:
    try:
        yield
    except (psycopg.errors.InvalidSchemaName, psycopg.errors.UndefinedTable) as error:
        raise EmptiedError("Postgres no longer has Perdure's tables") from error
    except _OUTAGES as error:
        if (error.sqlstate or "").startswith(_LIMIT_EXCEEDED):
            raise
        why = str(error).splitlines()[0]
        if "server does not support SSL" in why:
            why += ". Turn on TLS there, or put sslmode=disable in its address and leave postgres.caSecret empty"
        raise UnavailableError(f"Postgres is unavailable: {why}") from error


def row_unless_removed(rows: Sequence[_T]) -> _T:
    """The one row that a query finds for as long as its run is stored."""
    if not rows:
        raise RunRemovedError
    return rows[0]


class Session(abc.ABC):
    """Runs queries by name, which is `FILE.QUERY`, or `FILE.PART+PART` for one that is put together."""

    @abc.abstractmethod
    async def execute(self, query: str, /, **params: object) -> list[DictRow]: ...

    async def all(self, shape: type[_T], query: str, /, **params: object) -> list[_T]:
        return [adapter(shape).validate_python(row) for row in await self.execute(query, **params)]

    async def first(self, shape: type[_T], query: str, /, **params: object) -> _T | None:
        return next(iter(await self.all(shape, query, **params)), None)

    async def column(self, query: str, /, **params: object) -> list[Any]:
        return [next(iter(row.values())) for row in await self.execute(query, **params)]

    async def value(self, shape: type[_T], query: str, /, **params: object) -> _T | None:
        """The first of the first row, or None."""
        return next((adapter(shape).validate_python(each) for each in await self.column(query, **params)), None)


class Pool(Session):
    def __init__(self, primary: Primary, *, connections: int, is_pooled: bool) -> None:
        self.primary = primary
        # A pool's own retries back off without bound. So it gives up early, and `check` makes it begin again.
        self._pool: AsyncConnectionPool[Connection] = AsyncConnectionPool(
            connection_class=_ToThePrimary,
            kwargs={"primary": primary},
            min_size=1,
            max_size=connections,
            timeout=_POOL_TIMEOUT_SECONDS,
            reconnect_timeout=1,
            reconnect_failed=AsyncConnectionPool.check,
            open=False,
            configure=None if is_pooled else _configure_planner,
        )
        primary.on_reset.append(self._pool.drain)

    async def __aenter__(self) -> Self:
        await self._pool.open()
        return self

    async def __aexit__(self, *_: object) -> None:
        await self._pool.close()

    async def execute(self, query: str, /, **params: object) -> list[DictRow]:
        async with self._connection() as connection:
            return await _OneConnection(connection).execute(query, **params)

    @contextlib.asynccontextmanager
    async def _connection(self) -> AsyncIterator[Connection]:
        with outages_explained():
            try:
                connection = await self._pool.getconn()
            except PoolTimeout as timeout:
                raise psycopg.OperationalError(self.primary.problem or str(timeout)) from timeout
            try:
                with self.primary.watching():
                    yield connection
            except psycopg.Error as error:
                if connection.broken or isinstance(error, psycopg.errors.ReadOnlySqlTransaction):
                    await self.primary.report_failure(connection)
                raise
            finally:
                # It looks sound if its answer had already arrived.
                if connection.is_severed:
                    await connection.close()
                await self._pool.putconn(connection)


class _ToThePrimary(Connection):
    @classmethod
    async def connect(cls, *_: Any, **kwargs: Any) -> Any:
        return await kwargs["primary"].connect()


class Database(Pool):
    def __init__(self, url: str, *, connections: int, application: str = "perdure", is_pooled: bool = False) -> None:
        """`is_pooled` is for PgBouncer in transaction mode, through which no statement stays prepared."""
        unprepared = {"prepare_threshold": None} if is_pooled else {}
        primary = Primary({"application_name": application} | connection_options(url) | unprepared)
        super().__init__(primary, connections=connections, is_pooled=is_pooled)

    async def __aenter__(self) -> Self:
        await self.primary.__aenter__()
        return await super().__aenter__()

    async def __aexit__(self, *_: object) -> None:
        await self.primary.__aexit__()
        await super().__aexit__()

    async def listen(self, query: str, react: Callable[[], None]) -> None:
        """React to each notification, on a connection of its own, until that breaks."""
        with outages_explained():
            async with await self.primary.connect() as connection:
                await connection.execute(sql_of(query))
                async for _ in connection.notifies():
                    react()

    @contextlib.asynccontextmanager
    async def snapshot(self) -> AsyncIterator[Session]:
        """For reads that must agree with each other."""
        async with self._connection() as connection, connection.transaction():
            await connection.execute("SET TRANSACTION ISOLATION LEVEL REPEATABLE READ, READ ONLY")
            yield _OneConnection(connection)


async def _configure_planner(connection: Connection) -> None:
    """A prepared statement keeps its plan, and one made while a table was empty would go on reading it whole."""
    await connection.execute("SET enable_seqscan = off; SET jit = off")


class Throttled(Session):
    """Takes at most so many of another session's connections, which leaves the rest for more urgent work."""

    def __init__(self, db: Session, connections: int) -> None:
        self._db = db
        self._turns = asyncio.Semaphore(connections)

    async def execute(self, query: str, /, **params: object) -> list[DictRow]:
        try:
            async with asyncio.timeout(_POOL_TIMEOUT_SECONDS):
                await self._turns.acquire()
        except TimeoutError:
            raise UnavailableError("Postgres is busy") from None
        try:
            return await self._db.execute(query, **params)
        finally:
            self._turns.release()


class _OneConnection(Session):
    def __init__(self, connection: Connection) -> None:
        self._connection = connection

    async def execute(self, query: str, /, **params: object) -> list[DictRow]:
        cursor = await self._connection.execute(sql_of(query), params)
        return await cursor.fetchall() if cursor.rownumber is not None else []


_ADAPTERS: Final[dict[type, TypeAdapter[Any]]] = {}


def adapter(shape: type[_T]) -> TypeAdapter[_T]:
    if shape not in _ADAPTERS:
        _ADAPTERS[shape] = TypeAdapter(shape)
    return _ADAPTERS[shape]


@functools.cache
def sql_of(query: str) -> bytes:
    file, _, name = query.partition(".")
    text = resources.files(__package__).joinpath("queries", f"{file}.sql").read_text(encoding="utf-8")
    _, *parts = re.split(r"^-- name: (\w+)$", text, flags=re.MULTILINE)
    named = dict(zip(parts[::2], parts[1::2], strict=True))
    # Without the indentation, as psycopg parses a query of more than 4 KiB anew each time.
    return "".join(re.sub(r"(?m)^ +", "", named[each]) for each in name.split("+")).encode()


_Item = TypeVar("_Item")


def cursor_bound(cursor: int | None) -> int:
    """The upper bound on the keys of a page, in a list that begins with the newest."""
    return _MAX_CURSOR if cursor is None else cursor


async def read_page(
    db: Session, item: Callable[[DictRow], _Item], query: str, /, *, key: str, limit: int, **params: object
) -> Page[_Item]:
    """The column `key` of the last row is the next cursor. One row more is asked for, to tell whether there is one."""
    rows = await db.execute(query, limit=limit + 1, **params)
    return Page(items=list(map(item, rows[:limit])), next=str(rows[limit - 1][key]) if len(rows) > limit else None)


def page_from(offset: int, found: list[_Item], limit: int) -> Page[_Item]:
    """For a list with no key to go on from, whose cursor is how many to pass over. `found` may have one item more."""
    return Page(items=found[:limit], next=str(offset + limit) if len(found) > limit else None)

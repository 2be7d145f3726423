"""Connections to Postgres. Every use has a deadline, and an outage surfaces as `Unavailable`."""

import asyncio
import json
import time
from collections.abc import AsyncIterator, Awaitable, Callable, Mapping
from contextlib import asynccontextmanager
from enum import IntEnum
from functools import partial
from typing import TYPE_CHECKING, Any, Self
from weakref import WeakValueDictionary

import asyncpg

from truetally_server.platform.coalesce import Coalescer, Item, Result
from truetally_server.platform.db.url import driver_url
from truetally_server.platform.errors import Unavailable
from truetally_server.platform.logs import log
from truetally_server.platform.settings import Settings

if TYPE_CHECKING:
    Connection = asyncpg.pool.PoolConnectionProxy[asyncpg.Record]
else:
    Connection = asyncpg.pool.PoolConnectionProxy

# For work that reads many rows, such as a rollup or a repair.
LONG_TIMEOUT_SECONDS = 900
# How long Postgres gets to cancel a query that is past its deadline.
_CANCEL_SECONDS = 1
OUTAGES = (
    OSError,
    asyncpg.InsufficientResourcesError,
    asyncpg.InterfaceError,
    asyncpg.InternalClientError,
    asyncpg.InvalidAuthorizationSpecificationError,
    asyncpg.InvalidCatalogNameError,
    asyncpg.ObjectNotInPrerequisiteStateError,
    asyncpg.OperatorInterventionError,
    asyncpg.PostgresConnectionError,
    asyncpg.PostgresSystemError,
    asyncpg.ReadOnlySQLTransactionError,
    asyncpg.TransactionRollbackError,
)
# These are start-up parameters, which a pooler refuses.
_SESSION = {
    "jit": "off",
    # A worker that froze or vanished in a transaction must not hold its teams' locks for ever.
    "idle_in_transaction_session_timeout": "60s",
    # Hiding shards from the catalogue makes asyncpg's lookup of types take seconds on Citus.
    "citus.override_table_visibility": "off",
}


class Lock(IntEnum):
    """Advisory locks. They last for a transaction, which is all that PgBouncer allows."""

    MIGRATIONS = 0x7A11_0001
    CURRENT_LIMITS = 0x7A11_0011
    NEW_NAMES = 0x7A11_0017


async def take_lock(connection: Connection, lock: Lock) -> None:
    """Wait for an advisory lock and hold it until the transaction ends."""
    await connection.execute("SELECT pg_advisory_xact_lock($1)", lock.value)


class Database:
    """A pool of connections to Postgres."""

    def __init__(self, settings: Settings, size: int, planner: Mapping[str, str]) -> None:
        self._settings = settings
        self._size = size
        self._planner = planner
        self._pool: asyncpg.Pool[asyncpg.Record] | None = None
        self._opening = asyncio.Lock()
        self._timeout_seconds = settings.database_timeout_seconds
        self._next_warning_at = 0.0
        # Whether this is Citus. It is known once a connection has been made.
        self.is_sharded = False
        self._shared_runs = WeakValueDictionary[object, Coalescer[Any, Any]]()

    @classmethod
    @asynccontextmanager
    async def open(
        cls, settings: Settings, size: int, planner: Mapping[str, str] | None = None
    ) -> AsyncIterator[Self]:
        """Yield a pool that connects on first use, so that a worker can start during an outage."""
        database = cls(settings, size, planner or {})
        try:
            yield database
        finally:
            if database._pool:
                database._pool.terminate()

    async def _open_pool(self, timeout_seconds: float) -> "asyncpg.Pool[asyncpg.Record]":
        async with asyncio.timeout(timeout_seconds), self._opening:
            if self._pool is None:
                is_pooled, self.is_sharded = await _probe(self._settings)
                direct = not is_pooled
                # Citus finds the shard from a statement's arguments, which a generic plan lacks.
                planner = {} if self.is_sharded else self._planner
                asked = self._settings.prepared_statements
                self._pool = await asyncpg.create_pool(
                    driver_url(self._settings.database_url),
                    min_size=0,
                    max_size=self._size,
                    init=_decode_json,
                    reset=_skip_session_reset,
                    statement_cache_size=200 if (direct if asked is None else asked) else 0,
                    max_cacheable_statement_size=0,
                    max_cached_statement_lifetime=60,
                    server_settings={"application_name": "truetally"}
                    | ({**_SESSION, **planner} if direct else {}),
                )
            return self._pool

    @asynccontextmanager
    async def connection(self, timeout_seconds: float | None = None) -> AsyncIterator[Connection]:
        """Lend a connection. The deadline covers the whole block, and cancels its query."""
        wait_seconds = min(timeout_seconds or self._timeout_seconds, self._timeout_seconds)
        try:
            pool = self._pool or await self._open_pool(wait_seconds)
            # The pool's own timeout would cost two turns of the event loop on every call.
            async with asyncio.timeout(wait_seconds):
                connection = await pool.acquire()
            loop = asyncio.get_running_loop()
            deadline = loop.time() + (timeout_seconds or self._timeout_seconds)
            # A frozen server never answers a cancel request. Closing the socket ends that wait.
            closing = loop.call_at(deadline + _CANCEL_SECONDS, _drop, connection)
            try:
                try:
                    # asyncpg asks Postgres to cancel the query of a task that is cancelled.
                    async with asyncio.timeout_at(deadline):
                        yield connection
                finally:
                    await pool.release(connection, timeout=self._timeout_seconds)
            except Exception as error:
                # asyncpg can fail in any way on a connection that is closed under it.
                if loop.time() >= deadline:
                    raise TimeoutError from error
                raise
            finally:
                closing.cancel()
        except (asyncpg.DataError, asyncpg.ClientConfigurationError):
            raise
        except OUTAGES as error:
            if time.monotonic() > self._next_warning_at:
                self._next_warning_at = time.monotonic() + 10
                log.warning("the database is unavailable", extra={"error": type(error).__name__})
            raise Unavailable from error

    @asynccontextmanager
    async def transaction(self, timeout_seconds: float | None = None) -> AsyncIterator[Connection]:
        """Lend a connection inside a transaction, with a deadline as in `connection`."""
        async with self.connection(timeout_seconds) as connection, connection.transaction():
            yield connection

    async def ping(self, timeout_seconds: float | None = None) -> None:
        """Raise `Unavailable` unless Postgres answers in time."""
        async with self.connection(timeout_seconds) as connection:
            await connection.execute("SELECT 1")

    async def fetch(self, query: str, *arguments: object) -> list[asyncpg.Record]:
        """Run one statement and return its rows."""
        async with self.connection() as connection:
            return await connection.fetch(query, *arguments)

    async def fetchval(self, query: str, *arguments: object) -> Any:
        """Run one statement and return its first value, or None."""
        async with self.connection() as connection:
            return await connection.fetchval(query, *arguments)

    def run_together(
        self, run: Callable[[Self, list[Item]], Awaitable[Result]], team_id: int, item: Item
    ) -> asyncio.Future[Result]:
        """Return the result of a `run` that starts after this call, with all the items that wait.

        On Citus a run has one team's items, so that it needs only that team's shard.
        """
        key = (run, team_id if self.is_sharded else None)
        if (runs := self._shared_runs.get(key)) is None:
            runs = self._shared_runs[key] = Coalescer(partial(run, self))
        return runs(item)


def _drop(connection: Connection) -> None:
    try:
        connection.terminate()
    except asyncpg.InterfaceError:
        return  # It was lost already.


async def _probe(settings: Settings) -> tuple[bool, bool]:
    """Return whether there is a pooler, which reports a false process id, and whether Citus."""
    connection = await asyncpg.connect(driver_url(settings.database_url), statement_cache_size=0)
    try:
        backend: int = await connection.fetchval("SELECT pg_backend_pid()")
        is_pooled = backend != connection.get_server_pid()
        citus = await connection.fetch("SELECT FROM pg_extension WHERE extname = 'citus'")
        await connection.close()
        return is_pooled, bool(citus)
    finally:
        connection.terminate()


async def _decode_json(connection: "asyncpg.Connection[asyncpg.Record]") -> None:
    await connection.set_type_codec(
        "jsonb", schema="pg_catalog", encoder=json.dumps, decoder=json.loads
    )


async def _skip_session_reset(connection: "asyncpg.Connection[asyncpg.Record]") -> None:
    """Do nothing: no code changes session state, so the pool need not reset it."""

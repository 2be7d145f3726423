"""Run several service functions in one transaction, to commit it or only to see what it does."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from truetally_server.platform.db.pool import Connection, Database


class JoinedDatabase(Database):
    """A database that always lends one connection, which is in a transaction.

    Its own transactions are savepoints. Never fill a shared cache from it.
    """

    def __init__(self, database: Database, connection: Connection) -> None:
        super().__init__(database._settings, size=0, planner={})
        self.is_sharded = database.is_sharded
        self._connection = connection

    @asynccontextmanager
    async def connection(self, timeout_seconds: float | None = None) -> AsyncIterator[Connection]:
        """Lend the connection, whose deadline is that of the whole transaction."""
        yield self._connection


@asynccontextmanager
async def rolled_back(database: Database) -> AsyncIterator[Database]:
    """Yield a database whose changes and locks are undone at the end of the block."""
    async with database.connection() as connection:
        transaction = connection.transaction()
        await transaction.start()
        try:
            yield JoinedDatabase(database, connection)
        finally:
            await transaction.rollback()

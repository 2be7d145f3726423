"""What the service needs to know about Citus, which spreads teams over several servers."""

from truetally_server.db.pool import Connection


async def is_sharded(connection: Connection) -> bool:
    """True before the tables are distributed too, so that step needs no restart."""
    return bool(await connection.fetch("SELECT FROM pg_extension WHERE extname = 'citus'"))

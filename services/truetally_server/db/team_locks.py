"""Advisory locks on one team. Unlike the team's own lock, they never make its ingest wait."""

from enum import IntEnum

from truetally_server.db.pool import Connection


class TeamLock(IntEnum):
    # Two repairs must not both apply the same difference.
    CHECK = 0x7A11_0101
    # Makes the counts of endpoints and of test events exact.
    WEBHOOKS = 0x7A11_0102


async def take_team_lock(connection: Connection, lock: TeamLock, team_id: int) -> None:
    """It lasts until the transaction ends."""
    await connection.execute("SELECT pg_advisory_xact_lock($1, $2)", lock.value, team_id)

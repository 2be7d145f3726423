"""Advisory locks on one team. Unlike the team's own lock, they never make its ingest wait."""

from collections.abc import Sequence
from enum import IntEnum

from truetally_server.platform.db.pool import Connection


class TeamLock(IntEnum):
    # Two repairs must not both apply the same difference.
    CHECK = 0x7A11_0101
    # Makes the counts of endpoints and of test events exact.
    WEBHOOKS = 0x7A11_0102
    # Held by whatever writes the team's daily totals, and taken before the team's own lock.
    ROLLUP = 0x7A11_0103
    # The console saves one of a team's forms at a time. It is taken before any other lock.
    FORMS = 0x7A11_0117
    # Two reports of one call must not both find that they have no twin.
    TWINS = 0x7A11_0121


async def take_team_lock(connection: Connection, lock: TeamLock, team_id: int) -> None:
    """Wait for the lock and take it. It lasts until the transaction ends."""
    await connection.execute("SELECT pg_advisory_xact_lock($1, $2)", lock.value, team_id)


async def take_free_team_locks(
    connection: Connection, lock: TeamLock, team_ids: Sequence[int]
) -> list[int]:
    """Take the lock of each team for which it is free, without waiting. Return those teams."""
    query = "SELECT id FROM unnest($2::int[]) AS id WHERE pg_try_advisory_xact_lock($1, id)"
    return [team_id for (team_id,) in await connection.fetch(query, lock.value, team_ids)]

"""Write `teams`, and lock a team while it changes."""

from collections.abc import AsyncIterator, Collection
from contextlib import asynccontextmanager
from datetime import datetime

from truetally_core.periods import Calendar
from truetally_core.prices import CacheLifetime
from truetally_server.platform.db.pool import Connection, Database, Lock, take_lock
from truetally_server.platform.errors import name_taken, not_found
from truetally_server.tenants.directory import fetch_teams
from truetally_server.tenants.team import Team
from truetally_server.tenants.team_state import leave_tombstone, raise_versions

_CREATE = """
INSERT INTO teams (name, timezone, anchor_day, created_at, internal)
VALUES ($1, $2, $3, $4, $5) ON CONFLICT (name) DO NOTHING RETURNING id
"""
_LOOKALIKE = "SELECT name FROM teams WHERE lower(name) = lower($1) AND name <> $1"
_UPDATE = "UPDATE teams SET timezone = $2, anchor_day = $3, stripe_customer = $4 WHERE id = $1"
_BACKDATE = """
UPDATE teams SET created_at = created_at - make_interval(days => $1)
WHERE NOT internal AND id IN (SELECT team_id FROM team_state WHERE last_row_at IS NOT NULL)
RETURNING id
"""


async def lock_teams(connection: Connection, team_ids: Collection[int]) -> None:
    """Lock these teams until the transaction ends. Their ingest waits, so keep it short."""
    await raise_versions(connection, team_ids)


async def set_cache_lifetime(connection: Connection, team_id: int, lifetime: CacheLifetime) -> None:
    """Set what is assumed of a locked team's cache writes, where its rows cannot say."""
    query = "UPDATE teams SET cache_lifetime = $2 WHERE id = $1"
    await connection.execute(query, team_id, lifetime)


async def lock_team(connection: Connection, team_id: int) -> Team:
    """Lock a team, and return it as it is under the lock."""
    await lock_teams(connection, [team_id])
    team = (await fetch_teams(connection, [team_id])).get(team_id)
    if team is None:
        raise not_found("team")
    return team


@asynccontextmanager
async def changing(database: Database, team: Team) -> AsyncIterator[tuple[Connection, Team]]:
    """Yield a transaction that holds the team's lock, and the team as it is under that lock."""
    async with database.transaction() as connection:
        yield connection, await lock_team(connection, team.id)


async def create_team(
    connection: Connection,
    name: str,
    calendar: Calendar,
    now: datetime,
    *,
    internal: bool = False,
) -> int | None:
    """Create a team with no plan and return its id, or None if the name is taken."""
    team_id: int | None = await connection.fetchval(
        _CREATE, name, calendar.timezone, calendar.anchor_day, now, internal
    )
    if team_id is not None:
        await lock_teams(connection, [team_id])
    return team_id


async def refuse_lookalike(connection: Connection, name: str) -> None:
    """Raise a 409 if another team has a new team's name in another case."""
    await take_lock(connection, Lock.NEW_NAMES)
    if other := await connection.fetchval(_LOOKALIKE, name):
        raise name_taken("team", other)


async def update_team(
    connection: Connection, team_id: int, calendar: Calendar, stripe_customer: str | None
) -> None:
    """Store those of a locked team's settings that are not terms."""
    await connection.execute(
        _UPDATE, team_id, calendar.timezone, calendar.anchor_day, stripe_customer
    )


async def delete_team(connection: Connection, team_id: int) -> None:
    """Free a locked team's name, and leave a tombstone that stops workers who still cache it."""
    await connection.execute("DELETE FROM teams WHERE id = $1", team_id)
    await leave_tombstone(connection, team_id)


async def backdate_teams(database: Database, days: int) -> None:
    """Move back the creation of every team that has rows, so that a demo has periods to bill."""
    async with database.transaction() as connection:
        teams = await connection.fetch(_BACKDATE, days)
        await lock_teams(connection, [team_id for (team_id,) in teams])

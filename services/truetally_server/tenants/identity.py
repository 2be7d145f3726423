"""What a key may learn about itself."""

from datetime import UTC, datetime
from typing import Any

from pydantic import BaseModel, Field

from truetally_server.platform.clocks import Clock
from truetally_server.platform.db.pool import Database
from truetally_server.platform.errors import Problem
from truetally_server.tenants.credentials import FLEET, Credential, Role, Scope
from truetally_server.tenants.fleet_keys import team_required

_SAME_HOLDER = f"""
SELECT (team_id = $2 OR team_id = {FLEET} AND $4) AND member IS NOT DISTINCT FROM $3
FROM api_keys WHERE id = $1
"""
_TIMES = "SELECT clock_timestamp() AS now, created_at FROM teams WHERE id = $1"


class Me(BaseModel):
    team: str | None = Field(
        description="Null for tokens, and for a fleet key that names no team.",
        examples=["starter"],
    )
    member: str | None = Field(examples=["dev-1"])
    scopes: list[Scope] = Field(examples=[["ingest", "read"]])
    operator: str | None = Field(None, description="Only for a named operator: its name.")
    role: Role | None = Field(None, description="Only for an operator.")
    expires_at: datetime | None = Field(None, description="Only if the key or token expires.")


class Succession(BaseModel):
    same_holder: bool


class Times(BaseModel):
    """Each is in Unix seconds."""

    now: float = Field(examples=[1798880400.25])
    database_now: float = Field(examples=[1798880400.25])
    team_created_at: float = Field(
        description="Tells the team from an erased one that had the same name.",
        examples=[1796202000.5],
    )


def describe(key: Credential) -> Me:
    """Return what a key or a token is told about itself."""
    expires_at = key.expires_at and datetime.fromtimestamp(key.expires_at, UTC)
    optional = {"operator": key.name, "role": key.role, "expires_at": expires_at}
    given: dict[str, Any] = {name: value for name, value in optional.items() if value}
    return Me(team=key.team, member=key.member, scopes=sorted(key.scopes), **given)


async def read_times(database: Database, clock: Clock, key: Credential) -> Times:
    """Return the server's clocks, and when the key's team was made."""
    if key.team is None:
        if key.is_fleet:
            raise team_required()
        raise Problem(403, "missing_scope", "This needs a team's key.")
    for database_now, created_at in await database.fetch(_TIMES, key.team_id):
        return Times(
            now=clock(),
            database_now=database_now.timestamp(),
            team_created_at=created_at.timestamp(),
        )
    raise Problem(401, "unknown_key", "The key's team has been erased.")


async def check_succession(
    database: Database, key: Credential, earlier_id: str, earlier_team: str | None
) -> Succession:
    """Return whether an earlier key, revoked or not, has this key's team and member.

    A fleet key has no team of its own, so `earlier_team` is the one that it named.
    """
    if key.team is None:
        raise team_required()
    named_ours = earlier_team == key.team
    same = await database.fetchval(_SAME_HOLDER, earlier_id, key.team_id, key.member, named_ours)
    return Succession(same_holder=bool(same))

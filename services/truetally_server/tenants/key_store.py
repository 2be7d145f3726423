"""Write `api_keys`. Functions that revoke many return digests, for `KeyRing.forget`."""

from collections.abc import Collection, Sequence
from datetime import datetime

from truetally_server.platform.db.batches import delete_in_batches
from truetally_server.platform.db.pool import Connection, Database

_ADD = """
INSERT INTO api_keys (id, team_id, digest, scopes, member, label, created_at, expires_at)
VALUES ($1, $2, $3, $4, $5, $6, $7, $8)
"""
_RECORD_USE = """
UPDATE api_keys SET last_used_at = now()
WHERE id IN (SELECT id FROM api_keys WHERE id = ANY($1) FOR UPDATE SKIP LOCKED)
"""
_REVOKE = """
UPDATE api_keys SET revoked_at = coalesce(revoked_at, clock_timestamp()) {also}
WHERE team_id = $1 {which} RETURNING digest
"""


async def insert(
    connection: Connection,
    key_id: str,
    team_id: int,
    digest: bytes,
    scopes: Sequence[str],
    member: str | None,
    label: str | None,
    now: datetime,
    expires_at: datetime | None,
) -> None:
    """Store a new key's digest."""
    await connection.execute(_ADD, key_id, team_id, digest, scopes, member, label, now, expires_at)


async def record_use(database: Database, key_ids: Collection[str]) -> None:
    """Set these keys' time of last use. A locked key is skipped."""
    await database.fetch(_RECORD_USE, list(key_ids))


async def revoke(connection: Connection, team_id: int, key_id: str) -> None:
    """Revoke a key."""
    await connection.execute(_REVOKE.format(also="", which="AND id = $2"), team_id, key_id)


async def revoke_for_member(database: Database, team_id: int, member: str) -> list[bytes]:
    """Revoke the keys that are bound to a member."""
    query = _REVOKE.format(also="", which="AND member = $2")
    return [digest for (digest,) in await database.fetch(query, team_id, member)]


async def rename_member(connection: Connection, team_id: int, old: str, new: str) -> None:
    """Bind a member's keys to another spelling of its name."""
    query = "UPDATE api_keys SET member = $3 WHERE team_id = $1 AND member = $2"
    await connection.execute(query, team_id, old, new)


async def anonymize_for_member(
    connection: Connection, team_id: int, member: str, shown_id: str
) -> None:
    """Revoke a member's keys, put its id for its name, and drop labels, which often name it."""
    query = _REVOKE.format(also=", member = $3, label = NULL", which="AND member = $2")
    await connection.execute(query, team_id, member, shown_id)


async def revoke_for_team(connection: Connection, team_id: int) -> list[bytes]:
    """Revoke all of a team's keys, and drop their members and labels."""
    query = _REVOKE.format(also=", member = NULL, label = NULL", which="")
    return [digest for (digest,) in await connection.fetch(query, team_id)]


async def delete_for_team(connection: Connection, team_id: int) -> None:
    """Delete a team's few keys, in the caller's transaction."""
    await connection.execute("DELETE FROM api_keys WHERE team_id = $1", team_id)


async def delete_for_erased_team(database: Database, team_id: int) -> None:
    """Delete a team's keys in batches, however many it has."""
    await delete_in_batches(database, "api_keys", "id", "team_id = $1", team_id)


async def prune_revoked_keys(database: Database, oldest: datetime) -> None:
    """Delete the keys that were revoked before `oldest`."""
    await delete_in_batches(database, "api_keys", "id", "revoked_at < $1", oldest)

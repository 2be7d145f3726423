"""Write `operators`."""

from collections.abc import Collection
from datetime import datetime

import asyncpg

from truetally_server.platform.db.pool import Connection, Database

_ADD = """
INSERT INTO operators (id, name, role, digest, expires_at, created_at)
VALUES ($1, $2, $3, $4, $5, $6) ON CONFLICT DO NOTHING RETURNING *
"""
_REPLACE_TOKEN = """
UPDATE operators SET digest = $2, expires_at = $3,
    previous_digest = digest, previous_expires_at = least(expires_at, $4)
WHERE id = $1 RETURNING *
"""
_RECORD_USE = """
UPDATE operators SET last_used_at = now() WHERE id IN (
    SELECT id FROM operators
    WHERE id = ANY($1) AND (last_used_at IS NULL OR last_used_at < now() - interval '1 minute')
    FOR UPDATE SKIP LOCKED)
"""


async def insert(
    connection: Connection,
    operator_id: str,
    name: str,
    role: str,
    digest: bytes,
    expires_at: datetime | None,
    now: datetime,
) -> asyncpg.Record | None:
    """Store a new operator and return it, or return None if its name is taken."""
    return await connection.fetchrow(_ADD, operator_id, name, role, digest, expires_at, now)


async def replace_token(
    connection: Connection,
    operator_id: str,
    digest: bytes,
    expires_at: datetime | None,
    overlap_ends_at: datetime,
) -> asyncpg.Record:
    """Store a new token, and return the operator. The overlap never prolongs the old token."""
    (record,) = await connection.fetch(
        _REPLACE_TOKEN, operator_id, digest, expires_at, overlap_ends_at
    )
    return record


async def revoke(connection: Connection, operator_id: str, now: datetime) -> asyncpg.Record:
    """Revoke an operator, with both of its tokens, and return it."""
    query = "UPDATE operators SET revoked_at = coalesce(revoked_at, $2) WHERE id = $1 RETURNING *"
    (record,) = await connection.fetch(query, operator_id, now)
    return record


async def record_use(database: Database, operator_ids: Collection[str]) -> None:
    """Set these operators' time of last use, at most once a minute."""
    await database.fetch(_RECORD_USE, list(operator_ids))

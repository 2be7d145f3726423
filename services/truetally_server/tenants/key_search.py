"""Find a team's keys, for people who manage them."""

from datetime import datetime

from truetally_server.platform.db.pool import Database
from truetally_server.platform.paging import Page, page_of
from truetally_server.tenants.keys import Key, shown_key
from truetally_server.tenants.team import Team

_SEARCH = """
SELECT * FROM api_keys
WHERE team_id = $1 AND strpos(lower(concat_ws(' ', id, label, member)), lower($2)) > 0
ORDER BY created_at DESC, id OFFSET $3 LIMIT $4
"""
_ADMIN_KEYS = """
SELECT id FROM api_keys
WHERE team_id = $1 AND 'admin' = ANY(scopes) AND revoked_at IS NULL
  AND (expires_at IS NULL OR expires_at > $2) LIMIT 2
"""


async def search_keys(
    database: Database, team: Team, now: datetime, search: str, cursor: int, limit: int
) -> Page[Key]:
    """Return a page of the keys whose id, label or member holds a text, newest first."""
    records = await database.fetch(_SEARCH, team.id, search, cursor, limit + 1)
    return page_of([shown_key(record, now) for record in records], limit, lambda _: cursor + limit)


async def is_last_admin_key(database: Database, team: Team, now: datetime, key_id: str) -> bool:
    """Return whether this is the team's only working key with the scope admin."""
    return [found for (found,) in await database.fetch(_ADMIN_KEYS, team.id, now)] == [key_id]

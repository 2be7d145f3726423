"""Make a member anonymous. Rows, totals and signed documents hold only its id, which stays."""

import asyncio

from truetally_server.audit.store import audit
from truetally_server.auth.caller import Caller
from truetally_server.auth.credentials import TRUST_SECONDS
from truetally_server.errors import not_found
from truetally_server.teams.changes import changing
from truetally_server.teams.team import Team, shown_member_id

_REVOKE_KEYS = """
UPDATE api_keys SET revoked_at = coalesce(revoked_at, clock_timestamp())
WHERE team_id = $1 AND member = $2 RETURNING digest
"""
_CLEAR_NAME = "UPDATE members SET name = NULL WHERE team_id = $1 AND name = $2 RETURNING id"
# A label is free text, and often says whose key it is.
_CLEAR_KEYS = """
UPDATE api_keys SET member = $3, label = NULL, revoked_at = coalesce(revoked_at, clock_timestamp())
WHERE team_id = $1 AND member = $2
"""


async def anonymize(caller: Caller, team: Team, name: str) -> str:
    """Gives the id by which the member is shown from now on."""
    service = caller.service
    if keys := await service.database.fetch(_REVOKE_KEYS, team.id, name):
        for (digest,) in keys:
            service.keys.forget(digest)
        # A member who has a key but no row yet has no id yet.
        await service.teams.enrol(team, [name])
        # A worker that still trusted one of the keys would store the name again with its next row.
        await asyncio.sleep(TRUST_SECONDS)
    async with changing(service, team) as (connection, team):
        member_id = await connection.fetchval(_CLEAR_NAME, team.id, name)
        if member_id is None:
            raise not_found("member")
        shown_id = shown_member_id(member_id)
        await connection.execute(_CLEAR_KEYS, team.id, name, shown_id)
        await audit(connection, caller, "member.anonymized", team.id, {"member_id": shown_id})
    return shown_id

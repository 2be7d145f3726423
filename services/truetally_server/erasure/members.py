"""Make a member anonymous. Rows, totals and signed documents hold only its id, which stays."""

import asyncio

from truetally_server.audit.store import audit
from truetally_server.auth.caller import Caller
from truetally_server.auth.credentials import TRUST_SECONDS
from truetally_server.errors import not_found
from truetally_server.service import Service
from truetally_server.teams.changes import changing, lock_teams
from truetally_server.teams.names import IS_IN_USE, enrol_members, own_name
from truetally_server.teams.team import Team, member_id_in, shown_member_id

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
_TEAMS_WITH_ANONYMOUS = "SELECT DISTINCT team_id FROM members WHERE name IS NULL"
_UNUSED = f"FROM members WHERE team_id = $1 AND name IS NOT NULL AND NOT {IS_IN_USE}"


async def anonymize(caller: Caller, team: Team, name: str) -> str:
    """Gives the id by which the member is shown from now on."""
    service = caller.service
    name = await own_name(service.database, team.id, name)
    if keys := await service.database.fetch(_REVOKE_KEYS, team.id, name):
        for (digest,) in keys:
            service.keys.forget(digest)
        # A worker that still trusted one of the keys would store the name again with its next row.
        await asyncio.sleep(TRUST_SECONDS)
    async with changing(service, team) as (connection, team):
        if keys:
            # A member who has a key but no row yet has no id yet.
            await enrol_members(connection, {(team.id, name)})
        member_id = await connection.fetchval(_CLEAR_NAME, team.id, name)
        if member_id is None and (given_id := member_id_in(name)) in team.anonymous_ids:
            member_id = given_id
        if member_id is None:
            raise not_found("member", name)
        shown_id = shown_member_id(member_id)
        await connection.execute(_CLEAR_KEYS, team.id, name, shown_id)
        await audit(connection, caller, "member.anonymized", team.id, {"member_id": shown_id})
    return shown_id


async def forget_unused_names(service: Service) -> None:
    """Resending an anonymous member's rows stores none of them, but enrols the name again."""
    database = service.database
    for (team_id,) in await database.fetch(_TEAMS_WITH_ANONYMOUS):
        if await database.fetchval(f"SELECT count(*) {_UNUSED}", team_id):
            async with database.transaction() as connection:
                # A worker that is about to use one of these ids finds its team stale.
                await lock_teams(connection, [team_id])
                await connection.execute(f"DELETE {_UNUSED}", team_id)

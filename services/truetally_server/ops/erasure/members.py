"""Make a member anonymous. Rows, totals and signed documents hold only its id, which stays."""

import asyncio

from pydantic import BaseModel, Field

from truetally_server.platform.db.pool import Database
from truetally_server.platform.errors import not_found
from truetally_server.platform.fields import MemberName, RequestBody
from truetally_server.platform.turns import take_turns
from truetally_server.tenants import key_store
from truetally_server.tenants.audit import Actor, anonymize_actor, audit_change
from truetally_server.tenants.credentials import TRUST_SECONDS, KeyRing
from truetally_server.tenants.members import (
    clear_name,
    delete_unused_names,
    enrol_members,
    has_unused_names,
    own_name,
    unnamed_ids,
)
from truetally_server.tenants.team import Team, member_id_in, shown_member_id
from truetally_server.tenants.teams import changing, lock_teams

_TEAMS_WITH_ANONYMOUS = "SELECT DISTINCT team_id FROM members WHERE name IS NULL"


class MemberToAnonymize(RequestBody):
    member: MemberName = Field(examples=["dev-1"])


class AnonymousMember(BaseModel):
    id: str = Field(description="How it is shown from now on.", examples=["m_3f9c2a71be40d"])


async def anonymize(
    database: Database, key_ring: KeyRing, actor: Actor, team: Team, name: str
) -> str:
    """Forget a member's name and revoke its keys. Return the id that it is shown by from now on."""
    name = await own_name(database, team.id, name)
    if keys := await key_store.revoke_for_member(database, team.id, name):
        for digest in keys:
            key_ring.forget(digest)
        # A worker that still trusted one of the keys would store the name again with its next row.
        await asyncio.sleep(TRUST_SECONDS)
    async with changing(database, team) as (connection, team):
        if keys:
            # A member who has a key but no row yet has no id yet.
            await enrol_members(connection, {(team.id, name)})
        member_id = await clear_name(connection, team.id, name)
        old = {"anonymous": member_id is None}
        if member_id is None and (given_id := member_id_in(name)):
            member_id = given_id if await unnamed_ids(connection, team.id, [given_id]) else None
        if member_id is None:
            raise not_found("member", name)
        shown_id = shown_member_id(member_id)
        await key_store.anonymize_for_member(connection, team.id, name, shown_id)
        await anonymize_actor(connection, team.id, name, shown_id)
        details, new = {"member_id": shown_id}, {"anonymous": True}
        action = "member.anonymized"
        await audit_change(connection, actor, action, team.id, details, old=old, new=new)
    return shown_id


async def forget_unused_names(database: Database) -> None:
    """Delete the names that have no row and no cap, in teams with an anonymous member.

    Resending an anonymous member's rows stores none of them, but enrols the name again.
    """

    async def forget(team_id: int) -> None:
        if await has_unused_names(database, team_id):
            async with database.transaction() as connection:
                # A worker that is about to use one of these ids finds its team stale.
                await lock_teams(connection, [team_id])
                await delete_unused_names(connection, team_id)

    await take_turns(database, forget, _TEAMS_WITH_ANONYMOUS)

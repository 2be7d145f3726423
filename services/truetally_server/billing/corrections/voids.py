"""Void rows. This is the one writer of `voids`."""

from datetime import date
from typing import Annotated

from pydantic import BaseModel, Field

from truetally_server.billing.corrections.amend import Amendment, amending
from truetally_server.platform.db.batches import delete_in_batches
from truetally_server.platform.db.pool import Database
from truetally_server.platform.errors import Problem
from truetally_server.platform.fields import Identifier, Note, RequestBody
from truetally_server.tenants.audit import Actor, audit, changed_values
from truetally_server.tenants.team import Team
from truetally_server.usage.rows.store import mark_voided

_FIND = """
SELECT request_id, day, voided_commit FROM booked_rows WHERE team_id = $1 AND request_id = ANY($2)
"""
_INSERT = "INSERT INTO voids (team_id, commit_number, reason, created_at) VALUES ($1, $2, $3, $4)"
_IDS_IN_AUDIT_LOG = 20
VOID_CHANGES = changed_values({"state": "counted"}, {"state": "voided"})

RequestIds = Annotated[list[Identifier], Field(min_length=1, max_length=10_000, examples=[["r1"]])]


class NewVoid(RequestBody):
    request_ids: RequestIds
    reason: Note = Field(examples=["Sent by a test run"])


class VoidOutcome(BaseModel):
    voided: int = Field(examples=[1])
    already_voided: int = Field(examples=[0])
    not_found: list[str] = Field(description="Ids with no row. They stay free.", examples=[[]])


async def void_rows(database: Database, actor: Actor, team: Team, void: NewVoid) -> VoidOutcome:
    """Take rows out of all totals, and record why. Rows that are voided already are counted."""
    async with amending(database, actor.clock, team) as amendment:
        connection, team_id = amendment.connection, amendment.team.id
        rows = await connection.fetch(_FIND, team_id, void.request_ids)
        if any(row["day"] < (amendment.team.purged_before or date.min) for row in rows):
            raise Problem(409, "purged", "Some rows are past retention; their totals are final.")
        live = [row["request_id"] for row in rows if row["voided_commit"] is None]
        if live:
            await void_live_rows(amendment, actor, live, void.reason)
            details = {
                "rows": len(live),
                "first_ids": live[:_IDS_IN_AUDIT_LOG],
                "reason": void.reason,
            }
            await audit(connection, actor, "rows.voided", team_id, details, VOID_CHANGES)
    missing = set(void.request_ids) - {row["request_id"] for row in rows}
    return VoidOutcome(
        voided=len(live), already_voided=len(rows) - len(live), not_found=sorted(missing)
    )


async def void_live_rows(
    amendment: Amendment, actor: Actor, request_ids: list[str], reason: str
) -> None:
    """Void rows that are not voided yet, in an amendment that voids no others."""
    connection, team_id, commit = amendment.connection, amendment.team.id, amendment.commit_number
    async with amendment.rebooking(request_ids):
        await mark_voided(connection, team_id, request_ids, commit)
    await connection.execute(_INSERT, team_id, commit, reason, actor.now())


async def delete_voids_before(database: Database, team_id: int, day: date, ends_at: float) -> bool:
    """Delete older voids until the monotonic time `ends_at`, and return whether none is left."""
    # No row is booked on a later day than its void. One more day allows for any zone.
    key, older = "team_id, commit_number", "team_id = $1 AND created_at < $2::date - 1"
    return await delete_in_batches(database, "voids", key, older, team_id, day, ends_at=ends_at)

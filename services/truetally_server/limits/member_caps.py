"""List a team's members with their caps, and write `member_caps`."""

from pydantic import BaseModel, Field

from truetally_core.limits.period_terms import own_cap_units
from truetally_core.plans.plan import shown_amount
from truetally_core.plans.rules import DayRules
from truetally_server.limits.period_shift import PeriodShift, ordered_moves
from truetally_server.limits.plan_edits import changing_terms
from truetally_server.limits.thresholds import announce_crossings
from truetally_server.platform.db.pool import Connection, Database
from truetally_server.platform.fields import Amount, RequestBody, ShownAmount, checked_units
from truetally_server.platform.paging import Page, page_of
from truetally_server.tenants.audit import Actor, audit_change
from truetally_server.tenants.members import (
    IS_IN_USE,
    enrol_members,
    find_members,
    member_of,
    own_caps,
)
from truetally_server.tenants.team import Member as StoredMember
from truetally_server.tenants.team import Team, shown_member_id

_LIST = f"""
SELECT name, id, {own_caps("$1", "members.id")} FROM members
WHERE team_id = $1 AND name > $2 AND {IS_IN_USE} ORDER BY name LIMIT $3
"""
_SET_CAP = """
INSERT INTO member_caps (team_id, member_id, since, meter, units) VALUES ($1, $2, $3, $4, $5)
ON CONFLICT (team_id, member_id, since) DO UPDATE SET meter = excluded.meter, units = excluded.units
"""
_AUDITED = {"cap", "own_cap"}


class MemberChange(RequestBody):
    cap: Amount | None = Field(None, description="Null for the plan's cap.", examples=[500_000])


class Member(BaseModel):
    member: str = Field(examples=["dev-1"])
    id: str = Field(description="How signed documents name it.", examples=["m_3f9c2a71be40d"])
    cap: ShownAmount | None = Field(description="In force this period.", examples=[500_000])
    own_cap: bool = Field(description="Whether `cap` overrides the plan's.")


async def list_members(
    database: Database, team: Team, now: float, cursor: str, limit: int
) -> Page[Member]:
    """Return a page of the members who have a row or a cap, by name."""
    rules = team.rules_on(team.calendar.day_at(now))
    records = await database.fetch(_LIST, team.id, cursor, limit + 1)
    members = [_member(rules, name, member_of(*stored)) for name, *stored in records]
    return page_of(members, limit, lambda member: member.member)


async def put_member(
    database: Database, actor: Actor, team: Team, member: str, change: MemberChange
) -> Member:
    """Set a member's own cap from the current period on, creating the member if it is new."""
    async with changing_terms(database, actor.clock, team) as (connection, team):
        named = (team.id, member)
        stored = (await enrol_members(connection, {named}))[named]
        rules = team.rules_on(team.calendar.day_at(actor.clock()))
        old = _member(rules, member, stored).model_dump(include=_AUDITED)
        if "cap" in change.model_fields_set:
            period, meter = rules.member_cap.window.start, rules.member_cap.scope.meter
            units = None if change.cap is None else checked_units("cap", meter, change.cap)
            await connection.execute(_SET_CAP, team.id, stored.id, period, meter, units)
            stored = (await find_members(connection, [named]))[named]
            await announce_crossings(connection, [team], actor.clock(), [stored.id])
        shown = _member(rules, member, stored)
        details = {"member_id": shown.id, "cap": shown.cap}
        new = shown.model_dump(include=_AUDITED)
        await audit_change(connection, actor, "member.changed", team.id, details, old=old, new=new)
    return shown


async def move_caps(connection: Connection, team_id: int, shift: PeriodShift) -> None:
    """Move a team's caps to the periods of its new calendar."""
    records = await connection.fetch(
        "SELECT DISTINCT since FROM member_caps WHERE team_id = $1", team_id
    )
    update = "UPDATE member_caps SET since = $3 WHERE team_id = $1 AND since = $2"
    for old, new in ordered_moves((start for (start,) in records), shift):
        await connection.execute(update, team_id, old, new)


def _member(rules: DayRules, name: str, stored: StoredMember) -> Member:
    _, cap, *_ = rules.applying(caps=stored.caps)
    return Member(
        member=name,
        id=shown_member_id(stored.id),
        cap=shown_amount(cap.scope.meter, cap.units),
        own_cap=own_cap_units(stored.caps, cap.window.start, cap.scope.meter) is not None,
    )

"""Read and write `top_ups`: allowance beyond a plan's."""

import secrets
from datetime import date, datetime
from typing import Literal

import asyncpg
from pydantic import BaseModel, Field

from truetally_core.bills import top_ups as core
from truetally_core.meters import Meter, amount_of
from truetally_server.limits.period_shift import PeriodShift, ordered_moves
from truetally_server.limits.plan_edits import changing_terms
from truetally_server.limits.terms import store_terms
from truetally_server.limits.warnings import Warned
from truetally_server.platform.db.pool import Connection, Database
from truetally_server.platform.errors import Problem, invalid, not_found
from truetally_server.platform.fields import (
    Amount,
    Day,
    Name,
    Note,
    RequestBody,
    ShownAmount,
    refusing_bad_terms,
)
from truetally_server.platform.paging import Page, page_of
from truetally_server.tenants.audit import Actor, audit_change
from truetally_server.tenants.team import Team

_ADD = """
INSERT INTO top_ups (team_id, id, period, meter, units, expires, note, created_at)
VALUES ($1, $2, $3, $4, $5, $6, $7, $8) ON CONFLICT DO NOTHING RETURNING true
"""
_CANCEL = "UPDATE top_ups SET cancelled_at = $3 WHERE team_id = $1 AND id = $2 RETURNING *"
_ONE = "SELECT * FROM top_ups WHERE team_id = $1 AND id = $2"
_LIST = "SELECT * FROM top_ups WHERE team_id = $1 ORDER BY created_at DESC, id OFFSET $2 LIMIT $3"


class NewTopUp(RequestBody):
    amount: Amount = Field(gt=0, examples=[1_000_000])
    day: Day | None = Field(None, description="Any day of the period. Default: today.")
    expires: Day | None = Field(
        None, description="What is left carries into each period that starts before this date."
    )
    note: Note | None = Field(None, examples=["Launch week"])
    id: Name | None = Field(None, description="Your own id, which makes a retry safe.")


class TopUp(BaseModel):
    id: str = Field(examples=["top_5d1c0a9e77b2"])
    period_start: date
    meter: Meter = Field(description="It counts only while the period has this meter.")
    amount: ShownAmount = Field(examples=[1_000_000])
    balance: ShownAmount = Field(description="What no closed period has drawn.", examples=[400_000])
    expires: date | None = Field(description="Null if it is for one period only.")
    state: Literal["active", "expired", "cancelled"]
    note: str | None
    created_at: datetime


class CancelledTopUp(Warned, TopUp):
    """A top-up that no longer counts."""


async def add_top_up(
    database: Database, actor: Actor, team: Team, top_up: NewTopUp, shown_meter: str | None = None
) -> TopUp:
    """Raise a team's limit. A form passes the meter that it showed, which must still apply."""
    async with changing_terms(database, actor.clock, team) as (connection, team):
        now = actor.clock()
        new = _checked(team, team.first_open_day(team.calendar.day_at(now)), top_up, shown_meter)
        fields = (new.period, new.meter, new.units, new.expires, top_up.note, actor.now())
        is_new = await connection.fetchval(_ADD, team.id, new.id, *fields)
        (record,) = await connection.fetch(_ONE, team.id, new.id)
        # With no day given, a retry may come after the period has turned.
        is_other_period = top_up.day and record["period"] != new.period
        if (record["units"], record["expires"]) != (new.units, new.expires) or is_other_period:
            detail = "That id belongs to a top-up of another amount, period or expiry."
            raise Problem(409, "top_up_exists", detail)
        if record["cancelled_at"]:
            raise Problem(409, "top_up_exists", "That id belongs to a top-up that was cancelled.")
        shown = _shown(team, record, now)
        if is_new:
            await store_terms(connection, {team: team.timeline}, now)
            added = _audited(shown)
            await audit_change(connection, actor, "top_up.added", team.id, added, old={}, new=added)
    return shown


async def cancel_top_up(
    database: Database, actor: Actor, team: Team, top_up_id: str
) -> CancelledTopUp:
    """Cancel a top-up that no closed period has drawn on. Cancelling it again changes nothing."""
    async with changing_terms(database, actor.clock, team) as (connection, team):
        now = actor.clock()
        warnings: list[str] = []
        record = await connection.fetchrow(_ONE, team.id, top_up_id)
        if record is None:
            raise not_found("top up", top_up_id)
        if not record["cancelled_at"]:
            if not team.account.can_cancel(_stored(record)):
                detail = "A closed period has drawn on that top-up, so it cannot be cancelled."
                raise Problem(409, "top_up_drawn", detail)
            old = _shown(team, record, now).model_dump(include={"state", "balance"})
            (record,) = await connection.fetch(_CANCEL, team.id, top_up_id, actor.now())
            ((_, warnings),) = await store_terms(connection, {team: team.timeline}, now)
            cancelled = _shown(team, record, now)
            details, new = _audited(cancelled), cancelled.model_dump(include=set(old))
            action = "top_up.cancelled"
            await audit_change(connection, actor, action, team.id, details, old=old, new=new)
    return CancelledTopUp(**dict(_shown(team, record, now)), warnings=warnings)


async def list_top_ups(
    database: Database, team: Team, now: float, cursor: int, limit: int
) -> Page[TopUp]:
    """Return a page of a team's top-ups, newest first."""
    records = await database.fetch(_LIST, team.id, cursor, limit + 1)
    shown = [_shown(team, record, now) for record in records]
    return page_of(shown, limit, lambda _: cursor + limit)


async def move_top_ups(connection: Connection, team_id: int, shift: PeriodShift) -> None:
    """Move a team's top-ups to the periods of its new calendar."""
    records = await connection.fetch(
        "SELECT DISTINCT period FROM top_ups WHERE team_id = $1", team_id
    )
    update = "UPDATE top_ups SET period = $3 WHERE team_id = $1 AND period = $2"
    for old, new in ordered_moves((start for (start,) in records), shift):
        await connection.execute(update, team_id, old, new)


def _checked(team: Team, today: date, top_up: NewTopUp, shown_meter: str | None) -> core.TopUp:
    day = top_up.day or today
    schedule = team.timeline.schedule(day)
    scope, allowance = schedule.allowance()
    if shown_meter not in (None, scope.meter):
        raise invalid("amount", "the team's meter has changed, so check the unit below")
    if schedule.period.end <= today:
        raise Problem(409, "period_ended", "That period has ended, so its limit is final.")
    if allowance is None:
        detail = "In that period the team has no plan with a main limit, so none can be raised."
        raise Problem(409, "no_plan", detail)
    top_up_id = top_up.id or f"top_{secrets.token_hex(6)}"
    with refusing_bad_terms():
        return core.new_top_up(team.timeline, top_up_id, top_up.amount, day, top_up.expires)


def _stored(record: asyncpg.Record) -> core.TopUp:
    units = int(record["units"])
    return core.TopUp(record["id"], record["meter"], units, record["period"], record["expires"])


def _shown(team: Team, record: asyncpg.Record, now: float) -> TopUp:
    top_up = _stored(record)
    is_cancelled = record["cancelled_at"] is not None
    counts = top_up.counts_in(max(top_up.period, team.calendar.period_at(now).start))
    return TopUp(
        period_start=top_up.period,
        amount=amount_of(top_up.meter, top_up.units),
        balance=amount_of(top_up.meter, 0 if is_cancelled else team.account.balance(top_up)),
        state="cancelled" if is_cancelled else "active" if counts else "expired",
        **record,
    )


def _audited(top_up: TopUp) -> dict[str, object]:
    return top_up.model_dump(mode="json", exclude={"created_at", "balance", "state"})

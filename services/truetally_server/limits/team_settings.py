"""Create, change and list teams, with their terms and calendars."""

from datetime import UTC, date, datetime
from typing import Annotated, Literal

from pydantic import BaseModel, Field, ValidationError, ValidatorFunctionWrapHandler, WrapValidator

from truetally_core.bills.document import step_json
from truetally_core.periods import Calendar
from truetally_core.plans.changes import change_terms, withdraw
from truetally_core.plans.plan import Plan
from truetally_core.plans.terms import TERM_FIELDS, Status
from truetally_core.plans.timeline import Timeline
from truetally_core.prices import CacheLifetime
from truetally_server.limits.calendars import Zone, move_calendar
from truetally_server.limits.plan_edits import changing_terms, with_pending_edits
from truetally_server.limits.plan_store import lock_plan
from truetally_server.limits.term_differences import term_differences
from truetally_server.limits.terms import store_terms
from truetally_server.limits.warnings import Warned
from truetally_server.platform.db.pool import LONG_TIMEOUT_SECONDS, Database
from truetally_server.platform.errors import invalid
from truetally_server.platform.fields import Day, Name, RequestBody, Whole, refusing_bad_terms
from truetally_server.platform.paging import Page, page_of
from truetally_server.platform.slices import map_in_slices
from truetally_server.tenants.audit import Actor, audit_change
from truetally_server.tenants.directory import Directory
from truetally_server.tenants.team import Team
from truetally_server.tenants.teams import (
    create_team,
    lock_team,
    refuse_lookalike,
    set_cache_lifetime,
    update_team,
)

_PAGE = """
SELECT t.id, s.version FROM teams t JOIN team_state s ON s.team_id = t.id
WHERE t.name > $1 AND NOT t.internal ORDER BY t.name LIMIT $2
"""
_NOT_AUDITED = {"team", "created_at", "scheduled"}


def _one_error(value: object, validate: ValidatorFunctionWrapHandler) -> object:
    try:
        return validate(value)
    except ValidationError:
        raise ValueError("must be next_period, or a date such as 2027-01-31") from None


Effective = Annotated[Day | Literal["next_period"], WrapValidator(_one_error)]


class TeamChange(RequestBody):
    """Defaults apply on creation only; later, an omitted field keeps its value."""

    plan: Name | None = Field(None, description="Null for no limit.", examples=["pro"])
    seats: Whole = Field(1, ge=0, le=1_000_000, examples=[12])
    status: Status = Field("active", description="A suspended or cancelled team is blocked.")
    effective: Effective | None = Field(
        None, description="When this request's plan, seats and status apply. Default: today."
    )
    timezone: Zone = Field("UTC", examples=["Europe/Paris"])
    anchor_day: Whole = Field(1, ge=1, le=31, description="Periods start on this day of the month.")
    cache_lifetime: CacheLifetime = Field("5m", description="Assumed of parsec's cache writes.")
    stripe_customer: str | None = Field(
        None, pattern=r"^cus_[A-Za-z0-9_]{1,250}$", description="Who is charged for its statements."
    )


class TeamSettings(BaseModel):
    """`plan`, `seats` and `status` are those in force today."""

    team: str = Field(examples=["starter"])
    plan: str | None = Field(examples=["pro"])
    seats: int = Field(examples=[12])
    status: Status
    scheduled: list[dict[str, object]] = Field(
        description="Changes still to come, soonest first, each with only the fields that it sets.",
        examples=[[{"number": 2, "made_on": "2027-01-10", "effective": "2027-02-01", "seats": 20}]],
    )
    timezone: str = Field(examples=["Europe/Paris"])
    anchor_day: int = Field(examples=[1])
    stripe_customer: str | None
    created_at: datetime
    cache_lifetime: CacheLifetime


class ChangedTeam(Warned, TeamSettings):
    """A team's settings after a change."""


async def put_team(
    database: Database, actor: Actor, name: str, change: TeamChange, *, must_be_new: bool = False
) -> ChangedTeam:
    """Create the team with this name, or change it."""
    given = change.model_dump(mode="json", exclude_unset=True)
    sets_terms = not given.keys().isdisjoint(TERM_FIELDS)
    if change.effective is not None and not sets_terms:
        raise invalid("effective", "dates a change of plan, seats or status, so give one of those")
    async with database.transaction(LONG_TIMEOUT_SECONDS) as connection:
        stored = await lock_plan(connection, change.plan)
        calendar = Calendar(change.timezone, change.anchor_day)
        team_id = await create_team(connection, name, calendar, actor.now())
        is_new = team_id is not None
        if team_id is None:
            if must_be_new:
                raise invalid("name", "a team has that name already")
            team_id = await connection.fetchval("SELECT id FROM teams WHERE name = $1", name)
        else:
            await refuse_lookalike(connection, name)
        team, now = await lock_team(connection, team_id), actor.clock()
        team = await with_pending_edits(connection, team, now)
        calendar = Calendar(
            given.get("timezone", team.calendar.timezone),
            given.get("anchor_day", team.calendar.anchor_day),
        )
        customer = given.get("stripe_customer", team.stripe_customer)
        timeline = team.timeline
        if calendar != team.calendar:
            timeline = await move_calendar(connection, team, calendar, now)
        if (calendar, customer) != (team.calendar, team.stripe_customer):
            await update_team(connection, team.id, calendar, customer)
        if "cache_lifetime" in given:
            await set_cache_lifetime(connection, team.id, change.cache_lifetime)
        if is_new or sets_terms:
            today = team.first_open_day(calendar.day_at(now))
            timeline = _with_change(timeline, today, change, stored.plan)
        (outcome,) = await store_terms(connection, {team: timeline}, now, stored.version)
        old, new = _audited(team, outcome.team, now, is_new)
        action = "team.created" if is_new else "team.changed"
        await audit_change(connection, actor, action, team.id, given, old=old, new=new)
    return ChangedTeam(**dict(settings_of(outcome.team, now)), warnings=outcome.warnings)


async def withdraw_change(database: Database, actor: Actor, team: Team, number: int) -> ChangedTeam:
    """Withdraw what is still to come of a change of terms."""
    async with changing_terms(database, actor.clock, team) as (connection, team):
        now = actor.clock()
        today = team.first_open_day(team.calendar.day_at(now))
        with refusing_bad_terms():
            timeline = withdraw(team.timeline, today, number)
        (outcome,) = await store_terms(connection, {team: timeline}, now)
        details: dict[str, object] = {}
        for step in team.timeline.scheduled(today):
            if step.change.number == number:
                details |= step_json(step)
        old, new = _audited(team, outcome.team, now)
        action = "team.change_withdrawn"
        await audit_change(connection, actor, action, team.id, details, old=old, new=new)
    return ChangedTeam(**dict(settings_of(outcome.team, now)), warnings=outcome.warnings)


def settings_of(team: Team, now: float) -> TeamSettings:
    """Return a team's terms of today, its scheduled changes and its calendar."""
    today = team.calendar.day_at(now)
    terms = team.timeline.terms_on(today)
    return TeamSettings(
        team=team.name,
        plan=terms.plan.name,
        seats=terms.seats,
        status=terms.status,
        scheduled=[step_json(step) for step in team.timeline.scheduled(today)],
        timezone=team.calendar.timezone,
        anchor_day=team.calendar.anchor_day,
        stripe_customer=team.stripe_customer,
        created_at=team.created_at.astimezone(UTC),
        cache_lifetime=team.prices.cache_lifetime,
    )


async def list_teams(
    database: Database, teams: Directory, now: float, cursor: str, limit: int
) -> Page[TeamSettings]:
    """Return a page of teams, by name."""
    records = await database.fetch(_PAGE, cursor, limit + 1)
    listed = await teams.at_least([(team_id, version) for team_id, version in records])
    shown = await map_in_slices(lambda team: settings_of(team, now), listed)
    return page_of(shown, limit, lambda team: team.team)


def _audited(
    before: Team, after: Team, now: float, is_new: bool = False
) -> tuple[dict[str, object], dict[str, object]]:
    """Return a team's old and new values, for the audit log."""
    old, new = (settings_of(team, now).model_dump(exclude=_NOT_AUDITED) for team in (before, after))
    today = after.calendar.day_at(now)
    if is_new:
        return {}, new | {"scheduled": [*map(step_json, after.timeline.scheduled(today))]}
    for field in TERM_FIELDS:
        del old[field], new[field]
    old_terms, new_terms = term_differences(before.timeline, after.timeline, today)
    return old | old_terms, new | new_terms


def _with_change(timeline: Timeline, today: date, change: TeamChange, plan: Plan) -> Timeline:
    given = change.model_fields_set
    with refusing_bad_terms():
        changed = change_terms(
            timeline,
            today,
            plan=plan if "plan" in given else None,
            seats=change.seats if "seats" in given else None,
            status=change.status if "status" in given else None,
            effective=change.effective,
        )
    # A program that sends the same terms every hour must not grow the team's history.
    new = changed.changes[-1]
    is_scheduled_again = any(
        (step.change.day, step.change.fields) == (new.day, new.fields)
        for step in timeline.scheduled(today)
    )
    if timeline.changes and (new.day <= today or is_scheduled_again) and _agree(timeline, changed):
        return timeline
    return changed


def _agree(one: Timeline, other: Timeline) -> bool:
    """Return whether two timelines give the same terms on every day."""
    days = {step.day for step in (*one.steps, *other.steps)}
    return all(one.terms_on(day) == other.terms_on(day) for day in (*days, date.max))

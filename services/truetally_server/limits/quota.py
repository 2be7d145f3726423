"""Read a team's or a member's quota for one period."""

from dataclasses import dataclass
from datetime import date, datetime
from functools import lru_cache
from typing import Annotated

from msgspec.structs import replace
from pydantic import Field

from truetally_core.limits.period_terms import MemberCap
from truetally_core.limits.scope import Per, Scope
from truetally_core.limits.standing import Enforcement, Standing, projected_units
from truetally_core.meters import Meter, QuotaState, amount_of
from truetally_core.periods import Calendar, Period
from truetally_core.plans.plan import shown_amount
from truetally_core.plans.rules import MAIN, MEMBER_CAP, DayRules, Rule, quota_standing
from truetally_core.plans.terms import Status
from truetally_core.totals import Totals
from truetally_server.limits.counter_windows import Counter
from truetally_server.limits.readings import (
    Tallies,
    counters_for,
    governing_day,
    rules_in_force,
    usage_for,
)
from truetally_server.limits.shared_reads import read_team
from truetally_server.platform.db.pool import Database
from truetally_server.platform.fields import ShownAmount
from truetally_server.tenants.credentials import Credential
from truetally_server.tenants.directory import Directory
from truetally_server.tenants.permissions import member_in_view, require_same_team
from truetally_server.tenants.team import Team


@dataclass(frozen=True, slots=True)
class PeriodTimes:
    """Local midnights; `end` is excluded."""

    start: datetime
    end: datetime


@dataclass(slots=True)
class LimitQuota:
    """Where the team, or the member asked about, stands against one of a plan's further limits."""

    name: Annotated[str, Field(examples=["opus-daily"])]
    meter: Meter
    per: Per
    models: Annotated[tuple[str, ...], Field(description="Globs. With none, every row counts.")]
    enforcement: Enforcement
    window: PeriodTimes
    limit: ShownAmount
    used: ShownAmount
    remaining: ShownAmount
    state: QuotaState
    allowed: Annotated[bool, Field(description="False once this limit is hard and reached.")]
    incomplete: Annotated[bool, Field(description="An unpriced row could have moved `used`.")]


@dataclass(slots=True)
class Quota:
    """Amounts are whole numbers, or decimal strings for a meter in dollars."""

    team: Annotated[str, Field(examples=["starter"])]
    member: Annotated[str | None, Field(description="If set, the figures are this member's.")]
    plan: Annotated[str | None, Field(examples=["pro"])]
    status: Status
    meter: Meter
    enforcement: Enforcement
    period: PeriodTimes
    counted_days: Annotated[
        list[PeriodTimes] | None,
        Field(description="Set if `used` counts only these runs of days: those of a contract."),
    ]
    limit: Annotated[ShownAmount | None, Field(examples=[5_000_000])]
    used: Annotated[ShownAmount, Field(examples=[16_800])]
    remaining: Annotated[ShownAmount | None, Field(examples=[4_983_200])]
    projected: Annotated[
        ShownAmount | None, Field(description="`used` at the period's end, at the pace so far.")
    ]
    state: QuotaState
    allowed: Annotated[bool, Field(description="False while `blocked_by` names anything.")]
    blocked_by: Annotated[
        list[str],
        Field(description="`main`, `member_cap`, a further limit's name, or the team's status."),
    ]
    incomplete: Annotated[bool, Field(description="An unpriced row could have moved `used`.")]
    limits: list[LimitQuota]
    last_row_at: Annotated[datetime | None, Field(description="The team's, in any period.")]
    totals: Totals


@lru_cache(maxsize=4096)
def period_times(calendar: Calendar, period: Period) -> PeriodTimes:
    """Return the local midnights at which a period starts and ends."""
    return PeriodTimes(calendar.midnight(period.start), calendar.midnight(period.end))


async def read_quota(
    database: Database,
    teams: Directory,
    key: Credential,
    name: str,
    now: float,
    at: datetime | date | None = None,
    member: str | None = None,
    model: str | None = None,
) -> Quota:
    """Return the quota of the team with this name, or of one member, in the period of `at`.

    `allowed` covers the team's limits, and those of the member asked for or bound to the key.
    """
    asker = member_in_view(key, member)
    # The usage comes with the team's version, so a cached team costs no second query.
    team = teams.by_name.get(name) or await teams.named(name)
    while True:
        day = rules_at(team, at, now)
        counters = counters_for(team, day, with_member=bool(asker))
        counters.add(period_totals(day, "member" if member else "team"))
        counted = asker and await teams.counted_as(team, asker, key.member)
        if reading := await read_team(database, team, counters, counted):
            break
        team = await teams.named(name)
    require_same_team(key, team)
    tallies, last_row_at = reading.tallies, reading.last_row_at
    return quota_of(team, day, tallies, now, last_row_at, reading.caps, member and counted, model)


def period_totals(day: DayRules, per: Per = "team") -> Counter:
    """Return the counter that has all the totals of a day's period."""
    return Counter(Scope(day.main.scope.meter, per=per), day.main.window)


def quota_of(
    team: Team,
    day: DayRules,
    tallies: Tallies,
    now: float,
    last_row_at: datetime | None,
    caps: tuple[MemberCap, ...] | None = None,
    member: str | None = None,
    model: str | None = None,
) -> Quota:
    """Return the team's quota or, with `member`, that member's. Pass `caps` for their limits."""
    rules = rules_in_force(team, day, tallies, caps)
    found = quota_standing(day.terms, rules, usage_for(rules, tallies), model)
    standing, meter = found.standings[MEMBER_CAP if member else MAIN], day.main.scope.meter
    runs = day.main.scope.days
    return Quota(
        team=team.name,
        member=member,
        plan=day.terms.plan.name,
        status=day.terms.status,
        meter=meter,
        enforcement=day.main.enforcement,
        period=period_times(team.calendar, day.main.window),
        counted_days=None if runs is None else [period_times(team.calendar, run) for run in runs],
        limit=shown_amount(meter, standing.limit),
        used=amount_of(meter, standing.used),
        remaining=shown_amount(meter, standing.remaining),
        projected=shown_amount(meter, _projected(team.calendar, day.main, standing.used, now)),
        state=standing.state,
        allowed=found.allowed,
        blocked_by=found.blocked_by,
        incomplete=standing.incomplete,
        limits=[
            _limit_quota(team.calendar, rule, found.standings[rule.name])
            for rule in day.further
            if rule.name in found.standings
        ],
        last_row_at=last_row_at,
        totals=tallies[period_totals(day, "member" if member else "team")].totals(),
    )


def _limit_quota(calendar: Calendar, rule: Rule, standing: Standing) -> LimitQuota:
    meter = rule.scope.meter
    return LimitQuota(
        name=rule.name,
        meter=meter,
        per=rule.scope.per,
        models=rule.scope.models,
        enforcement=rule.enforcement,
        window=period_times(calendar, rule.window),
        limit=amount_of(meter, standing.limit or 0),
        used=amount_of(meter, standing.used),
        remaining=amount_of(meter, standing.remaining or 0),
        state=standing.state,
        allowed=standing.allowed,
        incomplete=standing.incomplete,
    )


def _projected(calendar: Calendar, main: Rule, used: int, now: float) -> int | None:
    runs = main.scope.days or (main.window,)
    times = period_times(calendar, Period(runs[0].start, runs[-1].end))
    return projected_units(used, times.start.timestamp(), times.end.timestamp(), now)


def rules_at(team: Team, at: datetime | date | None, now: float) -> DayRules:
    """Return the main limit of the period that holds `at`, and the further limits of its day."""
    today = team.day_at(now)
    if at is None:
        return team.rules_on(today)
    day = team.calendar.day_at(at.timestamp()) if isinstance(at, datetime) else at
    further = tuple(
        rule
        for rule in team.rules_on(day).further
        if rule.scope.is_whole_period or Counter(rule.scope, rule.window).is_kept_on(today)
    )
    return replace(team.rules_on(governing_day(team, day, today)), further=further)

"""Find the members who are nearest to each limit that applies to every member apart."""

from dataclasses import dataclass
from datetime import date

from truetally_core.limits.standing import Standing
from truetally_core.meters import Meter, QuotaState, amount_of
from truetally_core.plans.rules import MEMBER_CAP, Rule
from truetally_server.limits.counter_windows import scope_id
from truetally_server.limits.quota import PeriodTimes, period_times, rules_at
from truetally_server.platform.db.pool import Database
from truetally_server.tenants.members import member_names
from truetally_server.tenants.team import WHOLE_TEAM, Team, shown_member_id
from truetally_server.usage.totals.sql import used_units

_FROM_TOTALS = f"""
SELECT member_id, {used_units("$3::text")} AS used FROM period_totals
WHERE team_id = $1 AND period = $2 AND member_id <> {WHOLE_TEAM}
"""
_FROM_COUNTERS = """
SELECT member_id, greatest(0, units) AS used FROM limit_counters
WHERE team_id = $1 AND scope = $7 AND window_start = $2
"""
# As `own_cap_units` picks them. Further limits have none.
_OWN_CAPS = """
SELECT DISTINCT ON (member_id) member_id, CASE WHEN meter = $3 THEN units END AS own
FROM member_caps WHERE team_id = $1 AND since <= $2 AND $5 ORDER BY member_id, since DESC
"""
_FULLEST = f"""
SELECT member_id, used, amount, count(*) FILTER (WHERE used >= amount) OVER ()
FROM (SELECT member_id, coalesce(used, 0) AS used, coalesce(own, $4::numeric) AS amount
      FROM ({{usage}}) usage FULL JOIN ({_OWN_CAPS}) caps USING (member_id)) standings
WHERE amount IS NOT NULL
ORDER BY used::float8 / nullif(amount, 0)::float8 DESC NULLS FIRST, used DESC, member_id LIMIT $6
"""


@dataclass(frozen=True, slots=True)
class MemberStanding:
    """Amounts are as in a `Quota`."""

    member: str
    meter: Meter
    limit: int | str
    used: int | str
    state: QuotaState
    allowed: bool


@dataclass(frozen=True, slots=True)
class MemberLimit:
    """The members' cap, or a further limit for each member."""

    rule: Rule
    window: PeriodTimes
    # The plan's amount, if it has one.
    limit: int | str | None
    fullest: list[MemberStanding]
    # How many members have reached it, listed or not.
    reached: int


async def fullest_members(
    database: Database, team: Team, at: date | None, now: float, limit: int
) -> list[MemberLimit]:
    """Return each limit on members in the period of `at`, with its `limit` fullest members."""
    day = rules_at(team, at, now)
    rules = [day.member_cap, *(rule for rule in day.further if rule.scope.per == "member")]
    found = [await _fullest_of(database, team, rule, limit) for rule in rules]
    return [each for each in found if each.fullest or each.limit is not None]


async def _fullest_of(database: Database, team: Team, rule: Rule, limit: int) -> MemberLimit:
    meter, is_cap = rule.scope.meter, rule.name == MEMBER_CAP
    arguments = [team.id, rule.window.start, meter, rule.units, is_cap, limit]
    if rule.scope.is_whole_period:
        records = await database.fetch(_FULLEST.format(usage=_FROM_TOTALS), *arguments)
    else:
        query = _FULLEST.format(usage=_FROM_COUNTERS)
        records = await database.fetch(query, *arguments, scope_id(rule.scope))
    names = await member_names(database, team.id, [each[0] for each in records]) if records else {}
    fullest = []
    for member_id, used, units, _ in records:
        standing = Standing(int(units), int(used), rule.enforcement)
        name = names.get(member_id) or shown_member_id(member_id)
        amounts = amount_of(meter, int(units)), amount_of(meter, int(used))
        fullest.append(MemberStanding(name, meter, *amounts, standing.state, standing.allowed))
    return MemberLimit(
        rule,
        period_times(team.calendar, rule.window),
        None if rule.units is None else amount_of(meter, rule.units),
        fullest,
        records[0][3] if records else 0,
    )

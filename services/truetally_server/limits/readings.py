"""Read what limits have counted, and give the limits of a day with top-ups included."""

from collections.abc import Iterable, Mapping
from datetime import date

import msgspec

from truetally_core.limits.period_terms import MemberCap
from truetally_core.limits.scope import Scope
from truetally_core.periods import ONE_DAY
from truetally_core.plans.rules import DayRules, Rule
from truetally_core.totals import Tally
from truetally_server.limits.counter_sql import COUNTER_COLUMNS, counter_tally
from truetally_server.limits.counter_windows import PERIOD_TOTALS, Counter, scope_id
from truetally_server.platform.db.pool import Connection, Database
from truetally_server.tenants.team import WHOLE_TEAM, Team
from truetally_server.usage.totals.sql import COLUMNS


def sums_at(team_id: str, member_id: str) -> str:
    """Return SQL for the sums, as a JSON array, that the row `w` asks for."""
    return f"""CASE w.scope WHEN {PERIOD_TOTALS} THEN (
        SELECT json_build_array({COLUMNS}) FROM period_totals
        WHERE team_id = {team_id} AND period = w.start AND member_id = {member_id}
    ) ELSE (
        SELECT json_build_array({COUNTER_COLUMNS}) FROM limit_counters
        WHERE team_id = {team_id} AND scope = w.scope AND window_start = w.start
          AND member_id = {member_id}
    ) END"""


_OF_TEAMS = f"""
SELECT w.place, ({sums_at("s.team_id", str(WHOLE_TEAM))})::text
FROM (SELECT unnest($1::int[]), unnest($2::bigint[]), unnest($3::date[]), unnest($4::int[]))
     AS w (team_id, scope, start, place)
JOIN team_state s ON s.team_id = w.team_id
"""
_decode_one = msgspec.json.Decoder(list[int]).decode

Tallies = Mapping[Counter, Tally]


async def read_teams(
    source: Database | Connection, wanted: Mapping[int, Iterable[Counter]]
) -> dict[int, dict[Counter, Tally]]:
    """Read team-wide counters, given by their teams' ids. With none it makes no query."""
    found: dict[int, dict[Counter, Tally]] = {team_id: {} for team_id in wanted}
    asked = [(team_id, each) for team_id, counters in wanted.items() for each in counters]
    if asked:
        keys = [(team_id, scope_id(each.scope), each.window.start) for team_id, each in asked]
        places = range(len(keys))
        for place, sums in await source.fetch(_OF_TEAMS, *zip(*keys, strict=True), places):
            team_id, counter = asked[place]
            found[team_id][counter] = tally_from(counter.scope, sums and _decode_one(sums))
    return found


def earlier_counters(team: Team, day: DayRules) -> list[Counter]:
    """Return the counters of earlier periods that can still draw on top-ups in a day's limit."""
    earlier = team.account.periods_drawing_before(day.main.window)
    return [Counter(each.allowance().scope, each.period) for each in earlier]


def counters_for(team: Team, day: DayRules, with_member: bool) -> set[Counter]:
    """Return the counters that `rules_in_force` and `usage_for` need."""
    rules = day.applying(caps=() if with_member else None)
    return {*(Counter(rule.scope, rule.window) for rule in rules), *earlier_counters(team, day)}


def top_up_units(team: Team, day: DayRules, tallies: Tallies) -> int:
    """Return what top-ups add to a day's main limit. `tallies` has the `earlier_counters`."""
    if not team.top_ups:
        return 0
    earlier = {each.window.start: tallies[each] for each in earlier_counters(team, day)}
    return team.account.top_up_units(day.main, earlier)


def rules_in_force(
    team: Team, day: DayRules, tallies: Tallies, caps: Iterable[MemberCap] | None = None
) -> list[Rule]:
    """Return a day's limits: the team's and, given a member's own `caps`, that member's."""
    return day.applying(top_up_units(team, day, tallies), caps)


def usage_for(rules: Iterable[Rule], tallies: Tallies) -> dict[Scope, Tally]:
    """Return the usage against each of these limits."""
    return {rule.scope: tallies[Counter(rule.scope, rule.window)] for rule in rules}


def governing_day(team: Team, day: date, today: date) -> date:
    """Return the day whose main limit governs a day: today, or an ended period's last."""
    return max(day, min(today, team.calendar.period_of(day).end - ONE_DAY))


def tally_from(scope: Scope, values: list[int] | None) -> Tally:
    """Return the tally in the decoded result of `sums_at`."""
    if values is None:
        return Tally()
    return Tally(*values) if scope.is_whole_period else counter_tally(scope.meter, values)

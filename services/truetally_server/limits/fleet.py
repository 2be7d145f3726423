"""Every team's standing against its team-wide limits, worked out in one query."""

from truetally_core.plans.rules import MAIN
from truetally_server.limits.counter_windows import PERIOD_TOTALS
from truetally_server.limits.current_limits import (
    TEAMS_WITH_WINDOWS,
    current_windows,
    refresh_limits,
)
from truetally_server.limits.quota import Quota, period_totals, quota_of
from truetally_server.limits.readings import counters_for, read_teams
from truetally_server.platform.db.pool import Connection, Database
from truetally_server.platform.paging import Page, page_of
from truetally_server.platform.slices import map_in_slices
from truetally_server.tenants.directory import Directory
from truetally_server.tenants.team import WHOLE_TEAM, Team
from truetally_server.usage.totals.sql import used_units

# A row for each team and limit. It takes what `refresh_limits` returns as $1 to $5.
FLEET = f"""
SELECT t.id AS team_id, t.name, c.period, l.name AS limit_name, l.meter, l.window_kind,
       CASE l.scope WHEN {PERIOD_TOTALS} THEN {used_units("l.meter")}
                    ELSE greatest(0, counted.units) END AS used_units,
       l.limit_units, l.status, l.blocks_team
FROM {TEAMS_WITH_WINDOWS}
JOIN current_limits l ON l.team_id = t.id
LEFT JOIN period_totals totals
     ON totals.team_id = l.team_id AND totals.period = c.period AND totals.member_id = {WHOLE_TEAM}
LEFT JOIN (SELECT team_id, scope, window_start, units FROM limit_counters
           WHERE member_id = {WHOLE_TEAM} AND window_start = ANY($3 || $4 || $5)) counted
     ON counted.team_id = l.team_id AND counted.scope = l.scope AND counted.window_start =
        CASE l.window_kind WHEN 'day' THEN c.day WHEN 'week' THEN c.week ELSE c.period END
"""
MAIN_LIMITS = f"{FLEET} WHERE l.name = '{MAIN}'"
FURTHER_LIMITS = f"{FLEET} WHERE l.name <> '{MAIN}'"


def _as_float(units: str) -> str:
    """A cast straight from numeric goes through text, which costs several times as much."""
    return f"least({units}, 9e18)::bigint::float8"


NAME_MATCHES = "($6 = '' OR strpos(lower(name), lower($6)) > 0)"
# Each team's share used of its fullest limit. OFFSET 0 has each figure worked out only once.
FULLNESS = f"""
SELECT team_id, min(name) AS name, max(used) FILTER (WHERE is_main) AS used,
       max(CASE WHEN amount = 0 THEN 1 + used ELSE used / amount END) AS fullness
FROM (SELECT team_id, name, limit_name = '{MAIN}' AS is_main, {_as_float("used_units")} AS used,
             CASE WHEN limit_units IS NOT NULL THEN {_as_float("limit_units")} END AS amount
      FROM ({FLEET}) fleet WHERE {NAME_MATCHES} OFFSET 0) limits
GROUP BY team_id
"""
_FULLEST = f"{FULLNESS} ORDER BY fullness DESC NULLS LAST, used DESC, name OFFSET $7 LIMIT $8"
_STATES = "SELECT team_id, version, last_row_at FROM team_state WHERE team_id = ANY($1)"


async def current_periods(connection: Connection, seconds: float) -> list[list[object]]:
    """Return each calendar in use with its current period, as three arrays."""
    return (await current_windows(connection, seconds))[:3]


async def list_quotas(
    database: Database, teams: Directory, now: float, search: str, cursor: int, limit: int
) -> Page[Quota]:
    """Return a page of the current quotas of teams whose names hold `search`, fullest first."""
    windows = await refresh_limits(database, now)
    records = await database.fetch(_FULLEST, *windows, search, cursor, limit + 1)
    quotas = await read_quotas(database, teams, [record[0] for record in records], now)
    return page_of(list(quotas.values()), limit, lambda _: cursor + limit)


async def read_quotas(
    database: Database, teams: Directory, team_ids: list[int], now: float
) -> dict[int, Quota]:
    """Return these teams' current quotas, in the same order. Erased teams are left out."""
    states = {record["team_id"]: record for record in await database.fetch(_STATES, team_ids)}
    found = await teams.at_least([(each, states[each]["version"]) for each in team_ids])
    days = {team.id: team.rules_on(team.day_at(now)) for team in found}
    wanted = {
        team.id: {*counters_for(team, day, with_member=False), period_totals(day)}
        for team in found
        for day in [days[team.id]]
    }
    tallies = await read_teams(database, wanted)

    def quota_for(team: Team) -> tuple[int, Quota]:
        last_row_at = states[team.id]["last_row_at"]
        return team.id, quota_of(team, days[team.id], tallies[team.id], now, last_row_at)

    return dict(await map_in_slices(quota_for, found))

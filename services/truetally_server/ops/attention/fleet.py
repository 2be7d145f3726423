"""List the teams with their quotas and concerns, sorted and filtered in one query."""

from dataclasses import dataclass
from typing import Literal

from truetally_server.limits.current_limits import (
    TEAMS_WITH_WINDOWS,
    current_windows,
    refresh_limits,
)
from truetally_server.limits.fleet import FULLNESS, NAME_MATCHES, read_quotas
from truetally_server.limits.quota import Quota
from truetally_server.ops.attention.concerns import URGENCY, Concern, Kind, concerns_of
from truetally_server.platform.db.pool import Database
from truetally_server.platform.paging import Page, page_of
from truetally_server.tenants.directory import Directory
from truetally_server.tenants.team import WHOLE_TEAM
from truetally_server.usage.reports.figures import SORT_KEYS, sql_order

Column = Literal[
    "attention", "fullness", "name", "cost_usd", "coverage", "fail_open_rate", "last_row_at"
]

# Each of these takes the calendars' windows as $1 to $5, and the search as $6.
_TEAMS = f"{TEAMS_WITH_WINDOWS} WHERE NOT internal AND {NAME_MATCHES}"
_NAMES = f"SELECT id AS team_id, name FROM {_TEAMS}"
_TOTALS = f"""
SELECT s.team_id, name, last_row_at,
       {", ".join(f"{key} AS {name}" for name, key in SORT_KEYS.items())}
FROM (SELECT id, name, period FROM {_TEAMS}) t JOIN team_state s ON s.team_id = t.id
LEFT JOIN period_totals totals
     ON totals.team_id = s.team_id AND totals.period = t.period AND member_id = {WHOLE_TEAM}
"""
# Each team's most urgent concern, or that of the kind in $9.
_CONCERNED = f"""
SELECT DISTINCT ON (team_id) team_id, -{URGENCY} AS attention, severity FROM team_concerns
WHERE $9::text IS NULL OR kind = $9 ORDER BY team_id, attention DESC
"""


@dataclass(frozen=True, slots=True)
class FleetTeam:
    quota: Quota
    concerns: list[Concern]


async def list_fleet(
    database: Database,
    teams: Directory,
    now: float,
    *,
    search: str,
    kind: Kind | None,
    column: Column,
    is_ascending: bool,
    cursor: int,
    limit: int,
) -> Page[FleetTeam]:
    """Return a page of the teams whose names hold `search` and, with `kind`, have that concern."""
    if column == "fullness":
        source, ties = FULLNESS, "used DESC, name"
        windows = await refresh_limits(database, now)
    else:
        source = _NAMES if column in ("attention", "name") else _TOTALS
        ties = "severity DESC, name" if column == "attention" else "name"
        windows = await current_windows(database, now)
    query = f"""
        SELECT team_id FROM ({source}) teams
        {"JOIN" if kind else "LEFT JOIN"} ({_CONCERNED}) concerned USING (team_id)
        ORDER BY {sql_order(column, is_ascending)}, {ties} OFFSET $7 LIMIT $8
    """
    records = await database.fetch(query, *windows, search, cursor, limit + 1, kind)
    quotas = await read_quotas(database, teams, [team_id for (team_id,) in records], now)
    concerns = await concerns_of(database, list(quotas))
    listed = [FleetTeam(quota, concerns[team_id]) for team_id, quota in quotas.items()]
    return page_of(listed, limit, lambda _: cursor + limit)

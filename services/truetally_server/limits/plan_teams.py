"""Find the teams that an edit of a plan matters most to."""

from truetally_core.meters import Meter
from truetally_server.limits.current_limits import TEAMS_WITH_WINDOWS, current_windows
from truetally_server.platform.db.pool import Database
from truetally_server.tenants.team import WHOLE_TEAM
from truetally_server.usage.totals.sql import used_units

_VERSIONS = "SELECT array_agg(id) FROM plan_versions WHERE name = $1"
_BUSIEST = f"""
SELECT t.id, t.name FROM {TEAMS_WITH_WINDOWS}
JOIN (SELECT DISTINCT team_id FROM team_changes WHERE plan_version = ANY($6) AND plan_version > 0) p
     ON p.team_id = t.id
LEFT JOIN period_totals totals
     ON totals.team_id = p.team_id AND totals.period = c.period AND totals.member_id = {WHOLE_TEAM}
ORDER BY {used_units("$7::text")} DESC NULLS LAST, t.name LIMIT $8
"""


async def busiest_teams(
    database: Database, plan: str, meter: Meter, now: float, limit: int
) -> dict[int, str]:
    """Return by id the names of teams that have or had a plan, most used this period first."""
    async with database.connection() as connection:
        windows = await current_windows(connection, now)
        versions = await connection.fetchval(_VERSIONS, plan)
        return dict(map(tuple, await connection.fetch(_BUSIEST, *windows, versions, meter, limit)))

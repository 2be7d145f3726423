"""Sum a range of days by member, from the nearest whole periods and the days that differ.

A period has one stored row for each member, where its days have thirty.
"""

from datetime import date

from truetally_core.periods import Calendar, Period
from truetally_core.totals import TALLY_FIELDS
from truetally_server.platform.db.pool import Connection
from truetally_server.tenants.team import WHOLE_TEAM, Team
from truetally_server.usage.reports.sums import HAS_ROWS, Sums, sum_days, sums_of
from truetally_server.usage.totals.sql import COLUMNS, SUM_ROWS, SUM_TALLIES, unrolled_rows


def _edge_days(end: str, period_start: str) -> str:
    """Return SQL for the days between an end of the range and a period's start.

    Days inside the range are added, and days outside it are subtracted.
    """
    between = (
        f"day >= least({end}::date, {period_start}::date) AND day < greatest({end}, {period_start})"
    )
    sign = "CASE WHEN day >= $2 AND day < $3 THEN 1 ELSE -1 END"
    return f"""
    SELECT member_id, {sign}, {SUM_TALLIES} FROM daily_totals
    WHERE team_id = $1 AND grain = 'member' AND {between} GROUP BY 1, 2
    UNION ALL
    SELECT coalesce(member_id, {WHOLE_TEAM}), {sign}, {SUM_ROWS} FROM {unrolled_rows("$1")}
    WHERE s.team_id = $1 AND {between} GROUP BY 1, 2
    """


# The range is $2 to $3, and the periods are $4 to $5.
_PERIODS = "period_totals WHERE team_id = $1 AND period >= $4 AND period < $5"
_SIGNED = ", ".join(f"sign * {name} AS {name}" for name in TALLY_FIELDS)
# Rows with no member come to the team's own sums less all of its members'.
BY_MEMBER = f"""
SELECT nullif(member_id, {WHOLE_TEAM}) AS key_0, {SUM_TALLIES} FROM (
    SELECT member_id, {COLUMNS} FROM {_PERIODS}
    UNION ALL
    SELECT member_id, {_SIGNED} FROM (
        SELECT {WHOLE_TEAM} AS member_id, -1 AS sign, {SUM_TALLIES}
        FROM {_PERIODS} AND member_id <> {WHOLE_TEAM}
        UNION ALL {_edge_days("$2", "$4")} UNION ALL {_edge_days("$3", "$5")}
    ) differences
) parts GROUP BY member_id HAVING {HAS_ROWS} LIMIT $6
"""


async def sum_by_member(connection: Connection, team: Team, days: Period, max_groups: int) -> Sums:
    """Return the same sums as `sum_days` by member, but faster and in no order."""
    start, end = (_nearest_period_start(team.calendar, day) for day in days)
    if abs(start - days.start) + abs(end - days.end) >= days.end - days.start:
        return await sum_days(connection, team.id, days, ["member"], None, max_groups)
    records = await connection.fetch(BY_MEMBER, team.id, *days, start, end, max_groups)
    return await sums_of(records, 1)


def _nearest_period_start(calendar: Calendar, day: date) -> date:
    return min(calendar.period_of(day), key=lambda edge: abs(edge - day))

"""Sum a range of days from the rollup and the rows past it, in one snapshot."""

from collections.abc import Sequence
from typing import Any

from truetally_core.periods import Period
from truetally_core.totals import Tally
from truetally_server.db.pool import Connection
from truetally_server.teams.team import WHOLE_TEAM
from truetally_server.totals.rollup import DIMENSIONS, FINEST_GRAIN, unrolled_rows
from truetally_server.totals.sql import COLUMNS, SUM_ROWS, SUM_TALLIES, tally_of

# The dimension with the fewest values, for questions that name none.
_COARSEST_GRAIN = "method"
_MEMBERS_OF_PERIOD = f"""
SELECT member_id, {COLUMNS} FROM period_totals WHERE team_id = $1 AND period = $2
"""


async def sum_period_by_member(
    connection: Connection, team_id: int, period: Period
) -> list[tuple[tuple[Any, ...], Tally]]:
    """What `sum_days` gives for a whole period, from one stored row a member instead of thirty."""
    records = await connection.fetch(_MEMBERS_OF_PERIOD, team_id, period.start)
    tallies: dict[int | None, Tally] = {record[0]: tally_of(record[1:]) for record in records}
    whole = tallies.pop(WHOLE_TEAM, Tally())
    tallies[None] = whole - sum(tallies.values(), Tally())
    return [((who,), tally) for who, tally in tallies.items() if tally.rows or tally.estimated_rows]


async def sum_days(
    connection: Connection,
    team_id: int,
    days: Period,
    group_by: Sequence[str],
    member_id: int | None = None,
    max_groups: int | None = None,
) -> list[tuple[tuple[Any, ...], Tally]]:
    """(key, tally) pairs. A member's key is its id; an absent value is None."""
    split = {name for name in group_by if name != "day"} | ({"member"} if member_id else set())
    grain = FINEST_GRAIN if len(split) > 1 else next(iter(split), _COARSEST_GRAIN)
    columns = {"day": ("day", "NULL"), **DIMENSIONS}
    keys = "".join(f"{columns[name][0]}, " for name in group_by)
    rolled_keys = "".join("nullif({0}, {1}) AS {0}, ".format(*columns[name]) for name in group_by)
    of_member = "AND member_id = $5" if member_id else ""
    query = f"""
        SELECT {keys} {SUM_TALLIES} FROM (
            SELECT {rolled_keys} {COLUMNS} FROM daily_totals
            WHERE team_id = $1 AND grain = '{grain}' AND day >= $2 AND day < $3 {of_member}
            UNION ALL
            SELECT {keys} {SUM_ROWS} FROM {unrolled_rows("$1")}
            WHERE s.team_id = $1 AND day >= $2 AND day < $3 {of_member} GROUP BY {keys} ()
        ) parts GROUP BY {keys} ()
        HAVING sum(measured_rows + hole_rows + unanswered_rows + estimated_rows) > 0
        ORDER BY {keys} sum(measured_rows) LIMIT $4
    """
    member = [member_id] if member_id else []
    records = await connection.fetch(query, team_id, *days, max_groups, *member)
    return [(record[: len(group_by)], tally_of(record[len(group_by) :])) for record in records]

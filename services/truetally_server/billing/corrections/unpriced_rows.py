"""Find the rows that have no price, in open and closed periods alike."""

from collections.abc import Sequence
from datetime import date

import asyncpg

from truetally_core.rows import CONTENT_FIELDS, Row, parse_tags, parse_units
from truetally_server.platform.db.pool import Connection
from truetally_server.usage.totals.sql import cells_of, unrolled_rows

UNPRICED = "cost_nanos IS NULL AND NOT estimated AND voided_commit IS NULL"
# Of `usage_rows`: what it takes to price a row again, and the price that it has.
ROW_COLUMNS = f"""
request_id, day, commit_number, ts, cap, rates, cost_nanos, saved_nanos, {", ".join(CONTENT_FIELDS)}
"""

# Of the teams in $1: the number of unpriced rows by team, day and model. Join nothing large to it:
# the unrolled rows seem so costly that the planner takes a quadratic join for as good as any.
UNPRICED_CELLS = f"""(
    SELECT team_id, day, nullif(model, '') AS model, unpriced_rows
    FROM daily_totals JOIN team_state USING (team_id)
    WHERE team_id = ANY($1) AND grain = 'model' AND unpriced_rows > 0
      AND day >= coalesce(purged_before, '-infinity')
    UNION ALL
    SELECT team_id, day, model, unpriced_rows
    FROM ({cells_of(f"{unrolled_rows()} WHERE s.team_id = ANY($1)")}) unrolled
    WHERE day >= (SELECT coalesce(purged_before, '-infinity') FROM team_state marks
                  WHERE marks.team_id = unrolled.team_id)
) cells WHERE unpriced_rows > 0"""
_TEAMS = f"""
SELECT team_id, version FROM team_state
WHERE team_id = ANY($1) AND team_id IN (SELECT team_id FROM {UNPRICED_CELLS})
"""
_DAYS = f"""
SELECT day, array_agg(model) FROM {UNPRICED_CELLS} AND model IS NOT NULL AND day >= $2
GROUP BY day ORDER BY day
"""
_COUNT = f"""
SELECT model, sum(unpriced_rows)::bigint, min(day), max(day) FROM {UNPRICED_CELLS} GROUP BY model
"""


def row_of(record: asyncpg.Record) -> Row:
    """Return the row in a record of `ROW_COLUMNS`."""
    fields = {name: record[name] for name in CONTENT_FIELDS}
    fields |= {"units": parse_units(record["units"]), "tags": parse_tags(record["tags"])}
    return Row(record["request_id"], **fields)


async def unpriced_teams(connection: Connection, team_ids: Sequence[int]) -> list[tuple[int, int]]:
    """Return the id and version of each of these teams that has unpriced rows."""
    return [(team_id, version) for team_id, version in await connection.fetch(_TEAMS, team_ids)]


async def unpriced_days(connection: Connection, team_id: int, since: date) -> dict[date, list[str]]:
    """Return, in order, the days from `since` on that have unpriced rows, with their models."""
    return dict(map(tuple, await connection.fetch(_DAYS, [team_id], since)))


async def count_unpriced(connection: Connection, team_id: int) -> list[asyncpg.Record]:
    """Return (model, rows, first day, last day). As in the totals, a model may be `(other)`."""
    return await connection.fetch(_COUNT, [team_id])

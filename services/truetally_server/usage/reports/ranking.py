"""Rank a period's groups in Postgres, so that a page costs the same however many there are."""

from dataclasses import dataclass

from truetally_core.periods import Period
from truetally_server.platform.db.pool import Database
from truetally_server.tenants.members import member_names
from truetally_server.tenants.team import shown_member_id
from truetally_server.usage.reports.by_member import BY_MEMBER
from truetally_server.usage.reports.dimensions import Arguments
from truetally_server.usage.reports.figures import (
    SORT_KEYS,
    FigureName,
    Figures,
    figures_of,
    sql_order,
)
from truetally_server.usage.reports.filtered import FilteredRows
from truetally_server.usage.reports.sums import grouped_sql
from truetally_server.usage.totals.sql import COLUMNS, FINEST_GRAIN, TAG_PREFIX, tally_of

# Summing this many of the finest daily totals takes a few milliseconds.
QUICK_CELLS = 6000

_HAS_MANY_CELLS = f"""
SELECT true FROM daily_totals WHERE team_id = $1 AND grain = '{FINEST_GRAIN}'
  AND day >= $2 AND day < $3 ORDER BY day OFFSET $4 LIMIT 1
"""
_TAG_NAMES = """
SELECT DISTINCT value FROM grouped_values
WHERE team_id = $1 AND month >= $2 AND month < $3 AND dimension = 'tag' ORDER BY 1
"""


@dataclass(frozen=True, slots=True)
class Ranking:
    # Each group's value, which is None for the rows that have none.
    groups: list[tuple[str | None, Figures]]
    # Of all groups, on this page or not.
    count: int


async def rank_groups(
    database: Database,
    rows: FilteredRows,
    period: Period,
    dimension: str,
    figure: FigureName | None,
    *,
    is_ascending: bool = False,
    offset: int = 0,
    limit: int,
) -> Ranking:
    """Return a page of a period's groups, sorted by a figure or, with None, by name."""
    team_id, arguments = rows.team.id, Arguments()
    async with database.connection() as connection:
        if dimension == "member" and rows.member_id is None and not rows.labels:
            groups = BY_MEMBER
            arguments += [team_id, *period, *period, None]
        else:
            groups = await grouped_sql(connection, rows.question(period, dimension), arguments)
        key = "key_0" if figure is None else SORT_KEYS[figure]
        if figure is None and dimension == "member":
            team = arguments.bind(team_id, "int")
            key = f"(SELECT name FROM members WHERE team_id = {team} AND id = key_0)"
        query = f"""
            SELECT key_0, count(*) OVER (), {COLUMNS} FROM ({groups}) groups
            ORDER BY {sql_order(key, is_ascending)}, cost_nanos DESC, key_0
            OFFSET {arguments.bind(offset, "bigint")} LIMIT {arguments.bind(limit, "bigint")}
        """
        records = await connection.fetch(query, *arguments)
    values = [record[0] for record in records]
    if dimension == "member":
        names = await member_names(database, team_id, values)
        values = [each and (names.get(each) or shown_member_id(each)) for each in values]
    figures = [figures_of(tally_of(record[2:])) for record in records]
    return Ranking(list(zip(values, figures, strict=True)), records[0][1] if records else 0)


async def breaks_down_quickly(database: Database, rows: FilteredRows, period: Period) -> bool:
    """Return whether `rank_groups` reads few totals, whatever the dimension.

    Under a label's filter it reads the finest totals, of which only a member's can be found apart.
    """
    if rows.member_id is not None or not rows.labels:
        return True
    return not await database.fetchval(_HAS_MANY_CELLS, rows.team.id, *period, QUICK_CELLS)


async def tag_dimensions(database: Database, rows: FilteredRows, period: Period) -> list[str]:
    """Return "tag.NAME" for the tags of a member's period, or of the team's months around it."""
    async with database.connection() as connection:
        if rows.member_id is None:
            first_month = period.start.replace(day=1)
            records = await connection.fetch(_TAG_NAMES, rows.team.id, first_month, period.end)
        else:
            arguments = Arguments()
            sets = await grouped_sql(connection, rows.question(period, "tags"), arguments)
            query = f"""
                SELECT DISTINCT split_part(tag, '=', 1)
                FROM ({sets}) sets, string_to_table(key_0, ' ') AS tag ORDER BY 1
            """
            records = await connection.fetch(query, *arguments)
    return [TAG_PREFIX + name for (name,) in records]

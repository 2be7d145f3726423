"""List a team's rows, newest first: by day, and within a day by arrival.

Rows have an index only in that order. So a filter reads a bounded stretch of it for each page,
which may then be short, and uses the daily totals to pass over the days that have no match.
"""

from dataclasses import replace
from datetime import date
from itertools import islice
from typing import NamedTuple, Self

from truetally_core.periods import ONE_DAY, Period
from truetally_core.receipts.lines import MAX_EXACT, Line, line_values
from truetally_server.platform.db.pool import Connection, Database
from truetally_server.tenants.members import OTHER
from truetally_server.usage.reports.dimensions import Arguments
from truetally_server.usage.reports.filtered import FilteredRows
from truetally_server.usage.reports.sums import sum_question
from truetally_server.usage.rows.member_names import MemberNames
from truetally_server.usage.rows.pages import LINE_COLUMNS, PREFER_INDEX_ORDER

CURSOR_PATTERN = r"^([1-9][0-9]{0,5}|[12][0-9]{6})\.[0-9]{1,16}\.[0-9]{1,9}$|^$"
# The rows that one page may read. A label costs a lookup for each of them.
SCAN_ROWS, SCAN_ROWS_BY_LABEL = 30_000, 8000

_NEWEST_FIRST = "day DESC, commit_number DESC"
_END_OF_STRETCH = f"""
SELECT day, commit_number FROM booked_rows
WHERE team_id = $1 AND (day, commit_number) < ($2, $3) AND day <= $2
ORDER BY {_NEWEST_FIRST} OFFSET $4 LIMIT 1
"""
_FIRST_DAY = "SELECT min(day) FROM booked_rows WHERE team_id = $1 AND day IS NOT NULL"


class Position(NamedTuple):
    """Where a page starts: in one day's part of a commit, after some of its matching rows."""

    day: date
    commit: int = MAX_EXACT
    skipped: int = 0

    @classmethod
    def of(cls, cursor: str) -> Self:
        """Return the position in a cursor that matches `CURSOR_PATTERN`."""
        day, commit, skipped = map(int, cursor.split("."))
        return cls(date.fromordinal(day), commit, skipped)

    def __str__(self) -> str:
        return f"{self.day.toordinal()}.{self.commit}.{self.skipped}"


# Ahead of every row. The greatest date of all would reach Postgres as infinity.
NEWEST = Position(date(9999, 1, 1))


class NewestRows(NamedTuple):
    lines: list[Line]
    # None once the oldest row has been read.
    next: Position | None


async def newest_rows(
    database: Database, rows: FilteredRows, start: Position, limit: int
) -> NewestRows:
    """Return at most `limit` rows from a position back, voided ones included."""
    async with database.transaction() as connection:
        await connection.execute(PREFER_INDEX_ORDER)
        page = await _read_stretch(connection, rows, start, limit)
        if not page.lines and page.next:
            further = await _skip_empty_days(connection, rows, page.next)
            page = NewestRows([], None)
            if further:
                page = await _read_stretch(connection, rows, further, limit)
    await MemberNames(database, rows.team.id).fill_in(page.lines)
    return page


async def _read_stretch(
    connection: Connection, rows: FilteredRows, start: Position, limit: int
) -> NewestRows:
    end = None
    if rows.labels or rows.member_id is not None:
        length = SCAN_ROWS_BY_LABEL if rows.labels else SCAN_ROWS
        end = await connection.fetchrow(_END_OF_STRETCH, rows.team.id, *start[:2], length)
    arguments = Arguments([rows.team.id, MAX_EXACT, *start, limit + 1, *(end or (date.min, 0))])
    # Only the page's own rows are joined with their labels and formatted.
    query = f"""
        SELECT {LINE_COLUMNS} FROM (
            SELECT request_id FROM booked_rows r
            WHERE team_id = $1 AND day <= $3 AND day >= $7 AND {_matching(rows, arguments)}
              AND (day, commit_number) <= ($3, $4) AND (day, commit_number) >= ($7, $8)
            ORDER BY {_NEWEST_FIRST}, ts DESC, request_id DESC OFFSET $5 LIMIT $6
        ) page JOIN usage_rows u USING (request_id) WHERE team_id = $1
        ORDER BY u.day DESC, u.commit_number DESC, u.ts DESC, request_id DESC
    """
    lines = [Line(*line_values(record)) for record in await connection.fetch(query, *arguments)]
    if len(lines) <= limit:
        return NewestRows(lines, Position(end[0], end[1] - 1) if end else None)
    following = lines.pop()
    place = date.fromisoformat(following.day), following.commit
    shown = sum((line.day, line.commit) == (following.day, following.commit) for line in lines)
    return NewestRows(lines, Position(*place, shown + start.skipped * (place == start[:2])))


def _matching(rows: FilteredRows, arguments: Arguments) -> str:
    """Return the SQL condition that a row `r` passes the filters."""
    conditions = ["true"]
    if rows.member_id is not None:
        conditions.append(f"member_id = {arguments.bind(rows.member_id, 'bigint')}")
    if rows.labels:
        matches = " AND ".join(
            arguments.matches(arguments.label(name, "grouped_" if value == OTHER else ""), value)
            for name, value in rows.labels.items()
        )
        conditions.append(
            f"(SELECT {matches} FROM label_sets l WHERE l.team_id = $1 AND l.id = r.label_set_id)"
        )
    return " AND ".join(conditions)


async def _skip_empty_days(
    connection: Connection, rows: FilteredRows, start: Position
) -> Position | None:
    """Return the first position from `start` back whose day may have a match, if there is one."""
    # Any one filter has small totals of its own, and several together do not.
    one = replace(rows, labels=dict(islice(rows.labels.items(), int(rows.member_id is None))))
    first_day = await connection.fetchval(_FIRST_DAY, rows.team.id) or start.day
    days = Period(first_day, start.day + ONE_DAY)
    by_day = await sum_question(connection, one.question(days, "day"))
    return min(start, Position(by_day[-1][0][0])) if by_day else None

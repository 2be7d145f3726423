"""The one writer of `call_reports`, which notes the row id that each report of a call was given.

A note is made before its row is stored, and never changes. If the row then fails, a retry or the
twin stores it under that id.
"""

from collections import defaultdict
from collections.abc import Sequence
from datetime import UTC, date, datetime, time
from typing import Any

import asyncpg

from truetally_core.senders.twins import Call, Report, take_twin
from truetally_server.platform.db.batches import delete_in_batches
from truetally_server.platform.db.pool import Connection, Database
from truetally_server.tenants.members import OTHER

# Reports, each with its team's id.
TeamReports = Sequence[tuple[int, Report]]
# The row's id, by a team's id and a report's own.
RowIds = dict[tuple[int, str], str]

# The fields of a `Call`, but for its member.
_CALL = "unix_time, row_id, session, output_tokens, partial"
# OFFSET 0 forces one probe for each id: a plan made while the table was tiny would read it whole.
_KNOWN = """
SELECT team, request_id, row_id FROM unnest($1::int[], $2::text[]) AS wanted (team, id), LATERAL (
    SELECT request_id, row_id FROM call_reports
    WHERE team_id = {team} AND request_id = wanted.id OFFSET 0) known
"""
# A member is read from the call's row, if that is stored yet, so that no name is kept here.
_WITHOUT_ROUTE = f"""
SELECT team, wanted.fingerprint, calls.*, (
    SELECT nullif(name, '{OTHER}') FROM members WHERE team_id = {{team}} AND id = (
        SELECT member_id FROM booked_rows WHERE team_id = {{team}} AND request_id = calls.row_id))
FROM unnest($1::int[], $2::int8[], $3::int8[], $4::float8[], $5::float8[])
     AS wanted (team, fingerprint, own_route, first, last),
LATERAL (
    SELECT {_CALL} FROM call_reports
    WHERE team_id = {{team}} AND fingerprint = wanted.fingerprint
      AND unix_time BETWEEN first AND last
    GROUP BY {_CALL} HAVING NOT bool_or(route = own_route)) calls
ORDER BY unix_time, row_id
"""
_ADD = f"""
INSERT INTO call_reports (team_id, route, request_id, fingerprint, {_CALL})
SELECT team_id, route, request_id, fingerprint, {_CALL} FROM team_state, unnest(
    $1::int[], $2::int8[], $3::text[], $4::int8[], $5::float8[], $6::text[], $7::int8[],
    $8::int8[], $9::bool[]) AS added (team, route, request_id, fingerprint, {_CALL})
WHERE team_id = {{team}}
"""


async def note_reports(connection: Connection, reports: TeamReports) -> RowIds:
    """Return the row's id for each report, noting those that are new.

    The transaction must hold `TeamLock.TWINS` for each team.
    """
    if not reports:
        return {}
    known = await _fetch(
        connection, _KNOWN, [(team, each.row.request_id) for team, each in reports]
    )
    row_ids = {(team, own_id): row_id for team, own_id, row_id in known}
    by_route: dict[int, list[tuple[int, Report]]] = defaultdict(list)
    for team, report in reports:
        by_route[report.route].append((team, report))
    # One route at a time, so that each finds its twins among the notes of those before it.
    for of_route in by_route.values():
        if new := [(team, r) for team, r in of_route if (team, r.row.request_id) not in row_ids]:
            row_ids |= await _note_new(connection, new)
    return row_ids


async def delete_reports_before(
    database: Database, team_id: int, day: date, ends_at: float
) -> bool:
    """Delete the notes of rows that are purged until `ends_at`. Return whether none is left."""
    # A day starts up to 14 hours earlier in the team's zone.
    seconds = datetime.combine(day, time(), UTC).timestamp() - 24 * 3600
    key, older = "team_id, request_id", "team_id = $1 AND unix_time < $2"
    return await delete_in_batches(
        database, "call_reports", key, older, team_id, seconds, order="unix_time", ends_at=ends_at
    )


async def _note_new(connection: Connection, reports: TeamReports) -> RowIds:
    calls = await _calls_without_route(connection, reports)
    row_ids: RowIds = {}
    added = []
    for team, report in reports:
        if (team, own_id := report.row.request_id) not in row_ids:
            # Twins are noted at one time, so that a search by time finds all of them or none.
            call = take_twin(calls[team, report.fingerprint], report) or report.call
            row_ids[team, own_id] = call.row_id
            added.append((team, report.route, own_id, report.fingerprint, *call[:-1]))
    await _fetch(connection, _ADD, added)
    return row_ids


async def _calls_without_route(
    connection: Connection, reports: TeamReports
) -> dict[tuple[int, int], list[Call]]:
    ranges: dict[tuple[int, int, int], tuple[float, float]] = {}
    for team, (_, fingerprint, route, window, (seconds, *_)) in reports:
        first, last = ranges.get((team, fingerprint, route), (seconds, seconds))
        ranges[team, fingerprint, route] = min(first, seconds - window), max(last, seconds + window)
    found = await _fetch(connection, _WITHOUT_ROUTE, [key + ends for key, ends in ranges.items()])
    calls: dict[tuple[int, int], list[Call]] = defaultdict(list)
    for team, fingerprint, *fields in found:
        calls[team, fingerprint].append(Call(*fields))
    return calls


async def _fetch(
    connection: Connection, query: str, rows: Sequence[Sequence[Any]]
) -> list[asyncpg.Record]:
    """Run a query with an array for each column of these rows, which start with a team's id."""
    columns = list(zip(*rows, strict=True))
    if len(teams := set(columns[0])) > 1:
        return await connection.fetch(query.format(team="team"), *columns)
    # With the team as an argument, Citus can send the query to that team's shard.
    return await connection.fetch(query.format(team=f"${len(columns) + 1}::int"), *columns, *teams)

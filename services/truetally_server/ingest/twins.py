"""Give two reports of one call the same id, so that the write path stores it once.

Each report's id is noted before its row is stored, and never changes. If the row then fails, a
retry or the twin stores it under that id.
"""

import asyncio
from collections import defaultdict
from datetime import UTC, date, datetime, time
from weakref import WeakValueDictionary

from truetally_core.senders.twins import Call, Report, take_twin
from truetally_server.ingest.records import MAX_CLOCK_ERROR_SECONDS
from truetally_server.platform.db.batches import delete_in_batches
from truetally_server.platform.db.pool import Connection, Database
from truetally_server.platform.db.team_locks import TeamLock, take_team_lock
from truetally_server.tenants.members import OTHER

_REPORTS_AT_ONCE = 250
# The fields of a `Call`, but for its member.
_CALL = "unix_time, row_id, session, output_tokens, partial"
# OFFSET 0 forces one probe for each id: a plan made while the table was tiny would read it whole.
_KNOWN = """
SELECT request_id, row_id FROM unnest($2::text[]) AS wanted (id), LATERAL (
    SELECT request_id, row_id FROM call_reports
    WHERE team_id = $1 AND request_id = wanted.id OFFSET 0) known
"""
# A member is read from the call's row, if that is stored yet, so that no name is kept here.
_WITHOUT_ROUTE = f"""
SELECT wanted.fingerprint, calls.*, (
    SELECT nullif(name, '{OTHER}') FROM members WHERE team_id = $1 AND id = (
        SELECT member_id FROM booked_rows WHERE team_id = $1 AND request_id = calls.row_id))
FROM unnest($2::int8[], $3::float8[], $4::float8[]) AS wanted (fingerprint, first, last), LATERAL (
    SELECT {_CALL} FROM call_reports
    WHERE team_id = $1 AND fingerprint = wanted.fingerprint AND unix_time BETWEEN first AND last
    GROUP BY {_CALL} HAVING NOT bool_or(route = $5)) calls
ORDER BY unix_time, row_id
"""
_ADD = f"""
INSERT INTO call_reports (team_id, route, request_id, fingerprint, {_CALL})
SELECT team_id, $2, added.* FROM team_state, unnest(
    $3::text[], $4::int8[], $5::float8[], $6::text[], $7::int8[], $8::int8[], $9::bool[]) AS added
WHERE team_id = $1
"""


class Twins:
    """Matches reports across requests and replicas."""

    def __init__(self, database: Database) -> None:
        self._database = database
        # So that a team's requests wait here, and not each with a connection.
        self._turns: WeakValueDictionary[int, asyncio.Lock] = WeakValueDictionary()

    async def share_ids(self, team_id: int, reports: list[Report], now: float) -> None:
        """Set the id of each row that has a twin to the twin's."""
        by_route: dict[int, list[Report]] = defaultdict(list)
        for report in reports:
            # Such a row is rejected, and its note would never be old enough to delete.
            if report.call.seconds <= now + MAX_CLOCK_ERROR_SECONDS:
                by_route[report.route].append(report)
        for of_route in by_route.values():
            for start in range(0, len(of_route), _REPORTS_AT_ONCE):
                some = of_route[start : start + _REPORTS_AT_ONCE]
                turn = self._turns.setdefault(team_id, asyncio.Lock())
                async with turn, self._database.transaction() as connection:
                    await take_team_lock(connection, TeamLock.TWINS, team_id)
                    row_ids = await _row_ids(connection, team_id, some)
                for report in some:
                    report.row.request_id = row_ids[report.row.request_id]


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


async def _row_ids(connection: Connection, team_id: int, reports: list[Report]) -> dict[str, str]:
    """Return the row's id for each report's own, noting those that are new. All have one route."""
    known = await connection.fetch(_KNOWN, team_id, [each.row.request_id for each in reports])
    row_ids = {own_id: row_id for own_id, row_id in known}  # noqa: C416
    new = [report for report in reports if report.row.request_id not in row_ids]
    if not new:
        return row_ids
    calls = await _calls_without_route(connection, team_id, new)
    added = []
    for report in new:
        if (own_id := report.row.request_id) not in row_ids:
            # Twins are noted at one time, so that a search by time finds all of them or none.
            call = take_twin(calls[report.fingerprint], report) or report.call
            row_ids[own_id] = call.row_id
            added.append((own_id, report.fingerprint, *call[:-1]))
    await connection.execute(_ADD, team_id, new[0].route, *zip(*added, strict=True))
    return row_ids


async def _calls_without_route(
    connection: Connection, team_id: int, reports: list[Report]
) -> dict[int, list[Call]]:
    ranges: dict[int, tuple[float, float]] = {}
    for _, fingerprint, _, window, (seconds, *_) in reports:
        first, last = ranges.get(fingerprint, (seconds, seconds))
        ranges[fingerprint] = min(first, seconds - window), max(last, seconds + window)
    bounds = zip(*ranges.values(), strict=True)
    found = await connection.fetch(_WITHOUT_ROUTE, team_id, list(ranges), *bounds, reports[0].route)
    calls: dict[int, list[Call]] = defaultdict(list)
    for fingerprint, *fields in found:
        calls[fingerprint].append(Call(*fields))
    return calls

"""Give two reports of one call the same id, so that the write path stores it once."""

import asyncio
from weakref import WeakValueDictionary

from truetally_core.senders.twins import Report
from truetally_server.ingest.call_reports import RowIds, TeamReports, note_reports
from truetally_server.ingest.records import MAX_CLOCK_ERROR_SECONDS
from truetally_server.platform.db.pool import Database
from truetally_server.platform.db.team_locks import TeamLock, take_free_team_locks, take_team_lock

_REPORTS_AT_ONCE = 250
# A request with more reports is worth a transaction of its own.
_MAX_SHARING_REPORTS = 20
# Each takes a lock, and Postgres by default has room for 64 locks a transaction.
_MAX_SHARING_TEAMS = 50


class Twins:
    """Matches reports across requests and replicas."""

    def __init__(self, database: Database) -> None:
        self._database = database
        # So that a team's requests wait here, and not each with a connection.
        self._turns: WeakValueDictionary[int, asyncio.Lock] = WeakValueDictionary()

    async def share_ids(self, team_id: int, reports: list[Report], now: float) -> None:
        """Set the id of each row that has a twin to the twin's."""
        # A row from the future is rejected, and its note would never be old enough to delete.
        latest = now + MAX_CLOCK_ERROR_SECONDS
        timely = [(team_id, report) for report in reports if report.call.seconds <= latest]
        for start in range(0, len(timely), _REPORTS_AT_ONCE):
            some = timely[start : start + _REPORTS_AT_ONCE]
            row_ids = await self._note(team_id, some)
            for _, report in some:
                report.row.request_id = row_ids[team_id, report.row.request_id]

    async def _note(self, team_id: int, reports: TeamReports) -> RowIds:
        if len(reports) <= _MAX_SHARING_REPORTS:
            noted = await self._database.run_together(_note_together, team_id, reports)
            if team_id in noted:
                return noted[team_id]
        turn = self._turns.setdefault(team_id, asyncio.Lock())
        async with turn, self._database.transaction() as connection:
            await take_team_lock(connection, TeamLock.TWINS, team_id)
            return await note_reports(connection, reports)


async def _note_together(database: Database, requests: list[TeamReports]) -> dict[int, RowIds]:
    """Note several requests' reports in one transaction, and return the ids by team.

    A team whose lock is taken is left out, so that it holds up no other.
    """
    reports = [each for request in requests for each in request]
    teams = list(dict.fromkeys(team for team, _ in reports))[:_MAX_SHARING_TEAMS]
    async with database.transaction() as connection:
        locked = set(await take_free_team_locks(connection, TeamLock.TWINS, teams))
        row_ids = await note_reports(connection, [each for each in reports if each[0] in locked])
    return dict.fromkeys(locked, row_ids)

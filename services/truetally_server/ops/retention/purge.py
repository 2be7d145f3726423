"""Purge whole closed periods: advance the team's `purged_before`, then delete the older rows."""

import time
from datetime import date, timedelta
from functools import partial

from truetally_server.billing.corrections.amend import amending
from truetally_server.billing.corrections.voids import delete_voids_before
from truetally_server.ingest.call_reports import delete_reports_before
from truetally_server.ingest.records import MAX_CLOCK_ERROR_SECONDS
from truetally_server.ops.integrity.findings import Findings
from truetally_server.platform.clocks import Clock, utc_now
from truetally_server.platform.db.pool import Database
from truetally_server.platform.turns import TURN_SECONDS, take_turns
from truetally_server.tenants.directory import Directory
from truetally_server.tenants.team import Team
from truetally_server.tenants.team_state import move_purge_mark
from truetally_server.usage.rows.store import delete_rows_before

# The shortest period, less a day for zones ahead of UTC.
_MIN_PERIOD = timedelta(days=27)

_MAY_BE_DUE = """
SELECT team_id, version FROM team_state s
WHERE coalesce(purged_before,
               (SELECT min(period) FROM period_totals t WHERE t.team_id = s.team_id)) <= $1
ORDER BY team_id
"""
_UNFINISHED = """
SELECT team_id, purged_before FROM team_state s
WHERE purged_before IS NOT NULL AND (
    (SELECT min(day) FROM booked_rows r WHERE r.team_id = s.team_id AND day > '-infinity')
        < purged_before
    OR (SELECT min(month) FROM label_sets l WHERE l.team_id = s.team_id)
        < date_trunc('month', purged_before::timestamp)
    OR (SELECT min(created_at) FROM voids v WHERE v.team_id = s.team_id) < purged_before - 1)
ORDER BY team_id
"""


async def purge_rows(
    database: Database, teams: Directory, clock: Clock, retention_days: int
) -> None:
    """Delete the rows of the closed periods that are past retention."""
    # A row booked at its time of receipt keeps its id until its own, later time is too old as well.
    oldest = utc_now(clock) - timedelta(retention_days, MAX_CLOCK_ERROR_SECONDS)

    async def move_mark(team_id: int, version: int) -> None:
        for team in await teams.at_least([(team_id, version)]):
            await _move_mark(database, clock, team, oldest.timestamp())

    try:
        await take_turns(database, move_mark, _MAY_BE_DUE, oldest.date() - _MIN_PERIOD)
    except Exception:
        # A failure for one team must not stop the deletion of the other teams' rows.
        await take_turns(database, partial(_delete_some, database), _UNFINISHED)
        raise
    # Found afresh, so that this also finishes what a crash interrupted.
    await take_turns(database, partial(_delete_some, database), _UNFINISHED)


async def _delete_some(database: Database, team_id: int, mark: date) -> bool:
    """Delete for one turn what is behind the team's mark, and return whether more is left."""
    ends_at = time.monotonic() + TURN_SECONDS
    return not (
        await delete_reports_before(database, team_id, mark, ends_at)
        and await delete_rows_before(database, team_id, mark, ends_at)
        and await delete_voids_before(database, team_id, mark, ends_at)
    )


async def _move_mark(database: Database, clock: Clock, team: Team, oldest_seconds: float) -> None:
    async with database.connection() as connection:
        # Without its rows, a period that has drifted could never be repaired.
        drifted_days = (await Findings.load(connection, team.id)).cells
    first_kept_day = min(team.calendar.day_at(oldest_seconds), team.first_unclosed, *drifted_days)
    mark = team.calendar.period_of(first_kept_day).start
    if mark > (team.purged_before or date.min):
        # Rolled up, the totals need none of these rows; and the new version tells every worker.
        async with amending(database, clock, team) as amendment:
            await move_purge_mark(amendment.connection, team.id, mark)

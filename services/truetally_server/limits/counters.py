"""The one writer of `limit_counters`. Ingest's single statement embeds `add_new_counts`.

Whoever changes a team's counters holds its lock. `counter_windows` says which it has.
"""

import time
from collections.abc import Collection, Sequence
from datetime import date, timedelta
from typing import Literal

from truetally_core.periods import ONE_DAY, Period
from truetally_server.limits.counter_sql import (
    COUNTER_COLUMNS,
    COUNTER_FIELDS,
    LISTED_ROWS,
    QUALITY_FIELDS,
    TOTALS,
    by_scope,
    expected_counters,
    scope_arguments,
)
from truetally_server.limits.counter_windows import (
    KEPT_AFTER_END,
    Counter,
    counters_on,
    counters_over,
    scope_id,
)
from truetally_server.platform.clocks import Clock, utc_now
from truetally_server.platform.db.batches import delete_in_batches
from truetally_server.platform.db.columns import Columns
from truetally_server.platform.db.pool import Connection, Database
from truetally_server.platform.turns import TURN_SECONDS, take_turns
from truetally_server.tenants.team import Team, days_since_1970
from truetally_server.usage.totals.sql import add_excluded

# What a flush adds to each counter.
NEW_COUNTS = Columns(
    team_id="int",
    scope="bigint",
    unix_start="int",
    unix_end="int",
    member_id="bigint",
    units="numeric",
    **dict.fromkeys(QUALITY_FIELDS, "bigint"),
)
_KEY = "team_id, scope, window_start, member_id"
# This leaves room for any zone, and for clocks that differ between replicas.
_PRUNE_AFTER = KEPT_AFTER_END + timedelta(days=3)


def _add(counts: str, sign: str = "1") -> str:
    return f"""
    INSERT INTO limit_counters AS t ({_KEY}, window_end, {COUNTER_COLUMNS})
    SELECT {_KEY}, window_end, {", ".join(f"{sign} * {name}" for name in COUNTER_FIELDS)}
    FROM {counts}
    ON CONFLICT ({_KEY}) DO UPDATE SET {add_excluded(COUNTER_FIELDS)}
    """


_FILL = _add(f"({expected_counters(TOTALS)}) counts")
_ADD_ROWS = _add(f"({expected_counters(LISTED_ROWS)}) counts", "$10::int")
_DELETE = "DELETE FROM limit_counters WHERE team_id = $1 AND scope = $2 AND window_start = ANY($3)"
_TEAMS_TO_PRUNE = "SELECT DISTINCT team_id FROM limit_counters WHERE window_end < $1"


def add_new_counts(counts: str, teams: str) -> str:
    """Return the SQL that adds an argument's `NEW_COUNTS`, for the teams in a relation."""
    dated = f"""(
        SELECT *, date '1970-01-01' + unix_start AS window_start,
               date '1970-01-01' + unix_end AS window_end
        FROM ({NEW_COUNTS.select(counts)}) listed
    ) counts"""
    return _add(f"{dated} JOIN {teams} USING (team_id)")


async def count_rows(
    connection: Connection,
    team: Team,
    request_ids: Sequence[str],
    days: Collection[date],
    sign: Literal[1, -1],
) -> None:
    """Add stored rows of these days to the counters, or subtract them. Voided rows are skipped."""
    touched = {each for day in days for each in counters_on(team.timeline, days_since_1970(day))}
    for counters in by_scope(touched):
        arguments = await scope_arguments(connection, team.id, counters)
        await connection.execute(_ADD_ROWS, *arguments, request_ids, sign)


async def rebuild_counters(
    connection: Connection, team_id: int, counters: Collection[Counter]
) -> None:
    """Replace these counters with the sums of their rows."""
    await _delete(connection, team_id, counters)
    for some in by_scope(counters):
        await connection.execute(_FILL, *await scope_arguments(connection, team_id, some))


async def on_terms_changed(
    connection: Connection, teams: Sequence[tuple[Team, Team]], now: float
) -> None:
    """Fill the counters that a change of terms adds, and delete those that it drops.

    Each pair is a locked team before and after the change.
    """
    for before, after in teams:
        today = after.day_at(now)
        # An edit of a plan that was cut short comes later than it was made.
        made_on = min([today, *(each.made_on for each in after.changes[len(before.changes) :])])
        # A change reaches back to the start of its period, and a week further still.
        # Another replica may be in tomorrow already.
        days = Period(after.calendar.period_of(made_on).start - 6 * ONE_DAY, today + 2 * ONE_DAY)
        old, new = (counters_over(team.timeline, days) for team in (before, after))
        await _delete(connection, after.id, old - new)
        await rebuild_counters(connection, after.id, new - old)


async def prune_counters(database: Database, clock: Clock) -> None:
    """Delete the counters of further limits whose windows are long past."""
    oldest = utc_now(clock).date() - _PRUNE_AFTER

    async def prune_some(team_id: int) -> bool:
        is_old = "team_id = $1 AND window_end < $2"
        return not await delete_in_batches(
            database,
            "limit_counters",
            _KEY,
            is_old,
            team_id,
            oldest,
            ends_at=time.monotonic() + TURN_SECONDS,
        )

    await take_turns(database, prune_some, _TEAMS_TO_PRUNE, oldest)


async def _delete(connection: Connection, team_id: int, counters: Collection[Counter]) -> None:
    for some in by_scope(counters):
        starts = [each.window.start for each in some]
        await connection.execute(_DELETE, team_id, scope_id(some[0].scope), starts)

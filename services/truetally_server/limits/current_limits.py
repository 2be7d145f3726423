"""The one writer of `current_limits`: each team's limits in a form that SQL can rank and sum.

Its rows are a cache. Readers call `refresh_limits` first, which redoes the teams whose version or
day has moved on, and a job does so too, so that readers seldom have any to do.
"""

from collections.abc import Sequence
from datetime import date
from typing import Any

import asyncpg

from truetally_core.limits.scope import Scope
from truetally_core.periods import ONE_DAY, Calendar, Period
from truetally_core.plans.rules import MAIN
from truetally_server.limits.counter_windows import scope_id
from truetally_server.limits.readings import (
    Tallies,
    earlier_counters,
    read_teams,
    rules_in_force,
)
from truetally_server.limits.thresholds import announce_new_limits
from truetally_server.platform.clocks import Clock
from truetally_server.platform.db.pool import Connection, Database, Lock, take_lock
from truetally_server.tenants.directory import fetch_teams
from truetally_server.tenants.team import Team

_TEAMS_AT_ONCE = 100
_WEEKS = Scope("requests", "week")

# Teams `t` with the starts `c` of their current windows. It takes `current_windows` as $1 to $5.
# One unnest of all five would lose their types on Citus.
TEAMS_WITH_WINDOWS = """
teams t JOIN (
    SELECT unnest($1::text[]), unnest($2::int[]), unnest($3::date[]), unnest($4::date[]),
           unnest($5::date[])
) AS c (timezone, anchor_day, period, week, day) USING (timezone, anchor_day)
"""
_STALE = f"""
SELECT t.id FROM {TEAMS_WITH_WINDOWS}
JOIN team_state s ON s.team_id = t.id
LEFT JOIN current_limits l ON l.team_id = s.team_id AND l.name = '{MAIN}'
WHERE NOT t.internal AND (l.version IS DISTINCT FROM s.version OR c.day < l.since
                          OR c.day >= l.until OR l.is_provisional AND $6)
"""
_DELETE = """
DELETE FROM current_limits WHERE team_id = ANY($1)
RETURNING team_id, since, needs_threshold_check
"""
_INSERT = """
INSERT INTO current_limits (team_id, name, version, since, until, scope, window_kind, meter,
                            limit_units, is_provisional, needs_threshold_check,
                            status, blocks_team)
SELECT * FROM unnest($1::int[], $2::text[], $3::bigint[], $4::date[], $5::date[], $6::bigint[],
                     $7::text[], $8::text[], $9::numeric[], $10::bool[], $11::bool[],
                     $12::text[], $13::bool[])
"""
_TO_CHECK = "SELECT DISTINCT team_id FROM current_limits WHERE needs_threshold_check ORDER BY 1"
_MARK_CHECKED = "UPDATE current_limits SET needs_threshold_check = false WHERE team_id = ANY($1)"


async def current_windows(source: Database | Connection, seconds: float) -> list[list[object]]:
    """Return each calendar in use with the starts of its period, week and day, as five arrays."""
    columns: list[list[object]] = [[], [], [], [], []]
    for zone, anchor in await source.fetch("SELECT DISTINCT timezone, anchor_day FROM teams"):
        calendar = Calendar(zone, anchor)
        today = calendar.day_at(seconds)
        starts = calendar.period_of(today).start, _WEEKS.window_of(today, calendar).start, today
        for column, value in zip(columns, (zone, anchor, *starts), strict=True):
            column.append(value)
    return columns


async def refresh_limits(
    database: Database, now: float, *, with_provisional: bool = False
) -> list[list[object]]:
    """Bring `current_limits` up to date, and return the `current_windows`."""
    windows = await current_windows(database, now)
    stale = [team_id for (team_id,) in await database.fetch(_STALE, *windows, with_provisional)]
    for first in range(0, len(stale), _TEAMS_AT_ONCE):
        async with database.transaction() as connection:
            await take_lock(connection, Lock.CURRENT_LIMITS)
            await _refresh(connection, stale[first : first + _TEAMS_AT_ONCE], now)
    return windows


async def follow_limits(database: Database, clock: Clock) -> None:
    """Refresh `current_limits`, and check the thresholds that scheduled changes have moved."""
    await refresh_limits(database, clock(), with_provisional=True)
    if team_ids := [team_id for (team_id,) in await database.fetch(_TO_CHECK)]:
        await announce_new_limits(database, clock, team_ids)
        async with database.transaction() as connection:
            await take_lock(connection, Lock.CURRENT_LIMITS)
            await connection.execute(_MARK_CHECKED, team_ids)


async def _refresh(connection: Connection, team_ids: Sequence[int], now: float) -> None:
    teams = (await fetch_teams(connection, team_ids)).values()
    wanted = {team.id: earlier_counters(team, team.rules_on(team.day_at(now))) for team in teams}
    earlier = await read_teams(connection, wanted)
    old = {record["team_id"]: record for record in await connection.fetch(_DELETE, team_ids)}
    rows = [
        row
        for team in teams
        for row in _rows_of(team, team.day_at(now), earlier[team.id], old.get(team.id))
    ]
    if rows:
        await connection.execute(_INSERT, *zip(*rows, strict=True))


def _rows_of(
    team: Team, today: date, earlier: Tallies, old: asyncpg.Record | None
) -> list[tuple[Any, ...]]:
    day = team.rules_on(today)
    until = min([day.main.window.end, *(step.day for step in team.timeline.scheduled(today))])
    needs_check = old is not None and (
        old["needs_threshold_check"]
        or bool(team.timeline.steps_in(Period(old["since"] + ONE_DAY, today + ONE_DAY)))
    )
    return [
        (
            *(team.id, rule.name, team.version, today, until),
            *(scope_id(rule.scope), rule.scope.window, rule.scope.meter, rule.units),
            *(bool(earlier), needs_check),
            *(day.terms.status, rule.can_refuse and not rule.scope.models),
        )
        for rule in rules_in_force(team, day, earlier)
    ]

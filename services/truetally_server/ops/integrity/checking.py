"""Check a team's totals in pieces of a few days. Sums over more days go with a period's last."""

import time
from datetime import date
from itertools import chain, islice

import asyncpg
from pydantic import BaseModel, Field

from truetally_core.periods import ONE_DAY, Period
from truetally_server.limits.counter_windows import Counter, counters_over
from truetally_server.limits.counters import rebuild_counters
from truetally_server.limits.thresholds import announce_crossings
from truetally_server.ops.integrity import drift
from truetally_server.ops.integrity.findings import Findings
from truetally_server.platform.clocks import Clock, utc_now
from truetally_server.platform.db.pool import LONG_TIMEOUT_SECONDS, Connection, Database
from truetally_server.platform.db.team_locks import TeamLock, take_team_lock
from truetally_server.platform.errors import not_found
from truetally_server.platform.fields import Day, RequestBody
from truetally_server.tenants.audit import Actor, audit, changed_values
from truetally_server.tenants.team import Team
from truetally_server.tenants.teams import lock_team
from truetally_server.usage.totals.sql import GRAIN_NAMES
from truetally_server.usage.totals.store import adjust_period_totals, rebuild_daily_totals

# A piece is at least one day, however many rows that has.
PIECE_ROWS = 200_000
_CELLS_IN_AUDIT_LOG = 3

_FIRST_DAY = f"""
SELECT least(
    (SELECT min(day) FROM booked_rows WHERE team_id = $1 AND day >= $2),
    (SELECT min(period) FROM period_totals WHERE team_id = $1 AND period >= $2),
    (SELECT min((SELECT min(day) FROM daily_totals WHERE team_id = $1 AND grain = g AND day >= $2))
     FROM unnest({GRAIN_NAMES}) AS g))
"""
_DAY_OF_NTH_ROW = """
SELECT day FROM booked_rows WHERE team_id = $1 AND day >= $2 AND day < $3
ORDER BY day OFFSET $4 LIMIT 1
"""
_PURGE_MARK = """
SELECT purged_before FROM team_state s JOIN teams t ON t.id = s.team_id WHERE s.team_id = $1
"""


class NewCheck(RequestBody):
    repair: bool = Field(False, description="Rebuild the totals that have drifted.")
    cursor: Day | None = Field(None, description="The `next` of the call before.")


class CheckOutcome(BaseModel):
    periods: int = Field(0, description="Periods that this call finished.", examples=[3])
    drifted_cells: int = Field(0, description="With `repair`, all are mended now.", examples=[0])
    examples: list[drift.Drift] = Field([], description=f"The first {drift.MAX_EXAMPLES}.")
    next: date | None = Field(description="Pass it as `cursor` to go on. Null when done.")


async def check_team(
    database: Database,
    clock: Clock,
    team: Team,
    cursor: date | None,
    budget_seconds: float,
    repairer: Actor | None = None,
    *,
    counts_as_sample: bool = True,
) -> CheckOutcome:
    """Compare a team's totals with its rows from `cursor` on, and with a `repairer` repair them.

    It checks at least one piece, and more while the budget lasts. Without `counts_as_sample`,
    it stores only new findings, so that checks of nothing cannot put off the team's next sample.
    """
    ends_at = time.monotonic() + budget_seconds
    outcome = CheckOutcome(next=cursor or date.min)
    while outcome.next is not None:
        async with database.transaction(LONG_TIMEOUT_SECONDS) as connection:
            await take_team_lock(connection, TeamLock.CHECK, team.id)
            await connection.execute("SET LOCAL work_mem = '64MB'; SET LOCAL jit = off")
            findings = await Findings.load(connection, team.id)
            known, today = dict(findings.cells), team.day_at(clock())
            await _check_piece(connection, team, today, outcome.next, findings, outcome, repairer)
            if counts_as_sample or findings.cells != known:
                await findings.save(connection, utc_now(clock))
        if time.monotonic() >= ends_at:
            break
    return outcome


async def _check_piece(
    connection: Connection,
    team: Team,
    today: date,
    cursor: date,
    findings: Findings,
    outcome: CheckOutcome,
    repairer: Actor | None,
) -> None:
    start = max(cursor, await _purge_mark(connection, team))
    days = await _piece_from(connection, team, start)
    findings.clear(cursor, days.end if days else date.max)
    outcome.next = days.end if days else None
    if days is None:
        return
    period = team.calendar.period_of(days.start)
    daily = await drift.daily_drift(connection, team.id, days)
    periodic: list[asyncpg.Record] = []
    counted: list[drift.CounterDrift] = []
    if days.end == period.end:
        correct = not daily and not findings.any_in(period)
        periodic = await drift.period_drift(connection, team.id, period, days_are_correct=correct)
        counted = await drift.counter_drift(
            connection, team.id, period, today, days_are_correct=correct
        )
    if repairer and (daily or periodic or counted):
        # Purges and erasures start under this lock, so what is read next stays true.
        await take_team_lock(connection, TeamLock.ROLLUP, team.id)
    if days.start < await _purge_mark(connection, team):
        return  # A purge began meanwhile: the rows were going as they were read.
    by_day = {cell["day"]: cell["cells"] for cell in daily}
    cells = sum(by_day.values()) + len(periodic) + len(counted)
    outcome.periods += days.end == period.end
    outcome.drifted_cells += cells
    found = chain(map(drift.describe, [*periodic, *daily]), map(drift.describe_counter, counted))
    examples = list(islice(found, drift.MAX_EXAMPLES))
    outcome.examples = [*outcome.examples, *examples][: drift.MAX_EXAMPLES]
    if repairer and cells:
        await _repair(connection, repairer, team, list(by_day), periodic)
        await _repair_counters(connection, repairer, team, period, {each for each, _ in counted})
        first = [each.model_dump(mode="json") for each in examples[:_CELLS_IN_AUDIT_LOG]]
        details = {
            "from": str(days.start),
            "to": str(days.end),
            "cells": cells,
            "first_cells": first,
        }
        changes = changed_values({"drifted_cells": cells}, {"drifted_cells": 0})
        await audit(connection, repairer, "totals.repaired", team.id, details, changes)
    else:
        findings.cells |= by_day
        if periodic or counted:
            findings.add_period(period, len(periodic) + len(counted))


async def _piece_from(connection: Connection, team: Team, start: date) -> Period | None:
    """Return the next days to check, or None. It skips empty periods, but not a begun one."""
    if start == date.min or start == team.calendar.period_of(start).start:
        first_day = await connection.fetchval(_FIRST_DAY, team.id, start)
        if first_day is None:
            return None
        start = team.calendar.period_of(first_day).start
    end = team.calendar.period_of(start).end
    full_at = await connection.fetchval(_DAY_OF_NTH_ROW, team.id, start, end, PIECE_ROWS)
    return Period(start, end if full_at is None else max(full_at, start + ONE_DAY))


async def _purge_mark(connection: Connection, team: Team) -> date:
    for (mark,) in await connection.fetch(_PURGE_MARK, team.id):
        return mark or date.min
    raise not_found("team")


async def _repair(
    connection: Connection,
    actor: Actor,
    team: Team,
    days: list[date],
    periodic: list[asyncpg.Record],
) -> None:
    for day in days:
        await rebuild_daily_totals(connection, team.id, Period(day, day + ONE_DAY))
    if periodic:
        # Only from here on does the team's ingest wait.
        team = await lock_team(connection, team.id)
        await adjust_period_totals(connection, team.id, periodic)
        await announce_crossings(connection, [team], actor.clock())


async def _repair_counters(
    connection: Connection, actor: Actor, team: Team, period: Period, drifted: set[Counter]
) -> None:
    if drifted:
        team = await lock_team(connection, team.id)
        await rebuild_counters(connection, team.id, drifted & counters_over(team.timeline, period))
        await announce_crossings(connection, [team], actor.clock())

"""Take an edit of a plan to its teams, a few at a time, so that their ingest hardly waits.

Each team gets an edit as of the time when it was made. So that it cannot matter when that happens,
whatever closes a team's period or changes its terms first gives it the edits that are pending.
"""

from collections.abc import AsyncIterator, Collection
from contextlib import asynccontextmanager

from truetally_core.plans.changes import edit_plan
from truetally_server.limits.plan_store import PlanEdit, mark_applied, pending_edits
from truetally_server.limits.terms import Outcome, store_terms
from truetally_server.platform.clocks import Clock
from truetally_server.platform.db.pool import LONG_TIMEOUT_SECONDS, Connection, Database
from truetally_server.tenants.directory import fetch_teams
from truetally_server.tenants.team import Team
from truetally_server.tenants.teams import changing, lock_teams

_TEAMS_AT_ONCE = 100
# The teams that have some of a plan's versions ($1), and only ones before $2.
_TEAMS_BEHIND = """
SELECT team_id FROM team_changes WHERE plan_version = ANY($1) AND plan_version > 0 {}
GROUP BY team_id HAVING max(plan_version) < $2 ORDER BY team_id
"""
_ALL_BEHIND = _TEAMS_BEHIND.format("")
_SOME_BEHIND = _TEAMS_BEHIND.format("AND team_id = ANY($3)")


async def apply_plan_edits(database: Database, clock: Clock, name: str) -> list[str]:
    """Give a plan's teams its pending edits, and return the warnings. It is safe to repeat."""
    edits = [edit for edit in await pending_edits(database) if edit.name == name]
    if not edits:
        return []
    newest = edits[-1]
    records = await database.fetch(_ALL_BEHIND, newest.all_versions, newest.version)
    team_ids, warnings = [team_id for (team_id,) in records], []
    for first in range(0, len(team_ids), _TEAMS_AT_ONCE):
        warnings += await _apply_to(database, clock, team_ids[first : first + _TEAMS_AT_ONCE])
    await mark_applied(database, name, newest.version)
    return warnings


async def finish_plan_edits(database: Database, clock: Clock) -> None:
    """Finish the edits that were cut short, as by a crash."""
    for name in dict.fromkeys(edit.name for edit in await pending_edits(database)):
        await apply_plan_edits(database, clock, name)


async def bring_up_to_date(
    database: Database, clock: Clock, team_ids: Collection[int]
) -> list[str]:
    """Give these teams any pending edits, and return the warnings."""
    return await _apply_to(database, clock, team_ids) if await pending_edits(database) else []


async def apply_pending_edits(
    connection: Connection, team_ids: Collection[int], now: float
) -> list[Outcome]:
    """Give these locked teams the edits that they lack, oldest first."""
    outcomes = []
    for edit in await pending_edits(connection):
        records = await connection.fetch(_SOME_BEHIND, edit.all_versions, edit.version, team_ids)
        if records:
            teams = await fetch_teams(connection, [team_id for (team_id,) in records])
            outcomes += await _apply_edit(connection, edit, teams.values(), now)
    return outcomes


async def with_pending_edits(connection: Connection, team: Team, now: float) -> Team:
    """Give a locked team the edits that it lacks, and return it as it then is."""
    outcomes = await apply_pending_edits(connection, [team.id], now)
    return outcomes[-1].team if outcomes else team


@asynccontextmanager
async def changing_terms(
    database: Database, clock: Clock, team: Team
) -> AsyncIterator[tuple[Connection, Team]]:
    """Yield a transaction that holds the team's lock, and the team with every edit made so far."""
    async with changing(database, team) as (connection, team):
        yield connection, await with_pending_edits(connection, team, clock())


async def _apply_to(database: Database, clock: Clock, team_ids: Collection[int]) -> list[str]:
    async with database.transaction(LONG_TIMEOUT_SECONDS) as connection:
        await lock_teams(connection, team_ids)
        outcomes = await apply_pending_edits(connection, team_ids, clock())
    return [warning for outcome in outcomes for warning in outcome.warnings]


async def _apply_edit(
    connection: Connection, edit: PlanEdit, teams: Collection[Team], now: float
) -> list[Outcome]:
    timelines = {}
    for team in teams:
        day = team.first_open_day(team.calendar.day_at(edit.made_at.timestamp()))
        edited = edit_plan(team.timeline, day, edit.plan)
        if edited is not team.timeline:
            timelines[team] = edited
    return await store_terms(connection, timelines, now, edit.version)

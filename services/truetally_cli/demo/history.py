"""Backdate the demo's teams. A period that ended before its team existed is never billed."""

from msgspec.structs import replace

from truetally_cli.demo.teams import TEAMS
from truetally_cli.demo.traffic import DAYS
from truetally_core.plans.terms import ALWAYS
from truetally_core.plans.timeline import Timeline
from truetally_server.billing.statements.closing import close_due_periods
from truetally_server.limits.terms import store_terms
from truetally_server.ops.attention.judging import judge_teams
from truetally_server.platform.settings import Settings
from truetally_server.service import Service, open_service
from truetally_server.tenants.teams import backdate_teams, changing
from truetally_server.usage.totals.rollup import roll_up


async def close_past_periods(settings: Settings) -> None:
    """Backdate the teams, close their past periods and judge them. Send the rows first."""
    async with open_service(settings) as service:
        await backdate_teams(service.database, DAYS)
        for team in TEAMS:
            await _backdate_terms(service, team.name)
        await close_due_periods(service.database, settings, service.clock)
        await roll_up(service.database, service.clock)
        await judge_teams(service.database, service.clock)


async def _backdate_terms(service: Service, name: str) -> None:
    """Start a team's terms before its first period, as the API does only for a budget."""
    async with changing(service.database, await service.teams.named(name)) as (connection, team):
        timeline = Timeline(team.calendar, [replace(each, day=ALWAYS) for each in team.changes])
        await store_terms(connection, {team: timeline}, service.clock())

"""Routes for teams."""

from typing import Annotated

from fastapi import APIRouter, Path

from truetally_server.api.parameters import Limit, TeamName, TextCursor
from truetally_server.api.permissions import Operator, OperatorReader, TeamOperator, TeamReader
from truetally_server.limits import team_settings
from truetally_server.limits.team_settings import ChangedTeam, TeamChange, TeamSettings
from truetally_server.platform.paging import DEFAULT_LIMIT, Page

router = APIRouter(prefix="/v1/teams", tags=["teams"])


@router.put("/{team}")
async def put_team(caller: Operator, team: TeamName, change: TeamChange) -> ChangedTeam:
    """Create or change a team. Its plan, seats and status can be dated with `effective`."""
    return await team_settings.put_team(caller.service.database, caller.actor, team, change)


@router.delete("/{team}/changes/{change}")
async def withdraw_change(
    caller: TeamOperator, change: Annotated[int, Path(description="Its number.", examples=[2])]
) -> ChangedTeam:
    """Withdraw a scheduled change of terms."""
    database = caller.service.database
    return await team_settings.withdraw_change(database, caller.actor, caller.target, change)


@router.get("/{team}")
async def read_team(caller: TeamReader) -> TeamSettings:
    """A team's terms of today, its scheduled changes and its calendar."""
    return team_settings.settings_of(caller.target, caller.service.clock())


@router.get("")
async def list_teams(
    caller: OperatorReader, cursor: TextCursor = "", limit: Limit = DEFAULT_LIMIT
) -> Page[TeamSettings]:
    """Every team, by name."""
    service = caller.service
    return await team_settings.list_teams(
        service.database, service.teams, service.clock(), cursor, limit
    )

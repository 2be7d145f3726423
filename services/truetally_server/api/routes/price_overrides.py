"""Routes for the operator's own prices, for every team or for one."""

from typing import Annotated

from fastapi import APIRouter, Query

from truetally_server.api.parameters import Limit, ModelInPath, NumberCursor
from truetally_server.api.permissions import (
    Operator,
    OperatorReader,
    TeamOperator,
)
from truetally_server.platform.fields import Day, ModelId, Name
from truetally_server.platform.paging import DEFAULT_LIMIT, Page
from truetally_server.usage.prices import overrides
from truetally_server.usage.prices.overrides import NewOverride, Override

router = APIRouter(tags=["prices"])

Since = Annotated[Day, Query(description="The override's own date.", examples=["2027-01-01"])]


@router.get("/v1/prices")
async def list_overrides(
    caller: OperatorReader,
    team: Annotated[Name | None, Query(description="Only those that apply to this team.")] = None,
    model: Annotated[ModelId | None, Query(description="Only this model's.")] = None,
    cursor: NumberCursor = 0,
    limit: Limit = DEFAULT_LIMIT,
) -> Page[Override]:
    """The overrides, by model, team and date."""
    found = None if team is None else await caller.find_team(team)
    return await overrides.list_overrides(caller.service.database, found, model, cursor, limit)


@router.put("/v1/prices/{model:path}")
async def put_override(caller: Operator, model: ModelInPath, new: NewOverride) -> Override:
    """Set a model's price for every team, from a date on. Priced rows keep their amounts."""
    return await overrides.set_override(caller.service.database, caller.actor, None, model, new)


@router.put("/v1/teams/{team}/prices/{model:path}")
async def put_team_override(caller: TeamOperator, model: ModelInPath, new: NewOverride) -> Override:
    """Set a model's price for one team. It outranks the overrides for every team."""
    return await overrides.set_override(
        caller.service.database, caller.actor, caller.target, model, new
    )


@router.delete("/v1/prices/{model:path}", status_code=204)
async def delete_override(caller: Operator, model: ModelInPath, since: Since) -> None:
    """Delete an override for every team. Rows that it priced keep their amounts."""
    await overrides.delete_override(caller.service.database, caller.actor, None, model, since)


@router.delete("/v1/teams/{team}/prices/{model:path}", status_code=204)
async def delete_team_override(caller: TeamOperator, model: ModelInPath, since: Since) -> None:
    """Delete one team's override. Rows that it priced keep their amounts."""
    await overrides.delete_override(
        caller.service.database, caller.actor, caller.target, model, since
    )

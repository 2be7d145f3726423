"""Routes that list unpriced models, and price their rows late."""

from fastapi import APIRouter

from truetally_server.api.parameters import Limit, NumberCursor
from truetally_server.api.permissions import (
    Operator,
    OperatorReader,
    TeamOperator,
    TeamReader,
)
from truetally_server.billing.corrections.late_prices import (
    LatePricing,
    price_unpriced_rows,
)
from truetally_server.billing.corrections.unpriced_models import UnpricedModel, list_unpriced_models
from truetally_server.platform.paging import DEFAULT_LIMIT, Page

router = APIRouter(tags=["prices"])


@router.get("/v1/unpriced-models")
async def list_unpriced(
    caller: OperatorReader, cursor: NumberCursor = 0, limit: Limit = DEFAULT_LIMIT
) -> Page[UnpricedModel]:
    """The models of every team's unpriced rows, most rows first."""
    service = caller.service
    return await list_unpriced_models(service.database, service.teams, None, cursor, limit)


@router.get("/v1/teams/{team}/unpriced-models")
async def list_team_unpriced(
    caller: TeamReader, cursor: NumberCursor = 0, limit: Limit = DEFAULT_LIMIT
) -> Page[UnpricedModel]:
    """The models of the team's unpriced rows, most rows first."""
    service = caller.service
    return await list_unpriced_models(service.database, service.teams, caller.target, cursor, limit)


@router.post("/v1/late-prices")
async def price_rows(caller: Operator) -> LatePricing:
    """Price every team's unpriced rows. Repeating it is safe."""
    service = caller.service
    return await price_unpriced_rows(service.database, service.teams, caller.actor, None)


@router.post("/v1/teams/{team}/late-prices")
async def price_team_rows(caller: TeamOperator) -> LatePricing:
    """Price the team's unpriced rows. Repeating it is safe."""
    service = caller.service
    return await price_unpriced_rows(service.database, service.teams, caller.actor, caller.target)

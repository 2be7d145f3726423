"""Routes for the price that a row would get."""

from typing import Annotated

from fastapi import APIRouter, Query

from truetally_server.api.moments import Moment
from truetally_server.api.parameters import ModelInPath
from truetally_server.api.permissions import (
    OperatorReader,
    TeamReader,
)
from truetally_server.usage.prices.lookup import PriceInForce, price_in_force

router = APIRouter(tags=["prices"])

At = Annotated[Moment | None, Query(description="A time, or a UTC date. Default: now.")]
Provider = Annotated[str | None, Query(description="As in a row. Default: the model's own.")]
Tier = Annotated[str | None, Query(description="As in a row, such as `batch`.")]


@router.get("/v1/prices/{model:path}")
async def read_price(
    caller: OperatorReader,
    model: ModelInPath,
    at: At = None,
    provider: Provider = None,
    tier: Tier = None,
) -> PriceInForce:
    """A model's price for teams with no override of their own. 404 if it has none."""
    return await price_in_force(
        caller.service.database, None, model, at or caller.service.now(), provider, tier
    )


@router.get("/v1/teams/{team}/prices/{model:path}")
async def read_team_price(
    caller: TeamReader,
    model: ModelInPath,
    at: At = None,
    provider: Provider = None,
    tier: Tier = None,
) -> PriceInForce:
    """The price that this team's rows of a model get. 404 if it has none."""
    return await price_in_force(
        caller.service.database, caller.target, model, at or caller.service.now(), provider, tier
    )

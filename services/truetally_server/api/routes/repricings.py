"""Routes that price stored rows again."""

from fastapi import APIRouter

from truetally_server.api.permissions import (
    OperatorOrDryRun,
    TeamOperatorOrDryRun,
)
from truetally_server.billing.corrections.repricings import NewRepricing, Repricing, reprice_rows

router = APIRouter(tags=["prices"])


@router.post("/v1/repricings")
async def reprice(caller: OperatorOrDryRun, new: NewRepricing) -> Repricing:
    """Price every team's rows of a model again, under the prices now in force. Safe to repeat."""
    service = caller.service
    return await reprice_rows(service.database, service.teams, caller.actor, None, new)


@router.post("/v1/teams/{team}/repricings")
async def reprice_team(caller: TeamOperatorOrDryRun, new: NewRepricing) -> Repricing:
    """Price the team's rows of a model again. Closed periods get adjustments."""
    service = caller.service
    return await reprice_rows(service.database, service.teams, caller.actor, caller.target, new)

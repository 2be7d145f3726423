from fastapi import APIRouter

from truetally_server.api.permissions import TeamChecker
from truetally_server.ops.integrity.checking import CheckOutcome, NewCheck, check_team
from truetally_server.tenants.permissions import Need

router = APIRouter(tags=["integrity"])

BUDGET_SECONDS = 2


@router.post("/v1/teams/{team}/checks")
async def check_totals(caller: TeamChecker, check: NewCheck) -> CheckOutcome:
    """Recompute totals from rows for a few seconds. Call again with `next` until it is null."""
    database, clock = caller.service.database, caller.service.clock
    repairer = caller.actor if check.repair else None
    return await check_team(
        database,
        clock,
        caller.target,
        check.cursor,
        BUDGET_SECONDS,
        repairer,
        counts_as_sample=caller.may(Need.OPERATOR),
    )

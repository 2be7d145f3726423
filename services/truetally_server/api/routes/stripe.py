"""Routes for the charges that go to Stripe."""

from typing import Annotated

from fastapi import APIRouter, Query

from truetally_server.api.downloads import StatementNumber
from truetally_server.api.parameters import Limit
from truetally_server.api.permissions import Caller, OperatorReader, TeamOperator
from truetally_server.billing.stripe.charges import State, mode_of
from truetally_server.billing.stripe.decisions import StatementCharges, StripeDecision, decide
from truetally_server.billing.stripe.status import (
    CURSOR_PATTERN,
    StripeCharge,
    StripeStatus,
    list_charges,
    read_status,
)
from truetally_server.platform.fields import NAME_PATTERN
from truetally_server.platform.paging import DEFAULT_LIMIT, Page

router = APIRouter(tags=["stripe"])

OneTeam = Annotated[str | None, Query(pattern=NAME_PATTERN, description="Default: all teams.")]


async def _team_id(caller: Caller, name: str | None) -> int | None:
    return None if name is None else (await caller.service.teams.named(name)).id


@router.get("/v1/stripe")
async def read_stripe_status(caller: OperatorReader, team: OneTeam = None) -> StripeStatus:
    """Whether the server has a Stripe key, and how many charges are in each state."""
    service = caller.service
    team_id = await _team_id(caller, team)
    return await read_status(service.database, mode_of(service.settings), team_id)


@router.get("/v1/stripe/charges")
async def list_stripe_charges(
    caller: OperatorReader,
    team: OneTeam = None,
    state: Annotated[list[State] | None, Query(description="May be repeated.")] = None,
    cursor: Annotated[str, Query(pattern=CURSOR_PATTERN)] = "",
    limit: Limit = DEFAULT_LIMIT,
) -> Page[StripeCharge]:
    """The charges made from statements' lines, by team and then oldest first."""
    team_id = await _team_id(caller, team)
    return await list_charges(caller.service.database, team_id, state, cursor, limit)


@router.post("/v1/teams/{team}/statements/{number}/stripe")
async def decide_stripe_charges(
    caller: TeamOperator, number: StatementNumber, body: StripeDecision
) -> StatementCharges:
    """Release, retry or skip a statement's charges."""
    service = caller.service
    mode = mode_of(service.settings)
    return await decide(service.database, caller.actor, mode, caller.target, number, body.action)

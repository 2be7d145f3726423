"""Routes for quotas."""

from typing import Annotated

from fastapi import APIRouter, Query
from pydantic import BaseModel, Field

from truetally_server.api.moments import Moment
from truetally_server.api.parameters import Limit, NumberCursor, Search, TeamName
from truetally_server.api.permissions import OperatorReader, QuotaReader
from truetally_server.limits import fleet, quota
from truetally_server.limits.quota import Quota
from truetally_server.platform.fields import Identifier, MemberName
from truetally_server.platform.paging import DEFAULT_LIMIT, Page

router = APIRouter(tags=["quota"])


class QuotaQuery(BaseModel):
    at: Moment | None = Field(
        None, description="A time or a local date in the period. Default: now."
    )
    member: MemberName | None = Field(None, description="For one member's figures.")
    model: Identifier | None = Field(
        None, description="So that limits on this model can block too."
    )


@router.get("/v1/teams/{team}/quota")
async def read_quota(
    caller: QuotaReader, team: TeamName, query: Annotated[QuotaQuery, Query()]
) -> Quota:
    """Where a team or a member stands. It includes every row acknowledged so far."""
    service, key = caller.service, caller.credential
    database, now = service.priority_database, service.clock()
    return await quota.read_quota(
        database, service.teams, key, team, now, query.at, query.member, query.model
    )


@router.get("/v1/quotas")
async def list_quotas(
    caller: OperatorReader,
    search: Search = "",
    cursor: NumberCursor = 0,
    limit: Limit = DEFAULT_LIMIT,
) -> Page[Quota]:
    """Every team's current quota, fullest in any team-wide limit first; then those with none."""
    service, now = caller.service, caller.service.clock()
    return await fleet.list_quotas(service.database, service.teams, now, search, cursor, limit)

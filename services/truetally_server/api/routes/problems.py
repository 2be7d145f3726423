from fastapi import APIRouter

from truetally_server.api.parameters import Limit, NumberCursor
from truetally_server.api.permissions import OperatorReader, TeamReader
from truetally_server.ingest.problems import (
    IngestProblem,
    TeamProblem,
    all_recent_problems,
    recent_problems,
)
from truetally_server.platform.paging import DEFAULT_LIMIT, Page

router = APIRouter(tags=["rows"])


@router.get("/v1/teams/{team}/problems")
async def list_problems(
    caller: TeamReader, cursor: NumberCursor = 0, limit: Limit = DEFAULT_LIMIT
) -> Page[IngestProblem]:
    """The team's 200 most recent kinds of problem with its senders, by key, code and field."""
    return await recent_problems(caller.service.database, caller.target.id, cursor, limit)


@router.get("/v1/problems")
async def list_all_problems(
    caller: OperatorReader, cursor: NumberCursor = 0, limit: Limit = DEFAULT_LIMIT
) -> Page[TeamProblem]:
    """Every team's kinds of problem with its senders, the most recent first."""
    return await all_recent_problems(caller.service.database, cursor, limit)

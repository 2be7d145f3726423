"""Routes for the statements of closed periods."""

from typing import Annotated

from fastapi import APIRouter, Query

from truetally_server.api.downloads import StatementNumber
from truetally_server.api.parameters import Limit, NumberCursor
from truetally_server.api.permissions import OperatorReader, TeamReader
from truetally_server.api.streaming import Stream
from truetally_server.billing.statements.all_teams import (
    CURSOR_PATTERN,
    StatementSummary,
    list_summaries,
)
from truetally_server.billing.statements.reading import (
    Statement,
    open_statement,
    page_json,
    statement_numbers,
)
from truetally_server.platform.fields import Day
from truetally_server.platform.paging import DEFAULT_LIMIT, Page

router = APIRouter(tags=["statements"])

DayInPeriod = Annotated[Day | None, Query(description="Only the period of this local date.")]


@router.get("/v1/statements")
async def list_all_statements(
    caller: OperatorReader,
    day: DayInPeriod = None,
    latest: Annotated[bool, Query(description="Only each team's latest statement.")] = False,
    cursor: Annotated[
        str, Query(pattern=CURSOR_PATTERN, description="The `next` of the page before.")
    ] = "",
    limit: Limit = DEFAULT_LIMIT,
) -> Page[StatementSummary]:
    """Every team's statements in brief, by the team's name and then newest first."""
    return await list_summaries(caller.service.database, day, latest, cursor, limit)


@router.get("/v1/teams/{team}/statements", response_model=Page[Statement])
async def list_statements(
    caller: TeamReader,
    day: DayInPeriod = None,
    cursor: NumberCursor = 0,
    limit: Limit = DEFAULT_LIMIT,
) -> Stream:
    """The signed statements of the team's closed periods, newest first."""
    database, team_id = caller.service.database, caller.target.id
    numbers = await statement_numbers(database, team_id, day, cursor, limit)
    return Stream(page_json(database, team_id, numbers))


@router.get("/v1/teams/{team}/statements/{number}", response_model=Statement)
async def read_statement(caller: TeamReader, number: StatementNumber) -> Stream:
    """One statement, as `truetally verify` takes it."""
    return Stream(await open_statement(caller.service.database, caller.target.id, number))

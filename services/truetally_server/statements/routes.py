from typing import Annotated, Any

from fastapi import APIRouter, Path, Query
from pydantic import Field

from truetally_server.auth.caller import Authenticated, Need
from truetally_server.errors import not_found
from truetally_server.receipts.shapes import Receipt
from truetally_server.web.fields import Day, ShownAmount, TeamName
from truetally_server.web.paging import DEFAULT_LIMIT, Limit, NumberCursor, Page, page_of

router = APIRouter(prefix="/v1/teams/{team}/statements", tags=["statements"])

Number = Annotated[int, Path(ge=1, lt=2**62)]

_LIST = """
SELECT document FROM statements
WHERE team_id = $1 AND number < $2::bigint
  AND ($3::date IS NULL OR period <= $3 AND $3 < period_end)
ORDER BY number DESC LIMIT $4
"""
_ONE = "SELECT document FROM statements WHERE team_id = $1 AND number = $2::bigint"


class Statement(Receipt):
    """A closed period's receipt, with its terms and what it comes to. It never changes."""

    number: int = Field(description="A team's statements count up from 1.", examples=[3])
    period: dict[str, str] = Field(description="`start` and `end`: local midnights.")
    terms: dict[str, Any] = Field(description="The plan, meter, seats and parts of the limit.")
    limit: ShownAmount | None = Field(examples=[5_000_000])
    used: ShownAmount = Field(examples=[5_200_000])
    overage: ShownAmount = Field(examples=[200_000])
    incomplete: bool = Field(description="A `cost_usd` period with unpriced requests.")
    members: list[dict[str, Any]] = Field(description="Each has `id`, `cap`, `used` and `totals`.")
    adjustments: list[dict[str, Any]] = Field(
        description="Changes to `used`, `overage` and `incomplete` of periods stated earlier."
    )


@router.get("")
async def list_statements(
    caller: Authenticated,
    team: TeamName,
    day: Annotated[Day | None, Query(description="Only the period of this local date.")] = None,
    cursor: NumberCursor = 0,
    limit: Limit = DEFAULT_LIMIT,
) -> Page[Statement]:
    """The signed statements of the team's closed periods, newest first."""
    found = await caller.team(team, Need.READ_TEAM)
    records = await caller.service.database.fetch(_LIST, found.id, cursor or 2**62, day, limit + 1)
    return page_of([Statement.of(text) for (text,) in records], limit, lambda each: each.number)


@router.get("/{number}")
async def read_statement(caller: Authenticated, team: TeamName, number: Number) -> Statement:
    """One statement, as `truetally verify` takes it."""
    found = await caller.team(team, Need.READ_TEAM)
    text = await caller.service.database.fetchval(_ONE, found.id, number)
    if text is None:
        raise not_found("statement", number)
    return Statement.of(text)

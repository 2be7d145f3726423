"""The routes for one team's usage, and for that of all teams."""

from collections.abc import Sequence
from typing import Annotated, Any

from fastapi import APIRouter, Query, Request, Response

from truetally_server.api.parameters import FromDay, ToDay
from truetally_server.api.permissions import OperatorReader, OwnReader
from truetally_server.api.streaming import Stream
from truetally_server.platform.fields import MemberName
from truetally_server.usage.days import day_range
from truetally_server.usage.reports.all_teams import all_teams_report
from truetally_server.usage.reports.answer import Usage, json_chunks
from truetally_server.usage.reports.dimensions import (
    FLEET_GROUPINGS,
    GROUPINGS,
    Selection,
    parse_selection,
)
from truetally_server.usage.reports.report import team_report

router = APIRouter(tags=["usage"])

GroupBy = Annotated[
    list[str] | None,
    Query(description="Any filters' names, or tag.NAME, with commas.", examples=[["day"]]),
]
Member = Annotated[MemberName | None, Query(description="Only this member's rows.")]


def _documented(filters: Sequence[str]) -> dict[str, Any]:
    """Return the OpenAPI parameters for filters, which `_selection` reads from the query."""
    common = {"in": "query", "required": False, "schema": {"type": "string"}}
    return {
        "parameters": [
            {"name": name, "description": f"Only the rows with this {name}.", **common}
            for name in filters
            if name != "member"
        ]
    }


def _selection(request: Request, filters: Sequence[str]) -> Selection:
    given = (pair for pair in request.query_params.multi_items() if pair[0] != "group_by")
    return parse_selection(given, filters)


@router.get("/v1/teams/{team}/usage", response_model=Usage, openapi_extra=_documented(GROUPINGS))
async def read_usage(
    request: Request,
    caller: OwnReader,
    start: FromDay = None,
    end: ToDay = None,
    group_by: GroupBy = None,
    member: Member = None,
) -> Response:
    """Totals for a range of the team's local days. An anonymous member's key is its id.

    A tag is a filter too, as in `tag.repo=shop`. An unknown parameter is refused.
    """
    service, team, selection = caller.service, caller.target, _selection(request, GROUPINGS)
    member = caller.member_in_view(selection.member)
    days = day_range(team, selection.start, selection.end, service.clock())
    report = await team_report(
        service.database, service.teams, team, days, group_by or (), member, selection.labels
    )
    return Stream(json_chunks(report))


@router.get("/v1/usage", response_model=Usage, openapi_extra=_documented(FLEET_GROUPINGS))
async def read_all_usage(
    request: Request,
    caller: OperatorReader,
    start: FromDay = None,
    end: ToDay = None,
    group_by: GroupBy = None,
    member: Member = None,
) -> Response:
    """The same over all teams, each by its own days and by default its own current period.

    A group whose key has a `team` also has that team's `from` and `to`.
    """
    service, selection = caller.service, _selection(request, FLEET_GROUPINGS)
    report = await all_teams_report(service.database, selection, group_by or (), service.clock())
    return Stream(json_chunks(report))

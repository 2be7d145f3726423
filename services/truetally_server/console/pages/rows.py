"""A team's rows, newest first; and one row with how it was booked."""

from typing import Annotated

from fastapi import Query
from starlette.responses import Response

from truetally_core.rows import FIELDS
from truetally_server.billing.row_lookup import find_row
from truetally_server.console.forms import checked
from truetally_server.console.team_view import team_view
from truetally_server.console.visits import PAGE_ROWS, OwnReaderVisit, page_router
from truetally_server.ingest.problems import rejection_of
from truetally_server.platform.errors import Problem
from truetally_server.platform.fields import Day, Identifier, RequestBody
from truetally_server.tenants.permissions import Need
from truetally_server.usage.reports.newest_rows import CURSOR_PATTERN, NEWEST, Position, newest_rows

router = page_router("/teams/{team}")


class _Lookup(RequestBody):
    request_id: Identifier


@router.get("/rows")
async def rows_page(
    visit: OwnReaderVisit,
    at: Day | None = None,
    cursor: Annotated[str, Query(pattern=CURSOR_PATTERN)] = "",
) -> Response:
    """Show a page of rows, from the newest or from the day `at` back."""
    view = await team_view(visit, at)
    start = Position.of(cursor) if cursor else Position(at) if at else NEWEST
    page = await newest_rows(visit.caller.service.database, view.rows, start, PAGE_ROWS)
    return await visit.page("rows.html", team=visit.caller.target.name, view=view, page=page)


@router.get("/row")
async def row_page(visit: OwnReaderVisit) -> Response:
    """Show one row. Its id is in the query, since a browser rewrites `..` in a path."""
    caller, team = visit.caller, visit.caller.target
    database, asked = caller.service.database, visit.request.query_params.get("id", "").strip()
    booked = failure = rejection = None
    if asked:
        try:
            request_id = checked(_Lookup, request_id=asked).request_id
            booked = await find_row(database, team, request_id, caller.member_in_view())
        except Problem as problem:
            failure = problem
    if failure and failure.status == 404 and caller.may(Need.READ_TEAM):
        rejection = await rejection_of(database, team.id, asked)
    page = await visit.page(
        "row.html",
        team=team.name,
        asked=asked,
        booked=booked,
        failure=failure,
        rejection=rejection,
        sent_fields=FIELDS,
    )
    page.status_code = failure.status if failure else 200
    return page

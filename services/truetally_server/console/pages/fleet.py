"""Every team at a glance, those that need attention first."""

from starlette.responses import Response

from truetally_server.api.parameters import NumberCursor, Search
from truetally_server.console.links import Direction, Link, Sorting
from truetally_server.console.visits import (
    PAGE_ROWS,
    Visiting,
    page_router,
    previous_cursor,
    redirect,
)
from truetally_server.ops.attention.concerns import Kind, count_concerns
from truetally_server.ops.attention.fleet import Column, list_fleet
from truetally_server.tenants.permissions import Need, require

router = page_router()


@router.get("/")
async def fleet_page(
    visit: Visiting,
    search: Search = "",
    only: Kind | None = None,
    sort: Column = "attention",
    order: Direction | None = None,
    cursor: NumberCursor = 0,
) -> Response:
    """Show the counts of concerns and a page of teams. A team's key goes to its own team."""
    if team := visit.caller.credential.team:
        return redirect(f"/teams/{team}")
    require(visit.caller.credential, Need.READ_ALL)
    service, search = visit.caller.service, search.strip()
    sorting = Sorting(Link("/", {"search": search, "only": only}), sort, order)
    teams = await list_fleet(
        service.database,
        service.teams,
        service.clock(),
        search=search,
        kind=only,
        column=sort,
        is_ascending=sorting.is_ascending,
        cursor=cursor,
        limit=PAGE_ROWS,
    )
    return await visit.page(
        "fleet.html",
        counts=await count_concerns(service.database),
        teams=teams,
        search=search,
        only=only,
        sorting=sorting,
        previous=previous_cursor(cursor),
    )

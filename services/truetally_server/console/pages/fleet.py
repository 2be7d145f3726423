"""Every team at a glance."""

from starlette.responses import Response

from truetally_server.api.parameters import NumberCursor, Search
from truetally_server.console.visits import (
    PAGE_ROWS,
    Visiting,
    page_router,
    previous_cursor,
    redirect,
)
from truetally_server.limits.fleet import list_quotas
from truetally_server.tenants.permissions import Need, require

router = page_router()


@router.get("/")
async def fleet_page(visit: Visiting, search: Search = "", cursor: NumberCursor = 0) -> Response:
    if team := visit.caller.credential.team:
        return redirect(f"/teams/{team}")
    require(visit.caller.credential, Need.READ_ALL)
    service, search = visit.caller.service, search.strip()
    now = service.clock()
    quotas = await list_quotas(service.database, service.teams, now, search, cursor, PAGE_ROWS)
    previous = previous_cursor(cursor)
    return await visit.page("fleet.html", quotas=quotas, search=search, previous=previous)

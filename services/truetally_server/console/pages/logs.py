"""Rejections and conflicts, and the audit log."""

from starlette.responses import Response

from truetally_server.api.parameters import NumberCursor
from truetally_server.console.visits import (
    PAGE_ROWS,
    OperatorReaderVisit,
    TeamReaderVisit,
    page_router,
)
from truetally_server.ingest.problems import recent_problems
from truetally_server.tenants.audit_reading import Kind, list_entries
from truetally_server.tenants.keys import key_labels
from truetally_server.tenants.permissions import Need

router = page_router()


@router.get("/teams/{team}/problems")
async def problems_page(visit: TeamReaderVisit, cursor: NumberCursor = 0) -> Response:
    team = visit.caller.target
    database = visit.caller.service.database
    problems = await recent_problems(database, team.id, cursor, PAGE_ROWS)
    key_ids = [each.key_id for each in problems.items] if visit.caller.may(Need.READ_ADMIN) else []
    labels = await key_labels(database, team.id, key_ids)
    return await visit.page("problems.html", team=team.name, problems=problems, labels=labels)


@router.get("/teams/{team}/audit")
async def team_audit_page(
    visit: TeamReaderVisit, cursor: NumberCursor = 0, only: Kind | None = None
) -> Response:
    team = visit.caller.target
    entries = await list_entries(
        visit.caller.service.database, visit.caller.credential, team.id, cursor, PAGE_ROWS, only
    )
    return await visit.page("audit.html", team=team.name, entries=entries, only=only)


@router.get("/audit")
async def audit_page(
    visit: OperatorReaderVisit, cursor: NumberCursor = 0, only: Kind | None = None
) -> Response:
    entries = await list_entries(
        visit.caller.service.database, visit.caller.credential, None, cursor, PAGE_ROWS, only
    )
    return await visit.page("audit.html", team=None, entries=entries, only=only)

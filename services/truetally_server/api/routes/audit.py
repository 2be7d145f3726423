"""Routes for the audit log."""

from fastapi import APIRouter

from truetally_server.api.parameters import Limit, NumberCursor
from truetally_server.api.permissions import OperatorReader, TeamReader
from truetally_server.platform.paging import DEFAULT_LIMIT, Page
from truetally_server.tenants.audit import AuditEntry, list_entries

router = APIRouter(tags=["audit"])


@router.get("/v1/audit")
async def list_audit(
    caller: OperatorReader, cursor: NumberCursor = 0, limit: Limit = DEFAULT_LIMIT
) -> Page[AuditEntry]:
    """Every change made by an admin, newest first."""
    return await list_entries(caller.service.database, None, cursor, limit)


@router.get("/v1/teams/{team}/audit")
async def list_team_audit(
    caller: TeamReader, cursor: NumberCursor = 0, limit: Limit = DEFAULT_LIMIT
) -> Page[AuditEntry]:
    """The changes made to one team, newest first."""
    return await list_entries(caller.service.database, caller.target.id, cursor, limit)

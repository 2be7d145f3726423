"""Routes for the audit log."""

from typing import Annotated

from fastapi import APIRouter, Query

from truetally_server.api.parameters import Limit, NumberCursor
from truetally_server.api.permissions import OperatorReader, TeamReader
from truetally_server.platform.paging import DEFAULT_LIMIT, Page
from truetally_server.tenants.audit_reading import AuditEntry, Kind, list_entries

router = APIRouter(tags=["audit"])

Only = Annotated[Kind | None, Query(description="`access` is sign-ins, exports and receipts.")]


@router.get("/v1/audit")
async def list_audit(
    caller: OperatorReader,
    cursor: NumberCursor = 0,
    limit: Limit = DEFAULT_LIMIT,
    only: Only = None,
) -> Page[AuditEntry]:
    """Every change, sign-in, export and receipt, newest first."""
    return await list_entries(caller.service.database, caller.credential, None, cursor, limit, only)


@router.get("/v1/teams/{team}/audit")
async def list_team_audit(
    caller: TeamReader, cursor: NumberCursor = 0, limit: Limit = DEFAULT_LIMIT, only: Only = None
) -> Page[AuditEntry]:
    """One team's changes, sign-ins, exports and receipts, newest first."""
    return await list_entries(
        caller.service.database, caller.credential, caller.target.id, cursor, limit, only
    )

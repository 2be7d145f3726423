"""The routes that void rows."""

from fastapi import APIRouter

from truetally_server.api.permissions import (
    OperatorOrDryRun,
    TeamOperatorOrDryRun,
)
from truetally_server.billing.corrections import voids
from truetally_server.billing.corrections.void_effects import FilterOutcome
from truetally_server.billing.corrections.voids_by_filter import VoidByFilter, void_by_filter
from truetally_server.platform.errors import invalid

router = APIRouter(tags=["rows"])


class TeamVoid(VoidByFilter):
    """Give either `request_ids` or `where`."""

    request_ids: voids.RequestIds | None = None


@router.post("/v1/teams/{team}/voids")
async def void_rows(
    caller: TeamOperatorOrDryRun, void: TeamVoid
) -> voids.VoidOutcome | FilterOutcome:
    """Take rows out of all totals. The rows and their ids stay, and none is voided twice."""
    service, team = caller.service, caller.target
    if (void.request_ids is None) == (void.where is None):
        raise invalid("request_ids", "give either this or where")
    if void.request_ids is None:
        return await void_by_filter(service.database, service.teams, caller.actor, void, team.name)
    for name in ("dry_run", "received_before"):
        if getattr(void, name):
            raise invalid(name, "needs where, and cannot be used with request_ids")
    if void.reason is None:
        raise invalid("reason", "is required")
    by_id = voids.NewVoid(request_ids=void.request_ids, reason=void.reason)
    return await voids.void_rows(service.database, caller.actor, team, by_id)


@router.post("/v1/voids")
async def void_rows_of_all_teams(caller: OperatorOrDryRun, void: VoidByFilter) -> FilterOutcome:
    """Void the rows that match a filter, in every team. Each team gets one audit entry."""
    return await void_by_filter(caller.service.database, caller.service.teams, caller.actor, void)

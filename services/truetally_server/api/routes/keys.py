"""Routes for a team's keys, and for fleet keys."""

from typing import Annotated

from fastapi import APIRouter, Path

from truetally_server.api.parameters import Limit, NumberCursor, TextCursor
from truetally_server.api.permissions import Operator, OperatorReader, TeamAdmin, TeamAdminReader
from truetally_server.platform.fields import Identifier
from truetally_server.platform.paging import DEFAULT_LIMIT, Page
from truetally_server.tenants import keys
from truetally_server.tenants.keys import CreatedKey, ExpiringKey, Key, NewFleetKey, NewKey

router = APIRouter(tags=["keys"])

KeyId = Annotated[Identifier, Path(examples=["key_0a1b2c3d4e5f"])]


@router.post("/v1/teams/{team}/keys", status_code=201)
async def create_key(caller: TeamAdmin, new: NewKey) -> CreatedKey:
    """Make a key. It is shown once and stored only as a digest."""
    return await keys.create_key(caller.service.database, caller.actor, caller.target, new)


@router.get("/v1/teams/{team}/keys")
async def list_keys(
    caller: TeamAdminReader, cursor: TextCursor = "", limit: Limit = DEFAULT_LIMIT
) -> Page[Key]:
    """The team's keys, revoked ones included."""
    service = caller.service
    return await keys.list_keys(service.database, caller.target, service.now(), cursor, limit)


@router.delete("/v1/teams/{team}/keys/{key_id}", status_code=204)
async def revoke_key(caller: TeamAdmin, key_id: KeyId) -> None:
    """Revoke a key. Every replica refuses it within two seconds."""
    service = caller.service
    await keys.revoke_key(service.database, service.keys, caller.actor, caller.target, key_id)


@router.post("/v1/keys", status_code=201)
async def create_fleet_key(caller: Operator, new: NewFleetKey) -> CreatedKey:
    """Make a fleet key. It sends rows and takes holds for any team, and reads nothing."""
    return await keys.create_fleet_key(caller.service.database, caller.actor, new)


@router.get("/v1/keys")
async def list_fleet_keys(
    caller: OperatorReader, cursor: TextCursor = "", limit: Limit = DEFAULT_LIMIT
) -> Page[Key]:
    """The fleet keys, revoked ones included."""
    service = caller.service
    return await keys.list_keys(service.database, None, service.now(), cursor, limit)


@router.delete("/v1/keys/{key_id}", status_code=204)
async def revoke_fleet_key(caller: Operator, key_id: KeyId) -> None:
    """Revoke a fleet key. Every replica refuses it within two seconds."""
    service = caller.service
    await keys.revoke_key(service.database, service.keys, caller.actor, None, key_id)


@router.get("/v1/expiring-keys")
async def list_expiring_keys(
    caller: OperatorReader, cursor: NumberCursor = 0, limit: Limit = DEFAULT_LIMIT
) -> Page[ExpiringKey]:
    """All teams' keys and fleet keys that expire soon, soonest first."""
    service = caller.service
    return await keys.list_expiring_keys(service.database, service.now(), cursor, limit)

"""Routes for named operators."""

from typing import Annotated

from fastapi import APIRouter, Path

from truetally_server.api.parameters import Limit, TextCursor
from truetally_server.api.permissions import Operator, OperatorReader
from truetally_server.platform.fields import Identifier
from truetally_server.platform.paging import DEFAULT_LIMIT, Page
from truetally_server.tenants import operators
from truetally_server.tenants.operators import (
    NamedOperator,
    NewOperator,
    OperatorWithToken,
    Rotation,
)

router = APIRouter(prefix="/v1/operators", tags=["operators"])

OperatorId = Annotated[Identifier, Path(examples=["op_0a1b2c3d4e5f"])]


@router.post("", status_code=201)
async def create_operator(caller: Operator, new: NewOperator) -> OperatorWithToken:
    """Make a named operator. Its token is shown once and stored only as a digest."""
    return await operators.create_operator(caller.service.database, caller.actor, new)


@router.get("")
async def list_operators(
    caller: OperatorReader, cursor: TextCursor = "", limit: Limit = DEFAULT_LIMIT
) -> Page[NamedOperator]:
    """The named operators, revoked ones included."""
    service = caller.service
    return await operators.list_operators(service.database, service.now(), cursor, limit)


@router.post("/{operator_id}/tokens", status_code=201)
async def rotate_operator_token(
    caller: Operator, operator_id: OperatorId, rotation: Rotation
) -> OperatorWithToken:
    """Give an operator a new token. The old one works on for `overlap_seconds`."""
    database = caller.service.database
    return await operators.rotate_token(database, caller.actor, operator_id, rotation)


@router.delete("/{operator_id}", status_code=204)
async def revoke_operator(caller: Operator, operator_id: OperatorId) -> None:
    """Revoke an operator. Every replica refuses its tokens and its console sessions at once."""
    await operators.revoke_operator(caller.service.database, caller.actor, operator_id)

"""Routes for receipts and the keys that sign them."""

from fastapi import APIRouter, Request

from truetally_server.api.permissions import (
    Operator,
    TeamReader,
)
from truetally_server.billing.receipts.issuing import issue_receipt
from truetally_server.billing.receipts.keys import (
    SigningKey,
    list_keys,
    rotate_key,
)
from truetally_server.billing.receipts.shapes import Receipt, ReceiptRequest
from truetally_server.service import Service

router = APIRouter(tags=["receipts"])


@router.post("/v1/teams/{team}/receipts")
async def create_receipt(caller: TeamReader, days: ReceiptRequest) -> Receipt:
    """Signed totals and a digest of the rows, as they stand now. The server keeps no copy."""
    service = caller.service
    return await issue_receipt(
        service.database, service.settings, caller.actor, caller.target, days
    )


@router.get("/v1/signing-keys")
async def list_signing_keys(request: Request) -> list[SigningKey]:
    """Every public key, the one in use first and then the newest. It needs no credential."""
    service: Service = request.app.state.service
    return await list_keys(service.database, service.settings, service.now())


@router.post("/v1/signing-keys", status_code=201)
async def rotate_signing_key(caller: Operator) -> SigningKey:
    """Sign with a new key from now on. What the old ones signed still verifies."""
    return await rotate_key(caller.service.database, caller.service.settings, caller.actor)

"""Routes for the price list itself."""

import asyncio
from typing import Annotated

from fastapi import APIRouter, Query, Request

from truetally_core.prices.list_file import MAX_FILE_BYTES, InvalidPriceList
from truetally_server.api.bodies import GZIP_MAGIC, gunzip
from truetally_server.api.permissions import Operator, OperatorReader
from truetally_server.platform.errors import Problem
from truetally_server.usage.prices.price_list import (
    PriceListStatus,
    ShrunkenPriceList,
    price_list_status,
    replace_price_list,
)

router = APIRouter(tags=["prices"])

# The route reads the body itself, so that it is not parsed on the event loop.
_BODY = {"required": True, "content": {"application/json": {"schema": {"type": "object"}}}}


@router.get("/v1/price-list")
async def read_price_list(caller: OperatorReader) -> PriceListStatus:
    """Where the price list in force came from, and when."""
    return await price_list_status(caller.service.database)


@router.put("/v1/price-list", openapi_extra={"requestBody": _BODY})
async def put_price_list(
    caller: Operator,
    request: Request,
    allow_smaller: Annotated[bool, Query(description="Take a list that has shrunk.")] = False,
) -> PriceListStatus:
    """Replace the price list with genai-prices' data file, which may be gzipped."""
    database, data = caller.service.database, await request.body()
    if data.startswith(GZIP_MAGIC):
        data = await asyncio.to_thread(gunzip, data, MAX_FILE_BYTES)
    try:
        await replace_price_list(database, caller.actor, data, "file", allow_smaller)
    except ShrunkenPriceList as error:
        raise Problem(422, "price_list_shrunken", str(error)) from None
    except InvalidPriceList as error:
        raise Problem(422, "invalid_price_list", str(error)) from None
    return await price_list_status(database)

"""Keep the price list fresh. This is the one writer of `price_list`."""

import asyncio
import re
from datetime import datetime, timedelta
from hashlib import sha256
from importlib.metadata import version
from typing import Literal

import httpx
from pydantic import BaseModel, Field

from truetally_core.prices import bundled_price_list
from truetally_core.prices.list_file import (
    MAX_FILE_BYTES,
    InvalidPriceList,
    check_replacement,
    parse_price_list,
    priced_models,
)
from truetally_server.platform.clocks import Clock, utc_now
from truetally_server.platform.db.pool import Database
from truetally_server.platform.logs import log
from truetally_server.tenants.audit import SERVICE, Actor, audit_change
from truetally_server.tenants.team_prices import current_price_list
from truetally_server.usage.prices.changes import changing_prices, note_change

# The job looks once an hour, so this comes to once a day.
REFRESH_AFTER = timedelta(hours=23, minutes=30)
DOWNLOAD_SECONDS = 60
# A list that was updated this recently is taken to be newer than any bundled one.
_RECENT = timedelta(days=2)
BUNDLED_VERSION = [int(part) for part in re.findall(r"\d+", version("genai-prices"))[:3]]

_STATUS = "SELECT source, updated_at, last_error FROM price_list"
_AUDITED = "SELECT source, encode(digest, 'hex') AS sha256 FROM price_list"
_REPLACE = """
UPDATE price_list SET source = $1, data = $2, digest = $3, updated_at = $4, last_error = NULL
"""
_CONFIRM = """
UPDATE price_list SET source = $1, updated_at = $3, last_error = NULL WHERE digest = $2
RETURNING true
"""
_NOTE_VERSION = """
UPDATE price_list
SET bundled_version = $1, updated_at = CASE source WHEN 'bundled' THEN $2 ELSE updated_at END
"""


class ShrunkenPriceList(InvalidPriceList):
    """Raised for a well-formed list that prices far fewer models than the one in force."""


class PriceListStatus(BaseModel):
    source: Literal["bundled", "download", "file"]
    models: int = Field(description="How many models it prices.", examples=[1200])
    updated_at: datetime = Field(description="When it was installed, or last found unchanged.")
    last_error: str | None = Field(description="Why the latest download failed, if it did.")


async def price_list_status(database: Database) -> PriceListStatus:
    """Return where the list in force came from, and when."""
    async with database.connection() as connection:
        (record,) = await connection.fetch(_STATUS)
        price_list = await current_price_list(connection)
    models = await asyncio.to_thread(priced_models, price_list)
    return PriceListStatus(**record, models=models.total())


async def replace_price_list(
    database: Database,
    actor: Actor,
    data: bytes,
    source: Literal["download", "file"],
    allow_smaller: bool = False,
) -> None:
    """Put a list in force on every replica, or raise `InvalidPriceList` and change nothing."""
    digest = sha256(data).digest()
    if await database.fetchval(_CONFIRM, source, digest, actor.now()):
        return
    new = await asyncio.to_thread(parse_price_list, data)
    if not allow_smaller:
        async with database.connection() as connection:
            current = await current_price_list(connection)
        try:
            await asyncio.to_thread(check_replacement, current, new)
        except InvalidPriceList as error:
            raise ShrunkenPriceList(str(error)) from None
    await _store(database, actor, source, data, digest)


async def refresh_price_list(database: Database, clock: Clock, url: str) -> None:
    """Download the list if it is due. A failure keeps the list in force, and is recorded."""
    if url == "off":
        return
    (status,) = await database.fetch(_STATUS)
    if status["source"] != "bundled" and abs(utc_now(clock) - status["updated_at"]) < REFRESH_AFTER:
        return
    try:
        await replace_price_list(database, Actor(SERVICE, clock), await _download(url), "download")
    except InvalidPriceList as error:
        log.warning("the price list was not refreshed", extra={"error": str(error)})
        await database.fetch("UPDATE price_list SET last_error = $1", str(error))


async def adopt_bundled_list(database: Database, clock: Clock) -> None:
    """After an upgrade of genai-prices, use its list if the stored one is older.

    Lists have no date, so an older one is one that was not updated lately and prices fewer models.
    """
    is_upgrade = "SELECT updated_at FROM price_list WHERE bundled_version < $1"
    if (updated_at := await database.fetchval(is_upgrade, BUNDLED_VERSION)) is None:
        return
    now = utc_now(clock)
    if now - updated_at > _RECENT:
        bundled = await asyncio.to_thread(priced_models, bundled_price_list())
        if (await price_list_status(database)).models < bundled.total():
            await _store(database, Actor(SERVICE, clock), "bundled", None, None)
    async with database.transaction() as connection:
        await connection.execute(_NOTE_VERSION, BUNDLED_VERSION, now)
        await note_change(connection, None, now)


async def _store(
    database: Database, actor: Actor, source: str, data: bytes | None, digest: bytes | None
) -> None:
    async with changing_prices(database, None, actor.now()) as connection:
        (before,) = await connection.fetch(_AUDITED)
        await connection.execute(_REPLACE, source, data, digest, actor.now())
        (after,) = await connection.fetch(_AUDITED)
        old, new = dict(before), dict(after)
        await audit_change(connection, actor, "price_list.updated", None, new, old=old, new=new)


async def _download(url: str) -> bytes:
    """Return the file at the address. Messages leave the address out, as it may hold a secret."""
    data = bytearray()
    try:
        # Loading the certificates would stall the event loop.
        client = await asyncio.to_thread(httpx.AsyncClient, follow_redirects=True, timeout=None)
        async with asyncio.timeout(DOWNLOAD_SECONDS), client, client.stream("GET", url) as response:
            if response.status_code != 200:
                raise InvalidPriceList(f"The download was answered with {response.status_code}.")
            async for chunk in response.aiter_bytes():
                data += chunk
                if len(data) > MAX_FILE_BYTES:
                    # The parser refuses it for its size.
                    break
    except (httpx.HTTPError, httpx.InvalidURL, TimeoutError) as error:
        raise InvalidPriceList(f"The download failed ({type(error).__name__}).") from None
    return bytes(data)

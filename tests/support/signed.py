"""Check signed documents in-process, and run the closing job at a chosen time."""

import asyncio
import io

from tests.support.servers import SECRET_KEY
from truetally_core.receipts.digest import RowDigest
from truetally_core.receipts.recount import Recount
from truetally_core.receipts.signing import check_signature, parse_public_key
from truetally_server.billing.statements.closing import close_due_periods
from truetally_server.platform.settings import Settings
from truetally_server.service import open_service


def recount(document, export):
    """The codes of what differs between a document and an export's bytes."""
    counter, digest = Recount(document), RowDigest(io.BytesIO())
    digest.add(counter.add(export.splitlines(), 1))
    return {difference.code for difference in counter.finish(digest)}


def export_of(team, document, **params):
    asked = {name: document[name] for name in ("from", "to", "as_of")}
    return team.call("GET", "/export", **(asked | params)).raise_for_status().content


def assert_holds(team, document):
    keys = team.server.ok("GET", "/v1/signing-keys")
    check_signature(document, [parse_public_key(key["public_key"]) for key in keys])
    for file_format in ("jsonl", "csv"):
        assert recount(document, export_of(team, document, format=file_format)) == set()


def close_at(database_url, moment, replicas=1):
    """How many statements the job makes when several replicas run it at that time."""

    async def replica():
        settings = Settings(database_url=database_url, secret_key=SECRET_KEY)
        async with open_service(settings, moment.timestamp) as service:
            return await close_due_periods(service.database, service.settings, service.clock)

    async def fleet():
        return sum(await asyncio.gather(*(replica() for _ in range(replicas))))

    return asyncio.run(fleet())

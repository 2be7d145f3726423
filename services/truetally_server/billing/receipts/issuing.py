"""Make a receipt. Statements carry the same fields, and take them from here."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from datetime import datetime

from truetally_core.periods import Period
from truetally_core.receipts.documents import SignedRows, document_of
from truetally_core.receipts.signing import canonical, sign
from truetally_core.totals import Tally
from truetally_server.billing.receipts.digest import digest_rows
from truetally_server.billing.receipts.keys import current_key
from truetally_server.billing.receipts.shapes import Receipt, ReceiptRequest
from truetally_server.platform.db.pool import Connection, Database
from truetally_server.platform.settings import Settings
from truetally_server.tenants.audit import RECEIPT_ISSUED, Actor, audit_access
from truetally_server.tenants.team import Team
from truetally_server.usage.days import day_range
from truetally_server.usage.reports.sums import sum_days
from truetally_server.usage.rows.pages import Selection, last_commit


@asynccontextmanager
async def snapshot(
    database: Database, timeout_seconds: float | None = None
) -> AsyncIterator[Connection]:
    """Open a read-only snapshot, in which totals and the last commit agree."""
    async with (
        database.connection(timeout_seconds) as connection,
        connection.transaction(isolation="repeatable_read", readonly=True),
    ):
        yield connection


def receipt_fields(
    team: Team, days: Period, as_of: int, rows: SignedRows, tally: Tally, now: datetime
) -> dict[str, object]:
    """Return the fields that receipts and statements share."""
    return {
        "team": team.name,
        "timezone": team.calendar.timezone,
        "from": days.start,
        "to": days.end,
        "as_of": as_of,
        "issued_at": now.replace(microsecond=0),
        "rows": rows,
        "totals": tally.totals(),
    }


async def issue_receipt(
    database: Database, settings: Settings, actor: Actor, team: Team, request: ReceiptRequest
) -> Receipt:
    """Return the signed totals and digest of a range of days, as of the latest commit."""
    now = actor.now()
    days = day_range(team, request.start, request.end, now.timestamp())
    async with snapshot(database) as connection:
        as_of = await last_commit(connection, team.id, days.start)
        sums = await sum_days(connection, team.id, days, [])
    rows = await digest_rows(database, Selection(team.id, days, as_of))
    fields = receipt_fields(team, days, as_of, rows, sum((t for _, t in sums), Tally()), now)
    key = await current_key(database, settings, now)
    details = {"from": days.start, "to": days.end, "as_of": as_of}
    await audit_access(database, actor, RECEIPT_ISSUED, team.id, details)
    return Receipt.of(canonical(sign(document_of("receipt", fields), key)))

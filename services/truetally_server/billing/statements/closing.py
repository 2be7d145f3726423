"""Close the periods that are due.

A statement is made from one snapshot, with no lock held. Whatever commits after that snapshot is
the next statement's adjustment, so closing never has to stop ingest to be exact.
"""

import asyncio
from datetime import date, datetime

from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey

from truetally_core.periods import Period
from truetally_core.receipts.documents import SignedRows
from truetally_server.billing.receipts.digest import digest_rows
from truetally_server.billing.receipts.issuing import snapshot
from truetally_server.billing.receipts.keys import current_key
from truetally_server.billing.statements.drafts import Draft
from truetally_server.billing.statements.inputs import due_teams, large_teams, read_drafts
from truetally_server.billing.statements.signing import sign_around_members
from truetally_server.billing.statements.store import Signed, store_statements
from truetally_server.billing.stripe.charges import mode_of
from truetally_server.limits.plan_edits import bring_up_to_date
from truetally_server.platform.clocks import Clock, utc_now
from truetally_server.platform.db.pool import LONG_TIMEOUT_SECONDS, Database
from truetally_server.platform.errors import Problem, Unavailable
from truetally_server.platform.settings import Settings
from truetally_server.platform.turns import in_groups, take_turns_in_groups
from truetally_server.usage.rows.pages import Selection

TEAMS_AT_ONCE = 100
# A statement with more text than this takes long enough to sign to hold up ingest.
_BYTES_SIGNED_INLINE = 2**20


async def close_due_periods(database: Database, settings: Settings, clock: Clock) -> int:
    """Close every period whose grace time is over, oldest first, and return how many."""
    ended_by = clock() - settings.close_grace_hours * 3600
    closed = 0

    async def find_groups() -> list[list[int]]:
        async with database.connection() as connection:
            due = await due_teams(connection, ended_by)
            return in_groups(due, await large_teams(connection, due), TEAMS_AT_ONCE)

    async def close_oldest(team_ids: list[int]) -> bool:
        nonlocal closed
        await bring_up_to_date(database, clock, team_ids)
        async with snapshot(database, LONG_TIMEOUT_SECONDS) as connection:
            drafts = await read_drafts(connection, team_ids, ended_by)
        stored = await _close(database, settings, clock, drafts)
        closed += stored
        return stored > 0

    await take_turns_in_groups(database, close_oldest, find_groups)
    return closed


async def _close(database: Database, settings: Settings, clock: Clock, drafts: list[Draft]) -> int:
    digested = [(draft, rows) for draft in drafts if (rows := await _digest(database, draft))]
    if not digested:
        return 0
    now = utc_now(clock)
    key = await current_key(database, settings, now)
    statements = []
    for draft, rows in digested:
        if len(draft.members_json) > _BYTES_SIGNED_INLINE:
            statements.append(await asyncio.to_thread(_signed, draft, rows, key, now))
        else:
            statements.append(_signed(draft, rows, key, now))
            await asyncio.sleep(0)
    async with database.transaction(LONG_TIMEOUT_SECONDS) as connection:
        return await store_statements(connection, statements, mode_of(settings), now)


async def _digest(database: Database, draft: Draft) -> SignedRows | None:
    """Digest a draft's rows. Return None if the team was erased or the period purged meanwhile."""
    if not draft.has_rows:
        return SignedRows()
    # After a change of calendar `purged_before` can lie inside the period, with no row before it.
    days = Period(max(draft.period.start, draft.team.purged_before or date.min), draft.period.end)
    try:
        return await digest_rows(database, Selection(draft.team.id, days, draft.as_of))
    except Unavailable:
        raise
    except Problem:
        return None


def _signed(draft: Draft, rows: SignedRows, key: Ed25519PrivateKey, now: datetime) -> Signed:
    document, text = draft.document(rows, now), draft.members_json
    sign_around_members(document, text, key)
    return Signed(draft, document, text)

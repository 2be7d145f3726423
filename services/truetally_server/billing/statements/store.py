"""Store statements. This is the one writer of their tables."""

import asyncio
from collections.abc import AsyncIterator, Sequence
from datetime import datetime
from typing import NamedTuple

import msgspec

from truetally_core.receipts.documents import Document
from truetally_server.billing.statements.drafts import Draft
from truetally_server.billing.stripe.charges import Mode
from truetally_server.billing.stripe.store import record_charges
from truetally_server.limits.plan_edits import apply_pending_edits
from truetally_server.platform.db.pool import Connection
from truetally_server.platform.outbox import insert_events
from truetally_server.tenants.directory import fetch_teams
from truetally_server.tenants.teams import lock_teams

EVENT_TYPE = "statement.closed"
_EVENT_FIELDS = (
    *("team", "number", "from", "to", "period", "meter", "limit", "used", "overage"),
    *("incomplete", "totals", "adjustments", "lines", "amount_due_usd"),
)
# These are also stored apart from the document, for lists.
_FIGURES = ("terms", "limit", "used", "overage", "totals")
_COPY_BYTES = 2**18

_STATEMENT_COLUMNS = (
    *("team_id", "number", "period", "period_end", "as_of"),
    *("amount_due_cents", "incomplete", "lines", "figures", "document"),
)
_SET_LAST_STATEMENT = """
INSERT INTO last_statements (team_id, number, period_end)
SELECT * FROM unnest($1::int[], $2::int[], $3::date[])
ON CONFLICT (team_id) DO UPDATE SET number = excluded.number, period_end = excluded.period_end
"""
_SET_SETTLEMENTS = """
INSERT INTO settlements (team_id, period, settlement)
SELECT * FROM unnest($1::int[], $2::date[], $3::jsonb[])
ON CONFLICT (team_id, period) DO UPDATE SET settlement = excluded.settlement
"""
_ANNOUNCE = insert_events(f"""
SELECT team_id, 'statement/' || number, '{EVENT_TYPE}', data
FROM unnest($1::int[], $2::int[], $3::jsonb[]) AS e (team_id, number, data)
""")


class Signed(NamedTuple):
    """A draft and the signed statement made from it."""

    draft: Draft
    # Without its members.
    document: Document
    canonical_json: bytearray


async def store_statements(
    connection: Connection, statements: Sequence[Signed], stripe_mode: Mode | None, now: datetime
) -> int:
    """Store statements with their events and charges, and return how many.

    Call it in a transaction. A team is skipped if, since its draft, another replica closed it, it
    was erased, or the period's terms or top-ups changed. In the last case it is drafted again.
    """
    team_ids = [each.draft.team.id for each in statements]
    await lock_teams(connection, team_ids)
    await apply_pending_edits(connection, team_ids, now.timestamp())
    teams = await fetch_teams(connection, team_ids)
    kept = [
        each
        for each in statements
        if (team := teams.get(each.draft.team.id)) and each.draft.is_valid_for(team)
    ]
    if not kept:
        return 0
    ids, numbers, ends = zip(
        *((draft.team.id, draft.number, draft.period.end) for draft, _, _ in kept), strict=True
    )
    # As an argument of an INSERT, a large statement would be copied in memory several times over.
    await connection.copy_to_table(
        "statements", source=_copy_text(kept), columns=_STATEMENT_COLUMNS
    )
    await connection.execute(_SET_LAST_STATEMENT, ids, numbers, ends)
    settlements = [
        (draft.team.id, start, msgspec.to_builtins(settlement))
        for draft, _, _ in kept
        for start, settlement in draft.settlements().items()
    ]
    await connection.execute(_SET_SETTLEMENTS, *zip(*settlements, strict=True))
    await connection.execute(_ANNOUNCE, ids, numbers, [_event(each.document) for each in kept])
    documents = [(teams[each.draft.team.id], each.document) for each in kept]
    await record_charges(connection, documents, stripe_mode, now)
    return len(kept)


async def _copy_text(statements: Sequence[Signed]) -> AsyncIterator[bytes]:
    """Yield the statements in COPY's text format. Compact JSON holds no tab or line break."""
    for draft, document, text in statements:
        plain = (draft.team.id, draft.number, *draft.period, draft.as_of)
        yield "".join(f"{field}\t" for field in (*plain, draft.bill.amount_due_cents)).encode()
        figures = {name: document[name] for name in _FIGURES}
        for value in (document["incomplete"], document["lines"], figures):
            yield _escaped(msgspec.json.encode(value)) + b"\t"
        for first in range(0, len(text), _COPY_BYTES):
            yield _escaped(bytes(text[first : first + _COPY_BYTES]))
            await asyncio.sleep(0)
        yield b"\n"


def _escaped(text: bytes) -> bytes:
    return text.replace(b"\\", b"\\\\")


def _event(document: Document) -> Document:
    return {**{name: document[name] for name in _EVENT_FIELDS}, "plan": document["terms"]["plan"]}

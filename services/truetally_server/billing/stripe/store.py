"""Read and write `stripe_charges`. This is the table's one writer."""

from collections.abc import Sequence
from dataclasses import fields
from datetime import datetime
from typing import Any

from truetally_core.receipts.documents import Document
from truetally_server.billing.stripe.charges import UNSENT_STATES, Charge, Mode, charges_of
from truetally_server.platform.db.pool import Connection, Database
from truetally_server.tenants.team import Team

IS_UNSENT = f"state IN {UNSENT_STATES}"

_COLUMNS = [field.name for field in fields(Charge)]
_CHANGING_COLUMNS = (
    *("customer", "mode", "is_redirected", "is_difference_accepted"),
    *("state", "reason", "detail", "state_since", "item_id"),
    *("next_attempt_at", "key_number", "key_usable_at", "uncertain_at"),
)
# An erased team's charges are deleted later, and must not be sent meanwhile.
_SAVE = f"""
UPDATE stripe_charges
SET {", ".join(f"{name} = ${place}" for place, name in enumerate(_CHANGING_COLUMNS, 5))}
WHERE team_id = $1 AND statement = $2 AND line = $3 AND version = $4
  AND EXISTS (SELECT FROM teams WHERE id = $1)
RETURNING true
"""
_MARK_SENT = """
UPDATE stripe_charges
SET state = 'sent', reason = NULL, detail = $6, state_since = $4, item_id = $5,
    customer = $7, version = version + 1
WHERE team_id = $1 AND statement = $2 AND line = $3 AND state <> 'sent'
"""
_CLAIM_DUE = """
UPDATE stripe_charges SET version = version + 1, next_attempt_at = $3
WHERE team_id = $1 AND state = 'waiting' AND next_attempt_at <= $2 RETURNING *
"""
_CLAIM_STATEMENT = """
UPDATE stripe_charges SET version = version + 1
WHERE team_id = $1 AND statement = $2::bigint AND state = ANY($3) RETURNING *
"""


async def record_charges(
    connection: Connection,
    statements: Sequence[tuple[Team, Document]],
    mode: Mode | None,
    now: datetime,
) -> None:
    """Record the statements' charges, in the transaction that stores the statements.

    Each team must have been read under its lock, so that its customer is the present one.
    """
    records = [
        [getattr(charge, name) for name in _COLUMNS]
        for team, statement in statements
        for charge in charges_of(team, statement, mode, now)
    ]
    if records:
        await connection.copy_records_to_table("stripe_charges", records=records, columns=_COLUMNS)


async def present_customer(source: Connection | Database, team_id: int) -> str | None:
    """Return a team's Stripe customer as it is now, or None if it has none or was erased."""
    query = "SELECT stripe_customer FROM teams WHERE id = $1"
    customer: str | None = await source.fetchval(query, team_id)
    return customer


async def claim_due(
    database: Database, team_id: int, now: datetime, until: datetime
) -> list[Charge]:
    """Take over a team's due charges, and keep other workers off them until the given time."""
    return _in_order(await database.fetch(_CLAIM_DUE, team_id, now, until))


async def claim_statement(
    connection: Connection, team_id: int, statement: int, states: Sequence[str]
) -> list[Charge]:
    """Take over a statement's charges that are in one of these states."""
    return _in_order(await connection.fetch(_CLAIM_STATEMENT, team_id, statement, states))


async def save(source: Connection | Database, charge: Charge) -> bool:
    """Store a claimed charge, unless it has since been taken over. Return whether it was stored."""
    values = [getattr(charge, name) for name in _CHANGING_COLUMNS]
    return bool(await source.fetchval(_SAVE, *_key(charge), charge.version, *values))


async def mark_sent(
    database: Database,
    charge: Charge,
    now: datetime,
    item_id: str,
    customer: str | None,
    detail: str | None,
) -> None:
    """Record a charge's item. That is a fact, so it is stored whoever has the charge by now."""
    await database.fetch(_MARK_SENT, *_key(charge), now, item_id, detail, customer)


async def recorded_cents(database: Database, team_id: int) -> dict[str, int]:
    """Return the amount of each of a team's charges, by its reference."""
    query = "SELECT reference, cents FROM stripe_charges WHERE team_id = $1"
    return {reference: int(cents) for reference, cents in await database.fetch(query, team_id)}


async def has_unsent_charge(connection: Connection, team_id: int) -> bool:
    """Return whether any of a team's charges is neither sent nor skipped."""
    query = f"SELECT true FROM stripe_charges WHERE team_id = $1 AND {IS_UNSENT} LIMIT 1"
    return bool(await connection.fetchval(query, team_id))


def _key(charge: Charge) -> tuple[int, int, int]:
    return charge.team_id, charge.statement, charge.line


def _in_order(records: Sequence[Any]) -> list[Charge]:
    return sorted((Charge(**{**each, "cents": int(each["cents"])}) for each in records), key=_key)

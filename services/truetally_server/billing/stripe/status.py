"""Show what is sent, waiting or failed."""

from datetime import datetime
from typing import Any, NamedTuple

from pydantic import BaseModel, Field

from truetally_core.bills.settlement import usd_of_cents
from truetally_server.billing.stripe.charges import UNSENT_STATES, Mode, State
from truetally_server.billing.stripe.store import IS_UNSENT
from truetally_server.platform.db.pool import Connection, Database
from truetally_server.platform.paging import Page, page_of

CURSOR_PATTERN = r"^([0-9]{1,9}\.[0-9]{1,9}\.[0-9]{1,9})?$"

_CHARGES = "stripe_charges c JOIN teams t ON t.id = c.team_id"
_SELECT = f"SELECT c.*, t.name AS team FROM {_CHARGES}"
_OF_STATEMENT = f"{_SELECT} WHERE c.team_id = $1 AND statement = $2::bigint ORDER BY line"
_PAGE = f"""
{_SELECT} WHERE (c.team_id, statement, line) > ($1, $2, $3)
  AND ($4::int IS NULL OR c.team_id = $4) AND ($5::text[] IS NULL OR state = ANY($5))
ORDER BY c.team_id, statement, line LIMIT $6
"""
_SUMS = f"""
SELECT state, count(*), sum(cents) FROM {_CHARGES}
WHERE $1::int IS NULL OR c.team_id = $1 GROUP BY state ORDER BY state
"""
_UNSENT = f"SELECT state, count(*), min(state_since) FROM {_CHARGES} WHERE {IS_UNSENT} GROUP BY 1"


class StripeCharge(BaseModel):
    team: str = Field(examples=["acme"])
    statement: int
    line: int = Field(description="The line's place on the statement, from 1.")
    description: str = Field(examples=["Seats, 2027-01-01 to 2027-01-31"])
    amount_usd: str = Field(examples=["200.00"])
    customer: str | None
    mode: Mode | None
    state: State
    state_since: datetime
    reason: str | None = Field(description="A stable code for why it is not sent.")
    detail: str | None = Field(description="The reason, for people.")
    next_attempt_at: datetime | None
    reference: str = Field(description="The item's `truetally_charge` in Stripe's metadata.")
    item_id: str | None


class StateSum(BaseModel):
    charges: int
    amount_usd: str = Field(examples=["240.00"])


class StripeStatus(BaseModel):
    mode: Mode | None = Field(description="That of the server's Stripe key. Null with no key.")
    states: dict[State, StateSum]


class Backlog(NamedTuple):
    """For each state of unsent charges: how many there are, and the longest time in it."""

    counts: dict[str, int]
    oldest_seconds: dict[str, float]


async def read_status(database: Database, mode: Mode | None, team_id: int | None) -> StripeStatus:
    """Return the number and sum of the charges in each state. Pass None for all teams."""
    states = {
        state: StateSum(charges=count, amount_usd=usd_of_cents(int(cents)))
        for state, count, cents in await database.fetch(_SUMS, team_id)
    }
    return StripeStatus(mode=mode, states=states)


async def list_charges(
    database: Database, team_id: int | None, states: list[State] | None, cursor: str, limit: int
) -> Page[StripeCharge]:
    """Return a page of charges, by team and then oldest first."""
    after = map(int, (cursor or "0.0.0").split("."))
    records = await database.fetch(_PAGE, *after, team_id, states, limit + 1)
    team_ids = {record["team"]: record["team_id"] for record in records}
    return page_of(
        [_shown(record) for record in records],
        limit,
        lambda charge: f"{team_ids[charge.team]}.{charge.statement}.{charge.line}",
    )


async def statement_charges(
    connection: Connection, team_id: int, statement: int
) -> list[StripeCharge]:
    """Return one statement's charges."""
    return [_shown(record) for record in await connection.fetch(_OF_STATEMENT, team_id, statement)]


async def read_backlog(connection: Connection, now: datetime) -> Backlog:
    """Return what is unsent, over all teams."""
    backlog = Backlog(dict.fromkeys(UNSENT_STATES, 0), dict.fromkeys(UNSENT_STATES, 0))
    for state, count, oldest in await connection.fetch(_UNSENT):
        backlog.counts[state] = count
        backlog.oldest_seconds[state] = max(0, (now - oldest).total_seconds())
    return backlog


def _shown(record: Any) -> StripeCharge:
    next_attempt_at = record["next_attempt_at"] if record["state"] == "waiting" else None
    amount_usd = usd_of_cents(int(record["cents"]))
    return StripeCharge(**{**record, "amount_usd": amount_usd, "next_attempt_at": next_attempt_at})

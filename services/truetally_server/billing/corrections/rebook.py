"""Price stored rows again under the prices in force. Late pricing and repricing both use this."""

import asyncio
from dataclasses import dataclass
from datetime import date
from typing import NamedTuple

import asyncpg

from truetally_core.accounting import Booking, book, book_reduction
from truetally_core.money import usd
from truetally_core.periods import Period
from truetally_core.prices.model_ids import without_date
from truetally_server.billing.corrections.amend import amending
from truetally_server.billing.corrections.unpriced_rows import ROW_COLUMNS, row_of
from truetally_server.platform.db.pool import Database
from truetally_server.platform.slices import in_slices
from truetally_server.tenants.audit import Actor, audit, changed_values
from truetally_server.tenants.team import Team
from truetally_server.usage.rows.pages import PREFER_INDEX_ORDER
from truetally_server.usage.rows.store import set_prices

# How many rows one step looks at, and how many it changes under the team's lock at a time.
PAGE_ROWS = 2000
BATCH_ROWS = 500
# Each batch makes workers reload the team. The pause lets the rows that waited for it commit.
PAUSE_SECONDS = 0.02

_COUNTED = "model IS NOT NULL AND NOT estimated AND voided_commit IS NULL"
# The page is cut before it is filtered, so a step is short however few rows match. Its last row
# is returned in any case, as the place to go on from.
_PAGE = f"""
SELECT * FROM (
    SELECT *, row_number() OVER (ORDER BY day, commit_number, request_id) = {PAGE_ROWS} AS is_last
    FROM (
        SELECT {ROW_COLUMNS},
               {_COUNTED} AND (cost_nanos IS NULL OR NOT $6) AS is_wanted
        FROM usage_rows
        WHERE team_id = $1 AND (day, commit_number) >= ($2, $3) AND day < $5
          AND (day > $2 OR commit_number > $3 OR request_id > $4)
        ORDER BY day, commit_number, request_id LIMIT {PAGE_ROWS}
    ) page
) numbered WHERE is_wanted OR is_last
"""
_READ = f"""
SELECT {ROW_COLUMNS} FROM usage_rows WHERE team_id = $1 AND request_id = ANY($2) AND {_COUNTED}
"""


class Position(NamedTuple):
    """A place in the order of a team's rows. Work goes on with the rows after it."""

    day: date
    commit: int = 0
    request_id: str = ""

    @property
    def text(self) -> str:
        return f"{self.day}:{self.commit}:{self.request_id}"

    @staticmethod
    def from_text(text: str) -> "Position":
        """Return the position that has this `text`, or raise ValueError."""
        day, commit, request_id = text.split(":", 2)
        return Position(date.fromisoformat(day), int(commit), request_id)


@dataclass(frozen=True)
class Scope:
    """Which of a team's rows to price."""

    days: Period
    # In lower case. It covers its dated ids, and None covers every model.
    model: str | None = None
    # Only the rows that have no price.
    only_unpriced: bool = False
    dry_run: bool = False


class Change(NamedTuple):
    stored: asyncpg.Record
    booking: Booking


@dataclass
class Changes:
    """The sums of the rows whose price changed."""

    rows: int = 0
    newly_priced_rows: int = 0
    newly_unpriced_rows: int = 0
    cost_nanos_before: int = 0
    cost_nanos_after: int = 0
    saved_nanos_before: int = 0
    saved_nanos_after: int = 0

    def add(self, changes: list[Change]) -> None:
        """Count these changes in."""
        for stored, booking in changes:
            self.rows += 1
            self.newly_priced_rows += stored["cost_nanos"] is None
            self.newly_unpriced_rows += booking.cost_nanos is None
            self.cost_nanos_before += stored["cost_nanos"] or 0
            self.cost_nanos_after += booking.cost_nanos or 0
            self.saved_nanos_before += stored["saved_nanos"] or 0
            self.saved_nanos_after += booking.saved_nanos or 0


async def price_page(
    database: Database, actor: Actor, team: Team, scope: Scope, after: Position, sums: Changes
) -> Position | None:
    """Price the next page of rows and add to `sums`. Return where to go on, or None at the end."""
    # The search runs outside the team's lock, so ingest waits only for the changes themselves.
    async with database.transaction() as connection:
        await connection.execute(PREFER_INDEX_ORDER)
        page = await connection.fetch(_PAGE, team.id, *after, scope.days.end, scope.only_unpriced)
    changes = await _changes(team, scope, [record for record in page if record["is_wanted"]])
    for first in range(0, len(changes), BATCH_ROWS):
        batch = changes[first : first + BATCH_ROWS]
        sums.add(batch if scope.dry_run else await _commit(database, actor, team, scope, batch))
    for record in page:
        if record["is_last"]:
            return Position(record["day"], record["commit_number"], record["request_id"])
    return None


async def _commit(
    database: Database, actor: Actor, team: Team, scope: Scope, planned: list[Change]
) -> list[Change]:
    """Change the rows in one commit. They are read again, as anything may have changed."""
    request_ids = [change.stored["request_id"] for change in planned]
    async with amending(database, actor.clock, team) as amendment:
        connection, team = amendment.connection, amendment.team
        records = await connection.fetch(_READ, team.id, request_ids)
        records = [record for record in records if _may_change(team, scope, record)]
        if changes := await _changes(team, scope, records):
            bookings = {stored["request_id"]: booking for stored, booking in changes}
            async with amendment.rebooking(list(bookings)):
                await set_prices(connection, team.id, bookings, amendment.commit_number)
            action = "rows.priced" if scope.only_unpriced else "rows.repriced"
            await audit(
                connection, actor, action, team.id, _audit_details(changes), _audit_changes(changes)
            )
    await asyncio.sleep(PAUSE_SECONDS)
    return changes


def _may_change(team: Team, scope: Scope, record: asyncpg.Record) -> bool:
    if record["day"] < (team.purged_before or date.min):
        return False  # It is being purged.
    return record["cost_nanos"] is None or not scope.only_unpriced


async def _changes(team: Team, scope: Scope, records: list[asyncpg.Record]) -> list[Change]:
    changes = []
    async for some in in_slices(records):
        for record in some:
            model = record["model"].lower()
            if scope.model is None or scope.model in (model, without_date(model)):
                new = _book(team, record)
                old = (record["rates"], record["cost_nanos"], record["saved_nanos"])
                if (new.rates, new.cost_nanos, new.saved_nanos) != old:
                    changes.append(Change(record, new))
    return changes


def _book(team: Team, record: asyncpg.Record) -> Booking:
    row = row_of(record)
    price = team.prices.for_row(row, record["ts"].timestamp())
    if row.billed_input_tokens is None:
        # The stored saving came from the cap of its day, which a later release may have changed.
        return book_reduction(row, price, record["cap"])
    return book(row, price)


def _audit_details(changes: list[Change]) -> dict[str, object]:
    models = {stored["model"] for stored, _ in changes}
    return {
        "model": models.pop() if len(models) == 1 else "*",
        "day": str(min(stored["day"] for stored, _ in changes)),
        "rows": len(changes),
    }


def _audit_changes(changes: list[Change]) -> dict[str, object]:
    old = _amounts([(stored["cost_nanos"], stored["saved_nanos"]) for stored, _ in changes])
    new = _amounts([(booking.cost_nanos, booking.saved_nanos) for _, booking in changes])
    return changed_values(old, new)


def _amounts(costs_and_savings: list[tuple[int | None, int | None]]) -> dict[str, object]:
    """Return the sums of some rows' amounts. A sum is None if no row has that amount."""
    costs = [cost for cost, _ in costs_and_savings if cost is not None]
    savings = [saved for _, saved in costs_and_savings if saved is not None]
    return {
        "priced_rows": len(costs),
        "cost_usd": usd(sum(costs)) if costs else None,
        "saved_usd": usd(sum(savings)) if savings else None,
    }

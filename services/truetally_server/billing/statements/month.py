"""A month's statements over all teams, each with how far its charges got towards Stripe.

A statement belongs to the calendar month of its period's last day.
"""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date
from typing import Literal, get_args

from truetally_core.bills.settlement import usd_of_cents
from truetally_core.periods import ONE_DAY, Calendar, Period
from truetally_server.billing.stripe.charges import State
from truetally_server.billing.stripe.store import IS_UNSENT
from truetally_server.platform.db.pool import Database
from truetally_server.platform.paging import Page, page_of
from truetally_server.usage.reports.figures import sql_order

Column = Literal["name", "period_end", "amount_due_cents"]
UnsentState = Literal["failed", "in_review", "waiting"]

# A statement takes the first of these that any of its charges is in.
_WORST_FIRST: tuple[State, ...] = (*get_args(UnsentState), "skipped", "sent")
_IN_MONTH = """
statements s JOIN teams t ON t.id = s.team_id
WHERE NOT t.internal AND period_end > $1 AND period_end <= $2
"""
_SUMS = f"""
SELECT count(*), coalesce(sum(amount_due_cents), 0), count(*) FILTER (WHERE incomplete)
FROM {_IN_MONTH}
"""
_UNSENT = f"""
SELECT state, count(*), sum(cents) FROM (
    SELECT state, sum(cents) AS cents
    FROM stripe_charges c JOIN statements s ON s.team_id = c.team_id AND s.number = c.statement
    WHERE {IS_UNSENT} AND period_end > $1 AND period_end <= $2 GROUP BY c.team_id, statement, state
) by_statement GROUP BY state
"""
_HAS_STATE = f"""
(s.team_id, s.number) IN (
    SELECT team_id, statement FROM stripe_charges WHERE {IS_UNSENT} AND state = $6)
"""
_CHARGES = """
SELECT c.team_id, c.statement, state, detail
FROM (SELECT unnest($1::int[]), unnest($2::int[])) AS wanted (team_id, statement)
JOIN stripe_charges c ON c.team_id = wanted.team_id AND c.statement = wanted.statement
WHERE c.team_id = ANY($1)
"""
_STARTS = """
SELECT s.team_id, s.number, period
FROM (SELECT unnest($1::int[]), unnest($2::int[])) AS wanted (team_id, number)
JOIN statements s ON s.team_id = wanted.team_id AND s.number = wanted.number
WHERE s.team_id = ANY($1)
"""


@dataclass(frozen=True, slots=True)
class StripeState:
    state: State
    # Why it is not sent.
    detail: str | None


@dataclass(frozen=True, slots=True)
class MonthEntry:
    team: str
    number: int
    period: Period
    amount_due_usd: str
    incomplete: bool
    # None for a statement with nothing to charge.
    stripe: StripeState | None


@dataclass(frozen=True, slots=True)
class MonthSums:
    statements: int
    amount_due_usd: str
    incomplete: int
    # For each state, the statements that have a charge in it, and those charges' dollars.
    unsent: dict[UnsentState, tuple[int, str]]


async def month_of(database: Database, day: date | None, today: date) -> Period:
    """Return the calendar month of a day, by default that of the latest statement."""
    if day is None:
        latest_end = await database.fetchval("SELECT max(period_end) FROM statements")
        day = latest_end - ONE_DAY if latest_end else today
    return Calendar().period_of(day)


async def sum_month(database: Database, month: Period) -> MonthSums:
    """Return what a month's statements come to, and how much of it is not yet sent."""
    ((count, cents, incomplete),) = await database.fetch(_SUMS, *month)
    unsent = dict.fromkeys(get_args(UnsentState), (0, usd_of_cents(0)))
    for state, statements, state_cents in await database.fetch(_UNSENT, *month):
        unsent[state] = statements, usd_of_cents(int(state_cents))
    return MonthSums(count, usd_of_cents(int(cents)), incomplete, unsent)


async def list_month(
    database: Database,
    month: Period,
    *,
    search: str,
    state: UnsentState | None,
    column: Column,
    is_ascending: bool,
    cursor: int,
    limit: int,
) -> Page[MonthEntry]:
    """Return a page of a month's statements. With `state`, only those with a charge in it."""
    query = f"""
        SELECT s.team_id, number, name, period_end, amount_due_cents, incomplete FROM {_IN_MONTH}
          AND ($3 = '' OR strpos(lower(name), lower($3)) > 0) AND {_HAS_STATE if state else "true"}
        ORDER BY {sql_order(column, is_ascending)}, name, number OFFSET $4 LIMIT $5
    """
    arguments = [*month, search, cursor, limit + 1, *([state] if state else [])]
    if not (records := await database.fetch(query, *arguments)):
        return Page(items=[], next=None)
    keys = [record[:2] for record in records]
    starts = {each[:2]: each[2] for each in await database.fetch(_STARTS, *zip(*keys, strict=True))}
    states = await stripe_states(database, keys)
    entries = [
        MonthEntry(
            team,
            number,
            Period(starts[team_id, number], end),
            usd_of_cents(int(cents)),
            incomplete,
            states.get((team_id, number)),
        )
        for team_id, number, team, end, cents, incomplete in records
        if (team_id, number) in starts
    ]
    return page_of(entries, limit, lambda _: cursor + limit)


async def stripe_states(
    database: Database, statements: Sequence[tuple[int, int]]
) -> dict[tuple[int, int], StripeState]:
    """Return the state of each statement that has charges, by its team's id and its number."""
    charges = defaultdict(list)
    if statements:
        for record in await database.fetch(_CHARGES, *zip(*statements, strict=True)):
            charges[record[:2]].append(StripeState(*record[2:]))
    return {
        key: min(states, key=lambda each: _WORST_FIRST.index(each.state))
        for key, states in charges.items()
    }

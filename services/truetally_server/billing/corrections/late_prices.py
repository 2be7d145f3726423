"""Price stored rows that had no price when they came, once their team's prices have changed."""

import time
from datetime import date, timedelta
from itertools import groupby
from uuid import UUID

from pydantic import BaseModel, Field

from truetally_core.money import Price
from truetally_core.periods import ONE_DAY, Period
from truetally_core.prices import SLOT_SECONDS
from truetally_server.billing.corrections.rebook import Changes, Position, Scope, price_page
from truetally_server.billing.corrections.repricings import CALL_SECONDS
from truetally_server.billing.corrections.unpriced_rows import (
    UNPRICED,
    unpriced_days,
)
from truetally_server.platform.clocks import Clock, utc_now
from truetally_server.platform.db.pool import LONG_TIMEOUT_SECONDS, Database
from truetally_server.platform.slices import SLICE_ITEMS
from truetally_server.platform.turns import TURN_SECONDS, take_turns
from truetally_server.tenants.audit import SERVICE, Actor
from truetally_server.tenants.directory import Directory
from truetally_server.tenants.team import Team
from truetally_server.usage.prices.changes import note_change, save_progress
from truetally_server.usage.prices.price_list import adopt_bundled_list

# The job waits this long after a change, so that a series of overrides is applied as a whole.
SETTLE = timedelta(seconds=60)

_CHANGES = """
SELECT team_id, version, id, position FROM price_changes JOIN team_state USING (team_id)
WHERE {} ORDER BY team_id
"""
_OF_TEAM_OR_ALL = _CHANGES.format("$1::int IS NULL OR team_id = $1")
# One that is dated far ahead was made under a wrong clock.
_SETTLED = _CHANGES.format("changed_at NOT BETWEEN $1 AND $2")
_KINDS = f"""
SELECT model, provider, tier, max(ts) FROM usage_rows
WHERE team_id = $1 AND day = $2 AND model IS NOT NULL AND {UNPRICED}
GROUP BY model, provider, tier LIMIT {SLICE_ITEMS}
"""
# With the rows that have a price, since a repricing can take it away.
_KINDS_OF_MONTH = f"""
SELECT DISTINCT model, provider, tier FROM label_sets
WHERE team_id = $1 AND month = $2 AND grouped_model = ANY($3) LIMIT {SLICE_ITEMS}
"""


class LatePricing(BaseModel):
    priced_rows: int = Field(examples=[1200])
    more: bool = Field(description="The call ran out of time. Repeat it for the rest.")


async def price_late_rows(database: Database, teams: Directory, clock: Clock) -> None:
    """Price the unpriced rows of every team whose prices have changed."""
    await adopt_bundled_list(database, clock)
    pricer = _LatePricer(database, teams, Actor(SERVICE, clock))

    async def turn(team_id: int, version: int, change_id: UUID, position: str | None) -> bool:
        ends_at = time.monotonic() + TURN_SECONDS
        return await pricer.work_until(ends_at, team_id, version, change_id, position)

    now = utc_now(clock)
    await take_turns(database, turn, _SETTLED, now - SETTLE, now + timedelta(hours=1))


async def price_unpriced_rows(
    database: Database,
    teams: Directory,
    actor: Actor,
    only: Team | None,
    seconds: float | None = None,
) -> LatePricing:
    """Do the job's work now, for one team or for all, for about `seconds` or `CALL_SECONDS`."""
    ends_at = time.monotonic() + (seconds or CALL_SECONDS)
    team_id = only.id if only else None
    if not (changes := await database.fetch(_OF_TEAM_OR_ALL, team_id)):
        async with database.connection() as connection:
            await note_change(connection, [only.id] if only else None, actor.now())
        changes = await database.fetch(_OF_TEAM_OR_ALL, team_id)
    pricer = _LatePricer(database, teams, actor)
    for change in changes:
        has_more = await pricer.work_until(ends_at, *change)
        if has_more or (time.monotonic() > ends_at and change is not changes[-1]):
            return LatePricing(priced_rows=pricer.sums.rows, more=True)
    return LatePricing(priced_rows=pricer.sums.rows, more=False)


class _LatePricer:
    """Passes over teams' unpriced rows. It stores its place, so it gets past those that stay so."""

    def __init__(self, database: Database, teams: Directory, actor: Actor) -> None:
        self._database = database
        self._teams = teams
        self._actor = actor
        self.sums = Changes()

    async def work_until(
        self, ends_at: float, team_id: int, version: int, change_id: UUID, position: str | None
    ) -> bool:
        """Go on with a team's pass until a monotonic time, and return whether more is left."""
        after = Position.from_text(position) if position else Position(date.min)
        stopped = None
        for team in await self._teams.at_least([(team_id, version)]):
            stopped = await self._price_months(team, after, ends_at)
        await save_progress(self._database, team_id, change_id, stopped.text if stopped else None)
        return stopped is not None

    async def _price_months(self, team: Team, after: Position, ends_at: float) -> Position | None:
        async with self._database.connection() as connection:
            models_by_day = await unpriced_days(connection, team.id, after.day)
        for month, of_month in groupby(models_by_day, lambda day: day.replace(day=1)):
            days = list(of_month)
            models = {model for day in days for model in models_by_day[day]}
            if await self._month_may_have_a_price(team, month, models) and (
                place := await self._price_days(team, days, after, ends_at)
            ):
                return place
            if time.monotonic() > ends_at and days[-1] < max(models_by_day):
                return Position(days[-1] + ONE_DAY)
        return None

    async def _price_days(
        self, team: Team, days: list[date], after: Position, ends_at: float
    ) -> Position | None:
        for day in days:
            scope = Scope(Period(day, day + ONE_DAY), only_unpriced=True)
            place: Position | None = max(after, Position(day))
            is_resumed = day == after.day and after.request_id
            if not is_resumed and not await self._may_have_a_price(team, day):
                place = None
            while place:
                place = await price_page(self._database, self._actor, team, scope, place, self.sums)
                if place and time.monotonic() > ends_at:
                    return place
            if time.monotonic() > ends_at and day < days[-1]:
                return Position(day + ONE_DAY)
        return None

    async def _month_may_have_a_price(self, team: Team, month: date, models: set[str]) -> bool:
        """Return False where the labels alone show that a month's rows stay unpriced."""
        async with self._database.connection(LONG_TIMEOUT_SECONDS) as connection:
            kinds = await connection.fetch(_KINDS_OF_MONTH, team.id, month, models)
        # A price may start or end within the month.
        edges = (month, (month + timedelta(days=31)).replace(day=1))
        slots = [team.calendar.midnight(day).timestamp() // SLOT_SECONDS for day in edges]
        return len(kinds) == SLICE_ITEMS or any(
            isinstance(team.prices.find(model, slot, provider, tier), Price)
            for model, provider, tier in kinds
            for slot in slots
        )

    async def _may_have_a_price(self, team: Team, day: date) -> bool:
        """Return False where one pass in Postgres shows that a day's rows stay unpriced."""
        async with self._database.connection(LONG_TIMEOUT_SECONDS) as connection:
            kinds = await connection.fetch(_KINDS, team.id, day)
        find = team.prices.find
        return len(kinds) == SLICE_ITEMS or any(
            isinstance(find(model, latest.timestamp() // SLOT_SECONDS, provider, tier), Price)
            for model, provider, tier, latest in kinds
        )

"""The bill of a team's open period, as it stands."""

from typing import Any

from pydantic import BaseModel, ConfigDict, Field

from truetally_core.meters import Meter
from truetally_core.totals import Totals
from truetally_server.billing.bills.fields import BillLine, bill_fields
from truetally_server.billing.bills.usage import read_usage
from truetally_server.billing.receipts.issuing import snapshot
from truetally_server.limits.quota import PeriodTimes
from truetally_server.platform.db.pool import Database
from truetally_server.platform.errors import not_found
from truetally_server.platform.fields import ShownAmount
from truetally_server.platform.paging import Page, page_of
from truetally_server.platform.slices import wait_for_turn
from truetally_server.tenants.directory import fetch_teams
from truetally_server.tenants.team import Team

_Entries = list[dict[str, Any]]
_TEAMS = """
SELECT id FROM teams WHERE NOT internal AND strpos(lower(name), lower($1)) > 0
ORDER BY name OFFSET $2 LIMIT $3
"""


class OpenBill(BaseModel):
    """What the open period's statement would say if no more rows or changes came."""

    model_config = ConfigDict(serialize_by_alias=True)

    team: str = Field(examples=["starter"])
    timezone: str = Field(examples=["Europe/Paris"])
    start: str = Field(alias="from", examples=["2027-01-01"])
    end: str = Field(alias="to", examples=["2027-02-01"])
    period: PeriodTimes
    lines: list[BillLine] = Field(description="Fees are for all the period's days.")
    amount_due_usd: str = Field(description="The sum of the lines.", examples=["240.00"])
    incomplete: bool = Field(description="A row with no price could have moved a line or `used`.")
    meter: Meter
    allowance: ShownAmount | None = Field(examples=[20_000_000])
    limit: ShownAmount | None = Field(description="With the top-ups.", examples=[20_000_000])
    used: ShownAmount = Field(examples=[25_000_000])
    overage: ShownAmount = Field(examples=[5_000_000])
    totals: Totals
    terms_by_days: _Entries = Field(description="Each run of days with its plan, seats and status.")
    changes: _Entries = Field(description="Every change of terms in the period.")
    opening_balances: _Entries = Field(description="The top-ups, in the order of drawing.")
    draws: _Entries = Field(description="What the period takes from each top-up.")
    adjustments: _Entries = Field(description="Closed periods that now come to something else.")


async def read_open_bill(database: Database, team_id: int, now: float) -> OpenBill:
    """Return the bill of today's period. It includes every row acknowledged so far."""
    for _, bill in await _read_open_bills(database, [team_id], now):
        return bill
    raise not_found("team")


async def list_open_bills(
    database: Database, now: float, search: str, cursor: int, limit: int
) -> Page[tuple[OpenBill, str | None]]:
    """Return each open bill with its Stripe customer, for teams whose names hold `search`."""
    team_ids = [team_id for (team_id,) in await database.fetch(_TEAMS, search, cursor, limit + 1)]
    bills = await _read_open_bills(database, team_ids, now)
    listed = [(bill, team.stripe_customer) for team, bill in bills]
    return page_of(sorted(listed, key=lambda each: each[0].team), limit, lambda _: cursor + limit)


async def _read_open_bills(
    database: Database, team_ids: list[int], now: float
) -> list[tuple[Team, OpenBill]]:
    async with snapshot(database) as connection:
        days = {
            team: max(team.first_open_day(team.calendar.day_at(now)), team.first_period)
            for team in (await fetch_teams(connection, team_ids)).values()
        }
        periods = {team: team.calendar.period_of(day) for team, day in days.items()}
        usage = await read_usage(connection, periods)
    bills = []
    for team, day in days.items():
        await wait_for_turn()
        fields = bill_fields(team, team.account.open_bill(day, usage[team].by_day), usage[team])
        bills.append((team, OpenBill(team=team.name, timezone=team.calendar.timezone, **fields)))
    return bills

"""A team's limits and bill as they stand. Read before and after a change, they give its effect."""

from collections.abc import Mapping
from dataclasses import dataclass
from datetime import date
from functools import cached_property

from truetally_core.bills.bill import Bill
from truetally_core.bills.settlement import fee_cents
from truetally_core.meters import Meter
from truetally_core.periods import Period
from truetally_core.plans.plan import shown_amount
from truetally_core.totals import Tally
from truetally_server.billing.bills.usage import read_usage
from truetally_server.limits.quota import Quota, read_quota
from truetally_server.limits.team_settings import TeamSettings, settings_of
from truetally_server.platform.db.pool import Database
from truetally_server.platform.fields import ShownAmount
from truetally_server.tenants.credentials import Credential
from truetally_server.tenants.directory import Directory
from truetally_server.tenants.team import Team


@dataclass(frozen=True, slots=True)
class LaterPeriod:
    """What is known of a period before it has any usage."""

    meter: Meter
    allowance: ShownAmount | None
    fee_cents: int


@dataclass(frozen=True)
class Outlook:
    team: Team
    settings: TeamSettings
    quota: Quota
    # A day of the open period, and the sums that the bills up to it are worked out from.
    day: date
    usage: Mapping[date, Tally]

    @cached_property
    def bill(self) -> Bill:
        """The open period's bill."""
        return self.bill_with({})

    def bill_with(self, added: Mapping[date, Tally]) -> Bill:
        """Return what the open period's bill would be with further usage on these days."""
        usage = {**self.usage, **{d: self.usage.get(d, Tally()) + t for d, t in added.items()}}
        return self.team.account.open_bill(self.day, usage)

    def later_periods(self) -> set[Period]:
        """Return the next period, and those up to each scheduled change's first whole one."""
        period_of, current = self.team.calendar.period_of, self.bill.schedule.period
        periods = {period_of(current.end)}
        for change in self.settings.scheduled:
            day = date.fromisoformat(str(change["effective"]))
            period = period_of(day)
            periods |= {period} if day == period.start else {period, period_of(period.end)}
        return periods - {current}

    def in_period(self, period: Period) -> LaterPeriod:
        """Return a later period's allowance and fees."""
        schedule = self.team.timeline.schedule(period.start)
        scope, units = schedule.allowance()
        return LaterPeriod(scope.meter, shown_amount(scope.meter, units), sum(fee_cents(schedule)))


async def read_outlook(
    database: Database,
    teams: Directory,
    key: Credential,
    name: str,
    now: float,
    member: str | None = None,
) -> Outlook:
    """Return a team's outlook, with the quota of `member` if one is given."""
    team = await teams.named(name)
    quota = await read_quota(database, teams, key, name, now, member=member)
    day = max(team.first_open_day(team.calendar.day_at(now)), team.first_period)
    async with database.connection() as connection:
        usage = (await read_usage(connection, {team: team.calendar.period_of(day)}))[team]
    return Outlook(team, settings_of(team, now), quota, day, usage.by_day)

"""The periods that a page offers."""

from dataclasses import dataclass
from datetime import date

from truetally_core.periods import ONE_DAY, Period
from truetally_server.api.permissions import TeamCaller

MAX_LISTED = 24


@dataclass(frozen=True, slots=True)
class Picker:
    chosen: Period
    # Newest first, from the current period back to the team's first.
    listed: list[Period]
    # Imports can lie before the first period, so there is always an earlier one.
    earlier: Period
    timezone: str
    today: date

    @property
    def last_day(self) -> date:
        return self.chosen.end - ONE_DAY

    @property
    def is_current(self) -> bool:
        return self.chosen.start <= self.today < self.chosen.end


def pick_period(caller: TeamCaller, at: date | None) -> Picker:
    """Return the periods to offer, with the one that contains `at` (default: today) chosen."""
    calendar = caller.target.calendar
    today = calendar.day_at(caller.service.clock())
    listed = [calendar.period_of(today)]
    while listed[-1].start > caller.target.first_period and len(listed) < MAX_LISTED:
        listed.append(calendar.period_of(listed[-1].start - ONE_DAY))
    chosen = calendar.period_of(at or today)
    earlier = calendar.period_of(chosen.start - ONE_DAY)
    return Picker(chosen, listed, earlier, calendar.timezone, today)

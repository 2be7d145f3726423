"""A team's days and billing periods."""

from calendar import monthrange
from dataclasses import dataclass
from datetime import date, datetime, timedelta
from typing import NamedTuple
from zoneinfo import ZoneInfo

ONE_DAY = timedelta(days=1)


class Period(NamedTuple):
    """Local dates; `end` is excluded."""

    start: date
    end: date


@dataclass(frozen=True, slots=True)
class Calendar:
    timezone: str = "UTC"
    anchor_day: int = 1

    def midnight(self, day: date) -> datetime:
        """The first instant of a day, also where a clock change skips or repeats midnight."""
        zone = ZoneInfo(self.timezone)
        seconds = datetime(day.year, day.month, day.day, tzinfo=zone).timestamp()
        return datetime.fromtimestamp(seconds, zone)

    def day_at(self, seconds: float) -> date:
        day = datetime.fromtimestamp(seconds, ZoneInfo(self.timezone)).date()
        # A clock set back across midnight shows yesterday again; a day that began stays begun.
        return day + ONE_DAY if seconds >= self.midnight(day + ONE_DAY).timestamp() else day

    def period_of(self, day: date) -> Period:
        month = day.year * 12 + day.month - 1
        if day < self.anchor_in(month):
            month -= 1
        return Period(self.anchor_in(month), self.anchor_in(month + 1))

    def period_at(self, seconds: float) -> Period:
        return self.period_of(self.day_at(seconds))

    def anchor_in(self, months_since_year_0: int) -> date:
        year, month = divmod(months_since_year_0, 12)
        return date(year, month + 1, min(self.anchor_day, monthrange(year, month + 1)[1]))

"""Sum a period by day, and compare it with the same days of the period before."""

from dataclasses import dataclass
from datetime import date

from truetally_core.bills.settlement import tally_of_days
from truetally_core.periods import ONE_DAY, Period
from truetally_server.platform.db.pool import Database
from truetally_server.usage.reports.figures import (
    FIGURE_NAMES,
    FigureName,
    Figures,
    change_in,
    figures_of,
)
from truetally_server.usage.reports.filtered import FilteredRows
from truetally_server.usage.reports.sums import sum_question


@dataclass(frozen=True, slots=True)
class PeriodSummary:
    period: Period
    totals: Figures
    # Only the days that have rows, in order.
    by_day: dict[date, Figures]
    # The first days of this period and of the one before. None if there is nothing to compare.
    compared: tuple[Period, Period] | None
    changes: dict[FigureName, float | None]
    # Whether the changes in dollars leave out rows of either period.
    compares_unpriced: bool


async def summarize_period(
    database: Database, rows: FilteredRows, period: Period, today: date
) -> PeriodSummary:
    """Return a period's figures and their changes.

    Only whole days are compared, since a day that has just begun would read as a fall.
    """
    earlier = rows.team.calendar.period_of(period.start - ONE_DAY)
    async with database.connection() as connection:
        question = rows.question(Period(earlier.start, period.end), "day")
        by_day = {day: tally for (day,), tally in await sum_question(connection, question)}
    length = min(min(today, period.end) - period.start, earlier.end - earlier.start)
    compared = tuple(Period(each.start, each.start + length) for each in (period, earlier))
    after, before = (figures_of(tally_of_days(by_day, [days])) for days in compared)
    return PeriodSummary(
        period,
        figures_of(tally_of_days(by_day, [period])),
        {day: figures_of(tally) for day, tally in by_day.items() if day >= period.start},
        (compared[0], compared[1]) if before.rows else None,
        {name: change_in(name, before, after) if before.rows else None for name in FIGURE_NAMES},
        bool(before.unpriced_rows or after.unpriced_rows),
    )

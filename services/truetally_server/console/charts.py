"""Lay out charts. Widths are in percent and heights in pixels, so text never stretches."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from datetime import date
from decimal import Decimal
from fractions import Fraction
from itertools import count

from truetally_core.limits.standing import Standing
from truetally_core.meters import DOLLAR_METERS, SAVING_METERS, Meter, units_of
from truetally_core.money import NANOS_PER_USD
from truetally_core.periods import ONE_DAY
from truetally_server.console.columns import Columns
from truetally_server.console.wording import MINUS, short
from truetally_server.limits.fullest_members import MemberStanding
from truetally_server.limits.quota import LimitQuota, Quota
from truetally_server.usage.reports.figures import FigureName, Figures
from truetally_server.usage.reports.period_summary import PeriodSummary

BARS_HEIGHT = 176
RATE_HEIGHT = 44
# An amount of zero must still show, or it would look like a gap.
MIN_BAR_HEIGHT = 1.5
_MAX_STEPS = 4
_FAIL_OPEN_CEILINGS = (0.05, 0.1, 0.2, 0.5, 1)
_NANOS_PER_CENT = NANOS_PER_USD // 100


@dataclass(frozen=True, slots=True)
class Axis:
    low: float
    high: float
    height: int
    ticks: Sequence[tuple[float, str]]

    def y(self, value: float) -> float:
        """Return a value's distance from the top, in pixels."""
        return round(self.height * (self.high - value) / (self.high - self.low), 1)

    def bar(self, value: float) -> tuple[float, float]:
        """Return the top and the height of a value's bar."""
        height = round(max(abs(self.y(value) - self.y(0)), MIN_BAR_HEIGHT), 1)
        return (self.y(0) if value < 0 else round(self.y(0) - height, 1)), height


@dataclass(frozen=True, slots=True)
class Column:
    day: date
    left: float
    # None on a day with no rows.
    totals: Figures | None = None
    # The lead figure in its meter's units, and the estimate that stands beside a saving.
    value: int | None = None
    estimate: int | None = None
    # The day had rows, and none of them was measured, or none priced.
    is_gap: bool = False


@dataclass(frozen=True, slots=True)
class DailyChart:
    columns: list[Column]
    column_width: float
    bars: Axis
    rates: dict[FigureName, Axis]


@dataclass(frozen=True, slots=True)
class QuotaBar:
    """Percentages of the bar's length, and `used / limit` for its label."""

    used: float
    projected: float
    limit: float
    fullness: float | None


def daily_chart(summary: PeriodSummary, figures: Columns) -> DailyChart:
    """Return the chart of a period's lead figure, over its rates."""
    start, end = summary.period
    days = [start + n * ONE_DAY for n in range((end - start).days)]
    width = 100 / len(days)
    columns = [
        _column(day, n * width, summary.by_day.get(day), figures.lead) for n, day in enumerate(days)
    ]
    values = [value for each in columns for value in (each.value, each.estimate) if value]
    worst = max((totals.fail_open_rate or 0 for totals in summary.by_day.values()), default=0)
    ceiling = next(ceiling for ceiling in _FAIL_OPEN_CEILINGS if ceiling >= worst)
    return DailyChart(
        columns,
        width,
        dollar_axis(values) if figures.lead in DOLLAR_METERS else token_axis(values),
        {name: _rate_axis(ceiling if name == "fail_open_rate" else 1) for name in figures.rates},
    )


def token_axis(values: Sequence[int]) -> Axis:
    """Return an axis for counts."""
    return _round_axis(values, 1, short)


def dollar_axis(nanos: Sequence[int]) -> Axis:
    """Return an axis for money, whose steps are a cent or more."""

    def label(at: int) -> str:
        dollars, sign = Decimal(abs(at)) / NANOS_PER_USD, MINUS if at < 0 else ""
        return f"{sign}${dollars:.2f}" if dollars % 1 else f"{sign}${short(int(dollars))}"

    return _round_axis(nanos, _NANOS_PER_CENT, label)


def quota_bar(
    quota: Quota | LimitQuota | MemberStanding, projected: int | str | None = None
) -> QuotaBar:
    """Return the lengths of a limit's bar's parts."""
    used, limit, ahead = (Fraction(each or 0) for each in (quota.used, quota.limit, projected))
    # Past twice the limit, a projection would squeeze what has happened out of sight.
    length = max(used, limit, min(ahead, 2 * limit)) or 1
    used_part, projected_part, limit_part = (
        round(min(100, float(100 * value / length)), 2) for value in (used, ahead, limit)
    )
    # Cut and not rounded, as on the command line, so that 80% and 100% are only read once reached.
    fullness = (1000 * used // limit / 1000 or float(used / limit)) if limit else None
    return QuotaBar(used_part, projected_part, limit_part, fullness)


def runs_over(quota: Quota) -> bool:
    """Return whether usage is projected to pass the limit."""
    if quota.limit is None or quota.projected is None:
        return False
    limit, projected = (units_of(quota.meter, Decimal(x)) for x in (quota.limit, quota.projected))
    return Standing(limit, projected).overage > 0


def _column(day: date, left: float, totals: Figures | None, lead: Meter) -> Column:
    if totals is None:
        return Column(day, left)
    amount = getattr(totals, lead) if totals.rows else None
    value = None if amount is None else units_of(lead, Decimal(amount))
    estimate = totals.estimated_tokens if lead == "saved_tokens" else None
    is_unmeasured = lead in SAVING_METERS and totals.coverage == 0
    is_unpriced = lead in DOLLAR_METERS and value is None and totals.unpriced_rows > 0
    return Column(day, left, totals, value, estimate, is_unmeasured or is_unpriced)


def _round_axis(values: Sequence[int], least_step: int, label: Callable[[int], str]) -> Axis:
    """Return an axis that spans zero and every value, with a round number at the top."""
    low, high = min([0, *values]), max([0, *values])
    steps = (least_step * digit * 10**power for power in count() for digit in (1, 2, 5))
    step = next(step for step in steps if step * _MAX_STEPS >= high - low)
    top = -(-high // step) * step if low or high else step
    return Axis(low, top, BARS_HEIGHT, [(at, label(at)) for at in range(top, low - 1, -step)])


def _rate_axis(ceiling: float) -> Axis:
    return Axis(0, ceiling, RATE_HEIGHT, [(0, "0%"), (ceiling, f"{ceiling:.0%}")])

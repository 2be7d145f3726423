"""Which figures a page shows, and in what order. That follows the plan and the kind of rows."""

from dataclasses import dataclass

from truetally_core.meters import SAVING_METERS, Meter
from truetally_server.limits.quota import LimitQuota, Quota
from truetally_server.usage.reports.figures import FigureName

# Each figure's title, and its heading in a table.
FIGURE_TITLES: dict[FigureName, tuple[str, str]] = {
    "saved_tokens": ("Saved tokens", "Saved"),
    "billed_tokens": ("Billed tokens", "Billed"),
    "requests": ("Requests", "Requests"),
    "cost_usd": ("Cost", "Cost"),
    "saved_usd": ("Money saved", "Saved $"),
    "coverage": ("Coverage", "Coverage"),
    "fail_open_rate": ("Fail-open rate", "Fail-open"),
    "cache_read_share": ("Cache reads", "Cache reads"),
    "estimated_tokens": ("Estimated tokens", "Estimated"),
    "rows": ("Rows", "Rows"),
    "fail_open_rows": ("Fail-open rows", "Fail-opens"),
    "unpriced_rows": ("Unpriced rows", "Unpriced"),
}
_SAVINGS: tuple[FigureName, ...] = (
    *("saved_tokens", "coverage", "fail_open_rate", "saved_usd", "estimated_tokens"),
)
_SPEND: tuple[FigureName, ...] = ("cache_read_share", "billed_tokens", "requests")


@dataclass(frozen=True, slots=True)
class Columns:
    lead: Meter
    # The lead, then cost, then the rest.
    main: list[FigureName]
    # Drawn as lines under the chart.
    rates: tuple[FigureName, ...]


def columns_of(quota: Quota) -> Columns:
    """Return the figures for a team's or a member's period. Savings need rows that tried some."""
    lead, rest = quota.meter, _SAVINGS
    rates: tuple[FigureName, ...] = ("coverage", "fail_open_rate")
    if quota.totals.is_spend_only:
        lead = "cost_usd" if lead in SAVING_METERS else lead
        rest, rates = _SPEND, ("cache_read_share",)
    return Columns(lead, list(dict.fromkeys((lead, "cost_usd", *rest))), rates)


def own_limits(quota: Quota) -> list[LimitQuota]:
    """Return the further limits on the quota's member or, if it has none, on the whole team."""
    return [each for each in quota.limits if (each.per == "member") == bool(quota.member)]

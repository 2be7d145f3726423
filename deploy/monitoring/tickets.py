"""Alerts that can wait for working hours. docs/alerts.md has the runbook."""

from deploy.monitoring.alert import Alert
from deploy.monitoring.promql import (
    ATTEMPTED_STATES,
    UP,
    all_of,
    counted,
    gained,
    share_above,
    stored,
)
from truetally_core.meters import WARNING_PERCENT
from truetally_core.trouble import FAIL_OPENS, HOLES, STUCK_AFTER_SECONDS, USUAL_ROWS, Level

_UNCHECKED = "truetally_unchecked_calls_total"
_TEAM = "Team {{ $labels.team }}"


def _rows(states: str, window: str, offset: str = "") -> str:
    return gained(f'truetally_rows_total{{arrival="live",{states}}}', window, "team", offset)


def _fail_opens(window: str) -> str:
    return gained('truetally_fail_open_rows_total{arrival="live"}', window, "team")


def _fail_opens_above(level: Level, window: str) -> str:
    rows = _rows(ATTEMPTED_STATES, window)
    return share_above(_fail_opens(window), rows, level.share, at_least=level.at_least)


def _holes_above(level: Level, window: str) -> str:
    probed = _rows('state=~"measured|hole"', window)
    return share_above(_rows('state="hole"', window), probed, level.share, at_least=level.at_least)


def _outcome_share_above(outcome: str, share: float) -> str:
    return share_above(
        counted(f'truetally_ingest_rows_total{{outcome="{outcome}"}}', "30m"),
        counted("truetally_ingest_rows_total", "30m"),
        share,
        at_least=20,
    )


def _of_every_limit(main: str, further: str) -> str:
    return f"({stored(main, 'team, meter')} or {stored(further, 'team, meter, limit')})"


_FAILING_FAST = _fail_opens_above(FAIL_OPENS.high, "30m")
_MANY_HOLES = _holes_above(HOLES.high, "1h")
_MEASURED = _rows('state="measured"', "1h")
# The same hours a week ago know of nights and weekends. Until there are any, yesterday's serve.
_USUAL_ROWS = " or ".join(_rows('state!=""', "2h", offset) for offset in ("7d", "1d"))
_USED = _of_every_limit("truetally_quota_used", "truetally_limit_used")
_LIMIT = _of_every_limit("truetally_quota_limit", "truetally_limit_amount")
_WHICH_LIMIT = "{{ with $labels.limit }}the limit {{ . }}{{ else }}its quota{{ end }}"
_STRIPE_AGE = "truetally_stripe_oldest_unsent_seconds"
_WEBHOOK_AGE = "truetally_webhook_oldest_waiting_seconds"

TICKETS = [
    Alert(
        "TruetallyTeamFailOpenHigh",
        _FAILING_FAST,
        "4m",
        f"{_TEAM}: over 5% of its rows failed open in the last 30 minutes.",
    ),
    Alert(
        "TruetallyTeamFailOpenSustained",
        f"({_fail_opens_above(FAIL_OPENS.severe, '1d')})\nunless\n({_FAILING_FAST})",
        "30m",
        f"{_TEAM}: over half of its rows failed open in the last day.",
    ),
    Alert(
        "TruetallyCoverageLow",
        _MANY_HOLES,
        "10m",
        f"{_TEAM}: coverage was under 80% in the last hour.",
    ),
    Alert(
        "TruetallyCoverageLowSustained",
        f"({_holes_above(HOLES.severe, '1d')})\nunless\n({_MANY_HOLES})",
        "30m",
        f"{_TEAM}: coverage was under 50% in the last day.",
    ),
    Alert(
        "TruetallyTeamSilent",
        all_of(
            f"time() - {stored('truetally_last_row_timestamp_seconds', 'team')} > 7200",
            f"({_USUAL_ROWS}) >= {USUAL_ROWS}",
        ),
        "10m",
        f"{_TEAM} has sent nothing for two hours in which it is usually active.",
    ),
    Alert(
        "TruetallySavingsCollapsed",
        all_of(
            f"{_MEASURED} >= 50",
            f"{gained('truetally_saving_rows_total', '1h', 'team')} == 0",
            # Not "none": a single fail-open must not hide the collapse.
            f"{_fail_opens('1h')} / {_MEASURED} <= 0.05",
        ),
        "10m",
        f"{_TEAM}: no measured row saved anything for an hour, and fail-opens do not explain it.",
    ),
    Alert(
        "TruetallyRowsRejected",
        _outcome_share_above("rejected", 0.01),
        "10m",
        "Over 1% of rows are rejected as invalid, and so are in no bill.",
    ),
    Alert(
        "TruetallyRowsConflicting",
        _outcome_share_above("conflict", 0.001),
        "10m",
        "Over 0.1% of rows reuse a stored request id with different values.",
    ),
    Alert(
        "TruetallyRowsImplausible",
        f"{gained('truetally_implausible_rows_total', '1h', 'team')} >= 5",
        "10m",
        f"{_TEAM} reports savings or overhead too large to be true.",
    ),
    Alert(
        "TruetallyModelUnpriced",
        f"{stored('truetally_unpriced_model_rows')} >= 10",
        "10m",
        "Rows that name a model have no cost, so totals in dollars leave them out.",
    ),
    Alert(
        "TruetallyPriceListStale",
        # With downloads off, the operator brings new lists by hand, and far less often.
        f"{stored('truetally_price_list_age_seconds')}"
        " > 86400 * (90 - 87 * max(truetally_price_list_refreshes))",
        # A server that was stopped for days first refreshes an hour after it starts.
        "3h",
        "The price list is old, so new models have no price and changed prices are missed.",
    ),
    Alert(
        "TruetallyRedisAway",
        'sum(increase(truetally_degraded_total{component="redis"}[5m])'
        " and on (instance) truetally_redis_configured == 1) > 0",
        "10m",
        "Redis is away: rate limits are not shared and holds are not kept.",
    ),
    Alert(
        "TruetallyLimitsUnchecked",
        f"{counted(_UNCHECKED, '1h')} > 0\nor\n"
        # Reports come as soon as a replica is back, so its first scrape may already have them.
        f"sum({_UNCHECKED} > 0 unless last_over_time({_UNCHECKED}[1h] offset 1h))",
        "1m",
        "Senders made calls without a check of their hard limits, which may have been passed.",
    ),
    Alert(
        "TruetallyAuthenticationFailing",
        # A client with a refused key tries once a minute, and so gets here. A few typos do not.
        f"{counted('truetally_authentication_failures_total', '30m', 'reason')} >= 20",
        "4m",
        "Keys or sign-ins keep being refused, for the reason {{ $labels.reason }}.",
    ),
    Alert(
        "TruetallyWebhooksStuck",
        "\nor\n".join(
            stored(f'{_WEBHOOK_AGE}{{stage="{stage}"}}', "stage") + f" > {seconds}"
            for stage, seconds in (("dispatch", 600), ("delivery", 3600))
        ),
        "10m",
        "Webhooks have waited too long for {{ $labels.stage }}.",
    ),
    Alert(
        "TruetallyStripeChargeStuck",
        "\nor\n".join(
            stored(f'{_STRIPE_AGE}{{state="{state}"}}', "state") + f" > {seconds}"
            for state, seconds in STUCK_AFTER_SECONDS.items()
        ),
        "10m",
        "A charge has not reached Stripe: its state is {{ $labels.state }}.",
    ),
    Alert(
        "TruetallyQuotaNear",
        all_of(f"{_USED} * 100 >= {_LIMIT} * {WARNING_PERCENT}", f"{_USED} < {_LIMIT}"),
        "4m",
        f"{_TEAM} has used {WARNING_PERCENT}% of {_WHICH_LIMIT}.",
    ),
    Alert(
        "TruetallyQuotaExceeded",
        f"{_USED} >= {_LIMIT}",
        "4m",
        f"{_TEAM} has used all of {_WHICH_LIMIT}.",
    ),
    Alert(
        "TruetallyReplicaUnhealthy",
        f"max by (instance) ({UP} == 0 or truetally_usage_readable == 0)"
        "\nand on ()\nmax(truetally_usage_readable) == 1",
        "10m",
        "The replica {{ $labels.instance }} is down or cannot read Postgres, while others can.",
    ),
    Alert(
        "TruetallyBackgroundWorkFailing",
        # Long enough for a job that runs once an hour.
        counted('truetally_degraded_total{component!="redis"}', "4h", "component") + " >= 3",
        "10m",
        "The service keeps going on without its {{ $labels.component }}.",
    ),
]

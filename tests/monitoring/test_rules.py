"""Every alert under `promtool test rules`."""

from typing import NamedTuple

import pytest

from deploy.monitoring.files import ALERTS
from tests.monitoring import worlds as w
from tests.monitoring.worlds import IDLE, STUCK, World, check

DAY = 24 * 60
TWO_REPLICAS = {"one": range(10**6), "two": range(10**6)}
TRICKLE = IDLE | {w.rows("measured"): 0.02, w.SAVING: 0.02, w.LAST_ROW: w.HEALTHY[w.LAST_ROW]}
UNREADABLE = {w.READABLE: 0}
OTHER_UP = 'up{instance="other"}'


class Case(NamedTuple):
    """Times are in minutes."""

    fault: dict
    fires_within: int
    recovers_within: int
    # Just short of the fault. It must stay quiet with two replicas, where a sum would double it.
    near_miss: dict
    usual: dict = {}  # noqa: RUF012
    lead: int = 70
    step: int = 1


CASES = {
    "FailOpenBurning": Case({w.fail_opens(): 200}, 8, 31, {w.fail_opens(): 11}),
    "FleetSilent": Case(IDLE, 15, 5, TRICKLE, lead=7 * DAY + 60, step=5),
    "Down": Case({w.UP: 0}, 3, 1, {OTHER_UP: 0}),
    "IngestErrors": Case({w.requests(503): 100}, 7, 6, {w.requests(503): 8}),
    "UsageUnreadable": Case(UNREADABLE, 3, 1, {'truetally_usage_readable{instance="other"}': 0}),
    "CanaryStale": Case({w.CANARY: STUCK}, 6, 1, {w.CANARY: lambda seconds: seconds - 170}),
    "TotalsDrifted": Case({w.DRIFTED: 1}, 2, 1, {w.DRIFTED: None}),
    "ClockSkewed": Case({w.SKEW: -400}, 3, 1, {w.SKEW: 290}),
    "DateUnconfirmed": Case({w.UNCONFIRMED: 1}, 3, 1, {w.UNCONFIRMED: None}),
    "TeamFailOpenHigh": Case({w.fail_opens(): 100}, 8, 31, {w.fail_opens(): 9}),
    "TeamFailOpenSustained": Case(
        {w.fail_opens(): 0.02}, 360, 600, {w.fail_opens(): 0.008}, TRICKLE, lead=60, step=5
    ),
    "CoverageLow": Case({w.rows("hole"): 200, w.rows("measured"): 0}, 25, 61, {w.rows("hole"): 45}),
    "CoverageLowSustained": Case(
        {w.rows("hole"): 0.1, w.rows("measured"): 0},
        140,
        900,
        {w.rows("hole"): 0.015},
        TRICKLE,
        lead=60,
        step=5,
    ),
    "TeamSilent": Case(
        IDLE, 140, 5, {w.LAST_ROW: lambda seconds: seconds - 7000}, lead=DAY, step=5
    ),
    "SavingsCollapsed": Case({w.SAVING: 0}, 72, 2, {w.SAVING: 0, w.fail_opens(): 200}),
    "RowsRejected": Case({w.outcome("rejected"): 100}, 13, 31, {w.outcome("rejected"): 2}),
    "RowsConflicting": Case({w.outcome("conflict"): 30}, 13, 31, {w.outcome("conflict"): 0.2}),
    "RowsImplausible": Case({w.IMPLAUSIBLE: 3}, 14, 61, {w.IMPLAUSIBLE: 0.05}),
    "ModelUnpriced": Case({w.UNPRICED: 500}, 11, 1, {w.UNPRICED: 9}),
    "PriceListStale": Case(
        {w.PRICE_LIST_AGE: 4 * 86_400},
        185,
        5,
        {w.PRICE_LIST_AGE: 89 * 86_400, w.REFRESHES: 0},
        step=5,
    ),
    "RedisAway": Case({w.degraded("redis"): 2}, 12, 6, {w.degraded("redis"): 99, w.HAS_REDIS: 0}),
    "WebhooksStuck": Case(
        {w.webhook_age("dispatch"): 700}, 11, 1, {w.webhook_age("delivery"): 3000}
    ),
    "StripeChargeStuck": Case(
        {w.stripe_age("failed"): 60},
        11,
        1,
        {w.stripe_age("waiting"): 21_000, w.stripe_age("in_review"): 86_000},
    ),
    "LimitsUnchecked": Case({w.UNCHECKED: 2}, 4, 61, {w.degraded("jobs"): 0.001}),
    "AuthenticationFailing": Case(
        {w.refused("key_expired"): 1}, 28, 15, {w.refused("key_expired"): 0.5}
    ),
    "QuotaNear": Case({w.USED: 800}, 5, 1, {w.USED: 799}),
    "QuotaExceeded": Case({w.USED: 1000}, 5, 1, {w.USED: 999}),
    "ReplicaUnhealthy": Case({OTHER_UP: 0}, 11, 1, UNREADABLE),
    "BackgroundWorkFailing": Case({w.degraded("jobs"): 2}, 14, 241, {w.degraded("redis"): 99}),
}


def test_every_alert_has_a_case():
    names = {alert.name for alerts in ALERTS.values() for alert in alerts}
    assert names == {f"Truetally{name}" for name in CASES}


@pytest.mark.parametrize("name", CASES)
def test_fires_stays_quiet_and_recovers(name, tmp_path):
    case, alert = CASES[name], f"Truetally{name}"
    fired = case.lead + case.fires_within
    recovered = fired + case.step + case.recovers_within
    phases = [
        (case.lead, case.usual),
        (case.fires_within + case.step, case.usual | case.fault),
        (case.recovers_within + 1, case.usual),
    ]
    story = {case.lead - case.step: [], fired: [alert], recovered: []}
    deploy = {"old": range(case.lead + 1), "new": range(case.lead + 1, 10**6)}
    length = recovered + 60
    quiet = dict.fromkeys(range(0, length, 5), ())
    worlds = {
        "one replica": World(phases, story),
        "two replicas": World(phases, story, TWO_REPLICAS),
        "a counter reset": World(phases, story, reset_minute=case.lead - 10),
        "replicas replaced": World(phases, story, deploy),
        "a near miss": World([(length, case.usual | case.near_miss)], quiet, TWO_REPLICAS),
    }
    check(tmp_path, worlds, alert, case.step)


SPEND_ONLY = IDLE | {
    w.rows("usage_only"): 200,
    w.rows("unanswered"): 2,
    w.LAST_ROW: w.HEALTHY[w.LAST_ROW],
}
QUIET = {
    "a team that only tracks spend": SPEND_ONLY,
    "healthy": {},
    "no traffic": IDLE,
    "a replay of old rows": {
        w.rows("measured", "late"): 5000,
        w.rows("hole", "late"): 5000,
        w.fail_opens("late"): 10_000,
        w.outcome("accepted"): 10_224,
        w.outcome("duplicate"): 5000,
    },
}


@pytest.mark.parametrize("name", QUIET)
def test_nothing_fires_on(name, tmp_path):
    quiet = dict.fromkeys(range(90), ())
    world = World([(10, {}), (80, QUIET[name])], quiet, TWO_REPLICAS, reset_minute=50)
    check(tmp_path, {name: world})


def test_nothing_fires_on_one_failure_in_two_rows(tmp_path):
    once = [w.rows("measured"), w.rows("hole"), w.fail_opens(), w.IMPLAUSIBLE, w.degraded("redis")]
    once += [w.requests(200), w.requests(503), *map(w.outcome, ("rejected", "conflict"))]
    phases = [(5, IDLE), (1, IDLE | dict.fromkeys(once, 1)), (45, IDLE)]
    check(tmp_path, {"two rows": World(phases, dict.fromkeys(range(51), ()))})


def test_minimum_counts_are_not_doubled_by_replicas(tmp_path):
    few = IDLE | {w.rows("measured"): 15, w.fail_opens(): 15}
    world = World([(5, IDLE), (1, few), (9, IDLE)], dict.fromkeys(range(15), ()), TWO_REPLICAS)
    check(tmp_path, {"15 rows": world}, "TruetallyFailOpenBurning")


@pytest.mark.parametrize(("name", "used"), [("QuotaNear", 8), ("QuotaExceeded", 10)])
def test_a_further_limit_raises_the_quotas_alerts(name, used, tmp_path):
    labels, alert = '{team="a",limit="daily",meter="requests",window="day"}', f"Truetally{name}"
    quiet, full = (
        {f"truetally_limit_used{labels}": each, f"truetally_limit_amount{labels}": 10}
        for each in (used - 1, used)
    )
    world = World([(10, quiet), (7, full), (3, quiet)], {9: [], 16: [alert], 19: []})
    check(tmp_path, {"a daily limit": world}, alert)


def test_a_slow_burn_pages_too(tmp_path):
    alert = "TruetallyFailOpenBurning"
    world = World([(360, {}), (241, {w.fail_opens(): 20})], {420: [], 600: [alert]})
    check(tmp_path, {"10% for hours": world}, alert)


def test_an_hourly_job_that_always_fails_raises_a_ticket(tmp_path):
    alert = "TruetallyBackgroundWorkFailing"
    world = World([(300, {w.degraded("jobs"): 1 / 60})], {130: [], 299: [alert]})
    check(tmp_path, {"hourly": world}, alert)


def test_a_service_that_prometheus_does_not_know_of_pages(tmp_path):
    world = World([(5, {w.UP: None})], {1: [], 3: ["TruetallyDown"]})
    check(tmp_path, {"absent": world}, "TruetallyDown")


def test_an_alert_outlasts_a_short_loss_of_its_series(tmp_path):
    world = World([(5, {w.DRIFTED: 1}), (6, {w.DRIFTED: None})], {10: ["TruetallyTotalsDrifted"]})
    check(tmp_path, {"Postgres away": world}, "TruetallyTotalsDrifted")


def test_a_weekend_is_not_silence_but_a_monday_is(tmp_path):
    alert = "TruetallyTeamSilent"
    # From a Friday: a weekend, a working week, and then nothing.
    phases = [(DAY, {}), (2 * DAY, IDLE), (5 * DAY, {}), (3 * DAY, IDLE)]
    saturday_noon, monday_noon = 8 * DAY + 720, 10 * DAY + 720
    check(tmp_path, {"weeks": World(phases, {saturday_noon: [], monday_noon: [alert]})}, alert, 5)


@pytest.mark.parametrize("name", ["TeamSilent", "FleetSilent"])
def test_silence_is_noticed_where_only_spend_is_tracked(name, tmp_path):
    case, alert = CASES[name], f"Truetally{name}"
    phases = [(case.lead, SPEND_ONLY), (case.fires_within + case.step, IDLE)]
    story = {case.lead - case.step: [], case.lead + case.fires_within: [alert]}
    check(tmp_path, {"spend only": World(phases, story)}, alert, case.step)


@pytest.mark.parametrize("name", ["FailOpenBurning", "TeamFailOpenHigh", "CoverageLow"])
def test_usage_only_rows_do_not_hide_a_fault(name, tmp_path):
    case, alert, mixed = CASES[name], f"Truetally{name}", {w.rows("usage_only"): 100_000}
    phases = [(case.lead, mixed), (case.fires_within + 1, mixed | case.fault)]
    story = {case.lead - 1: [], case.lead + case.fires_within: [alert]}
    check(tmp_path, {"mixed": World(phases, story)}, alert)

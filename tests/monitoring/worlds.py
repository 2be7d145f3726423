"""Series for `promtool test rules`: a healthy fleet of one team, and changes to it over time.

A counter is given as its rise in each minute. A gauge is given as its value, as a function of the
time in seconds, or as None where it is absent.
"""

import subprocess
from dataclasses import dataclass, field

import yaml

from deploy.monitoring.files import PROMETHEUS_RULES
from tests.support.programs import program


def rows(state, arrival="live"):
    return f'truetally_rows_total{{team="a",state="{state}",arrival="{arrival}"}}'


def fail_opens(arrival="live"):
    return f'truetally_fail_open_rows_total{{team="a",arrival="{arrival}"}}'


def outcome(name):
    return f'truetally_ingest_rows_total{{outcome="{name}"}}'


def requests(status):
    return f'truetally_request_duration_seconds_count{{route="/ledger",status="{status}"}}'


def degraded(component):
    return f'truetally_degraded_total{{component="{component}"}}'


def refused(reason):
    return f'truetally_authentication_failures_total{{reason="{reason}"}}'


def stripe_age(state):
    return f'truetally_stripe_oldest_unsent_seconds{{state="{state}"}}'


def webhook_age(stage):
    return f'truetally_webhook_oldest_waiting_seconds{{stage="{stage}"}}'


UP = "up{}"
READABLE = "truetally_usage_readable{}"
HAS_REDIS = "truetally_redis_configured{}"
CANARY = "truetally_canary_last_success_timestamp_seconds{}"
DRIFTED = "truetally_integrity_drifted_teams{}"
SKEW = "truetally_clock_skew_seconds{}"
UNCONFIRMED = "truetally_clock_unconfirmed{}"
LAST_ROW = 'truetally_last_row_timestamp_seconds{team="a"}'
UNCHECKED = "truetally_unchecked_calls_total"
SAVING = 'truetally_saving_rows_total{team="a"}'
IMPLAUSIBLE = 'truetally_implausible_rows_total{team="a"}'
USED = 'truetally_quota_used{team="a",meter="requests"}'
LIMIT = 'truetally_quota_limit{team="a",meter="requests"}'
UNPRICED = "truetally_unpriced_model_rows{}"
PRICE_LIST_AGE = "truetally_price_list_age_seconds{}"
REFRESHES = "truetally_price_list_refreshes{}"
# A gauge with this value keeps the one that it had.
STUCK = object()

HEALTHY = {
    rows("measured"): 200,
    rows("hole"): 2,
    rows("unanswered"): 2,
    rows("usage_only"): 0,
    rows("estimated"): 20,
    rows("measured", "late"): 0,
    rows("hole", "late"): 0,
    fail_opens(): 2,
    fail_opens("late"): 0,
    SAVING: 150,
    IMPLAUSIBLE: 0,
    outcome("accepted"): 224,
    outcome("duplicate"): 10,
    outcome("conflict"): 0,
    outcome("rejected"): 0,
    requests(200): 200,
    requests(503): 0,
    degraded("redis"): 0,
    degraded("jobs"): 0,
    UNCHECKED: 0,
    refused("key_expired"): 0,
    UP: 1,
    READABLE: 1,
    HAS_REDIS: 1,
    CANARY: lambda seconds: seconds,
    LAST_ROW: lambda seconds: seconds,
    DRIFTED: 0,
    SKEW: 0,
    UNCONFIRMED: 0,
    USED: 100,
    LIMIT: 1000,
    UNPRICED: 0,
    PRICE_LIST_AGE: 86_400,
    REFRESHES: 1,
    webhook_age("dispatch"): 0,
    webhook_age("delivery"): 0,
    stripe_age("failed"): 0,
    stripe_age("waiting"): 0,
    stripe_age("in_review"): 0,
}


def is_counter(series):
    return series.partition("{")[0].endswith(("_total", "_count"))


IDLE = {series: 0 for series in HEALTHY if is_counter(series)} | {LAST_ROW: STUCK}
_OF_PROCESSES = (
    "truetally_ingest",
    "truetally_request",
    "truetally_degraded",
    "truetally_authentication",
    UNCHECKED,
)


@dataclass
class World:
    # (minutes, what differs from HEALTHY), one after another.
    phases: list
    # For each minute to check, the alerts that are firing.
    expected: dict
    # Each replica with the minutes in which it exists.
    replicas: dict = field(default_factory=lambda: {"one": range(10**6)})
    # Processes restart, and Postgres is restored to an empty state.
    reset_minute: int | None = None

    def input_series(self, step):
        timeline = [HEALTHY | changes for minutes, changes in self.phases for _ in range(minutes)]
        for series in {series: None for minute in timeline for series in minute}:
            values = list(self._values(series, timeline))
            names = {series}
            if series.startswith(("truetally_rows_total", "truetally_fail_open_rows_total")):
                names.add(series.replace("truetally", "truetally_fleet").replace('team="a",', ""))
            replicas = {None: range(10**6)} if "instance=" in series else self.replicas
            for instance, alive in replicas.items():
                target = 'job="truetally",' + (f'instance="{instance}",' if instance else "")
                shown = (
                    str(value) if value is not None and minute in alive else "stale"
                    for minute, value in enumerate(values)
                    if minute % step == 0
                )
                text = " ".join(shown)
                for name in names:
                    yield {"series": name.replace("{", "{" + target), "values": text}

    def _values(self, series, timeline):
        value = 0
        for minute, state in enumerate(timeline):
            given = state.get(series)
            if is_counter(series):
                sharing = sum(minute in alive for alive in self.replicas.values())
                rise = given / sharing if series.startswith(_OF_PROCESSES) else given
                value = 0 if minute == self.reset_minute else value + rise
                # Rows are whole, so a rise of 0.1 is one row in ten minutes.
                yield int(round(value, 6))
                continue
            if given is not STUCK:
                value = given(minute * 60) if callable(given) else given
            yield value


def check(folder, worlds, only=None, step=1):
    """Run promtool on the named worlds, with the rule `only` or with all, each `step` minutes."""
    rules = yaml.safe_load(PROMETHEUS_RULES.read_text())
    for group in rules["groups"]:
        del group["interval"]
        group["rules"] = [rule for rule in group["rules"] if only in (None, rule["alert"])]
    tests = [
        {
            "name": name,
            "interval": f"{step}m",
            "input_series": list(world.input_series(step)),
            "promql_expr_test": [
                {
                    "expr": 'count by (alertname) (ALERTS{alertstate="firing"})',
                    "eval_time": f"{minute}m",
                    # A count of 1 also shows that replicas do not each raise their own.
                    "exp_samples": [
                        {"labels": f'{{alertname="{alert}"}}', "value": 1} for alert in firing
                    ],
                }
                for minute, firing in world.expected.items()
            ],
        }
        for name, world in worlds.items()
    ]
    document = {"rule_files": ["rules.yml"], "evaluation_interval": f"{step}m", "tests": tests}
    (folder / "rules.yml").write_text(yaml.safe_dump(rules))
    (folder / "tests.yml").write_text(yaml.safe_dump(document, width=10**9))
    command = [program("promtool"), "test", "rules", "tests.yml"]
    result = subprocess.run(command, cwd=folder, capture_output=True, text=True)
    assert result.returncode == 0, result.stdout + result.stderr

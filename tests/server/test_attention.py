"""What counts as needing attention now."""

import pytest

from tests.server.in_process import in_process, seconds
from tests.support.servers import row
from truetally_server.ops.attention.judging import judge_teams
from truetally_server.usage.totals.rollup import roll_up

HOUR, DAY = 3600, 86_400
# A Monday.
NOON = seconds("2027-01-25T12:00Z")
FAILED, HOLE = {"fail_open": True}, {"counterfactual_input_tokens": None}
DAILY = {"name": "daily", "meter": "requests", "window": "day", "amount": 2, "enforcement": "hard"}

# Each team's plan, its rows as (count, seconds ago, fields), and the concerns that it must have.
TEAMS = {
    "healthy": ({}, [(300, 0, {}), (9, 0, FAILED), (19, 0, HOLE)], {}),
    "just-began": (
        {},
        [(400, 5 * HOUR, {}), (10, 60, FAILED)],
        {"failing_open": "100% of 10 rows failed open in the last hour."},
    ),
    "all-morning": (
        {},
        [(400, DAY, {}), (5, 5 * HOUR, FAILED)],
        {"failing_open": "100% of 5 rows failed open today."},
    ),
    "recovered": ({}, [(400, DAY, FAILED), (200, 5 * HOUR, {})], {}),
    "long-ago": ({}, [(40, 2 * DAY, FAILED), (1, 0, {})], {}),
    "estimates": ({}, [(40, 0, FAILED | {"estimated": True})], {}),
    "holes": (
        {},
        [(20, DAY, HOLE), (30, 0, {})],
        {"losing_coverage": "40% of 50 rows could not be measured since yesterday."},
    ),
    "unpriced": (
        {},
        [(2, 0, {"model": "new-model-x"}), (3, 2 * DAY, {"model": "new-model-y"})],
        {"unpriced": "2 rows of 1 model had no price since yesterday."},
    ),
    "silent": (
        {},
        [(50, 10 * DAY, {}), (1, 4 * DAY, {})],
        {"silent": "No row for 3 whole days, against 50 a week earlier."},
    ),
    "weekend": ({}, [(50, 10 * DAY, {}), (50, 7 * DAY, {}), (50, 3 * DAY, {})], {}),
    "near": ({"included": 500}, [(1, 0, {})], {"near_limit": ""}),
    "over": ({"included": 400}, [(1, 0, {})], {"over_limit": ""}),
    "blocked": ({"included": 400, "enforcement": "hard"}, [(1, 0, {})], {"blocked": ""}),
    "blocked-today": ({"limits": [DAILY]}, [(2, 0, {})], {"blocked": ""}),
    "blocked-yesterday": ({"limits": [DAILY]}, [(2, DAY, {})], {}),
    "one-model": (
        {"limits": [DAILY | {"models": ["gpt-*"]}]},
        [(2, 0, {"model": "gpt-5"})],
        {"over_limit": ""},
    ),
}


@pytest.fixture
def app(database_url):
    with in_process(database_url) as app:
        yield app


def add_team(app, name, plan, batches):
    app.now = NOON - 20 * DAY
    app.request("PUT", f"/v1/plans/{name}", plan)
    app.request("PUT", f"/v1/teams/{name}", {"plan": name})
    for count, ago, fields in batches:
        app.now = NOON - ago
        team = app.run(app.service.teams.named(name))
        app.ingest(team, *(row(ts=app.now, **fields) for _ in range(count)))
    app.now = NOON


def judged(app):
    app.job(roll_up)
    app.job(judge_teams)
    found = {name: {} for (name,) in app.sql("SELECT name FROM teams")}
    query = "SELECT name, kind, detail FROM team_concerns JOIN teams ON id = team_id"
    for name, kind, detail in app.sql(query):
        found[name][kind] = detail
    return found


def test_each_team_is_judged_on_what_is_happening_now(app):
    for name, (plan, batches, _) in TEAMS.items():
        add_team(app, name, plan, batches)
    assert judged(app) == {name: concerns for name, (_, _, concerns) in TEAMS.items()}


def test_a_concern_ends_with_its_cause_and_a_cancelled_team_has_none(app):
    add_team(app, "acme", {"included": 400}, [(10, 0, FAILED)])
    for terms, kinds in (
        ({"status": "suspended"}, {"blocked", "failing_open"}),
        ({"status": "active", "plan": None}, {"failing_open"}),
        ({"status": "cancelled", "effective": "2027-01-25"}, set()),
    ):
        app.request("PUT", "/v1/teams/acme", terms)
        assert judged(app)["acme"].keys() == kinds

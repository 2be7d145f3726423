"""Limits' counters and thresholds as days pass."""

import random
from datetime import UTC, date, datetime, timedelta

import pytest

from tests.server.in_process import in_process, seconds
from tests.support.servers import row
from truetally_core.accounting import book
from truetally_core.meters import METER_TERMS, amount_of, is_incomplete, used_units
from truetally_core.rows import parse_row
from truetally_core.totals import Tally
from truetally_server.billing.statements.closing import close_due_periods
from truetally_server.limits.counters import prune_counters
from truetally_server.limits.current_limits import follow_limits
from truetally_server.usage.rows import label_sets
from truetally_server.usage.totals.rollup import roll_up
from truetally_server.webhooks.slack import slack_message

DAY = 86_400
MODELS = ["claude-opus-4-8", "claude-sonnet-4-6", "gpt-5", "Own-Opus", None]
CONTRACT = {"meter": "requests", "included": 31, "charges": {"fee_usd": "31"}}


@pytest.fixture
def app(database_url):
    with in_process(database_url) as running:
        yield running


def put_plan(app, name, **fields):
    app.request("PUT", f"/v1/plans/{name}", fields)


def put_team(app, team, **fields):
    app.request("PUT", f"/v1/teams/{team.name}", fields)


def random_limit(chance, number):
    return {
        "name": f"limit-{number}",
        "meter": chance.choice(list(METER_TERMS)),
        "window": chance.choice(["day", "week", "period"]),
        "per": chance.choice(["team", "member"]),
        "models": chance.choice([[], ["*opus*"], ["gpt-?", "*sonnet*"]]),
        "amount": 5,
    }


def random_row(chance, now):
    fields = {"ts": now - chance.choice([0, 0, 1, 3, 8]) * DAY, "model": chance.choice(MODELS)}
    fields |= {"member": chance.choice(["ana", "bo", None]), "estimated": chance.random() < 0.1}
    if chance.random() < 0.3:
        fields |= {"billed_input_tokens": None, "counterfactual_input_tokens": None}
        fields |= {"tokens_before": 300, "tokens_after": 100, "overhead_tokens": 900}
    return row(**fields)


def tally_of_rows(team, rows, rule):
    tally = Tally()
    for fields in rows:
        parsed, day = parse_row(fields), datetime.fromtimestamp(fields["ts"], UTC).date()
        is_theirs = rule.scope.per == "team" or parsed.member == "ana"
        in_window = any(start <= day < end for start, end in rule.scope.days or [rule.window])
        if is_theirs and in_window and rule.scope.covers_model(parsed.model):
            tally.add(parsed, book(parsed, team.prices.for_row(parsed, fields["ts"])))
    return tally


@pytest.mark.parametrize("seed", range(2))
def test_every_limit_equals_its_rows_through_any_history(app, seed, monkeypatch):
    monkeypatch.setattr(label_sets, "MAX_VALUES", 2)
    chance, rows, compared = random.Random(seed), [], 0
    app.now = seconds("2027-01-24T12:00Z")
    for name in "abc":
        limits = [random_limit(chance, number) for number in range(4)]
        put_plan(app, name, limits=limits, **(CONTRACT if name == "c" else {}))
    team = app.new_team()
    for step in range(45):
        action = chance.random()
        if action < 0.4:
            new = [random_row(chance, app.now) for _ in range(8)]
            assert app.ingest(team, *new).accepted == len(new)
            rows += new
        elif action < 0.5 and rows:
            app.run(app.voiding(team, rows.pop(chance.randrange(len(rows)))["request_id"]))
        elif action < 0.55:
            app.job(roll_up)
        elif action < 0.7:
            day = team.day_at(app.now) + timedelta(chance.choice([0, 1, 2]))
            put_team(
                app, team, plan=chance.choice("abc" if step > 20 else "ab"), effective=str(day)
            )
        elif action < 0.75:
            put_plan(app, "a", limits=[random_limit(chance, number) for number in range(4)])
        else:
            app.now += DAY
        team = app.run(app.service.teams.named(team.name))
        today, quota = team.rules_on(team.day_at(app.now)), app.quota(team, member="ana")
        shown = [app.quota(team), quota, *quota.limits]
        for rule, figures in zip(today.applying(caps=()), shown, strict=True):
            meter, tally = rule.scope.meter, tally_of_rows(team, rows, rule)
            expected = amount_of(meter, used_units(meter, tally)), is_incomplete(meter, tally)
            assert (figures.used, figures.incomplete) == expected, (step, rule)
            compared += not rule.scope.is_whole_period and used_units(meter, tally) > 0
    assert compared > 20
    assert app.sql("SELECT FROM label_sets WHERE grouped_model = '(other)'")
    assert app.check(team) == 0


def test_a_contract_that_starts_at_midnight_counts_only_its_own_days(app):
    put_plan(app, "pro", **CONTRACT, enforcement="hard")
    team = app.new_team()
    put_team(app, team, plan="pro", effective="2027-01-11")

    def listed():
        (quota,) = app.request("GET", "/v1/quotas")["items"]
        return quota["used"], quota["limit"], app.sql("SELECT limit_units FROM current_limits")

    assert not app.ingest(team, row()).enforced
    assert listed() == (400, None, [(None,)])
    app.now += DAY
    assert app.ingest(team, row(), row(), row(ts=app.now - DAY)).enforced
    assert listed() == (2, 21, [(21,)])


def test_a_scheduled_higher_limit_lets_a_threshold_fire_again(app):
    put_plan(app, "seats", meter="requests", per_seat=1, thresholds=[100])
    team = app.new_team(plan="seats")
    app.ingest(team, row())
    put_team(app, team, seats=2, effective="2027-01-11")
    app.job(follow_limits)
    app.now += DAY
    app.request("GET", "/v1/quotas")
    app.job(follow_limits)
    app.ingest(team, row())
    assert app.sql("SELECT data ->> 'limit_units' FROM events ORDER BY 1") == [("1",), ("2",)]


DAILY = {"name": "daily", "meter": "requests", "window": "day", "amount": 1}


@pytest.mark.parametrize(
    ("limited", "lifted"),
    [
        ({"included": 1}, {"included": None}),
        ({"member_cap": 1}, {"member_cap": None}),
        ({"limits": [DAILY]}, {"limits": []}),
        ({"limits": [DAILY | {"window": "week", "per": "member"}]}, {"limits": []}),
    ],
)
def test_a_threshold_fires_again_after_its_limit_was_lifted(app, limited, lifted):
    def fired():
        return len(app.sql("SELECT FROM events"))

    put_plan(app, "plan", meter="requests", thresholds=[100], **limited)
    team = app.new_team(plan="plan")
    app.ingest(team, row(member="ana"))
    put_team(app, team, seats=2)
    assert fired() == 1
    put_plan(app, "plan", **lifted)
    put_plan(app, "plan", **limited)
    assert fired() == 2
    put_team(app, team, plan=None)
    put_team(app, team, plan="plan")
    app.ingest(team, row(member="ana"))
    assert fired() == 3


def test_a_top_up_carries_into_the_quota_and_its_thresholds_less_what_was_drawn(app):
    put_plan(app, "small", meter="requests", included=1, thresholds=[100])
    team = app.new_team(plan="small")
    app.request("POST", f"/v1/teams/{team.name}/top-ups", {"amount": 5, "expires": "2027-06-01"})
    app.ingest(team, *(row() for _ in range(4)))
    app.now = seconds("2027-02-01T12:00Z")
    app.ingest(team, row(), row())
    assert (app.quota(team).limit, app.sql("SELECT FROM events")) == (3, [])
    app.ingest(team, row())
    assert app.sql("SELECT data ->> 'limit_units' FROM events") == [("3",)]


def test_old_windows_are_pruned_and_then_left_out_rather_than_shown_as_zero(app):
    daily = {"name": "daily", "meter": "requests", "window": "day", "amount": 9}
    put_plan(app, "daily", limits=[daily])
    team, day = app.new_team(plan="daily"), date(2027, 1, 10)
    app.ingest(team, row())
    app.now += 30 * DAY
    app.job(prune_counters)
    assert [each.used for each in app.quota(team, at=day).limits] == [1]
    app.now += 10 * DAY
    app.job(prune_counters)
    assert app.sql("SELECT FROM limit_counters") == app.quota(team, at=day).limits == []
    assert app.check(team) == 0


def test_a_closed_statement_has_a_line_for_slack(app):
    put_plan(app, "pro", **CONTRACT)
    team = app.new_team(plan="pro")
    app.ingest(team, row())
    app.now = seconds("2027-02-10T12:00Z")
    app.job(close_due_periods)
    ((data,),) = app.sql("SELECT data FROM events WHERE type = 'statement.closed'")
    assert slack_message("statement.closed", data)["text"] == (
        f"Statement 1 of {team.name} is closed, for 2027-01-01 to 2027-01-31:"
        " 1 of 22 requests. $22.00 is due."
    )

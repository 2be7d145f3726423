"""Repricings meet statements, receipts and time limits, on a clock that the test moves."""

from datetime import date
from decimal import Decimal

import pytest

from tests.server.in_process import in_process, seconds
from tests.support.servers import row
from truetally_server.billing.corrections import late_prices, rebook, repricings
from truetally_server.billing.receipts.digest import digest_rows
from truetally_server.billing.statements.closing import close_due_periods
from truetally_server.platform.errors import Problem
from truetally_server.usage.rows import label_sets
from truetally_server.usage.rows.pages import Selection

MODEL = "new-model-x"


@pytest.fixture
def app(database_url):
    with in_process(database_url) as running:
        yield running


def million(**fields):
    counts = {"billed_input_tokens": 1_000_000, "counterfactual_input_tokens": 1_500_000}
    return row(**{"model": MODEL, **counts, **fields})


def set_price(app, dollars, model=MODEL):
    app.request("PUT", f"/v1/prices/{model}", {"input": dollars, "since": "2020-01-01"})


def reprice(app, prefix="/v1", **fields):
    return app.request("POST", f"{prefix}/repricings", {"model": MODEL, **fields})


def cost(app, team):
    return app.request("GET", f"/v1/teams/{team.name}/usage")["totals"]["cost_usd"]


def test_rows_as_of_any_commit_keep_the_price_of_that_time(app):
    team = app.new_team()
    january = team.calendar.period_of(date(2027, 1, 1))
    digests = {}

    def digest(commit):
        return app.run(digest_rows(app.service.database, Selection(team.id, january, commit)))

    def remember():
        ((commit,),) = app.sql("SELECT last_commit FROM team_state WHERE team_id = $1", team.id)
        digests[commit] = digest(commit)

    for dollars in (3, 5, None, "0.123456789", 3):
        # The first of these rows, and the one after the price is deleted, come with no price.
        app.ingest(team, million(), row(model=MODEL, request_id=f"x{len(digests)}"))
        remember()
        if dollars:
            set_price(app, dollars)
        else:
            app.request("DELETE", f"/v1/prices/{MODEL}", since="2020-01-01")
        answer = reprice(app)
        assert answer["newly_unpriced_rows"] == (0 if dollars else 6)
        remember()
    assert len({each.digest for each in digests.values()}) == 10
    assert {commit: digest(commit) for commit in digests} == digests
    assert (cost(app, team), app.check(team)) == ("15.009", 0)


def test_a_closed_period_gets_an_adjustment(app):
    app.request("PUT", "/v1/plans/dollars", {"meter": "cost_usd", "included": 1})
    team = app.new_team(plan="dollars")
    set_price(app, 30)
    app.ingest(team, million())
    app.now = seconds("2027-02-10T12:00Z")
    app.job(close_due_periods)
    (january,) = app.statements(team)
    set_price(app, 3)
    assert reprice(app)["repriced_rows"] == 0
    assert reprice(app, **{"from": "2027-01-10", "to": "2027-01-11"})["repriced_rows"] == 1
    app.now = seconds("2027-03-10T12:00Z")
    app.job(close_due_periods)
    first, february = app.statements(team)
    assert first == january
    assert [(each["from"], each["used"]) for each in february.adjustments] == [
        ("2027-01-01", "-27")
    ]


def test_a_repricing_of_all_teams_resumes_and_its_dry_run_says_the_same(app, monkeypatch):
    teams = [app.new_team(), app.new_team()]
    set_price(app, 30)
    for team, count in zip(teams, (rebook.PAGE_ROWS + 5, 1), strict=True):
        app.ingest(team, *(million() for _ in range(count)), million(model="gpt-5"))
    set_price(app, 3)
    set_price(app, 100, "gpt-5")
    monkeypatch.setattr(repricings, "CALL_SECONDS", 0)

    def in_steps(dry_run):
        answers = [reprice(app, dry_run=dry_run)]
        while cursor := answers[-1]["next"]:
            answers.append(reprice(app, dry_run=dry_run, cursor=cursor))
        assert len(answers) > 2
        names = ("repriced_rows", "cost_before_usd", "cost_after_usd", "saved_after_usd")
        return [sum(Decimal(answer[name]) for answer in answers) for name in names]

    before = cost(app, teams[1])
    assert (in_steps(True), cost(app, teams[1])) == ([2006, 60_180, 6018, 3009], before)
    assert in_steps(False) == [2006, 60_180, 6018, 3009]
    assert Decimal(cost(app, teams[1])) == Decimal(before) - 27
    assert (in_steps(False), app.check(teams[0])) == ([0, 0, 0, 0], 0)


@pytest.mark.parametrize("cursor", ["x", "1/2027-13-01:1:r", "1/2027-01-01:1:\0"])
def test_a_bad_cursor_is_refused(app, cursor):
    with pytest.raises(Problem, match="cursor"):
        reprice(app, cursor=cursor)


def test_a_model_that_is_not_text_is_refused(app):
    with pytest.raises(Problem, match="model"):
        app.request("POST", "/v1/repricings", {"model": {}})


def test_late_pricing_gets_past_rows_that_stay_unpriced(app, monkeypatch):
    team = app.new_team()
    app.ingest(team, *(million(tier="flex") for _ in range(rebook.PAGE_ROWS + 1)))
    app.ingest(team, million(units={"code_executions": 1}), million())
    set_price(app, 3)
    monkeypatch.setattr(late_prices, "CALL_SECONDS", 0)
    answers = [app.request("POST", "/v1/late-prices") for _ in range(2)]
    assert answers == [{"priced_rows": 0, "more": True}, {"priced_rows": 1, "more": False}]
    (entry,) = app.request("GET", "/v1/unpriced-models")["items"]
    assert (entry["rows"], entry["has_price"]) == (rebook.PAGE_ROWS + 2, False)
    assert {reason["code"] for reason in entry["reasons"]} == {"unknown_tier", "unknown_unit"}


def test_models_grouped_as_other_are_explained_and_priced_unasked(app, monkeypatch):
    monkeypatch.setattr(label_sets, "MAX_VALUES", 1)
    team = app.new_team()
    app.ingest(team, million(model="first"))
    app.ingest(team, million())

    def listed():
        return {e["model"]: e for e in app.request("GET", "/v1/unpriced-models")["items"]}

    assert listed()["(other)"]["reasons"][0]["detail"] == f"The model {MODEL} has no price."
    app.job(late_prices.price_late_rows)
    set_price(app, 3)
    assert listed()["(other)"]["has_price"]
    app.now += 61
    app.job(late_prices.price_late_rows)
    assert (list(listed()), cost(app, team), app.check(team)) == (["first"], "3", 0)
    assert app.sql("SELECT actor FROM audit_log WHERE action = 'rows.priced'") == [("service",)]

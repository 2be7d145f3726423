"""Terms and top-ups as days pass. The clock starts on 10 January 2027."""

import pytest

from tests.server.in_process import in_process, seconds
from tests.support.servers import row
from truetally_server.billing.statements.closing import close_due_periods
from truetally_server.platform.errors import Problem

CONTRACT = {"included": 3100, "charges": {"fee_usd": 31, "overage_usd": 1, "overage_per": 100}}


@pytest.fixture
def app(database_url):
    with in_process(database_url) as app:
        app.request("PUT", "/v1/plans/free", {"included": 100})
        app.request("PUT", "/v1/plans/pro", CONTRACT)
        yield app


def put(app, team, **change):
    return app.request("PUT", f"/v1/teams/{team.name}", change)


def terms(app, team):
    shown = app.request("GET", f"/v1/teams/{team.name}")
    scheduled = [each["effective"] for each in shown["scheduled"]]
    return shown["plan"], shown["seats"], shown["status"], scheduled


def use(app, team, tokens):
    app.ingest(team, row(counterfactual_input_tokens=600 + tokens))


def close_on(app, day):
    app.now = seconds(f"{day}T12:00Z")
    app.run(close_due_periods(app.service.database, app.service.settings, app.service.clock))


def code_of(call, *arguments, **options):
    with pytest.raises(Problem) as refusal:
        call(*arguments, **options)
    return refusal.value.code


def test_a_trial_ends_by_itself_and_its_usage_is_not_billed(app):
    team = app.new_team(plan="free")
    put(app, team, plan="pro", seats=3, effective="2027-01-22")
    use(app, team, 5000)
    assert terms(app, team) == ("free", 1, "active", ["2027-01-22"])
    assert (app.quota(team).limit, app.quota(team).used) == (100, 5000)
    app.now = seconds("2027-01-22T00:00Z")
    assert terms(app, team) == ("pro", 3, "active", [])
    assert app.request("GET", "/v1/teams")["items"][0]["plan"] == "pro"
    assert (app.quota(team).limit, app.quota(team).used) == (1000, 0)


def test_a_scheduled_change_is_withdrawn(app):
    team = app.new_team(plan="free")
    (change,) = put(app, team, plan="pro", effective="next_period")["scheduled"]
    path = f"/v1/teams/{team.name}/changes/{change['number']}"
    assert app.request("DELETE", path)["scheduled"] == []
    assert code_of(app.request, "DELETE", path) == "invalid_request"
    entry = app.request("GET", f"/v1/teams/{team.name}/audit")["items"][0]
    assert (entry["action"], entry["details"]) == ("team.change_withdrawn", change)
    app.now = seconds("2027-02-02T00:00Z")
    assert terms(app, team) == ("free", 1, "active", [])


def test_leaving_a_contract_on_the_last_day_keeps_its_overage(app):
    team = app.new_team(plan="pro", effective="2027-01-01")
    use(app, team, 4000)
    app.now = seconds("2027-01-31T23:00Z")
    put(app, team, plan=None)
    assert terms(app, team) == ("pro", 1, "active", ["2027-02-01"])
    close_on(app, "2027-02-05")
    assert app.request("GET", f"/v1/teams/{team.name}/statements/1")["overage"] == 900


def test_a_cancelled_team_is_blocked_and_can_be_erased_after_its_last_statement(app):
    team = app.new_team(plan="pro")
    assert put(app, team, status="cancelled")["status"] == "active"
    assert app.quota(team).allowed
    app.now = seconds("2027-02-01T00:00Z")
    assert not app.quota(team).allowed
    path = f"/v1/teams/{team.name}"
    assert code_of(app.request, "DELETE", path, confirm=team.name) == "unbilled_contract"
    close_on(app, "2027-02-05")
    assert code_of(put, app, team, anchor_day=15) == "calendar_fixed"
    app.request("DELETE", path, confirm=team.name)


def test_a_top_up_carries_over_until_it_expires(app):
    team = app.new_team(plan="free")
    path = f"/v1/teams/{team.name}/top-ups"
    app.request("POST", path, {"amount": 1000, "id": "prepaid", "expires": "2027-03-01"})
    use(app, team, 400)
    close_on(app, "2027-02-05")
    (shown,) = app.request("GET", path)["items"]
    assert (shown["balance"], shown["state"], app.quota(team).limit) == (700, "active", 800)
    assert code_of(app.request, "DELETE", f"{path}/prepaid") == "top_up_drawn"
    app.now = seconds("2027-03-01T00:00Z")
    (shown,) = app.request("GET", path)["items"]
    assert (shown["state"], app.quota(team).limit) == ("expired", 100)


def test_the_same_terms_sent_again_add_no_history(app):
    team = app.new_team(plan="pro", seats=2)
    for _ in range(2):
        app.now += 86_400
        put(app, team, plan="pro", seats=2, status="cancelled")
        app.request("PUT", "/v1/plans/pro", CONTRACT)
    assert app.sql("SELECT count(*) FROM team_changes") == [(2,)]


def test_a_new_calendar_keeps_todays_terms_and_moves_those_of_the_next_period(app):
    app.now = seconds("2027-01-10T01:00Z")
    team = app.new_team(plan="pro")
    put(app, team, seats=5, effective="next_period")
    put(app, team, timezone="America/New_York", anchor_day=20)
    assert terms(app, team) == ("pro", 1, "active", ["2027-01-20"])


def test_the_same_scheduled_change_sent_again_adds_no_history(app):
    team = app.new_team(plan="pro")
    for seats in (5, 5, 6, 5, 5):
        (change,) = put(app, team, seats=seats, effective="next_period")["scheduled"]
        assert change["seats"] == seats
    assert app.sql("SELECT count(*) FROM team_changes") == [(4,)]


def test_a_team_is_not_erased_while_an_adjustment_is_on_no_statement(app):
    team = app.new_team(plan="pro", effective="2027-01-01")
    put(app, team, status="cancelled")
    close_on(app, "2027-02-05")
    app.ingest(team, row(counterfactual_input_tokens=600 + 4000, ts="2027-01-20T12:00:00Z"))
    path = f"/v1/teams/{team.name}"
    assert code_of(app.request, "DELETE", path, confirm=team.name) == "unbilled_contract"
    close_on(app, "2027-03-05")
    assert app.request("GET", f"{path}/statements/2")["amount_due_usd"] == "9.00"
    app.request("DELETE", path, confirm=team.name)


def test_a_price_for_overage_that_can_never_be_charged_is_pointed_out(app):
    answer = app.request("PUT", "/v1/plans/metered", {"charges": CONTRACT["charges"]})
    assert "never charged" in answer["warnings"][0]
    (warning,) = app.request("PUT", "/v1/plans/metered", {"included": 0})["warnings"]
    assert "from their next period" in warning

"""Which lines go to Stripe, and which wait for the operator."""

import json

import pytest
from pydantic import ValidationError

from tests.server.in_process import seconds
from tests.stripe.billing import AMOUNTS
from tests.support.stripe import LIVE_KEY, TEST_KEY
from truetally_server.billing.stripe import store
from truetally_server.platform.errors import Problem
from truetally_server.platform.settings import Settings

SENT = {("sent", None)}


def refusal(call, *arguments, **options):
    with pytest.raises(Problem) as raised:
        call(*arguments, **options)
    return raised.value.code


def test_each_line_becomes_an_item(billing, stripe, customer, closed):
    billing.send()
    assert [(item["description"], item["amount"]) for item in stripe.items] == [
        ("Plan fee, 2027-01-01 to 2027-01-31", 3000),
        ("Seats, 2027-01-01 to 2027-01-31", 2000),
        ("Overage, 2027-01-01 to 2027-01-31", 500),
    ]
    january = {"start": seconds("2027-01-01T00:00Z"), "end": seconds("2027-01-31T23:59:59Z")}
    for item, charge in zip(stripe.items, billing.charges(closed), strict=True):
        assert (item["customer"], item["currency"], item["period"]) == (customer, "usd", january)
        assert (charge["state"], charge["item_id"]) == ("sent", item["id"])
        assert item["metadata"]["truetally_charge"] == charge["reference"]
    statement = billing.app.request("GET", f"/v1/teams/{closed.name}/statements/1")
    assert billing.app.request("GET", "/v1/stripe") == {
        "mode": "test",
        "states": {"sent": {"charges": 3, "amount_usd": statement["amount_due_usd"]}},
    }
    requests = len(stripe.requests)
    billing.send(after_hours=100)
    assert len(stripe.requests) == requests
    assert "telemetry" not in json.dumps(stripe.requests).lower()


def test_a_void_in_a_closed_period_becomes_a_negative_item(billing, stripe, customer, closed):
    billing.send()
    billing.app.run(billing.app.voiding(closed, "first"))
    billing.close("03")
    billing.send()
    assert stripe.amounts(customer) == sorted([*AMOUNTS, 3000, 2000, -500])
    assert stripe.items[-1]["description"] == "Adjustment, 2027-01-01 to 2027-01-31"


def test_a_statement_is_not_stored_without_its_charges(billing, customer, monkeypatch):
    team = billing.new_team(customer)
    with monkeypatch.context() as patch:
        patch.setattr(store, "charges_of", lambda *_: 1 / 0)
        with pytest.raises(ZeroDivisionError):
            billing.close()
    assert billing.app.statements(team) == []
    billing.close()
    assert len(billing.charges(team)) == 3


def test_a_customer_set_after_the_close_is_charged_only_on_release(billing, stripe, customer):
    team = billing.new_team(None)
    billing.close()
    assert refusal(billing.decide, team, "release") == "stripe_customer_missing"
    billing.set_customer(team, customer)
    billing.send()
    assert (billing.states(team), stripe.requests) == ({("skipped", "no_customer")}, [])
    billing.decide(team, "release")
    billing.send()
    assert stripe.amounts(customer) == AMOUNTS
    assert refusal(billing.decide, team, "release") == "nothing_to_do"
    assert refusal(billing.decide, team, "release", statement=2) == "charge_not_found"
    assert refusal(billing.decide, team, "release", statement=2**40) == "charge_not_found"
    assert billing.app.request("GET", "/v1/audit")["items"][0]["action"] == "stripe.release"


@pytest.mark.parametrize(("key_at_close", "reason"), [(None, "no_key"), (TEST_KEY, "other_mode")])
def test_a_live_key_sends_nothing_from_before_it(billing, stripe, customer, key_at_close, reason):
    billing.set_key(key_at_close)
    team = billing.new_team(customer)
    billing.close()
    stripe.key = LIVE_KEY
    billing.set_key(LIVE_KEY)
    billing.send()
    assert (billing.states(team), stripe.requests) == ({("in_review", reason)}, [])
    billing.decide(team, "release")
    billing.send()
    assert stripe.amounts(customer) == AMOUNTS
    assert {charge["mode"] for charge in billing.charges(team)} == {"live"}


def test_an_unpriced_row_stops_the_whole_statement(billing, stripe, customer):
    team = billing.new_team(customer, {"charges": {"fee_usd": "30", "savings_percent": "20"}})
    billing.close()
    billing.send(after_hours=100)
    assert (billing.states(team), stripe.requests) == ({("in_review", "incomplete")}, [])
    assert refusal(billing.decide, team, "retry") == "nothing_to_do"
    billing.decide(team, "release")
    billing.send()
    assert stripe.amounts(customer) == [3000]


@pytest.mark.parametrize("flag", ["summed_turns", "unclear_counts"])
def test_a_row_that_no_rate_can_price_says_so_and_stops_one_statement_until_release(
    billing, stripe, customer, flag
):
    app, model = billing.app, "claude-sonnet-4-5"
    charges = {"fee_usd": "30", "overage_usd": "1"}
    team = billing.new_team(customer, {"meter": "cost_usd", "included": 0, "charges": charges})
    app.run(app.voiding(team, "first"))
    row = {"request_id": "r", "model": model, "billed_input_tokens": 300_000, "units": {flag: 1}}
    app.ingest(team, row)
    app.request("PUT", f"/v1/prices/{model}", {"input": 1, "since": "2026-01-01"})
    path = f"/v1/teams/{team.name}"
    assert app.request("POST", f"{path}/late-prices")["priced_rows"] == 0
    (listed,) = app.request("GET", f"{path}/unpriced-models")["items"]
    assert (listed["has_price"], [each["code"] for each in listed["reasons"]]) == (False, [flag])
    assert "No rate can give it" in " ".join(app.request("GET", f"{path}/rows/r")["explanation"])

    billing.close()
    assert app.recount(team, app.request("GET", f"{path}/statements/1")) == set()
    assert "Release it" in billing.charges(team)[0]["detail"]
    billing.decide(team, "release")
    billing.close("03")
    billing.send()
    assert (billing.states(team), stripe.amounts(customer)) == (SENT, [3000, 3000])


def test_a_changed_customer_is_charged_only_on_release(billing, stripe, closed):
    billing.set_customer(closed, other := billing.new_customer())
    billing.send()
    assert (billing.states(closed), stripe.items) == ({("in_review", "customer_changed")}, [])
    billing.decide(closed, "release")
    billing.send()
    assert stripe.amounts(other) == AMOUNTS


def test_a_deleted_customer_fails_until_it_is_replaced(billing, stripe, customer, closed):
    neighbour = billing.new_team(billing.new_customer())
    billing.close()
    stripe.customers.remove(customer)
    billing.send()
    assert (billing.states(closed), billing.states(neighbour)) == ({("failed", "refused")}, SENT)
    assert "No such customer" in billing.charges(closed)[0]["detail"]
    billing.set_customer(closed, other := billing.new_customer())
    billing.decide(closed, "retry")
    billing.send()
    assert (billing.states(closed), stripe.amounts(other)) == (SENT, AMOUNTS)


def test_a_refused_line_spares_the_others_and_can_be_skipped(billing, stripe, customer):
    team = billing.new_team(customer, {"charges": {"fee_usd": "1000000", "seat_fee_usd": "10"}})
    billing.close()
    billing.send()
    assert [charge["state"] for charge in billing.charges(team)] == ["failed", "sent"]
    assert [charge["state"] for charge in billing.decide(team, "skip")] == ["skipped", "sent"]


def test_a_rejected_key_is_not_shown_and_the_right_one_catches_up(billing, stripe, closed, caplog):
    billing.set_key("sk_test_revokedsecret")
    billing.send()
    assert billing.states(closed) == {("waiting", "key_rejected")}
    assert "revokedsecret" not in json.dumps(billing.charges(closed)) + caplog.text
    billing.set_key(TEST_KEY)
    billing.send(after_hours=1)
    assert billing.states(closed) == SENT


def test_erasing_a_team_with_an_unsent_charge_needs_force(billing, stripe, customer):
    teams = [billing.new_team(customer) for _ in range(2)]
    for team in teams:
        billing.app.request("PUT", f"/v1/teams/{team.name}", {"status": "cancelled"})
    billing.close()

    def erase(team, **params):
        billing.app.request("DELETE", f"/v1/teams/{team.name}", confirm=team.name, **params)

    assert refusal(erase, teams[0]) == "unsent_charge"
    erase(teams[0], force="true")
    billing.send()
    assert stripe.amounts(customer) == AMOUNTS
    erase(teams[1])


def test_charges_come_in_pages_and_by_state(billing, closed):
    billing.new_team(None)
    billing.close()

    def page(**params):
        return billing.app.request("GET", "/v1/stripe/charges", **params)

    first = page(limit=4)
    assert first["items"] + page(cursor=first["next"])["items"] == page()["items"]
    assert len(page()["items"]) == 6
    assert page(state=["waiting", "failed"])["items"] == billing.charges(closed)


@pytest.mark.parametrize(
    "setting",
    [
        {"stripe_key": "pk_live_mistaken"},
        {"stripe_key": "sk_live_mistaken\nHeader: 1"},
        {"stripe_url": "http://mistaken.example"},
    ],
)
def test_a_bad_setting_is_refused_without_being_shown(setting):
    with pytest.raises(ValidationError, match="must") as raised:
        Settings(**setting)
    assert "mistaken" not in str(raised.value)

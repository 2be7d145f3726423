"""Plans, a team's terms and its top-ups, through the API of a real server."""

import secrets

import pytest

from tests.support.servers import row

LIMIT = {"name": "opus-daily", "meter": "cost_usd", "window": "day", "amount": "25"}
CHARGES = {"fee_usd": "30", "seat_fee_usd": "10", "overage_usd": "2", "overage_per": 1_000_000}
HARD = {"included": 1000, "enforcement": "hard"}


@pytest.fixture
def plan(server):
    path = f"/v1/plans/plan-{secrets.token_hex(4)}"
    return lambda body=None: server.call("GET" if body is None else "PUT", path, body)


def refusal(response):
    return response.status_code, response.json()["detail"].partition(":")[0]


def test_a_plan_keeps_its_limits_and_charges_until_they_are_replaced(plan):
    made = plan({"per_seat": 5, "limits": [LIMIT], "charges": CHARGES}).json()
    assert made["included"] == 0
    assert made["limits"] == [LIMIT | {"per": "team", "models": [], "enforcement": "soft"}]
    assert made["charges"] == CHARGES | {"savings_percent": "0"}
    edited = plan({"per_seat": 6}).json()
    assert "from their next period" in edited.pop("warnings")[0]
    assert edited == plan().json() == made | {"per_seat": 6}
    cleared = plan({"limits": [], "charges": None, "included": None}).json()
    assert (cleared["limits"], cleared["charges"], cleared["included"]) == ([], None, None)


@pytest.mark.parametrize(
    ("body", "field"),
    [
        ({"limits": [LIMIT, LIMIT]}, "limits.1.name"),
        ({"limits": [LIMIT | {"name": "main"}]}, "limits.0.name"),
        ({"limits": [LIMIT | {"window": "hour"}]}, "limits.0.window"),
        ({"limits": [LIMIT | {"meter": "requests", "amount": "1.5"}]}, "limits.0.amount"),
        ({"limits": [LIMIT | {"models": ["a\0"]}]}, "limits.0.models"),
        ({"limits": [LIMIT | {"name": f"l{n}"} for n in range(11)]}, "limits"),
        ({"charges": {"overage_usd": 2}}, "charges.overage_per"),
        ({"charges": {"savings_percent": 101}}, "charges.savings_percent"),
        ({"charges": {"fee": 1}}, "charges.fee"),
        ({"included": None, "per_seat": 1}, "included"),
        ({"thresholds": [0]}, "thresholds"),
    ],
)
def test_a_bad_plan_is_refused_by_its_field_and_not_made(plan, body, field):
    assert refusal(plan(body)) == (422, field)
    assert plan().status_code == 404


@pytest.mark.parametrize(
    ("body", "field"),
    [
        ({"seats": 2, "effective": "2020-01-01"}, "effective"),
        ({"seats": 2, "effective": "soon"}, "effective"),
        ({"effective": "next_period"}, "effective"),
        ({"status": "paused"}, "status"),
        ({"stripe_customer": "acct_1"}, "stripe_customer"),
    ],
)
def test_bad_terms_are_refused_by_their_field(team, body, field):
    assert refusal(team.call("PUT", "", body)) == (422, field)


def test_tokens_do_not_become_dollars(plan):
    plan({"included": 5_000_000})
    assert refusal(plan({"meter": "saved_usd"})) == (422, "meter")
    assert plan({"meter": "saved_usd", "included": "12.5"}).json()["included"] == "12.5"


def test_a_plan_with_only_a_member_cap_does_not_block_the_team(server):
    team = server.new_team({"member_cap": 400, "enforcement": "hard"})
    team.send(row(member="ana"))
    assert (team.quota()["limit"], team.quota()["allowed"]) == (None, True)
    assert [team.quota(member=name)["allowed"] for name in ("ana", "bo")] == [False, True]
    assert team.call("POST", "/top-ups", {"amount": 1}).json()["code"] == "no_plan"


def test_a_change_that_blocks_a_team_says_so_once(server):
    team = server.new_team({"per_seat": 300, "enforcement": "hard"}, seats=2)
    team.send(row())
    blocked = [f"{team.name} is now blocked by its main limit."]
    assert team.ok("PUT", "", {"seats": 1})["warnings"] == blocked
    assert "warnings" not in team.ok("PUT", "", {"seats": 0})
    assert "warnings" not in team.ok("PUT", "", {"seats": 2})
    assert server.ok("PUT", f"/v1/plans/{team.name}", {"per_seat": 200})["warnings"] == blocked
    suspended = team.ok("PUT", "", {"status": "suspended"})
    assert suspended["warnings"] == [f"{team.name} is now blocked because it is suspended."]


def test_a_further_limit_that_is_already_reached_says_so(server):
    team = server.new_team(HARD)
    team.send(row())
    limit = {"name": "one", "meter": "requests", "window": "period", "amount": 1}
    edit = {"limits": [limit | {"enforcement": "hard"}]}
    edited = server.ok("PUT", f"/v1/plans/{team.name}", edit)
    assert edited["warnings"] == [f"{team.name} is now blocked by the limit one."]


def test_a_change_that_stops_a_top_up_says_so(server):
    team = server.new_team(HARD)
    team.ok("POST", "/top-ups", {"amount": 5, "id": "launch"})
    edit = {"meter": "requests", "included": 9}
    (warning,) = server.ok("PUT", f"/v1/plans/{team.name}", edit)["warnings"]
    assert f"The top-up launch of {team.name} stops counting" in warning


def test_a_mistaken_top_up_is_cancelled(server):
    team = server.new_team(HARD)
    typo = {"amount": 5_000_000, "id": "typo"}
    team.ok("POST", "/top-ups", typo)
    team.send(row(), row(), row())
    cancelled = team.ok("DELETE", "/top-ups/typo")
    assert cancelled.pop("warnings") == [f"{team.name} is now blocked by its main limit."]
    assert (cancelled["state"], cancelled["balance"]) == ("cancelled", 0)
    assert team.quota()["limit"] == 1000
    assert (
        team.ok("GET", "/top-ups")["items"] == [team.ok("DELETE", "/top-ups/typo")] == [cancelled]
    )
    assert team.call("POST", "/top-ups", typo).status_code == 409
    assert team.call("DELETE", "/top-ups/other").status_code == 404
    entries = team.ok("GET", "/audit")["items"]
    (entry,) = (each for each in entries if each["action"] == "top_up.cancelled")
    assert typo.items() <= entry["details"].items()


def test_an_unbilled_contract_is_erased_only_by_force(server):
    team = server.new_team({"charges": {"fee_usd": 30}})
    assert team.call("DELETE", confirm=team.name).json()["code"] == "unbilled_contract"
    team.send(row())
    team.ok("DELETE", confirm=team.name, force=True)
    assert team.call("GET").status_code == 404


def test_a_stripe_customer_is_kept_until_it_is_cleared(server):
    team = server.new_team(stripe_customer="cus_123")
    assert team.ok("PUT", "", {"seats": 2})["stripe_customer"] == "cus_123"
    assert team.ok("PUT", "", {"stripe_customer": None})["stripe_customer"] is None

"""Every route of the API, walked with every kind of credential, the other team's included."""

import re
import secrets
from datetime import UTC, datetime

import pytest

from tests.support.price_lists import price_list
from tests.support.receiver import Receiver
from tests.support.servers import METRICS_TOKEN, OPERATOR_TOKEN, bearer, row, sql
from tests.support.signed import close_at
from truetally_server.app import create_api

OPERATOR = {"operator"}
INGEST = {"ingest"}
ADMIN = {"admin", *OPERATOR}
READ_TEAM = {"read", *ADMIN}
READ_OWN = {"bound", *READ_TEAM}
ANY_KEY = {"metrics", *INGEST, *READ_OWN}
PUBLIC = {"nobody", *ANY_KEY}

TEAM = "/v1/teams/{team}"
WEBHOOK_ROUTES = [
    "POST {}/webhooks",
    "GET {}/webhooks",
    "POST {}/webhooks/{{webhook_id}}/test",
    "GET {}/webhooks/deliveries",
    "GET {}/webhooks/deliveries/{{delivery_id}}",
    "POST {}/webhooks/deliveries/{{delivery_id}}/retry",
    "DELETE {}/webhooks/{{webhook_id}}",
]
WHO_MAY = {
    "GET /healthz": PUBLIC,
    "GET /readyz": PUBLIC,
    "GET /v1/signing-keys": PUBLIC,
    "GET /metrics": {"metrics", *OPERATOR},
    "GET /v1/me": ANY_KEY,
    "GET /v1/me/times": ANY_KEY - {"metrics", *OPERATOR},
    "GET /v1/me/succeeds/{key_id}": INGEST,
    "POST /v1/me/unchecked-calls": INGEST,
    "POST /v1/events": INGEST,
    "POST /ledger": INGEST,
    **{f"POST /v1/{signal}": INGEST for signal in ("logs", "traces", "metrics")},
    "POST /v1/keys": OPERATOR,
    "GET /v1/keys": OPERATOR,
    "DELETE /v1/keys/{key_id}": OPERATOR,
    "POST /v1/operators": OPERATOR,
    "GET /v1/operators": OPERATOR,
    "POST /v1/operators/{operator_id}/tokens": OPERATOR,
    "DELETE /v1/operators/{operator_id}": OPERATOR,
    "GET /v1/expiring-keys": OPERATOR,
    "GET /v1/audit": OPERATOR,
    "GET /v1/clock": OPERATOR,
    "PUT /v1/clock": OPERATOR,
    "GET /v1/plans": OPERATOR,
    "PUT /v1/plans/{plan}": OPERATOR,
    "GET /v1/plans/{plan}": OPERATOR,
    "GET /v1/prices": OPERATOR,
    "PUT /v1/prices/{model}": OPERATOR,
    "GET /v1/prices/{model}": OPERATOR,
    "DELETE /v1/prices/{model}": OPERATOR,
    "GET /v1/unpriced-models": OPERATOR,
    "POST /v1/late-prices": OPERATOR,
    "POST /v1/repricings": OPERATOR,
    "GET /v1/price-list": OPERATOR,
    "PUT /v1/price-list": OPERATOR,
    "GET /v1/usage": OPERATOR,
    "GET /v1/problems": OPERATOR,
    "POST /v1/voids": OPERATOR,
    "GET /v1/quotas": OPERATOR,
    "POST /v1/signing-keys": OPERATOR,
    "GET /v1/statements": OPERATOR,
    "GET /v1/stripe": OPERATOR,
    "GET /v1/stripe/charges": OPERATOR,
    "GET /v1/teams": OPERATOR,
    **{route.format("/v1"): OPERATOR for route in WEBHOOK_ROUTES},
    f"POST {TEAM}/holds": INGEST,
    f"GET {TEAM}/quota": READ_OWN,
    f"GET {TEAM}/usage": READ_OWN,
    f"GET {TEAM}/export": READ_OWN,
    f"GET {TEAM}/rows/{{request_id}}": READ_OWN,
    f"GET {TEAM}/reconciliation": READ_OWN,
    f"POST {TEAM}/reconciliation/days": READ_OWN,
    f"POST {TEAM}/reconciliation/rows": READ_OWN,
    f"GET {TEAM}": READ_TEAM,
    f"GET {TEAM}/audit": READ_TEAM,
    f"GET {TEAM}/members": READ_TEAM,
    f"GET {TEAM}/problems": READ_TEAM,
    f"GET {TEAM}/prices/{{model}}": READ_TEAM,
    f"GET {TEAM}/unpriced-models": READ_TEAM,
    f"POST {TEAM}/receipts": READ_TEAM,
    f"GET {TEAM}/bill": READ_TEAM,
    f"GET {TEAM}/statements": READ_TEAM,
    f"GET {TEAM}/statements/{{number}}": READ_TEAM,
    f"GET {TEAM}/top-ups": READ_TEAM,
    f"PUT {TEAM}/members/{{member}}": ADMIN,
    f"POST {TEAM}/keys": ADMIN,
    f"GET {TEAM}/keys": ADMIN,
    f"DELETE {TEAM}/keys/{{key_id}}": ADMIN,
    **{route.format(TEAM): ADMIN for route in WEBHOOK_ROUTES},
    f"PUT {TEAM}": OPERATOR,
    f"POST {TEAM}/top-ups": OPERATOR,
    f"DELETE {TEAM}/top-ups/{{top_up}}": OPERATOR,
    f"DELETE {TEAM}/changes/{{change}}": OPERATOR,
    f"POST {TEAM}/statements/{{number}}/stripe": OPERATOR,
    f"POST {TEAM}/voids": OPERATOR,
    f"POST {TEAM}/checks": OPERATOR,
    f"PUT {TEAM}/prices/{{model}}": OPERATOR,
    f"DELETE {TEAM}/prices/{{model}}": OPERATOR,
    f"POST {TEAM}/late-prices": OPERATOR,
    f"POST {TEAM}/repricings": OPERATOR,
    f"POST {TEAM}/members/anonymize": OPERATOR,
    f"DELETE {TEAM}": OPERATOR,
}


def furnished(server, receiver):
    """A team with one of everything that a path can name."""
    team = server.new_team({"included": 1000})
    stored = row(member="dev-1")
    team.send(stored)
    webhook_id = team.ok("POST", "/webhooks", {"url": receiver.url})["id"]
    return team, {
        "team": team.name,
        "request_id": stored["request_id"],
        "key_id": team.ok("POST", "/keys", {})["id"],
        "top_up": team.ok("POST", "/top-ups", {"amount": 1})["id"],
        "change": 1,
        "operator_id": "op_0",
        "webhook_id": webhook_id,
        "delivery_id": team.ok("POST", f"/webhooks/{webhook_id}/test")["id"],
    }


def add_statement(team):
    backdate = """
        WITH t AS (UPDATE teams SET created_at = now() - interval '70 days' WHERE name = $1
                   RETURNING id)
        UPDATE team_state SET version = version + 1 FROM t WHERE team_id = t.id"""
    sql(team.server.database_url, backdate, team.name)
    close_at(team.server.database_url, datetime.now(UTC))
    charge = """
        INSERT INTO stripe_charges (
            team_id, statement, line, reference, description, cents, state,
            starts_at, ends_at, state_since, next_attempt_at, key_usable_at)
        SELECT id, 1, 1, 'r', 'Fee', 1, 'in_review', now(), now(), now(), now(), now()
        FROM teams WHERE name = $1"""
    sql(team.server.database_url, charge, team.name)


def with_own_target(call, route, names):
    """Return `names`, with a new object for a route that needs its own or uses one up."""
    method, path = route.split()

    def make(route, names=names):
        return call(route, names, OPERATOR_TOKEN).raise_for_status().json()

    owner = TEAM if "{team}" in path else "/v1"
    if "/webhooks/" in path and "_id}" in path and (method == "DELETE" or owner != TEAM):
        names = names | {"webhook_id": make(f"POST {owner}/webhooks")["id"]}
        test = make(f"POST {owner}/webhooks/{{webhook_id}}/test", names)
        return names | {"delivery_id": test["id"]}
    if route == "DELETE /v1/keys/{key_id}":
        return names | {"key_id": make("POST /v1/keys")["id"]}
    if "{operator_id}" in path:
        return names | {"operator_id": make("POST /v1/operators")["id"]}
    if method == "DELETE" and "/prices/" in path:
        make(f"PUT {path}")
    if "/changes/" in path:
        return names | {"change": make(f"PUT {TEAM}")["scheduled"][0]["number"]}
    if path.endswith("/anonymize"):
        make(f"PUT {TEAM}/members/{{member}}")
    return names


@pytest.fixture
def walk(start_server):
    server = start_server(webhooks_allow_private=True)
    with Receiver() as receiver:
        bodies = {
            "events": row(),
            "ledger": row(),
            "holds": {"request_id": "held", "amount": 1},
            "clock": {"date": str(datetime.now(UTC).date())},
            "unchecked-calls": {"calls": 1},
            "top-ups": {"amount": 1},
            "{team}": {"seats": 2, "effective": "next_period"},
            "voids": {"where": {"op": "none"}, "reason": "test"},
            "stripe": {"action": "skip"},
            "anonymize": {"member": "dev-2"},
            "webhooks": {"url": receiver.url},
            "{model}": {"input": 1, "output": 1, "since": "2020-01-01"},
            "repricings": {"model": "gpt-5"},
            "price-list": price_list(),
            "days": {"days": [{"day": "2027-01-01", "rows": 1, "digest": 1}]},
            "rows": {"rows": [["r", 1, None, None]]},
        }

        def call(route, names, key, invalid=False):
            method, template = route.split()
            names = {"plan": "p", "model": "gpt-5", "member": "dev-2", "number": 1, **names}
            has_body = method in ("POST", "PUT")
            body = bodies.get(template.rpartition("/")[2], {}) if has_body else None
            query = {"since": "2020-01-01", "confirm": names["team"]} if method == "DELETE" else {}
            if route == "POST /v1/operators":
                body = {"name": secrets.token_hex(4), "role": "viewer"}
            if invalid:
                body, query = [], dict.fromkeys(("limit", "at", "from", "since"), "x")
            return server.call(method, template.format(**names), body, key, **query)

        yield call, furnished(server, receiver), furnished(server, receiver)


def test_every_route_has_a_case():
    paths = create_api().openapi()["paths"]
    assert {f"{method.upper()} {path}" for path in paths for method in paths[path]} == set(WHO_MAY)


def test_another_teams_key_finds_nothing(walk):
    call, (victim, theirs), (other, ours) = walk
    key = other.new_key("ingest", "read", "admin")
    for route, allowed in WHO_MAY.items():
        response = call(route, theirs, key)
        if "{team}" in route:
            assert (response.status_code, response.json()["code"]) == (404, "team_not_found"), route
            assert call(route, theirs, key, invalid=True).json() == response.json(), route
        elif allowed <= {"operator", "metrics"}:
            assert response.status_code == 403, route
        assert victim.name not in response.text
        if "{team}" in route and "_id}" in route:
            # The other team's object, under a path of its own team.
            assert call(route, theirs | {"team": ours["team"]}, key).status_code == 404, route
    assert victim.quota()["used"] == 400


def test_each_credential_may_do_exactly_its_part(walk):
    call, (team, names), _ = walk
    add_statement(team)
    keys = {
        "nobody": "wrong",
        "metrics": METRICS_TOKEN,
        "ingest": team.new_key("ingest"),
        "bound": team.new_key("read", member="dev-1"),
        "read": team.new_key("read"),
        "admin": team.new_key("admin"),
        "operator": OPERATOR_TOKEN,
    }
    for route, allowed in WHO_MAY.items():
        for role, key in keys.items():
            invalid = call(route, names, key, invalid=True)
            if role in allowed:
                response = call(route, with_own_target(call, route, names), key)
                assert invalid.status_code < 500, route
                assert response.is_success, (route, role, response.text)
            else:
                response = call(route, names, key)
                assert response.status_code == (401 if role == "nobody" else 403), (route, role)
                assert invalid.json() == response.json(), (route, role)


def test_a_fleet_key_may_do_only_what_an_ingest_key_may(walk):
    call, (team, names), _ = walk
    key = team.server.ok("POST", "/v1/keys", {})["key"]
    for route in (route for route, allowed in WHO_MAY.items() if "ingest" not in allowed):
        assert call(route, names, key).status_code == 403, route
    team.server.http.headers["Truetally-Team"] = team.name
    for route, allowed in WHO_MAY.items():
        response = call(route, names, key)
        assert response.is_success if "ingest" in allowed else response.status_code == 403, route


def test_a_permitted_key_hears_what_is_wrong_with_any_path(server, team):
    ingest = team.new_key("ingest")
    for route in (route for route in WHO_MAY if "{" in route):
        method, template = route.split()
        key, name = (ingest, team.name) if WHO_MAY[route] == INGEST else (OPERATOR_TOKEN, "%00")
        path = re.sub(r"{\w+}", "%00", template.replace("{team}", name))
        assert server.call(method, path, key=key).status_code == 422, route


def test_a_key_is_checked_before_a_body_that_is_not_json(server, team):
    keys = ("wrong", team.key, OPERATOR_TOKEN)
    answers = [server.http.put(team.path, content="{", headers=bearer(key)) for key in keys]
    assert [answer.status_code for answer in answers] == [401, 403, 400]

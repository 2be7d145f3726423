"""Every route of the API, walked with every kind of credential, the other team's included.

test_isolation_of_pages.py does the same for the console.
"""

import re
import secrets
from datetime import UTC, datetime

import pytest

from tests.support.credentials import Doomed, live_credentials
from tests.support.price_lists import price_list
from tests.support.receiver import Receiver
from tests.support.servers import OPERATOR_TOKEN, bearer, row, sql
from tests.support.signed import close_at
from truetally_server.app import create_api

# A viewer is in no set: `who_may` adds it to whatever only reads.
OPERATOR = {"operator", "owner"}
INGEST = {"ingest", "fleet"}
ADMIN = {"admin", *OPERATOR}
READ_TEAM = {"read", *ADMIN}
READ_OWN = {"bound", *READ_TEAM}
ANY_KEY = {"metrics", *INGEST, *READ_OWN}
PUBLIC = {"nobody", *ANY_KEY}

SECRET_PATH = "secret-path"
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
# A viewer may use these besides every GET.
POSTS_THAT_READ = {
    f"POST {TEAM}/receipts",
    f"POST {TEAM}/reconciliation/days",
    f"POST {TEAM}/reconciliation/rows",
    f"POST {TEAM}/checks",
}
DRY_RUNS = [f"POST {path}/{name}" for path in (TEAM, "/v1") for name in ("voids", "repricings")]


def who_may(route):
    only_reads = route.startswith("GET") or route in POSTS_THAT_READ
    return WHO_MAY[route] | ({"viewer"} if only_reads and WHO_MAY[route] >= OPERATOR else set())


def furnished(server, receiver):
    """A team with one of everything that a path can name."""
    team = server.new_team({"included": 1000})
    stored = row(member="dev-1")
    team.send(stored)
    webhook_id = team.ok("POST", "/webhooks", {"url": f"{receiver.url}/{SECRET_PATH}"})["id"]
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
        prices = price_list()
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
            "webhooks": {"url": f"{receiver.url}/{SECRET_PATH}"},
            "{model}": {"input": 1, "output": 1, "since": "2020-01-01"},
            "repricings": {"model": "gpt-5"},
            "days": {"days": [{"day": "2027-01-01", "rows": 1, "digest": 1}]},
            "rows": {"rows": [["r", 1, None, None]]},
        }

        def call(route, names, key, invalid=False, **fields):
            method, template = route.split()
            names = {"plan": "p", "model": "gpt-5", "member": "dev-2", "number": 1, **names}
            has_body = method in ("POST", "PUT")
            body = bodies.get(template.rpartition("/")[2], {}) | fields if has_body else None
            query = {"since": "2020-01-01", "confirm": names["team"]} if method == "DELETE" else {}
            if route == "POST /v1/operators":
                body = {"name": secrets.token_hex(4), "role": "viewer"}
            if route == "PUT /v1/price-list":
                body = prices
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
        elif allowed <= {"metrics", *OPERATOR}:
            assert response.status_code == 403, route
        assert victim.name not in response.text
        if "{team}" in route and "_id}" in route:
            # The other team's object, under a path of its own team.
            assert call(route, theirs | {"team": ours["team"]}, key).status_code == 404, route
    assert victim.quota()["used"] == 400


def test_each_credential_may_do_exactly_its_part(walk):
    call, (team, names), _ = walk
    add_statement(team)
    keys = {"nobody": "wrong", **live_credentials(team)}
    for route in WHO_MAY:
        # Only one can erase the team, or decide about its one charge.
        is_final = route in (f"DELETE {TEAM}", f"POST {TEAM}/statements/{{number}}/stripe")
        for role, key in keys.items():
            team.server.http.headers["Truetally-Team"] = team.name if role == "fleet" else ""
            invalid = call(route, names, key, invalid=True)
            if role not in who_may(route):
                response = call(route, names, key)
                assert response.status_code == (401 if role == "nobody" else 403), (route, role)
                assert invalid.json() == response.json(), (route, role)
                continue
            assert invalid.status_code < 500, route
            if is_final and role == "owner":
                assert invalid.status_code == 422, route
            else:
                response = call(route, with_own_target(call, route, names), key)
                assert response.is_success, (route, role, response.text)


def test_a_viewer_changes_nothing_and_sees_no_secret(walk):
    call, (team, names), _ = walk
    add_statement(team)
    call("POST /v1/webhooks", names, OPERATOR_TOKEN).raise_for_status()
    keys = live_credentials(team)

    def changes():
        log = team.server.ok("GET", "/v1/audit", only="changes")["items"]
        return [entry for entry in log if entry["actor"] != "service"]

    before = changes()
    assert SECRET_PATH in call("GET /v1/webhooks", names, keys["owner"]).text
    answers = [call(route, names, keys["viewer"]) for route in WHO_MAY]
    for route in DRY_RUNS:
        answers.append(call(route, names, keys["viewer"], dry_run=True).raise_for_status())
        assert call(route, names, keys["admin"], dry_run=True).status_code == 403
    for route in (route for route in WHO_MAY if route not in DRY_RUNS):
        if "viewer" not in who_may(route):
            assert call(route, names, keys["viewer"], dry_run=True).status_code == 403, route
    assert changes() == before
    seen = "".join(answer.text for answer in answers)
    assert [secret for secret in (SECRET_PATH, "whsec_", *keys.values()) if secret in seen] == []


def test_what_has_expired_or_was_revoked_may_do_nothing(walk):
    call, (team, names), _ = walk
    team.server.http.headers["Truetally-Team"] = team.name
    doomed = Doomed(team)
    # Twice, so that each of two replicas has the keys in its cache.
    for key in doomed.keys.values():
        assert [call("GET /v1/me", names, key).status_code for _ in range(2)] == [200, 200]
    doomed.end()
    for route in (route for route, allowed in WHO_MAY.items() if "nobody" not in allowed):
        for name, key in doomed.keys.items():
            response = call(route, names, key)
            assert response.status_code == 401, (route, name)
            assert ("revoked" if "revoked" in name else "expired at") in response.text, route


def test_a_fleet_key_that_names_no_team_reads_and_changes_nothing(walk):
    call, (team, names), _ = walk
    key = team.server.ok("POST", "/v1/keys", {})["key"]
    for route in (route for route, allowed in WHO_MAY.items() if "fleet" not in allowed):
        assert call(route, names, key).status_code == 403, route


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

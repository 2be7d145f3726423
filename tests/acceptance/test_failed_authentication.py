"""Refused keys are counted, and logged within a bound and without the key."""

import json

from tests.console.visitor import Visitor
from tests.support.servers import bearer, row, sql
from truetally_server.api.failed_authentication import MAX_LINES_PER_MINUTE

FAILURES = "truetally_authentication_failures_total"
WRONG = "tt_0123456789ab_a-secret-of-another-service"


def logged(server):
    lines = map(json.loads, filter(lambda line: line.startswith("{"), server.log.splitlines()))
    return [line for line in lines if line["message"] == "authentication failed"]


def test_each_refusal_counts_once_wherever_it_happens(start_server):
    server = start_server(alone=True)
    team, http = server.new_team(), server.http
    assert server.metric(FAILURES) == 0
    wrong = bearer(WRONG)
    answers = [
        team.post(row(), WRONG),
        http.post("/v1/logs", json={}, headers=wrong),
        http.get(f"/v1/teams/{WRONG}/quota", params={"key": WRONG}, headers=wrong),
        http.put(team.path, content="{", headers=wrong),
        http.put(team.path, content=" " * 100_000, headers=wrong),
        http.get("/metrics", headers=wrong),
    ]
    assert {answer.status_code for answer in answers} == {401}
    assert http.get("/v1/me").status_code == 401
    assert team.call("GET", "/keys", key=team.key).status_code == 403
    old = team.ok("POST", "/keys", {"scopes": ["read"], "expires_at": "2999-01-01T00:00:00Z"})
    sql(server.database_url, "UPDATE api_keys SET expires_at = now() WHERE id = $1", old["id"])
    with Visitor(server.url) as browser:
        browser.sign_in(WRONG)
        browser.sign_in(old["key"])
    reasons = ("unknown_key", "missing_key", "key_expired")
    assert [server.metric(FAILURES, reason=reason) for reason in reasons] == [7, 1, 1]
    first, *_, last = logged(server)
    assert (first["route"], first["address"]) == ("/v1/events", "127.0.0.1")
    assert (last["reason"], last["credential_id"]) == ("key_expired", old["id"])
    assert "a-secret" not in server.log
    assert old["key"] not in server.log


def test_many_refusals_are_all_counted_but_few_are_logged(start_server):
    server = start_server(alone=True)
    addresses = [f"fe80::1%{WRONG}", WRONG, *["192.0.2.0"] * 50]
    addresses += [f"198.51.100.1, 192.0.2.{number}" for number in range(1, 49)]
    for address in addresses:
        server.http.get("/v1/me", headers=bearer(WRONG) | {"X-Forwarded-For": address})
    assert server.metric(FAILURES) == 100
    lines = logged(server)
    assert len(lines) == MAX_LINES_PER_MINUTE
    assert [(line["forwarded_for"], line["unlogged_before"]) for line in lines[:4]] == [
        ("fe80::1", 0),
        (None, 0),
        ("192.0.2.0", 0),
        ("192.0.2.1", 49),
    ]
    assert "a-secret" not in server.log

import hashlib

import pytest

from tests.console.visitor import hidden_fields, words
from tests.support.servers import METRICS_TOKEN, OPERATOR_TOKEN, eventually, sql


def test_the_cookie_is_guarded_new_and_holds_no_key(visit, server):
    visitor = visit(None)
    visitor.get("/sign-in")
    before = visitor.cookies["truetally"]
    cookie = visitor.sign_in(f" {OPERATOR_TOKEN}\n").headers["set-cookie"]
    assert "HttpOnly" in cookie
    assert "SameSite=lax" in cookie
    assert "Secure" not in cookie
    assert before not in cookie
    stored = sql(server.database_url, "SELECT s::text FROM console_sessions s")
    digest = hashlib.sha256(OPERATOR_TOKEN.encode()).hexdigest()
    for secret in (OPERATOR_TOKEN, digest):
        assert secret not in cookie + str([record[0] for record in stored])
    assert not any(visitor.cookies["truetally"] in record[0] for record in stored)


@pytest.mark.parametrize(
    "headers", [{"X-Forwarded-Proto": "https"}, {"Forwarded": 'for=192.0.2.1;proto="https"'}]
)
def test_behind_a_tls_proxy_the_cookie_is_secure(visit, headers):
    visitor = visit(None, headers=headers)
    page = visitor.get("/sign-in")
    cookie = {"Cookie": page.headers["set-cookie"].partition(";")[0]}
    fields = hidden_fields(page) | {"key": OPERATOR_TOKEN}
    answer = visitor.post("/sign-in", data=fields, headers=cookie)
    assert answer.status_code == 303
    assert answer.headers["set-cookie"].startswith("__Host-truetally=")
    assert "Secure" in answer.headers["set-cookie"]


def test_a_credential_that_cannot_read_is_told_why(visit, team):
    visitor = visit(None)
    for key, reason in [
        (team.new_key("ingest"), "can only send rows"),
        (METRICS_TOKEN, "can only read /metrics"),
        ("tt_wrong", "unknown or has been revoked"),
    ]:
        page = visitor.sign_in(key)
        assert page.status_code == 403
        assert reason in words(page)
        assert key not in page.text
        assert not visitor.is_signed_in


def test_signing_out_ends_the_session_on_the_server(visit):
    visitor = visit()
    copy = visit(None, cookies=dict(visitor.cookies))
    assert copy.is_signed_in
    visitor.submit("/sign-out", shown_on="/")
    assert not copy.is_signed_in


def test_a_session_expires(visit, team, server):
    visitor = visit(team.key)
    age = """
        UPDATE console_sessions SET expires_at = expires_at - interval '1 hour' * $2
        WHERE team_id = (SELECT id FROM teams WHERE name = $1)"""
    sql(server.database_url, age, team.name, 11)
    assert visitor.is_signed_in
    sql(server.database_url, age, team.name, 1)
    assert not visitor.is_signed_in


def test_a_session_works_on_every_replica_and_dies_with_its_key(visit, start_server):
    first, second = start_server(), start_server(operator_token="a-new-operator-token" * 2)
    team = first.new_team()
    reader, operator = visit(team.key, on=first), visit(on=first)
    elsewhere = visit(None, on=second, cookies=dict(reader.cookies))
    assert elsewhere.get(f"/teams/{team.name}").status_code == 200
    assert not visit(None, on=second, cookies=dict(operator.cookies)).is_signed_in
    team.ok("DELETE", f"/keys/{team.ok('GET', '/keys')['items'][0]['id']}")
    assert not reader.is_signed_in
    eventually(lambda: not elsewhere.is_signed_in)


@pytest.mark.parametrize(
    "path",
    [
        "/sign-in",
        "/sign-out",
        "/new-team",
        "/teams/{}/plan",
        "/teams/{}/top-ups",
        "/teams/{}/keys",
        "/teams/{}/keys/key_0/revoke",
        "/teams/{}/receipt",
    ],
)
def test_every_form_needs_this_browsers_token_and_origin(visit, team, path):
    visitor, path = visit(), path.format(team.name)
    own, others = (hidden_fields(each.get("/sign-in"))["csrf"] for each in (visitor, visit(None)))
    for fields, headers in [
        ({}, {}),
        ({"csrf": others}, {}),
        ({"csrf": "é"}, {}),
        ({"csrf": own}, {"Sec-Fetch-Site": "same-site"}),
    ]:
        page = visitor.post(path, data=fields | {"key": OPERATOR_TOKEN}, headers=headers)
        assert page.status_code == 403
        assert "out of date or came from another site" in words(page)


def test_sign_in_returns_to_the_page_asked_for_but_never_leaves_the_site(visit, team):
    visitor, path = visit(None), f"/teams/{team.name}?at=2026-03-01"
    form = visitor.get(path).headers["location"]
    assert visitor.submit("/sign-in", form, key=team.key).headers["location"] == path
    for target in ("//example.invalid", "/\\example.invalid", "https://example.invalid", "/\t/x"):
        assert visitor.sign_in(then=target).headers["location"] == "/"

"""Named operators: their tokens, their console sessions, and what a viewer is kept from."""

import secrets
from datetime import UTC, datetime, timedelta

import pytest

from tests.console.visitor import Visitor, words
from tests.support.servers import eventually, row, sql


def new_operator(server, role="owner", **fields):
    body = {"name": f"ana-{secrets.token_hex(4)}", "role": role, **fields}
    response = server.call("POST", "/v1/operators", body)
    assert response.status_code == 201, response.text
    return response.json()


def listed(server, operator):
    operators = server.ok("GET", "/v1/operators", limit=1000)["items"]
    return next(each for each in operators if each["id"] == operator["id"])


def refusal(server, token):
    """The code with which a token is refused, or None."""
    return server.call("GET", "/v1/me", key=token).json().get("code")


def after(**span):
    return (datetime.now(UTC) + timedelta(**span)).isoformat()


def test_an_owner_is_named_and_only_a_digest_of_its_token_is_kept(server, team):
    ana = new_operator(server)
    me = server.ok("GET", "/v1/me", key=ana["token"])
    assert (me["operator"], me["role"], me["scopes"]) == (ana["name"], "owner", ["operator"])
    team.ok("PUT", body={"seats": 3}, key=ana["token"])
    assert team.ok("GET", "/audit")["items"][0]["actor"] == f"operator:{ana['name']}"
    stored = "SELECT o::text FROM operators o UNION ALL SELECT a::text FROM audit_log a"
    kept = str([text for (text,) in sql(server.database_url, stored)])
    assert ana["id"] in kept
    assert ana["token"] not in kept + server.call("GET", "/v1/operators").text + server.log
    eventually(lambda: listed(server, ana)["last_used_at"])


def test_a_token_lasts_ninety_days_unless_told_otherwise(server):
    usual = new_operator(server)
    lifetime = datetime.fromisoformat(usual["expires_at"]) - datetime.now(UTC)
    assert timedelta(days=89) < lifetime <= timedelta(days=90)
    assert usual["state"] == "active"
    assert new_operator(server, expires_at=None)["expires_at"] is None
    assert new_operator(server, expires_at=after(days=13))["state"] == "expiring"


@pytest.mark.parametrize(
    "fields",
    [
        {"name": ""},
        {"name": " ana"},
        {"name": "a\nb"},
        {"name": "a\x00"},
        {"role": "admin"},
        {"expires_at": "2020-01-01T00:00:00Z"},
        {"expires_at": "2999-01-01T00:00:00"},
        {"expires_at": "9999-12-31T23:59:59-23:00"},
        {"expires_at": "0001-01-01T00:00:00+23:00"},
    ],
)
def test_a_bad_field_is_named(server, fields):
    answer = server.call("POST", "/v1/operators", {"name": "bo", "role": "viewer"} | fields)
    assert answer.status_code == 422
    assert answer.json()["detail"].startswith(f"{next(iter(fields))}:")


def test_a_name_belongs_to_one_operator_until_that_is_revoked(server):
    ana = new_operator(server)
    again = {"name": ana["name"].upper(), "role": "viewer"}
    assert server.call("POST", "/v1/operators", again).json()["code"] == "operator_exists"
    server.ok("DELETE", f"/v1/operators/{ana['id']}")
    assert listed(server, ana)["state"] == "revoked"
    assert server.call("POST", f"/v1/operators/{ana['id']}/tokens").status_code == 409
    assert server.ok("POST", "/v1/operators", again)["id"] != ana["id"]


def test_revoking_stops_both_tokens_and_the_sessions_on_every_replica(start_server):
    first, second = start_server(), start_server()
    ana = new_operator(first)
    tokens = [ana["token"], first.ok("POST", f"/v1/operators/{ana['id']}/tokens")["token"]]
    with Visitor(second.url) as browser:
        browser.sign_in(ana["token"])
        assert ana["name"] in words(browser.get("/"))
        assert [refusal(second, token) for token in tokens] == [None, None]
        first.ok("DELETE", f"/v1/operators/{ana['id']}")
        assert [refusal(second, token) for token in tokens] == ["unknown_key"] * 2
        assert not browser.is_signed_in


def test_an_expired_token_is_told_so_and_rotating_does_not_revive_it(server):
    ana = new_operator(server)
    with Visitor(server.url) as browser:
        browser.sign_in(ana["token"])
        assert browser.is_signed_in
        expire = "UPDATE operators SET expires_at = '2027-01-02 03:04:05Z' WHERE id = $1"
        sql(server.database_url, expire, ana["id"])
        assert not browser.is_signed_in
        assert "expired at 2027-01-02 03:04:05 UTC" in words(browser.sign_in(ana["token"]))
    assert listed(server, ana)["state"] == "expired"
    renewed = server.ok("POST", f"/v1/operators/{ana['id']}/tokens")
    assert refusal(server, renewed["token"]) is None
    assert refusal(server, ana["token"]) == "key_expired"


def test_the_old_token_works_through_the_overlap_and_no_longer(server):
    ana = new_operator(server)
    path = f"/v1/operators/{ana['id']}/tokens"
    second = server.ok("POST", path, key=ana["token"])
    assert [refusal(server, each["token"]) for each in (ana, second)] == [None, None]
    third = server.ok("POST", path, {"overlap_seconds": 0})
    refusals = [refusal(server, each["token"]) for each in (ana, second, third)]
    assert refusals == ["unknown_key", "key_expired", None]


def test_a_viewer_sees_only_the_host_of_a_webhook(server, team):
    # Nothing is ever sent to it: the team has no plan and no rows.
    url = "https://hooks.invalid:8443/secret-path?secret=query"
    webhook = team.ok("POST", "/webhooks", {"url": url})
    viewer = new_operator(server, "viewer")["token"]
    assert team.ok("GET", "/webhooks")["items"][0]["url"] == url
    shown = team.ok("GET", "/webhooks", key=viewer)["items"][0]["url"]
    assert shown == "https://hooks.invalid:8443/..."
    team.ok("DELETE", f"/webhooks/{webhook['id']}")
    (deleted, *_) = audited = team.ok("GET", "/audit", key=viewer)["items"]
    assert deleted["subject"] == "webhook to hooks.invalid"
    assert "secret" not in str(audited)


def test_a_viewer_may_make_a_dry_run_and_nothing_that_resembles_one(server, team):
    team.send(row(op="read"))
    viewer = new_operator(server, "viewer")["token"]
    void = {"where": {"op": "read"}, "reason": "test"}
    assert team.ok("POST", "/voids", void | {"dry_run": True}, key=viewer)["rows"] == 1
    for dry_run in (False, "false", "no", 0, None, [True]):
        answer = team.call("POST", "/voids", void | {"dry_run": dry_run}, key=viewer)
        assert answer.status_code == 403, dry_run
        assert "A viewer can only read" in answer.json()["detail"]
    for repair in (True, "true", 1):
        assert team.call("POST", "/checks", {"repair": repair}, key=viewer).status_code == 403
    assert team.usage()["totals"]["rows"] == 1

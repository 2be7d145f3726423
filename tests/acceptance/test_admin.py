import time

import pytest

from tests.support.servers import OPERATOR_TOKEN, bearer, eventually, row, sql


def test_a_put_keeps_omitted_fields(server):
    team = server.new_team({"meter": "requests", "included": 5, "enforcement": "hard"}, seats=4)
    plan = server.ok("PUT", f"/v1/plans/{team.name}", {"per_seat": 2})
    assert (plan["meter"], plan["included"], plan["enforcement"]) == ("requests", 5, "hard")
    changed = team.ok("PUT", body={"timezone": "asia/tokyo"})
    assert (changed["plan"], changed["seats"], changed["timezone"]) == (team.name, 4, "Asia/Tokyo")
    assert team.ok("GET") == changed
    assert team.ok("PUT", body={"plan": None})["plan"] is None


@pytest.mark.parametrize(
    ("path", "body", "cause"),
    [
        ("/v1/plans/bad", {"included": 1.5}, "included: the meter saved_tokens counts whole"),
        ("/v1/plans/bad", {"included": -1}, "included"),
        ("/v1/plans/bad", {"meter": "joy"}, "meter"),
        ("/v1/teams/bad", {"plan": "bad"}, "plan: there is no such plan"),
        ("/v1/teams/bad", {"timezone": "../etc/passwd"}, "timezone"),
        ("/v1/teams/bad", {"seats": True}, "seats"),
        ("/v1/teams/bad", {"seat": 2}, "seat"),
        ("/v1/teams/_canary", {}, "team"),
    ],
)
def test_bad_settings_name_their_cause_and_change_nothing(server, path, body, cause):
    response = server.call("PUT", path, body)
    assert response.status_code == 422
    assert response.json()["detail"].startswith(cause)
    assert not server.call("GET", path).is_success


def test_plain_curl_bodies_work(server, team):
    headers = bearer(OPERATOR_TOKEN) | {"Content-Type": "application/x-www-form-urlencoded"}
    assert server.http.put(team.path, content='{"seats": 3}', headers=headers).json()["seats"] == 3
    assert server.http.post(f"{team.path}/keys", headers=headers).json()["scopes"] == ["ingest"]
    assert server.http.put(team.path, content="{", headers=headers).json()["code"] == "invalid_json"


def test_keys_are_stored_hashed_and_record_their_use(server, team):
    made = team.ok("POST", "/keys", {"scopes": ["read"], "member": "Dev-1"})
    stored = sql(server.database_url, "SELECT k::text FROM api_keys k WHERE id = $1", made["id"])
    assert made["key"][-20:] not in stored[0][0]
    assert made["last_used_at"] is None
    me = server.ok("GET", "/v1/me", key=made["key"])
    assert me == {"team": team.name, "member": "dev-1", "scopes": ["read"]}
    eventually(lambda: any(key["last_used_at"] for key in team.ok("GET", "/keys")["items"]))
    assert team.call("POST", "/keys", {"scopes": ["admin"], "member": "dev-1"}).status_code == 422


def test_a_revoked_key_is_refused_on_every_replica_within_two_seconds(start_server):
    first, second = start_server(), start_server()
    team = first.new_team()
    made = team.ok("POST", "/keys", {"scopes": ["ingest"]})
    assert {team.post(row(), made["key"], via=r).status_code for r in (first, second)} == {200}
    assert team.call("DELETE", f"/keys/{made['id']}").status_code == 204
    time.sleep(2)
    assert {team.post(row(), made["key"], via=r).status_code for r in (first, second)} == {401}


def test_every_change_is_audited_and_lists_are_paged(server):
    team = server.new_team({"included": 1})
    admin = team.ok("POST", "/keys", {"scopes": ["admin"]})
    team.ok("PUT", "/members/dev-1", {"cap": 5}, key=admin["key"])
    team.ok("POST", "/top-ups", {"amount": 1})
    team.send(row(request_id="r"))
    team.ok("POST", "/voids", {"request_ids": ["r"], "reason": "test"})
    team.ok("DELETE", f"/keys/{admin['id']}")
    first = team.ok("GET", "/audit", limit=4)
    entries = first["items"] + team.ok("GET", "/audit", cursor=first["next"])["items"]
    assert [entry["action"] for entry in reversed(entries)] == [
        "team.created",
        *["key.created"] * 2,
        "member.changed",
        "top_up.added",
        "rows.voided",
        "key.revoked",
    ]
    assert entries[3]["actor"] == admin["id"]
    assert "plan.set" in {entry["action"] for entry in server.ok("GET", "/v1/audit")["items"]}


def test_what_is_not_found_is_named(server, team):
    kinds = ("/v1/teams", "/v1/plans", f"{team.path}/rows", f"{team.path}/prices")
    for kind in (*kinds, f"{team.path}/statements", f"{team.path}/webhooks/deliveries"):
        answer = server.call("GET", f"{kind}/404404")
        assert (answer.status_code, "'404404'" in answer.json()["detail"]) == (404, True), kind

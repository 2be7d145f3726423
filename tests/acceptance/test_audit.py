"""The audit log: who, by name, changed what, from what to what, and only when something changed."""

import secrets
from datetime import UTC, datetime

from tests.console.visitor import Visitor, words
from tests.support.servers import eventually, row, sql
from truetally_server.tenants.audit import MAX_ACCESS_ENTRIES_PER_HOUR


def entries(team, **query):
    return team.ok("GET", "/audit", **query)["items"]


def changes_in(entry):
    return {name: (change["old"], change["new"]) for name, change in entry["changes"].items()}


def newest(server, action):
    log = server.ok("GET", "/v1/audit", only="changes")["items"]
    return next(entry for entry in log if entry["action"] == action)


def test_a_change_has_its_old_and_new_values_and_a_repeat_has_no_entry(server):
    team = server.new_team({"included": 1000, "member_cap": 100}, seats=10)
    team.send(row(member="dev-1", request_id="r"))
    key = team.ok("POST", "/keys", {"label": "Laptop"})
    period_end = team.quota()["period"]["end"][:10]
    price = {"input": 1, "output": 2, "since": "2020-01-01"}
    price_name = "price of my-model since 2020-01-01"
    top_up = {"id": "extra", "amount": 5}
    voided = {"state": ("counted", "voided")}
    steps = [
        ("PUT", "", {"seats": 12, "plan": team.name}, None, {"seats": (10, 12)}),
        ("PUT", "", {"cache_lifetime": "1h"}, None, {"cache_lifetime": ("5m", "1h")}),
        (
            "PUT",
            "",
            {"seats": 20, "effective": "next_period"},
            None,
            {f"seats from {period_end}": (12, 20)},
        ),
        (
            "PUT",
            "/members/dev-1",
            {"cap": 5},
            "member dev-1",
            {"cap": (100, 5), "own_cap": (False, True)},
        ),
        ("PUT", "/prices/my-model", price, price_name, {"input": (None, "1")}),
        (
            "PUT",
            "/prices/my-model",
            price | {"input": 3},
            price_name,
            {"input": ("1", "3")},
        ),
        ("POST", "/top-ups", top_up, "top-up extra", {"amount": (None, 5)}),
        ("DELETE", "/top-ups/extra", None, "top-up extra", {"state": ("active", "cancelled")}),
        (
            "DELETE",
            f"/keys/{key['id']}",
            None,
            f'key "Laptop" ({key["id"]})',
            {"state": ("active", "revoked")},
        ),
        ("POST", "/voids", {"request_ids": ["r"], "reason": "test"}, None, voided),
    ]
    for method, path, body, subject, changed in steps:
        before = entries(team)
        for _ in range(2):
            team.ok(method, path, body)
        entry, *older = entries(team)
        assert older == before, (path, body)
        assert entry["subject"] == subject
        assert changed.items() <= changes_in(entry).items(), entry
        assert all(old != new for old, new in changes_in(entry).values())


def test_a_plans_entry_has_only_what_moved(server):
    name = f"plan-{secrets.token_hex(4)}"
    daily = {"name": "daily", "meter": "requests", "window": "day", "amount": 5}
    server.ok("PUT", f"/v1/plans/{name}", {"included": 10, "limits": [daily]})
    edit = {"included": 20, "limits": [daily | {"amount": 7}]}
    server.ok("PUT", f"/v1/plans/{name}", edit)
    entry = newest(server, "plan.set")
    assert changes_in(entry) == {"included": (10, 20), "limits.daily.amount": (5, 7)}
    assert (entry["subject"], entry["details"]["included"]) == (f"plan {name}", 20)
    server.ok("PUT", f"/v1/plans/{name}", edit)
    assert newest(server, "plan.set") == entry


def test_a_scheduled_change_is_recorded_even_if_it_repeats_the_terms(server):
    team = server.new_team(seats=2)
    (change,) = team.ok("PUT", body={"seats": 2, "effective": "next_period"})["scheduled"]
    assert changes_in(entries(team)[0]) == {"change": (None, [change])}
    team.ok("DELETE", f"/changes/{change['number']}")
    assert changes_in(entries(team)[0]) == {"change": ([change], None)}


def test_changes_that_belong_to_no_team_have_their_values_too(start_server):
    server = start_server()
    (old_key,) = server.ok("GET", "/v1/signing-keys")
    new_key = server.ok("POST", "/v1/signing-keys")
    rotated = changes_in(newest(server, "signing_key.rotated"))
    assert rotated == {"id": (old_key["id"], new_key["id"])}
    ana = server.ok("POST", "/v1/operators", {"name": "ana", "role": "owner", "expires_at": None})
    server.ok("POST", f"/v1/operators/{ana['id']}/tokens", {"expires_at": None}, ana["token"])
    entry = newest(server, "operator.rotated")
    assert (entry["actor_name"], entry["subject"]) == ("ana", "operator ana")
    assert list(entry["changes"]) == ["token_sha256", "previous_expires_at"]
    server.ok("DELETE", f"/v1/operators/{ana['id']}")
    log = server.ok("GET", "/v1/audit")
    assert changes_in(log["items"][0]) == {"state": ("active", "revoked")}
    server.ok("DELETE", f"/v1/operators/{ana['id']}")
    server.ok("PUT", "/v1/clock", {"date": str(datetime.now(UTC).date())})
    assert server.ok("GET", "/v1/audit") == log


def test_exports_receipts_and_sign_ins_are_recorded_apart_from_changes(team):
    team.send(row(member="dev-1"))
    changes = entries(team)
    key = team.ok("POST", "/keys", {"scopes": ["read"], "label": "Auditor"})
    today = str(datetime.now(UTC).date())
    team.call("GET", "/export", key=key["key"], format="csv", member="dev-1").raise_for_status()
    assert team.call("GET", "/export", key=key["key"], as_of=10**9).status_code == 422
    team.ok("POST", "/receipts", {}, key=key["key"])
    with Visitor(team.server.url) as browser:
        browser.sign_in(key["key"])
        days = {"first": today, "last": today}
        browser.get(f"/teams/{team.name}/export", params=days).raise_for_status()
        page = f"/teams/{team.name}/billing"
        browser.submit(f"/teams/{team.name}/receipt", page, **days).raise_for_status()
    access = entries(team, only="access")[::-1]
    assert [entry["action"] for entry in access] == [
        *("rows.exported", "receipt.issued"),
        *("console.signed_in", "rows.exported", "receipt.issued"),
    ]
    assert {(e["actor"], e["actor_name"]) for e in access} == {(key["id"], 'key "Auditor"')}
    assert (access[0]["subject"], access[0]["details"]["format"]) == ("member dev-1", "csv")
    assert access[3]["details"]["from"] == today
    assert entries(team, only="changes")[1:] == changes


def test_corrections_and_webhooks_have_their_values_and_keep_their_reasons(start_server):
    server = start_server(webhooks_allow_private=True)
    team = server.new_team()
    team.send(row(model="my-model", billed_input_tokens=10**6, counterfactual_input_tokens=10**6))
    days = {"from": str(datetime.now(UTC).date()), "to": "2999-01-01"}
    for dollars in (1, 3):
        team.ok("PUT", "/prices/my-model", {"input": dollars, "output": 0, "since": "2020-01-01"})
        team.ok("POST", "/repricings", {"model": "my-model", **days})
    priced = [changes_in(each) for each in entries(team) if each["action"].startswith("rows.")]
    assert [each["cost_usd"] for each in priced] == [("1", "3"), (None, "1")]

    team.ok("POST", "/voids", {"where": {"model": "my-model"}, "reason": "A bad release"})
    assert changes_in(entries(team)[0]) == {"state": ("counted", "voided")}

    hook = team.ok("POST", "/webhooks", {"url": "http://127.0.0.1:9/the-secret-path"})
    team.ok("DELETE", f"/webhooks/{hook['id']}")
    deleted, created, *_ = log = entries(team)
    assert changes_in(created) == {"host": (None, "127.0.0.1"), "format": (None, "standard")}
    assert changes_in(deleted) == {"host": ("127.0.0.1", None), "format": ("standard", None)}
    assert "the-secret-path" not in str(log)
    with Visitor(server.url) as browser:
        browser.sign_in(team.new_key("admin"))
        shown = words(browser.get(f"/teams/{team.name}/audit"))
    assert "state counted → voided" in shown
    assert "reason A bad release" in shown


def test_a_flood_of_exports_is_counted_in_a_bounded_number_of_entries(server, team):
    key = team.ok("POST", "/keys", {"scopes": ["read"]})
    earlier = """
        INSERT INTO audit_log (team_id, at, actor, action, details)
        SELECT id, now() - make_interval(mins => $3), $2, 'rows.exported', '{}'
        FROM teams, generate_series(2, $4) WHERE name = $1"""
    for minutes in (70, 1):
        arguments = (team.name, key["id"], minutes, MAX_ACCESS_ENTRIES_PER_HOUR)
        sql(server.database_url, earlier, *arguments)
    for _ in range(4):
        team.call("GET", "/export", key=key["key"]).raise_for_status()
    team.ok("POST", "/receipts", {}, key=key["key"])
    team.call("GET", "/export").raise_for_status()
    operators, receipt, last, before, *_ = entries(team)
    assert (operators["actor"], receipt["action"]) == ("operator", "receipt.issued")
    assert (last["details"]["format"], last["details"]["further"]) == ("jsonl", 3)
    assert before["details"] == {}


def test_only_those_who_may_list_keys_see_their_labels(server, team):
    key = team.ok("POST", "/keys", {"label": "Project Heron"})["key"]
    server.call("POST", "/v1/events", {"billed_input_tokens": -1}, key)
    eventually(lambda: team.ok("GET", "/problems")["items"])
    for scope in ("admin", "read"):
        reader = team.new_key(scope)
        with Visitor(server.url) as browser:
            browser.sign_in(reader)
            pages = [browser.get(f"/teams/{team.name}/{page}") for page in ("audit", "problems")]
        answers = [*pages, team.call("GET", "/audit", key=reader)]
        shown = ["Heron" in answer.raise_for_status().text for answer in answers]
        assert shown == [scope == "admin"] * 3


def test_an_anonymous_member_is_named_in_no_entry(server, team):
    team.send(row(member="zelda"))
    body = {"scopes": ["read"], "member": "zelda", "label": "Laptop of zelda"}
    team.call("GET", "/export", key=team.ok("POST", "/keys", body)["key"]).raise_for_status()
    team.ok("PUT", "/members/zelda", {"cap": 5})
    sign_in = """
        INSERT INTO audit_log (team_id, at, actor, action, details)
        SELECT id, now(), 'sso:zelda', 'console.signed_in', '{}' FROM teams WHERE name = $1"""
    sql(server.database_url, sign_in, team.name)
    assert sum("zelda" in str(entry) for entry in entries(team)) == 4
    member_id = team.ok("POST", "/members/anonymize", {"member": "zelda"})["id"]
    log = entries(team)
    assert "zelda" not in str(log)
    assert changes_in(log[0]) == {"anonymous": (False, True)}
    team.ok("POST", "/members/anonymize", {"member": member_id})
    assert entries(team) == log


def test_the_console_says_who_changed_what_from_what_to_what(server):
    team = server.new_team({"included": 1000, "member_cap": 100}, seats=10)
    name = f"<b>{secrets.token_hex(4)}"
    ana = server.ok("POST", "/v1/operators", {"name": name, "role": "owner"})["token"]
    admin = team.ok("POST", "/keys", {"scopes": ["admin"], "label": "Office"})
    team.ok("PUT", body={"seats": 1200}, key=ana)
    team.ok("PUT", "/members/dev-1", {"cap": 5}, key=admin["key"])
    with Visitor(server.url) as browser:
        browser.sign_in(ana)
        shown = words(browser.get(f"/teams/{team.name}/audit"))
        access = words(browser.get("/audit", params={"only": "access"}))
    assert f"{name} team.changed seats 10 → 1,200" in shown
    assert f'key "Office" {admin["id"]} member.changed member dev-1 cap 100 → 5' in shown
    assert f"{name} console.signed_in role owner" in access
    assert "team.changed" not in access

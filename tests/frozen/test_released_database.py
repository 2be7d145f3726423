import json

import pytest
from standardwebhooks import Webhook

from tests.frozen.release import (
    KEYS,
    RELEASE,
    WEBHOOKS,
    changes,
    parse_lines,
    read_json,
    read_text,
    restore,
    run_command,
    without,
)
from tests.server.in_process import in_process
from tests.support.servers import OPERATOR_TOKEN, bearer, create_database, eventually, sql
from truetally_server.limits.thresholds import announce_new_limits

ASKED = parse_lines((RELEASE / "answers.jsonl").read_text("utf-8"))
DOCUMENTS = RELEASE / "documents"
SIGNED_ROWS = ["receipt", "statement", "dollar-statement"]
# Sentences for people may be reworded, and the last two depend on when these tests run.
NOT_PROMISED = {"detail", "title", "explanation", "last_used_at", "projected"}


def differences(asked, response):
    old = without(asked["answer"], NOT_PROMISED)
    if asked["path"].endswith("/export") and response.is_success:
        # Rows of one commit come in no fixed order.
        old, new = (
            sorted(lines, key=lambda line: line["request_id"])
            for lines in (old, parse_lines(response.text))
        )
        return changes(old, new)
    new = response.json()
    if asked["path"].endswith(("/audit", "/deliveries", "/keys")):
        # The logs go on growing, and a delivery that was pending goes on being tried.
        now = {item["id"]: item for item in new["items"]}
        was = {
            item["id"]: {"type": item["type"]} if item.get("state") == "pending" else item
            for item in old["items"]
        }
        moved = {"created_at"} if asked["path"].endswith("/deliveries") else set()
        return changes(without(was, moved), now)
    return changes(old, new)


def test_every_answer_is_the_same(upgraded, receiver):
    found = []
    for asked in parse_lines(read_text("answers.jsonl", receiver.url)):
        # That list now has the rows of closed periods too.
        if asked["path"].endswith("/unpriced-models"):
            continue
        key = KEYS[asked["key"]] if asked["key"] else OPERATOR_TOKEN
        query = asked["query"]
        if asked["path"].endswith(("/audit", "/deliveries")):
            query = {"limit": 1000}
        response = upgraded.call("GET", asked["path"], key=key, **query)
        changed = changes(asked["status"], response.status_code) or differences(asked, response)
        found += [f"{asked['path']} {query} {change}" for change in changed]
    assert not found, "\n".join(found)


@pytest.mark.parametrize("team", ["acme", "globex", "solo"])
def test_old_rows_are_still_duplicates(upgraded, team):
    body = (RELEASE / "sent" / f"{team}.jsonl").read_bytes()
    report = upgraded.http.post("/v1/events", content=body, headers=bearer(KEYS[team])).json()
    assert report["duplicate"] == len(body.splitlines()), report


def test_purged_rows_cannot_be_counted_again(upgraded):
    body = (RELEASE / "sent" / "archive.jsonl").read_bytes()
    report = upgraded.http.post("/v1/events", content=body, headers=bearer(KEYS["archive"])).json()
    assert (report["accepted"], report["duplicate"]) == (0, 1)
    assert [problem["code"] for problem in report["problems"]] == ["too_old"] * 3


def test_check_finds_no_drift(upgraded):
    summary = json.loads(run_command("check", "--json", url=upgraded.url, key=OPERATOR_TOKEN))
    assert (summary["teams"], summary["drifted_cells"]) == (4, 0)


def assert_holds(document, rows, keys=DOCUMENTS / "signing-keys.json"):
    printed = run_command("verify", document, "--rows", rows, "--public-key", keys, "--json")
    assert changes({"holds": True, "rows_checked": True}, json.loads(printed)) == []


@pytest.mark.parametrize("suffix", ["jsonl", "csv"])
@pytest.mark.parametrize("name", SIGNED_ROWS)
def test_a_document_holds_against_its_saved_export(name, suffix):
    assert_holds(DOCUMENTS / f"{name}.json", DOCUMENTS / f"{name}.{suffix}")


@pytest.mark.parametrize("suffix", ["jsonl", "csv"])
@pytest.mark.parametrize("name", SIGNED_ROWS)
def test_a_document_holds_against_a_fresh_export(upgraded, tmp_path, name, suffix):
    document, rows = DOCUMENTS / f"{name}.json", tmp_path / f"rows.{suffix}"
    run_command("export", "--receipt", document, "-o", rows, url=upgraded.url, key=OPERATOR_TOKEN)
    assert_holds(document, rows)


@pytest.mark.parametrize("name", ["statement", "dollar-statement"])
def test_a_statement_is_served_exactly_as_it_was_signed(upgraded, name):
    saved = read_json(f"documents/{name}.json")
    assert upgraded.ok("GET", f"/v1/teams/{saved['team']}/statements/{saved['number']}") == saved
    listed = upgraded.ok("GET", "/v1/statements", day=saved["from"])["items"]
    (summary,) = (each for each in listed if each["team"] == saved["team"])
    assert summary.items() <= (saved | {"lines": [], "amount_due_usd": "0.00"}).items()


def test_a_new_receipt_for_old_rows_holds_under_the_old_keys(upgraded, tmp_path):
    document, rows = tmp_path / "receipt.json", tmp_path / "rows.jsonl"
    server = {"url": upgraded.url, "key": OPERATOR_TOKEN}
    days = ["--from", "2026-10-01", "--to", "2027-02-01"]
    run_command("receipt", "acme", *days, "-o", document, **server)
    run_command("export", "--receipt", document, "-o", rows, **server)
    assert_holds(document, rows)


def test_thresholds_that_fired_before_the_upgrade_do_not_fire_again(postgres_url, receiver):
    url = create_database(postgres_url)
    restore(url, receiver.url)
    query = "SELECT key FROM events WHERE key LIKE 'threshold/20819/%' AND team_id = 2 ORDER BY 1"
    before = [key for (key,) in sql(url, query)]
    with in_process(url) as app:
        app.run(announce_new_limits(app.service.database, app.service.clock, [2]))
        assert [key for (key,) in app.sql(query)] == before != []
        # They were silent because of their keys, and for no other reason.
        app.sql("DELETE FROM events")
        app.run(announce_new_limits(app.service.database, app.service.clock, [2]))
        assert [key for (key,) in app.sql(query)] == before


def test_waiting_deliveries_arrive_signed_with_the_old_secret(upgraded, receiver):
    (log,) = (each for each in ASKED if each["path"] == "/v1/teams/globex/webhooks/deliveries")
    waiting = {item["id"] for item in log["answer"]["items"] if item["state"] == "pending"}
    assert waiting

    def arrived():
        return {each.headers["webhook-id"]: each for each in receiver.received}

    eventually(lambda: waiting <= arrived().keys())
    for delivery in map(arrived().get, waiting):
        event = Webhook(WEBHOOKS["globex"]["secret"]).verify(delivery.body, delivery.headers)
        assert event["data"]["team"] == "globex"

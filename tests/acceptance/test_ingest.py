import gzip
import json
import socket
import time
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime

import pytest

from tests.support.servers import OPERATOR_TOKEN, SAMPLES, eventually, row

OUTCOMES = ("accepted", "duplicate", "conflict", "rejected")


def outcome(response):
    return response.status_code, *(response.json()[name] for name in OUTCOMES)


def test_a_parsec_ledger_posted_twice_counts_once(server, team):
    ledger = (SAMPLES / "parsec-ledger.jsonl").read_bytes()
    assert outcome(team.post(ledger, path="/ledger")) == (200, 6, 0, 0, 0)
    assert outcome(team.post(ledger, path="/ledger")) == (200, 0, 6, 0, 0)
    quota = team.quota(at="2026-12-21")
    assert (quota["used"], quota["totals"]["coverage"]) == (16_800, 0.8)
    assert server.metric("truetally_rows_total", team=team.name, state="hole") == 1
    assert server.metric("truetally_fail_open_rows_total", team=team.name) == 1


def test_parsec_gets_201_for_one_row_new_or_not(server, team):
    entry = row(model="two words", conv_id="", session_id="s", nested={"a": [1]})
    for _ in range(2):
        response = server.http.post("/ledger", json=entry, headers={"X-Parsec-Key": team.key})
        assert (response.status_code, response.json()) == (201, {"accepted": True})
    assert outcome(team.post(entry | {"billed_input_tokens": 1}, path="/ledger"))[0] == 409
    assert team.quota()["used"] == 400


def test_parsec_rows_are_not_billed_on_a_doubtful_flag(team):
    assert outcome(team.post(row(estimated="true"), path="/ledger")) == (422, 0, 0, 0, 1)


@pytest.mark.parametrize(
    "case",
    [json.loads(line) for line in (SAMPLES / "accounting.jsonl").read_text().splitlines()],
    ids=lambda case: case["case"],
)
def test_worked_examples(team, case):
    team.send(*case["rows"])
    for totals in (team.quota()["totals"], team.usage()["totals"]):
        assert {name: totals[name] for name in case["totals"]} == case["totals"]


def test_one_duplicate_does_not_fail_a_batch(team):
    a, b, c = row(), row(), row()
    team.send(a, b)
    assert outcome(team.post([b, c, c])) == (200, 1, 2, 0, 0)
    assert team.quota()["totals"]["rows"] == 3


def test_a_different_row_under_a_stored_id_is_a_conflict(team):
    first = row(billed_output_tokens=9)
    final = first | {"billed_output_tokens": 159}
    team.send(first)
    assert outcome(team.post(final)) == (409, 0, 0, 1, 0)
    assert outcome(team.post([{}, final])) == (422, 0, 0, 1, 1)
    mixed = team.post([{}, row(), final])
    assert outcome(mixed) == (207, 1, 0, 1, 1)
    assert [(p["index"], p["field"]) for p in mixed.json()["problems"]] == [
        (0, "request_id"),
        (2, "billed_output_tokens"),
    ]
    assert team.quota()["totals"]["billed_output_tokens"] == 9


def test_time_and_spelling_do_not_make_a_conflict(team):
    first = row(member="Dev-1", ts=time.time() - 40 * 86_400)
    team.send(first)
    again = first | {"ts": None, "method": "provider", "billed_output_tokens": "0", "model": ""}
    assert outcome(team.post([again | {"member": m} for m in ("DEV-1", None)])) == (200, 0, 2, 0, 0)
    assert outcome(team.post(again | {"member": "dev-2"})) == (409, 0, 0, 1, 0)


def test_ids_belong_to_their_team(server, team):
    same = row()
    team.send(same)
    server.new_team().send(same)


def test_one_row_sent_many_times_at_once_counts_once(start_server):
    server = start_server(workers=2, alone=True)
    team = server.new_team()
    for expected in range(1, 6):
        with ThreadPoolExecutor(20) as pool:
            answers = [outcome(response) for response in pool.map(team.post, [row()] * 20)]
        assert sorted(answers) == [(200, 0, 1, 0, 0)] * 19 + [(200, 1, 0, 0, 0)]
        assert team.quota()["totals"]["rows"] == expected
    for _ in range(20):
        assert server.metric("truetally_rows_total", team=team.name) == 5
        assert server.metric("truetally_ingest_rows_total", outcome="duplicate") == 95
        server.http.get("/healthz", headers={"Connection": "close"})


@pytest.mark.parametrize("poison", ["\0", "\ud800", "x" * 10_000], ids=["nul", "surrogate", "long"])
def test_a_poison_row_harms_no_other_and_its_id_stays_free(team, poison):
    middle = row()
    for field in ("request_id", "member", "model", "agent", "source", "op", "conv_id", poison):
        assert outcome(team.post([row(), middle | {field: poison}, row()])) == (207, 2, 0, 0, 1)
    team.send(middle)


def test_the_largest_counts_do_not_overflow(team):
    big = dict.fromkeys(["billed_input_tokens", "billed_output_tokens"], 2_000_000_000)
    team.send(*(row(model="o1-pro", **big) for _ in range(10_000)))
    assert team.quota()["totals"]["cost_usd"] == team.usage()["totals"]["cost_usd"] == "15000000000"


def test_wrong_clocks(start_server):
    team = start_server(retention_days=400).new_team()
    now = time.time()
    response = team.post([row(ts=now + hours * 3600) for hours in (23, 25, -401 * 24)])
    assert [p["code"] for p in response.json()["problems"]] == ["in_the_future", "too_old"]
    days = {group["key"]["day"] for group in team.usage(group_by="day")["groups"]}
    assert days <= {str(datetime.fromtimestamp(at, UTC).date()) for at in (now, time.time())}


def test_a_bound_key_names_its_member_and_no_other(team):
    key = team.new_key("ingest", member="dev-1")
    response = team.post([row(), row(member="DEV-1"), row(member="dev-2")], key)
    assert [problem["code"] for problem in response.json()["problems"]] == ["other_member"]
    assert team.quota(member="dev-1")["used"] == 800


@pytest.mark.parametrize(
    ("body", "status", "code"),
    [
        (b"", 422, "empty_body"),
        (b'[{"request_id": "a"', 400, "invalid_json"),
        (gzip.compress(b"{}")[:-6], 400, "invalid_gzip"),
        (gzip.compress(b" " * 9 * 2**20), 413, "body_too_large"),
        (b" " * 9 * 2**20, 413, "body_too_large"),
        (b"{}\n" * 10_001, 413, "too_many_rows"),
    ],
    ids=range(6),
)
def test_unreadable_bodies_get_a_problem_document(team, body, status, code):
    response = team.post(body)
    assert (response.status_code, response.json()["code"]) == (status, code)
    assert response.headers["content-type"] == "application/problem+json"


def test_gzipped_json_lines_with_a_torn_line(team):
    lines = ["\ufeff" + json.dumps(row()), "", '{"request_id": "to', json.dumps(row())]
    response = team.post(gzip.compress("\r\n".join(lines).encode()))
    assert outcome(response) == (207, 2, 0, 0, 1)
    assert response.json()["problems"][0]["index"] == 1


@pytest.mark.parametrize(
    ("rows", "expect"), [(1, ""), (3000, ""), (3000, "Expect: 100-continue\r\n")]
)
def test_a_sender_that_hangs_up_still_has_its_rows_stored(server, team, rows, expect):
    for _ in range(5):
        body = json.dumps([row() for _ in range(rows)])
        key = team.new_key("ingest")
        head = f"{expect}Authorization: Bearer {key}\r\nContent-Length: {len(body)}"
        with socket.create_connection(("127.0.0.1", server.port)) as sender:
            sender.sendall(f"POST /v1/events HTTP/1.1\r\nHost: x\r\n{head}\r\n\r\n{body}".encode())
    eventually(lambda: team.quota()["totals"]["rows"] == 5 * rows)


def test_only_an_ingest_key_may_write(server, team):
    keys = ["wrong", OPERATOR_TOKEN, team.new_key("read"), team.new_key("admin")]
    assert [team.post(row(), key).status_code for key in keys] == [401, 403, 403, 403]
    assert server.http.post("/v1/events", json=row()).json()["code"] == "missing_key"


def test_admins_see_problems_but_no_rejected_value(server, team):
    stored = row()
    team.send(stored)
    team.post([row(model="secret prompt"), row(model="secret too"), row(**{"a secret": 1})])
    team.post([row(Estimated=True), stored | {"op": "secret"}])
    team.post(b"[secret")
    response = team.call("GET", "/problems")
    assert {
        (p["outcome"], p["code"], p["field"], p["count"]) for p in response.json()["items"]
    } == {
        ("rejected", "invalid_field", "model", 2),
        ("rejected", "unknown_field", None, 1),
        ("rejected", "unknown_field", "Estimated", 1),
        ("conflict", "conflict", "op", 1),
        ("refused", "invalid_json", None, 1),
    }
    assert "secret" not in response.text + server.log
    assert team.key not in server.log


def test_the_problem_log_is_bounded(team):
    for batch in range(15):
        team.post([row(**{f"field{batch}_{n}": 1}) for n in range(50)])
    assert len(team.ok("GET", "/problems", limit=1000)["items"]) == 200

import csv
import io
import json
from contextlib import ExitStack
from datetime import date
from urllib.parse import quote

import httpx
import pytest

from tests.support.servers import assert_no_exception, bearer, eventually, row, sql
from truetally_core.formats.lines import LineParser
from truetally_core.receipts.lines import LINE_FIELDS
from truetally_server.platform.admission import REQUESTS_PER_TEAM, REQUESTS_PER_WORKER

ALL_TIME = {"from_": "2020-01-01", "to": "2100-01-01"}
AWKWARD = ["=1+1", "+x", "-x", "@x", "'x", 'a",=b', "a\\b", "null", "{x}", "é]", ";=x"]
OF_TEAM = "team_id = (SELECT id FROM teams WHERE name = $1)"


def exported(team, **params):
    response = team.call("GET", "/export", **(ALL_TIME | params)).raise_for_status()
    return [json.loads(line) for line in response.iter_lines()]


def void(team, *request_ids):
    team.ok("POST", "/voids", {"request_ids": request_ids, "reason": "A test run"})


@pytest.fixture
def large_team(server):
    """More than sockets can buffer, over several pages, with commits that span days."""
    team = server.new_team()
    for _ in range(6):
        team.send(*(row(ts=f"2026-03-0{1 + n % 3}T12:00:00Z") for n in range(6000)))
    return team


def streaming(team):
    query = {"from": "2026-01-01", "to": "2027-01-01"}
    url = f"{team.server.url}{team.path}/export"
    options = {"headers": bearer(team.key), "timeout": 60, "trust_env": False}
    return httpx.stream("GET", url, params=query, **options)


def test_a_line_has_the_row_and_how_it_was_booked(team):
    reduction = {"request_id": "b", "tokens_before": 30_000, "tokens_after": 500, "channel": "mcp"}
    team.send(
        row(request_id="a", member="Dev-1", model="claude-sonnet-4-5", ts="2026-03-01T12:00:00Z"),
        reduction | {"overhead_tokens": 20},
    )
    void(team, "b")
    first, second = exported(team)
    assert tuple(first) == LINE_FIELDS
    assert first.items() >= {
        "ts": "2026-03-01T12:00:00.000000Z", "member": "dev-1", "day": "2026-03-01",
        "state": "measured", "saved_tokens": 400, "billed_output_tokens": 0,
        "cost_usd": "0.0018", "saved_usd": "0.0012", "voided": False,
    }.items()  # fmt: skip
    assert second.items() >= {
        "cap": 20_000, "saved_tokens": 19_480, "approximate_saved_tokens": 2700,
        "billed_output_tokens": None, "cost_usd": None, "voided": True,
    }.items()  # fmt: skip


def test_days_are_the_teams_own(server):
    team = server.new_team(timezone="Asia/Kathmandu")
    team.send(row(ts="2026-03-01T18:14:59Z"), row(request_id="in", ts="2026-03-01T18:15:00Z"))
    lines = exported(team, from_="2026-03-02", to="2026-03-03")
    assert [line["request_id"] for line in lines] == ["in"]


def test_as_of_undoes_later_rows_and_voids(team):
    team.send(row(request_id="a"))
    response = team.call("GET", "/export")
    team.send(row())
    void(team, "a")
    as_of = response.headers["Truetally-As-Of"]
    assert team.call("GET", "/export", as_of=as_of).content == response.content
    assert exported(team, as_of=0) == []
    assert team.call("GET", "/export", as_of=10**30).status_code == 422


def test_a_bound_key_gets_only_its_members_rows(team):
    team.send(row(request_id="own", member="dev-1"), row(request_id="other", member="dev-2"), row())
    key = team.new_key("read", member="dev-1")
    assert [line["request_id"] for line in exported(team, key=key)] == ["own"]
    assert team.call("GET", "/export", key=key, member="dev-2").status_code == 403
    assert team.call("GET", "/rows/own", key=key).status_code == 200
    hidden, missing = (team.call("GET", f"/rows/{name}", key=key) for name in ("other", "absent"))
    assert hidden.text == missing.text.replace("absent", "other")
    assert exported(team, key=team.new_key("read", member="dev-3")) == []
    assert team.call("GET", "/export", key=team.new_key("ingest")).status_code == 403


def test_csv_holds_no_formula_and_imports_as_the_same_rows(team):
    team.send(*(row(request_id=f"{t}1", member=t, model=t, conv_id=t, op="-x") for t in AWKWARD))
    team.send(row(counterfactual_input_tokens=1, model="gpt-5"))
    as_csv, as_jsonl = (team.call("GET", "/export", format=f).content for f in ("csv", "jsonl"))
    *awkward, loss = csv.DictReader(io.StringIO(as_csv.decode("utf-8-sig")))
    assert not any(cell.startswith(tuple("=+-@")) for cells in awkward for cell in cells.values())
    assert (loss["saved_tokens"], loss["saved_usd"]) == ("-599", "-0.00074875")
    rows = LineParser("export").parse(as_csv).rows
    assert {each.model for each in rows} == {*AWKWARD, "gpt-5"}
    assert rows == LineParser("export").parse(as_jsonl).rows


def test_a_slow_reader_holds_nothing_and_gets_each_row_once(large_team):
    busy = """SELECT FROM pg_stat_activity
              WHERE datname = current_database() AND pid <> pg_backend_pid()
              AND (query LIKE '%AS "request_id"%' AND state <> 'idle'
                   OR state = 'idle in transaction')"""
    with streaming(large_team) as response:
        lines = response.iter_lines()
        first = next(lines)
        large_team.send(row(ts="2026-03-03T12:00:00Z"))
        eventually(lambda: not sql(large_team.server.database_url, busy))
        ids = [json.loads(line)["request_id"] for line in (first, *lines)]
    assert len(ids) == len(set(ids)) == 36_000


def test_a_purge_breaks_an_export_under_way_and_refuses_the_next(large_team):
    purge = f"UPDATE team_state SET purged_before = $2 WHERE {OF_TEAM}"
    log_before = large_team.server.log
    with streaming(large_team) as response:
        sql(large_team.server.database_url, purge, large_team.name, date(2026, 4, 1))
        with pytest.raises(httpx.RemoteProtocolError):
            response.read()
    assert_no_exception(large_team.server.log[len(log_before) :])
    refusal = large_team.call("GET", "/export", **ALL_TIME)
    assert (refusal.status_code, refusal.json()["code"]) == (410, "purged")
    assert "2026-04-01" in refusal.json()["detail"]
    assert large_team.call("POST", "/receipts", {"from": "2026-03-01"}).status_code == 410
    assert exported(large_team, from_="2026-04-01") == []


def test_a_teams_stalled_readers_are_bounded_until_they_hang_up(large_team):
    with ExitStack() as stack:
        stalled = [stack.enter_context(streaming(large_team)) for _ in range(REQUESTS_PER_TEAM + 1)]
        assert [each.status_code for each in stalled] == [200] * REQUESTS_PER_TEAM + [429]
        assert len(exported(large_team)) == 36_000
    eventually(lambda: large_team.call("POST", "/receipts", key=large_team.key).is_success)


def test_stalled_readers_in_every_place_of_a_worker_give_way_to_another_team(start_server):
    server = start_server(alone=True)
    quiet, teams = server.new_team(), [server.new_team() for _ in range(6)]
    for team in teams:
        team.send(*(row(ts="2026-03-01T12:00:00Z") for _ in range(10_000)))
    with ExitStack() as stack:
        for team in (teams * REQUESTS_PER_TEAM)[:REQUESTS_PER_WORKER]:
            assert stack.enter_context(streaming(team)).status_code == 200
        eventually(lambda: quiet.ok("GET", "/usage", key=quiet.key))
    assert_no_exception(server.log)


@pytest.mark.parametrize(
    ("fields", "words"),
    [
        (row(), "had 1,000 input tokens and 600 were billed, so it saves 400"),
        (row(counterfactual_input_tokens=100, model="gpt-5"), "a loss of 500"),
        (row(counterfactual_input_tokens=None), "a hole, not a zero"),
        (row(billed_input_tokens=0), "the provider refused"),
        (row(fail_open=True, fail_open_reason="timeout"), "failed open (timeout)"),
        (row(counterfactual_input_tokens=9_000_000), "is implausible"),
        (row(method="heuristic"), "a heuristic counted"),
        (row(model="new-model-x"), "The model new-model-x has no price"),
        (row(model="claude-sonnet-4-5"), "it cost $0.0018"),
        (row(ts="2025-01-05T00:00:00Z"), "never billed"),
        ({"tokens_before": 1000, "tokens_after": 990}, "5% smaller, so it saves 0"),
        ({"tokens_before": 10, "tokens_after": 990, "overhead_tokens": 5}, "so it saves 0"),
        ({"tokens_before": 100, "tokens_after": 9, "overhead_tokens": 7}, "saves 91. The tool"),
        ({"tokens_before": 9000, "tokens_after": 500, "channel": "shell"}, "at most 7,500"),
    ],
)
def test_a_row_explains_itself(team, fields, words):
    team.send(fields | {"request_id": "r"})
    assert words in " ".join(team.ok("GET", "/rows/r")["explanation"])


def test_a_row_is_found_by_any_id_and_shows_its_void(team):
    request_id = "a/b//c?d#%2F"
    team.send(row(request_id=request_id, model="claude-sonnet-4-5", ts="2026-03-05T00:00:00Z"))
    void(team, request_id)
    booked = team.ok("GET", f"/rows/{quote(request_id, safe='')}")
    assert booked["row"] == exported(team)[0]
    assert (booked["void"]["reason"], booked["rates"]["output"]) == ("A test run", "15")
    assert booked["period"]["start"].startswith("2026-03-01T00:00:00")
    assert team.call("GET", "/rows/%00").status_code == 422

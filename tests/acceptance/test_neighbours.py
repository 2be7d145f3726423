"""One team does its worst, and the others are served as usual."""

import json
import socket
from concurrent.futures import ThreadPoolExecutor, as_completed
from contextlib import ExitStack

import pytest

from tests.server.jobs import hold_off
from tests.support.locks import holding, waiting_for
from tests.support.servers import METRICS_TOKEN, bearer, eventually, row
from tests.support.signed import assert_holds
from truetally_server.api.gate import MAX_ADMIN_BODY_BYTES
from truetally_server.ops.integrity.sampling import sample_integrity
from truetally_server.platform.admission import REQUESTS_PER_TEAM, REQUESTS_PER_WORKER

# Usage reads this table and quotas do not, so its lock makes a report as slow as a test likes.
SLOW_REPORTS = "LOCK TABLE daily_totals"
HARD_PLAN = {"included": 10_000, "enforcement": "hard"}


@pytest.fixture(autouse=True)
def no_other_reader(database_url):
    hold_off(database_url, sample_integrity)


@pytest.fixture
def server(start_server):
    return start_server(alone=True, database_timeout_seconds=60)


def reports_in_postgres(server):
    return waiting_for(server.database_url, "daily_totals")


def slow_reports(server, pool, team, count):
    """Start reports that cannot end, and return once they are in Postgres."""
    calls = [pool.submit(team.call, "GET", "/usage", key=team.key) for _ in range(count)]
    eventually(lambda: reports_in_postgres(server) == count)
    return calls


def test_a_team_past_its_share_is_refused_and_others_are_not(server):
    noisy, quiet = server.new_team(), server.new_team()
    admin = noisy.new_key("admin")
    leaked = noisy.ok("POST", "/keys", {})["id"]
    with ThreadPoolExecutor(8) as pool:
        with holding(server.database_url, SLOW_REPORTS):
            reports = slow_reports(server, pool, noisy, REQUESTS_PER_TEAM)
            refused = noisy.call("GET", "/members", key=admin)
            assert (refused.status_code, refused.headers["Retry-After"]) == (429, "1")
            assert quiet.ok("GET", "/members", key=quiet.key)["items"] == []
            assert noisy.ok("GET", "/members")["items"] == []
            noisy.ok("DELETE", f"/keys/{leaked}", key=admin)
        assert [report.result().status_code for report in reports] == [200] * REQUESTS_PER_TEAM
    assert noisy.call("GET", "/members", key=admin).status_code == 200


def test_quotas_holds_and_readiness_never_wait_behind_reports(server):
    quiet = server.new_team(HARD_PLAN)
    noisy = [server.new_team() for _ in range(REQUESTS_PER_WORKER + 1)]
    with ThreadPoolExecutor(len(noisy)) as pool, ExitStack() as stack:
        stack.enter_context(holding(server.database_url, SLOW_REPORTS))
        reports = [pool.submit(team.call, "GET", "/usage", key=team.key) for team in noisy]
        assert next(as_completed(reports)).result().json()["code"] == "overloaded"
        quiet.send(row())
        assert quiet.quota(key=quiet.key)["used"] == 400
        hold = quiet.ok("POST", "/holds", {"request_id": "next", "amount": 1}, key=quiet.key)
        assert hold["granted"]
        assert server.http.get("/readyz").status_code == 200
        # A client ships nothing until it has these answers.
        for path in ("/v1/me", "/v1/me/times", "/v1/me/succeeds/key_0"):
            assert server.call("GET", path, key=quiet.key).status_code == 200


def test_a_report_with_a_large_body_takes_no_room_from_batches(server):
    noisy, quiet = server.new_team(), server.new_team()
    large = {"content": b" " * MAX_ADMIN_BODY_BYTES, "headers": bearer(noisy.key)}
    with ThreadPoolExecutor(1) as pool, holding(server.database_url, SLOW_REPORTS):
        report = pool.submit(server.http.request, "GET", f"{noisy.path}/usage", **large)
        eventually(lambda: reports_in_postgres(server) == 1)
        batch = json.dumps(row()).encode().ljust(MAX_ADMIN_BODY_BYTES)
        answer = server.http.post("/v1/events", content=batch, headers=bearer(quiet.key))
        assert (answer.json().get("accepted"), report.done()) == (1, False)


def test_a_scrape_has_its_usage_series_while_every_connection_is_taken(server):
    teams = [server.new_team() for _ in range(8)]
    with (
        ThreadPoolExecutor(8) as pool,
        holding(server.database_url, "LOCK TABLE api_keys IN SHARE MODE"),
    ):
        for team in teams:
            pool.submit(team.call, "POST", "/keys", {})
        eventually(lambda: waiting_for(server.database_url, "api_keys", "RowExclusiveLock") >= 8)
        scrape = server.call("GET", "/metrics", key=METRICS_TOKEN)
        assert "truetally_usage_readable 1" in scrape.text


def test_a_report_whose_caller_hangs_up_is_cancelled_in_postgres(server):
    team = server.new_team()
    request = f"GET {team.path}/usage HTTP/1.1\r\nAuthorization: Bearer {team.key}\r\n\r\n"
    with holding(server.database_url, SLOW_REPORTS):
        with socket.create_connection(("127.0.0.1", server.port)) as caller:
            caller.sendall(request.encode())
            eventually(lambda: reports_in_postgres(server) == 1)
        eventually(lambda: reports_in_postgres(server) == 0)
    assert "Traceback" not in server.log
    assert '"stack":' not in server.log


def test_a_report_past_its_deadline_is_cancelled_in_postgres(start_server):
    server = start_server(alone=True, database_timeout_seconds=3)
    team = server.new_team()
    with holding(server.database_url, SLOW_REPORTS):
        assert team.call("GET", "/usage").json()["code"] == "database_unavailable"
        eventually(lambda: reports_in_postgres(server) == 0)


def test_members_past_the_limit_count_as_other(start_server):
    team = start_server(max_members=3).new_team({"included": 10**6, "member_cap": 5000})
    rows = [row(member=f"dev-{n}") for n in range(6)]
    team.send(*rows)
    team.send(row(), key=team.new_key("ingest", member="dev-4"))
    team.ok("PUT", "/members/dev-5", {"cap": 1})

    assert team.quota()["used"] == 7 * 400
    groups = team.usage(group_by="member")["groups"]
    assert {group["key"]["member"]: group["totals"]["rows"] for group in groups} == {
        **dict.fromkeys(("dev-0", "dev-1", "dev-2", "dev-4"), 1),
        "(other)": 3,
    }
    assert team.quota(member="dev-3")["used"] == 3 * 400
    assert team.post(rows).json()["duplicate"] == 6
    assert team.post(rows[0] | {"member": "dev-1"}).json()["conflict"] == 1
    assert_holds(team, team.ok("POST", "/receipts"))


def test_members_past_the_limit_share_one_cap(start_server):
    def granted(member, key=None):
        hold = {"request_id": f"for-{member}", "amount": 300, "member": member}
        return team.ok("POST", "/holds", hold, key=key or sender)["granted"]

    plan = {"member_cap": 800, "enforcement": "hard"}
    team = start_server(max_members=1).new_team(plan)
    sender = team.new_key("ingest")
    team.send(row(member="first"))
    assert team.quota(member="a")["used"] == 0
    team.send(row(member="a"))
    assert [granted(member) for member in ("b", "c", "first")] == [True, False, True]
    team.send(row(member="b", request_id="for-b"))
    quota = team.quota(member="d")
    assert (quota["member"], quota["used"], quota["blocked_by"]) == ("(other)", 800, ["member_cap"])
    assert granted("keyed", key=team.new_key("ingest", member="keyed"))

"""Real servers whose clocks are wrong."""

import subprocess
import time
from datetime import UTC, datetime, timedelta

import pytest

from tests.support.servers import (
    OPERATOR_TOKEN,
    TRUETALLY,
    Server,
    assert_no_exception,
    clean_environment,
    eventually,
    row,
    sql,
)
from tests.support.wrong_clock import wrong_clock
from truetally_cli.local.postgres import Postgres

DAYS = 730
IRREVERSIBLE = {"close_due_periods", "purge_rows", "prune_side_tables", "prune_webhooks"}


def jobs_run(url):
    return {name for (name,) in sql(url, "SELECT name FROM job_runs")}


def count(url, table):
    query = f"SELECT count(*) FROM {table} JOIN teams t ON t.id = team_id WHERE NOT t.internal"
    return sql(url, query)[0][0]


def test_a_replica_far_ahead_changes_nothing_and_takes_no_turn(database_url):
    with Server(database_url, retention_days=400) as sound:
        team = sound.new_team()
        team.send(row(), row())
    sql(database_url, "DELETE FROM job_runs")
    with wrong_clock(DAYS):
        ahead = Server(database_url, retention_days=400).launch()
    try:
        eventually(lambda: ahead.http.get("/healthz").is_success, 120)
        for answer in (
            team.post(row(ts=time.time()), via=ahead),
            ahead.call("PUT", "/v1/teams/new", {}),
            ahead.call("PUT", "/v1/clock", {"date": "2029-01-01"}),
            ahead.http.get("/readyz"),
        ):
            assert (answer.status_code, answer.json()["code"]) == (503, "clock_skewed")
        assert ahead.ok("GET", "/v1/clock")["state"] == "skewed"
        assert ahead.metric("truetally_clock_skew_seconds") == pytest.approx(DAYS * 86_400, abs=60)
        assert jobs_run(database_url) == set()
        with sound:
            eventually(lambda: jobs_run(database_url) >= IRREVERSIBLE)
            team.send(row())
    finally:
        ahead.stop()
    assert (count(database_url, "usage_rows"), count(database_url, "statements")) == (3, 0)
    assert_no_exception(ahead.log)


def test_a_machine_far_ahead_waits_for_the_operator_or_for_the_clock_to_return(tmp_path):
    def clock_command(*arguments):
        settings = {"url": server.url, "key": OPERATOR_TOKEN, "home": tmp_path / "home"}
        command = [TRUETALLY, "clock", *map(str, arguments)]
        return subprocess.run(
            command, env=clean_environment(**settings), capture_output=True, text=True
        )

    folder = tmp_path / "postgres"
    with Postgres(folder) as postgres, Server(postgres.url, retention_days=400) as server:
        url, team = postgres.url, server.new_team()
        team.send(row(), row())

    with wrong_clock(DAYS), Postgres(folder), server:
        eventually(
            lambda: sql(url, "SELECT FROM canary WHERE succeeded_at > now() - interval '1 day'")
        )
        assert not IRREVERSIBLE & {
            name for (name,) in sql(url, "SELECT name FROM job_runs WHERE next_run_at > now()")
        }
        assert server.metric("truetally_clock_unconfirmed") == 1
        team.send(row(ts=time.time()))
        assert (count(url, "usage_rows"), count(url, "statements")) == (3, 0)

    with Postgres(folder), server:
        assert server.ok("GET", "/v1/clock")["state"] == "trusted"
        postponed = "SELECT name FROM job_runs WHERE next_run_at > now() + interval '1 day'"
        eventually(lambda: not sql(url, postponed))

    today = datetime.now(UTC).date()
    with wrong_clock(DAYS), Postgres(folder):
        with server:
            assert "clock confirm" in clock_command("show").stdout
            assert f"not {today}" in clock_command("confirm", today).stderr
            assert clock_command("confirm", today + timedelta(DAYS)).returncode == 0
            assert server.metric("truetally_clock_unconfirmed") == 0
            assert "clock.confirmed" in str(server.ok("GET", "/v1/audit"))
        # A job that was passed over looks again after a minute, or at a start.
        with server:
            eventually(lambda: count(url, "statements") >= 23)
    assert_no_exception(server.log)

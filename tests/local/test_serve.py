"""`truetally serve`, run as a user runs it."""

import json
import os
import shutil
import signal
import socket
import subprocess
import sys
from contextlib import suppress

import httpx
import pytest
import redis

from tests.local.serving import START_SECONDS, alive, serving
from tests.support.servers import (
    SAMPLES,
    SECRET_KEY,
    assert_no_exception,
    eventually,
    free_port,
    is_listening,
    row,
)
from truetally_cli.local.redis import Redis

TOKEN = "an-operator-token-of-some-length-0123456789"
FIND = """
from truetally_cli.local.discovery import find_local_server
if found := find_local_server(): print(found.url, found.operator_token)
"""


@pytest.fixture
def serve(tmp_path):
    with serving(tmp_path) as start:
        yield start


def post(server, request_id):
    return server.request("POST", "/v1/events", json=row(request_id=request_id)).status_code


def rows(server):
    quota = server.request("GET", "/v1/teams/starter/quota")
    assert quota.is_success, quota.text
    return quota.json()["totals"]["rows"]


def found_by_cli(server):
    return subprocess.check_output([sys.executable, "-c", FIND], env=server.env, text=True).split()


def refusal(server):
    """The one line, log records aside, that a server which did not start has printed."""
    assert server.process.wait(120) not in (0, 1), server.output
    [line] = (line for line in server.output.splitlines() if not line.startswith("{"))
    return line


def test_the_first_start_prints_commands_that_work_and_later_ones_are_brief(serve, tmp_path):
    (tmp_path / ".parsec").mkdir()
    shutil.copy(SAMPLES / "parsec-ledger.jsonl", tmp_path / ".parsec/ledger.jsonl")
    first = serve(data_dir=tmp_path / "it's $mine", retention_days=36_500).wait_until_ready()
    commands = [line for line in first.output.splitlines() if line.startswith("  ")]
    script = "\n".join(['curl() { command curl -fsS --noproxy "*" "$@"; echo; }', *commands])
    answers = subprocess.check_output(["sh", "-ec", script], env=first.env, text=True)
    posted, quota, ledger, metrics = answers.split("\n", 3)
    assert json.loads(posted)["accepted"] == 1
    assert json.loads(quota)["used"] == 3800
    assert json.loads(ledger)["accepted"] == 6
    assert "truetally_rows_total" in metrics
    assert found_by_cli(first) == [first.url, first.secret("operator-token")]
    names = ("operator-token", "metrics-token", "secret-key", "starter-key")
    secrets = {name: first.secret(name) for name in names}
    assert first.stop() == 0
    assert found_by_cli(first) == []

    second = serve(data_dir=first.data_dir).wait_until_ready()
    assert "curl" not in second.output
    assert rows(second) >= 1
    for name, secret in secrets.items():
        assert second.secret(name) == secret
        assert secret not in first.output + second.output
        assert (first.data_dir / name).stat().st_mode & 0o777 == 0o600


def test_tokens_from_the_environment_are_used_and_not_kept(serve):
    server = serve(operator_token=TOKEN, metrics_token=TOKEN[::-1]).wait_until_ready()
    assert found_by_cli(server) == [server.url, TOKEN]
    assert "$TRUETALLY_METRICS_TOKEN" in server.output
    server.stop()
    assert {path.name for path in server.data_dir.iterdir()} - {"lock"} == {
        "postgres",
        "redis",
        "secret-key",
        "starter-key",
    }


def test_a_second_serve_is_refused_and_dead_servers_come_back(serve):
    server = serve().wait_until_ready()
    assert "Another Truetally is running" in refusal(serve())
    assert post(server, "before") == 200

    for name in ("postgres", "redis"):
        os.kill(server.pid_of(name), signal.SIGKILL)

    def redis_answers():
        with suppress(redis.RedisError), redis.from_url(Redis(server.data_dir / "redis").url) as r:
            return r.ping()

    eventually(redis_answers, 120)
    eventually(lambda: post(server, "after") == 200, 120)
    assert eventually(lambda: rows(server), 120) == 2


@pytest.mark.parametrize("everything", [False, True], ids=["serve", "everything"])
def test_the_next_start_recovers_from_a_kill(serve, everything):
    port = free_port()
    first = serve("--workers", "2", "--port", str(port)).wait_until_ready()
    assert post(first, "kept") == 200
    databases = [first.pid_of("postgres"), first.pid_of("redis")]
    if everything:
        for group in (first.process.pid, *databases):
            os.killpg(group, signal.SIGKILL)
    else:
        first.process.kill()
    first.process.wait()
    assert found_by_cli(first) == []
    eventually(lambda: not is_listening(port), 120)

    second = serve("--port", str(port)).wait_until_ready()
    assert rows(second) == 1
    assert not any(map(alive, databases))


@pytest.mark.parametrize(
    ("stop_signal", "workers"),
    [
        (signal.SIGINT, 1),
        (signal.SIGINT, 2),
        (signal.SIGTERM, 1),
        (signal.SIGHUP, 1),
        (signal.SIGHUP, 2),
    ],
)
def test_a_request_in_hand_is_committed_before_postgres_stops(serve, stop_signal, workers):
    server = serve("--workers", str(workers)).wait_until_ready()
    address = ("127.0.0.1", httpx.URL(server.url).port)
    databases = [server.pid_of("postgres"), server.pid_of("redis")]
    body = json.dumps(row())
    head = (
        f"POST /v1/events HTTP/1.1\r\nHost: localhost\r\nContent-Length: {len(body)}\r\n"
        f"Authorization: Bearer {server.secret('starter-key')}\r\nExpect: 100-continue\r\n\r\n"
    )
    with socket.create_connection(address, timeout=60) as connection:
        connection.sendall(head.encode())
        assert b" 100 " in connection.recv(4096)
        os.killpg(server.process.pid, stop_signal)  # The whole group, as a terminal does.
        with pytest.raises(subprocess.TimeoutExpired):
            server.process.wait(1)
        connection.sendall(body.encode())
        assert b" 200 " in connection.recv(4096)
    assert server.process.wait(120) == 0, server.output
    assert_no_exception(server.output)
    assert not any(map(alive, databases))


def test_stopping_during_the_start_leaves_nothing_running(serve):
    server = serve()
    eventually(lambda: (server.data_dir / "redis").exists(), START_SECONDS)
    assert server.stop() == 0, server.output
    assert not alive(server.pid_of("postgres"))


def test_a_port_in_use_is_named(serve):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = str(taken.getsockname()[1])
        server = serve("--port", port)
        assert port in refusal(server)


def test_a_data_folder_that_cannot_be_made_is_named(serve, tmp_path):
    (tmp_path / "file").touch()
    assert "Cannot use the data folder" in refusal(serve(data_dir=tmp_path / "file/data"))


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({}, "TRUETALLY_OPERATOR_TOKEN"),
        ({"operator_token": TOKEN}, "TRUETALLY_SECRET_KEY is not set"),
        (
            {"operator_token": f"{TOKEN},hunter2"},
            "TRUETALLY_OPERATOR_TOKEN has a token of under 32",
        ),
        ({"metrics_token": "hunter2"}, "TRUETALLY_METRICS_TOKEN has a token of under 32"),
        ({"operator_token": "hunter2"}, "`openssl rand -hex 32` makes one"),
        ({"operator_token": TOKEN, "secret_key": "hunter2"}, "TRUETALLY_SECRET_KEY must be 32"),
        ({"secret_key_file": "hunter2"}, "TRUETALLY_SECRET_KEY_FILE names cannot be read"),
        ({"operator_token": TOKEN, "secret_key": SECRET_KEY}, "Cannot use the database"),
        ({"rate_limit_rows_per_minute": "hunter2"}, "TRUETALLY_RATE_LIMIT_ROWS_PER_MINUTE"),
    ],
)
def test_a_bad_setting_gets_one_line_with_no_secret(serve, tmp_path, settings, cause):
    url = f"postgresql://user:hunter2@/db?host={tmp_path}"
    server = serve(database_url=url, **settings)
    line = refusal(server)
    assert cause in line
    assert "hunter2" not in line
    assert TOKEN not in line
    assert not server.data_dir.exists()


@pytest.mark.parametrize("postgres_dies", [False, True])
def test_it_stops_and_says_why_when_its_folder_is_moved(serve, tmp_path, postgres_dies):
    first = serve().wait_until_ready()
    row = {"request_id": "before-the-move", "tokens_before": 900, "tokens_after": 100}
    assert first.request("POST", "/v1/events", json=row).json()["accepted"] == 1
    postgres = first.pid_of("postgres")
    moved = first.data_dir.rename(tmp_path / "moved")
    if postgres_dies:
        os.kill(postgres, signal.SIGKILL)
    assert first.process.wait(60) == 5
    assert "was moved, replaced or deleted" in first.output
    assert not first.data_dir.exists()
    assert not alive(postgres)
    second = serve(data_dir=moved).wait_until_ready()
    assert second.request("POST", "/v1/events", json=row).json()["duplicate"] == 1

"""`truetally import` of transcripts, against a real server."""

import gzip
import json
import random
import subprocess
import time

import httpx
import pytest

from tests.cli.test_import import ALL_TIME, counts, imported, run, totals
from tests.client.stand_ins import json_answer, serving
from tests.support.otlp import claude_call, export, logs
from tests.support.servers import TRUETALLY, clean_environment, eventually
from tests.support.transcripts import (
    START,
    TEXT,
    assistant,
    billed,
    claude_history,
    codex_history,
    codex_start,
    total_of,
    usage_record,
    user,
    write,
)
from truetally_cli.ledgers.zstd_files import zstd


@pytest.fixture
def claude(tmp_path, monkeypatch):
    monkeypatch.setenv("CLAUDE_CONFIG_DIR", str(tmp_path / "claude"))
    return tmp_path / "claude"


@pytest.fixture
def codex(tmp_path, monkeypatch):
    monkeypatch.setenv("CODEX_HOME", str(tmp_path / "codex"))
    return tmp_path / "codex"


def test_a_tools_history_is_shipped_only_when_asked_and_counts_once(team, claude, codex):
    first = claude_history(claude, random.Random(1), 4)
    second = codex_history(codex, random.Random(2), 6)
    unasked = run(team.server.url, team.key, "import")
    assert (unasked.returncode, totals(team)["rows"]) == (2, 0)
    assert b"--claude-code" in unasked.stderr
    assert counts(imported(team, "--claude-code")) == {"accepted": first.total()}
    assert counts(imported(team, "--claude-code", "--codex")) == {
        "accepted": second.total(),
        "duplicate": first.total(),
    }
    local = json.loads(run(None, None, "gain", "--json", claude, codex).stdout)["totals"]
    assert billed(totals(team)) == billed(local) == total_of(first + second)
    assert totals(team)["cost_usd"] == local["cost_usd"] is not None


def test_a_fork_that_is_shipped_later_is_no_conflict(team, tmp_path):
    imported(team, write(tmp_path / "s1.jsonl", [assistant("a")]))
    fork = write(tmp_path / "s2.jsonl", [assistant("a", session="s2")])
    assert counts(imported(team, fork)) == {"duplicate": 1}


@pytest.mark.parametrize("events_first", [True, False])
def test_a_call_that_comes_by_both_routes_is_one_row(team, tmp_path, events_first):
    call = (100, 2000, 300, 50)
    usage = {"server_tool_use": {"web_search_requests": 1}}
    lines = [assistant("a", (*call[:3], 1), None), assistant("a", call, usage=usage)]

    def send_event():
        answer = export(team.server, team.key, logs(claude_call({"request_id": "req_a"})))
        assert (answer.status_code, answer.content) == (200, b"")

    if events_first:
        send_event()
    report = imported(team, write(tmp_path / "s.jsonl", lines))
    send_event()
    assert counts(report) == {"duplicate" if events_first else "accepted": 1}
    assert (totals(team)["rows"], billed(totals(team))) == (1, call)
    assert team.ok("GET", "/problems")["items"] == []


def test_following_takes_new_files_and_waits_for_a_message_to_end(team, claude, codex):
    now, file = time.time(), claude / "projects" / "shop" / "s1.jsonl"
    command = [TRUETALLY, "import", "--follow", "--claude-code", "--codex", "--json"]
    environment = clean_environment(url=team.server.url, key=team.key)
    with subprocess.Popen(command, env=environment, stdout=subprocess.PIPE) as follower:
        try:
            write(file, [assistant("a", (10, 0, 0, 1), None, now), user()])
            session = [*codex_start("t"), usage_record("b", (5, 0, 0, 7), START)]
            write(codex / "sessions" / "rollout-1.jsonl", session)
            eventually(lambda: totals(team)["rows"])
            assert billed(totals(team)) == (5, 0, 0, 7)
            write(file, [assistant("a", (10, 0, 0, 500), at=now)], "a")
            eventually(lambda: totals(team)["rows"] == 2)
        finally:
            follower.terminate()
    assert (billed(totals(team)), totals(team)["partial_rows"]) == ((15, 0, 0, 507), 0)


def test_no_text_is_sent_or_printed(team, claude, codex):
    truth = claude_history(claude, random.Random(3), 3) + codex_history(codex, random.Random(4), 3)
    local_model = assistant("local")
    local_model["message"]["model"] = f"/models/{TEXT}.gguf"
    bad = [assistant("bad", usage={"output_tokens": TEXT}), assistant(f"with {TEXT}"), local_model]
    file = write(claude / "projects" / "shop" / "bad.jsonl", bad)
    with file.open("a") as out:
        out.write(f'{{"type":"assistant","message":"{TEXT}\n{TEXT}\n')
    sent = []

    def relay(path, headers, body):
        is_packed = headers.get("Content-Encoding") == "gzip"
        sent.append(f"{path} {headers} {gzip.decompress(body) if is_packed else body}")
        kept = {name: value for name, value in headers.items() if name.lower() != "host"}
        method = "POST" if body else "GET"
        answer = httpx.request(method, team.server.url + path, headers=kept, content=body)
        return json_answer(answer.json(), answer.status_code)

    with serving(relay) as url:
        results = [
            run(url, team.key, command, "--claude-code", "--codex", *style)
            for command in ("import", "gain")
            for style in (["--json"], [])
        ]
    expected = {"accepted": truth.total() + 1, "rejected": 2, "skipped": 2}
    assert counts(json.loads(results[0].stdout)) == expected
    assert "req_local" in str(sent)
    assert TEXT not in str([sent, [(each.stdout, each.stderr) for each in results]])


def test_a_session_that_codex_has_packed_is_read_and_a_damaged_one_is_named(team, codex):
    lines = [*codex_start("t"), usage_record("a", (10, 20, 0, 5), START)]
    packed = zstd.compress("".join(json.dumps(line) + "\n" for line in lines).encode())
    file = codex / "sessions/rollout.jsonl.zst"
    file.parent.mkdir(parents=True)
    file.write_bytes(packed)
    imported(team, "--codex")
    assert billed(totals(team)) == (10, 20, 0, 5)
    file.write_bytes(packed[:-5])
    damaged = run(team.server.url, team.key, "import", "--codex", text=True)
    assert (damaged.returncode, "rollout.jsonl.zst is a damaged" in damaged.stderr) == (2, True)


def test_other_samplings_count_and_calls_without_counts_are_reported(team, claude):
    own = {"type": "message", "input_tokens": 10, "output_tokens": 40}
    advisor = own | {"type": "advisor_message", "model": "claude-opus-4-1"}
    fell_back = [own | {"output_tokens": 0}, own | {"type": "fallback_message"}]
    lines = [
        assistant("a", (10, 0, 0, 40), usage={"iterations": [advisor, own]}),
        assistant("b", (10, 0, 0, 40), usage={"iterations": fell_back}),
        {"type": "system", "subtype": "compact_boundary", "sessionId": "s1"},
    ]
    write(claude / "projects/p/s1.jsonl", lines)
    report = json.loads(run(team.server.url, team.key, "import", "--claude-code", "--json").stdout)
    assert report["accepted"] == 3
    left_out = {(each["code"], *each["lines"]) for each in report["problems"]}
    assert left_out == {("no_counts", 2), ("no_counts", 3)}
    assert team.usage(model="claude-opus-4-1", **ALL_TIME)["totals"]["billed_output_tokens"] == 40

"""What is read from Claude Code's transcripts and Codex's session files."""

import gzip
import json
import random
import time
from collections import Counter

import msgspec
import pytest
from click.testing import CliRunner

from tests.support.transcripts import (
    BUCKETS,
    START,
    TEXT,
    assistant,
    billed,
    claude_history,
    codex,
    codex_history,
    codex_start,
    token_count,
    total_of,
    usage_record,
    user,
    write,
)
from truetally_cli.ledgers import history, transcript_files
from truetally_cli.ledgers.history import History
from truetally_cli.main import main
from truetally_core.rows import parse_row

A, B, BOTH = (10, 200, 30, 40), (1, 2, 3, 4), (11, 202, 33, 44)
EARLY = (10, 200, 30, 1)


def counts_of(row):
    return tuple(getattr(row, f"billed_{bucket}_tokens") for bucket in BUCKETS)


def rows_of(batches):
    return [row for _, parsed in batches for row in parsed.rows]


def read(*places):
    return rows_of(History(places).read(with_unfinished=False))


def left_out(place):
    batches = History([place]).read(with_unfinished=False)
    return [(line, why.code) for _, parsed in batches for line, why in parsed.left_out]


def gain(*arguments):
    result = CliRunner().invoke(main, ["gain", "--json", *map(str, arguments)])
    assert result.exit_code == 0, result.output
    return json.loads(result.stdout)


@pytest.fixture(autouse=True)
def no_ledger_or_key(tmp_path, monkeypatch):
    monkeypatch.setenv("TRUETALLY_HOME", str(tmp_path / "ledgers"))
    monkeypatch.delenv("TRUETALLY_KEY", raising=False)


@pytest.mark.parametrize("seed", range(12))
def test_each_call_of_a_random_history_counts_once(tmp_path, monkeypatch, seed):
    if seed % 4 == 0:
        monkeypatch.setattr(history, "SHARE_FROM_BYTES", 0)
        monkeypatch.setattr(transcript_files, "BATCH_CALLS", 3)
    chance = random.Random(seed)
    truth = claude_history(tmp_path, chance, 4, calls=40) + codex_history(tmp_path, chance, 8)
    assert Counter(map(counts_of, read(tmp_path))) == truth
    assert not left_out(tmp_path)


@pytest.mark.parametrize("seed", range(6))
def test_codex_files_give_the_same_ids_alone_as_together(tmp_path, seed):
    codex_history(tmp_path, random.Random(seed), 8)
    alone = {row.request_id for file in tmp_path.rglob("*.jsonl") for row in read(file)}
    assert alone == {row.request_id for row in read(tmp_path)}


@pytest.mark.parametrize("seed", range(6))
def test_following_files_written_in_pieces_finds_the_same_rows(tmp_path, monkeypatch, seed):
    chance, whole, growing = random.Random(seed), tmp_path / "whole", tmp_path / "growing"
    claude_history(whole, chance, 1)
    codex_history(whole, chance, 3)
    # Forks are written last, as they are in life.
    files = sorted(whole.rglob("*.jsonl"), key=lambda file: b'"summary"' not in file.read_bytes())
    files.sort(key=lambda file: file.name if file.name.startswith("rollout") else "")
    growing.mkdir()
    follower, rows = History([growing]), []
    monkeypatch.setattr(transcript_files, "LINE_START_BYTES", 400)
    with monkeypatch.context() as patch:
        patch.setattr(history, "ABANDONED_AFTER_SECONDS", time.time())
        for file in files:
            with file.open("rb") as source, (growing / file.name).open("ab", buffering=0) as out:
                while out.write(source.read(chance.randrange(1, 1500))):
                    rows += rows_of(follower.poll())
    rows += rows_of(follower.poll())
    found, expected = ([(r.request_id, counts_of(r)) for r in each] for each in (rows, read(whole)))
    assert sorted(found) == sorted(expected)


@pytest.mark.parametrize("seed", range(8))
def test_damaged_lines_give_valid_rows_and_no_text(tmp_path, seed):
    chance = random.Random(seed)
    claude_history(tmp_path, chance, 3)
    codex_history(tmp_path, chance, 6)
    odd = [None, -1, 2**70, 1.5, True, "", f"/{TEXT} x", [TEXT], {TEXT: 1}, "\ud83d"]
    odd += ["9999-12-31T23:59:59.900Z", "0001-01-01T00:00:00Z"]

    def damaged(value):
        if chance.random() < 0.03:
            return chance.choice(odd)
        return {k: damaged(v) for k, v in value.items()} if isinstance(value, dict) else value

    for file in list(tmp_path.rglob("*.jsonl")):
        lines = [json.dumps(damaged(json.loads(line))) for line in file.read_text().splitlines()]
        file.write_text("\n".join(line[: chance.choice([None] * 9 + [70])] for line in lines))
    batches = list(History([tmp_path]).read(with_unfinished=True))
    assert TEXT not in repr([parsed for _, parsed in batches])
    assert rows_of(batches)
    for row in rows_of(batches):
        assert parse_row(json.loads(msgspec.json.encode(row))) == row
    assert gain(tmp_path)["totals"]["rows"] == len(rows_of(batches))


def test_a_claude_code_row_has_the_details_that_set_its_price(tmp_path):
    usage = {"speed": "fast", "server_tool_use": {"web_search_requests": 2}}
    lines = [assistant("a", usage=usage), assistant("b", usage={"inference_geo": "us"})]
    fast, local = read(write(tmp_path / "s.jsonl", [*lines, assistant("error", (0, 0, 0, 0))]))
    assert (fast.request_id, fast.conv_id, fast.ts.timestamp()) == ("req_a", "s1", START)
    assert (fast.tier, local.tier) == ("fast", "us-only")
    assert fast.units == {"summed_turns": 1, "web_searches": 2}
    assert (fast.billed_cache_write_1h_tokens, fast.usage_only, fast.partial) == (10, True, False)


def test_a_message_being_written_is_shown_by_gain_but_not_shipped(tmp_path):
    now = time.time()
    file = write(tmp_path / "s.jsonl", [assistant("a", EARLY, None, now), user()])
    assert (read(file), left_out(file)) == ([], [(1, "unfinished")])
    assert gain(file)["totals"]["partial_rows"] == 1
    write(file, [assistant("b", B, at=now)], "a")
    assert {row.request_id: row.partial for row in read(file)} == {"req_a": True, "req_b": False}


def test_a_rewritten_file_is_followed_from_its_start(tmp_path):
    follower = History([write(tmp_path / "s.jsonl", [assistant("a"), user()])])
    assert len(rows_of(follower.poll())) == 1
    write(tmp_path / "s.jsonl", [assistant("a"), assistant("b"), user(), user()])
    assert [row.request_id for row in rows_of(follower.poll())] == ["req_b"]


def test_long_lines_and_files_as_they_are_saved(tmp_path, monkeypatch):
    monkeypatch.setattr(transcript_files, "MAX_LINE_BYTES", 3 * 2**20)
    lines = [
        assistant("a", text="cut \ud83d"),
        user("x" * 2**22),
        assistant("b", B, text="x" * 2**21),
        assistant("c", text="x" * 2**22),
    ]
    content = b"\xef\xbb\xbf" + write(tmp_path / "s.jsonl", lines).read_bytes()
    saved = tmp_path / "s.jsonl.gz"
    saved.write_bytes(gzip.compress(content.replace(b"\n", b"\r\n") + b'\n{"type":"assi', 1))
    assert billed(gain(saved)["totals"]) == BOTH
    assert left_out(saved) == [(4, "line_too_long"), (6, "torn")]


def test_codex_sessions_with_equal_counts_are_two_calls(tmp_path):
    for name in "ab":
        write(tmp_path / f"{name}.jsonl", [*codex_start(name), token_count(A, A, START + 9)])
    assert [row.conv_id for row in read(tmp_path)] == ["a", "b"]


def test_a_fork_that_emits_its_parents_last_count_again_adds_nothing(tmp_path):
    parent = [usage_record("a", A, START + 9), token_count(A, A, START + 9)]
    write(tmp_path / "1.jsonl", codex_start("a") + parent)
    fork = [token_count(A, A, START + 70), token_count(B, BOTH, START + 80)]
    write(tmp_path / "2.jsonl", codex_start("b", START + 60, forked_from_id="a") + fork)
    assert list(map(counts_of, read(tmp_path))) == [A, B]


def test_a_codex_record_replaces_the_count_before_it_and_has_the_threads_tier(tmp_path):
    settings = {"type": "thread_settings_applied", "thread_settings": {"service_tier": "fast"}}
    lines = [codex("event_msg", START, **settings), token_count(A, A, START)]
    file = write(tmp_path / "s.jsonl", [*codex_start("a"), *lines, usage_record("a", A, START)])
    [row] = read(file)
    assert (row.request_id, row.model, row.tier) == ("resp_a", "gpt-5", "priority")


@pytest.mark.parametrize("configured", [False, True])
def test_gain_finds_the_usual_folders(tmp_path, monkeypatch, configured):
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.delenv("XDG_CONFIG_HOME", raising=False)
    folders = {"CLAUDE_CONFIG_DIR": tmp_path / ".claude", "CODEX_HOME": tmp_path / ".codex"}
    for name in folders:
        folders[name] = tmp_path / name if configured else folders[name]
        monkeypatch.setenv(name, str(folders[name]) if configured else "")
    claude = claude_history(folders["CLAUDE_CONFIG_DIR"], random.Random(1), 2)
    other = codex_history(folders["CODEX_HOME"], random.Random(2), 2)
    assert billed(gain()["totals"]) == total_of(claude + other)
    assert billed(gain("--claude-code")["totals"]) == total_of(claude)
    assert billed(gain("--codex")["totals"]) == total_of(other)
    assert gain("--ledger")["totals"]["rows"] == 0


def test_an_unreadable_file_is_named_by_the_process_that_shares_the_work(tmp_path, monkeypatch):
    monkeypatch.setattr(history, "SHARE_FROM_BYTES", 0)
    write(tmp_path / "a.jsonl", [assistant("a")])
    (tmp_path / "b.jsonl.gz").write_bytes(gzip.compress(b"{}\n" * 99)[:-9])
    result = CliRunner().invoke(main, ["gain", str(tmp_path)])
    assert result.exit_code == 2
    assert "b.jsonl.gz is a damaged gzip file" in result.output
